"""Traces the ridges of the line probability into strokes, one window at a time.

It is Zhang and Suen's method, with Lü and Wang's care for diagonals. It looks only at the inked pixels, which
is over twice as fast as the libraries' passes over all.
"""

from itertools import chain, cycle, pairwise
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats, Ints, Mask
from bornage.segmentation import SheetMaps
from bornage.tiling import Box
from bornage.vectorization.polylines import chained, in_threads
from bornage.vectorization.scanlines import Crossings

_BITS = np.array([[1, 2, 4], [128, 0, 8], [64, 32, 16]], np.uint8)
"""What each inked neighbour adds to the code of a pixel."""


def _is_peeled(code: int, turn: int) -> bool:
    """Whether a pixel lies on a stroke's side, and is no tip. The two turns take opposite sides."""
    ring = [code >> (1 + 4 * turn + step) % 8 & 1 for step in range(9)]  # clockwise, from the north or south
    ahead, right, behind, left = ring[:8:2]
    pieces = sum(after > before for before, after in pairwise(ring))
    return pieces == 1 and 3 <= code.bit_count() <= 6 and not (right and behind and (ahead or left))


_PEELED = [np.array([_is_peeled(code, turn) for code in range(256)]) for turn in (0, 1)]


def thin(inked: Mask) -> Mask:
    """Returns the skeleton of ink, by Zhang and Suen's method with Lü and Wang's care for diagonals.

    It looks only at the inked pixels, which is over twice as fast as the libraries' passes over all.
    """
    padded = np.pad(inked, 1)
    codes = cv2.filter2D(padded.view(np.uint8), -1, _BITS, borderType=cv2.BORDER_CONSTANT).ravel()
    steps = (np.argwhere(_BITS) - 1) @ (padded.shape[1], 1)
    left, idle_turns = np.flatnonzero(padded), 0
    for peeled in cycle(_PEELED):
        goes = peeled.take(codes.take(left))
        idle_turns = 0 if goes.any() else idle_turns + 1
        if idle_turns == len(_PEELED):
            break
        gone, left = left.compress(goes), left.compress(~goes)
        padded.put(gone, False)
        for step, bit in zip(steps, _BITS[_BITS > 0], strict=True):
            codes[gone - step] -= bit
    return padded[1:-1, 1:-1].copy()


FAINTEST = 28
"""Of 255. Doubtful lines are traced too: they are judged later, each as a whole."""
VALLEY = 75
"""A dip this deep between two lines keeps them apart, as the sides of a wall."""
OVERLAP_PX = 32
"""Farther than thinning reaches, so that two windows agree on the pixels that they share."""
RIM_PX = 3
"""The edge of a scan often shows as a line. It closes faces anyway, so nothing is traced along it."""
_DISC = np.array([(x, y) for x in range(-2, 3) for y in range(-2, 3) if abs(x * y) < 4])
_MOMENTS = np.array([(1, x, y) for x, y in _DISC], np.float32).T


class Ridges(NamedTuple):
    """Points along the ridges of a picture, run after run. Each run starts at one of the `stops`."""

    points: Floats
    peaks: Floats
    stops: list[int]


def trace(maps: SheetMaps, outline: shapely.Geometry) -> list[Floats]:
    """Returns runs of (x, y, probability) that end at junctions, loose ends and window edges.

    Runs that meet have exactly the same end point.
    """
    inner = Crossings.of(shapely.get_parts(outline.buffer(-RIM_PX, join_style="mitre")), 1)

    def runs_in(window: Box) -> list[Floats]:
        seen = window.grown(OVERLAP_PX)
        line = maps.line(seen)
        line *= inner.inside(seen)
        if line.max() < FAINTEST:
            return []
        points, peaks, stops = follow_ridges(line, window)
        strokes = np.column_stack([points + seen[:2], peaks]).astype(np.float32)
        return [strokes[start:stop] for start, stop in pairwise(stops)]

    return list(chain(*in_threads(runs_in, maps.windows())))


def follow_ridges(line: Bytes, window: Box) -> Ridges:
    """Returns the ridges of a picture that reaches `OVERLAP_PX` beyond the window, in its own pixels."""
    ridges = _ridges(line)
    places = np.flatnonzero(ridges)
    rows, columns = np.divmod(places, ridges.shape[1])
    links, degree = _links(ridges, places)
    # A link belongs to the window that holds its first pixel.
    x, y = columns - OVERLAP_PX, rows - OVERLAP_PX
    links = links[((x >= 0) & (x < window.width) & (y >= 0) & (y < window.height))[links[:, 0]]]
    through = (degree == 2) & (np.bincount(links.ravel(), minlength=len(rows)) == 2)
    pixels, stops = _runs(links, through)

    weights = line.take(places[pixels] + (_DISC @ (1, line.shape[1]))[:, None])
    mass, *moments = (_MOMENTS @ np.add(weights, 1, dtype=np.float32)).astype(float)
    points = np.column_stack([columns[pixels], rows[pixels]]) + (0.5 + np.transpose(moments / mass))
    peaks = (weights[np.abs(_DISC).sum(axis=1) <= 1].max(axis=0) + 1.0) / 256
    return Ridges(points, peaks, stops)


def _ridges(line: Bytes) -> Mask:
    dip = cv2.morphologyEx(line, cv2.MORPH_BLACKHAT, np.ones((3, 3), np.uint8))
    ridges = thin((line >= FAINTEST) & (dip <= VALLEY))
    ridges[:2] = ridges[-2:] = ridges[:, :2] = ridges[:, -2:] = False
    return ridges


def _links(ridges: Mask, places: Ints) -> tuple[Ints, Ints]:
    """Pairs of neighbouring pixels, and how many links each pixel has. No link cuts a corner."""
    flat, width = ridges.ravel(), ridges.shape[1]
    east, south, west = flat[places + 1], flat[places + width], flat[places - 1]
    linked = {
        1: east,
        width: south,
        width + 1: flat[places + width + 1] & ~east & ~south,
        width - 1: flat[places + width - 1] & ~west & ~south,
    }
    links = np.vstack(
        [
            np.column_stack([np.flatnonzero(has), np.searchsorted(places, places[has] + step)])
            for step, has in linked.items()
        ]
    )
    return links, np.bincount(links.ravel(), minlength=len(places))


def _runs(links: Ints, through: Mask) -> tuple[Ints, list[int]]:
    """The pixels of all runs, and `Ridges.stops`."""
    entries, starts = chained(links, through)
    firsts = np.flatnonzero(starts)
    pixels = links.take(np.insert(entries ^ 1, firsts, entries[firsts]))
    return pixels, [*(firsts + np.arange(len(firsts))).tolist(), len(pixels)]
