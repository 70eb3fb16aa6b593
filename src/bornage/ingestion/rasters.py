"""The one door to GDAL: local files of four formats, and failures turned into one line."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError, NotGeoreferencedWarning, RasterioError

from bornage.errors import ScanError

Dataset: TypeAlias = Any
"""An open rasterio dataset; the library ships no types."""

DRIVERS = {
    b"II*\0": "GTiff",
    b"MM\0*": "GTiff",
    b"II+\0": "GTiff",
    b"MM\0+": "GTiff",
    b"\xff\xd8\xff": "JPEG",
    b"\x89PNG": "PNG",
    b"\0\0\0\x0cjP  ": "JP2OpenJPEG",
    b"\xff\x4f\xff\x51": "JP2OpenJPEG",
}
"""By first bytes. Naming the driver keeps out the formats that can point to other files or to servers."""

PNG_TAIL_BYTES = 2**16
"""Where the end mark is sought; some programs append notes after it."""

SETTINGS = {
    # Each block is read once, so the default of 5% of the machine's memory would buy nothing.
    "GDAL_CACHEMAX": 64 * 2**20,
    # World files are read by our own parser, as GDAL passes over a damaged one in silence.
    "GDAL_GEOREF_SOURCES": "PAM,INTERNAL",
    # Otherwise the missing part of a damaged file is filled in and passes for picture.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    # A progressive JPEG can only be decoded whole.
    "GDAL_ALLOW_LARGE_LIBJPEG_MEM_ALLOC": "YES",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}


@contextmanager
def gdal_session(path: Path, *, side_files: bool = False) -> Iterator[None]:
    """The settings for any GDAL call on `path`.

    GDAL opens `.ovr` and `.msk` side files with any driver, web services included, as soon as a mask
    is asked for. So side files are visible only while tags are read, never pixels or masks.
    """
    listing = "FALSE" if side_files else "EMPTY_DIR"
    try:
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN=listing, **SETTINGS):
            yield
    except UnicodeEncodeError as error:
        raise ScanError(f"{str(path)!a}: the name is not valid UTF-8, so rename the file") from error
    except (RasterioError, CPLE_BaseError, CRSError, UnicodeError) as error:
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        detail = " ".join(str(cause).replace(str(path.absolute()), path.name).split())
        detail = detail.split(" (this error can be turned")[0]
        raise ScanError(f"{path}: the file is damaged or cut short ({detail})") from error


def open_dataset(path: Path) -> Dataset:
    """Open `path` by its content, whatever its suffix. Call it inside a `gdal_session`."""
    driver = _driver(path)
    with warnings.catch_warnings():
        # Most scans have no georeference, which is no fault.
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        return rasterio.open(path.absolute(), driver=driver)


def _driver(path: Path) -> str:
    try:
        if not path.is_file():
            raise ScanError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
        with path.open("rb") as file:
            start = file.read(16)
            file.seek(max(0, path.stat().st_size - PNG_TAIL_BYTES))
            tail = file.read()
    except OSError as error:
        raise ScanError(f"{path}: cannot read the file: {error.strerror}") from error
    if not start:
        raise ScanError(f"{path}: the file is empty")
    if start.startswith(b"\x89PNG") and b"IEND" not in tail:
        # GDAL's fast path for small PNGs fills in what is missing without a word.
        raise ScanError(f"{path}: the file is damaged or cut short (it has no PNG end mark)")
    for signature, driver in DRIVERS.items():
        if start.startswith(signature):
            return driver
    if start.startswith(b"%PDF"):
        raise ScanError(f"{path}: this is a PDF; export its page as TIFF, JPEG or PNG")
    raise ScanError(f"{path}: not a TIFF, JPEG, PNG or JPEG 2000 picture")
