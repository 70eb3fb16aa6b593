"""Small georeferenced scans of generated plans, for fault runs, tests and benchmarks."""

import math
from pathlib import Path

import numpy as np
import rasterio

from bornage.arrays import Bytes
from bornage.generator import generate_plan
from bornage.tiling import Grid

PIXEL_M, WEST, NORTH = 0.1, 2_500_000, 1_120_000
WIDTH_PX, HEIGHT_PX, STEP_PX = Grid().size_px + 96, 160, 128
"""Each scan of a batch has two tiles, and overlaps the next."""
SIDE_PX, OVERLAP_PX, LARGEST_PLAN_PX = 256, 32, 1536


def write_batch(folder: Path, count: int = 2) -> list[Path]:
    """Write strips of one generated plan, and return their paths."""
    rgb = generate_plan(7, WIDTH_PX, HEIGHT_PX + STEP_PX * (count - 1)).rgb
    return [
        _write(folder / f"strip-{index}.tif", rgb[STEP_PX * index :][:HEIGHT_PX], 0, STEP_PX * index)
        for index in range(count)
    ]


def write_grid(folder: Path, count: int) -> list[Path]:
    """Write small sheets that overlap in a square, each up to a pixel off its place, and return their paths.

    They are cut from one generated plan, which is mirrored as often as the square needs.
    """
    columns, step_px, rng = math.ceil(math.sqrt(count)), SIDE_PX - OVERLAP_PX, np.random.default_rng(0)
    side_px = min(columns * step_px + OVERLAP_PX, LARGEST_PLAN_PX)
    rgb = generate_plan(7, side_px, side_px).rgb
    mirrored = np.pad(np.arange(side_px), (0, columns * step_px), "symmetric")
    scans = []
    for index in range(count):
        top, left = (step_px * each for each in divmod(index, columns))
        picture = rgb[mirrored[top:][:SIDE_PX]][:, mirrored[left:][:SIDE_PX]]
        scans.append(
            _write(folder / f"sheet-{index:04}.tif", picture, *rng.uniform(-1, 1, 2) + np.array([left, top]))
        )
    return scans


def _write(path: Path, rgb: Bytes, left_px: float, top_px: float) -> Path:
    place = rasterio.Affine(PIXEL_M, 0, WEST + PIXEL_M * left_px, 0, -PIXEL_M, NORTH - PIXEL_M * top_px)
    with rasterio.open(
        path, "w", "GTiff", rgb.shape[1], rgb.shape[0], 3, "EPSG:2056", place, "uint8"
    ) as file:
        file.write(np.moveaxis(rgb, -1, 0))
    return path
