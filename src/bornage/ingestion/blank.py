"""Tells the cells of a sheet that hold drawing from blank paper, and cuts tiles down to them."""

import math
from functools import cache, partial

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats, Mask
from bornage.ingestion.bands import Rgb
from bornage.ingestion.morphology import cell_maxima, dilated, downsampled, in_cells, square_kernel
from bornage.ingestion.pool import tile_pool
from bornage.ingestion.store import PixelStore
from bornage.tiling import ALIGNMENT_PX, Box, Grid

CELL_PX = ALIGNMENT_PX
WINDOW_PX = 1024
LINE_TAPS, LINE_ANGLES = 11, 8
"""Lines are sought at half resolution as means along this many pixels, which grain does not survive."""
LINE_GAIN = 4
"""Line depths are kept in quarters of a grey level."""
SPECK_DEPTH = 14
"""For faint lines no pixel counts as deeper than this, so that a speck cannot stand in for a whole line."""
PLAIN_DEPTH = 16
"""A spot this deep over 6 px is kept even alone: it may be a number in a wide field."""
MIN_CHAIN_CELLS = 3
"""Fainter marks count where they run through this many cells; a fleck in the paper meets two at most."""
LINE_DEPTHS = (2.5, 9.0)
"""In grey levels at half resolution: shallower is never a line, and deeper always is."""
GRAIN_FACTOR, GRAIN_QUANTILE = 2.0, 0.2
"""Between the two, a line is this many times deeper than the grain of the sheet's quieter cells."""
EDGE_STEP_PX, EDGE_CONTRAST = 8, 14
"""The edge of a wash changes a channel this much within three such steps; a soft stain takes longer."""
WASH_DEPTH = 10
"""A wash darkens some channel of the paper at least this much."""
WASH_SHARE = 0.7
"""A wash fills its enclosure, where a stain darkens only a part of the open paper."""


class DrawingSearch:
    """Measures a picture window by window. It can begin on the scan while that is being decoded."""

    def __init__(self) -> None:
        self._pixels: PixelStore | None = None
        self._waiting: list[Box] = []
        self._early: dict[Box, Bytes] = {}

    def advance(self, pixels: PixelStore, rows: int) -> bool:
        """Measure one more window within the first rows, and return whether there was one."""
        if self._pixels is None:
            self._pixels, self._waiting = pixels, list(pixels.blocks(size_px=WINDOW_PX))[::-1]
        if not self._waiting or self._waiting[-1].bottom + CELL_PX > rows:
            return False
        window = self._waiting.pop()
        self._early[window] = _measures(pixels, window)
        return True

    def finish(self, pixels: PixelStore, painted: PixelStore, paper_rgb: Rgb) -> Mask:
        """Return for each cell whether it or a neighbour holds a stroke or a wash.

        Early measures count unless the scan was resampled since, or `painted` near them.
        """
        early = self._early if pixels is self._pixels else {}
        known = {window: each for window, each in early.items() if not painted.holds(window.grown(CELL_PX))}
        left = [window for window in pixels.blocks(size_px=WINDOW_PX) if window not in known]
        with tile_pool() as pool:
            known.update(zip(left, pool.map(partial(_measures, pixels), left), strict=True))
        cells = in_cells(pixels.box, CELL_PX)
        measures = np.zeros((cells.height, cells.width, 6), np.uint8)
        for window, each in known.items():
            measures[in_cells(window, CELL_PX).within(cells)] = each
        lines, spots, edges, *_ = np.moveaxis(measures, 2, 0)
        return _drawing(
            lines, spots, edges, np.subtract(paper_rgb, measures[..., 3:]).max(axis=2) >= WASH_DEPTH
        )


def _measures(pixels: PixelStore, window: Box) -> Bytes:
    """For each cell, the depth of its lines and of its spots, the contrast of its edges, and its colour."""
    half = downsampled(_with_margin(pixels, window), 2)
    coarse = downsampled(half, EDGE_STEP_PX // 2)
    contrast = _strongest(cv2.morphologyEx(cv2.medianBlur(coarse, 3), cv2.MORPH_GRADIENT, square_kernel(3)))
    steps = CELL_PX // EDGE_STEP_PX
    return np.dstack([*_depths(half), cell_maxima(contrast, steps), downsampled(coarse, steps)])[1:-1, 1:-1]


def _drawing(lines: Bytes, spots: Bytes, edges: Bytes, tinted: Mask) -> Mask:
    faint = (lines > _line_threshold(lines)) | (edges >= EDGE_CONTRAST)
    plain = (spots > PLAIN_DEPTH * LINE_GAIN) | (edges >= 2 * EDGE_CONTRAST)
    marked = plain | _chains(faint | plain)
    return dilated(marked | _washes(marked, tinted), 1)


def _with_margin(pixels: PixelStore, window: Box) -> Bytes:
    """The window's cells and one more all round. The scan's edge is mirrored, so that it is no mark."""
    wanted = Box(*(side * CELL_PX for side in in_cells(window, CELL_PX).grown(1)))
    area = wanted.overlap(pixels.box) or window
    if area == wanted:
        return pixels.read(area)
    left, top, right, bottom = np.abs(np.subtract(wanted, area)).tolist()
    return np.asarray(cv2.copyMakeBorder(pixels.read(area), top, bottom, left, right, cv2.BORDER_REFLECT))


def _strongest(channels: Bytes) -> Bytes:
    red, green, blue = cv2.split(channels)
    return np.asarray(np.maximum(np.maximum(red, green), blue))


@cache
def _line_kernels() -> list[Floats]:
    kernels: list[Floats] = []
    steps = np.arange(LINE_TAPS) - LINE_TAPS // 2
    for angle in np.arange(LINE_ANGLES) * np.pi / LINE_ANGLES:
        direction = np.array([np.sin(angle), np.cos(angle)])
        rows, columns = np.rint(np.outer(direction / np.abs(direction).max(), steps)).astype(int) + steps[-1]
        kernel = np.zeros((LINE_TAPS, LINE_TAPS), np.uint8)
        kernel[rows, columns] = 1
        kernels.append(kernel / np.float32(LINE_TAPS))
    return kernels


def _depths(half: Bytes) -> tuple[Bytes, Bytes]:
    """For each cell, how far its darkest short line and its darkest spot lie below the surroundings."""
    grey = cv2.cvtColor(half, cv2.COLOR_RGB2GRAY)
    middle = 128
    relief = cv2.addWeighted(cv2.blur(grey, (LINE_TAPS, LINE_TAPS)), LINE_GAIN, grey, -LINE_GAIN, middle)
    spots = np.maximum(cv2.blur(relief, (3, 3)), np.full_like(relief, middle))
    relief = np.minimum(relief, np.full_like(relief, middle + SPECK_DEPTH * LINE_GAIN))
    deepest = np.full_like(relief, middle)
    for kernel in _line_kernels():
        np.maximum(deepest, cv2.filter2D(relief, -1, kernel), out=deepest)
    lines, spots = (cell_maxima(depths, CELL_PX // 2) - np.uint8(middle) for depths in (deepest, spots))
    return lines, spots


def _line_threshold(lines: Bytes) -> float:
    # Cells with no grain at all are painted collar, and say nothing of the paper.
    grain = float(np.quantile(lines[lines > 0], GRAIN_QUANTILE)) if lines.any() else 0.0
    if grain * GRAIN_FACTOR > LINE_DEPTHS[1] * LINE_GAIN:
        # No paper is so rough: even the quieter cells hold drawing.
        return LINE_DEPTHS[0] * LINE_GAIN
    return max(GRAIN_FACTOR * grain, LINE_DEPTHS[0] * LINE_GAIN)


def _chains(marks: Mask) -> Mask:
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(marks.view(np.uint8), connectivity=8)
    lengths = np.maximum(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    return np.asarray(marks & (lengths >= min(MIN_CHAIN_CELLS, *marks.shape))[labels])


def _washes(marked: Mask, tinted: Mask) -> Mask:
    """The enclosures between marked cells that are tinted nearly all over."""
    _, enclosures = cv2.connectedComponents((~marked).view(np.uint8), connectivity=4)
    sizes = np.bincount(enclosures.ravel())
    return np.asarray((np.bincount(enclosures.ravel(), tinted.ravel()) > WASH_SHARE * sizes)[enclosures])


MIN_SAVING = 0.1
"""A cut must spare the networks this share of a tile's pixels, halos included, to be worth another call."""


def drawn_boxes(drawing: Mask, grid: Grid) -> list[Box]:
    """Return disjoint boxes, each inside one tile of `grid`, that cover every true cell of `drawing`."""
    rows, columns = drawing.shape
    halo = grid.halo_px // ALIGNMENT_PX
    return [
        Box(*(side * ALIGNMENT_PX for side in part))
        for tile in grid.boxes(columns * ALIGNMENT_PX, rows * ALIGNMENT_PX)
        for part in _cover(drawing, Box(*(side // ALIGNMENT_PX for side in tile)), halo)
    ]


def _cover(drawing: Mask, area: Box, halo: int) -> list[Box]:
    cells = drawing[area.top : area.bottom, area.left : area.right]
    rows, columns = np.flatnonzero(cells.any(axis=1)).tolist(), np.flatnonzero(cells.any(axis=0)).tolist()
    if not rows:
        return []
    box = Box(
        area.left + columns[0], area.top + rows[0], area.left + columns[-1] + 1, area.top + rows[-1] + 1
    )
    cells = drawing[box.top : box.bottom, box.left : box.right]
    drawn = np.count_nonzero(cells)
    least_for_two = drawn + 4 * halo * math.sqrt(drawn) + 8 * halo**2
    if drawn == cells.size or least_for_two > (1 - MIN_SAVING) * _cost(box, halo):
        return [box]
    (level_cost, row), (upright_cost, column) = _best_cut(cells, halo), _best_cut(cells.T, halo)
    if level_cost <= upright_cost:
        halves = box._replace(bottom=box.top + row), box._replace(top=box.top + row)
    else:
        halves = box._replace(right=box.left + column), box._replace(left=box.left + column)
    # A cut that saves nothing by itself may open the way to others, as round the inside of a frame.
    parts = [part for half in halves for part in _cover(drawing, half, halo)]
    return parts if sum(_cost(part, halo) for part in parts) <= (1 - MIN_SAVING) * _cost(box, halo) else [box]


def _cost(box: Box, halo: int) -> int:
    return (box.width + 2 * halo) * (box.height + 2 * halo)


def _best_cut(cells: Mask, halo: int) -> tuple[float, int]:
    """The cost of the cheapest two boxes above and below a row, and that row."""
    if len(cells) < 2:
        return np.inf, 0
    costs = np.add(_costs_from_top(cells, halo)[:-1], _costs_from_top(cells[::-1], halo)[-2::-1])
    return float(costs.min()), int(costs.argmin()) + 1


def _costs_from_top(cells: Mask, halo: int) -> list[int]:
    """The cost of the box round the first row, the first two, and so on. The first is not empty."""
    seen = np.logical_or.accumulate(cells, axis=0)
    widths = cells.shape[1] - seen.argmax(axis=1) - seen[:, ::-1].argmax(axis=1)
    heights = np.maximum.accumulate(cells.any(axis=1) * np.arange(1, len(cells) + 1))
    return list(((widths + 2 * halo) * (heights + 2 * halo)).tolist())
