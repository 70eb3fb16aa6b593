"""Thins ink to lines of one pixel.

It is Zhang and Suen's method as scikit-image's `skeletonize` has it, but looks only at the inked pixels.
"""

from itertools import cycle

import cv2
import numpy as np

from bornage.arrays import Mask

_BITS = np.array([[1, 2, 4], [128, 0, 8], [64, 32, 16]], np.uint8)
"""What each inked neighbour adds to the code of a pixel."""
_TURNS = (
    "0001001300311013000000002020303300000000300000000000000020003022"
    "0000000000000000000000000000000020000000200020003000000030003020"
    "0031001300000001000000000000000131000000000000002000000000000000"
    "2313001300000001000000000000000023010001000000003301000022002000"
)
"""By its code, when a pixel is peeled off: never (0), in odd turns (1), in even ones (2) or in both (3)."""
_PEELED = [np.array([bool(int(turns) & turn) for turns in _TURNS]) for turn in (1, 2)]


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
