"""Reduces lines and points to what a search compares: straight sides, corners and their invariants.

Places are complex numbers in a plane whose y runs counter-clockwise of x, so a similarity is `a * z + b`.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree

from bornage.arrays import Floats, Geometries, Ints

Places = NDArray[np.complex128]
Pairs = tuple[Ints, Ints, Floats]
"""The first and the second place of each pair, and its four invariants in units of a bin."""

STRAIGHT_RAD = 0.15
"""Lines that meet within this angle of straight continue each other."""
CORNER_RAD = 0.3
"""A shallower bend is no corner, since two surveys of one curve put their vertices at different places."""
BINS = 64
"""Each invariant has this many bins. For an angle that is 0.1 rad, twice the error of an old survey."""
QUAD_BIN = 0.06
"""The side of a bin for the place of a point in a quad, as a share of the quad's diameter."""
CORNER_LEVELS = (1.0, 0.4, 0.15, 0.05)
"""Corners are paired again among these shares with the longest arms, which reach past a dense village."""
BATCH = 200_000
"""Pairs are made so many at a time, to bound the memory."""


def as_places(xy: Floats) -> Places:
    """Return rows of x and y as complex numbers."""
    return np.asarray(xy[..., 0] + 1j * xy[..., 1])


def as_xy(places: Places) -> Floats:
    """Return complex numbers as rows of x and y."""
    return np.stack([places.real, places.imag], axis=-1)


def kd_tree(rows: Floats) -> KDTree:
    """Return a k-d tree that is quick to build, as most are asked only a few times."""
    return KDTree(rows, balanced_tree=False, compact_nodes=False)


@dataclass(frozen=True, eq=False)
class Features:
    """These are the straight sides of a drawing, or else its points, which are sides with no length."""

    starts: Places
    ends: Places

    @classmethod
    def of_points(cls, xy: Floats) -> "Features":
        """Return the features of points, each once."""
        places = np.unique(as_places(xy))
        return cls(places, places)

    @classmethod
    def of_lines(cls, shapes: Geometries, tolerance: float) -> "Features":
        """Return the sides of lines and of the rings of polygons, simplified, and each once."""
        parts = shapely.get_parts(shapes)
        is_area = shapely.get_dimensions(parts) == 2
        lines = np.concatenate([parts[~is_area], shapely.get_rings(parts[is_area])])
        simple = shapely.simplify(lines, tolerance, preserve_topology=False)
        xy, line = shapely.get_coordinates(simple, return_index=True)
        places = as_places(xy)
        is_side = (line[1:] == line[:-1]) & (places[1:] != places[:-1])
        starts, ends = np.sort(np.stack([places[:-1][is_side], places[1:][is_side]]), axis=0)
        once = np.unique(starts + ends * math.pi, return_index=True)[1]
        return cls(starts[once], ends[once])

    @classmethod
    def of_edges(cls, edges: Geometries, tolerance: float) -> "Features":
        """Return the sides of a planar graph's edges. A side runs straight on through junctions."""
        pieces = cls.of_lines(edges, tolerance)
        tips = np.concatenate([pieces.starts, pieces.ends])
        ways = np.concatenate([pieces.directions, -pieces.directions])
        first, second = _sharing_a_place(tips)
        is_straight = np.abs(np.angle(-ways[first] / ways[second])) < STRAIGHT_RAD
        # Tips are set apart by a hair, but for those that continue each other, which alone then merge.
        hairs = np.arange(len(tips))
        hairs[second[is_straight]] = hairs[first[is_straight]]
        apart = as_xy(tips + hairs * (tolerance * 1e-3 / max(1, len(tips)))).reshape(2, -1, 2)
        strokes = shapely.line_merge(shapely.multilinestrings(shapely.linestrings(apart.transpose(1, 0, 2))))
        sides = cls.of_lines(np.array([strokes]), tolerance)
        if not len(sides):
            return sides
        nearest = kd_tree(as_xy(tips)).query
        return cls(tips[nearest(as_xy(sides.starts))[1]], tips[nearest(as_xy(sides.ends))[1]])._with_length()

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Ints | NDArray[np.bool_]) -> "Features":
        return Features(self.starts[chosen], self.ends[chosen])

    def __add__(self, other: "Features") -> "Features":
        return Features.joined([self, other])

    @classmethod
    def joined(cls, parts: Sequence["Features"]) -> "Features":
        """Return the features of several drawings in one plane."""
        return cls(
            np.concatenate([part.starts for part in parts]), np.concatenate([part.ends for part in parts])
        )

    @property
    def lines(self) -> Geometries:
        """The sides as line strings."""
        return np.asarray(shapely.linestrings(as_xy(np.column_stack([self.starts, self.ends]))))

    def clipped(self, centre: complex, radius: float) -> "Features":
        """Return what lies within a disc."""
        if self.are_points:
            return self[np.abs(self.starts - centre) < radius]
        seen = (centre - self.starts) * self.directions.conj()
        half = np.sqrt(np.maximum(radius**2 - seen.imag**2, 0))
        starts, ends = (
            self.starts + np.clip([seen.real - half, seen.real + half], 0, self.lengths) * self.directions
        )
        return Features(starts, ends)._with_length()

    def _with_length(self) -> "Features":
        return self[self.lengths > 0]

    @cached_property
    def lengths(self) -> Floats:
        """The length of each side."""
        return np.abs(self.ends - self.starts)

    @cached_property
    def are_points(self) -> bool:
        """Whether these are points, which have no direction."""
        return not self.lengths.any()

    @cached_property
    def directions(self) -> Places:
        """The unit step along each side, or 0 for a point."""
        return (self.ends - self.starts) / np.where(self.lengths > 0, self.lengths, 1)

    @cached_property
    def spacing(self) -> float:
        """The typical length of a side, or the typical distance from a point to its nearest few."""
        if not len(self):
            return 1.0
        if self.are_points:
            xy = as_xy(self.starts)
            return float(np.median(kd_tree(xy).query(xy[:: 1 + len(xy) // 5000], [min(4, len(xy))])[0]))
        return float(np.quantile(self.lengths, 0.5, weights=np.sqrt(self.lengths), method="inverted_cdf"))

    def samples(self, step: float) -> tuple[Places, Ints]:
        """Return places along the sides, at most `step` apart, and the side of each."""
        counts = np.maximum(1, np.ceil(self.lengths / step)).astype(int)
        side = np.repeat(np.arange(len(self)), counts)
        shares = (ranks_in_runs(counts) + 0.5) / counts[side]
        return self.starts[side] + (self.ends - self.starts)[side] * shares, side

    @cached_property
    def corners(self) -> "Corners":
        """Each wedge of under 180° between two sides that meet. Points are corners with no arms."""
        if self.are_points:
            return Corners(self.starts, np.zeros((len(self), 2)), self.lengths)
        tips = np.concatenate([self.starts, self.ends])
        arms = np.concatenate([self.ends - self.starts, self.starts - self.ends])
        tips, arms = (np.concatenate(both) for both in zip((tips, arms), self._arms_at_tees(), strict=True))
        first, second = _sharing_a_place(tips)
        turn = np.angle(arms[second] / arms[first])
        # Neighbouring polygons repeat an arm, at different lengths. The longest stands for all.
        is_repeat = np.zeros(len(tips), bool)
        shorter = np.where(np.abs(arms[first]) < np.abs(arms[second]), first, second)
        is_repeat[shorter[np.abs(turn) < STRAIGHT_RAD]] = True
        is_wedge = np.abs(np.abs(turn) - math.pi / 2) < math.pi / 2 - CORNER_RAD
        kept = is_wedge & ~is_repeat[first] & ~is_repeat[second]
        wedges = np.where((turn > 0)[kept], [first[kept], second[kept]], [second[kept], first[kept]]).T
        return Corners(tips[wedges[:, 0]], np.angle(arms[wedges]), np.abs(arms[wedges]).min(axis=1))

    def _arms_at_tees(self) -> tuple[Places, Places]:
        """Return the two arms of each side on whose middle another side ends, and where they start."""
        tips = np.unique(np.concatenate([self.starts, self.ends]))
        if len(self) > TEE_SIDES:
            return tips[:0], tips[:0]
        reach = TEE_SHARE * self.spacing
        tip, side = shapely.STRtree(self.lines).query(shapely.points(as_xy(tips)), "dwithin", reach)
        arms = np.stack([self.starts[side], self.ends[side]]) - tips[tip]
        is_tee = np.abs(arms).min(axis=0) > 3 * reach
        return np.tile(tips[tip][is_tee], 2), arms[:, is_tee].ravel()

    def pairs(self, count: int) -> Iterator[Pairs]:
        """Yield batches of about `count` pairs of nearby corners in all, with their invariants."""
        return _quad_pairs(self.starts, count) if self.are_points else _corner_pairs(self.corners, count)


TEE_SIDES = 100_000
"""So many sides come from polygons, whose rings have their corners at each junction anyway."""
TEE_SHARE = 0.03
"""A side that ends within this share of the typical length from another one meets it."""


@dataclass(frozen=True)
class Corners:
    """These are the corners of a drawing. Several may share a place, as at a junction."""

    places: Places
    arms_rad: Floats
    """The directions of the two arms, of which the second lies counter-clockwise of the first."""
    lengths: Floats
    """The length of the shorter arm."""


def ranks_in_runs(counts: Ints) -> Ints:
    """Return 0, 1, 2 and so on anew for each of consecutive runs of these lengths."""
    return np.asarray(np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts))


def _sharing_a_place(places: Places) -> tuple[Ints, Ints]:
    """Return all pairs of indices whose places are equal."""
    order = np.argsort(places, kind="stable")
    ordered = places[order]
    pairs = [np.empty((2, 0), int)]
    for gap in range(1, 12):
        at = np.flatnonzero(ordered[gap:] == ordered[:-gap])
        pairs.append(order[np.stack([at, at + gap])])
    first, second = np.concatenate(pairs, axis=1)
    return first, second


def _nearest(places: Places, count: int) -> Iterator[tuple[Ints, Floats, Ints]]:
    """Yield batches of indices, with the distances and indices of their `count` nearest places."""
    xy = as_xy(places)
    tree, step = kd_tree(xy), max(1, BATCH // count)
    for start in range(0, len(xy), step):
        own = np.arange(start, min(start + step, len(xy)))
        distances, near = tree.query(xy[own], list(range(1, count + 1)))
        yield own, distances, near


def _corner_pairs(corners: Corners, count: int) -> Iterator[Pairs]:
    """Yield pairs whose invariants are the directions of their four arms from the line between them."""
    longest = np.argsort(-corners.lengths, kind="stable")
    for share in CORNER_LEVELS:
        chosen = np.sort(longest[: round(share * len(longest))])
        if len(chosen) < 2:
            return
        neighbours = int(np.clip(0.5 * count / (len(longest) * share**0.7), 4, min(64, len(chosen))))
        reaches = np.zeros(len(chosen))
        for own, distances, near in _nearest(corners.places[chosen], neighbours):
            reaches[own] = distances[:, -1]
            is_new = (distances > 0) & ((near > own[:, None]) | (distances > reaches[near]))
            first, second = chosen[np.broadcast_to(own[:, None], near.shape)[is_new]], chosen[near[is_new]]
            between = np.angle(corners.places[second] - corners.places[first])
            arms = np.hstack([corners.arms_rad[first], corners.arms_rad[second] + math.pi])
            yield first, second, (arms - between[:, None]) * (BINS / math.tau)
        if neighbours == len(chosen):
            return


def _quad_pairs(places: Places, count: int) -> Iterator[Pairs]:
    """Yield the quads among all points, and among those that are left as crowds are thinned out."""
    chosen = np.arange(len(places))
    for _ in CORNER_LEVELS:
        if len(chosen) < 4:
            return
        for first, second, invariants in _quads(places[chosen], count * len(chosen) // (2 * len(places))):
            yield chosen[first], chosen[second], invariants
        xy = as_xy(places[chosen])
        room = kd_tree(xy).query(xy, [2, 3])[0].sum(axis=1)
        chosen = chosen[room > np.median(room)]


def _quads(places: Places, count: int) -> Iterator[Pairs]:
    """Yield quads as their two farthest points. The invariants are the other two's places between them."""
    sizes = [size for size in range(4, 15) if size == 4 or math.comb(size, 3) * len(places) <= count]
    size = min(sizes[-1], len(places) - 1)
    choices = np.array([(0, *others) for others in combinations(range(1, size + 1), 3)])
    orders = np.array(
        [(*ends, *(k for k in range(4) if k not in ends)) for ends in combinations(range(4), 2)]
    )
    for _, _, near in _nearest(places, size + 1):
        for rows in np.array_split(near, 1 + len(near) * len(choices) // BATCH):
            quads = rows[:, choices].reshape(-1, 4)
            spans = np.abs(places[quads][:, orders[:, 0]] - places[quads][:, orders[:, 1]])
            quads = np.take_along_axis(quads, orders[spans.argmax(axis=1)], axis=1)
            first, second, *others = places[quads].T
            inner = np.sort(
                (np.column_stack(others) - (first + second)[:, None] / 2) / (second - first)[:, None]
            )
            yield quads[:, 0], quads[:, 1], as_xy(inner).reshape(-1, 4) / QUAD_BIN
