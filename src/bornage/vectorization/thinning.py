"""Thins ink to lines of one pixel.

It is Zhang and Suen's method, with Lü and Wang's care for diagonals. It looks only at the inked pixels, which
is over twice as fast as the libraries' passes over all.
"""

from itertools import cycle, pairwise

import cv2
import numpy as np

from bornage.arrays import Mask

_BITS = np.array([[1, 2, 4], [128, 0, 8], [64, 32, 16]], np.uint8)
"""What each inked neighbour adds to the code of a pixel."""


def _is_peeled(code: int, turn: int) -> bool:
    """Whether a pixel lies on a stroke's side, and is no tip. The two turns take opposite sides."""
    ring = [code >> (1 + 4 * turn + step) % 8 & 1 for step in range(9)]  # clockwise, from the north or south
    ahead, right, behind, left = ring[:8:2]
    pieces = sum(after > before for before, after in pairwise(ring))
    return pieces == 1 and 3 <= code.bit_count() <= 6 and not (right and behind and (ahead or left))


_PEELED = [np.array([_is_peeled(code, turn) for code in range(256)]) for turn in (0, 1)]


def thin(inked: Mask) -> Mask:
    padded = np.pad(inked, 1)
    codes = cv2.filter2D(padded.view(np.uint8), -1, _BITS, borderType=cv2.BORDER_CONSTANT).ravel()
    steps = (np.argwhere(_BITS) - 1) @ (padded.shape[1], 1)
    left, idle_turns = np.flatnonzero(padded), 0
    for peeled in cycle(_PEELED):
        goes = peeled.take(codes.take(left))
        idle_turns = 0 if goes.any() else idle_turns + 1
        if idle_turns == len(_PEELED):
            break
        gone, left = left.compress(goes), left.compress(~goes)
        padded.put(gone, False)
        for step, bit in zip(steps, _BITS[_BITS > 0], strict=True):
            codes[gone - step] -= bit
    return padded[1:-1, 1:-1].copy()
