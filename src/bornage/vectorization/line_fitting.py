"""Replaces traced strokes by straight sides that meet in the true corners.

Thinning rounds every corner and pulls every junction aside. So each side is fitted to the middle of
its ink, and corners and junctions are put where those sides cross.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from bornage.arrays import Floats, Geometries, Ints, Places
from bornage.vectorization.polylines import as_xy, batches, concatenated, in_threads, spans, vertices_of
from bornage.vectorization.strokes import Node, StrokeGraph, end_of, start_of

TOLERANCE_PX = 1.1
"""How far ink may stray from its side: a ruled line wavers less, a drawn bend more."""
STRAIGHT_PX = 0.85 * TOLERANCE_PX
"""Sides that keep this near to one line are one side."""
ROUNDING_PX = 3
"""The reach of thinning's distortion at a corner or junction."""


class Side(NamedTuple):
    """The line nx·x + ny·y = offset, through the points `first` to `last` of a stroke."""

    first: int
    last: int
    nx: float
    ny: float
    offset: float

    def distance(self, x: float, y: float) -> float:
        """Returns the signed distance of a point from the line."""
        return self.nx * x + self.ny * y - self.offset


def straight_sides(strokes: Sequence[Floats]) -> list[list[Side]]:
    """Returns the straight sides of each stroke, from its start to its end."""
    places, starts, ends = concatenated(strokes)
    firsts, lasts = straight_runs(places, starts, ends)
    # A run goes into the side before it if one line fits both.
    runs = np.flatnonzero(np.isin(firsts, starts)) + 1
    goes_on = np.append(False, np.append(firsts[1:] == lasts[:-1], False))
    while len(runs := runs[goes_on[runs]]):
        fitting = runs[_fitted(places, firsts[runs - 1], lasts[runs])[2] < STRAIGHT_PX]
        firsts[fitting] = firsts[fitting - 1]
        runs += 1
    whole = np.append(firsts[1:] != firsts[:-1], True)
    firsts, lasts = firsts[whole], lasts[whole]
    normals, offsets, _ = _fitted(places, firsts, lasts)
    start = starts[np.searchsorted(ends, firsts)]
    fields = firsts - start, lasts - start, normals.real, normals.imag, offsets
    sides = list(map(Side, *(field.tolist() for field in fields)))
    return [sides[a:b] for a, b in pairwise([*np.searchsorted(firsts, starts).tolist(), len(sides)])]


def straight_runs(places: Places, firsts: Ints, lasts: Ints) -> tuple[Ints, Ints]:
    """Returns the runs into which Douglas and Peucker's method cuts runs of points, in their order."""
    straight = [np.empty((2, 0), int)]
    while len(firsts):
        counts, chords = lasts - firsts + 1, places[lasts] - places[firsts]
        index, starts = spans(firsts, counts)
        offsets = places[index] - np.repeat(places[firsts], counts)
        strays = np.abs((offsets * np.repeat(np.sign(chords).conj(), counts)).imag)
        closed = np.repeat(np.abs(chords) <= 2, counts)
        strays[closed] = np.abs(offsets[closed])
        most = np.maximum.reduceat(strays, starts)
        peaks = np.flatnonzero(strays == np.repeat(most, counts))
        worst = index[peaks[np.searchsorted(peaks, starts)]]
        bent = (most > TOLERANCE_PX) & (firsts < worst) & (worst < lasts)
        straight.append(np.array([firsts[~bent], lasts[~bent]]))
        firsts, lasts = np.append(firsts[bent], worst[bent]), np.append(worst[bent], lasts[bent])
    firsts, lasts = np.sort(np.hstack(straight))
    return firsts, lasts


def _fitted(places: Places, firsts: Ints, lasts: Ints) -> tuple[Places, Floats, Floats]:
    """The normal and offset of the line through the middle of each run, and how far its points stray."""
    trims = np.minimum(ROUNDING_PX, (lasts - firsts) // 4)
    counts = lasts - firsts + 1 - 2 * trims
    index, starts = spans(firsts + trims, counts)
    points = places[index]
    centres = np.add.reduceat(points, starts) / counts
    points -= np.repeat(centres, counts)
    normals = 1j * np.exp(0.5j * np.angle(np.add.reduceat(points * points, starts)))
    strays = np.abs((points * np.repeat(normals.conj(), counts)).real)
    return normals, (centres * normals.conj()).real, np.maximum.reduceat(strays, starts)


CHAMFER_PX = 7
"""A side shorter than this may be no more than a rounded corner."""
CROSSING_PX = 8
"""Junctions this close are one crossing that thinning split, if all their sides pass through one point."""
PULL = 0.02
"""The weight of a traced node against its sides: it decides only where those are nearly parallel."""
FARTHEST_PX = 6.0
"""A corner is never moved farther from where it was traced."""


def fit(graph: StrokeGraph) -> Geometries:
    """Returns one fitted line for each stroke. Those that met still meet."""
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
    owners = np.repeat(np.arange(len(counts)), np.array(counts, int))
    # A hedge or a letter that touches a ruled line cuts it into sides that turn out to be in line.
    lines: Geometries = shapely.simplify(
        shapely.linestrings(np.reshape(corners, (-1, 2)), indices=owners), STRAIGHT_PX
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


OVERSHOOT_PX = 0.3
"""A line is drawn this far past the one that it must meet, so that rounding leaves no gap."""


def linework(strokes: StrokeGraph, outline: shapely.Geometry) -> list[shapely.LineString]:
    """Returns the fitted strokes. Those that end on the outline are drawn on across it."""
    lines = fit(strokes)
    corners, firsts, lasts = vertices_of(lines)
    places, counts = np.unique(corners[np.append(firsts, lasts)], return_counts=True)
    tips = shapely.points(as_xy(places[counts == 1]))
    anchors = shapely.STRtree(shapely.points(np.reshape(sorted(strokes.anchors), (-1, 2))))
    anchored = tips[np.unique(anchors.query(tips, predicate="dwithin", distance=FARTHEST_PX + 1)[0])]
    return [*lines[shapely.length(lines) > 0], *links_to_outline(anchored, outline)]


def links_to_outline(points: Geometries, outline: shapely.Geometry) -> list[shapely.LineString]:
    """Returns the shortest line across the outline from each of the points that lie just inside it."""
    shapely.prepare([outline, rim := outline.boundary])
    near = points[shapely.dwithin(rim, points, FARTHEST_PX + 1)]
    reaches = shapely.shortest_line(near[shapely.contains(outline, near)], rim)
    return list(map(overshooting, shapely.get_coordinates(reaches).reshape(-1, 2, 2)))


def overshooting(points: Floats) -> shapely.LineString:
    """Returns the line through some points, drawn a little past both its ends."""
    outwards = points[[0, -1]] - points[[1, -2]]
    tips = points[[0, -1]] + outwards / np.maximum(np.hypot(*outwards.T), 1e-12)[:, None] * OVERSHOOT_PX
    return shapely.LineString([tips[0], *points, tips[1]])
