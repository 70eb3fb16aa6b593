"""Holds the features that a truth or a result has on one sheet, in pixels with rows downwards."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Floats, Geometries, Ints

UNKNOWN = 255
"""The code of a class or an ink that is not known."""


def no_shapes() -> Geometries:
    """Return an empty array of geometries."""
    return np.empty(0, object)


def _no_table(*columns: str) -> GeoDataFrame:
    return GeoDataFrame({name: pd.Series(dtype=object) for name in columns}, geometry=no_shapes())


@dataclass(frozen=True)
class SheetFeatures:
    """Holds the lines, faces, numbers and border points of one sheet, from a truth or from a result."""

    area: shapely.Geometry = field(default_factory=shapely.Polygon)
    """The part of the sheet in which the features are complete. Elsewhere some may be missing."""
    lines: Geometries = field(default_factory=no_shapes)
    inks: Ints = field(default_factory=lambda: np.empty(0, int))
    faces: Geometries = field(default_factory=no_shapes)
    covers: Ints = field(default_factory=lambda: np.empty(0, int))
    parted: bool = True
    """Whether neighbouring faces of one class are told apart."""
    cut: bool = False
    """Whether the edge of the area may run through faces."""
    numbers: GeoDataFrame = field(default_factory=lambda: _no_table("text", "role", "colour", "legible"))
    """The written numbers. One that is not `legible` only says that something is written there."""
    points: GeoDataFrame = field(default_factory=lambda: _no_table("category", "surveyed"))
    """The border points. A `surveyed` one may lie beside its symbol, and "1b|2b" allows either category."""

    def __bool__(self) -> bool:
        return any(map(len, (self.lines, self.faces, self.numbers, self.points)))

    def moved(self, move: Callable[[Floats], Floats]) -> "SheetFeatures":
        """Return the features with all their coordinates transformed by `move`."""
        area, lines, faces = (shapely.transform(each, move) for each in (self.area, self.lines, self.faces))
        numbers, points = (
            table.set_geometry(shapely.transform(table.geometry.to_numpy(), move))
            for table in (self.numbers, self.points)
        )
        return replace(self, area=area, lines=lines, faces=faces, numbers=numbers, points=points)

    def within(self, part: shapely.Geometry) -> "SheetFeatures":
        """Clip the features to a part of the sheet. A face that is cut in two becomes two faces."""
        shapely.prepare(part)
        lines, faces = shapely.intersects(part, self.lines), shapely.intersects(part, self.faces)
        touched = self.faces[faces]
        crossing = ~shapely.contains(part, touched)
        touched[crossing] = shapely.intersection(touched[crossing], part)
        pieces, owners = shapely.get_parts(touched, return_index=True)
        solid = shapely.area(pieces) > 0
        return replace(
            self,
            area=self.area & part,
            lines=self.lines[lines],
            inks=self.inks[lines],
            faces=pieces[solid],
            covers=self.covers[faces][owners[solid]],
            cut=True,
            numbers=self.numbers[self.numbers.intersects(part)],
            points=self.points[self.points.intersects(part)],
        )
