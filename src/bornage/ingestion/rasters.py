"""Opens local pictures with GDAL and reads their tags. Any failure becomes a message of one line."""

import io
import logging
import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import rasterio
from PIL import BmpImagePlugin, JpegImagePlugin, PngImagePlugin
from rasterio._err import CPLE_BaseError
from rasterio.errors import CRSError, RasterioError

from bornage.errors import ScanError, is_out_of_memory
from bornage.georeferencing.tags import Tags
from bornage.ingestion.formats import damaged, repaired_jpeg, scan_format
from bornage.ingestion.pages import page_index, scan_file
from bornage.ingestion.tiff import tiff_pages

Dataset: TypeAlias = Any
"""An open rasterio dataset; the library ships no types."""

DRIVERS = {
    "TIFF": "GTiff",
    "JPEG": "JPEG",
    "PNG": "PNG",
    "JPEG 2000": "JP2OpenJPEG",
    "WebP": "WEBP",
    "GIF": "GIF",
    "BMP": "BMP",
}
"""By format. Naming the driver keeps out the formats that can point to other files or to servers."""
DENSITY_READERS = {
    "JPEG": JpegImagePlugin.JpegImageFile,
    "PNG": PngImagePlugin.PngImageFile,
    "BMP": BmpImagePlugin.BmpImageFile,
}
"""GDAL does not show the dpi of these formats. Pillow's classes read the header alone, at any size."""
CREDIBLE_DPI = (100, 4800)
"""Software writes 1, 72 or 96 when it does not know, and nobody scans a plan so coarsely."""
UNITS_PER_INCH = {"2": 1.0, "3": 2.54}
"""By the TIFF and Exif code of the unit: inch and centimetre."""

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


class _JpegWarnings(logging.Filter, threading.local):
    """Notes for the reading thread that a TIFF's JPEG data are damaged, of which GDAL only warns."""

    found = ""

    def filter(self, record: logging.LogRecord) -> bool:
        if (message := "Corrupt JPEG data: premature end") in record.getMessage():
            self.found = message
        return True


_JPEG_WARNINGS = _JpegWarnings()
for _logger in ("rasterio._env", "rasterio._err"):
    logging.getLogger(_logger).addFilter(_JPEG_WARNINGS)


@contextmanager
def gdal_session(path: Path, *, side_files: bool = False) -> Iterator[None]:
    """Apply the settings for any GDAL call on `path`, and turn its failures into a `ScanError`.

    GDAL opens `.ovr` and `.msk` side files with any driver, web services included, as soon as a mask
    is asked for. So side files are visible only while tags are read, never pixels or masks.
    """
    settings = SETTINGS | {"GDAL_DISABLE_READDIR_ON_OPEN": "FALSE" if side_files else "EMPTY_DIR"}
    if side_files:  # the header is read as it is, with any quirk that `repaired_jpeg` removes later
        settings["GDAL_ERROR_ON_LIBJPEG_WARNING"] = "FALSE"
    try:
        with rasterio.Env(**settings):
            _JPEG_WARNINGS.found = ""
            yield
            if _JPEG_WARNINGS.found:
                raise RasterioError(_JPEG_WARNINGS.found)
    except UnicodeEncodeError as error:
        raise ScanError(f"{str(path)!a}: the name is not valid UTF-8, so rename the file") from error
    except (RasterioError, CPLE_BaseError, CRSError, UnicodeError) as error:
        if is_out_of_memory(error):
            raise ScanError(f"{path}: there is not enough memory to decode it") from error
        cause: BaseException = error
        while cause.__cause__ is not None:
            cause = cause.__cause__
        detail = str(cause).replace(str(scan_file(path).absolute()), path.name)
        raise damaged(path, detail.split(" (this error can be turned")[0]) from error


@contextmanager
def open_dataset(path: Path, *, repair: bool = True) -> Iterator[Dataset]:
    """Open a scan by its content, whatever its suffix. Call it inside a `gdal_session`.

    With `repair`, a JPEG that has quirks is read from a repaired copy in memory, without its side files.
    """
    file = scan_file(path)
    if (kind := scan_format(file)) not in DRIVERS:
        raise ScanError(f"{path}: a {kind} file cannot serve here; save it as TIFF or PNG")
    with file.open("rb") as stream:
        directories = tiff_pages(stream, file) if kind == "TIFF" else [1]
        content = repaired_jpeg(stream) if kind == "JPEG" and repair else None
    directory, name = directories[page_index(path, len(directories))], str(file.absolute())
    with ExitStack() as stack:
        if content:
            name = stack.enter_context(rasterio.MemoryFile(content, filename=file.name)).name
        yield stack.enter_context(_open(name, DRIVERS[kind], directory))


def read_tags(path: Path) -> Tags:
    """Return what a scan's header and its `.aux.xml` say of it."""
    with gdal_session(path, side_files=True), open_dataset(path, repair=False) as dataset:
        points, points_crs = dataset.gcps
        affine = np.array(tuple(dataset.transform)[:6]).reshape(2, 3)
        is_unplaced = np.array_equal(np.abs(affine), np.eye(2, 3))
        crs = (points_crs if is_unplaced else None) or dataset.crs
        return Tags(
            nodata=dataset.nodata,
            dpi=_credible_dpi(_dpi(dataset, scan_file(path))),
            crs_wkt=crs.to_wkt(version="WKT2_2019") if crs else None,
            affine=None if is_unplaced else affine,
            control_points=np.array([(p.col, p.row, p.x, p.y) for p in points], float).reshape(-1, 4),
            is_plain_picture=dataset.driver not in ("GTiff", "JP2OpenJPEG"),
        )


def plain_tags(dpi: tuple[float, float] | None) -> Tags:
    """Return the tags of a picture that states at most its resolution."""
    return Tags(None, _credible_dpi(dpi), None, None, np.empty((0, 4)), is_plain_picture=True)


def _credible_dpi(dpi: tuple[float, float] | None) -> tuple[float, float] | None:
    """Return a resolution across and down, rounded, or None if it is a placeholder."""
    across, down = (round(float(value), 1) for value in dpi or (0, 0))
    return (
        (across, down) if all(CREDIBLE_DPI[0] <= each <= CREDIBLE_DPI[1] for each in (across, down)) else None
    )


def check_jpeg(path: Path, content: bytes) -> None:
    """Decode a JPEG that is embedded in a file, and raise a `ScanError` if it is damaged."""
    content = repaired_jpeg(io.BytesIO(content)) or content or b"\0"
    with gdal_session(path), rasterio.MemoryFile(content) as memory, _open(memory.name, "JPEG") as dataset:
        dataset.read(1, window=((dataset.height - 1, dataset.height), (0, 1)))


def _open(name: str, driver: str, directory: int = 1) -> Dataset:
    # Most scans have no georeference, and some have odd tags. Neither is a fault.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return rasterio.open(f"GTIFF_DIR:{directory}:{name}" if directory > 1 else name, driver=driver)


def _dpi(dataset: Dataset, file: Path) -> tuple[float, float] | None:
    try:
        if dataset.driver in DENSITY_READERS:
            with warnings.catch_warnings(action="ignore"), DENSITY_READERS[dataset.driver](file) as picture:
                across, down = map(float, picture.info["dpi"])
        else:
            tags = dataset.tags()
            per_inch = UNITS_PER_INCH[tags.get("TIFFTAG_RESOLUTIONUNIT", "2")[:1]]
            across, down = (float(tags[f"TIFFTAG_{axis}RESOLUTION"]) * per_inch for axis in "XY")
    except (KeyError, ValueError, SyntaxError, OSError):
        return None
    return across, down
