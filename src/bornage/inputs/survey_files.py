"""Reads a survey from a vector file or a table, and gives its points lasting ids."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

from bornage.arrays import Floats
from bornage.errors import TableError
from bornage.inputs.arcs import arc_ends
from bornage.inputs.coordinates import MAY_BE_SWAPPED
from bornage.inputs.survey import Survey
from bornage.inputs.tables import NUMBER_WORD, OF_WORD, matching_columns
from bornage.inputs.vectors import read_curves, read_features
from bornage.layers import with_free_names

_POINT = r"(point|pt|punkt|pkt|punto|survey)"
ID_HEADINGS = (
    rf"{_POINT}id|id{OF_WORD}{_POINT}",
    r"id|identifi(er|ant|cateur|cation|kator)",
    rf"{_POINT}({NUMBER_WORD}|name)|({NUMBER_WORD}|nom){OF_WORD}{_POINT}",
    r"(number|numero|nummer|num|no|nr|n)",
    rf"{_POINT}|name|nom|t?ilitid|tid|oid|uuid",
)


def read_survey(path: Path) -> Survey:
    """Points keep their attributes. Lines and parcels give each of their vertices once."""
    features = read_features(path)
    xy, attributes = _vertices(path, features)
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
    twin = made.groupby(made).cumcount()
    ids = ids.fillna(made.where(twin == 0, made + "-" + (twin + 1).astype("string")))
    named = with_free_names(attributes, "border_points", prefix="survey_")
    return Survey(str(path), xy, crs, ids.to_numpy(object), named, may_be_swapped)


def _vertices(path: Path, features: GeoDataFrame) -> tuple[Floats, pd.DataFrame]:
    shapes = features.geometry.to_numpy(copy=True)
    if shapely.get_dimensions(shapes).max(initial=0) > 0:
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


def _nullable(column: pd.Series) -> pd.Series:
    """In a type that every format can hold, and that may be null for the points that have no attributes."""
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
    """The column that names the points: the one that tells most apart, and of those the best headed."""
    names = [str(name) for name in attributes.columns]
    candidates = [
        attributes.iloc[:, column].convert_dtypes().astype("string").replace("", pd.NA)
        for column in matching_columns(names, ID_HEADINGS)
    ]
    return max(candidates, key=pd.Series.nunique, default=pd.Series(pd.NA, attributes.index, "string"))


def _decimals(crs: CRS | None) -> int:
    """Of a millimetre."""
    return 8 if crs and crs.is_geographic else 3


def _place_names(xy: Floats, crs: CRS | None) -> list[str]:
    decimals = _decimals(crs)
    return [f"{x:.{decimals}f}_{y:.{decimals}f}" for x, y in xy.tolist()]
