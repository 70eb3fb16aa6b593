"""Finds the tiles of a picture on an IIIF image server, and places them by its annotation."""

from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

import numpy as np
import shapely
from pyproj import Transformer
from rasterio.control import GroundControlPoint

from bornage.arrays import Floats
from bornage.download.client import Client
from bornage.download.index import DEGREES, Outline
from bornage.download.manifests import IiifImage, as_list, iiif_errors, parse_json
from bornage.download.mosaic import LARGEST_TILE_PX, SMALLEST_TILE_PX, Mosaic, SheetUnavailableError
from bornage.download.services import WEB_MERCATOR
from bornage.errors import DownloadError
from bornage.georeferencing.control_points import ControlPoints, fit_control_points
from bornage.tiling import Box

TILE_PX = 1024
"""For a server that names no tiles of its own."""


def iiif_mosaic(picture: IiifImage, client: Client) -> tuple[Mosaic, Outline | None]:
    """Return a picture's tiles, with the place of its neatline if it is georeferenced."""
    if picture.fault:
        raise SheetUnavailableError(picture.fault)
    if picture.file_px:
        mosaic = Mosaic(picture.info, *picture.file_px, picture.file_px, lambda _: picture.service, {}, None)
    else:
        mosaic = _service_mosaic(picture, client)
    return (mosaic, None) if picture.points is None else _georeferenced(mosaic, picture, picture.points)


def _service_mosaic(picture: IiifImage, client: Client) -> Mosaic:
    parts = urlsplit(picture.service)
    base = parts.path.removesuffix("/info.json").rstrip("/")
    about = client.get(parts._replace(path=f"{base}/info.json").geturl(), parse_json)
    with iiif_errors(f"the info.json of {picture.info.name}"):
        width, height = int(about["width"]), int(about["height"])
        tile_px = _tile_px(about)
        if min(width, height) < 1 or not SMALLEST_TILE_PX <= min(tile_px) <= max(tile_px) <= LARGEST_TILE_PX:
            raise ValueError
    is_modern = about.get("type") == "ImageService3" or "image/3" in str(about.get("@context"))

    def address(box: Box) -> str:
        if (box.width, box.height) == (width, height):
            region, size = "full", "max" if is_modern else "full"
        else:
            region = f"{box.left},{box.top},{box.width},{box.height}"
            size = f"{box.width},{box.height if is_modern else ''}"
        return parts._replace(path=f"{base}/{region}/{size}/0/default.jpg").geturl()

    return Mosaic(picture.info, width, height, tile_px, address, {}, None)


def _georeferenced(mosaic: Mosaic, picture: IiifImage, points: Floats) -> tuple[Mosaic, Outline]:
    """The file keeps the scan's own pixels, with control points in the CRS in which they were placed."""
    size = (mosaic.width_px, mosaic.height_px)
    scale = np.divide(size, picture.size or size)
    pixels = points[:, :2] * scale
    places = np.column_stack(
        Transformer.from_crs(DEGREES, WEB_MERCATOR, always_xy=True).transform(*points.T[2:])
    )
    if not np.isfinite([pixels, places]).all():
        raise DownloadError(f"{picture.info.name}: a control point lies nowhere on earth")
    names = tuple(f"numbered {n + 1}" for n in range(len(points)))
    fit = fit_control_points(ControlPoints(pixels, places, names, picture.info.name), *size)
    neatline = shapely.box(0, 0, *size)
    if picture.neatline is not None:
        neatline &= shapely.make_valid(shapely.Polygon(picture.neatline * scale), method="structure")
    if not neatline.area:
        raise DownloadError(f"{picture.info.name}: its neatline encloses nothing of the picture")
    gcps = [
        GroundControlPoint(row, column, x, y) for column, row, x, y in np.hstack([pixels, places]).tolist()
    ]
    placed = replace(mosaic, georeference={"gcps": gcps, "crs": WEB_MERCATOR}, neatline=neatline)
    return placed, Outline(shapely.make_valid(shapely.transform(neatline, fit.to_map)), WEB_MERCATOR)


def _tile_px(about: Any) -> tuple[int, int]:
    for tiles in about.get("tiles") or ():
        if 1 in tiles["scaleFactors"]:
            return int(tiles["width"]), int(tiles.get("height", tiles["width"]))
    holders = [each for each in (about, *as_list(about.get("profile"))) if isinstance(each, dict)]
    limits = [each[name] for each in holders for name in ("maxWidth", "maxHeight") if name in each]
    side = int(min([TILE_PX, *limits, *(each["maxArea"] ** 0.5 for each in holders if "maxArea" in each)]))
    return side, side
