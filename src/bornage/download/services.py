"""Finds the tiles of an outline on a server with a fixed grid, such as XYZ, or on a WMS server."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import numpy as np
import shapely
import shapely.affinity
from pyproj import CRS
from rasterio import Affine

from bornage.download.index import Outline
from bornage.download.mosaic import Mosaic, SheetInfo
from bornage.errors import SettingsError
from bornage.tiling import Box

WEB_MERCATOR = CRS("EPSG:3857")
EQUATOR_M = 2 * math.pi * 6378137
WMS_TILE_PX = 1024
ROUNDING = 1e-6
"""An outline that ends on a tile's edge does not reach into the next."""


@dataclass(frozen=True)
class TileMatrix:
    """A tile matrix is one level of a server's grid of tiles."""

    crs: CRS
    pixel_size: float
    """In the units of the CRS."""
    top_left: tuple[float, float]
    tile_px: tuple[int, int]
    size: tuple[int, int]
    """The numbers of columns and rows."""
    limits: Box | None = None
    """The columns and rows that hold tiles, if the server says."""

    def mosaic(self, info: SheetInfo, outline: Outline, address: Callable[[int, int], str]) -> Mosaic:
        """Return the whole tiles under an outline. `address` gives that of a column and a row."""
        shape, (across, down) = outline.within(self.crs), self.tile_px
        (x, y), size = self.top_left, self.pixel_size
        west, south, east, north = shape.bounds
        ends = np.array([west - x, y - north, east - x, y - south]) / size / np.tile(self.tile_px, 2)
        tiles = Box(*_widened(*ends)).overlap(Box(0, 0, *self.size))
        if tiles is None or (self.limits and not tiles.overlap(self.limits)):
            raise SettingsError(
                f"{info.name} lies beyond the server's tiles, or nearer to a pole than they reach"
            )
        transform = Affine(size, 0, x + tiles.left * across * size, 0, -size, y - tiles.top * down * size)
        corner = np.tile(tiles[:2], 2)
        offered = self.limits and Box(*((self.limits - corner) * np.tile(self.tile_px, 2)).tolist())
        return Mosaic(
            info,
            tiles.width * across,
            tiles.height * down,
            self.tile_px,
            lambda box: address(tiles.left + box.left // across, tiles.top + box.top // down),
            *_placed(shape, transform, self.crs),
            offered,
        )


def xyz_mosaic(template: str, info: SheetInfo, outline: Outline, zoom: int, tile_px: int) -> Mosaic:
    """Return the whole tiles under an outline, like MapReader's, so that its labels fit."""

    def address(x: int, y: int) -> str:
        filled = template
        for name, value in {"z": zoom, "x": x, "y": y, "-y": 2**zoom - 1 - y}.items():
            filled = filled.replace(f"{{{name}}}", str(value))
        return filled

    pixel_m, top_left = EQUATOR_M / 2**zoom / tile_px, (-EQUATOR_M / 2, EQUATOR_M / 2)
    matrix = TileMatrix(WEB_MERCATOR, pixel_m, top_left, (tile_px, tile_px), (2**zoom, 2**zoom))
    return matrix.mosaic(info, outline, address)


def is_northing_first(crs: CRS) -> bool:
    """Return whether OGC's services write the coordinates of this CRS with the northing or latitude first."""
    return [axis.direction for axis in crs.axis_info[:2]] == ["north", "east"]


def with_parameters(address: str, own: dict[str, object], dropped: tuple[str, ...] = ()) -> str:
    """Return an address with these parameters in place of any of the same or the `dropped` names."""
    parts, replaced = urlsplit(address), {*map(str.upper, own), *dropped}
    kept = [
        pair for pair in parts.query.split("&") if pair and pair.partition("=")[0].upper() not in replaced
    ]
    return parts._replace(
        query="&".join(filter(None, [*kept, urlencode(own, safe=",:/", quote_via=quote)]))
    ).geturl()


def parameters_of(address: str) -> dict[str, str]:
    """Return the parameters of an address, with their names in capitals."""
    return {name.upper(): value for name, value in parse_qsl(urlsplit(address).query, keep_blank_values=True)}


def wms_mosaic(
    server: str, info: SheetInfo, outline: Outline, layer: str, resolution: float, crs: CRS, tile_px: int
) -> Mosaic:
    """Return a sheet whose pixels lie on multiples of the resolution, so that neighbours fit together."""
    if not (code := crs.to_authority()):
        raise SettingsError("a WMS server needs a --crs that has a code, like EPSG:2056")
    shape, given = outline.within(crs), parameters_of(server)
    west, south, east, north = _widened(*np.array(shape.bounds) / resolution)
    transform = Affine(resolution, 0, west * resolution, 0, -resolution, north * resolution)
    version = given.get("VERSION", "1.3.0")
    is_modern = version >= "1.3"
    is_swapped = is_modern and is_northing_first(crs)
    fixed = {"SERVICE": "WMS", "REQUEST": "GetMap", "VERSION": version, "LAYERS": layer}
    fixed |= {"CRS" if is_modern else "SRS": ":".join(code)}
    usual = {"STYLES": "", "FORMAT": "image/png", "TRANSPARENT": "TRUE"}
    fixed |= {name: value for name, value in usual.items() if name not in given}

    def address(box: Box) -> str:
        corners = np.array([(west + box.left, north - box.bottom), (west + box.right, north - box.top)])
        bounds = ",".join(
            f"{end:.14g}" for xy in corners * resolution for end in (xy[::-1] if is_swapped else xy)
        )
        own = {**fixed, "BBOX": bounds, "WIDTH": box.width, "HEIGHT": box.height}
        return with_parameters(server, own, ("CRS", "SRS"))

    return Mosaic(
        info, east - west, north - south, (tile_px, tile_px), address, *_placed(shape, transform, crs)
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
