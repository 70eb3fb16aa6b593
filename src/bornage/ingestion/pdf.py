"""Renders the page of a PDF so that its embedded picture comes out at its own resolution, pixel for pixel."""

import ctypes
import math
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pypdfium2 as pdfium
from pypdfium2 import raw

from bornage.arrays import Bytes, Floats
from bornage.errors import ScanError
from bornage.georeferencing.tags import Tags
from bornage.ingestion.formats import damaged
from bornage.ingestion.geopdf import with_georeference
from bornage.ingestion.pages import check_page_count, page_index, scan_file
from bornage.ingestion.rasters import check_jpeg, plain_tags
from bornage.tiling import Box

POINTS_PER_INCH = 72
VECTOR_DPI = 300
"""For a page that is drawn and not scanned. A hairline then has about the width that the networks know."""
LEAST_COVER = 0.25
"""Pictures that cover less of a page with line work are logos or insets."""
LEAST_SHARE = 0.1
"""A picture with less than this share of the largest one's area sets neither resolution nor extent."""
INSET_PX = 0.05
"""PDFium widens a picture to whole pixels. Without this inset, a rounding error would resample it."""
DEVICE_PX = 2**22
"""The side of the device on which PDFium is asked where a point of the page lies."""
_LOCK = threading.RLock()
"""PDFium may not be called from two threads at once, even for different files."""


@dataclass(frozen=True)
class _Embedded:
    """A picture on the page as it is shown, in points from the top left corner."""

    bounds: Floats
    """Of the part that lies on the page."""
    corner: Floats
    px_per_point: Floats
    """Across and down."""
    area: float


class PdfPage:
    """Renders the scanned part of a page, or all of a drawn one. Get one from `open_pdf_page`."""

    def __init__(self, path: Path, document: Any) -> None:
        self._index = page_index(path, check_page_count(path, len(document)))
        self._path, self._is_prepared = path, False
        self._page = page = document[self._index]
        objects = list(page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE, raw.FPDF_PAGEOBJ_PATH]))
        self._images = [each for each in objects if each.type == raw.FPDF_PAGEOBJ_IMAGE]
        size = np.array(page.get_size())
        pictures = [each for image in self._images if (each := _embedded(page, image)).area > 0]
        bounds, px_per_point = np.array([(0, 0), size]), np.full(2, VECTOR_DPI / POINTS_PER_INCH)
        origin: Floats = np.zeros(2)
        has_lines = len(objects) > len(self._images)
        if pictures and not (has_lines and sum(each.area for each in pictures) < LEAST_COVER * size.prod()):
            largest = max(each.area for each in pictures)
            main = [each for each in pictures if each.area >= LEAST_SHARE * largest]
            corners = np.vstack([each.bounds for each in main])
            bounds = np.array([corners.min(axis=0), corners.max(axis=0)])
            finest = max(main, key=lambda each: each.px_per_point.prod())
            px_per_point, origin = finest.px_per_point, finest.corner
        first, last = np.rint((bounds - origin) * px_per_point)
        if not 0 < min(last - first) <= max(last - first) < math.inf:
            raise damaged(path, "the page has no size")
        self.width_px, self.height_px = map(int, last - first)
        self._scale, self._offset = px_per_point, -origin * px_per_point - first

    def read_tags(self) -> Tags:
        """Return the page's resolution, and its georeference if the file is a GeoPDF."""
        tags = plain_tags(tuple(self._scale * POINTS_PER_INCH))
        return with_georeference(tags, scan_file(self._path), self._index, self._to_pixels)

    def _to_pixels(self, page_xy: Floats) -> Floats:
        with _pdfium(self._path):
            shown = np.array([_shown(self._page, x, y) for x, y in page_xy.tolist()])
        return np.asarray(shown * self._scale + self._offset)

    def render(self, box: Box) -> Bytes:
        """Return the RGB pixels of a box, without comments or form fields."""
        rgb = np.full((box.height, box.width, 3), 255, np.uint8)
        (across, down), (left, top) = self._scale, self._offset - (box.left, box.top)
        with _pdfium(self._path):
            self._prepare_images()
            buffer = np.ctypeslib.as_ctypes(rgb.reshape(-1))
            with closing(
                pdfium.PdfBitmap.new_native(box.width, box.height, raw.FPDFBitmap_BGR, True, buffer)
            ) as bitmap:
                matrix, clip = (
                    raw.FS_MATRIX(across, 0, 0, down, left, top),
                    raw.FS_RECTF(0, 0, box.width, box.height),
                )
                raw.FPDF_RenderPageBitmapWithMatrix(
                    bitmap, self._page, matrix, clip, raw.FPDF_REVERSE_BYTE_ORDER
                )
        return rgb

    def _prepare_images(self) -> None:
        """PDFium leaves out a picture that it cannot decode, and fills in a damaged JPEG, without a word."""
        for image in () if self._is_prepared else self._images:
            if not image.get_metadata().bits_per_pixel:
                raise damaged(self._path, "a picture on the page cannot be decoded")
            if image.get_filters(skip_simple=True) == ["DCTDecode"]:
                check_jpeg(self._path, bytes(image.get_data(decode_simple=True)))
            x, y = np.divide(INSET_PX, image.get_px_size())
            image.set_matrix(pdfium.PdfMatrix(1 - 2 * x, 0, 0, 1 - 2 * y, x, y).multiply(image.get_matrix()))
        self._is_prepared = True


def count_pdf_pages(stream: BinaryIO, name: Path) -> int:
    """Return the number of pages of a PDF. `name` is for messages."""
    with _pdfium(name), closing(pdfium.PdfDocument(stream)) as document:
        return check_page_count(name, len(document))


@contextmanager
def open_pdf_page(scan: Path) -> Iterator[PdfPage]:
    """Open the page that a path stands for. Nothing is decoded until it is rendered."""
    with ExitStack() as stack:
        with _pdfium(scan):
            document = pdfium.PdfDocument(scan_file(scan))
            stack.callback(_close, document)
            page = PdfPage(scan, document)
        yield page


def _close(document: Any) -> None:
    with _LOCK:
        document.close()


@contextmanager
def _pdfium(path: Path) -> Iterator[None]:
    try:
        with _LOCK, np.errstate(all="ignore"):
            yield
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            raise ScanError(f"{path}: the PDF needs a password; save a copy without one") from error
        raise damaged(path, error) from error


def _embedded(page: Any, image: Any) -> _Embedded:
    matrix, form = image.get_matrix(), image.container
    while form is not None:
        matrix, form = matrix.multiply(form.get_matrix()), form.container
    corners = np.array([_shown(page, *matrix.on_point(*xy)) for xy in ((0, 0), (1, 0), (1, 1), (0, 1))])
    sides = corners[[1, 3]] - corners[0]
    px_per_point = np.divide(image.get_px_size(), np.hypot(*sides.T))
    is_turned = abs(sides[0, 1]) > abs(sides[0, 0])
    bounds = np.clip([corners.min(axis=0), corners.max(axis=0)], 0, page.get_size())
    area = float(np.prod(bounds[1] - bounds[0])) if 0 < px_per_point.prod() < math.inf else 0
    return _Embedded(bounds, corners[0], px_per_point[::-1] if is_turned else px_per_point, area)


def _shown(page: Any, x: float, y: float) -> Floats:
    """Return where a point lies on the page as it is shown, after its crop and rotation."""
    across, down = ctypes.c_int(), ctypes.c_int()
    raw.FPDF_PageToDevice(page, 0, 0, DEVICE_PX, DEVICE_PX, 0, x, y, across, down)
    return np.array(np.multiply((across.value, down.value), page.get_size()) / DEVICE_PX, float)
