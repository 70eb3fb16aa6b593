"""Carries loose ends on to the line, the other end or the scan's edge that they were heading for."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.segmentation import SheetMaps
from bornage.tiling import Box
from bornage.vectorization.strokes import Node, StrokeGraph, end_of, start_of

NEAR_PX = 7.0
"""Any end is closed over this distance: a pen that stopped short, or a symbol on a corner."""
FAR_PX = 60.0
"""The longest gap: the width of a word or a stain across the line."""
GAP_SHARE = 0.7
"""Beyond `NEAR_PX`, a gap is at most this share of the ink that points into it."""
GHOST_PX = 200.0
FAINTEST_GHOST = 0.04
"""Bare paper stays well under this probability, so a straight run that keeps above it is no chance."""
CURL_PX = 3
"""An end may have run this far past the corner that it misses."""
HEADING_POINTS = 18
FACING = math.cos(math.radians(25))
"""Two ends are one line if each points at the other this nearly."""


@dataclass(frozen=True)
class _End:
    node: Node
    key: int
    tip: Floats
    heading: Floats
    reach_px: float
    rest: shapely.LineString | None
    """Its own stroke from a little way off, which it may come back to."""


@dataclass(frozen=True)
class _Bridge:
    """Straight legs from an end to another end, to a stroke, or else to the scan's edge."""

    cost: float
    end: _End
    path: Floats
    other: _End | None = None
    stroke: int | None = None


def close_gaps(graph: StrokeGraph, outline: shapely.Geometry, boldness: float = 1) -> list[Floats]:
    """Bridges the gaps, the shortest first, and returns the bridges."""
    ends = [_end(graph, node, boldness) for node in graph.loose_ends()]
    if not ends:
        return []
    keys = list(graph.strokes)
    lines = [shapely.LineString(np.vstack([s[:-1:3, :2], s[-1:, :2]])) for s in graph.strokes.values()]
    tree = shapely.STRtree([*lines, outline.boundary])
    options = _between_ends(ends) + [bridge for end in ends for bridge in _onto_lines(end, tree, keys)]

    closed: set[Node] = set()
    splits: dict[int, set[int]] = defaultdict(set)
    bridges = []
    for bridge in sorted(options, key=lambda bridge: bridge.cost):
        nodes = {end.node for end in (bridge.end, bridge.other) if end}
        if nodes & closed:
            continue
        closed |= nodes
        path = bridge.path
        if bridge.stroke is not None:
            target = graph.strokes[bridge.stroke][:, :2]
            splits[bridge.stroke].add(nearest := int(np.square(target - path[-1]).sum(axis=1).argmin()))
            path = np.vstack([path[:-1], target[nearest]])
        bridges.append(stroke := stroke_along(path))
        if bridge.stroke is None and bridge.other is None:
            graph.anchors.add(end_of(stroke))
    for key, places in splits.items():
        stroke = graph.remove(key)
        stops = sorted({0, *places, len(stroke) - 1})
        for first, last in pairwise(stops):
            graph.add(stroke[first : last + 1])
    for stroke in bridges:
        if start_of(stroke) != end_of(stroke):
            graph.add(stroke)
    graph.join(sorted(closed))
    return bridges


def follow_ghosts(graph: StrokeGraph, maps: SheetMaps) -> None:
    """Joins ends that face each other from afar, if a line too faint to trace runs between them."""
    ends = [
        _end(graph, node, 1)
        for node in graph.loose_ends()
        if len(graph.strokes[graph.at[node][0]]) > HEADING_POINTS
    ]
    tips, headings = (
        np.reshape(part, (-1, 2)) for part in ([end.tip for end in ends], [end.heading for end in ends])
    )
    points = shapely.points(tips)
    i, j = shapely.STRtree(points).query(points, predicate="dwithin", distance=GHOST_PX)
    gaps = tips[j] - tips[i]
    lengths = np.hypot(*gaps.T)
    facing = (i < j) & (
        np.minimum((headings[i] * gaps).sum(axis=1), -(headings[j] * gaps).sum(axis=1)) > FACING * lengths
    )
    for pair in np.flatnonzero(facing)[np.argsort(lengths[facing], kind="stable")]:
        nodes = ends[i[pair]].node, ends[j[pair]].node
        if all(map(graph.is_loose, nodes)):
            ghost = stroke_along(tips[[i[pair], j[pair]]])
            pixels = ghost[:, :2].astype(int)
            window = Box(*pixels.min(axis=0).tolist(), *pixels.max(axis=0).tolist()).grown(2)
            x, y = (pixels - window[:2]).T
            ghost[:, 2] = cv2.dilate(maps.line(window), np.ones((3, 3), np.uint8))[y, x] / 255
            if np.quantile(ghost[:, 2], 0.1) >= FAINTEST_GHOST:
                graph.add(ghost)
                graph.join(nodes)


def _end(graph: StrokeGraph, node: Node, boldness: float) -> _End:
    (key,) = graph.at[node]
    stroke = graph.leaving(node, key)
    last = stroke[2 * (len(stroke) > 8) : HEADING_POINTS, :2]  # the very tip curls
    heading = last[: len(last) // 2].mean(axis=0) - last[len(last) // 2 :].mean(axis=0)
    reach = min(max(GAP_SHARE * float(stroke[:, 2].sum()), NEAR_PX), FAR_PX)
    rest = shapely.LineString(stroke[HEADING_POINTS:, :2]) if len(stroke) > HEADING_POINTS + 1 else None
    return _End(node, key, stroke[0, :2], heading / max(np.hypot(*heading), 1e-6), reach * boldness, rest)


def _between_ends(ends: list[_End]) -> list[_Bridge]:
    """Two ends of one broken line, or the two sides of a corner that is missing."""
    tips = shapely.points([end.tip for end in ends])
    reaches, bridges = [end.reach_px + NEAR_PX for end in ends], []
    for i, j in shapely.STRtree(tips).query(tips, predicate="dwithin", distance=reaches).T.tolist():
        if i == j:
            continue
        one, other = ends[i], ends[j]
        gap = other.tip - one.tip
        length = math.hypot(*gap)
        facing = min(one.heading @ gap, -other.heading @ gap) / length
        turn = _cross(one.heading, other.heading)
        if facing > FACING or (length < NEAR_PX and facing > 0):
            bridges.append(_Bridge(length * (1.5 - facing), one, np.array([one.tip, other.tip]), other))
        elif abs(turn) > 0.5:
            ahead, behind = _cross(gap, other.heading) / turn, _cross(gap, one.heading) / turn
            if min(ahead, behind) > -CURL_PX and ahead + behind < (one.reach_px + other.reach_px) / 2:
                corner = one.tip + one.heading * ahead
                bridges.append(
                    _Bridge(abs(ahead) + abs(behind) + 2, one, np.array([one.tip, corner, other.tip]), other)
                )
    return bridges


def _onto_lines(end: _End, tree: shapely.STRtree, keys: list[int]) -> list[_Bridge]:
    """The lines straight ahead of an end, and those that it all but touches."""
    tip = shapely.Point(end.tip)
    ray = shapely.LineString(end.tip + np.outer((0.3, end.reach_px), end.heading))
    bridges = []
    for index in tree.query(ray, predicate="dwithin", distance=NEAR_PX).tolist():
        line, key = tree.geometries[index], keys[index] if index < len(keys) else None
        for hit in shapely.get_coordinates(shapely.intersection(ray, line)):
            bridges.append(_Bridge(math.dist(hit, end.tip), end, np.array([end.tip, hit]), stroke=key))
        if key == end.key:
            line = end.rest
        if line:
            path = shapely.get_coordinates(shapely.shortest_line(tip, line))
            length = math.dist(*path)
            if length < NEAR_PX and (key is None or (path[1] - path[0]) @ end.heading >= -0.1 * length):
                bridges.append(_Bridge(2 * length + 3, end, path, stroke=key))
    return bridges


def _cross(a: Floats, b: Floats) -> float:
    return float(a[0] * b[1] - a[1] * b[0])


def stroke_along(path: Floats) -> Floats:
    """A stroke with no ink in it."""
    legs = [np.linspace(a, b, int(math.dist(a, b)) + 1, endpoint=False) for a, b in pairwise(path)]
    points = np.vstack([*legs, path[-1:]])
    return np.column_stack([points, np.zeros(len(points))]).astype(np.float32)
