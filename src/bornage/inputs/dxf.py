"""Reads a CAD drawing as a survey: a symbol is one point, and a text is the label of the point beside it."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree
from shapely import affinity

from bornage.arrays import Floats, Mask
from bornage.errors import TableError
from bornage.inputs.coordinates import on_earth

LARGEST_SYMBOL = 20.0
"""In the drawing's units. A block that is wider is a drawing of its own, and its content is read."""
LABEL_REACH = 10.0
"""How far a text may lie from the point that it labels, in the drawing's units."""
DEEPEST_NESTING, MOST_ENTITIES = 8, 2_000_000
ANNOTATIONS = "Hatch|Dimension|Leader|Trace|Wipeout"
"""The subclasses of entities that fill or explain others, and mark no point."""
ARC_STEP_DEG = (0.3, 4.01)
"""GDAL cuts an arc into equal sides, which turn by at most 4°."""
SAME_PLACE = 0.001


def surveyed_features(path: Path, entities: GeoDataFrame, blocks: GeoDataFrame) -> GeoDataFrame:
    """Return a drawing's points and lines, with the fields `Layer`, `Block`, `name` and blocks' attributes.

    Inserted symbols and circles become their centres, and arcs their ends. Paper space is left out.
    """
    definitions = {str(name): _marking(rows) for name, rows in blocks.groupby("Block")}
    rows = []
    for row in _exploded(_marking(entities), definitions, DEEPEST_NESTING):
        rows.append(row)
        if len(rows) > MOST_ENTITIES:
            raise TableError(f"{path} has more than the limit of {MOST_ENTITIES:,} entities")
    if not on_earth(np.array([row["geometry"] for row in rows], object)):
        raise TableError(f"{path} inserts a block at a scale or an angle that is no number, or far too large")
    texts = [row for row in rows if row["Text"]]
    # A drawing of nothing but texts has its numbers written on the points.
    marks = [_fields(row) for row in rows if not row["Text"]] or [_fields(row) for row in texts]
    table = pd.DataFrame(marks or {"geometry": []})
    places = shapely.to_wkb(
        shapely.set_precision(shapely.force_2d(table["geometry"].to_numpy()), SAME_PLACE, "pointwise")
    )
    # A stone is often a point, a block and a circle at once.
    table = table.groupby(places, sort=False).first().reset_index(drop=True)
    features = GeoDataFrame(
        table.dropna(axis=1, how="all") if marks else table, geometry="geometry", crs=entities.crs
    )
    if names := _labels(features, texts):
        features["name" if "name" not in features else "text"] = pd.Series(names, dtype="string")
    return features


def _marking(entities: GeoDataFrame) -> list[dict[str, Any]]:
    """Return the entities of model space that may mark points, with None for missing values."""
    is_annotation = entities["SubClasses"].astype("string").str.contains(ANNOTATIONS, na=False)
    kept = entities[
        ~(
            is_annotation
            | entities["PaperSpace"].eq(1).fillna(False)
            | entities.geometry.isna()
            | entities.geometry.is_empty
        )
    ]
    rows: list[dict[str, Any]] = (
        pd.DataFrame(kept).astype(object).where(kept.notna(), None).to_dict("records")
    )
    return rows


def _exploded(
    rows: list[dict[str, Any]], blocks: dict[str, list[dict[str, Any]]], depth: int
) -> Iterator[dict[str, Any]]:
    """Yield the entities, with the content of each large block in its place."""
    widths: dict[str, float] = {}
    for row in rows:
        if (name := row["BlockName"]) in blocks and blocks[name] and depth:
            if name not in widths:
                widths[name] = np.ptp(
                    shapely.get_coordinates([each["geometry"] for each in blocks[name]]), 0
                ).max()
            across, down, *_ = row["BlockScale"]
            if widths[name] * max(abs(across), abs(down)) > LARGEST_SYMBOL:
                cos, sin = np.cos(turn := np.radians(row["BlockAngle"] or 0)), np.sin(turn)
                matrix = [
                    across * cos,
                    -down * sin,
                    across * sin,
                    down * cos,
                    row["geometry"].x,
                    row["geometry"].y,
                ]
                for part in _exploded(blocks[name], blocks, depth - 1):
                    yield part | {"geometry": affinity.affine_transform(part["geometry"], matrix)}
                continue
        yield row


def _fields(row: dict[str, Any]) -> dict[str, Any]:
    listed = row["BlockAttributes"]
    attributes = (each.partition(" ")[::2] for each in ([] if listed is None else listed))
    own = {"Layer": row["Layer"], "Block": row["BlockName"], "geometry": _without_arcs(row["geometry"])}
    return {tag: value or None for tag, value in attributes} | own


def _without_arcs(shape: shapely.Geometry) -> shapely.Geometry:
    """Return a line without the vertices inside its arcs, or the centre of a circle."""
    if not isinstance(shape, shapely.LineString) or len(xy := shapely.get_coordinates(shape)) < 3:
        return shape
    is_inside = _is_inside_arc(xy)
    if is_inside.all() and np.allclose(xy[0], xy[-1], rtol=0, atol=1e-6):
        return shapely.Point(xy[:-1].mean(axis=0))
    return shapely.LineString(xy[[True, *~is_inside, True]])


def _is_inside_arc(xy: Floats) -> Mask:
    """Return for each inner vertex whether its two sides are exactly as long and turn only slightly."""
    sides = np.diff(xy @ (1, 1j))
    before, after = sides[:-1], sides[1:]
    turn_deg = np.abs(np.angle(after * before.conj(), deg=True))
    is_even = np.isclose(abs(before), abs(after), rtol=1e-6, atol=1e-8)
    return np.asarray(is_even & (ARC_STEP_DEG[0] < turn_deg) & (turn_deg < ARC_STEP_DEG[1]))


def _labels(features: GeoDataFrame, texts: list[dict[str, Any]]) -> dict[int, str]:
    """Return each point's text by its row. A point and its text are each other's nearest."""
    points = np.flatnonzero(shapely.get_type_id(features.geometry.to_numpy()) == shapely.GeometryType.POINT)
    if not (len(points) and texts):
        return {}
    xy = shapely.get_coordinates(features.geometry.to_numpy()[points])
    text_xy = shapely.get_coordinates(shapely.centroid([row["geometry"] for row in texts]))
    # Labels stand at one offset from their points, which in a crowd may bring one nearer to another point.
    offsets = text_xy - xy[KDTree(xy).query(text_xy)[1]]
    if len(near := offsets[np.hypot(*offsets.T) <= LABEL_REACH]):
        text_xy = text_xy - np.median(near, axis=0)
    (distances, nearest), back = KDTree(text_xy).query(xy), KDTree(xy).query(text_xy)[1]
    paired = np.flatnonzero((distances <= LABEL_REACH) & (back[nearest] == np.arange(len(xy))))
    return {int(points[index]): str(texts[nearest[index]]["Text"]) for index in paired}
