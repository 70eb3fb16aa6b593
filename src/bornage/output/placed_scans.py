"""Writes a scan as a Cloud Optimized GeoTIFF that lies under its vectors, and its control points for QGIS."""

import math
from pathlib import Path

import cv2
import numpy as np
import rasterio
import rasterio.shutil
import shapely
from rasterio.errors import RasterioError
from rasterio.windows import Window

from bornage.arrays import Bytes, Floats
from bornage.errors import OutputError
from bornage.georeferencing.georeference import Georeference
from bornage.georeferencing.point_files import points_text
from bornage.ingestion import Sheet, open_scan
from bornage.ingestion.decoding import Decoded, decoded
from bornage.tiling import Box

BLOCK_PX = 512
GRID_PX = 16
"""The transform is evaluated this far apart, and is straight in between to a small part of a pixel."""


def write_points(sheet: Sheet, path: Path) -> None:
    """Write a sheet's control points as a `.points` file, which QGIS and `--gcps` read."""
    georeference = sheet.georeference
    scan_xy, map_xy, crs = georeference.scan_xy, georeference.map_xy, georeference.crs
    text = points_text(scan_xy, map_xy, georeference.to_scan(map_xy) - scan_xy, crs.to_wkt() if crs else "")
    path.write_text(text, "utf-8")


def write_placed_scan(sheet: Sheet, path: Path) -> None:
    """Write a sheet's scan north up, at its own resolution, and transparent where there is no picture."""
    georeference, tiled = sheet.georeference, path.with_name(f"{path.name}.tiled")
    middle = np.array([[sheet.scan_width_px / 2, sheet.scan_height_px / 2]])
    steps = georeference.mapping.jacobians(middle)[0]
    # In degrees a pixel is wider than it is high.
    width, height = np.hypot(*steps.T) * math.sqrt(abs(np.linalg.det(steps)) / np.hypot(*steps.T).prod())
    left, bottom, right, top = shapely.bounds(sheet.footprint)
    size = (math.ceil((right - left) / width - 1e-6), math.ceil((top - bottom) / height - 1e-6))
    profile = {"crs": georeference.crs and georeference.crs.to_wkt(), "dtype": "uint8", "tiled": True}
    profile |= {
        "transform": rasterio.Affine(width, 0, left, 0, -height, top),
        "photometric": "RGB",
        "alpha": "YES",
    }
    try:
        with (
            open_scan(sheet.source) as scan,
            decoded(scan) as picture,
            rasterio.open(tiled, "w", "GTiff", *size, 4, bigtiff="IF_SAFER", **profile) as file,
        ):
            for box in Box(0, 0, *size).blocks(BLOCK_PX, BLOCK_PX):
                steps = (
                    np.mgrid[0 : BLOCK_PX + 1 : GRID_PX, 0 : BLOCK_PX + 1 : GRID_PX][::-1].reshape(2, -1).T
                )
                places = (steps + np.array([box.left, box.top]) + 0.5) * (width, -height) + (left, top)
                pixels = _resampled(picture, _on_scan(georeference, places, sheet))[: box.height, : box.width]
                file.write(
                    np.moveaxis(pixels, -1, 0), window=Window(box.left, box.top, box.width, box.height)
                )
        options = {"compress": "DEFLATE", "predictor": "YES", "level": 3, "overview_resampling": "AVERAGE"}
        rasterio.shutil.copy(tiled, path, driver="COG", bigtiff="IF_SAFER", **options)
    except RasterioError as error:
        raise OutputError(f"cannot write {path.name}: {error}") from error
    finally:
        tiled.unlink(missing_ok=True)


def _on_scan(georeference: Georeference, places: Floats, sheet: Sheet) -> Floats:
    """Return for each pixel of a block the column and row of the scan's pixel centres that it shows."""
    side = BLOCK_PX // GRID_PX + 1
    limit = 2 * max(sheet.scan_width_px, sheet.scan_height_px)  # far off the scan, an inverse may run wild
    coarse = np.clip(np.nan_to_num(georeference.to_scan(places) - 0.5), -limit, limit).reshape(side, side, 2)
    shares = np.maximum(0, 1 - np.abs(np.arange(BLOCK_PX)[:, None] / GRID_PX - np.arange(side)))
    return np.stack([shares @ coarse[..., axis] @ shares.T for axis in range(2)], axis=-1)


def _resampled(picture: Decoded, xy: Floats) -> Bytes:
    low, high = np.floor(xy.min(axis=(0, 1))).astype(int), np.ceil(xy.max(axis=(0, 1))).astype(int)
    box = Box(*(low - 2).tolist(), *(high + 3).tolist()).overlap(picture.pixels.box)
    if box is None:
        return np.zeros((BLOCK_PX, BLOCK_PX, 4), np.uint8)
    rgb, shown = picture.read(box)
    grid = (xy - (box.left, box.top)).astype(np.float32)
    colours = cv2.remap(rgb, grid[..., 0], grid[..., 1], cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    alpha = cv2.remap(shown.astype(np.uint8) * 255, grid[..., 0], grid[..., 1], cv2.INTER_NEAREST)
    return np.dstack([colours * (alpha > 0)[..., None], alpha]).astype(np.uint8)
