"""The order in which sheets are joined, and until when each place may still change."""

import math
from collections.abc import Sequence

import numpy as np
import shapely

from bornage.arrays import Geometries, Ints
from bornage.ingestion import Sheet
from bornage.matching.join.origin import Origin
from bornage.vectorization import NOTHING

MARGIN = 3.0
"""A sheet changes nothing that is farther off than this many times its neighbourhood's worst accuracy."""
GRID_BITS = 8


class Itinerary:
    """Sweeps along the longer side of the territory, so that the front spans its shorter side."""

    def __init__(self, sheets: Sequence[Sheet]) -> None:
        footprints = np.array([sheet.footprint for sheet in sheets], object)
        centres = shapely.get_coordinates(shapely.centroid(footprints))
        along, across = centres.T[np.argsort(-np.ptp(centres, axis=0), kind="stable")]
        self.order: list[int] = np.lexsort(([sheet.name for sheet in sheets], across, along)).tolist()
        self.origins = [Origin.of(sheets[index]) for index in self.order]
        placed = [origin.sheet.georeference.method != "none" for origin in self.origins]
        hulls = np.where(placed, shapely.convex_hull([origin.picture for origin in self.origins]), None)
        accuracies = np.array([origin.accuracy for origin in self.origins])
        one, other = shapely.STRtree(hulls).query(hulls, "dwithin", MARGIN * accuracies)
        worst = accuracies.copy()
        np.maximum.at(worst, other, accuracies[one])
        self._reaches = shapely.STRtree(shapely.buffer(hulls, MARGIN * worst, join_style="mitre"))
        one, other = self._reaches.query(hulls, "intersects")
        self.alone = np.bincount(one[one != other], minlength=len(sheets)) == 0
        """By step: no other sheet is near."""
        pixel = min(origin.pixel for origin in self.origins)
        # In wide steps, so that one more sheet seldom changes it, and with it every coordinate.
        self.grid = 2.0 ** (GRID_BITS * math.floor(math.log2(pixel) / GRID_BITS - 1))
        """The corners of joined sheets are rounded to this: a 256th of a pixel or less."""

    def last_steps(self, shapes: Geometries) -> Ints:
        """For each shape, the last step whose sheet can change it."""
        shape, step = self._reaches.query(shapes, "intersects")
        last = np.full(len(shapes), NOTHING)
        np.maximum.at(last, shape, step)
        return last
