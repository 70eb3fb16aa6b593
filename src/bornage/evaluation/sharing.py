"""Shares a truth out among the sheets of a result, so that each of its features counts once."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Geometries
from bornage.errors import SettingsError
from bornage.evaluation.features import SheetFeatures
from bornage.evaluation.pixel_grid import PixelGrid
from bornage.evaluation.result_layers import CHECKED
from bornage.evaluation.sources import Truth
from bornage.inputs.vectors import transformed

EDGE_PX = 1
"""A face that reaches no farther over the edge of a scan only touches it."""


def drawings(
    truth: Truth, pages: list[PixelGrid], path: Path, footprints: Geometries
) -> Iterator[tuple[PixelGrid, SheetFeatures]]:
    """The truth of each page that has some. `footprints` are those of all sheets of the result."""
    named = [page for page in pages if page.name in truth.sheets]
    if len(pages) > 1 and truth.layers and all(page.georeference.is_placed for page in pages):
        layers = {
            name: table if name == CHECKED else _with_sheets(table, pages, keep=bool(named))
            for name, table in truth.layers.items()
        }
        truth = replace(truth, layers=layers)
        pages = [page for page in pages if page.name in truth.sheets]
    elif len(pages) > 1 and not (pages := named):
        raise SettingsError(f"the result has {len(footprints)} sheets: name the one of {path} with --sheet")
    for page in pages:
        yield page, _as_scanned(truth.on(page), page, footprints)


def _with_sheets(table: GeoDataFrame, pages: list[PixelGrid], *, keep: bool) -> GeoDataFrame:
    """Sheets overlap, so a feature goes to the one whose edge is farthest, unless it may `keep` its own."""
    footprints = np.array([page.footprint for page in pages])
    shapes = transformed(table.geometry.to_numpy(), table.crs, pages[0].georeference.crs, "the truth")
    spots = shapely.point_on_surface(shapes)
    rows, under = shapely.STRtree(footprints).query(shapes, "intersects")
    depths = shapely.distance(spots[rows], shapely.boundary(footprints)[under])
    depths[~shapely.intersects(footprints[under], spots[rows])] *= -1
    order = np.argsort(-depths, kind="stable")
    rows, first = np.unique(rows[order], return_index=True)
    table = table.iloc[rows]
    names = np.array([page.name for page in pages], object)[under[order][first]]
    if keep and "sheet" in table:
        names = np.where(table["sheet"].notna(), table["sheet"].to_numpy(object), names)
    return table.assign(sheet=names)


def _as_scanned(truth: SheetFeatures, page: PixelGrid, footprints: Geometries) -> SheetFeatures:
    """A true face ends where the scans do, since no result can have more of it."""
    faces = truth.faces.copy()
    crossing = np.flatnonzero(~shapely.contains(page.box.buffer(EDGE_PX), faces))
    near = np.unique(shapely.STRtree(footprints).query(page.to_map(faces[crossing]), "intersects")[1])
    others = page.from_map(footprints[near]) if page.georeference.is_placed else ()
    scanned = shapely.union_all([page.box, *others]).buffer(EDGE_PX)
    faces[crossing] = shapely.buffer(shapely.intersection(faces[crossing], scanned), 0)
    shown = np.ones(len(faces), bool)
    shown[crossing] = ~shapely.is_empty(shapely.buffer(faces[crossing], -EDGE_PX))
    return replace(truth, faces=faces[shown], covers=truth.covers[shown])
