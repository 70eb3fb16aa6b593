"""The order in which sheets are joined, and until when each place may still change."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from bornage.arrays import Geometries, Ints, Mask
from bornage.ingestion import Sheet
from bornage.matching.mosaic.origin import Origin
from bornage.matching.mosaic.seam import MOST_SHEETS
from bornage.matching.precision import accuracy, pixel_side
from bornage.vectorization import NOTHING

MARGIN = 3.0
"""A sheet changes nothing that is farther off than this many times its neighbourhood's worst accuracy."""
GRID_BITS, STEP_BITS = 8, 12
CURVE_BITS = 32
"""The Z curve has 2 to this power places across one unit of the map."""
SMALLEST_CELL = 6
"""A cell that is less than so many sheets wide is not dissected, since nearly all would lie on its seams."""


class JoinRules(NamedTuple):
    """The rules are all that joining some sheets needs to know of the rest of their series."""

    is_placed: bool
    """Whether any sheet has a georeference. The others then give no features."""
    crs: CRS | None
    grid: float
    """The corners of joined sheets are rounded to this: a 256th of a pixel or less."""
    whole_roads: bool
    """Whether public roads and waters are joined across seams, as they are in a short series."""

    @classmethod
    def of(cls, sheets: Sequence[Sheet]) -> "JoinRules":
        """Return the rules of a whole series."""
        placed = [sheet for sheet in sheets if sheet.georeference.is_placed]
        sheets = placed or sheets
        pixel = min(map(pixel_side, sheets))
        # In wide steps, so that one more sheet seldom changes it, and with it every coordinate.
        grid = 2.0 ** (STEP_BITS * math.floor(math.log2(pixel) / STEP_BITS) - GRID_BITS)
        return cls(bool(placed), sheets[0].georeference.crs, grid, len(placed) <= MOST_SHEETS)


class Block(NamedTuple):
    """A block is a stretch of the join order that needs nothing of the others but some blocks' fronts."""

    steps: range
    after: tuple[int, ...]
    """The earlier blocks whose fronts it takes over, in their order. No other block takes those."""


class JoinOrder:
    """The order is a nested dissection: the sheets in each half of a cell come before those on its seam.

    So the halves can be joined side by side. A small cell or a short series follows the Z curve, which keeps
    the front shorter. More sheets never reorder the others.
    """

    def __init__(self, sheets: Sequence[Sheet], rules: JoinRules) -> None:
        ranks = [_rank(sheet, is_dissected=not rules.whole_roads) for sheet in sheets]
        self._ranks, ranked = zip(*sorted(zip(ranks, sheets, strict=True), key=itemgetter(0)), strict=True)
        self.rules, self.origins = rules, [Origin.of(sheet) for sheet in ranked]
        placed = [origin.sheet.georeference.is_placed for origin in self.origins]
        hulls = np.where(placed, shapely.convex_hull([origin.edge for origin in self.origins]), None)
        accuracies = np.array([origin.accuracy for origin in self.origins])
        one, other = shapely.STRtree(hulls).query(hulls, "dwithin", MARGIN * accuracies)
        worst = accuracies.copy()
        np.maximum.at(worst, other, accuracies[one])
        self._reaches = shapely.STRtree(shapely.buffer(hulls, MARGIN * worst, join_style="mitre"))
        one, other = self._reaches.query(hulls, "intersects")
        self.alone = np.bincount(one[one != other], minlength=len(sheets)) == 0
        """By step: no other sheet is near."""

    def reaches(self, step: int, shapes: Geometries) -> Mask:
        """Return which of some shapes the sheet of a step can change."""
        return np.asarray(shapely.intersects(self._reaches.geometries[step], shapes))

    def last_steps(self, shapes: Geometries) -> Ints:
        """Return for each shape the last step whose sheet can change it."""
        shape, step = self._reaches.query(shapes, "intersects")
        last = np.full(len(shapes), NOTHING)
        np.maximum.at(last, shape, step)
        return last

    def blocks(self, most_sheets: int) -> list[Block]:
        """Divide the steps into blocks. Those that do not follow from each other share no ground."""
        blocks, open_fronts, reaches = list[Block](), list[int](), self._reaches.geometries
        for steps in self._stretches(range(len(self.origins)), most_sheets):
            first = self._reaches.query(reaches[steps], "intersects")[1].min(initial=steps.start)
            apart = sum(blocks[index].steps.stop <= first for index in open_fronts)
            blocks.append(Block(steps, tuple(open_fronts[apart:])))
            open_fronts[apart:] = [len(blocks) - 1]
        return blocks

    def _stretches(self, steps: range, most: int) -> Iterator[range]:
        """Yield the steps of one cell: whole if they are few, or else half by half and then its seam."""
        seam = steps.start
        if len(steps) > most:
            first, last = self._ranks[steps[0]], self._ranks[steps[-1]]
            if level := max(last.level, (first.end ^ last.end).bit_length()):
                end = last.end | (1 << level) - 1
                half, seam = (
                    bisect_left(self._ranks, key, steps.start, steps.stop)
                    for key in ((end + 1 - (1 << level - 1),), (end, level))
                )
                yield from self._stretches(range(steps.start, half), most)
                yield from self._stretches(range(half, seam), most)
        yield from (range(at, min(at + most, steps.stop)) for at in range(seam, steps.stop, most))


class _Rank(NamedTuple):
    """The map is halved again and again, across and along in turn. Each cell is a stretch of the Z curve."""

    end: int
    """The last place on the curve of the cell on whose seam the sheet lies, or else its `centre`."""
    level: int
    """That cell has 2 ** level places."""
    centre: int
    name: str


def _rank(sheet: Sheet, *, is_dissected: bool) -> _Rank:
    if not sheet.georeference.is_placed:
        return _Rank(0, 0, 0, sheet.name)
    footprint = sheet.footprint
    centre = _on_curve(*footprint.centroid.coords[0])
    if is_dissected:
        # With twice its own margin, since a neighbour may be less accurate.
        (west, south, east, north), margin = footprint.bounds, 2 * MARGIN * accuracy(sheet)
        low, high = _on_curve(west - margin, south - margin), _on_curve(east + margin, north + margin)
        level = (low ^ high).bit_length()
        if 2 ** (level // 2 - CURVE_BITS) >= SMALLEST_CELL * math.sqrt(footprint.area):
            return _Rank(high | (1 << level) - 1, level, centre, sheet.name)
    return _Rank(centre, 0, centre, sheet.name)


def _on_curve(*xy: float) -> int:
    """Return a point's place on the Z curve, which interleaves the bits of its coordinates."""
    x, y = (int(f"{int(each * 2**CURVE_BITS) + 2**80:b}", 4) for each in xy)
    return 2 * x + y
