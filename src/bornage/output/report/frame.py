"""Lays all sheets of a result out in one plane, the frame in which the page draws."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS, Transformer
from shapely.geometry.base import BaseGeometry

from bornage.arrays import Floats, Geometries
from bornage.georeferencing.georeference import Georeference, unit_lengths_m
from bornage.ingestion import Sheet
from bornage.layers import Layers

FLIP = np.array([1.0, -1.0])
"""A map's y runs up, and a screen's down."""
GRID_SPACING = 1.1
"""Unplaced sheets lie this many times the size of the largest apart, so that none seems to join another."""


@dataclass(frozen=True)
class Footprint:
    """A footprint is a sheet's outline as the result has it: on the map, or else in the scan's pixels."""

    shape: BaseGeometry
    crs: CRS | None
    is_placed: bool
    scan_pixels: float
    zoom: float


class Frame:
    """The frame has north up, and the finest scan's pixel as its unit. Unplaced sheets lie below."""

    def __init__(self, layers: Layers, sheets: Sequence[Sheet]) -> None:
        self.footprints = _footprints(layers["sheets"], sheets)
        """Those of `sheets` come first, and then those of the result's other sheets, by their names."""
        placed = [each for each in self.footprints.values() if each.is_placed]
        self._crs = placed[0].crs if placed else None
        self._origin, self._steps = np.zeros(2), FLIP
        self._offsets: dict[str, Floats] = {}
        bottom = self._fit(placed, layers["border_points"]) if placed else None
        self._offsets.update(self._grid(bottom))

    def points(self, xy: Floats, crs: CRS | None, sheet: str | None = None) -> Floats:
        """Return a sheet's map coordinates in the frame."""
        if sheet in self._offsets:
            return np.asarray(xy * FLIP + self._offsets[sheet])
        return np.asarray((self._reprojected(xy, crs) - self._origin) * self._steps)

    def shapes(self, layer: GeoDataFrame) -> Geometries:
        """Return a layer's geometries in the frame."""
        shapes: Geometries = layer.geometry.to_numpy().copy()
        unplaced = layer["sheet"].where(layer["sheet"].isin(list(self._offsets)), "")
        for sheet, rows in unplaced.groupby(unplaced).indices.items():
            shapes[rows] = self._moved(shapes[rows], layer.crs, str(sheet))
        return shapes

    def outline(self, sheet: str) -> BaseGeometry:
        """Return a sheet's outline in the frame."""
        footprint = self.footprints[sheet]
        return self._moved(np.array([footprint.shape]), footprint.crs, sheet)[0]

    def _moved(self, shapes: Geometries, crs: CRS | None, sheet: str) -> Geometries:
        return np.asarray(shapely.transform(shapes, lambda xy: self.points(xy, crs, sheet)))

    def _reprojected(self, xy: Floats, crs: CRS | None) -> Floats:
        if crs is None or self._crs is None or crs == self._crs:
            return xy
        return np.column_stack(Transformer.from_crs(crs, self._crs, always_xy=True).transform(*xy.T))

    def _fit(self, placed: Sequence[Footprint], points: GeoDataFrame) -> float:
        """Set the origin and the unit, and return the bottom of the sheets and the survey in the frame."""
        shapes = np.concatenate([self._moved(np.array([each.shape]), each.crs, "") for each in placed])
        left, top, _, bottom = shapely.total_bounds(shapes)
        self._origin = np.array([left, top]) * FLIP
        lengths = unit_lengths_m(self._crs, self._origin) if self._crs else np.ones(2)
        pixel_areas = shapely.area(shapes) * lengths.prod() / [each.scan_pixels for each in placed]
        self._steps = FLIP * lengths / math.sqrt(pixel_areas.min())
        rows = shapely.get_coordinates(self.shapes(points))[:, 1]
        return float(rows.max(initial=(top - bottom) * self._steps[1]))

    def _grid(self, below: float | None) -> dict[str, Floats]:
        """Return the top left corner of each unplaced sheet."""
        unplaced = {name: each.shape for name, each in self.footprints.items() if not each.is_placed}
        if not unplaced:
            return {}
        bounds = shapely.bounds(list(unplaced.values()))
        size = (bounds[:, 2:] - bounds[:, :2]).max(axis=0)
        start = np.array([0, 0 if below is None else below + size[1] / 4])
        columns = math.ceil(math.sqrt(len(unplaced)))
        return {
            name: start + GRID_SPACING * size * (index % columns, index // columns)
            for index, name in enumerate(unplaced)
        }


def _footprints(layer: GeoDataFrame, sheets: Sequence[Sheet]) -> dict[str, Footprint]:
    found = {
        sheet.name: Footprint(
            sheet.footprint,
            sheet.georeference.crs,
            sheet.georeference.is_placed,
            sheet.scan_width_px * sheet.scan_height_px,
            sheet.zoom,
        )
        for sheet in sheets
    }
    fields = ["sheet", "geometry", "georeference", "width_px", "height_px", "zoom"]
    known = layer[shapely.area(layer.geometry.to_numpy()) > 0]
    for name, shape, method, width, height, zoom in known.dropna(subset=fields)[fields].to_numpy(object):
        is_placed = Georeference(method=method).is_placed
        found.setdefault(name, Footprint(shape, layer.crs, is_placed, width * height, zoom))
    return found
