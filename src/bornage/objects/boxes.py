"""Axis-aligned boxes with a class and a score, and the fusion of overlapping detections."""

from dataclasses import dataclass, field

import numpy as np
import shapely

from bornage.arrays import Columns, Floats, Geometries, Ints

SAME_IOU = 0.3
"""Boxes that overlap more show one object. Those of neighbouring, slanted houses overlap a little less."""
VOTING_IOU = 0.55
"""Boxes that overlap the best one this much have a say in where its sides lie."""
BOXES_PER_ROUND = 256


@dataclass(frozen=True)
class Boxes(Columns):
    """Holds a table of detections, with one box in each row of its arrays."""

    bounds: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """Left, top, right and bottom, in working pixels."""
    classes: Ints = field(default_factory=lambda: np.empty(0, int))
    scores: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def centres(self) -> Floats:
        """The x and y of each box's centre."""
        return np.asarray((self.bounds[:, :2] + self.bounds[:, 2:]) / 2)

    @property
    def shapes(self) -> Geometries:
        """The boxes as polygons."""
        return np.asarray(shapely.box(*self.bounds.T))


def areas(bounds: Floats) -> Floats:
    """Return the area of each box, or 0 where it is empty."""
    return np.asarray((bounds[..., 2] - bounds[..., 0]).clip(0) * (bounds[..., 3] - bounds[..., 1]).clip(0))


def intersection_areas(one: Floats, other: Floats) -> Floats:
    """Return the area that each pair of boxes has in common."""
    corners = np.maximum(one[..., :2], other[..., :2]), np.minimum(one[..., 2:], other[..., 2:])
    return areas(np.concatenate(corners, axis=-1))


def iou(one: Floats, other: Floats) -> Floats:
    """Return the intersection over union of each pair of boxes."""
    common = intersection_areas(one, other)
    return np.asarray(common / np.maximum(areas(one) + areas(other) - common, 1e-12))


def _cluster_heads(boxes: Boxes) -> Ints:
    """Run non-maximum suppression on boxes sorted by score, and return the survivor of each.

    They are settled a few at a time: all pairs at once would be millions where boxes pile up.
    """
    tree, leader = shapely.STRtree(shapes := boxes.shapes), np.full(len(boxes), -1)
    while len(rows := np.flatnonzero(leader < 0)[:BOXES_PER_ROUND]):
        better, worse = tree.query(shapes[rows])
        pairs = np.stack([rows[better], worse])
        pairs = pairs[:, (pairs[0] < worse) & (leader[worse] < 0)]
        pairs = pairs[:, iou(*boxes.bounds[pairs]) > SAME_IOU]
        ends = np.searchsorted(pairs[0], rows, side="right").tolist()
        for row, start, end in zip(rows.tolist(), [0, *ends], ends, strict=False):
            if leader[row] < 0:
                followers = pairs[1, start:end]
                leader[row] = leader[followers[leader[followers] < 0]] = row
    return leader


def fuse_boxes(views: list[Boxes]) -> Boxes:
    """Fuse the detections of several views of one place into one box for each object, best first.

    Its score is the mean of the best that each view gives it.
    """
    boxes, seen_in = Boxes.joined(views), np.repeat(np.arange(len(views)), list(map(len, views)))
    order = np.lexsort((*boxes.bounds.T, -boxes.scores))
    boxes, seen_in = boxes[order], seen_in[order]
    leader = _cluster_heads(boxes)
    kept, group = np.unique(leader, return_inverse=True)
    votes = boxes.scores**2 * (iou(boxes.bounds, boxes.bounds[leader]) > VOTING_IOU) + 1e-12
    bounds, best = np.zeros((len(kept), 4)), np.zeros((len(kept), len(views)))
    np.add.at(bounds, group, boxes.bounds * (votes / np.bincount(group, votes)[group])[:, None])
    np.maximum.at(best, (group, seen_in), boxes.scores)
    result = Boxes(bounds, boxes.classes[kept], best.mean(axis=1))
    return result[np.argsort(-result.scores, kind="stable")]
