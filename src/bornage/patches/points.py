"""Reads an outside set of points, such as railway stations, with the years in which each was there."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Floats
from bornage.errors import TableError
from bornage.inputs.tables import from_text, is_table
from bornage.inputs.vectors import read_features
from bornage.inputs.years import year_in
from bornage.layers import with_free_names
from bornage.patches.columns import crs_in


def read_points(path: Path, crs: str | None, reserved: Sequence[str]) -> GeoDataFrame:
    """A vector file, or a table with coordinates. `crs` serves if it names none. A point may be missing.

    Its columns are renamed where they would take a name that is `reserved`.
    """
    features = read_features(path, allow_missing=True)
    if not set(features.geom_type.dropna()) <= {"Point", "MultiPoint"}:
        raise TableError(f"{path} must hold points only")
    shapes, own = shapely.centroid(features.geometry.to_numpy()), features.crs
    fields = features.drop(columns=features.geometry.name)
    if is_table(path):
        fields = fields.map(from_text, na_action="ignore").astype("string")
    if not (own := own or crs_in(crs or "", "--crs")):
        raise TableError(f"{path} names no CRS: give --crs")
    return GeoDataFrame(with_free_names(fields, reserved, prefix="point_"), geometry=shapes, crs=own)


def years_of(points: GeoDataFrame, heading: str | None, path: Path) -> Floats:
    """NaN where there is no date, as for "still open"."""
    if heading is None:
        return np.full(len(points), np.nan)
    if not (names := [name for name in points.columns if name.casefold() == heading.casefold()]):
        raise TableError(f"{path} has no column {heading!r}, only {', '.join(points.columns[:-1][:20])}")
    where = f"{path}, column {heading}"
    return np.array([year_in(str(cell), where) for cell in points[names[0]]], float)
