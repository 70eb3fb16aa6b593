"""GeoJSON in the result's own CRS, which each file names."""

import json
from pathlib import Path

import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

PIXEL_CRS = 'LOCAL_CS["Scan pixels",UNIT["pixel",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
"""Stands for no CRS, since readers take a file whose `crs` is absent or null to be in WGS 84."""

_EXACT_MATCH = 100


def write(name: str, layer: GeoDataFrame, file: Path, geometry_type: str) -> None:
    """Write one layer. GDAL would round coordinates, and leave out any CRS that has no authority code."""
    collection = {
        "type": "FeatureCollection",
        "name": name,
        "crs": {"type": "name", "properties": {"name": _crs_name(layer.crs)}},
        "features": list(
            layer.set_geometry(shapely.orient_polygons(layer.geometry.to_numpy())).iterfeatures(drop_id=True)
        ),
    }
    file.write_text(
        json.dumps(collection, ensure_ascii=False, separators=(",", ":"), default=str), encoding="utf-8"
    )


def _crs_name(crs: CRS | None) -> str:
    if crs is None:
        return PIXEL_CRS
    code = crs.to_authority(min_confidence=_EXACT_MATCH)
    return "urn:ogc:def:crs:{}::{}".format(*code) if code else str(crs.to_wkt())
