"""Finds the part of a sheet that counts, which the user or its limit line gives, or else all of it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from bornage.errors import TableError
from bornage.ingestion import Sheet
from bornage.inputs.sheet_names import Key, key_of, keys_for
from bornage.inputs.tables import NUMBER_WORD, OF_WORD, find_column
from bornage.inputs.vectors import read_features, transformed
from bornage.vectorization import SheetGraph

Area: TypeAlias = shapely.Polygon | shapely.MultiPolygon
AreaSource = Literal["areas", "limit", "outline"]
HEADINGS = tuple(
    rf"(({NUMBER_WORD}|name|nom|id){OF_WORD})?({words})s?({NUMBER_WORD}|name|nom|id)?"
    for words in (
        "file|fichier|datei",
        "scan|image|location|path",
        "sheet|plan|feuille|blatt|folio|foglio",
        "stem|name|nom",
    )
)
"""Not a bare id or number: a GIS counts its features in such a field."""
SLIP = 0.01
"""A polygon is mended if that changes its area by less. More is a wrong order of corners."""
LEAST_ON_SHEET = 0.5
"""An area that shares less of itself, and less of the sheet, was meant for another one."""
SIDE_STEPS = 200
"""Straight sides bend in another CRS, or under a polynomial."""


@dataclass(frozen=True)
class Areas:
    """The areas are the polygons that a user's file gives to some sheets."""

    path: Path | None = None
    crs: CRS | None = None
    shapes: Mapping[Key, Area] = field(default_factory=dict)

    def names(self, scan: Path) -> list[Key]:
        """Return the names here that stand for a scan."""
        return keys_for(scan, self.shapes)

    def gaps(self, scans: Sequence[Path]) -> Iterator[str]:
        """Yield a message that lists the scans with no area. It raises if none has one."""
        lacking = [str(scan) for scan in scans if self.shapes and not self.names(scan)]
        if lacking and len(lacking) == len(scans):
            raise TableError(
                f"{self.path} has no area for any scan: it names {'/'.join(next(iter(self.shapes)))!r}, "
                f"and the first scan is {scans[0].name!r}"
            )
        if lacking:
            yield f"{self.path} has no area for: {', '.join(lacking)}"


def area_source(sheet: Sheet, graph: SheetGraph, areas: Areas) -> AreaSource:
    """Return where `valid_area` takes a sheet's area from."""
    return "areas" if areas.names(sheet.source) else "outline" if graph.limit is None else "limit"


def valid_area(sheet: Sheet, graph: SheetGraph, areas: Areas) -> Area:
    """Return the part of a sheet that counts, on the map. It never reaches beyond the picture."""
    if areas.names(sheet.source):
        return given_area(sheet, areas)
    return _outline(sheet) if graph.limit is None else graph.limit


def read_areas(path: Path) -> Areas:
    """Read polygons in any vector format. Several may name the same sheet."""
    features = read_features(path)
    if (index := find_column(list(map(str, features.columns)), HEADINGS, path)) is None:
        raise TableError(f"{path} needs a field called 'sheet' or 'file' that names the scan of each area")
    column = features.columns[index]
    parts = defaultdict(list)
    for number, (cell, shape) in enumerate(zip(features[column], features.geometry, strict=True), 1):
        name = "" if pd.isna(cell) else str(int(cell) if isinstance(cell, float) and cell % 1 == 0 else cell)
        drawn = shape is not None and not shape.is_empty
        if drawn and not name.strip():
            raise TableError(f"{path}: feature {number} names no sheet in its field {column!r}")
        if name.strip():
            parts[key_of(name)].append(_mended(shape, f"{path}: the area of {name!r}"))
    if not parts:
        raise TableError(f"{path} holds no areas")
    return Areas(path, features.crs, {name: shapely.union_all(own) for name, own in parts.items()})


def _mended(shape: shapely.Geometry | None, what: str) -> Area:
    if not isinstance(shape, Area) or not np.isfinite(shape.area):
        raise TableError(f"{what} is no polygon")
    mended = shapely.make_valid(shapely.force_2d(shape), method="structure", keep_collapsed=False)
    if not abs(mended.area - shape.area) < SLIP * mended.area:
        raise TableError(f"{what} is no valid polygon ({shapely.is_valid_reason(shape)})")
    return mended


def given_area(sheet: Sheet, areas: Areas) -> Area:
    """Return what the picture shows of the polygons that name a sheet. It raises if they lie elsewhere."""
    shape = shapely.union_all([areas.shapes[name] for name in areas.names(sheet.source)])
    crs, outline = sheet.georeference.crs, _outline(sheet)
    if crs and areas.crs and not crs.equals(areas.crs, ignore_axis_order=True):
        steps = np.array([shape.segmentize(shape.length / SIDE_STEPS)])
        (shape,) = transformed(steps, areas.crs, crs, str(areas.path))
    shared = shape & outline if shape.is_valid else shapely.Polygon()
    if not shared.area >= LEAST_ON_SHEET * min(shape.area, outline.area):
        raise TableError(f"{areas.path}: the area of {sheet.name} misses that sheet; check its name and CRS")
    return shapely.make_valid(shared, method="structure", keep_collapsed=False)


def _outline(sheet: Sheet) -> Area:
    outline = sheet.outline
    if sheet.georeference.is_curved and not outline.is_empty:
        outline = outline.segmentize(outline.length / SIDE_STEPS)
    return shapely.orient_polygons(shapely.transform(outline, sheet.to_map))
