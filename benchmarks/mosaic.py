"""Makes sheets of any size, and their truth, by repeating real ones."""

import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
from PIL import Image
from rasterio.windows import Window

from benchmarks.real import scan_of

PROFILE = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90}
BAND_PX = 1024
VILLAGE, BARE_PAPER = np.s_[900:3500, 1850:4400], np.s_[300:3800, 300:1500]
"""The rows and columns of these parts of Blajan's scan."""
MARGIN_SHARE = 0.05
CUT_PX = 25
"""A number whose centre is this near to the sheet's edge may be cut, and is not judged."""


def write_scan(source: Path, folder: Path, width_px: int, height_px: int) -> Path:
    """Write a real sheet beside itself until it fills the size."""
    piece = np.asarray(Image.open(scan_of(source)))
    return _write(folder, width_px, height_px, lambda rows: _repeated(piece, rows, width_px))


def write_rural(blajan: Path, folder: Path, width_px: int, height_px: int) -> Path:
    """Write Blajan's village and fields beside themselves, within a margin of its bare paper."""
    scan = np.asarray(Image.open(scan_of(blajan)))
    across, down = (round(MARGIN_SHARE * side) for side in (width_px, height_px))

    def band(rows: np.ndarray) -> np.ndarray:
        pixels, inside = (
            _repeated(scan[BARE_PAPER], rows, width_px),
            (rows >= down) & (rows < height_px - down),
        )
        pixels[inside, across:-across] = _repeated(scan[VILLAGE], rows[inside] - down, width_px - 2 * across)
        return pixels

    return _write(folder, width_px, height_px, band)


def _repeated(piece: np.ndarray, rows: np.ndarray, width_px: int) -> np.ndarray:
    return piece[rows % len(piece)][:, np.arange(width_px) % piece.shape[1]]


def _write(folder: Path, width_px: int, height_px: int, band: Callable[[np.ndarray], np.ndarray]) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    with (
        warnings.catch_warnings(action="ignore"),
        rasterio.open(
            folder / "scan.tif", "w", "GTiff", width_px, height_px, 3, dtype="uint8", **PROFILE
        ) as file,
    ):
        for top in range(0, height_px, BAND_PX):
            rows = np.arange(top, min(top + BAND_PX, height_px))
            file.write(np.moveaxis(band(rows), -1, 0), window=Window(0, top, width_px, len(rows)))
    return folder / "scan.tif"


def write_truth(source: Path, folder: Path, width_px: int, height_px: int) -> None:
    """Write the truth of `write_scan` in the files that the judge of the real sheets reads."""
    ids, numbers = (
        np.asarray(Image.open(source / "faces.png")),
        pd.read_csv(source / "numbers.csv", dtype={"text": str}),
    )
    rows, columns = ids.shape
    corners = [(left, top) for top in range(0, height_px, rows) for left in range(0, width_px, columns)]
    faces = np.zeros((height_px + rows, width_px + columns), np.uint16)
    for index, (left, top) in enumerate(corners):
        faces[top : top + rows, left : left + columns] = (ids + np.uint16(index) * ids.max()) * (ids > 0)
    Image.fromarray(faces[:height_px, :width_px]).save(folder / "faces.png", compress_level=1)
    numbers = pd.concat(numbers.assign(x=numbers.x + left, y=numbers.y + top) for left, top in corners)
    room_px = np.minimum(width_px - numbers.x, height_px - numbers.y)
    numbers["legible"] *= room_px > CUT_PX
    numbers[room_px > -CUT_PX].to_csv(folder / "numbers.csv", index=False)
