"""Gives a finished result another georeference. Its edits move with it, and its survey points do not."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Floats
from bornage.batch import reprojected_graph, reprojected_labels, reprojected_xy
from bornage.editing.drafts import drafted, take_system
from bornage.editing.edits import Store
from bornage.editing.features import Feature, shapes_of
from bornage.editing.matched import as_features
from bornage.georeferencing.georeference import Georeference
from bornage.georeferencing.sources import place
from bornage.georeferencing.tags import Tags
from bornage.ingestion import Sheet
from bornage.inputs.vectors import transformed
from bornage.layers import SCHEMAS
from bornage.legend import Ink
from bornage.matching import Prepared
from bornage.matching.areas import areas_m2
from bornage.matching.assembly import sheet_layer
from bornage.matching.mosaic import JoinOrder
from bornage.matching.numbers.context import Choice
from bornage.matching.numbers.numbering import ChosenReadings
from bornage.matching.valid_areas import Areas, valid_area
from bornage.ocr import Reading
from bornage.output.update import Changes
from bornage.output.update.baseline import baseline, rebuilt
from bornage.output.update.table import Table
from bornage.vectorization import NOTHING, PlacedLabel


@dataclass
class _Header:
    path: Path
    width_px: int
    height_px: int
    tags: Tags


def fitted(sheet: Sheet, gcps: Path, crs: str | None) -> Georeference:
    """It needs no scan. Control points that name no CRS are in the result's."""
    own, affine = sheet.georeference, None
    if own.method in ("embedded", "world file"):  # QGIS then gives the points on the scan in that system
        corner, right, down = own.to_map(np.array([(0.0, 0), (1, 0), (0, 1)]))
        affine = np.column_stack([right - corner, down - corner, corner])
    header = _Header(
        sheet.source,
        sheet.scan_width_px,
        sheet.scan_height_px,
        Tags(None, None, None, affine, np.empty((0, 4)), False),
    )
    georeference = place(header, crs=crs, gcps=gcps)
    return (
        place(header, crs=own.crs.to_wkt(), gcps=gcps) if own.crs and not georeference.crs else georeference
    )


def moved_sheet(prepared: Prepared, new: Sheet) -> Prepared:
    old, writing = prepared.sheet, prepared.writing

    def shape(geometry: shapely.Geometry) -> shapely.Geometry:
        return shapely.transform(geometry, lambda xy: reprojected_xy(xy, old, new))

    def choices(own: list[Choice]) -> list[Choice]:
        labels = reprojected_labels([each.label for each in own], old, new)
        readings = (
            label.readings[each.label.readings.index(each.reading)]
            for each, label in zip(own, labels, strict=True)
        )
        return [
            replace(each, label=label, reading=reading)
            for each, label, reading in zip(own, labels, readings, strict=True)
        ]

    graph = reprojected_graph(prepared.graph, old, new)
    numbers = {series: choices(own) for series, own in writing.numbers.items()}
    doubts = [replace(doubt, place=shape(doubt.place)) for doubt in writing.doubts]
    valid = shape(prepared.valid) if prepared.area_source == "areas" else valid_area(new, graph, Areas())
    return replace(
        prepared,
        sheet=new,
        graph=graph,
        writing=ChosenReadings(numbers, choices(writing.others), doubts),
        valid=valid,
    )


def move_layers(db: sqlite3.Connection, old: Prepared, new: Prepared, changes: Changes) -> None:
    """The layers as they are, and as they were written."""
    with drafted([{"sheets": sheet_layer(new)}]) as draft:
        take_system(db, draft)
    points = Store("border_points", baseline(db, "border_points")).features
    surveyed, move = {point.shape for point in points if point["survey_id"]}, _motion(old, new)
    source, target = old.sheet.georeference.crs, new.sheet.georeference.crs
    for name in SCHEMAS:
        copies = [baseline(db, name), *([rebuilt(db, name)] if name == "review" else [])]
        for table in (Table.of_layer(db, name), *copies):
            if not (table and table.fields):
                continue
            store = Store(name, table)
            features = [each for each in store.features if each.shape is not None]
            if name == "labels":
                _turn(features, old.sheet, new.sheet)
            shapes = shapely.transform(shapes_of(features), move)
            if name in ("border_points", "review") and old.sheet.georeference.is_placed:
                fixed = [
                    bool(each["survey_id"]) or (name == "review" and each.shape in surveyed)
                    for each in features
                ]
                shapes[fixed] = transformed(shapes_of(features)[fixed], source, target, "the survey")
            # Copies, since even a point that stays is written again: its header names the CRS.
            for feature, shape in zip(features, shapely.transform(shapes, np.copy), strict=True):
                feature.shape = shape
            if "area_m2" in SCHEMAS[name].fields:
                for feature, area in zip(features, areas_m2(shapes, target).tolist(), strict=True):
                    feature.values |= {} if "area_m2" in feature.marks else {"area_m2": area}
            store.save(store.features, Changes() if table in copies else changes)


def describe_sheets(db: sqlite3.Connection, old: Prepared, new: Prepared) -> None:
    """Writes into the layer `sheets` what has changed."""
    ((before,), (after,)) = (as_features([{"sheets": sheet_layer(each)}])["sheets"] for each in (old, new))
    for table in filter(None, (Table.of_layer(db, "sheets"), baseline(db, "sheets"))):
        store = Store("sheets", table)
        for feature in store.features:
            if feature["sheet"] == new.sheet.name:
                feature.values |= {
                    name: value for name, value in after.values.items() if value != before.values[name]
                }
                feature.shape = after.shape
        store.save(store.features, Changes())


def _motion(old: Prepared, new: Prepared) -> Callable[[Floats], Floats]:
    """Traced corners land exactly where matching would put them, so that an update finds them unchanged."""
    before, after = (shapely.get_coordinates(each.graph.edges) for each in (old, new))
    tree, old_grid, grid = KDTree(before), *(JoinOrder([each.sheet]).grid for each in (old, new))

    def move(xy: Floats) -> Floats:
        apart, corner = tree.query(xy)
        traced, places = apart <= old_grid, reprojected_xy(xy, old.sheet, new.sheet)
        places[traced] = np.round(after[corner[traced]] / grid) * grid
        return places

    return move


def _turn(labels: list[Feature], old: Sheet, new: Sheet) -> None:
    slanted = [label for label in labels if isinstance(label["angle_deg"], float)]
    placed = [
        PlacedLabel(each.shape, NOTHING, 0, Ink.BLACK, (Reading("", 1, each["angle_deg"]),), 1)
        for each in slanted
    ]
    for label, turned in zip(slanted, reprojected_labels(placed, old, new), strict=True):
        label.values["angle_deg"] = round(turned.readings[0].angle_deg, 1)
