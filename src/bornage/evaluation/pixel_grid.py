"""Describes a scan's grid of pixels, in which a truth and a result are compared."""

from dataclasses import dataclass

import numpy as np
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

from bornage.arrays import Geometries
from bornage.errors import TableError
from bornage.georeferencing.georeference import IN_PIXELS, Georeference
from bornage.georeferencing.transforms import Polynomial
from bornage.ingestion import Sheet
from bornage.inputs.vectors import transformed

SHEET_FIELDS = {"sheet", "width_px", "height_px", "georeference", "dpi", "scale"}


@dataclass(frozen=True)
class PixelGrid:
    """Holds the size and the georeference of one scan."""

    name: str
    width_px: int
    height_px: int
    georeference: Georeference
    pixel_m: float | None = None

    @classmethod
    def of_sheet(cls, sheet: Sheet) -> "PixelGrid":
        """Return the grid of a sheet's scan, at the scan's own resolution."""
        return cls(sheet.name, sheet.scan_width_px, sheet.scan_height_px, sheet.georeference)

    @property
    def box(self) -> shapely.Polygon:
        """The outline of the scan in pixels."""
        return shapely.box(0, 0, self.width_px, self.height_px)

    def to_map(self, shapes: Geometries) -> Geometries:
        """Transform shapes from the scan's pixels to the map."""
        return np.asarray(shapely.transform(shapes, self.georeference.to_map))

    def from_map(self, shapes: Geometries) -> Geometries:
        """Transform shapes from the map to the scan's pixels."""
        return np.asarray(shapely.transform(shapes, self.georeference.to_scan))

    @property
    def footprint(self) -> shapely.Polygon:
        """The outline of the scan on the map."""
        return shapely.transform(self.box.segmentize(self.box.length / 100), self.georeference.to_map)

    def placed(self, table: GeoDataFrame) -> GeoDataFrame:
        """Return the features that lie on the scan, in its pixels.

        They may be given on the map or in pixels, rows downwards: the reading that finds more counts.
        """
        given = table.geometry.to_numpy()
        # GeoJSON passes for degrees unless it names a CRS.
        crs = None if table.crs and table.crs.is_geographic and not _in_degrees(given) else table.crs
        shapes = transformed(given, crs, self.georeference.crs, "the truth")
        on_map, on_scan = shapely.intersects(self.footprint, shapes), shapely.intersects(self.box, given)
        if on_scan.sum() > on_map.sum() and not (crs and self.georeference.crs):
            return GeoDataFrame(table[on_scan].drop(columns="geometry"), geometry=given[on_scan])
        return GeoDataFrame(table[on_map].drop(columns="geometry"), geometry=self.from_map(shapes[on_map]))


def pixel_grids(sheets: GeoDataFrame) -> list[PixelGrid]:
    """Return the grid of each row of a result's layer `sheets`."""
    if missing := SHEET_FIELDS - set(sheets.columns):
        raise TableError(f"the result's layer sheets has lost its field {min(missing)}")
    grids = []
    for row in sheets.astype(object).where(sheets.notna(), None).itertuples():
        size = row.width_px, row.height_px
        mapping = _mapping(row.geometry, size, row.georeference)
        pixel_m = 0.0254 / row.dpi * row.scale if row.dpi and row.scale else None
        if sheets.crs:
            pixel_m = (_area_m2(row.geometry, sheets.crs) / np.prod(size)) ** 0.5
        grids.append(
            PixelGrid(row.sheet, *size, Georeference(sheets.crs, row.georeference, mapping), pixel_m)
        )
    return grids


def _mapping(footprint: shapely.Polygon, size: tuple[int, int], method: str) -> Polynomial:
    """Return a footprint's transform. It runs counter-clockwise from the scan's upper right corner."""
    if method == "none":
        return IN_PIXELS
    ring = shapely.get_coordinates(footprint.exterior)
    ahead = np.diff(ring, axis=0) @ (1, 1j)
    corners = [*np.sort(np.argsort(-np.abs(np.angle(ahead / np.roll(ahead, 1))))[:4]), len(ahead)]
    grid = np.array([(1, 0), (0, 0), (0, 1), (1, 1), (1, 0)]) * size
    pixels = np.column_stack([np.interp(range(len(ring)), corners, axis) for axis in grid.T])
    frame = Polynomial((), 1 if len(ahead) == 4 else 3, (size[0] / 2, size[1] / 2), max(size))
    return frame.fitted(pixels, ring)


def _area_m2(footprint: shapely.Polygon, crs: CRS) -> float:
    if not (earth := crs.get_geod()):
        return float(footprint.area * crs.axis_info[0].unit_conversion_factor ** 2)
    on_globe = GeoDataFrame(geometry=[footprint], crs=crs).to_crs("OGC:CRS84").geometry[0]
    return float(abs(earth.geometry_area_perimeter(on_globe)[0]))


def _in_degrees(shapes: Geometries) -> bool:
    return bool((np.abs(shapely.get_coordinates(shapes)) <= (180, 90)).all())
