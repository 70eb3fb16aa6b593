"""The traced lines of a sheet as a graph that can be pruned and mended."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import compress, count
from typing import TypeAlias

import numpy as np

from bornage.arrays import Floats, Mask
from bornage.vectorization.polylines import batches, runs_of

Node: TypeAlias = tuple[float, float]
SPUR_PX = 5
"""Thinning leaves spurs of up to this length on any line."""
WEAKEST_BOUNDARY = 0.45
"""A stroke of this mean probability is a clear line, even if it closes no face."""
EYELET_PX = 30.0
"""A loop of less area is a flaw in a line."""


def start_of(stroke: Floats) -> Node:
    """Returns the node at which a stroke starts."""
    return stroke.item(0, 0), stroke.item(0, 1)


def end_of(stroke: Floats) -> Node:
    """Returns the node at which a stroke ends."""
    return stroke.item(-1, 0), stroke.item(-1, 1)


def strength_of(stroke: Floats) -> float:
    """Returns a stroke's mean line probability."""
    return float(stroke[:, 2].sum()) / len(stroke)


def strengths_of(strokes: Sequence[Floats]) -> Floats:
    """Returns the mean line probability of each stroke."""
    strengths = [np.empty(0)]
    for batch in batches(strokes):
        counts = np.array([len(stroke) for stroke in batch])
        strengths.append(np.add.reduceat(np.concatenate(batch)[:, 2], counts.cumsum() - counts) / counts)
    return np.concatenate(strengths)


def visible(strokes: Sequence[Floats]) -> list[Floats]:
    """Returns the strokes that are more than a trace of ink."""
    return list(compress(strokes, strengths_of(strokes) > WEAKEST_BOUNDARY / 2))


def stretches(stroke: Floats, kept: Mask) -> list[Floats]:
    """Returns the pieces of a stroke that are left where only some points are kept."""
    return [stroke[first:last] for first, last in runs_of(kept) if last - first > 1]


def _area(ring: Floats) -> float:
    x, y = (ring[:, :2] - ring[0, :2]).T
    return abs(float(x[:-1] @ y[1:] - x[1:] @ y[:-1])) / 2


class StrokeGraph:
    """Strokes of (x, y, probability), a pixel or so apart, that meet where their ends are equal."""

    def __init__(self, strokes: Iterable[Floats] = (), anchors: Iterable[Node] = ()) -> None:
        self.strokes: dict[int, Floats] = {}
        self.ends: dict[int, tuple[Node, Node]] = {}
        self.at: dict[Node, list[int]] = defaultdict(list)
        self.anchors = set(anchors)
        """Ends that meet something outside the graph, such as the edge of the scan, and so are not loose."""
        self._keys = count()
        for stroke in strokes:
            self.add(stroke)
        self.join(list(self.at))

    def add(self, stroke: Floats) -> int:
        """Adds a stroke, and returns its key."""
        key = next(self._keys)
        self.strokes[key] = stroke
        start, end = self.ends[key] = start_of(stroke), end_of(stroke)
        self.at[start].append(key)
        self.at[end].append(key)
        return key

    def remove(self, key: int) -> Floats:
        """Removes a stroke, and returns it."""
        for node in self.ends.pop(key):
            self.at[node].remove(key)
            if not self.at[node]:
                del self.at[node]
        return self.strokes.pop(key)

    def leaving(self, node: Node, key: int) -> Floats:
        """Returns a stroke, turned to start at one of its nodes."""
        stroke = self.strokes[key]
        return stroke if self.ends[key][0] == node else stroke[::-1]

    def join(self, nodes: Iterable[Node]) -> list[int]:
        """Makes one stroke of two wherever just two meet. Returns the keys of the new strokes."""
        joined = []
        for node in nodes:
            keys = self.at.get(node, ())
            if len(keys) == 2 and keys[0] != keys[1] and node not in self.anchors:
                first, second = (self.leaving(node, key) for key in keys)
                for key in list(keys):
                    self.remove(key)
                joined.append(self.add(np.concatenate([first[:0:-1], second])))
        return [key for key in joined if key in self.strokes]

    def is_loose(self, node: Node) -> bool:
        """Returns whether one stroke ends at a node and meets nothing there."""
        return len(self.at.get(node, ())) == 1 and node not in self.anchors

    def loose_ends(self) -> list[Node]:
        """Returns the nodes at which a stroke ends and meets nothing."""
        return [node for node, keys in self.at.items() if len(keys) == 1 and node not in self.anchors]

    def take(self, keys: Iterable[int]) -> list[Floats]:
        """Removes strokes all at once, and joins what they leave."""
        taken = [self.remove(key) for key in keys]
        self.join(node for stroke in taken for node in (start_of(stroke), end_of(stroke)))
        return taken

    def prune(self, shortest_px: float = np.inf) -> list[Floats]:
        """Removes strokes that end nowhere and are shorter than `shortest_px`, until none is left."""
        pruned, nodes = [], self.loose_ends()
        while keys := {key for node in nodes if len(self.strokes[key := self.at[node][0]]) < shortest_px}:
            freed = {node for key in keys for node in self.ends[key]}
            pruned += self.take(sorted(keys))
            nodes = list(filter(self.is_loose, freed))
        return pruned

    def tidy(self, spur_px: float) -> None:
        """Removes the spurs and eyelets that thinning leaves."""
        self.prune(spur_px)
        seen: set[int] = set()
        while True:
            new, seen = self.strokes.keys() - seen, set(self.strokes)
            if not self._untangle(new):
                return
            self.prune(spur_px)

    def _untangle(self, among: Iterable[int]) -> bool:
        """Opens the eyelets that a blot or a doubled stroke leaves, which would hide a loose end."""
        between: dict[tuple[Node, Node], list[int]] = {}
        for key in among:
            start, end = self.ends[key]
            if start == end:
                between.setdefault((start, end), []).append(key)
            elif len(both := set(self.at[start]).intersection(self.at[end])) > 1:
                between[min(start, end), max(start, end)] = sorted(both)
        needless = set()
        for (node, other), keys in between.items():
            if node == other:
                needless |= {key for key in keys if _area(self.strokes[key]) < EYELET_PX}
            else:
                best, *others = sorted(keys, key=lambda key: -strength_of(self.strokes[key]))
                there = self.leaving(node, best)
                needless |= {
                    key
                    for key in others
                    if _area(np.concatenate([there, self.leaving(node, key)[::-1]]))
                    < max(EYELET_PX, 2.5 * len(there))
                }
        return bool(self.take(sorted(needless)))
