"""Finds where numbers may stand, with their size and axis."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy.special import expit

from bornage.arrays import Bytes
from bornage.models.balance import PAPER_LEVEL
from bornage.models.engine import Network
from bornage.ocr.crops import Frame
from bornage.tiling import ALIGNMENT_PX, Box

TASK = "finder"
OUTPUTS = ("centre", "frame")
STRIDE = 4
"""The network answers for squares of this many pixels a side."""
USUAL_PX = 16
"""Sizes are given as logarithms of their ratio to this."""
FAINTEST_CENTRE = 0.06
"""Lower peaks are hardly ever numbers, and each costs the reader's time."""
SHRINKS = {1: 0.0, 4: 42.0}
"""The picture is searched at these reductions, each for digits higher than so many pixels."""


class Peak(NamedTuple):
    """A place where the finder sees a number."""

    frame: Frame
    """It may be upside down."""
    strength: float
    """From 0 to 1."""


def find(rgb: Bytes, within: Box, network: Network) -> list[Peak]:
    """Return the frames centred in a part of a balanced picture."""
    return [
        Peak(frame, strength)
        for shrink, lowest_px in SHRINKS.items()
        for frame, strength in _peaks(rgb, shrink, network)
        if frame.height_px > lowest_px and holds(within, frame.x, frame.y)
    ]


def holds(box: Box, x: float, y: float) -> bool:
    """Whether a point lies in a box, so that boxes side by side never share one."""
    return box.left <= x < box.right and box.top <= y < box.bottom


def _peaks(rgb: Bytes, shrink: int, network: Network) -> list[Peak]:
    if shrink > 1:
        rgb = cv2.resize(rgb, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA)
    below, beside = (-side % (ALIGNMENT_PX // 2) for side in rgb.shape[:2])
    if below or beside:
        rgb = cv2.copyMakeBorder(rgb, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=(PAPER_LEVEL,) * 3)
    outputs = network(rgb[None])
    logits, frames = outputs["centre"][0, 0], outputs["frame"][0]
    faintest = math.log(FAINTEST_CENTRE / (1 - FAINTEST_CENTRE))
    rows, columns = np.nonzero(
        (logits > faintest) & (logits == cv2.dilate(logits, np.ones((3, 3), np.uint8)))
    )
    right, down, cos, sin, height, length = frames[:, rows, columns].astype(float)
    found = np.column_stack(
        [
            (columns + 0.5 + right) * STRIDE * shrink,
            (rows + 0.5 + down) * STRIDE * shrink,
            np.arctan2(sin, cos) / 2,
            np.exp(height) * USUAL_PX * shrink,
            np.exp(length) * USUAL_PX * shrink,
        ]
    )
    strengths = expit(logits[rows, columns]).tolist()
    return [Peak(Frame(*row), strength) for row, strength in zip(found.tolist(), strengths, strict=True)]
