"""Pick a few patches of a sheet that show its drawing."""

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
    rgb: Bytes
    valid: Mask
    grey: Bytes
    ink: Mask


def make_patch(rgb: Bytes, valid: Mask) -> Patch:
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    depth = cv2.morphologyEx(
        cv2.GaussianBlur(grey, (3, 3), 0.6), cv2.MORPH_BLACKHAT, square_kernel(WIDEST_STROKE_PX)
    )
    grain = float(np.median(depth[::5, ::5]))
    ink = depth > max(MIN_DEPTH, min(GRAIN_FACTOR * grain, depth.max() / 2 + grain))
    if not valid.all():
        ink &= ~dilated(~valid, WIDEST_STROKE_PX // 2)
    return Patch(rgb, valid, grey, ink)


def sample_drawing(read: Callable[[Box], tuple[Bytes, Mask]], width_px: int, height_px: int) -> list[Patch]:
    """Patches spread over the drawing, or over the whole picture if it has none."""
    columns, rows = math.ceil(width_px / PATCH_PX), math.ceil(height_px / PATCH_PX)

    def patch_at(index: int) -> Patch | None:
        top, left = (PATCH_PX * step for step in divmod(index, columns))
        rgb, valid = read(Box(left, top, min(left + PATCH_PX, width_px), min(top + PATCH_PX, height_px)))
        return make_patch(rgb, valid) if valid.any() else None

    with tile_pool() as pool:
        patches = list(filter(None, pool.map(patch_at, _spread(columns * rows, MAX_CANDIDATES))))
    if not patches:
        return []
    ink = np.array([np.count_nonzero(patch.ink) for patch in patches])
    busy = np.flatnonzero(ink >= BUSY_SHARE * np.sort(ink)[-1 - len(ink) // 30])
    if ink.any():
        busy = busy[ink[busy] > 0]
    return [patches[busy[index]] for index in _spread(len(busy), MAX_PATCHES)]


def _spread(count: int, most: int) -> list[int]:
    """Up to `most` indices below `count`. Golden-ratio steps never fall in line with rows or columns."""
    if count <= most:
        return list(range(count))
    return sorted({int(step * (math.sqrt(5) - 1) / 2 % 1 * count) for step in range(most)})
