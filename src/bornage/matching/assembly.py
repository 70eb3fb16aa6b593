"""Fills the layers of a part of the result."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

from bornage.arrays import Floats, Mask
from bornage.ingestion import Sheet
from bornage.layers import FORMAT_VERSION, Layers, make_layer
from bornage.legend import Cover, Ink
from bornage.matching.areas import face_areas_m2
from bornage.matching.numbers.numbering import Numbering
from bornage.matching.numbers.parcels import Parcels
from bornage.matching.tracing import PlacedSheet
from bornage.vectorization import NOTHING, ReviewItem, SheetGraph

SHEETS_SEPARATOR = "; "


@dataclass(frozen=True)
class Part:
    """A part holds finished faces, with the neighbours that tell what their boundaries are."""

    graph: SheetGraph
    numbering: Numbering
    """Of the finished faces."""
    parcels: Parcels
    """Of all the graph's faces."""
    finished: Mask
    sheets: Sequence[tuple[Sheet, ...]]
    """For each face, the sheets that it comes from, the main one first."""
    communes: Sequence[str | None]
    home: Sheet
    """Stands for all where no face says better."""

    @classmethod
    def of_sheet(cls, sheet: Sheet, graph: SheetGraph, numbering: Numbering) -> "Part":
        """Return the part that is one whole sheet."""
        count = len(graph.faces)
        return cls(
            graph,
            numbering,
            numbering.parcels,
            np.ones(count, bool),
            [(sheet,)] * count,
            [sheet.commune] * count,
            sheet,
        )

    @property
    def review_items(self) -> list[tuple[Sheet, ReviewItem]]:
        """Each with the sheet of the face that it lies in."""
        review_items = self.numbering.review_items
        sheets = [self.home] * len(review_items)
        places = shapely.STRtree([item.place for item in review_items])
        for face, item in places.query(self.graph.faces, "intersects").T.tolist():
            sheets[item] = self.sheets[face][0]
        return list(zip(sheets, review_items, strict=True))


def assemble(part: Part, areas_m2: Floats | None = None, **of_parcels: Any) -> Layers:
    """Return the faces, parcels, buildings, boundaries and labels of a part as layers.

    The faces' areas may be given, and more fields of the parcels.
    """
    graph, numbering, parcels, crs = (
        part.graph,
        part.numbering,
        part.numbering.parcels,
        part.home.georeference.crs,
    )
    areas = face_areas_m2(graph.faces, part.home) if areas_m2 is None else areas_m2
    faces: dict[str, Any] = {
        "geometry": graph.faces,
        "sheet": np.array([sheets[0].name for sheets in part.sheets], object),
        "sheets": np.array([_names(sheets) for sheets in part.sheets], object),
        "class": np.array([cover.name.lower() for cover in Cover], object)[graph.covers],
        "parcel_number": np.array([*parcels.numbers, None])[parcels.of_face],
        "second_number": np.array([*parcels.second_numbers, None])[parcels.of_face],
        "building_number": np.array(
            [each and each.reading.text for each in numbering.of_face["building"]], object
        ),
        "score": graph.face_scores.round(3),
        "area_m2": areas,
    }
    built = part.finished & (graph.covers == Cover.BUILDING)
    shared = ("geometry", "sheet", "sheets", "parcel_number", "score", "area_m2")
    layer = partial(make_layer, crs=crs)
    return {
        "faces": layer("faces", **{field: values[part.finished] for field, values in faces.items()}),
        "parcels": layer("parcels", **_parcel_columns(part, areas), **of_parcels),
        "buildings": layer(
            "buildings",
            number=faces["building_number"][built],
            **{field: faces[field][built] for field in shared},
        ),
        "boundaries": layer("boundaries", **_boundary_columns(part)),
        "labels": layer("labels", **_label_columns(numbering)),
    }


def sheet_layer(placed: PlacedSheet, crs: CRS | None) -> GeoDataFrame:
    """Return a sheet's row of the layer `sheets`."""
    sheet, georeference = placed.sheet, placed.sheet.georeference
    return make_layer(
        "sheets",
        [sheet.footprint],
        crs,
        sheet=sheet.name,
        source=sheet.source.name,
        scale=sheet.scale,
        commune=sheet.commune,
        date=sheet.date,
        valid_area=placed.area_source,
        dpi=sheet.dpi,
        zoom=sheet.zoom,
        width_px=sheet.scan_width_px,
        height_px=sheet.scan_height_px,
        georeference=georeference.method,
        rmse_px=georeference.rmse_px,
        residuals_px=json.dumps(np.round(georeference.own().residuals_px, 2).tolist()),
        models=placed.models,
        version=placed.version,
        format_version=FORMAT_VERSION,
    )


def _names(sheets: Iterable[Sheet]) -> str:
    return SHEETS_SEPARATOR.join(sorted({sheet.name for sheet in sheets}))


def _parcel_columns(part: Part, areas: Floats) -> dict[str, Any]:
    parcels = part.numbering.parcels
    members, owned = parcels.members, parcels.of_face != NOTHING
    return {
        "geometry": parcels.shapes,
        "sheet": [part.sheets[faces[0]][0].name for faces in members],
        "sheets": [_names(sheet for face in faces for sheet in part.sheets[face]) for faces in members],
        "number": parcels.numbers,
        "second_number": parcels.second_numbers,
        "commune": [part.communes[faces[0]] for faces in members],
        "area_m2": np.bincount(parcels.of_face[owned], areas[owned]),
    }


def _label_columns(numbering: Numbering) -> dict[str, Any]:
    roles = {"parcel": "parcel", "second": "parcel", "building": "building"}
    named = [
        (number, "inferred" if number.is_inferred else roles[series])
        for series, numbers in numbering.numbers.items()
        for number in numbers
    ]
    labels = [number for number, _ in named] + numbering.others
    return {
        "geometry": [number.label.place for number in labels],
        "sheet": [number.sheet for number in labels],
        "text": [number.reading.text for number in labels],
        "role": [role for _, role in named] + ["other"] * len(numbering.others),
        "colour": [number.label.ink.name.lower() for number in labels],
        "angle_deg": [round(number.reading.angle_deg, 1) for number in labels],
        "score": [round(number.score, 3) for number in labels],
        "method": ["register" if number.is_inferred else number.method for number in labels],
    }


def _boundary_columns(part: Part) -> dict[str, Any]:
    """Return the fields of the boundaries. Where no line is drawn, only two numbers make one."""
    graph, parcels = part.graph, part.parcels
    due = np.append(part.finished, False)[graph.sides].any(axis=1)
    sides, inks = graph.sides[due], graph.inks[due]
    owners = np.append(parcels.of_face, NOTHING)[sides]
    numbered = np.array([*map(bool, parcels.numbers), False])[owners].all(axis=1)
    built = (np.append(graph.covers, Cover.MARGIN)[sides] == Cover.BUILDING).any(axis=1)
    drawn, common = inks != NOTHING, cache(_common_sheet)
    names = [tuple(sheet.name for sheet in sheets) for sheets in (*part.sheets, ())]
    return {
        "geometry": graph.edges[due],
        "sheet": [common(names[one], names[other]) for one, other in sides.tolist()],
        "kind": np.select(
            [(drawn | numbered) & (owners[:, 0] != owners[:, 1]), drawn & built],
            ["parcel", "building"],
            "other",
        ),
        "colour": np.array([*(ink.name.lower() for ink in Ink), None])[inks],
        "score": graph.edge_scores[due].round(3),
    }


def _common_sheet(one: tuple[str, ...], other: tuple[str, ...]) -> str:
    """Return a sheet that shows both sides of an edge, if there is one."""
    names = Counter(one + other)
    return min(names, key=lambda name: (-names[name], name))
