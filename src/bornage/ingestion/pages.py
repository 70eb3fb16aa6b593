"""Which of the pictures in a TIFF is the scan. Scanners add a thumbnail, before it or after."""

import hashlib
import re
from collections.abc import Callable
from contextlib import closing, suppress
from functools import lru_cache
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
_PAGE = re.compile(r"(.+)#([1-9]\d{0,5})", re.DOTALL)


def split_page(scan: Path) -> tuple[Path, int | None]:
    """Return the file that a scan lies in, and its page from 1: "atlas#3.pdf" is page 3 of "atlas.pdf".

    A file that really has such a name is itself the scan.
    """
    if (match := _PAGE.fullmatch(scan.stem)) and not scan.exists():
        return scan.with_name(match[1] + scan.suffix), int(match[2])
    return scan, None


def scan_file(scan: Path) -> Path:
    """Return the file on disk that holds a scan, which may be one of its pages."""
    return split_page(scan)[0]


def scan_digest(scan: Path) -> str:
    """Return the SHA-256 of a scan's file, or for a page one that also depends on its number."""
    file, page = split_page(scan)
    try:
        if page is None:
            return _file_digest(file)
        status = file.stat()
        digest = _cached_digest(file.absolute(), status.st_size, status.st_mtime_ns)
    except OSError as error:
        raise ScanError(f"{scan}: cannot read the file: {error.strerror}") from error
    return hashlib.sha256(f"{digest}#{page}".encode()).hexdigest()


def _file_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


@lru_cache(maxsize=4)
def _cached_digest(file: Path, _size: int, _modified_ns: int) -> str:
    """An atlas is read once, and not for each of its pages."""
    return _file_digest(file)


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
