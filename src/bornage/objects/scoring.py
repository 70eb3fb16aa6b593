"""Compares found objects with true ones."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from scipy.optimize import minimize
from scipy.special import expit, logit

from bornage.arrays import Floats, Ints, Mask
from bornage.correspondence import greedy_pairs
from bornage.evaluation import Figures
from bornage.objects.boxes import Boxes, iou

MATCH_IOU = 0.5
CALIBRATION_SPREAD = 1.5
THRESHOLDS = np.arange(15, 81) / 100
THRESHOLD_BLUR = 0.06
"""On a hundred objects the very best threshold is luck, so the F1 of its neighbours counts too."""


def match_boxes(found: Boxes, true: Boxes, reach: float | None = None) -> Ints:
    """Return the true object of its class for each found one, or −1. The better score chooses first.

    Boxes match by their overlap, or by their centres if these may lie a `reach` apart.
    """
    if reach is None:
        one, other = shapely.STRtree(true.shapes).query(found.shapes)
        gaps = MATCH_IOU - iou(found.bounds[one], true.bounds[other])
    else:
        tree = shapely.STRtree(shapely.points(true.centres))
        one, other = tree.query(shapely.points(found.centres), predicate="dwithin", distance=reach)
        gaps = np.linalg.norm(found.centres[one] - true.centres[other], axis=1) - reach
    order = np.lexsort((gaps, -found.scores[one]))
    order = order[((gaps <= 0) & (found.classes[one] == true.classes[other]))[order]]
    partners, (rows, chosen) = np.full(len(found), -1), greedy_pairs(one[order], other[order])
    partners[rows] = chosen
    return partners


def figures(right: Mask, count: int) -> Figures:
    """Return precision and recall, given which found objects are right and how many true ones there are."""
    return Figures(int(right.sum()) / (len(right) or 1), int(right.sum()) / (count or 1), count)


def average_precision(scores: Floats, right: Mask, count: int) -> float:
    """Return the average precision of detections, given which are right and the count of true objects."""
    right = right[np.argsort(-scores, kind="stable")]
    return float((right.cumsum() / np.arange(1, len(right) + 1))[right].sum() / (count or 1))


def fit_calibration(scores: Floats, right: Mask) -> tuple[float, float]:
    """Fit Platt scaling, with a prior towards no change, and return its slope and offset.

    Training meets objects more often than a search does, so raw scores are too high.
    """
    logits = _logits(scores)

    def misfit(line: Floats) -> float:
        odds = (line[0] * logits + line[1]) * np.where(right, 1, -1)
        return float(
            np.logaddexp(0, -odds).sum() + np.square(line - (1, 0)).sum() / (2 * CALIBRATION_SPREAD**2)
        )

    slope, offset = minimize(misfit, (1, 0), bounds=[(0.5, None), (None, None)]).x
    return round(float(slope), 3), round(float(offset), 3)


def calibrated(boxes: Boxes, line: Sequence[float]) -> Boxes:
    """Return the boxes with their scores calibrated by a slope and an offset."""
    return replace(boxes, scores=expit(line[0] * _logits(boxes.scores) + line[1]))


def _logits(scores: Floats) -> Floats:
    return np.asarray(logit(scores.clip(1e-6, 1 - 1e-6)))


def best_threshold(scores: Floats, right: Mask, count: int) -> float:
    """Return the score threshold with the best F1, smoothed over neighbouring thresholds."""
    f1 = [figures(right[scores >= threshold], count).f1 for threshold in THRESHOLDS]
    weights = np.exp(-(((THRESHOLDS[:, None] - THRESHOLDS) / THRESHOLD_BLUR) ** 2) / 2)
    return float(THRESHOLDS[np.argmax(weights @ f1 / weights.sum(axis=1))])
