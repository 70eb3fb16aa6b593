"""The tiles of an outline on an XYZ or a WMS server."""

import math
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import numpy as np
import shapely
import shapely.affinity
from pyproj import CRS
from rasterio import Affine

from bornage.download.index import Outline
from bornage.download.mosaic import Listing, Mosaic
from bornage.errors import SettingsError
from bornage.tiling import Box

WEB_MERCATOR = CRS("EPSG:3857")
EQUATOR_M = 2 * math.pi * 6378137
WMS_TILE_PX = 1024
ROUNDING = 1e-6
"""An outline that ends on a tile's edge does not reach into the next."""


def xyz_mosaic(template: str, listing: Listing, outline: Outline, zoom: int, tile_px: int) -> Mosaic:
    """Of whole tiles, like MapReader's, so that its labels fit."""
    shape, tile_m = outline.within(WEB_MERCATOR), EQUATOR_M / 2**zoom
    west, south, east, north = np.array(shape.bounds) / tile_m
    ends = np.array([west, -north, east, -south]) + 2**zoom / 2
    left, top, right, bottom = (min(max(end, 0), 2**zoom) for end in _widened(*ends))
    if top == bottom:
        raise SettingsError(f"{listing.name} lies nearer to a pole than XYZ tiles reach")

    def address(box: Box) -> str:
        x, y = left + box.left // tile_px, top + box.top // tile_px
        filled = template
        for name, value in {"z": zoom, "x": x, "y": y, "-y": 2**zoom - 1 - y}.items():
            filled = filled.replace(f"{{{name}}}", str(value))
        return filled

    pixel_m = tile_m / tile_px
    transform = Affine(pixel_m, 0, left * tile_m - EQUATOR_M / 2, 0, -pixel_m, EQUATOR_M / 2 - top * tile_m)
    size = ((right - left) * tile_px, (bottom - top) * tile_px)
    return Mosaic(listing, *size, (tile_px, tile_px), address, *_placed(shape, transform, WEB_MERCATOR))


def wms_parameters(address: str) -> dict[str, str]:
    """Their names are in capitals."""
    return {name.upper(): value for name, value in parse_qsl(urlsplit(address).query, keep_blank_values=True)}


def wms_mosaic(
    server: str, listing: Listing, outline: Outline, layer: str, resolution: float, crs: CRS, tile_px: int
) -> Mosaic:
    """Pixels lie on multiples of the resolution, so that neighbouring sheets fit together."""
    if not (code := crs.to_authority()):
        raise SettingsError("a WMS server needs a --crs that has a code, like EPSG:2056")
    shape, given = outline.within(crs), wms_parameters(server)
    west, south, east, north = _widened(*np.array(shape.bounds) / resolution)
    transform = Affine(resolution, 0, west * resolution, 0, -resolution, north * resolution)
    version = given.get("VERSION", "1.3.0")
    is_modern = version >= "1.3"
    is_swapped = is_modern and [axis.direction for axis in crs.axis_info[:2]] == ["north", "east"]
    fixed = {"SERVICE": "WMS", "REQUEST": "GetMap", "VERSION": version, "LAYERS": layer}
    fixed |= {"CRS" if is_modern else "SRS": ":".join(code)}
    usual = {"STYLES": "", "FORMAT": "image/png", "TRANSPARENT": "TRUE"}
    fixed |= {name: value for name, value in usual.items() if name not in given}
    parts, ours = urlsplit(server), {*fixed, "CRS", "SRS", "BBOX", "WIDTH", "HEIGHT"}
    theirs = [pair for pair in parts.query.split("&") if pair and pair.partition("=")[0].upper() not in ours]

    def address(box: Box) -> str:
        corners = np.array([(west + box.left, north - box.bottom), (west + box.right, north - box.top)])
        bounds = ",".join(
            f"{end:.14g}" for xy in corners * resolution for end in (xy[::-1] if is_swapped else xy)
        )
        own = {**fixed, "BBOX": bounds, "WIDTH": box.width, "HEIGHT": box.height}
        return parts._replace(query="&".join([*theirs, urlencode(own, safe=",:/", quote_via=quote)])).geturl()

    return Mosaic(
        listing, east - west, north - south, (tile_px, tile_px), address, *_placed(shape, transform, crs)
    )


def _widened(low_x: float, low_y: float, high_x: float, high_y: float) -> tuple[int, int, int, int]:
    """To whole numbers."""
    x, y = math.floor(low_x + ROUNDING), math.floor(low_y + ROUNDING)
    return x, y, max(math.ceil(high_x - ROUNDING), x + 1), max(math.ceil(high_y - ROUNDING), y + 1)


def _placed(
    shape: shapely.Geometry, transform: Affine, crs: CRS
) -> tuple[dict[str, object], shapely.Geometry]:
    neatline = shapely.affinity.affine_transform(shape, (~transform).to_shapely())
    return {"transform": transform, "crs": crs}, neatline
