"""Carries loose ends on to the line, the other end or the scan's edge that they were heading for."""

import math
from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Places
from bornage.vectorization.line_fitting import straight_runs
from bornage.vectorization.polylines import as_places, as_xy, concatenated, lines_of
from bornage.vectorization.strokes import Node, StrokeGraph, end_of, start_of, strengths_of

NEAR_PX = 7.0
"""Any end is closed over this distance: a pen that stopped short, or a symbol on a corner."""
FAR_PX = 60.0
"""The longest gap: the width of a word or a stain across the line."""
GAP_SHARE = 0.7
"""Beyond `NEAR_PX`, a gap is at most this share of the ink that points into it."""
RULED_PX = 20
"""A side this long was ruled. A shorter tail beyond it may have strayed into a letter or a blot."""
CURL_PX = 3
"""An end may have run this far past the corner that it misses."""
HEADING_POINTS = 18
FACING = math.cos(math.radians(25))
"""Two ends are one line if each points at the other this nearly."""
COLLINEAR = math.cos(math.radians(5))
"""Ends that point at each other this nearly may meet half way, each going as far as it reaches."""


@dataclass(frozen=True)
class _Ends:
    nodes: list[Node]
    strokes: list[Floats]
    """Each turned to start at its end."""
    tips: Places
    headings: Places
    reaches_px: Floats


class _Bridge(NamedTuple):
    """Straight legs from an end to another end, to a stroke, or else to the scan's edge."""

    cost: float
    nodes: set[Node]
    path: Floats
    stroke: int | None = None


def close_gaps(graph: StrokeGraph, outline: shapely.Geometry, boldness: float = 1) -> list[Floats]:
    """Bridges the gaps, the shortest first, and returns the bridges."""
    if not (loose := graph.loose_ends()):
        return []
    ends = _ends(graph, loose, boldness)
    tree = shapely.STRtree(np.append(lines_of(list(graph.strokes.values()), 3), outline.boundary))
    options = _between_ends(ends, tree if boldness > 1 else None) + _onto_lines(ends, graph, tree)

    closed: set[Node] = set()
    splits: dict[int, set[int]] = defaultdict(set)
    bridges = []
    for bridge in sorted(options, key=lambda bridge: bridge.cost):
        if bridge.nodes & closed:
            continue
        closed |= bridge.nodes
        path = bridge.path
        if bridge.stroke is not None:
            target = graph.strokes[bridge.stroke][:, :2]
            splits[bridge.stroke].add(nearest := int(np.square(target - path[-1]).sum(axis=1).argmin()))
            path = np.vstack([path[:-1], target[nearest]])
        bridges.append(stroke := stroke_along(path))
        if bridge.stroke is None and len(bridge.nodes) == 1:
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


def cut_tails(strokes: StrokeGraph) -> None:
    """Cuts each loose end back to its ruled part, so that it points where its line was going."""
    # A stroke that is loose at both ends has its second tail measured once the first is off.
    for nodes in _first_and_second_ends(strokes):
        nodes = [node for node in nodes if strokes.is_loose(node)]
        heads = [strokes.leaving(node, strokes.at[node][0]) for node in nodes]
        places, starts, ends = concatenated([head[: 4 * RULED_PX] for head in heads])
        firsts, lasts = straight_runs(places, starts, ends)
        ruled = np.append(firsts[lasts - firsts >= RULED_PX], len(places))
        tails = np.minimum(ruled[np.searchsorted(ruled, starts)], ends)
        for node, head, tail in zip(nodes, heads, ((tails - starts) * (tails < ends)).tolist(), strict=True):
            if 0 < tail < RULED_PX * 1.5:
                strokes.remove(strokes.at[node][0])
                strokes.add(head[tail:])


def _first_and_second_ends(strokes: StrokeGraph) -> tuple[list[Node], list[Node]]:
    of_stroke: dict[int, list[Node]] = {}
    for node in strokes.loose_ends():
        of_stroke.setdefault(strokes.at[node][0], []).append(node)
    return [nodes[0] for nodes in of_stroke.values()], [
        node for _, *more in of_stroke.values() for node in more
    ]


def _ends(graph: StrokeGraph, nodes: list[Node], boldness: float) -> _Ends:
    strokes = [graph.leaving(node, graph.at[node][0]) for node in nodes]
    lengths = np.array([len(stroke) for stroke in strokes])
    places, firsts, lasts = concatenated([stroke[:HEADING_POINTS] for stroke in strokes])
    near = firsts + 2 * (lengths > 8)  # the very tip curls
    far = (near + lasts + 1) // 2
    sums = np.add.reduceat(places, np.column_stack([firsts, near, far]).ravel()).reshape(-1, 3)
    headings = sums[:, 1] / (far - near) - sums[:, 2] / (lasts + 1 - far)
    reaches = (GAP_SHARE * strengths_of(strokes) ** 0.5 * lengths).clip(NEAR_PX, FAR_PX) * boldness
    return _Ends(nodes, strokes, places[firsts], headings / np.abs(headings).clip(1e-6), reaches)


def _between_ends(ends: _Ends, barriers: shapely.STRtree | None) -> list[_Bridge]:
    """Two ends of one broken line, or the two sides of a corner that is missing."""
    points = shapely.points(as_xy(ends.tips))
    pairs = shapely.STRtree(points).query(points, "dwithin", 2 * ends.reaches_px + NEAR_PX)
    pairs = pairs[:, pairs[0] != pairs[1]]
    (tips, other_tips), (one, other) = ends.tips[pairs], ends.headings[pairs]
    gaps = other_tips - tips
    lengths = np.abs(gaps)
    facing = np.minimum((gaps * one.conj()).real, -(gaps * other.conj()).real) / lengths
    straight = (facing > FACING) | ((lengths < NEAR_PX) & (facing > 0))
    near = lengths <= ends.reaches_px[pairs[0]] + NEAR_PX
    straight &= near | ((facing > COLLINEAR) & (lengths < ends.reaches_px[pairs].sum(axis=0)))
    turns = (one.conj() * other).imag
    turned = near & (np.abs(turns) > 0.5)
    ahead, behind = ((gaps.conj() * way).imag / np.where(turned, turns, 1) for way in (other, one))
    turned &= (np.minimum(ahead, behind) > -CURL_PX) & (ahead + behind < ends.reaches_px[pairs].mean(axis=0))
    costs = np.where(straight, lengths * (1.5 - facing), np.abs(ahead) + np.abs(behind) + 2)
    paths = as_xy(np.column_stack([tips, tips + one * ahead, other_tips]))
    chosen = np.flatnonzero(straight | turned)
    if barriers:
        paths[straight, 1] = paths[straight, ::2].mean(axis=1)
        chosen = np.delete(chosen, barriers.query(shapely.linestrings(paths[chosen]), "crosses")[0])
    return [
        _Bridge(costs.item(i), {ends.nodes[end] for end in pairs[:, i]}, paths[i, :: 2 if straight[i] else 1])
        for i in chosen.tolist()
    ]


def _onto_lines(ends: _Ends, graph: StrokeGraph, tree: shapely.STRtree) -> list[_Bridge]:
    """The lines straight ahead of each end, and those that it all but touches."""
    keys = [*graph.strokes, None]

    def bridges(costs: Floats, end: Ints, line: Ints, places: Places) -> list[_Bridge]:
        paths = as_xy(np.column_stack([ends.tips[end], places]))
        each = zip(costs.tolist(), end.tolist(), paths, line.tolist(), strict=True)
        return [_Bridge(cost, {ends.nodes[own]}, path, keys[target]) for cost, own, path, target in each]

    along = np.column_stack([np.full(len(ends.tips), 0.3), ends.reaches_px])
    rays = shapely.linestrings(as_xy(ends.tips[:, None] + along * ends.headings[:, None]))
    end, line = tree.query(rays, "intersects")
    xy, pair = shapely.get_coordinates(
        shapely.intersection(rays[end], tree.geometries[line]), return_index=True
    )
    ahead = bridges(np.abs(as_places(xy) - ends.tips[end[pair]]), end[pair], line[pair], as_places(xy))

    tips = shapely.points(as_xy(ends.tips))
    end, line = tree.query(tips, "dwithin", NEAR_PX)
    own = np.array([graph.at[node][0] for node in ends.nodes])[end] == np.array(keys)[line]
    targets = np.where(own, _rests(ends.strokes)[end], tree.geometries[line])
    xy, pair = shapely.get_coordinates(shapely.shortest_line(tips[end], targets), return_index=True)
    end, line, places = end[pair[1::2]], line[pair[1::2]], as_places(xy[1::2])
    steps = places - ends.tips[end]
    lengths, forwards = np.abs(steps), (steps * ends.headings[end].conj()).real
    near = (lengths < NEAR_PX) & ((line == len(graph.strokes)) | (forwards >= -0.1 * lengths))
    return ahead + bridges(2 * lengths[near] + 3, end[near], line[near], places[near])


def _rests(strokes: list[Floats]) -> Geometries:
    """Each long stroke from a little way off its end, which may come back to it."""
    long = [index for index, stroke in enumerate(strokes) if len(stroke) > HEADING_POINTS + 1]
    rests = np.empty(len(strokes), object)
    rests[long] = lines_of([strokes[index][HEADING_POINTS:] for index in long])
    return rests


def stroke_along(path: Floats) -> Floats:
    """Returns a stroke with no ink in it, along straight legs."""
    legs = []
    for a, b in pairwise(path):
        steps = int(math.dist(a, b)) + 1
        legs.append(a + np.arange(steps)[:, None] * ((b - a) / steps))
    points = np.concatenate([*legs, path[-1:]])
    return np.concatenate([points, np.zeros((len(points), 1))], axis=1, dtype=np.float32)
