"""Traces the bands of yellow or red wash, called ribbons, that may be a sheet's limit line.

Lengths are in cells of `COVER_STRIDE` pixels, unless their names say otherwise.
"""

from dataclasses import dataclass
from itertools import chain, pairwise

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats, Ints, Mask
from bornage.ingestion.morphology import square_kernel
from bornage.segmentation import COVER_STRIDE, SheetMaps
from bornage.segmentation.segment import coarse
from bornage.tiling import Box
from bornage.vectorization.polylines import in_threads
from bornage.vectorization.strokes import StrokeGraph, stretches
from bornage.vectorization.tracing import OVERLAP_PX, follow_ridges

COLOURS = ("yellow", "red")
"""In the order of `SheetMaps.hues`."""
PALEST = 16
"""A ribbon has this many grey levels more of its hue than the paper or the wash around it."""
WIDEST = 11
SHORTEST = 14
"""A shorter piece is a letter, a blot or a house."""
LONG = 50
"""A limit line is made mostly of longer pieces, and little else on a sheet is."""
SLENDER = 4
"""A ribbon is this many times as long as it is wide."""
SPUR = 8
FLANKS_PX = np.arange(-3, 5)
"""Where the line that bounds a wash is sought, from the edge of that wash outwards."""
NEAREST_FLANK_PX = 3
"""A line any nearer to a ribbon's middle would show on both of its sides."""
FAINTEST_FLANK = 14
SHORTEST_FLANK = 11
"""A ribbon that lies between two lines for most of this length is a road, a wall or a row of houses."""


@dataclass(frozen=True)
class Ribbons:
    """The bands of wash and thick strokes of one colour, in cells of `COVER_STRIDE` pixels."""

    colour: str
    strokes: StrokeGraph
    samples: Floats
    """Points on them, with the width there."""


def trace_ribbons(maps: SheetMaps, sheet_area: float, shortest: float) -> list[Ribbons]:
    """Traces the ribbons of each colour that has long ones. The other colours are skipped, to save time."""
    tallies = in_threads(lambda window: _tally(maps.hues(window)), maps.windows())
    totals = sum(tallies, np.zeros((len(COLOURS), 257)))
    lengths, counts = totals[:, 0], totals[:, 1:]
    # Where half of a sheet has the hue, strips of it between other marks are no ribbons.
    medians = (counts[:, :0:-1].cumsum(axis=1) > sheet_area / 2).sum(axis=1)
    return [
        _trace(maps, index, int(medians[index])) for index in np.flatnonzero(lengths >= shortest).tolist()
    ]


def _tally(hues: Bytes) -> Floats:
    """For each colour, the length of its long pieces, and then how many cells have each depth of it."""
    tally = np.zeros((len(COLOURS), 257))
    for row, hue in zip(tally, map(np.asarray, cv2.split(hues)), strict=True):
        if hue.max() >= PALEST:
            extents = _painted(hue)[2]
            row[0] = extents[extents >= LONG].sum()
            row[1:] = cv2.calcHist([hue], [0], None, [256], [0, 256]).ravel()
    return tally


def _trace(maps: SheetMaps, colour: int, ground: int) -> Ribbons:
    def runs_in(window: Box) -> list[Floats]:
        hue = maps.hues(window.grown(OVERLAP_PX * COVER_STRIDE))[..., colour]
        return _trace_window(np.maximum(hue, ground), maps, window)

    whole = StrokeGraph(chain(*in_threads(runs_in, maps.windows())))
    whole.tidy(SPUR)
    pieces = [
        piece for stroke in whole.strokes.values() for piece in stretches(stroke, _mostly(stroke[:, 2] > 0))
    ]
    strokes = StrokeGraph(
        np.column_stack([piece[:, :2], np.ones(len(piece), np.float32)]) for piece in pieces
    )
    strokes.tidy(SPUR)
    return Ribbons(COLOURS[colour], strokes, np.vstack([np.empty((0, 4)), *pieces])[:, [0, 1, 3]])


def _mostly(free: Mask) -> Mask:
    """What most of the `SHORTEST_FLANK` points around each one are."""
    if free.all():
        return free
    half = SHORTEST_FLANK // 2
    return np.convolve(np.pad(free, half, "symmetric"), np.ones(SHORTEST_FLANK), "valid") > half


def _painted(hue: Bytes) -> tuple[Bytes, Ints, Floats]:
    """For each cell its depth against the crest, and its piece. For each slender piece its length."""
    relief = cv2.morphologyEx(hue, cv2.MORPH_TOPHAT, square_kernel(WIDEST))
    depth = np.asarray(cv2.divide(relief, cv2.dilate(relief, square_kernel(5)), scale=255))
    painted = ((relief >= PALEST) & (depth > 127)).view(np.uint8)
    count, pieces = cv2.connectedComponents(painted, connectivity=8)
    cells = np.flatnonzero(painted.view(bool))
    piece, extents = pieces.take(cells), []
    for along in np.divmod(cells, painted.shape[1]):
        least, most = np.full(count, painted.size), np.full(count, -1)
        np.minimum.at(least, piece, along)
        np.maximum.at(most, piece, along)
        extents.append((most - least + 1).clip(0))
    lengths = np.hypot(*extents)
    slender = SLENDER * np.bincount(piece, minlength=count) < lengths**2
    return depth, np.asarray(pieces, np.int32), lengths * slender


def _trace_window(hue: Bytes, maps: SheetMaps, window: Box) -> list[Floats]:
    """Runs of x, y, 0 between two lines and else 1, and width."""
    depth, pieces, lengths = _painted(hue)
    if lengths.max() < SHORTEST:
        return []
    painted = (lengths >= SHORTEST).view(np.uint8)[pieces]
    points, _, stops = follow_ridges(depth * painted, coarse(window))
    columns, rows = points.astype(int).T
    widths = 2 * cv2.distanceTransform(painted, cv2.DIST_L2, 3)[rows, columns] - 0.5
    run = np.searchsorted(stops, np.arange(len(points)), "right")
    firsts, lasts = np.take(stops, run - 1), np.take(stops, run) - 1
    ahead, behind = (points[(np.arange(len(points)) + step).clip(firsts, lasts)] for step in (2, -2))
    normals = (ahead - behind)[:, ::-1] * (1, -1)
    normals /= np.maximum(np.hypot(*normals.T), 1e-6)[:, None]
    points += coarse(window).grown(OVERLAP_PX)[:2]
    free = ~_is_flanked(points * COVER_STRIDE, normals, widths * COVER_STRIDE, maps, window)
    strokes = np.column_stack([points, free, widths]).astype(np.float32)
    return [strokes[start:stop] for start, stop in pairwise(stops)]


def _is_flanked(points_px: Floats, normals: Floats, widths_px: Floats, maps: SheetMaps, window: Box) -> Mask:
    offsets = np.maximum(widths_px[:, None] / 2 + FLANKS_PX, NEAREST_FLANK_PX)[..., None] * normals[:, None]
    places = (points_px - window[:2])[:, None] + np.array([offsets, -offsets])
    x, y = np.moveaxis(places.astype(int).clip(0, (window.width - 1, window.height - 1)), -1, 0)
    inked = (maps.line(window)[y, x] > 127) & (maps.pen(window)[y, x] >= FAINTEST_FLANK)
    return np.asarray(inked.any(axis=2).all(axis=0))
