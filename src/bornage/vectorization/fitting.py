"""Replaces traced strokes by straight sides that meet in the true corners.

Thinning rounds every corner and pulls every junction aside. So each side is fitted to the middle of
its ink, and corners and junctions are put where those sides cross.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, pairwise

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from bornage.arrays import Floats, Geometries
from bornage.vectorization.bulk import batches, in_threads
from bornage.vectorization.sides import ROUNDING_PX, TOLERANCE_PX, Side, straight_sides
from bornage.vectorization.strokes import Node, StrokeGraph, end_of, start_of

CHAMFER_PX = 7
"""A side shorter than this may be no more than a rounded corner."""
CROSSING_PX = 8
"""Junctions this close are one crossing that thinning split, if all their sides pass through one point."""
PULL = 0.02
"""The weight of a traced node against its sides: it decides only where those are nearly parallel."""
FARTHEST_PX = 6.0
"""A corner is never moved farther from where it was traced."""


def fit(graph: StrokeGraph) -> Geometries:
    """One line for each stroke. Those that met still meet."""
    strokes, ends = list(graph.strokes.values()), list(graph.ends.values())
    for index, (start, end) in enumerate(ends):
        if start == end and len(graph.at[start]) == 2:
            strokes[index] = ring = _from_a_corner(strokes[index])
            ends[index] = start_of(ring), end_of(ring)
    sides = list(chain(*in_threads(straight_sides, batches(strokes))))
    for stroke, own in zip(strokes, sides, strict=True):
        for index in range(len(own) - 1, -1, -1):
            if len(own) > 1 and _is_rounding(stroke, own, index):
                del own[index]
    places, gone = _junctions(strokes, ends, sides, graph.anchors)

    corners: list[Node] = []
    counts = []
    for index, (stroke, (start, end), own) in enumerate(zip(strokes, ends, sides, strict=True)):
        if index not in gone:
            bends = [_crossing(pair, *_point(stroke, pair[0].last, pair[1].first)) for pair in pairwise(own)]
            corners += [places[start], *bends, places[end]]
            counts.append(len(bends) + 2)
    lines: Geometries = shapely.linestrings(
        np.reshape(corners, (-1, 2)), indices=np.repeat(np.arange(len(counts)), np.array(counts, int))
    )
    return lines


def _junctions(
    strokes: list[Floats], ends: list[tuple[Node, Node]], sides: list[list[Side]], anchors: set[Node]
) -> tuple[dict[Node, Node], set[int]]:
    """Where each node truly lies, and the strokes that only join two nodes of one crossing."""
    meeting: dict[Node, dict[tuple[int, int], Side]] = defaultdict(dict)
    for index, ((start, end), own) in enumerate(zip(ends, sides, strict=True)):
        meeting[start][index, 0], meeting[end][index, 1] = own[0], own[-1]
    places = {node: _crossing(own.values(), *node) for node, own in meeting.items()}

    short = [(len(stroke), index) for index, stroke in enumerate(strokes) if len(stroke) <= CROSSING_PX]
    crossings, gone = DisjointSet(node for _, index in short for node in ends[index]), set()
    for length, index in sorted(short):
        if not anchors.isdisjoint(ends[index]):
            continue
        one, other = (crossings[node] for node in ends[index])
        both = {key: side for key, side in (meeting[one] | meeting[other]).items() if key[0] != index}
        place = _crossing(both.values(), *_point(strokes[index], 0, length))
        if length <= ROUNDING_PX or all(abs(side.distance(*place)) < TOLERANCE_PX for side in both.values()):
            crossings.merge(one, other)
            meeting[crossings[one]] = both
            gone.add(index)
    for root in {crossings[ends[index][0]] for index in gone}:
        nodes = sorted(crossings.subset(root))
        middle = (sum(each) / len(nodes) for each in zip(*nodes, strict=True))
        places |= dict.fromkeys(nodes, _crossing(meeting[root].values(), *middle))
    return places, gone


def _point(stroke: Floats, first: int, last: int) -> Node:
    """Midway between two points of a stroke."""
    return stroke.item((first + last) // 2, 0), stroke.item((first + last) // 2, 1)


def _is_rounding(stroke: Floats, sides: list[Side], index: int) -> bool:
    side = sides[index]
    if side.last - side.first > CHAMFER_PX:
        return False
    if index in (0, len(sides) - 1):
        rest, tip = (sides[1], start_of(stroke)) if index == 0 else (sides[-2], end_of(stroke))
        return abs(rest.distance(*tip)) < ROUNDING_PX
    # A true step has parallel sides, which cross far away or nowhere.
    before, after = sides[index - 1], sides[index + 1]
    corner = _crossing([before, after], *_point(stroke, side.first, side.last))
    return abs(before.distance(*corner)) + abs(after.distance(*corner)) < 0.8


def _from_a_corner(ring: Floats) -> Floats:
    """A ring that starts at its farthest point, which is a corner."""
    farthest = int(np.square(ring[:, :2] - ring[:, :2].mean(axis=0)).sum(axis=1).argmax())
    return np.vstack([ring[farthest:-1], ring[: farthest + 1]])


def _crossing(sides: Iterable[Side], x: float, y: float) -> Node:
    """The point nearest to all sides, in the least squares, from a first guess."""
    xx, xy, yy, east, south = PULL, 0.0, PULL, 0.0, 0.0
    for first, last, nx, ny, offset in sides:
        weight = min(last - first, 30) / 15  # a short side's direction is unsure
        miss = weight * (nx * x + ny * y - offset)
        xx, xy, yy = xx + weight * nx * nx, xy + weight * nx * ny, yy + weight * ny * ny
        east, south = east - miss * nx, south - miss * ny
    determinant = xx * yy - xy * xy
    east, south = (yy * east - xy * south) / determinant, (xx * south - xy * east) / determinant
    share = FARTHEST_PX / max(math.hypot(east, south), FARTHEST_PX)
    return x + east * share, y + south * share
