"""Reads a survey from a vector file or a table, and gives its points lasting ids."""

import io
import struct
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

from bornage.arrays import Floats
from bornage.errors import TableError
from bornage.inputs.coordinates import MAY_BE_SWAPPED
from bornage.inputs.dxf import surveyed_features
from bornage.inputs.survey import Survey
from bornage.inputs.tables import NUMBER_WORD, OF_WORD, matching_columns
from bornage.inputs.vectors import read_cad_layers, read_curves, read_features
from bornage.layers import with_free_names

_POINT = r"(point|pt|punkt|pkt|punto|survey)"
ID_HEADINGS = (
    rf"{_POINT}id|id{OF_WORD}{_POINT}",
    r"id|identifi(er|ant|cateur|cation|kator)",
    rf"{_POINT}({NUMBER_WORD}|name)|({NUMBER_WORD}|nom){OF_WORD}{_POINT}",
    r"(number|numero|nummer|num|no|nr|n)",
    rf"{_POINT}|name|nom|t?ilitid|tid|oid|uuid",
)
WKB_POINT, WKB_LINE, WKB_POLYGON, WKB_ARCS = 1, 2, 3, 8
"""Types of ISO WKB. All others are made of whole geometries."""


def read_survey(path: Path) -> Survey:
    """Read a survey. Points keep their attributes, and lines and parcels give each of their vertices once."""
    drawing = read_cad_layers(path)
    features = surveyed_features(path, *drawing) if drawing else read_features(path)
    xy, attributes = _vertices(path, features, has_curves=not drawing)
    crs, may_be_swapped = features.crs, features.attrs.get(MAY_BE_SWAPPED, False)
    if not len(xy):
        raise TableError(f"the survey {path} holds no points")
    if not np.isfinite(xy).all():
        raise TableError(f"the survey {path} holds a coordinate that is no number")
    contents = pd.util.hash_pandas_object(attributes, index=False) if attributes.size else np.zeros(len(xy))
    order = np.lexsort((contents, xy[:, 1], xy[:, 0]))
    xy, attributes = xy[order], attributes.iloc[order].reset_index(drop=True)
    ids = _given_ids(attributes)
    made = pd.Series(_place_names(xy[ids.isna()], crs), ids.index[ids.isna()], "string")
    repeat = made.groupby(made).cumcount()
    ids = ids.fillna(made.where(repeat == 0, made + "-" + (repeat + 1).astype("string")))
    named = with_free_names(attributes, "border_points", prefix="survey_")
    return Survey(str(path), xy, crs, ids.to_numpy(object), named, may_be_swapped)


def _vertices(path: Path, features: GeoDataFrame, *, has_curves: bool) -> tuple[Floats, pd.DataFrame]:
    shapes = features.geometry.to_numpy(copy=True)
    if has_curves and shapely.get_dimensions(shapes).max(initial=0) > 0:
        for row, wkb in read_curves(path).items():
            shapes[row] = shapely.LineString(arc_ends(wkb))
    crs = features.crs
    xyz, feature = shapely.get_coordinates(shapes, include_z=True, return_index=True)
    xy, heights = xyz[:, :2], xyz[:, 2]
    is_point = shapely.get_dimensions(shapes)[feature] == 0
    if len(xy) and is_point.all() and len(missing := np.setdiff1d(np.arange(len(shapes)), feature)):
        raise TableError(f"the survey {path}: feature {missing[0] + 1} has no coordinates")
    # Of vertices that share a place, a point is kept before all others, and else the lowest.
    order = np.lexsort((xy[:, 1], xy[:, 0], ~is_point))
    kept = is_point.copy()
    kept[order[np.unique(xy[order].round(_decimals(crs)) @ (1, 1j), return_index=True)[1]]] = True
    table = pd.DataFrame(features.drop(columns=features.geometry.name) if is_point.any() else None)
    columns = dict(enumerate(_nullable(column) for _, column in table.items()))  # names may repeat
    table = pd.DataFrame(columns, table.index).set_axis(table.columns, axis=1)
    table = table.reindex(np.where(is_point, feature, -1)[kept])
    if np.nan_to_num(heights).any():  # formats such as KML and DXF give every point a height of 0
        table.insert(len(table.columns), "z", heights[kept], allow_duplicates=True)
    return xy[kept], table


def arc_ends(wkb: bytes) -> Floats:
    """Return the stored vertices of a geometry, less the middle point of each arc, which only shapes it."""
    return np.vstack([np.empty((0, 2)), *_wkb_vertices(io.BytesIO(wkb))])


def _wkb_vertices(stream: io.BytesIO) -> Iterator[Floats]:
    order = "<" if stream.read(1) == b"\1" else ">"

    def count() -> int:
        return int(struct.unpack(f"{order}I", stream.read(4))[0])

    def points(number: int) -> Floats:
        return np.frombuffer(stream.read(8 * axes * number), f"{order}f8").reshape(-1, axes)[:, :2]

    flavour, kind = divmod(count(), 1000)
    axes = (2, 3, 3, 4)[flavour]
    if kind == WKB_POINT:
        yield points(1)
    elif kind in (WKB_LINE, WKB_ARCS):
        yield points(count())[:: 2 if kind == WKB_ARCS else 1]
    else:
        for _ in range(count()):
            yield from [points(count())] if kind == WKB_POLYGON else _wkb_vertices(stream)


def _nullable(column: pd.Series) -> pd.Series:
    """Return a column in a type that every format can hold, and that may be null."""
    if pd.api.types.is_bool_dtype(column):
        return column.astype("boolean")
    if pd.api.types.is_integer_dtype(column):
        return column.astype("Int64")
    if pd.api.types.is_float_dtype(column):
        return column.astype(float)
    if pd.api.types.is_object_dtype(column):
        column = column.map(lambda value: value.hex() if isinstance(value, bytes) else str(value), "ignore")
    return column.astype("string")


def _given_ids(attributes: pd.DataFrame) -> pd.Series:
    """Return the column that names the points: of those that tell most apart, the best headed."""
    names = [str(name) for name in attributes.columns]
    candidates = [
        attributes.iloc[:, column].convert_dtypes().astype("string").replace("", pd.NA)
        for column in matching_columns(names, ID_HEADINGS)
    ]
    ids = max(candidates, key=pd.Series.nunique, default=pd.Series(pd.NA, attributes.index, "string"))
    whole = ids.str.replace(r"^(\d+)[.,]00?$", r"\1", regex=True)  # as a column of numbers is often exported
    return whole if whole.dropna().str.isdecimal().all() else ids


def _decimals(crs: CRS | None) -> int:
    """Return how many decimals give a millimetre."""
    return 8 if crs and crs.is_geographic else 3


def _place_names(xy: Floats, crs: CRS | None) -> list[str]:
    decimals = _decimals(crs)
    return [f"{x:.{decimals}f}_{y:.{decimals}f}" for x, y in xy.tolist()]
