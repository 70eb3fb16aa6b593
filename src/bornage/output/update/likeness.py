"""Tells which features of two versions of a layer are the same."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.output.update.table import Row

NAMED_BY = {"review": "id", "sheets": "sheet"}
"""The features of the other layers are known by their shapes."""
KEPT_SHARE = 0.5
"""A feature's successor covers more than this of it."""


def shapes_of(rows: Sequence[Row]) -> Geometries:
    return np.array([row.shape for row in rows], object)


@dataclass(frozen=True)
class Likeness:
    layer: str
    reach: float
    """How far two tracings of one point or line may lie apart."""
    placed: bool
    """Scans with no georeference lie on top of each other, and have nothing to do with each other."""

    def key(self, row: Row) -> Hashable:
        """Equal however a GIS has saved the feature."""
        if field := NAMED_BY.get(self.layer):
            return row.values.get(field)
        return self._scope(row), tuple(shapely.to_wkb(shapely.get_parts(shapely.normalize(row.shape))))

    def near(self, rows: Sequence[Row], others: Sequence[Row], tree: shapely.STRtree) -> list[Row]:
        """The rows that may have to do with the others, whose shapes are in the tree."""
        if self.layer in NAMED_BY:
            keys = set(map(self.key, others))
            return [row for row in rows if self.key(row) in keys]
        boxes = shapely.box(*(shapely.bounds(shapes_of(rows)) + self.reach * np.array([-1, -1, 1, 1])).T)
        return [rows[index] for index in np.unique(tree.query(boxes)[0])]

    def meeting(self, rows: Sequence[Row], others: Sequence[Row]) -> list[tuple[Row, Row]]:
        found = shapely.STRtree(self._bodies(others)).query(self._bodies(rows), "intersects")
        pairs = [(rows[one], others[other]) for one, other in found.T.tolist()]
        return [(one, other) for one, other in pairs if self._scope(one) == self._scope(other)]

    def successors(self, old: Sequence[Row], new: Sequence[Row]) -> dict[Row, tuple[Row, float]]:
        """One to one, the best fits first, each with its intersection over union."""
        by_key = {self.key(row): row for row in new}
        found = {row: (same, 1.0) for row in old if (same := by_key.pop(self.key(row), None))}
        if self.layer in NAMED_BY:
            return found
        taken = {row for row, _ in found.values()}
        pairs = self.meeting(
            [row for row in old if row not in found], [row for row in new if row not in taken]
        )
        before, after = (self._bodies([pair[side] for pair in pairs]) for side in (0, 1))
        common = shapely.area(shapely.intersection(before, after))
        fits = common / np.maximum(shapely.area(before) + shapely.area(after) - common, np.finfo(float).tiny)
        holds = common > KEPT_SHARE * shapely.area(before)
        for index in np.argsort(-fits, kind="stable"):
            one, other = pairs[index]
            if holds[index] and one not in found and other not in taken:
                found[one] = other, float(fits[index])
                taken.add(other)
        return found

    def _scope(self, row: Row) -> Hashable:
        return None if self.placed else row.values.get("sheet")

    def _bodies(self, rows: Sequence[Row]) -> Geometries:
        bodies: Geometries = shapely.make_valid(shapes_of(rows))
        thin = shapely.get_dimensions(bodies) < 2
        bodies[thin] = shapely.buffer(bodies[thin], self.reach, quad_segs=2)
        return bodies
