"""A scan file, read by windows as 8-bit RGB."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from bornage.arrays import Bytes, Mask
from bornage.errors import ScanError
from bornage.georeferencing.tags import Tags
from bornage.ingestion.bands import find_layout
from bornage.ingestion.header import read_tags
from bornage.ingestion.rasters import Dataset, check_png, gdal_session, open_dataset
from bornage.tiling import Box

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


class Scan:
    """An open scan. Get one from `open_scan`."""

    def __init__(self, path: Path, dataset: Dataset, tags: Tags, *, photograph: bool = False) -> None:
        self.path = path
        self.tags = tags
        self.width_px: int = dataset.width
        self.height_px: int = dataset.height
        self._dataset = dataset
        self._layout = find_layout(dataset, tags.nodata, path, photograph=photograph)
        self._has_mask = [flag.name for flag in dataset.mask_flag_enums[0]] == ["per_dataset"]
        self._lock = threading.Lock()
        self.neutral_nodata_rgb = self._layout.neutral_nodata_rgb
        """Black, grey or white nodata. Only the whole sheet can tell it from ink or paper, so it is valid."""

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width_px, self.height_px)

    def read(self, box: Box) -> tuple[Bytes, Mask]:
        """The colours of `box`, and which of them are picture: not transparent, masked or off the scan."""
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

    def decode(self, box: Box) -> Callable[[], tuple[Bytes, Mask]]:
        """The part of `read` that one thread must do alone. Any other can call the result for the rest."""
        window = ((box.top, box.bottom), (box.left, box.right))
        with self._lock, gdal_session(self.path):
            if box == self.box and self._dataset.driver == "PNG":
                check_png(self.path)
            bands = self._dataset.read(window=window)
            mask = self._dataset.read_masks(1, window=window) if self._has_mask else None

        def picture() -> tuple[Bytes, Mask]:
            valid = self._layout.valid(bands)
            return self._layout.rgb(bands), valid if mask is None else valid & (mask > 0)

        return picture

    def windows(self, multiple_px: int) -> Iterator[Box]:
        """Boxes that start on multiples of `multiple_px` and cover the scan in the order it is stored."""
        block_rows, block_columns = self._dataset.block_shapes[0]
        rows = -(-min(block_rows, MAX_WINDOW_ROWS) // multiple_px) * multiple_px
        columns = max(1, WINDOW_MEGAPIXELS * 2**20 // rows // multiple_px) * multiple_px
        if block_columns >= self.width_px:
            columns = self.width_px
        for top in range(0, self.height_px, rows):
            for left in range(0, self.width_px, columns):
                yield Box(left, top, min(left + columns, self.width_px), min(top + rows, self.height_px))


@contextmanager
def open_scan(path: Path, *, photograph: bool = False) -> Iterator[Scan]:
    """Open a local TIFF, JPEG, PNG or JPEG 2000 file, or raise a `ScanError` that says why not."""
    tags = read_tags(path)
    with ExitStack() as stack:
        with gdal_session(path):
            dataset = open_dataset(path)
            stack.callback(dataset.close)
            _check(dataset, path)
            scan = Scan(path, dataset, tags, photograph=photograph)
        yield scan


def _check(dataset: Dataset, path: Path) -> None:
    if dataset.tags(ns="OVERVIEWS"):
        # GDAL would follow the reference, to a server if it names one.
        raise ScanError(f"{path}: its OVERVIEW_FILE tag points to other data; save a copy without that tag")
    height, width = dataset.shape
    if max(width, height) > MAX_SIDE_PX or width * height > MAX_MEGAPIXELS * 10**6:
        raise ScanError(
            f"{path}: claims {width:,} × {height:,} pixels; the limit is {MAX_MEGAPIXELS:,} megapixels "
            f"and {MAX_SIDE_PX:,} pixels a side"
        )
    if not 1 <= dataset.count <= MAX_BANDS:
        raise ScanError(f"{path}: has {dataset.count} bands; a scan has 1 to {MAX_BANDS}")
