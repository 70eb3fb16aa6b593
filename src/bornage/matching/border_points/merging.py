"""Makes one point of what several sheets show."""

from itertools import chain

import numpy as np
from scipy.spatial import KDTree

from bornage.arrays import Floats, Ints, Mask
from bornage.matching.border_points.pairing import best_pairs


def meeting(xy: Floats, sheets: Ints, reaches: Floats) -> tuple[Ints, Ints, Floats]:
    """The pairs of marks of different sheets whose reaches meet, and their distance as a share of both."""
    marks = np.arange(len(xy))
    if not len(xy) or sheets.min() == sheets.max():
        return marks[:0], marks[:0], np.empty(0)
    # Each mark seeks the smaller ones, so that one coarse sheet does not widen the search on all others.
    near = KDTree(xy).query_ball_point(xy, 2 * reaches)
    one, other = np.repeat(marks, [len(each) for each in near]), np.fromiter(chain(*near), int)
    apart = np.hypot(*(xy[one] - xy[other]).T) / (reaches[one] + reaches[other])
    ranks = np.lexsort((marks, reaches)).argsort()
    kept = (sheets[one] != sheets[other]) & (ranks[one] > ranks[other]) & (apart <= 1)
    return one[kept], other[kept], apart[kept]


def same_points(xy: Floats, sheets: Ints, reaches: Floats) -> Ints:
    """A number for each mark, shared by those of different sheets whose reaches meet.

    No two marks of one sheet share a number, however close they stand.
    """
    groups, (one, other, apart) = np.arange(len(xy)), meeting(xy, sheets, reaches)
    if not len(one):
        return groups
    one, other = np.where(sheets[one] < sheets[other], (one, other), (other, one))
    # A mark has one partner on each other sheet.
    seats = (mark + 1j * sheets[partner] for mark, partner in ((one, other), (other, one)))
    left, right = (np.unique(each, return_inverse=True)[1] for each in seats)
    chosen = np.flatnonzero(best_pairs(left, right, 2 - apart**2))

    members: dict[int, dict[int, int]] = {}
    for pair in np.column_stack([one, other])[chosen[np.argsort(apart[chosen], kind="stable")]].tolist():
        first, second = (members.setdefault(mark, {sheets[mark]: mark}) for mark in pair)
        if first.keys().isdisjoint(second):
            first.update(second)
            members.update(dict.fromkeys(second.values(), first))
    groups[list(members)] = [min(group.values()) for group in members.values()]
    return groups


def winners(groups: Ints, *merits: Floats | Ints | Mask) -> Ints:
    """For each row, the best row of its group: by the first merit, then by the next, then the earliest."""
    order = np.lexsort((*(-np.nan_to_num(merit.astype(float)) for merit in merits[::-1]), groups))
    return order[np.searchsorted(groups[order], groups)]
