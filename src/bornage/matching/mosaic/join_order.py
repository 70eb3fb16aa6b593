"""The order in which sheets are joined, and until when each place may still change."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from pyproj import CRS

from bornage.arrays import Geometries, Ints
from bornage.ingestion import Sheet
from bornage.matching.mosaic.origin import Origin
from bornage.matching.mosaic.seam import MOST_SHEETS
from bornage.matching.precision import pixel_side
from bornage.vectorization import NOTHING

MARGIN = 3.0
"""A sheet changes nothing that is farther off than this many times its neighbourhood's worst accuracy."""
GRID_BITS, STEP_BITS = 8, 12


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


class JoinOrder:
    """The order goes block by block, which keeps the front short. More sheets never reorder the others."""

    def __init__(self, sheets: Sequence[Sheet], rules: JoinRules) -> None:
        self.rules, self.origins = rules, [Origin.of(sheet) for sheet in sorted(sheets, key=_rank)]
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

    def steps_at(self, shapes: Geometries) -> set[int]:
        """Return the steps whose sheets can change any of some shapes."""
        return set(self._reaches.query(shapes, "intersects")[1].tolist())

    def neighbours(self, steps: Iterable[int]) -> set[int]:
        """Return the steps whose sheets can change the same ground as those of some steps."""
        return self.steps_at(self._reaches.geometries[list(steps)])

    def last_steps(self, shapes: Geometries) -> Ints:
        """Return for each shape the last step whose sheet can change it."""
        shape, step = self._reaches.query(shapes, "intersects")
        last = np.full(len(shapes), NOTHING)
        np.maximum.at(last, shape, step)
        return last


def _rank(sheet: Sheet) -> tuple[int, str]:
    """A sheet's place on the Z curve, which interleaves the bits of its centre's coordinates."""
    x, y = (int(f"{int(each * 2**32) + 2**80:b}", 4) for each in sheet.footprint.centroid.coords[0])
    return 2 * x + y if sheet.georeference.is_placed else 0, sheet.name
