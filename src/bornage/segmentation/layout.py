"""Looks at a whole sheet at low resolution, and tells its map from its margin and its backing."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise

import cv2
import numpy as np
from scipy.special import softmax

from bornage.arrays import Bytes, Floats, Mask
from bornage.ingestion import Sheet, SheetReader
from bornage.ingestion.backing import without_backing
from bornage.ingestion.morphology import dilated, joined_to, opening
from bornage.legend import Cover
from bornage.models.engine import Network
from bornage.segmentation.insets import find_insets
from bornage.tiling import ALIGNMENT_PX, Box

TASK, METHOD = "layout", "overview"
OUTPUTS = ("cover",)
CLASSES = (*(cover.name.lower() for cover in Cover), "backing")
"""The backing is whatever lies off the paper: a table, a collar, a colour chart or the gap between cards."""
OVERVIEW_PX = 896
"""An overview has at most the area of a square of this side."""
SIDE_STEP_PX = 56
"""The network takes sides that are multiples of this."""
CLOSEST = 0.7
"""A small sheet is seen at this share of its working resolution."""
FARTHEST = 1 / 12
"""A sheet that would be seen at a smaller share is also seen in parts."""
WORTH_A_LOOK, CLOSER_WEIGHT = 1.35, 0.65
"""The map is seen again if that shows it so many times larger, and the second look has this weight."""
CROP_SHARE, FAINT_MARGIN = 0.7, 0.3
"""A smaller overview is of a close crop, in which a bare field looks like margin. There, a stretch of margin
that is nowhere sure is lowered to this probability."""
LIKELY_MARGIN, SURE_MARGIN = 0.8, 0.97
HALO_SHARE = 0.03
"""The other networks skip what is surely margin, from this share of the sheet's side beyond the map."""


@dataclass(frozen=True)
class Layout:
    """Holds the probability of each `Cover`, from 0 to 255, on a coarse grid over a whole sheet."""

    cover: Bytes
    size_px: tuple[int, int]
    """The width and height of the sheet in working pixels."""
    version: str = "unused"
    """The version of the model that found it."""
    insets: tuple[tuple[float, float], ...] = ()
    """A place in working pixels on each part of the margin that looks like a map of parcels."""

    @property
    def cell_px(self) -> Floats:
        """The width and height of a cell in working pixels."""
        return np.divide(self.size_px, self.cover.shape[1::-1])

    def at(self, xy: Floats) -> Floats:
        """Return the probabilities, from 0 to 1, at points in working pixels."""
        cells = np.clip(xy / self.cell_px, 0, np.subtract(self.cover.shape[1::-1], 1)).astype(int)
        return np.asarray(self.cover[cells[..., 1], cells[..., 0]] / 255)

    def near_map(self, shape: tuple[int, ...]) -> Mask:
        """Return which cells of 32 working pixels, on a grid of that shape, may be map or lie beside it."""
        margin = self.cover[..., Cover.MARGIN] / 255
        near = dilated(margin < LIKELY_MARGIN, math.ceil(HALO_SHARE * math.sqrt(margin.size)))
        near |= opening(margin < SURE_MARGIN, 3)
        rows, columns = (
            np.minimum((np.arange(count) + 0.5) * ALIGNMENT_PX / cell, side - 1).astype(int)
            for count, cell, side in zip(shape, self.cell_px[::-1], near.shape, strict=True)
        )
        return dilated(near[np.ix_(rows, columns)], 1)


def find_layout(
    reader: SheetReader, network: Network, lines: Network | None = None, *, classes: bool = True
) -> tuple[Layout, Sheet]:
    """Return the layout of a sheet, and the sheet with an outline that leaves out the backing.

    Without `classes`, the layout tells only the margin, and leaves the rest to the line network. Insets
    are sought only if that network is given as `lines`.
    """
    sheet = reader.sheet
    size = sheet.width_px, sheet.height_px
    overview = _overview(reader, Box(0, 0, *size))
    cover, backing = _probabilities(overview, network)
    outline = without_backing(sheet, overview, backing, dilated(cover[..., Cover.MARGIN] < 0.5, 3))
    margin = cover[..., Cover.MARGIN] - backing
    insets = tuple(find_insets(reader, overview, margin, network, lines)) if lines else ()
    cover = _with_closer_looks(cover, reader, network)
    if not classes:
        cover[..., Cover.MARGIN + 1 :] = 0
    layout = Layout((cover * 255 + 0.5).astype(np.uint8), size, network.card.version, insets)
    return layout, replace(sheet, outline=outline)


def _scale(box: Box) -> float:
    return min(OVERVIEW_PX / math.sqrt(max(box.width * box.height, 1)), CLOSEST)


def _overview(reader: SheetReader, box: Box) -> Bytes:
    steps = np.rint(np.array([box.width, box.height]) * _scale(box) / SIDE_STEP_PX).astype(int)
    return reader.overview(box, *(steps.clip(2, 3 * OVERVIEW_PX // SIDE_STEP_PX) * SIDE_STEP_PX).tolist())


def _probabilities(overview: Bytes, network: Network) -> tuple[Floats, Floats]:
    """Return those of each `Cover`, with the backing as margin, and that of the backing alone."""
    odds = softmax(network(overview[None])["cover"][0], axis=0)
    if math.prod(overview.shape[:2]) < CROP_SHARE * OVERVIEW_PX**2:
        doubted = ~joined_to(odds[Cover.MARGIN] > FAINT_MARGIN, odds[Cover.MARGIN] > SURE_MARGIN)
        odds[Cover.UNBUILT] += (moved := odds[Cover.MARGIN] * doubted * (1 - FAINT_MARGIN))
        odds[Cover.MARGIN] -= moved
    odds[Cover.MARGIN] += odds[len(Cover)]
    return np.ascontiguousarray(np.moveaxis(odds[: len(Cover)], 0, -1)), odds[len(Cover)]


def _with_closer_looks(cover: Floats, reader: SheetReader, network: Network) -> Floats:
    """Look again at a huge sheet or at a small map, and blend the looks on a finer grid."""
    grid, page = Box(0, 0, *cover.shape[1::-1]), Box(0, 0, reader.sheet.width_px, reader.sheet.height_px)
    huge = _scale(page) < FARTHEST
    windows = _divided(grid, math.ceil(FARTHEST / _scale(page))) if huge else _around_map(cover, grid)
    boxes = {cells: Box(*(np.multiply(cells, page[2:] * 2) // (grid[2:] * 2)).tolist()) for cells in windows}
    if not huge and not any(_scale(box) >= WORTH_A_LOOK * _scale(page) for box in boxes.values()):
        return cover
    finer: Floats = cv2.resize(cover, None, fx=2, fy=2)
    for cells, box in boxes.items():
        part = finer[Box(*(2 * side for side in cells)).within(grid)]
        closer = cv2.resize(_probabilities(_overview(reader, box), network)[0], part.shape[1::-1])
        # From too far, a map of hairlines is blank paper, so there the closer look may overrule.
        unseen = huge & (closer[..., :1] < part[..., :1])
        part += (closer - part) * np.where(unseen, 1, CLOSER_WEIGHT)
    return finer


def _divided(grid: Box, parts: int) -> list[Box]:
    columns, rows = (np.unique(np.linspace(0, side, parts + 1, dtype=int)).tolist() for side in grid[2:])
    return [Box(x, y, right, bottom) for x, right in pairwise(columns) for y, bottom in pairwise(rows)]


def _around_map(cover: Floats, grid: Box) -> list[Box]:
    left, top, width, height = cv2.boundingRect(opening(cover[..., Cover.MARGIN] < 0.5, 3).view(np.uint8))
    cells = Box(left, top, left + width, top + height).grown(max(width, height) // 8).overlap(grid)
    return [cells] if width and cells else []
