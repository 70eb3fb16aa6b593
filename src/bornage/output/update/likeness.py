"""Tells which features of two versions of a layer are the same."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries
from bornage.output.update.table import Row

Motion: TypeAlias = Callable[[Floats], Floats]
"""From where a sheet put a place on the map to where its replacement does."""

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
    motions: Mapping[str, Motion]
    """Of the sheets that are replaced."""

    def moved(self, row: Row) -> Row:
        """An old feature where its sheet's replacement would put it. A survey point stays."""
        motion = self.motions.get(row.values.get("sheet", ""))
        if motion and row.shape and not row.values.get("survey_id"):
            return replace(row, shape=shapely.transform(row.shape, motion))
        return row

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
        by_key: dict[Hashable, list[Row]] = defaultdict(list)
        for row in new:
            by_key[self.key(row)].append(row)
        found = {}
        for row in old:
            if same := by_key[self.key(row)]:
                names = [each.values.get("survey_id") == row.values.get("survey_id") for each in same]
                found[row] = same.pop(names.index(max(names))), 1.0
        if self.layer in NAMED_BY:
            return found
        taken = {row for row, _ in found.values()}
        for one, other in _namesakes(old, new):
            if one not in found and other not in taken:
                found[one] = other, 1.0
                taken.add(other)
        left = {self.moved(row): row for row in old if row not in found}
        pairs = self.meeting(list(left), [row for row in new if row not in taken])
        before, after = (self._bodies([pair[side] for pair in pairs]) for side in (0, 1))
        common = shapely.area(shapely.intersection(before, after))
        fits = common / np.maximum(shapely.area(before) + shapely.area(after) - common, np.finfo(float).tiny)
        holds = common > KEPT_SHARE * shapely.area(before)
        for index in np.argsort(-fits, kind="stable"):
            one, other = left[pairs[index][0]], pairs[index][1]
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


def _namesakes(old: Sequence[Row], new: Sequence[Row]) -> Iterator[tuple[Row, Row]]:
    """The survey points that share an id. The nearest come first, since each commune may use it."""
    named: dict[str | None, list[Row]] = defaultdict(list)
    for row in new:
        if name := row.values.get("survey_id"):
            named[name].append(row)
    pairs = [(one, other) for one in old for other in named[one.values.get("survey_id")]]
    apart = shapely.distance(*(shapes_of([pair[side] for pair in pairs]) for side in (0, 1)))
    return (pairs[index] for index in np.argsort(apart, kind="stable"))
