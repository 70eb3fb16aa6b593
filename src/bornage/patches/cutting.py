"""Cuts a sheet into patches, on demand."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats, Mask
from bornage.errors import ScanError
from bornage.georeferencing.sources import place
from bornage.ingestion import Scan, Sheet, open_scan
from bornage.ingestion.decoding import Decoded, decoded, described
from bornage.ingestion.photos import BLACK_LEVEL
from bornage.patches.metadata import Metadata
from bornage.patches.options import Length
from bornage.tiling import Box

LARGEST_PX = 4096
MOST_PATCHES = 2_000_000
"""A sheet may have this many patches. An A0 sheet at 600 dpi has a fortieth of that, at 100 px."""
ALIASING_RATIO = 1.4
"""Up to this reduction, linear resampling loses no thin line."""


@dataclass(frozen=True)
class PatchGrid:
    """Numbers the patches of a sheet row by row from its top left corner. The last may overhang it."""

    sheet: Box
    width_px: int
    height_px: int

    @classmethod
    def of(cls, sheet: Sheet, size: Length) -> "PatchGrid":
        """Lay a grid of patches of a size over a sheet, or raise if that is beyond the limits."""
        sides_px = [size.value / side for side in (scan_pixel_m(sheet) if size.unit == "m" else (1, 1))]
        if not all(1 <= side <= LARGEST_PX for side in sides_px):
            raise ScanError(
                f"{sheet.source}: a patch of {size} would be {sides_px[0]:.4g} px wide; "
                f"it must have 1 to {LARGEST_PX} px a side"
            )
        grid = cls(Box(0, 0, sheet.scan_width_px, sheet.scan_height_px), *map(round, sides_px))
        if len(grid) > MOST_PATCHES:
            raise ScanError(
                f"{sheet.source}: patches of {size} would be {len(grid):,}; the limit is {MOST_PATCHES:,}"
            )
        return grid

    @property
    def columns(self) -> int:
        """The number of patches in a row."""
        return -(-self.sheet.width // self.width_px)

    def __len__(self) -> int:
        return self.columns * -(-self.sheet.height // self.height_px)

    def whole(self, index: int) -> Box:
        """Return a patch's box at its full size, even where it overhangs the sheet."""
        left, top = index % self.columns * self.width_px, index // self.columns * self.height_px
        return Box(left, top, left + self.width_px, top + self.height_px)

    def box(self, index: int) -> Box:
        """Return the part of a patch that lies on the sheet, by which it is named."""
        left, top, right, bottom = self.whole(index)
        return Box(left, top, min(right, self.sheet.right), min(bottom, self.sheet.bottom))

    def index(self, box: Box) -> int | None:
        """Return the number of the patch with this box, or None if it is not on the grid."""
        index = box.top // self.height_px * self.columns + box.left // self.width_px
        return index if index < len(self) and box in (self.box(index), self.whole(index)) else None


def scan_pixel_m(sheet: Sheet) -> tuple[float, float]:
    """Return the width and height on the ground of a pixel of the file."""
    if sheet.pixel_m is None:
        raise ScanError(
            f"{sheet.source} has no georeference with a CRS, so it cannot be cut by metres: "
            "give --size in px, or place it with --crs or --metadata"
        )
    width_m = sheet.pixel_m * sheet.width_px / sheet.scan_width_px
    return width_m, sheet.pixel_m * sheet.height_px / sheet.scan_height_px


def describe(path: Path, metadata: Metadata, crs: str | None = None) -> Sheet:
    """Describe a sheet from its header. The metadata place it only if it has no georeference."""
    with open_scan(path) as scan:
        return _described(scan, metadata, crs)


def _described(scan: Scan, metadata: Metadata, crs: str | None) -> Sheet:
    georeference = place(scan, crs=crs)
    if metadata.bounds and not georeference.is_placed and crs is None:
        georeference = metadata.georeference(scan.width_px, scan.height_px)
    return described(scan, georeference, 1.0)


@contextmanager
def open_pixels(path: Path) -> Iterator[Decoded]:
    """Decode a sheet, and keep its pixels readable while the block lasts."""
    with ExitStack() as stack:
        with open_scan(path) as scan:
            pixels = stack.enter_context(decoded(scan, BLACK_LEVEL))
        yield pixels


@dataclass(frozen=True)
class Window:
    """Holds a part of a sheet in memory. It is white where the sheet has no picture."""

    box: Box
    rgb: Bytes
    shown: Mask

    @classmethod
    def of(cls, pixels: Decoded, box: Box) -> "Window":
        """Read a box of a decoded sheet."""
        rgb, shown = pixels.read(box)
        if not shown.all():
            rgb[~shown] = 255
        return cls(box, rgb, shown)

    def view(self, box: Box, side_px: int) -> Bytes:
        """Return a part of the window, resampled to a square."""
        method = cv2.INTER_AREA if max(box.width, box.height) > ALIASING_RATIO * side_px else cv2.INTER_LINEAR
        view: Bytes = cv2.resize(self.rgb[box.within(self.box)], (side_px, side_px), interpolation=method)
        return view

    def statistics(self, box: Box) -> Floats:
        """Return the `STATISTICS` of a box's unmasked pixels, followed by the share of those pixels."""
        rgb, shown = self.rgb[box.within(self.box)], self.shown[box.within(self.box)]
        share = np.count_nonzero(shown) / shown.size
        mask = None if share == 1 else shown.view(np.uint8)
        means, spreads = (each[:, 0] / 255 for each in cv2.meanStdDev(rgb, mask=mask))
        spread = math.sqrt(max(0, np.mean(spreads**2 + means**2) - means.mean() ** 2))
        return np.array([means.mean(), *means, spread, *spreads, share])


def with_context(box: Box, context: float) -> Box:
    """Return a patch's box with the share `context` of its sides added all around."""
    across, down = round(box.width * context), round(box.height * context)
    return Box(box.left - across, box.top - down, box.right + across, box.bottom + down)
