"""Pairs two sets of polygons by the ground that they share, with their splits and merges."""

from dataclasses import dataclass

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask

MOST = 0.5
"""A polygon lies mostly in another if they share more than this of its area."""
_GRAZED = 1e-6
"""Less of a polygon's area is a rounding error along a shared side."""


@dataclass(frozen=True)
class Overlaps:
    """Each array has one entry for each pair of polygons that share ground."""

    first: Ints
    second: Ints
    area: Floats
    first_share: Floats
    """How much of the first polygon the pair shares. The parts of a split one each have a small share."""
    second_share: Floats

    def __getitem__(self, chosen: Mask | Ints) -> "Overlaps":
        return Overlaps(*(column[chosen] for column in vars(self).values()))

    @property
    def iou(self) -> Floats:
        """The intersection of each pair over its union."""
        return np.asarray(1 / (1 / self.first_share + 1 / self.second_share - 1))

    def one_to_one(self) -> "Overlaps":
        """Return the pairs that are left when each polygon, from the best fit down, takes one partner."""
        ranked = self[np.argsort(-self.iou, kind="stable")]
        return ranked[_first_come(ranked.first, ranked.second)]


def greedy_pairs(one: Ints, other: Ints) -> tuple[Ints, Ints]:
    """Go through candidate pairs in order, and return each one whose two sides are still free."""
    chosen = _first_come(one, other)
    return one[chosen], other[chosen]


def _first_come(one: Ints, other: Ints) -> Ints:
    firsts, seconds, chosen = set(), set(), []
    for pair, (first, second) in enumerate(zip(one.tolist(), other.tolist(), strict=True)):
        if first not in firsts and second not in seconds:
            firsts.add(first)
            seconds.add(second)
            chosen.append(pair)
    return np.array(chosen, int)


def overlaps(first: Geometries, second: Geometries, *, least_share: float = _GRAZED) -> Overlaps:
    """Return the pairs of valid polygons that share more than `least_share` of the smaller one.

    >>> halves = shapely.box([0, 1], 0, [1, 4], 1)
    >>> overlaps(np.array([shapely.box(0, 0, 4, 1)]), halves).first_share.tolist()
    [0.25, 0.75]
    """
    one, other = shapely.STRtree(second).query(first)
    areas = shapely.area(first)[one], shapely.area(second)[other]
    bounds = np.stack([shapely.bounds(first)[one], shapely.bounds(second)[other]])
    boxed = np.prod(bounds[..., 2:].min(axis=0) - bounds[..., :2].max(axis=0), axis=1)
    least, common = least_share * np.minimum(*areas), np.zeros(len(one))
    possible = boxed > least
    common[possible] = shapely.area(shapely.intersection(first[one[possible]], second[other[possible]]))
    real = common > least
    return Overlaps(one[real], other[real], common[real], *(common[real] / each[real] for each in areas))


def mostly_covered(shapes: Geometries, by: Geometries) -> Mask:
    """Return which polygons lie mostly in some others, which do not overlap each other."""
    pairs = overlaps(shapes, by)
    return np.asarray(np.bincount(pairs.first, pairs.first_share, len(shapes)) > MOST)
