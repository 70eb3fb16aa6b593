"""Which of the pictures in a TIFF is the scan. Scanners add a thumbnail, before it or after."""

from collections.abc import Callable
from contextlib import closing, suppress
from itertools import count
from pathlib import Path
from typing import Any

from PIL import TiffImagePlugin
from rasterio.errors import RasterioIOError

from bornage.errors import ScanError

THUMBNAIL_PX = 1024
"""A picture with a longer side is a page, whatever its proportions."""
SUBFILE_TYPE, SUB_PICTURES = 254, 330
"""The tags that mark a picture as reduced, and that point to those of a camera's raw file."""


def main_page(path: Path, first: Any, open_page: Callable[[int], Any]) -> int:
    """Its number, from 1. `first` and the pages are rasterio's datasets."""
    is_small = max(first.shape) <= THUMBNAIL_PX
    if is_small and _is_raw(path):
        raise ScanError(f"{path}: this is a raw file, and only its preview can be read; export it as TIFF")
    # GDAL lists no picture that is marked as reduced, and no page if that leaves one.
    numbers = [int(name.split(":")[1]) for name in first.subdatasets] or (count(1) if is_small else [])
    shapes: dict[int, tuple[int, int]] = {}
    with suppress(RasterioIOError):
        for number in numbers:
            with open_page(number) as page:
                shapes[number] = page.shape
    main = max(shapes, key=lambda number: max(shapes[number]), default=1)
    pages = sum(not _is_thumbnail(shape, shapes[main]) for shape in shapes.values())
    if first.subdatasets and pages > 1:
        raise ScanError(f"{path}: holds {pages} pages; save each as a file of its own, as `tiffsplit` does")
    return main


def _is_thumbnail(shape: tuple[int, int], whole: tuple[int, int]) -> bool:
    factor = max(shape) / max(whole)
    is_alike = all(abs(side - factor * full) <= 2 for side, full in zip(shape, whole, strict=True))
    return is_alike and max(shape) <= min(THUMBNAIL_PX, max(whole) / 2 + 1)


def _is_raw(path: Path) -> bool:
    with suppress(SyntaxError, OSError, ValueError), closing(TiffImagePlugin.TiffImageFile(path)) as picture:
        return picture.tag_v2.get(SUBFILE_TYPE) == 1 and SUB_PICTURES in picture.tag_v2
    return False
