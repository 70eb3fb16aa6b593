"""Opens a scan of any format, and reads it by windows as 8-bit RGB."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np

from bornage.arrays import Bytes, Mask
from bornage.errors import ScanError
from bornage.georeferencing.tags import Tags
from bornage.ingestion.bands import MIN_OPACITY, Rgb, find_band_layout
from bornage.ingestion.formats import check_png, damaged, scan_format
from bornage.ingestion.pages import page_index, scan_file
from bornage.ingestion.rasters import Dataset, gdal_session, open_dataset, plain_tags, read_tags
from bornage.tiling import Box

Pixels: TypeAlias = tuple[Bytes, Mask]
"""The colours of a box, and which of them are picture."""

MAX_MEGAPIXELS = 2_000
"""Over three times an A0 sheet at 600 dpi. A header that claims more is most likely damaged."""
MAX_SIDE_PX = 200_000
"""A roll of 8 m at 600 dpi. It bounds the memory of one strip of rows."""
MAX_BANDS = 8
"""CMYK with alpha has five; many more make a spectral cube."""
WINDOW_MEGAPIXELS = 4
"""How much of a tiled file is decoded at a time."""
MAX_WINDOW_ROWS = 2048
"""Files with taller blocks are decoded whole by GDAL anyway, and the windows come from its cache."""
RENDER_MEGAPIXELS = 32
"""How much of a PDF is rendered at a time. Its picture is decoded from the top for each such band."""
EXIF_ORIENTATION = 274
QUARTER_TURNS = {"3": 2, "4": 2, "5": 3, "6": 3, "7": 1, "8": 1}
"""How often a picture of each Exif orientation is turned counter-clockwise to be shown."""


class Scan(ABC):
    """A scan is an open picture file. Get one from `open_scan`."""

    neutral_nodata_rgb: Rgb | None = None
    """Black, grey or white nodata. Only the whole sheet can tell it from ink or paper, so it is valid."""
    quarter_turns = 0
    """These turns show it upright. They are not applied, since a GIS shows the pixels as stored."""

    def __init__(self, path: Path, width_px: int, height_px: int, tags: Tags) -> None:
        if max(width_px, height_px) > MAX_SIDE_PX or width_px * height_px > MAX_MEGAPIXELS * 10**6:
            raise ScanError(
                f"{path}: claims {width_px:,} × {height_px:,} pixels; the limit is {MAX_MEGAPIXELS:,} "
                f"megapixels and {MAX_SIDE_PX:,} pixels a side"
            )
        self.path, self.width_px, self.height_px, self.tags = path, width_px, height_px, tags
        self.metadata: dict[str, str] = {}
        """The file's own named texts, such as the years that `bornage download` leaves in it."""
        self._block_shape = (1, width_px)
        self._lock = threading.Lock()

    @property
    def box(self) -> Box:
        """The whole scan."""
        return Box(0, 0, self.width_px, self.height_px)

    def read(self, box: Box) -> Pixels:
        """Return the colours of `box`, and which are picture: not transparent, masked or off the scan."""
        inside = box.overlap(self.box)
        if inside != box:
            rgb, valid = (
                np.zeros((box.height, box.width, 3), np.uint8),
                np.zeros((box.height, box.width), bool),
            )
            if inside is not None:
                rgb[inside.within(box)], valid[inside.within(box)] = self.read(inside)
            return rgb, valid
        return self.decode(box)()

    @abstractmethod
    def decode(self, box: Box) -> Callable[[], Pixels]:
        """Do the part of `read` that one thread must do alone. Any other may call the result for the rest."""

    def windows(self, multiple_px: int) -> Iterator[Box]:
        """Yield boxes that start on multiples of `multiple_px` and cover the scan in its stored order."""
        block_rows, block_columns = self._block_shape
        rows = -(-min(block_rows, MAX_WINDOW_ROWS) // multiple_px) * multiple_px
        columns = max(1, WINDOW_MEGAPIXELS * 2**20 // rows // multiple_px) * multiple_px
        if block_columns >= self.width_px:
            columns = self.width_px
        return self.box.blocks(columns, rows)


class _GdalScan(Scan):
    def __init__(self, path: Path, dataset: Dataset, tags: Tags, photograph: bool) -> None:
        if dataset.tags(ns="OVERVIEWS"):
            # GDAL would follow the reference, to a server if it names one.
            raise ScanError(
                f"{path}: its OVERVIEW_FILE tag points to other data; save a copy without that tag"
            )
        super().__init__(path, dataset.width, dataset.height, tags)
        if not 1 <= dataset.count <= MAX_BANDS:
            raise ScanError(f"{path}: has {dataset.count} bands; a scan has 1 to {MAX_BANDS}")
        self._dataset, self._block_shape, self.metadata = dataset, dataset.block_shapes[0], dataset.tags()
        self._layout = find_band_layout(dataset, tags.nodata, path, photograph=photograph)
        self._has_mask = [flag.name for flag in dataset.mask_flag_enums[0]] == ["per_dataset"]
        self.neutral_nodata_rgb = self._layout.neutral_nodata_rgb
        self.quarter_turns = QUARTER_TURNS.get(self.metadata.get("EXIF_Orientation", ""), 0)

    def decode(self, box: Box) -> Callable[[], Pixels]:
        window = ((box.top, box.bottom), (box.left, box.right))
        with self._lock, gdal_session(self.path):
            if box == self.box and self._dataset.driver == "PNG":
                check_png(scan_file(self.path))
            bands = self._dataset.read(window=window)
            mask = self._dataset.read_masks(1, window=window) if self._has_mask else None

        def pixels() -> Pixels:
            valid = self._layout.valid(bands)
            return self._layout.rgb(bands), valid if mask is None else valid & (mask > 0)

        return pixels


class _RenderedScan(Scan):
    """Reads a scan that GDAL does not. `render` gives the RGB or RGBA pixels of a box."""

    def __init__(
        self, path: Path, size_px: tuple[int, int], tags: Tags, render: Callable[[Box], Bytes]
    ) -> None:
        super().__init__(path, *size_px, tags)
        self._render, self._band, self._pixels = render, Box(0, 0, 0, 0), np.empty(0, np.uint8)

    def decode(self, box: Box) -> Callable[[], Pixels]:
        with self._lock:
            if self._band.overlap(box) != box:
                bottom = max(box.bottom, box.top + RENDER_MEGAPIXELS * 2**20 // self.width_px)
                band = Box(0, box.top, self.width_px, min(bottom, self.height_px))
                self._band, self._pixels = Box(0, 0, 0, 0), np.empty(0, np.uint8)  # frees the last band first
                self._pixels, self._band = self._render(band), band
            pixels = self._pixels[box.within(self._band)]
        return lambda: (pixels[..., :3].copy(), (pixels[..., 3:] >= MIN_OPACITY * 255).all(axis=2))


@contextmanager
def open_scan(path: Path, *, photograph: bool = False) -> Iterator[Scan]:
    """Open a local picture or one page of a file by its content, or raise a `ScanError` with the cause."""
    kind = scan_format(scan_file(path))
    with ExitStack() as stack:
        if kind == "PDF":
            from bornage.ingestion.pdf import open_pdf_page

            page = stack.enter_context(open_pdf_page(path))
            yield _RenderedScan(path, (page.width_px, page.height_px), page.read_tags(), page.render)
        elif kind == "AVIF":
            yield stack.enter_context(_open_avif(path))
        else:
            tags = read_tags(path)
            with gdal_session(path):
                scan = _GdalScan(path, stack.enter_context(open_dataset(path)), tags, photograph)
            yield scan


@contextmanager
def _open_avif(path: Path) -> Iterator[Scan]:
    """The wheels of GDAL have no driver for AVIF, and neither has conda's Pillow."""
    from pillow_avif.AvifImagePlugin import AvifImageFile

    @contextmanager
    def avif_errors() -> Iterator[None]:
        try:
            yield
        except (SyntaxError, OSError, ValueError, RuntimeError, EOFError) as error:
            raise damaged(path, error) from error

    def render(box: Box) -> Bytes:
        with avif_errors():
            picture.load()
            # Unlike `crop`, this does not take a large scan for a decompression bomb.
            band = picture.resize((box.width, box.height), 0, tuple(box))
        return np.asarray(band.convert("RGBA" if "A" in band.mode else "RGB"))

    page_index(path, 1)
    with avif_errors():
        picture = AvifImageFile(scan_file(path))
        orientation = picture.getexif().get(EXIF_ORIENTATION)
    with closing(picture):
        scan = _RenderedScan(path, picture.size, plain_tags(None), render)
        scan.quarter_turns = QUARTER_TURNS.get(str(orientation), 0)
        yield scan
