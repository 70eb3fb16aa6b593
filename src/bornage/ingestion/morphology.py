"""Reduces pictures to a coarse lattice of square cells, and does morphology on their masks."""

import cv2
import numpy as np

from bornage.arrays import Bytes, Mask
from bornage.tiling import Box


def in_cells(box: Box, cell_px: int) -> Box:
    """Return the cells that `box` meets."""
    return Box(box.left // cell_px, box.top // cell_px, -(-box.right // cell_px), -(-box.bottom // cell_px))


def cell_maxima(picture: Bytes, cell_px: int) -> Bytes:
    """Return the highest value in each cell. The last cells may be cut short."""
    padded = np.pad(picture, [(0, -side % cell_px) for side in picture.shape], mode="edge")
    rows = padded.reshape(-1, cell_px, padded.shape[1]).max(axis=1)
    return np.asarray(np.ascontiguousarray(rows.T).reshape(-1, cell_px, len(rows)).max(axis=1).T)


def square_kernel(side: int) -> Bytes:
    """Return a square structuring element."""
    return np.ones((side, side), np.uint8)


def dilated(mask: Mask, by: int) -> Mask:
    """Return a mask grown by so many cells in each of eight directions."""
    return np.asarray(cv2.dilate(mask.view(np.uint8), square_kernel(2 * by + 1)) > 0)


def opening(mask: Mask, side: int) -> Mask:
    """Return the parts of `mask` that a square of an odd `side` fits in."""
    return np.asarray(cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, square_kernel(side)) > 0)


def joined_to(mask: Mask, seeds: Mask) -> Mask:
    """Return the connected parts of `mask` that hold a seed."""
    count, labels = cv2.connectedComponents(mask.view(np.uint8), connectivity=4)
    is_kept = np.zeros(count, bool)
    is_kept[labels[seeds & mask]] = True
    return np.asarray(is_kept[labels])


def downsampled(rgb: Bytes, factor: int) -> Bytes:
    """Return a picture reduced by a factor that is a power of two."""
    while factor > 1:
        # Halving has a path of its own in OpenCV, several times faster than other ratios.
        rgb, factor = cv2.resize(rgb, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), factor // 2
    return rgb
