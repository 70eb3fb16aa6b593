"""Fills the layers of one sheet."""

import json
from collections.abc import Sequence
from functools import partial
from importlib.metadata import version
from typing import Any

import numpy as np

from bornage.arrays import Ints
from bornage.ingestion import Sheet
from bornage.layers import FORMAT_VERSION, Layers, make_layer
from bornage.legend import Cover, Ink
from bornage.matching.areas import METRES_PER_INCH, areas_m2
from bornage.matching.numbering import Numbering
from bornage.matching.review import review_columns
from bornage.vectorization import NOTHING, Doubt, SheetGraph


def assemble(
    sheet: Sheet,
    graph: SheetGraph,
    numbering: Numbering,
    doubts: Sequence[Doubt],
    *,
    scale: int | None,
    models: str,
) -> Layers:
    parcels = numbering.parcels
    areas = areas_m2(graph.faces, sheet.georeference.crs, _pixel_m(sheet, scale))
    built, owned = graph.covers == Cover.BUILDING, parcels.of_face != NOTHING
    faces = {
        "class": [Cover(cover).name.lower() for cover in graph.covers],
        "parcel_number": np.array([*parcels.numbers, None])[parcels.of_face],
        "second_number": np.array([*parcels.second_numbers, None])[parcels.of_face],
        "building_number": np.array(
            [each and each.reading.text for each in numbering.of_face["building"]], object
        ),
        "score": graph.face_scores.round(3),
        "area_m2": areas,
    }
    buildings = {field: np.asarray(faces[field])[built] for field in ("parcel_number", "score", "area_m2")}
    layer = partial(make_layer, crs=sheet.georeference.crs, sheet=sheet.name)
    return {
        "faces": layer("faces", graph.faces, **faces),
        "parcels": layer(
            "parcels",
            parcels.shapes,
            number=parcels.numbers,
            second_number=parcels.second_numbers,
            area_m2=np.bincount(parcels.of_face[owned], areas[owned]),
        ),
        "buildings": layer(
            "buildings", graph.faces[built], number=np.asarray(faces["building_number"])[built], **buildings
        ),
        "boundaries": layer("boundaries", graph.edges, **_boundary_columns(graph, parcels.of_face)),
        "labels": layer("labels", **_label_columns(numbering)),
        "review": layer("review", **review_columns(sheet, doubts)),
        "sheets": layer("sheets", [sheet.footprint], scale=scale, models=models, **_sheet_columns(sheet)),
    }


def _label_columns(numbering: Numbering) -> dict[str, Any]:
    roles = {"parcel": "parcel", "second": "parcel", "building": "building"}
    named = [(number, roles[series]) for series, numbers in numbering.numbers.items() for number in numbers]
    labels = [number for number, _ in named] + numbering.others
    return {
        "geometry": [number.label.place for number in labels],
        "text": [number.reading.text for number in labels],
        "role": [role for _, role in named] + ["other"] * len(numbering.others),
        "colour": [number.label.ink.name.lower() for number in labels],
        "angle_deg": [round(number.reading.angle_deg, 1) for number in labels],
        "score": [round(number.score, 3) for number in labels],
        "method": [number.method for number in labels],
    }


def _pixel_m(sheet: Sheet, scale: int | None) -> float | None:
    """The ground size of a pixel, where the result is in pixels."""
    return (
        METRES_PER_INCH / sheet.dpi * scale
        if scale and sheet.dpi and sheet.georeference.method == "none"
        else None
    )


def _boundary_columns(graph: SheetGraph, parcel_of_face: Ints) -> dict[str, Any]:
    owners = np.append(parcel_of_face, NOTHING)[graph.sides]
    built = (np.append(graph.covers, Cover.MARGIN)[graph.sides] == Cover.BUILDING).any(axis=1)
    drawn = graph.inks != NOTHING
    return {
        "kind": np.select(
            [drawn & (owners[:, 0] != owners[:, 1]), drawn & built], ["parcel", "building"], "other"
        ),
        "colour": [None if ink == NOTHING else Ink(ink).name.lower() for ink in graph.inks],
        "score": graph.edge_scores.round(3),
    }


def _sheet_columns(sheet: Sheet) -> dict[str, Any]:
    georeference = sheet.georeference
    return {
        "source": sheet.source.name,
        "dpi": sheet.dpi,
        "zoom": sheet.zoom,
        "width_px": sheet.scan_width_px,
        "height_px": sheet.scan_height_px,
        "georeference": georeference.method,
        "rmse_px": georeference.rmse_px,
        "residuals_px": json.dumps(np.round(georeference.residuals_px, 2).tolist()),
        "version": version("bornage"),
        "format_version": FORMAT_VERSION,
    }
