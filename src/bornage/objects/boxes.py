"""Upright boxes with a class and a score, and how several sightings become one."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask

SAME_IOU = 0.35
"""Boxes that overlap more show one object. Those of neighbouring, slanted houses overlap a little less."""
VOTING_IOU = 0.55
"""Boxes that overlap the best one this much have a say in where its sides lie."""


@dataclass(frozen=True)
class Boxes:
    """One in each row of these arrays."""

    bounds: Floats = field(default_factory=lambda: np.empty((0, 4)))
    """Left, top, right and bottom, in working pixels."""
    classes: Ints = field(default_factory=lambda: np.empty(0, int))
    scores: Floats = field(default_factory=lambda: np.empty(0))

    @classmethod
    def joined(cls, parts: Iterable["Boxes"]) -> "Boxes":
        parts = [cls(), *parts]
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def __len__(self) -> int:
        return len(self.bounds)

    def __getitem__(self, chosen: Mask | Ints) -> "Boxes":
        return Boxes(self.bounds[chosen], self.classes[chosen], self.scores[chosen])

    @property
    def centres(self) -> Floats:
        return np.asarray((self.bounds[:, :2] + self.bounds[:, 2:]) / 2)

    @property
    def shapes(self) -> Geometries:
        return np.asarray(shapely.box(*self.bounds.T))


def areas(bounds: Floats) -> Floats:
    return np.asarray((bounds[..., 2:] - bounds[..., :2]).clip(0).prod(axis=-1))


def common_areas(one: Floats, other: Floats) -> Floats:
    corners = np.maximum(one[..., :2], other[..., :2]), np.minimum(one[..., 2:], other[..., 2:])
    return areas(np.concatenate(corners, axis=-1))


def iou(one: Floats, other: Floats) -> Floats:
    common = common_areas(one, other)
    return np.asarray(common / np.maximum(areas(one) + areas(other) - common, 1e-12))


def leaders(count: int, pairs: Ints) -> Ints:
    """For things in order of merit, the best one that each is paired with and that follows no other."""
    leader = list(range(count))
    for better, worse in sorted(pairs[:, pairs[0] < pairs[1]].T.tolist()):
        if leader[better] == better and leader[worse] == worse:
            leader[worse] = better
    return np.array(leader, int)


def fused(views: list[Boxes]) -> Boxes:
    """Each object once, best first, from several views of the same ground, whatever class each gives it.

    Its score is the mean of the best that each view gives it.
    """
    boxes, seen_in = Boxes.joined(views), np.repeat(np.arange(len(views)), list(map(len, views)))
    order = np.lexsort((*boxes.bounds.T, -boxes.scores))
    boxes, seen_in = boxes[order], seen_in[order]
    pairs = shapely.STRtree(shapes := boxes.shapes).query(shapes)
    leader = leaders(len(boxes), pairs[:, iou(*boxes.bounds[pairs]) > SAME_IOU])
    kept, group = np.unique(leader, return_inverse=True)
    votes = boxes.scores**2 * (iou(boxes.bounds, boxes.bounds[leader]) > VOTING_IOU) + 1e-12
    bounds, best = np.zeros((len(kept), 4)), np.zeros((len(kept), len(views)))
    np.add.at(bounds, group, boxes.bounds * (votes / np.bincount(group, votes)[group])[:, None])
    np.maximum.at(best, (group, seen_in), boxes.scores)
    result = Boxes(bounds, boxes.classes[kept], best.mean(axis=1))
    return result[np.argsort(-result.scores, kind="stable")]
