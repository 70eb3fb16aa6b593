"""The straight sides of faces, as rows of one array. Points are complex numbers."""

from typing import TypeAlias

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.vectorization import NOTHING
from bornage.vectorization.polylines import as_xy

Points: TypeAlias = NDArray[np.complex128]
Segments: TypeAlias = NDArray[np.void]
"""Each runs from `a` to `b` with its `face` on the left. One that is `delivered` is in the result."""
SEGMENT = np.dtype(
    [("a", complex), ("b", complex), ("face", int), ("ink", int), ("score", float), ("hook", float),
     ("delivered", bool)]
)  # fmt: skip
ON_LINE = 0.01
"""A place is on a line within this share of the sheets' accuracy, which is more than any rounding."""
PARALLEL = 0.85
"""The cosine of the widest angle between two tracings of one line."""


def along(lines: Geometries, faces: Ints | None = None) -> Segments:
    """Return the segments of lines, with no ink. Their `face` is their line's in `faces`, or its index."""
    xy, line = shapely.get_coordinates(lines, return_index=True)
    points = xy.view(complex).ravel()
    starts = np.flatnonzero((line[:-1] == line[1:]) & (points[:-1] != points[1:]))
    segments = np.zeros(len(starts), SEGMENT)
    segments["a"], segments["b"], segments["ink"] = points[starts], points[starts + 1], NOTHING
    segments["face"] = line[starts] if faces is None else faces[line[starts]]
    return segments


def around(faces: Geometries) -> Segments:
    """Return the sides of polygons, each with its polygon on the left."""
    return along(*shapely.get_rings(shapely.orient_polygons(faces), return_index=True))


def turned(segments: Segments) -> Segments:
    """Return the segments with their ends swapped."""
    back = segments.copy()
    back["a"], back["b"] = segments["b"], segments["a"]
    return back


def middles(segments: Segments) -> Points:
    """Return the middle of each segment."""
    return np.asarray((segments["a"] + segments["b"]) / 2)


def centred(segments: Segments, points: Points) -> Segments:
    """Return each segment moved so that its middle lies on its point."""
    moved, shift = segments.copy(), points - middles(segments)
    moved["a"] += shift
    moved["b"] += shift
    return moved


def feet(points: Points, segments: Segments) -> Points:
    """Return the nearest place on each segment to its point."""
    step = segments["b"] - segments["a"]
    return np.asarray(segments["a"] + step * ((points - segments["a"]) / step).real.clip(0, 1))


def find(segments: Segments, among: Segments) -> Ints:
    """Return for each segment the index of the one with the same start and end, or `NOTHING`."""
    starts, ends = (pd.factorize(np.append(among[end], segments[end]))[0] for end in "ab")
    codes = pd.factorize(starts * len(ends) + ends)[0]
    known = np.full(len(codes), NOTHING)
    known[codes[: len(among)]] = np.arange(len(among))
    return np.asarray(known[codes[len(among) :]])


def faces_at(index: Ints, segments: Segments) -> Ints:
    """Return the `face` of the segments at some indices, and `NOTHING` for that index."""
    return np.append(segments["face"], NOTHING)[index]


def lengths(segments: Segments) -> Floats:
    """Return the length of each segment."""
    return np.asarray(np.abs(segments["b"] - segments["a"]))


def as_lines(segments: Segments) -> Geometries:
    """Return the segments as shapely lines."""
    lines: Geometries = shapely.linestrings(as_xy(np.column_stack([segments["a"], segments["b"]])))
    return lines


def firsts(keys: Ints, merits: Floats) -> Ints:
    """Return for each distinct key the index of its entry with the highest merit."""
    order = np.lexsort((-merits, keys))
    return order[np.unique(keys[order], return_index=True)[1]]


def drawn_beside(segments: Segments, sources: Segments, reach: float, *, any_way: Mask | None = None) -> Ints:
    """Return for each segment the nearest inked source of its `face` that runs beside it, or `NOTHING`."""
    found = np.full(len(segments), NOTHING)
    if not len(segments):
        return found
    inked = np.flatnonzero((sources["ink"] != NOTHING) & np.isin(sources["face"], segments["face"]))
    centres, lines = shapely.points(as_xy(middles(segments))), as_lines(sources[inked])
    one, other = shapely.STRtree(lines).query(centres, "dwithin", reach)
    own, source = segments[one], sources[inked[other]]
    turn = (own["b"] - own["a"]) / (source["b"] - source["a"])
    parallel = turn.real > PARALLEL * np.abs(turn)
    fits = (own["face"] == source["face"]) & (parallel if any_way is None else parallel | any_way[one])
    one, other = one[fits], other[fits]
    nearest = firsts(one, -shapely.distance(centres[one], lines[other]))
    found[one[nearest]] = inked[other[nearest]]
    return found


def take_ink(segments: Segments, sources: Segments, index: Ints) -> None:
    """Give each segment the ink, score, hook and state of its source, if it has one."""
    known = index != NOTHING
    for field in ("ink", "score", "hook", "delivered"):
        segments[field][known] = sources[field][index[known]]
