"""Makes features of the rows of a table that has columns of coordinates, or of geometries in WKT."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Geometries
from bornage.errors import MAX_COORDINATE, TableError
from bornage.inputs.tables import Record, Table, find_table, on_worksheet, read_rows

_AXIS = r"(coord(inate|onnee)?|koord(inate)?|point|pos)?(%s)(coord(inate)?|koord(inate)?)?((lv|mn)(95|03))?m?"
AXES = {
    "east and north": (
        _AXIS % "e|east(ing)?|est|ost(wert)?|rechts(wert)?",
        _AXIS % "n|north(ing)?|nord(wert)?|hoch(wert)?",
    ),
    "x and y": (_AXIS % "x", _AXIS % "y"),
    "degrees": ("(selectedentity)?(lon|lng|long|longitude)", "(selectedentity)?(lat|latitude)"),
}
"""The pairs of headings, the clearest first. Those of degrees include the headings of StopsGB."""
WKT_HEADINGS = ("wkt(geom)?", "(the)?geom(etry|etrie)?")
MAY_BE_SWAPPED = "may_be_swapped"
"""The key in the features' `attrs` that is true if the columns were X and Y, either of which may be east."""
_UNIT = re.compile(r"[(\[]?(m|met(er|re)s?|ft|px|°|deg(rees)?)[)\]]?", re.IGNORECASE)
"""Some tables have a row of units under their headings."""
_MISSING = re.compile(r"#?(n/?a|nan|null)?", re.IGNORECASE)


def read_table_features(path: Path, *, allow_missing: bool = False) -> GeoDataFrame:
    """Return a feature for each row, with the other columns as text.

    A row without coordinates is refused, or with `allow_missing` gets no geometry.
    """
    rows = read_rows(path)
    wkt = find_table(path, rows, {"wkt": WKT_HEADINGS}, ["wkt"])
    if not (wkt and any("(" in record["wkt"] for record in wkt)):
        for kind, (x, y) in AXES.items():
            if table := find_table(path, rows, {"x": [x], "y": [y]}, ["x", "y"]):
                features = _points(table, allow_missing, crs=4326 if kind == "degrees" else None)
                features.attrs[MAY_BE_SWAPPED] = kind == "x and y"
                return features
    if not wkt:
        raise TableError(
            f"{path} has no columns headed E and N, X and Y, or Longitude and Latitude, "
            f"and none headed WKT{on_worksheet(path)}"
        )
    return _geometries(wkt, allow_missing)


def on_earth(shapes: shapely.Geometry | Geometries) -> bool:
    """Return whether all coordinates are numbers that some CRS could have."""
    return bool((np.abs(shapely.get_coordinates(shapes)) < MAX_COORDINATE).all())


def _points(table: Table, allow_missing: bool, crs: int | None) -> GeoDataFrame:
    def coordinate(record: Record, axis: str) -> float:
        return math.nan if allow_missing and _MISSING.fullmatch(record[axis]) else record.coordinate(axis)

    totals = table.totals()
    records = [each for each in table if each.number not in totals or (each["x"] and each["y"])]
    if records and all(_UNIT.fullmatch(records[0][axis]) for axis in "xy"):
        del records[0]
    xy = np.array([(coordinate(each, "x"), coordinate(each, "y")) for each in records]).reshape(-1, 2)
    # A row that is labelled as a total but does not add up is a point, such as one on the Somme.
    is_sum = np.isclose(2 * xy[:, 0], np.nansum(xy[:, 0]), rtol=1e-4) & np.isin(
        [each.number for each in records], list(totals)
    )
    records, xy = [each for each, skip in zip(records, is_sum, strict=True) if not skip], xy[~is_sum]
    shapes = shapely.points(np.nan_to_num(xy))
    shapes[np.isnan(xy).any(axis=1)] = None
    return _features(table, records, shapes, crs)


def _geometries(table: Table, allow_missing: bool) -> GeoDataFrame:
    totals = table.totals()
    records = [each for each in table if each["wkt"] or each.number not in totals]
    with np.errstate(all="ignore"):
        shapes = shapely.from_wkt(np.array([each["wkt"] for each in records], object), on_invalid="ignore")
    for record, shape in zip(records, shapes, strict=True):
        if (shape is None and not allow_missing) or not on_earth(shape):
            heading = table.header[1][table.columns["wkt"]]
            raise TableError(f"{record.where}: the cell under {heading!r} is no polygon or point in WKT")
    return _features(table, records, shapes, None)


def _features(table: Table, records: Sequence[Record], shapes: Geometries, crs: int | None) -> GeoDataFrame:
    headings = table.header[1]
    blank = [""] * len(headings)
    cells = pd.DataFrame([(each.cells + blank)[: len(blank)] for each in records], columns=range(len(blank)))
    cells = cells.astype("string").replace("", pd.NA).drop(columns=list(table.columns.values()))
    cells = cells[[column for column in cells if headings[column] or cells[column].notna().any()]]
    names = ["geometry_text" if headings[column] == "geometry" else headings[column] for column in cells]
    return GeoDataFrame(cells.set_axis(names, axis=1), geometry=shapes, crs=crs)
