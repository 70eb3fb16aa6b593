"""The one door to GDAL: local files of four formats, and failures turned into one line."""

import logging
import threading
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError, RasterioError

from bornage.errors import ScanError, is_out_of_memory
from bornage.ingestion.pages import main_page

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

PNG_SIGNATURE_BYTES = 8
TAIL_BYTES = 2**16
"""Where the end mark is sought; some programs append notes after it."""

SETTINGS = {
    # Each block is read once, so the default of 5% of the machine's memory would buy nothing.
    "GDAL_CACHEMAX": 64 * 2**20,
    # World files are read by our own parser, as GDAL passes over a damaged one in silence.
    "GDAL_GEOREF_SOURCES": "PAM,INTERNAL",
    # Otherwise the missing part of a damaged file is filled in and passes for picture.
    "GDAL_ERROR_ON_LIBJPEG_WARNING": "TRUE",
    # A progressive JPEG can only be decoded whole. GDAL stops at 500 MB unless a limit is named.
    "JPEGMEM": "0",
    "GDAL_ALLOW_LARGE_LIBJPEG_MEM_ALLOC": "YES",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "none",
}


class _Gaps(logging.Filter, threading.local):
    """Where a TIFF's JPEG data is damaged, GDAL only warns. This notes it for the thread that reads."""

    found = ""

    def filter(self, record: logging.LogRecord) -> bool:
        if (gap := "Corrupt JPEG data: premature end") in record.getMessage():
            self.found = gap
        return True


_GAPS = _Gaps()
for _logger in ("rasterio._env", "rasterio._err"):
    logging.getLogger(_logger).addFilter(_GAPS)


@contextmanager
def gdal_session(path: Path, *, side_files: bool = False) -> Iterator[None]:
    """The settings for any GDAL call on `path`.

    GDAL opens `.ovr` and `.msk` side files with any driver, web services included, as soon as a mask
    is asked for. So side files are visible only while tags are read, never pixels or masks.
    """
    listing = "FALSE" if side_files else "EMPTY_DIR"
    try:
        with rasterio.Env(GDAL_DISABLE_READDIR_ON_OPEN=listing, **SETTINGS):
            _GAPS.found = ""
            yield
            if _GAPS.found:
                raise RasterioError(_GAPS.found)
    except UnicodeEncodeError as error:
        raise ScanError(f"{str(path)!a}: the name is not valid UTF-8, so rename the file") from error
    except (RasterioError, CPLE_BaseError, CRSError, UnicodeError) as error:
        if is_out_of_memory(error):
            raise ScanError(f"{path}: there is not enough memory to decode it") from error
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
        # Most scans have no georeference, and some have odd tags. Neither is a fault.
        warnings.simplefilter("ignore", UserWarning)
        if driver == "GTiff":
            with rasterio.open(path.absolute(), driver=driver) as first:
                if (number := main_page(path, first, partial(_open_page, path))) > 1:
                    return _open_page(path, number)
        return rasterio.open(path.absolute(), driver=driver)


def check_png(path: Path) -> None:
    """When GDAL reads a PNG in one piece, it fills in what is damaged without a word."""
    content, start = path.read_bytes(), PNG_SIGNATURE_BYTES
    while (kind := content[start + 4 : start + 8]) != b"IEND":
        end = start + 8 + int.from_bytes(content[start : start + 4])
        stated = content[end : end + 4]
        is_note = kind.isalpha() and kind[:1].islower()  # its sum says nothing of the picture
        if not is_note and not (kind and stated == zlib.crc32(content[start + 4 : end]).to_bytes(4)):
            raise ScanError(f"{path}: the file is damaged or cut short (a checksum is wrong)")
        start = end + 4


def _open_page(path: Path, number: int) -> Dataset:
    return rasterio.open(f"GTIFF_DIR:{number}:{path.absolute()}", driver="GTiff")


def _driver(path: Path) -> str:
    try:
        if not path.is_file():
            raise ScanError(f"{path}: {'not a regular file' if path.exists() else 'no such file'}")
        with path.open("rb") as file:
            start = file.read(16)
            file.seek(max(0, path.stat().st_size - TAIL_BYTES))
            tail = file.read()
    except OSError as error:
        raise ScanError(f"{path}: cannot read the file: {error.strerror}") from error
    if not start:
        raise ScanError(f"{path}: the file is empty")
    for signature, driver in DRIVERS.items():
        if start.startswith(signature):
            if _lacks_end(driver, tail):
                raise ScanError(f"{path}: the file is damaged or cut short (it has no end mark)")
            return driver
    if start.startswith(b"%PDF"):
        raise ScanError(f"{path}: this is a PDF; export its page as TIFF, JPEG or PNG")
    raise ScanError(f"{path}: not a TIFF, JPEG, PNG or JPEG 2000 picture")


def _lacks_end(driver: str, tail: bytes) -> bool:
    """A copy that broke off may have its full length, in zeros, which JPEG 2000 takes for a picture."""
    if driver == "JP2OpenJPEG":
        return tail.endswith(bytes(256)) and b"\xff\xd9" not in tail
    return driver == "PNG" and b"IEND" not in tail
