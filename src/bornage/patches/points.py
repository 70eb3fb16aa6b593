"""Reads an outside set of points, such as railway stations, with the years in which each was there."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Floats
from bornage.errors import TableError
from bornage.patches.columns import crs_in
from bornage.tables import TABLE_SUFFIXES, cell_at, find_column, find_heading, from_text, headed, read_rows
from bornage.vectors import read_features
from bornage.years import year_in

EASTS = ("(selectedentity)?(longitude|long?|lng)", "x|easting")
NORTHS = ("(selectedentity)?(latitude|lat)", "y|northing")
"""With the headings of StopsGB."""


def read_points(path: Path, crs: str | None) -> GeoDataFrame:
    """A vector file, or a table with coordinates. `crs` serves if it names none. A point may be missing."""
    points = _from_table(path) if path.suffix.lower() in TABLE_SUFFIXES else read_features(path)
    if not set(points.geom_type.dropna()) <= {"Point", "MultiPoint"}:
        raise TableError(f"{path} must hold points only")
    if crs and (points.crs is None or path.suffix.lower() in TABLE_SUFFIXES):
        points = points.set_crs(crs_in(crs, "--crs"), allow_override=True)
    if points.crs is None:
        raise TableError(f"{path} names no CRS: give --crs")
    return points.set_geometry(shapely.centroid(points.geometry.to_numpy()), crs=points.crs)


def years_of(points: GeoDataFrame, heading: str | None, path: Path) -> Floats:
    """NaN where there is no date, as for "still open"."""
    if heading is None:
        return np.full(len(points), np.nan)
    if not (names := [name for name in points.columns if name.casefold() == heading.casefold()]):
        raise TableError(f"{path} has no column {heading!r}, only {', '.join(points.columns[:-1][:20])}")
    where = f"{path}, column {heading}"
    return np.array([year_in(str(cell), where) for cell in points[names[0]]], float)


def _from_table(path: Path) -> GeoDataFrame:
    rows = read_rows(path)
    if not (found := find_heading(rows, EASTS, lambda cells: bool(headed(cells, "|".join(NORTHS))))):
        raise TableError(f"{path} needs columns headed 'longitude' and 'latitude', or 'x' and 'y'")
    header, *body = rows[found[0] :]
    body = [row for row in body if row[1] != header[1]]
    in_degrees = found[1] in headed(header[1], EASTS[0])
    columns = (found[1], find_column(path, header, NORTHS[:1] if in_degrees else NORTHS[1:]))
    if long := [number for number, cells in body if any(cells[len(header[1]) :])]:
        raise TableError(f"{path}, row {long[0]} has more cells than there are headings")
    xy = np.array(
        [
            [_number(cell_at(cells, column), f"{path}, row {number}") for column in columns]
            for number, cells in body
        ]
    ).reshape(-1, 2)
    fields = {
        name: pd.array([from_text(cell_at(cells, column)) for _, cells in body], "string")
        for column, name in enumerate(header[1])
        if name and name != "geometry"
    }
    shapes = np.where(np.isnan(xy).any(axis=1), None, shapely.points(np.nan_to_num(xy)))
    return GeoDataFrame(fields, geometry=shapes, crs="EPSG:4326" if in_degrees else None)


def _number(cell: str, where: str) -> float:
    try:
        return float(re.sub(r"(?i)^#?(n/?a|null)?$", "nan", cell).replace("−", "-").replace(",", "."))
    except ValueError:
        raise TableError(f"{where}: {cell[:40]!r} is no coordinate") from None
