"""One sheet's share of a result, in scan pixels, as the plain data that the page's script reads."""

import json
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries

from bornage.arrays import Geometries
from bornage.ingestion import Sheet
from bornage.layers import Layers

DECIMALS = 1
"""A tenth of a scan pixel is finer than any line is traced."""
UNCOUNTED = ("sheets", "heatmap", "shifts", "control_points")
SEARCHED = (
    ("parcels", "number", "parcel"),
    ("parcels", "second_number", "parcel, by its second number"),
    ("buildings", "number", "building"),
    ("labels", "text", "label that names nothing"),
    ("border_points", "survey_id", "border point"),
)


def sheet_overlay(layers: Layers, sheet: Sheet) -> dict[str, Any]:
    """Features as rows: a shape, which is a list of paths `[x0, y0, x1, y1, ...]`, and then some fields."""
    own = {name: layer[layer["sheet"].isin([sheet.name])] for name, layer in layers.items()}
    drawn = ("faces", "parcels", "buildings", "boundaries", "border_points")
    shown = {name: _shown(layers[name], sheet) for name in drawn}
    numbered, built = (shown[name].dropna(subset="number") for name in ("parcels", "buildings"))
    review = own["review"].sort_values("doubt", ascending=False, kind="stable")
    return {
        "name": sheet.name,
        "counts": {name: len(layer) for name, layer in own.items() if name not in UNCOUNTED},
        "facts": next(iter(_records(own["sheets"])), {}),
        "faces": _rows(shown["faces"], sheet, "class"),
        "boundaries": _rows(shown["boundaries"], sheet, "kind"),
        "borderPoints": _rows(shown["border_points"], sheet, "category", "survey_id"),
        "shifts": _rows(own["shifts"], sheet, "shift_m"),
        "numbers": _rows(numbered.set_geometry(numbered.representative_point()), sheet, "number"),
        "buildings": _rows(built.set_geometry(built.representative_point()), sheet, "number"),
        "review": _rows(review, sheet, "status", "reason", "message"),
    }


def sheet_numbers(layers: Layers, sheet: Sheet) -> list[list[Any]]:
    """What a search finds on a sheet, as rows: a shape, a number, what that names, and its commune."""
    own = {name: layer[layer["sheet"].isin([sheet.name])] for name, layer in layers.items()}
    rows: list[list[Any]] = []
    for name, field, kind in SEARCHED:
        named = own[name].dropna(subset=field)
        if name == "labels":
            named = named[~named[field].isin([row[1] for row in rows])]
        communes = (
            named["commune"].to_numpy(object, na_value=None) if name == "parcels" else [None] * len(named)
        )
        rows += [
            [*row, kind, commune] for row, commune in zip(_rows(named, sheet, field), communes, strict=True)
        ]
    return rows


def _shown(layer: GeoDataFrame, sheet: Sheet) -> GeoDataFrame:
    """A sheet's own features, and those on it that an overlapping sheet gave."""
    rows = np.flatnonzero(layer["sheet"].isin([sheet.name]))
    if sheet.georeference.is_placed:
        footprint = GeoSeries([sheet.footprint], crs=sheet.georeference.crs)
        if layer.crs is not None and footprint.crs is not None:
            footprint = footprint.to_crs(layer.crs)
        rows = np.union1d(rows, layer.sindex.query(footprint[0], "intersects"))
    return layer.iloc[rows]


def _records(layer: GeoDataFrame) -> list[dict[str, Any]]:
    """The fields of each feature, with `None` for null."""
    return list(json.loads(layer.drop(columns="geometry").to_json(orient="records")))


def _rows(layer: GeoDataFrame, sheet: Sheet, *fields: str) -> list[list[Any]]:
    if layer.empty:
        return []
    if layer.crs is not None and sheet.georeference.crs is not None:
        layer = layer.to_crs(sheet.georeference.crs)
    shapes = _paths(shapely.transform(layer.geometry.to_numpy(), sheet.georeference.to_scan))
    records = _records(layer[[*fields, "geometry"]])
    return [[shape, *record.values()] for shape, record in zip(shapes, records, strict=True)]


def _paths(shapes: Geometries) -> list[list[list[float]]]:
    is_polygon = shapely.get_dimensions(shapes) == 2
    parts, owners = shapely.get_parts(
        np.where(is_polygon, shapely.boundary(shapes), shapes), return_index=True
    )
    flat = shapely.get_coordinates(parts).round(DECIMALS).ravel()
    ends = 2 * np.cumsum(shapely.get_num_coordinates(parts))
    paths: list[list[list[float]]] = [[] for _ in shapes]
    for owner, path in zip(owners, np.split(flat, ends[:-1]), strict=True):
        paths[owner].append(path.tolist())
    return paths
