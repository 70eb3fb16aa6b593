"""Array operations on many polylines at once. A place (x, y) is the complex number x + iy."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import TypeVar

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import depth_first_order
from scipy.spatial import KDTree

from bornage.arrays import Floats, Geometries, Ints, Mask, Places
from bornage.ingestion.pool import tile_pool

T = TypeVar("T")
R = TypeVar("R")
BATCH_POINTS = 60_000
"""The arrays of so many points stay in a core's cache."""
PIECE_STEPS = 16
"""A long stroke is searched in pieces of this length."""
FEWEST_SHARED = 5
"""Fewer tasks are done before threads would have started."""


def in_threads(work: Callable[[T], R], tasks: Sequence[T]) -> list[R]:
    """Returns the result of each task, in order. Many tasks are shared among threads."""
    if len(tasks) < FEWEST_SHARED:
        return [work(task) for task in tasks]
    with tile_pool() as pool:
        return list(pool.map(work, tasks))


def batches(strokes: Sequence[Floats]) -> list[Sequence[Floats]]:
    """Splits strokes into batches of about `BATCH_POINTS` points."""
    batch = np.cumsum([len(stroke) for stroke in strokes]) // BATCH_POINTS
    starts = np.flatnonzero(np.diff(batch, prepend=-1)).tolist()
    return [strokes[start:stop] for start, stop in pairwise([*starts, len(strokes)])]


def as_places(xy: Floats) -> Places:
    """Returns coordinates as complex numbers."""
    places = np.empty(xy.shape[:-1], complex)
    places.real, places.imag = xy[..., 0], xy[..., 1]
    return places


def as_xy(places: Places) -> Floats:
    """Returns complex numbers as coordinates."""
    return np.ascontiguousarray(places)[..., None].view(float)


def concatenated(strokes: Sequence[Floats]) -> tuple[Places, Ints, Ints]:
    """Returns the points of all strokes, and the index of each stroke's first and last."""
    counts = np.array([len(stroke) for stroke in strokes], int)
    stops = counts.cumsum()
    return as_places(np.concatenate(strokes) if len(strokes) else np.empty((0, 2))), stops - counts, stops - 1


def spans(firsts: Ints, counts: Ints, step: int = 1) -> tuple[Ints, Ints]:
    """Returns ranges of `counts` numbers from `firsts`, concatenated, and the index where each starts."""
    starts = counts.cumsum() - counts
    return np.arange(0, step * counts.sum(), step) + np.repeat(firsts - step * starts, counts), starts


def runs_of(kept: Mask) -> list[list[int]]:
    """Returns the start and stop of each run of true values."""
    runs: list[list[int]] = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2).tolist()
    return runs


def vertices_of(lines: Geometries) -> tuple[Places, Ints, Ints]:
    """Returns the vertices of all lines, and the index of each line's first and last."""
    counts = shapely.get_num_coordinates(lines)
    stops = counts.cumsum()
    return as_places(shapely.get_coordinates(lines)), stops - counts, stops - 1


def as_lines(places: Places, firsts: Ints) -> Geometries:
    """Returns the lines through concatenated points, given the index where each starts."""
    line = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(places)))
    lines: Geometries = shapely.linestrings(as_xy(places), indices=line)
    return lines


def lines_of(strokes: Sequence[Floats], step: int = 1) -> Geometries:
    """Returns a line through both ends of each stroke, and every `step`th point between them."""
    return np.concatenate([np.empty(0, object), *in_threads(partial(_lines, step), batches(strokes))])


def middles_of(strokes: Sequence[Floats]) -> Geometries:
    """Returns the middle point of each stroke."""
    middles: Geometries = shapely.points(
        np.reshape([stroke[len(stroke) // 2, :2] for stroke in strokes], (-1, 2))
    )
    return middles


def strokes_near(xy: Floats, reaches_px: Floats, strokes: Sequence[Floats]) -> Ints:
    """Returns the pairs of a point and a stroke within its reach, in the order of the points."""
    tree, parts = KDTree(xy), batches(strokes)
    found = in_threads(partial(_near, tree, reaches_px), parts)
    firsts = np.cumsum([0, *map(len, parts)])
    pairs = [np.add(own, (0, first)) for own, first in zip(found, firsts, strict=False)]
    return np.unique(np.concatenate([np.empty((0, 2), int), *pairs]), axis=0)


def _near(tree: KDTree, reaches_px: Floats, strokes: Sequence[Floats]) -> Ints:
    places, firsts, lasts = concatenated(strokes)
    counts = (lasts - firsts) // PIECE_STEPS + 1
    stroke, starts = np.repeat(np.arange(len(strokes)), counts), spans(firsts, counts, PIECE_STEPS)[0]
    steps = np.diff(places)
    steps[lasts[:-1]] = 0
    half_px = np.abs(as_xy(steps)).max() * 2**0.5 * PIECE_STEPS / 2
    middles = KDTree(as_xy(places[np.minimum(starts + PIECE_STEPS // 2, lasts[stroke])]), balanced_tree=False)
    near = tree.sparse_distance_matrix(middles, half_px + reaches_px.max(), output_type="ndarray")
    near = near[near["v"] <= half_px + reaches_px[near["i"]]]
    point, piece = near["i"], near["j"]
    index = np.minimum(starts[piece, None] + np.arange(PIECE_STEPS + 1), lasts[stroke[piece], None])
    lines = shapely.linestrings(as_xy(places[index]))
    within = shapely.dwithin(lines, shapely.points(tree.data[point]), reaches_px[point])
    return np.column_stack([point, stroke[piece]]).compress(within, axis=0)


def _lines(step: int, strokes: Sequence[Floats]) -> Geometries:
    places, firsts, lasts = concatenated(strokes)
    counts = -((firsts - lasts) // step) + 1
    kept, starts = spans(firsts, counts, step)
    kept[starts + counts - 1] = lasts
    return as_lines(places[kept], starts)


def chained(links: Ints, through: Mask) -> tuple[Ints, Mask]:
    """Walks along pairs of nodes, and on at the nodes that just two of them pass `through`.

    Link i has the ends 2i and 2i + 1. It gives the end by which each link is entered, in the order of the
    walk, and whether a chain starts there.
    """
    nodes = links.ravel()
    passing = np.flatnonzero(through[nodes])
    pairs = passing[np.argsort(nodes[passing], kind="stable")].reshape(-1, 2)
    ends = np.arange(len(nodes))
    onward = ends.copy()
    onward[pairs[:, 0]], onward[pairs[:, 1]] = pairs[:, 1], pairs[:, 0]
    # Open chains first, then rings, each from its lowest node.
    lowest = np.minimum(*nodes[pairs.T ^ 1]) >= nodes[pairs[:, 0]]
    heads = np.append(ends[onward == ends], pairs[lowest, 0])
    if not len(heads):
        return heads, np.zeros(0, bool)
    # One walk takes in all chains: it goes down a row of gates, each of which opens on a head.
    gates = len(ends) + np.arange(len(heads))
    ways = np.column_stack([np.append(ends ^ 1, heads), np.concatenate([onward, gates[1:], gates[-1:]])])
    maze = csr_array((np.ones(ways.size), ways.ravel(), np.arange(0, ways.size + 1, 2)), (len(ways),) * 2)
    walk = depth_first_order(maze, gates[0], return_predecessors=False)
    steps = np.flatnonzero(walk < len(ends))[::2]
    return walk[steps], walk[steps - 1] >= len(ends)
