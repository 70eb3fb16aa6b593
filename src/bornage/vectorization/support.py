"""Evidence for and against a traced line, beyond its own probability."""

from collections.abc import Sequence

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats, Ints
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
        centre = (label.x - window.left) / COVER_STRIDE - 0.5, (label.y - window.top) / COVER_STRIDE - 0.5
        size = label.length_px / COVER_STRIDE, label.height_px / COVER_STRIDE
        corners = np.rint(cv2.boxPoints((centre, size, -label.angle_deg))).astype(np.int32)
        cv2.fillConvexPoly(written, corners, 1)

    def cells(places: Floats) -> Ints:
        columns, rows = (places / COVER_STRIDE).astype(int).T
        return np.asarray(np.ravel_multi_index((rows, columns), written.shape, "clip"))

    one, other = (cells(points + normals * side) * len(Cover) for side in (-BESIDE_PX, BESIDE_PX))
    changes = [cover.take(one + wash).astype(float) - cover.take(other + wash) for wash in WASHES]
    contrast = np.abs(changes).max(axis=0) / 255
    strengths = np.where(written.take(cells(points)), strengths**2, strengths)
    return np.asarray(strengths + (1 - strengths) * WASH_TRUST * contrast)
