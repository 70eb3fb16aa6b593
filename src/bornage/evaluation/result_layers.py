"""Reads the features of one sheet from the layers of a result, corrected or not."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Ints
from bornage.errors import TableError
from bornage.evaluation.features import UNKNOWN, SheetFeatures, no_shapes
from bornage.evaluation.pixel_grid import PixelGrid
from bornage.layers import UNDETERMINED, Layers
from bornage.legend import Cover, Ink

CHECKED = "checked"
"""A layer of polygons that a user adds, to say that only these parts are corrected."""
FIELDS = {
    "faces": ("class",),
    "boundaries": ("colour",),
    "labels": ("text", "role", "colour", "legible"),
    "border_points": ("category", "survey_id"),
    CHECKED: (),
}


def sheet_features(layers: Layers, grid: PixelGrid, *, own: bool = True) -> SheetFeatures:
    """Return the features that lie on a sheet. With `own`, those of other sheets are left out."""
    name = _own_name(layers, grid) if own else None
    faces, labels, points, checked = (
        _layer(layers, each, grid, name) for each in FIELDS if each != "boundaries"
    )
    # On a map, a boundary along a seam names only one of its sheets.
    lines = _layer(layers, "boundaries", grid, None if grid.georeference.is_placed else name)
    faces = faces.set_geometry(faces.make_valid(method="structure", keep_collapsed=False))
    faces = faces[faces.area > 0]
    shapes = faces.geometry.to_numpy()
    if lines.empty:
        lines = GeoDataFrame({"colour": [""] * len(shapes)}, geometry=shapely.boundary(shapes))
    lines = lines.explode()
    labels["legible"] = labels["legible"].ne(False) & labels["text"].ne("") & labels["role"].ne("other")
    points = points.assign(
        category=points["category"].replace("", UNDETERMINED), surveyed=points["survey_id"].ne("")
    )
    content = SheetFeatures(
        shapely.union_all(shapes) & grid.box if len(shapes) else shapely.Polygon(),
        lines.geometry.to_numpy(),
        _codes(lines["colour"], Ink),
        shapes,
        _codes(faces["class"], Cover),
        numbers=labels.set_geometry(labels.centroid).reset_index(names="row"),
        points=points.set_geometry(points.centroid).drop(columns="survey_id").reset_index(names="row"),
    )
    if CHECKED not in layers:
        return content
    part = shapely.union_all(checked.make_valid().to_numpy()) & grid.box
    return replace(content, area=part if faces.empty else content.area).within(part)


def is_stale(layers: Layers) -> bool:
    """Return whether boundaries were edited since the faces were made."""
    faces, lines = (
        layers[name].geometry.to_numpy() if name in layers else () for name in ("faces", "boundaries")
    )
    if not len(faces) or not len(lines):
        return False
    corners, drawn = (shapely.get_coordinates(each) @ (1, 1j) for each in (faces, lines))
    strange = np.setdiff1d(drawn, corners)
    inside = shapely.STRtree(shapely.points(strange.real, strange.imag)).query(faces, "contains")
    return bool(inside.size or np.setdiff1d(corners, drawn).size)


def sheets_named(layers: Layers) -> set[str]:
    """Return the names of the sheets that any feature belongs to."""
    return {name for table in layers.values() if "sheet" in table for name in table["sheet"].dropna()}


def _own_name(layers: Layers, grid: PixelGrid) -> str | None:
    """A truth of one sheet serves whatever its scan is called now."""
    names = sheets_named(layers)
    if len(names) > 1 and grid.name not in names:
        raise TableError(f"the truth has no sheet {grid.name}, but {', '.join(sorted(names)[:3])} and so on")
    return grid.name if len(names) > 1 else None


def _layer(layers: Layers, name: str, grid: PixelGrid, sheet: str | None) -> GeoDataFrame:
    table = layers.get(name, GeoDataFrame(geometry=no_shapes())).reset_index(drop=True)
    kept = ~(table.geometry.isna() | table.geometry.is_empty)
    if sheet and "sheet" in table:
        kept &= table["sheet"].fillna(sheet).eq(sheet)
    fields = pd.DataFrame(table[kept]).reindex(columns=list(FIELDS[name])).astype(object)
    fields = fields.where(fields.notna(), "")
    return grid.placed(GeoDataFrame(fields, geometry=table.geometry[kept].to_numpy(), crs=table.crs))


def _codes(names: pd.Series, legend: type[Cover] | type[Ink]) -> Ints:
    return np.array([legend.__members__.get(str(name).strip().upper(), UNKNOWN) for name in names], int)
