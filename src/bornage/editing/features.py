"""The features of a result, and the marks that tell what was edited in each."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import shapely

from bornage.arrays import Geometries

MARK_FIELD = "edited"
NEW, SHAPE = "new", "shape"
"""The other marks of a person's edits are the names of fields."""
DRAWN = frozenset({NEW, SHAPE})
REBUILT = "rebuilt"
"""Of a feature that changed only because another was edited."""


@dataclass(eq=False)
class Feature:
    shape: Any
    """Flat, and None if there is none that could be used."""
    values: dict[str, Any]
    fid: int = 0
    fresh: set[str] = field(default_factory=set)
    """The marks for what was edited since the last rebuild."""
    was: "Feature | None" = None
    """What it was before those edits."""

    def __getitem__(self, name: str) -> Any:
        """An empty or absent field is null."""
        value = self.values.get(name)
        return (value.strip() or None) if isinstance(value, str) else value

    @property
    def marks(self) -> set[str]:
        text = self.values.get(MARK_FIELD)
        return set(str(text).replace(",", " ").split()) - {REBUILT} if text else set()

    def mark(self, *marks: str) -> None:
        if marks:
            ranked = sorted({*self.marks, *marks}, key=lambda each: (each not in DRAWN, each))
            self.values[MARK_FIELD] = ", ".join(ranked)

    def edit(self, *marks: str) -> None:
        self.fresh.update(marks)
        self.mark(*marks)

    def derive(self, shape: shapely.Geometry | None = None, /, **values: Any) -> None:
        """Takes what follows from edits. A shape that only gains or loses vertices is no change to mark."""
        reshaped = shape is not None and not is_congruent(shape, self.shape)
        if shape is not None and outline_keys([shape]) != outline_keys([self.shape]):
            self.shape = shape
        if not reshaped and self["area_m2"] is not None:
            values.pop("area_m2", None)
        if reshaped or any(self[name] != value for name, value in values.items()):
            self.values |= values | {MARK_FIELD: self[MARK_FIELD] or REBUILT}

    def offshoot(self, shape: shapely.Geometry) -> "Feature":
        """Another feature with the same fields, for a part of this one."""
        values = self.values | {MARK_FIELD: self[MARK_FIELD] or REBUILT}
        return Feature(shape, values, fresh=set(self.fresh), was=self.was)


def shapes_of(features: Iterable[Feature]) -> Geometries:
    return np.array([feature.shape for feature in features], object)


def outline_keys(shapes: Geometries | list[Any]) -> list[bytes | None]:
    """Equal however a GIS has saved a shape."""
    return list(shapely.to_wkb(shapely.normalize(unwrapped(np.array(shapes, object)))))


def unwrapped(shapes: Geometries) -> Geometries:
    """A collection of one part is that part."""
    lone = shapely.get_type_id(shapes) > shapely.GeometryType.POLYGON
    lone &= shapely.get_num_geometries(shapes) == 1
    shapes = shapes.copy()
    shapes[lone] = shapely.get_geometry(shapes[lone], 0)
    return shapes


def is_congruent(one: shapely.Geometry, other: shapely.Geometry | None) -> bool:
    if other is None:
        return False
    first, second = ([each.length, each.area / (one.length or 1), *each.bounds] for each in (one, other))
    return bool(np.abs(np.subtract(first, second)).max() <= 1e-8 * one.length)
