"""Evidence for and against a traced line, beyond its own probability."""

from collections.abc import Sequence

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.legend import Cover
from bornage.ocr import Label
from bornage.segmentation import COVER_STRIDE
from bornage.tiling import Box

BESIDE_PX = 6
"""The cover is compared this far off to both sides of a line."""
WASHES = [Cover.BUILDING, Cover.WATER]
WASH_TRUST = 0.7
"""The share of the doubt about a line that goes if a house or a water ends on it."""


def supported(
    strengths: Floats, points: Floats, normals: Floats, cover: Bytes, numbers: Sequence[Label], window: Box
) -> Floats:
    """A line is likelier where the wash changes across it, and less so among the strokes of a number.

    `cover` is that of `window`, in whose pixels `points` are given.
    """
    written = np.zeros(cover.shape[:2], np.uint8)
    for label in numbers:
        if window.left - label.length_px < label.x < window.right + label.length_px:
            centre = (label.x - window.left) / COVER_STRIDE - 0.5, (label.y - window.top) / COVER_STRIDE - 0.5
            size = label.length_px / COVER_STRIDE, label.height_px / COVER_STRIDE
            cv2.fillConvexPoly(
                written, np.rint(cv2.boxPoints((centre, size, -label.angle_deg))).astype(np.int32), 1
            )

    def at(picture: Bytes, places: Floats) -> Bytes:
        columns, rows = np.clip(places // COVER_STRIDE, 0, np.array(picture.shape[1::-1]) - 1).astype(int).T
        return picture[rows, columns]

    one, other = (
        at(cover, points + normals * side)[:, WASHES].astype(float) for side in (-BESIDE_PX, BESIDE_PX)
    )
    contrast = np.abs(one - other).max(axis=1) / 255
    strengths = np.where(at(written, points), strengths**2, strengths)
    return np.asarray(strengths + (1 - strengths) * WASH_TRUST * contrast)
