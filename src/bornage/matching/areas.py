"""Areas on the ground."""

from functools import lru_cache

import numpy as np
import pyproj
import shapely

from bornage.arrays import Floats, Geometries
from bornage.georeferencing.georeference import SURVEY_DISTORTION, unprojecting
from bornage.ingestion import Sheet


def face_areas_m2(faces: Geometries, sheet: Sheet) -> Floats:
    """Return the areas of faces on a sheet. With no georeference they follow from its scale and dpi."""
    unit_m = sheet.pixel_m * sheet.zoom if not sheet.georeference.is_placed and sheet.pixel_m else None
    return areas_m2(faces, sheet.georeference.crs, unit_m)


def areas_m2(shapes: Geometries, crs: pyproj.CRS | None, unit_m: float | None = None) -> Floats:
    """Return areas on the ground, or NaN if neither the CRS nor `unit_m` tells the size of a unit."""
    if crs is None or not len(shapes):
        return np.asarray(shapely.area(shapes) * (unit_m or np.nan) ** 2)
    planar: Floats = shapely.area(shapes) * crs.axis_info[0].unit_conversion_factor ** 2
    if crs.geodetic_crs is None:
        return planar
    x, y = shapely.get_coordinates(shapely.envelope(shapes[0]).centroid)[0]
    lon, lat = unprojecting(crs).transform(x, y)
    if not np.isfinite([lon, lat]).all():
        return planar
    degrees = np.degrees(crs.geodetic_crs.axis_info[0].unit_conversion_factor)
    projecting = _to_equal_area(crs, round(lon * degrees), round(lat * degrees)).transform
    true: Floats = shapely.area(shapely.transform(shapes, projecting, interleaved=False))
    return planar if crs.is_projected and abs(planar.sum() / true.sum() - 1) < SURVEY_DISTORTION else true


@lru_cache
def _to_equal_area(crs: pyproj.CRS, lon_deg: int, lat_deg: int) -> pyproj.Transformer:
    conversion = pyproj.crs.coordinate_operation.LambertAzimuthalEqualAreaConversion(lat_deg, lon_deg)
    equal_area = pyproj.crs.ProjectedCRS(conversion, geodetic_crs=crs.geodetic_crs)
    return pyproj.Transformer.from_crs(crs, equal_area, always_xy=True)
