"""Joining sheets: real ones cut in pieces, a generated series, and a series of 200."""

from itertools import product
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image

from bornage.layers import Layers

PLACING = rasterio.Affine(0.25, 0, 2_500_000, 0, -0.25, 1_120_000)
OVERLAP_PX = 200


def cut(scan: Path, folder: Path, rows: int, columns: int, overlap_px: int = OVERLAP_PX) -> list[Path]:
    """The scan as georeferenced pieces, each of which shares a strip of that width with the next."""
    folder.mkdir(exist_ok=True)
    rgb, paths = np.asarray(Image.open(scan).convert("RGB")), []
    for row, column in product(range(rows), range(columns)):
        (top, bottom), (left, right) = (
            (max(side * at // count - overlap_px // 2, 0), side * (at + 1) // count + overlap_px // 2)
            for side, at, count in ((rgb.shape[0], row, rows), (rgb.shape[1], column, columns))
        )
        piece = np.moveaxis(rgb[top:bottom, left:right], -1, 0)
        place = {"crs": "EPSG:2056", "transform": PLACING * rasterio.Affine.translation(left, top)}
        paths.append(folder / f"{row}_{column}.tif")
        with rasterio.open(paths[-1], "w", "GTiff", *piece.shape[::-1], dtype="uint8", **place) as file:
            file.write(piece)
    return paths


def in_pixels(layers: Layers) -> Layers:
    """A result of the pieces, where that of the whole scan lies."""
    back = (rasterio.Affine.scale(1, -1) * ~PLACING).to_shapely()
    return {
        name: layer.set_geometry(layer.affine_transform(back)).set_crs(None, allow_override=True)
        for name, layer in layers.items()
    }
