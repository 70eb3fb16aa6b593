"""From a network's table of cells to boxes."""

import cv2
import numpy as np
from scipy.special import expit

from bornage.arrays import Floats, Ints
from bornage.objects.boxes import Boxes
from bornage.objects.options import LEAST_SCORE

CENTRE_STRIDE = 4
USUAL_REACH_PX = 12
"""From a centre to a side of its box, where the network says 0."""
NEAR_PEAK = 0.7
"""Cells with this share of the best score around them give a box too, which steadies the best one's."""
ANCHOR_STRIDES = (8, 16, 32)
ANCHOR_SIZES = tuple(tuple(2 * stride * 2 ** (step / 3) for step in range(3)) for stride in ANCHOR_STRIDES)
ANCHOR_ASPECTS = (0.5, 1.0, 2.0)
WIDEST_LOG = 4.0
"""Keeps the box of a barely trained network finite."""
MOST_PER_PIXEL = 1 / 64
"""Candidates for each pixel. It bounds the work where a barely trained network sees objects everywhere."""


def cell_centres(rows_px: int, columns_px: int, stride: int) -> Floats:
    """Their x and y, row by row."""
    down, across = np.mgrid[: rows_px // stride, : columns_px // stride]
    return np.asarray((np.column_stack([across.ravel(), down.ravel()]) + 0.5) * stride)


def from_centres(cells: Floats, rows_px: int, columns_px: int) -> Boxes:
    """Columns: the logit of a centre, the logs of its distances to the four sides, a logit for each class."""
    scores = expit(cells[:, 0])
    around = cv2.dilate(scores.reshape(rows_px // CENTRE_STRIDE, -1), np.ones((3, 3), np.uint8)).ravel()
    chosen = _best(scores * (scores >= NEAR_PEAK * around), rows_px * columns_px)
    centres = np.tile(cell_centres(rows_px, columns_px, CENTRE_STRIDE)[chosen], 2)
    reaches = USUAL_REACH_PX * np.exp(cells[chosen, 1:5].clip(max=WIDEST_LOG)) * (-1, -1, 1, 1)
    return Boxes(centres + reaches, cells[chosen, 5:].argmax(axis=1), scores[chosen])


def anchors(rows_px: int, columns_px: int) -> Floats:
    """The x, y, width and height of RetinaNet's anchors, in detectron2's order."""
    levels = []
    for stride, sizes in zip(ANCHOR_STRIDES, ANCHOR_SIZES, strict=True):
        sides = [(size / aspect**0.5, size * aspect**0.5) for size in sizes for aspect in ANCHOR_ASPECTS]
        centres = cell_centres(rows_px, columns_px, stride)
        levels.append(np.hstack([centres.repeat(len(sides), axis=0), np.tile(sides, (len(centres), 1))]))
    return np.vstack(levels)


def from_anchors(cells: Floats, rows_px: int, columns_px: int) -> Boxes:
    """Columns: an anchor's move in its own widths and heights, the logs of its growth, each class's logit."""
    scores = expit(cells[:, 4:].max(axis=1))
    chosen = _best(scores, rows_px * columns_px)
    cells, own = cells[chosen], anchors(rows_px, columns_px)[chosen]
    centres = own[:, :2] + cells[:, :2] * own[:, 2:]
    halves = own[:, 2:] * np.exp(cells[:, 2:4].clip(max=WIDEST_LOG)) / 2
    return Boxes(np.hstack([centres - halves, centres + halves]), cells[:, 4:].argmax(axis=1), scores[chosen])


def _best(scores: Floats, area_px: int) -> Ints:
    chosen = np.flatnonzero(scores >= LEAST_SCORE)
    return chosen[np.argsort(-scores[chosen], kind="stable")[: int(area_px * MOST_PER_PIXEL) + 1]]


DECODERS = {"centres": from_centres, "retinanet": from_anchors}
