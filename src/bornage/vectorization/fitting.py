"""Replaces traced strokes by straight sides that meet in the true corners.

Thinning rounds every corner and pulls every junction aside. So each side is fitted to the middle of
its ink, and corners and junctions are put where those sides cross.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from bornage.arrays import Floats
from bornage.vectorization.strokes import Node, StrokeGraph, end_of, start_of

TOLERANCE_PX = 1.1
"""How far ink may stray from its side: a ruled line wavers less, a drawn bend more."""
ROUNDING_PX = 3
"""The reach of thinning's distortion at a corner or junction."""
CHAMFER_PX = 7
"""A side shorter than this may be no more than a rounded corner."""
CROSSING_PX = 8
"""Junctions this close are one crossing that thinning split, if all their sides pass through one point."""
PULL = 0.02
"""The weight of a traced node against its sides: it decides only where those are nearly parallel."""
FARTHEST_PX = 6.0
"""A corner is never moved farther from where it was traced."""


class _Side(NamedTuple):
    """The line nx·x + ny·y = offset, through the points `first` to `last` of a stroke."""

    first: int
    last: int
    nx: float
    ny: float
    offset: float

    def distance(self, x: float, y: float) -> float:
        return self.nx * x + self.ny * y - self.offset


def fit(graph: StrokeGraph) -> list[Floats]:
    """One polyline for each stroke. Those that met still meet."""
    strokes = [
        _from_a_corner(stroke) if _is_ring(stroke, graph) else stroke for stroke in graph.strokes.values()
    ]
    sides = [straight_sides(stroke[:, :2].astype(float)) for stroke in strokes]
    meeting: dict[Node, dict[tuple[int, int], _Side]] = defaultdict(dict)
    for index, (stroke, own) in enumerate(zip(strokes, sides, strict=True)):
        meeting[start_of(stroke)][index, 0], meeting[end_of(stroke)][index, 1] = own[0], own[-1]

    crossings, gone = DisjointSet(meeting), set()
    for index in sorted(range(len(strokes)), key=lambda index: len(strokes[index])):
        stroke = strokes[index]
        if len(stroke) > CROSSING_PX or {start_of(stroke), end_of(stroke)} & graph.anchors:
            continue
        one, other = crossings[start_of(stroke)], crossings[end_of(stroke)]
        both = {key: side for key, side in (meeting[one] | meeting[other]).items() if key[0] != index}
        place = _crossing(both.values(), *stroke[len(stroke) // 2, :2].tolist())
        if len(stroke) <= ROUNDING_PX or all(
            abs(side.distance(*place)) < TOLERANCE_PX for side in both.values()
        ):
            crossings.merge(one, other)
            meeting[crossings[one]] = both
            gone.add(index)
    places = {
        node: _crossing(own.values(), *np.mean(sorted(crossings.subset(node)), axis=0).tolist())
        for node, own in meeting.items()
        if crossings[node] == node
    }

    polylines = []
    for index in sorted(set(range(len(strokes))) - gone):
        stroke, own = strokes[index], sides[index]
        bends = [
            _crossing([one, other], *stroke[(one.last + other.first) // 2, :2].tolist())
            for one, other in pairwise(own)
        ]
        polylines.append(
            np.array([places[crossings[start_of(stroke)]], *bends, places[crossings[end_of(stroke)]]])
        )
    return polylines


def straight_sides(points: Floats) -> list[_Side]:
    sides: list[_Side] = []
    stops = bends_of(points)
    for first, last in pairwise(stops):
        if sides:
            both = _side(points, sides[-1].first, last)
            if (
                np.abs(_middle(points, both.first, last) @ both[2:4] - both.offset).max()
                < TOLERANCE_PX * 0.85
            ):
                sides[-1] = both
                continue
        sides.append(_side(points, first, last))
    for index in range(len(sides) - 1, -1, -1):
        if len(sides) > 1 and _is_rounding(points, sides, index):
            del sides[index]
    return sides


def _is_rounding(points: Floats, sides: list[_Side], index: int) -> bool:
    side = sides[index]
    if index in (0, len(sides) - 1):
        rest, tip = (sides[1], points[0]) if index == 0 else (sides[-2], points[-1])
        return side.last - side.first <= CHAMFER_PX and abs(rest.distance(*tip)) < ROUNDING_PX
    if side.last - side.first > CHAMFER_PX:
        return False
    # A true step has parallel sides, which cross far away or nowhere.
    before, after = sides[index - 1], sides[index + 1]
    corner = _crossing([before, after], *points[(side.first + side.last) // 2].tolist())
    return abs(before.distance(*corner)) + abs(after.distance(*corner)) < 0.8


def _is_ring(stroke: Floats, graph: StrokeGraph) -> bool:
    return start_of(stroke) == end_of(stroke) and len(graph.at[start_of(stroke)]) == 2


def _from_a_corner(ring: Floats) -> Floats:
    """A ring that starts at its farthest point, which is a corner."""
    farthest = int(np.square(ring[:, :2] - ring[:, :2].mean(axis=0)).sum(axis=1).argmax())
    return np.vstack([ring[farthest:-1], ring[: farthest + 1]])


def bends_of(points: Floats) -> list[int]:
    """The indices that Douglas and Peucker's method keeps."""
    kept, waiting = [0], [(0, len(points) - 1)]
    while waiting:
        first, last = waiting.pop()
        run = points[first : last + 1] - points[first]
        x, y = run[-1].tolist()
        chord = math.hypot(x, y)
        strays = np.abs(run @ (y / chord, -x / chord)) if chord > 2 else np.hypot(*run.T)
        worst = int(strays.argmax())
        if strays[worst] > TOLERANCE_PX and 0 < worst < last - first:
            waiting += [(first + worst, last), (first, first + worst)]
        else:
            kept.append(last)
    return kept


def _middle(points: Floats, first: int, last: int) -> Floats:
    trim = min(ROUNDING_PX, (last - first) // 4)
    return points[first + trim : last + 1 - trim]


def _side(points: Floats, first: int, last: int) -> _Side:
    run = _middle(points, first, last)
    centre = run.sum(axis=0) / len(run)
    run = run - centre
    (xx, xy), (_, yy) = (run.T @ run).tolist()
    angle = math.atan2(2 * xy, xx - yy) / 2
    nx, ny = -math.sin(angle), math.cos(angle)
    return _Side(first, last, nx, ny, nx * float(centre[0]) + ny * float(centre[1]))


def _crossing(sides: Iterable[_Side], x: float, y: float) -> Node:
    """The point nearest to all sides, in the least squares, from a first guess."""
    xx, xy, yy, east, south = PULL, 0.0, PULL, 0.0, 0.0
    for side in sides:
        weight = min(side.last - side.first, 30) / 15  # a short side's direction is unsure
        miss = weight * side.distance(x, y)
        xx, xy, yy = xx + weight * side.nx**2, xy + weight * side.nx * side.ny, yy + weight * side.ny**2
        east, south = east - miss * side.nx, south - miss * side.ny
    determinant = xx * yy - xy * xy
    east, south = (yy * east - xy * south) / determinant, (xx * south - xy * east) / determinant
    share = FARTHEST_PX / max(math.hypot(east, south), FARTHEST_PX)
    return float(x + east * share), float(y + south * share)
