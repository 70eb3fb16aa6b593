"""Picks a few patches of a sheet that show its drawing."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from bornage.arrays import Bytes, Mask
from bornage.ingestion.morphology import dilated, square_kernel
from bornage.ingestion.pool import tile_pool
from bornage.tiling import Box

PATCH_PX = 256
MAX_CANDIDATES, MAX_PATCHES = 120, 24
"""Enough to meet a village in the middle of a sheet, at a cost that does not follow the sheet's size."""
WIDEST_STROKE_PX = 21
"""A hairline at 1,200 dpi is about half of this."""
MIN_DEPTH = 20
"""Grey levels below the surroundings from which a mark is plain enough to measure."""
GRAIN_FACTOR = 2.5
"""On grainy paper a mark must also be this many times deeper than the median pixel."""
BUSY_SHARE = 0.25
"""Patches with less than this share of a busy patch's ink show margin, frame or dirt."""


@dataclass(frozen=True)
class Patch:
    """A small part of a scan, in the scan's own pixels."""

    rgb: Bytes
    valid: Mask
    grey: Bytes
    ink: Mask
    box: Box


def make_patch(rgb: Bytes, valid: Mask, box: Box) -> Patch:
    """Return a part of a scan with its ink marked."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    depth = cv2.morphologyEx(
        cv2.GaussianBlur(grey, (3, 3), 0.6), cv2.MORPH_BLACKHAT, square_kernel(WIDEST_STROKE_PX)
    )
    grain = float(np.median(depth[::5, ::5]))
    ink = depth > max(MIN_DEPTH, min(GRAIN_FACTOR * grain, depth.max() / 2 + grain))
    if not valid.all():
        ink &= ~dilated(~valid, WIDEST_STROKE_PX // 2)
    return Patch(rgb, valid, grey, ink, box)


def sample_drawing(read: Callable[[Box], tuple[Bytes, Mask]], width_px: int, height_px: int) -> list[Patch]:
    """Return patches spread over the drawing, or over the whole picture if it has none."""

    def patch_at(box: Box) -> Patch | None:
        rgb, valid = read(box)
        return make_patch(rgb, valid, box) if valid.any() else None

    with tile_pool() as pool:
        patches = list(
            filter(
                None,
                pool.map(patch_at, spread_boxes(Box(0, 0, width_px, height_px), PATCH_PX, MAX_CANDIDATES)),
            )
        )
    if not patches:
        return []
    ink = np.array([np.count_nonzero(patch.ink) for patch in patches])
    busy = np.flatnonzero(ink >= BUSY_SHARE * np.sort(ink)[-1 - len(ink) // 30])
    if ink.any():
        busy = busy[ink[busy] > 0]
    return [patches[busy[index]] for index in spread_indices(len(busy), MAX_PATCHES)]


def spread_boxes(scan: Box, size_px: int, most: int) -> list[Box]:
    """Return up to `most` squares that are spread evenly over a scan, and cut at its edge."""
    columns, rows = math.ceil(scan.width / size_px), math.ceil(scan.height / size_px)
    corners = (
        np.multiply(divmod(index, columns), size_px).tolist()
        for index in spread_indices(columns * rows, most)
    )
    return [
        Box(left, top, min(left + size_px, scan.right), min(top + size_px, scan.bottom))
        for top, left in corners
    ]


def spread_indices(count: int, most: int) -> list[int]:
    """Return up to `most` indices below `count`. Golden-ratio steps never follow rows or columns."""
    if count <= most:
        return list(range(count))
    return sorted({int(step * (math.sqrt(5) - 1) / 2 % 1 * count) for step in range(most)})
