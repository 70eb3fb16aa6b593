"""Makes layers as GeoDataFrames."""

from collections.abc import Mapping, Sequence
from itertools import chain, count
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from geopandas.array import from_shapely

from bornage.arrays import Geometries
from bornage.errors import GeoreferenceError
from bornage.layers import cadastre, points
from bornage.layers.schema import Schema

Layers: TypeAlias = dict[str, GeoDataFrame]

SCHEMAS: Mapping[str, Schema] = {**cadastre.SCHEMAS, **points.SCHEMAS}
FORMATS_OWN_NAMES = ("fid", "geom", "geometry")


def make_layer(name: str, geometry: Geometries | Sequence[Any], crs: Any, **columns: Any) -> GeoDataFrame:
    """Return a layer with all its declared fields. A scalar fills its column, and a field left out is null.

    >>> make_layer("faces", [shapely.box(0, 0, 4, 3)], None, sheet="A1", **{"class": "road"})["class"][0]
    'road'
    """
    schema = SCHEMAS[name]
    if unknown := sorted(columns.keys() - schema.fields.keys()):
        raise ValueError(f"the layer {name} has no field {', '.join(unknown)}")
    shapes = _typed_geometry(name, geometry)
    table = {field: _typed_column(name, field, columns.get(field), len(shapes)) for field in schema.fields}
    return GeoDataFrame(pd.DataFrame(table | {"geometry": from_shapely(shapes, crs)}, copy=False))


def concat_layers(results: Sequence[Layers]) -> Layers:
    """Return several results as one, in their order. Every layer is present, even if no result has it."""
    if unknown := {name for result in results for name in result} - SCHEMAS.keys():
        raise ValueError(f"a result has no layer {', '.join(sorted(unknown))}")
    frames = [frame for result in results for frame in result.values()]
    crs = frames[0].crs if frames else None
    for frame in frames:
        if frame.crs != crs:
            first, other = ("no CRS" if each is None else each.name for each in (crs, frame.crs))
            raise GeoreferenceError(f"one result cannot hold both sheets in {first} and sheets in {other}")
    joined = {}
    for name in SCHEMAS:
        parts = [result[name] for result in results if name in result]
        joined[name] = pd.concat(parts, ignore_index=True) if parts else make_layer(name, [], crs)
    return joined


def with_free_names(table: pd.DataFrame, layer: str | Sequence[str], *, prefix: str) -> pd.DataFrame:
    """Return a user's columns under names that can stand beside a layer's own, in any case and format.

    The layer is given by its name, or by those of its fields.

    >>> list(with_free_names(pd.DataFrame(columns=["Score", "", "a", "A"]), "faces", prefix="my_"))
    ['my_Score', 'column', 'a', 'A_2']
    """
    fields = SCHEMAS[layer].fields if isinstance(layer, str) else layer
    reserved = {name.casefold() for name in (*fields, *FORMATS_OWN_NAMES)}
    taken, names = set(reserved), []
    for given in table.columns:
        stem = " ".join(str(given).split()) or "column"
        stem = prefix + stem if stem.casefold() in reserved else stem
        tries = chain([stem], (f"{stem}_{number}" for number in count(2)))
        names.append(next(name for name in tries if name.casefold() not in taken))
        taken.add(names[-1].casefold())
    return table.set_axis(names, axis=1)


def _typed_geometry(name: str, geometry: Geometries | Sequence[Any]) -> Geometries:
    wanted = SCHEMAS[name].geometry_type
    shapes = np.array(geometry, dtype=object)
    if wanted == "MultiPolygon":
        single = shapely.get_type_id(shapes) == shapely.GeometryType.POLYGON
        shapes[single] = shapely.multipolygons(shapes[single, np.newaxis])
    if (wrong := shapely.get_type_id(shapes) != shapely.GeometryType[wanted.upper()]).any():
        raise ValueError(f"the layer {name} holds {wanted}s, not a {type(shapes[wrong][0]).__name__}")
    return shapes


def _typed_column(name: str, field: str, values: Any, length: int) -> Any:
    declared = SCHEMAS[name].fields[field]
    # A list drops the index of a Series, by which pandas would otherwise shuffle its values.
    values = values.tolist() if isinstance(values, np.ndarray) else values  # many times faster than `list`
    listed = list(values) if pd.api.types.is_list_like(values) else [values] * length
    if len(listed) != length:
        raise ValueError(f"{name}.{field} has {len(listed)} values for {length} features")
    listed = [None if value is pd.NA else value for value in listed]
    column = np.array(listed, float) if declared.dtype == "float64" else pd.array(listed, declared.dtype)
    given = (value for value in set(listed) if not pd.isna(value)) if declared.choices else ()
    if strange := set(given) - set(declared.choices):
        raise ValueError(f"{name}.{field} is one of {', '.join(declared.choices)}, not {min(strange)!r}")
    return column
