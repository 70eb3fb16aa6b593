"""Maps where a result and its truth differ, as layers and as a picture."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from PIL import Image, ImageColor
from pyproj import CRS
from scipy.spatial import KDTree

from bornage.arrays import Floats, Geometries, Ints
from bornage.evaluation.confusion import BACKGROUND
from bornage.evaluation.features import UNKNOWN, SheetFeatures
from bornage.evaluation.numbers import FALSE, MISREAD, MISSED
from bornage.evaluation.pixels import LINE_REACH_PX, NONE
from bornage.layers import UNDETERMINED, Layers, Schema
from bornage.layers.schema import REAL, TEXT
from bornage.legend import Cover
from bornage.output import write_custom
from bornage.output.styles import Style, dot, line, wash

_FIELDS = {"sheet": TEXT, "error": TEXT, "true": TEXT, "found": TEXT}
SCHEMAS = {
    "face_errors": Schema("MultiPolygon", {**_FIELDS, "iou": REAL, "hausdorff_px": REAL}),
    "line_errors": Schema("LineString", {"sheet": TEXT, "error": TEXT}),
    "number_errors": Schema("Point", _FIELDS),
    "point_errors": Schema("Point", _FIELDS),
}
WRONG_CLASS, OUTLINE_OFF = "wrong class", "outline astray"
COLOURS = {
    MISSED: "#d55e00",
    FALSE: "#0072b2",
    MISREAD: "#009e73",
    WRONG_CLASS: "#cc79a7",
    OUTLINE_OFF: "#f0e442",
}
OUTLINE_OFF_PX = 10
"""Over three times the Geneva study's median Hausdorff distance."""
STEP_PX = 2
SHORTEST_PX = 5
"""A shorter stretch of line is a corner that was rounded."""


def face_errors(
    truth: SheetFeatures, found: SheetFeatures, matches: pd.DataFrame, shared: pd.DataFrame
) -> GeoDataFrame:
    """Return the true faces that have no match, the wrong class, or an outline that is far off."""
    classes = shared.assign(cover=np.append(found.covers, Cover.MARGIN)[shared["found"]])
    votes = classes.groupby(["true", "cover"])["pixels"].sum().sort_values().reset_index()
    given = votes.groupby("true")["cover"].last().reindex(matches.index, fill_value=Cover.MARGIN).to_numpy()
    tests = [
        truth.parted & (matches["found"] == NONE),
        (truth.covers != UNKNOWN) & (truth.covers != given),
        truth.parted & (matches["hausdorff_px"] > OUTLINE_OFF_PX),
    ]
    names = {cover.value: cover.name.lower() for cover in Cover}
    table = matches.assign(
        error=np.select(tests, [MISSED, WRONG_CLASS, OUTLINE_OFF], ""),
        true=list(map(names.get, truth.covers)),
        found=list(map(names.get, given)),
    )
    parts, owners = shapely.get_parts(truth.faces, return_index=True)
    return GeoDataFrame(table, geometry=shapely.multipolygons(parts, indices=owners))[table["error"] != ""]


def line_errors(truth: SheetFeatures, found: SheetFeatures) -> GeoDataFrame:
    """Return the stretches of true line that were missed, and of found line that are false."""
    shapely.prepare(truth.area)
    true, given = _segments(truth.lines), _segments(found.lines)
    missed, false = _unmatched_lines(true, given, truth.area), _unmatched_lines(given, true, truth.area)
    return GeoDataFrame(
        {"error": [MISSED] * len(missed) + [FALSE] * len(false)}, geometry=np.append(missed, false)
    )


def point_errors(pairs: GeoDataFrame) -> GeoDataFrame:
    """Return the border points that are missed, false or of the wrong category."""
    wrong = pairs[pairs["category"] != pairs["found"]].rename(columns={"category": "true"})
    tests = [wrong["true"] == BACKGROUND, wrong["found"] == UNDETERMINED]
    return wrong.assign(error=np.select(tests, [FALSE, MISSED], WRONG_CLASS))


def error_layers(parts: Mapping[str, Sequence[GeoDataFrame]], crs: CRS | None) -> Layers:
    """Join the errors of all sheets into the layers of `SCHEMAS`."""
    layers = {}
    for name, schema in SCHEMAS.items():
        table = pd.concat(
            [
                GeoDataFrame(geometry=[]),
                *(each.set_crs(None, allow_override=True) for each in parts.get(name, ())),
            ],
            ignore_index=True,
        )
        fields = pd.DataFrame(table).reindex(columns=list(schema.fields))
        fields = fields.astype({field: kind.dtype for field, kind in schema.fields.items()})
        layers[name] = GeoDataFrame(fields, geometry=table.geometry.to_numpy(), crs=crs)
    return layers


def write_errors(layers: Layers, path: Path, *, overwrite: bool) -> None:
    """Write the layers of errors with their QGIS styles."""
    looks = {
        "face_errors": (wash, (MISSED, WRONG_CLASS, OUTLINE_OFF)),
        "line_errors": (line(0.6), (MISSED, FALSE)),
        "number_errors": (dot(3.5, "square"), (MISSED, FALSE, MISREAD)),
        "point_errors": (dot(3), (MISSED, FALSE, WRONG_CLASS)),
    }
    styles = {
        name: Style(
            symbol, coloured_by="error", colours={each: COLOURS[each] for each in errors}, named_by="error"
        )
        for name, (symbol, errors) in looks.items()
    }
    write_custom(layers, path, schemas=SCHEMAS, styles=styles, overwrite=overwrite)


def _segments(lines: Geometries) -> Floats:
    """Cut lines into short segments, and return the two ends of each."""
    xy, owners = shapely.get_coordinates(shapely.segmentize(lines, STEP_PX), return_index=True)
    return np.asarray(np.stack([xy[:-1], xy[1:]], axis=1)[owners[:-1] == owners[1:]])


def _unmatched_lines(steps: Floats, others: Floats, area: shapely.Geometry) -> Geometries:
    middles = steps.mean(axis=1)
    far = (
        KDTree(others.mean(axis=1)).query(middles, distance_upper_bound=LINE_REACH_PX + STEP_PX / 2)[0]
        == np.inf
    )
    far[far] = shapely.contains_xy(area, middles[far])
    lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(shapely.linestrings(steps[far]))))
    return np.asarray(shapely.simplify(lines[shapely.length(lines) >= SHORTEST_PX], 0.1))


SIDE_PX = 3000
MARGIN_PX = 60
GREY = (110, 110, 110)
FILL_OPACITY = 0.35
RING_PX = 16


def draw_errors(errors: Layers, boundaries: Geometries) -> Image.Image:
    """Draw the errors over the result's boundaries: faces are filled, and points are ringed."""
    shapes = np.concatenate([boundaries, *(layer.geometry.to_numpy() for layer in errors.values())])
    left, bottom, right, top = shapely.total_bounds(shapes) if len(shapes) else (0, 0, 1, 1)
    zoom = SIDE_PX / max(right - left, top - bottom, 1e-9)

    def paths(parts: Geometries) -> list[Ints]:
        corners = map(shapely.get_coordinates, parts)
        return [np.rint((xy - (left, top)) * (zoom, -zoom) + MARGIN_PX).astype(np.int32) for xy in corners]

    size = (
        round((top - bottom) * zoom) + 2 * MARGIN_PX,
        max(round((right - left) * zoom), SIDE_PX // 2) + 2 * MARGIN_PX,
    )
    rgb, colours = (
        np.full((*size, 3), 255, np.uint8),
        {name: ImageColor.getrgb(each) for name, each in COLOURS.items()},
    )
    for face in errors["face_errors"].itertuples():
        pale = [255 - FILL_OPACITY * (255 - part) for part in colours[face.error]]
        cv2.fillPoly(rgb, paths(shapely.get_rings(shapely.get_parts(face.geometry))), pale)
    cv2.polylines(rgb, paths(shapely.get_parts(boundaries)), False, GREY, 1, cv2.LINE_AA)
    for error, lines in errors["line_errors"].groupby("error"):
        cv2.polylines(rgb, paths(lines.geometry.to_numpy()), False, colours[error], 2, cv2.LINE_AA)
    for layer in (errors["number_errors"], errors["point_errors"]):
        for error, (spot,) in zip(layer["error"], paths(layer.geometry.to_numpy()), strict=True):
            cv2.circle(rgb, spot.tolist(), RING_PX, colours[error], 3, cv2.LINE_AA)
    for index, (name, colour) in enumerate(colours.items()):
        x = MARGIN_PX + index * SIDE_PX // 2 // len(colours)
        cv2.rectangle(rgb, (x, 14), (x + 28, 42), colour, cv2.FILLED)
        cv2.putText(rgb, name, (x + 40, 38), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (0, 0, 0), 2, cv2.LINE_AA)
    return Image.fromarray(rgb)
