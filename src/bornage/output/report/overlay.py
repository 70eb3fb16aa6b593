"""Turns a result into the plain data that the page's script reads, in the coordinates of one frame."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Geometries
from bornage.georeferencing.georeference import scan_lattice
from bornage.ingestion import Sheet
from bornage.layers import SCHEMAS, Layers
from bornage.layers.quality import SURE, sheet_quality
from bornage.output.report.frame import Frame

DECIMALS = 1
"""A tenth of a scan pixel is finer than any line is traced."""
MESH_CELLS = 32
"""A scan with a curved georeference is drawn in so many cells a side, each of which is nearly affine."""
MAPPED_TOLERANCE_PX = 3
"""The edge between two scans need not follow the boundaries more closely than a pen is wide."""
FIELDS = {
    "faces": ("class", "area_m2", "building_number"),
    "parcels": (
        *("number", "second_number", "commune", "sheets", "area_m2", "confidence"),
        *("register_area_m2", "register_check", "register_decided", "edited"),
    ),
    "buildings": ("number",),
    "boundaries": ("kind",),
    "border_points": ("category", "survey_id", "reason"),
    "shifts": (),
    "labels": ("text",),
    "review": ("status", "reason", "message", "chance", "parcels", "options"),
}
"""The fields of each layer that the page shows. Those that an older result lacks are null."""


def overlay(layers: Layers, sheets: Sequence[Sheet]) -> dict[str, Any]:
    """Return a result's features, its sheets with those of `sheets` first, and its quality as a whole."""
    frame = Frame(layers, sheets)
    ranked = {**layers, "review": layers["review"].sort_values("doubt", ascending=False, kind="stable")}
    tables = {name: _table(ranked[name], fields, frame) for name, fields in FIELDS.items()}
    for name in ("parcels", "buildings"):
        shapes = tables[name]["shape"].to_numpy()
        tables[name]["anchor"] = _xy(shapely.point_on_surface(shapes))
        tables[name]["size"] = np.sqrt(shapely.area(shapes)).round(DECIMALS)
    tables["parcels"]["classes"] = _class_shares(tables["parcels"], tables["faces"])
    tables["parcels"]["columns"] = _own_columns(layers["parcels"].loc[tables["parcels"].index])
    scans = {sheet.name: sheet for sheet in sheets}
    return {
        "sheets": [_sheet(name, scans.get(name), layers, tables, frame) for name in frame.footprints],
        "layers": {name: _columns(table, list(frame.footprints)) for name, table in tables.items()},
        "quality": _quality(tables["parcels"], tables["review"]),
        "sure": SURE,
    }


def _table(layer: GeoDataFrame, fields: Sequence[str], frame: Frame) -> pd.DataFrame:
    """Return some fields of the features that have a geometry, with that as `shape`, in the frame."""
    layer = layer[shapely.get_num_coordinates(layer.geometry.to_numpy()) > 0]
    return pd.DataFrame(layer).reindex(columns=["sheet", *fields]).assign(shape=frame.shapes(layer))


def _columns(table: pd.DataFrame, sheets: Sequence[str]) -> dict[str, list[Any]]:
    """Return a table by columns, with each sheet as its index and each shape as its paths."""
    indices = {name: index for index, name in enumerate(sheets)}
    columns = {name: _values(table[name]) for name in table.columns}
    return {
        **columns,
        "sheet": [indices.get(name) for name in columns["sheet"]],
        "shape": _paths(table["shape"].to_numpy()),
    }


def _values(table: "pd.DataFrame | pd.Series[Any]") -> list[Any]:
    """Return a column's values or a table's rows, with `None` for null."""
    return list(table.astype(object).to_numpy(object, na_value=None).tolist())


def _class_shares(parcels: pd.DataFrame, faces: pd.DataFrame) -> list[list[tuple[Any, float]]]:
    """Return for each parcel the classes of its faces with their shares of its area, the largest first."""
    shapes, classes = faces["shape"].to_numpy(), _values(faces["class"])
    pairs = shapely.STRtree(shapely.point_on_surface(shapes)).query(parcels["shape"].to_numpy(), "contains")
    areas: list[Counter[Any]] = [Counter() for _ in range(len(parcels))]
    for parcel, face, area in zip(*pairs, shapely.area(shapes)[pairs[1]], strict=True):
        areas[parcel][classes[face]] += area
    return [
        [(name, round(area / (own.total() or 1), 5)) for name, area in own.most_common()] for own in areas
    ]


def _own_columns(parcels: GeoDataFrame) -> list[list[tuple[str, str]]]:
    """Return for each parcel the names and values of the register's columns and the user's, as text."""
    names = [name for name in parcels.columns if name not in (*SCHEMAS["parcels"].fields, "geometry")]
    return [
        [(str(name), str(value)) for name, value in zip(names, row, strict=True) if value is not None]
        for row in _values(pd.DataFrame(parcels)[names])
    ]


def _quality(parcels: pd.DataFrame, review: pd.DataFrame) -> dict[str, Any]:
    return sheet_quality(_values(parcels[["confidence", "register_check"]]), _values(review["status"]))


def _sheet(
    name: str, scan: Sheet | None, layers: Layers, tables: dict[str, pd.DataFrame], frame: Frame
) -> dict[str, Any]:
    """Return what the page knows of a sheet. After an update, only some have a scan."""
    footprint, outline = frame.footprints[name], frame.outline(name)
    faces, parcels, review, facts = (
        table[table["sheet"].isin([name])]
        for table in (tables["faces"], tables["parcels"], tables["review"], pd.DataFrame(layers["sheets"]))
    )
    has_neighbours = scan and footprint.is_placed and len(frame.footprints) > 1
    mapped = shapely.union_all(shapely.make_valid(faces["shape"].to_numpy() if has_neighbours else []))
    unplaced = _values(review["message"][review["reason"].isin(["unplaced_sheet"])])
    return {
        "name": name,
        "isPlaced": footprint.is_placed,
        "whyUnplaced": None if footprint.is_placed else next(iter(unplaced), scan and scan.georeference.note),
        "shape": _paths(np.array([outline]))[0],
        "mapped": _paths(np.array([mapped.buffer(0).simplify(MAPPED_TOLERANCE_PX)]))[0],
        "workingPixel": math.sqrt(outline.area / footprint.scan_pixels) / footprint.zoom,
        "quality": _quality(parcels, review),
        "facts": next(iter(json.loads(facts.drop(columns="geometry").to_json(orient="records"))), {}),
        **(_placement(scan, frame) if scan else {}),
    }


def _placement(sheet: Sheet, frame: Frame) -> dict[str, Any]:
    """Return a mesh that takes a scan into the frame, and the matrix that turns it upright again."""
    georeference = sheet.georeference
    cells = MESH_CELLS if georeference.is_curved else 1
    lattice = scan_lattice((sheet.scan_width_px, sheet.scan_height_px), cells + 1)
    mesh = frame.points(georeference.to_map(lattice), georeference.crs, sheet.name)
    upright = np.linalg.lstsq(mesh - mesh.mean(axis=0), lattice - lattice.mean(axis=0))[0]
    return {
        "mesh": mesh.round(3).reshape(cells + 1, cells + 1, 2).tolist(),
        "upright": upright.round(9).ravel().tolist(),
    }


def _xy(points: Geometries) -> list[list[float]]:
    return list(shapely.bounds(points)[:, :2].round(DECIMALS).tolist())


def _paths(shapes: Geometries) -> list[list[list[float]]]:
    """Return each shape as its rings, lines or points, each of the form `[x0, y0, x1, y1, ...]`."""
    is_polygon = shapely.get_dimensions(shapes) == 2
    parts, owners = shapely.get_parts(
        np.where(is_polygon, shapely.boundary(shapes), shapes), return_index=True
    )
    flat = shapely.get_coordinates(parts).round(DECIMALS).ravel().tolist()
    ends = (2 * np.cumsum(shapely.get_num_coordinates(parts))).tolist()
    paths: list[list[list[float]]] = [[] for _ in shapes]
    for owner, start, end in zip(owners, [0, *ends], ends, strict=False):
        paths[owner].append(flat[start:end])
    return paths
