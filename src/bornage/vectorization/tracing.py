"""Follows the ridges of the line probability, one window at a time."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from rasterio.features import rasterize
from rasterio.transform import Affine
from skimage.morphology import skeletonize

from bornage.arrays import Bytes, Floats, Ints, Mask
from bornage.ocr import Label
from bornage.segmentation import SheetMaps
from bornage.tiling import Box
from bornage.vectorization.support import supported

FAINTEST = 50
"""Of 255. Doubtful lines are traced too: they are judged later, each as a whole."""
VALLEY = 75
"""A dip this deep between two lines keeps them apart, as the sides of a wall."""
OVERLAP_PX = 32
"""Farther than thinning reaches, so that two windows agree on the pixels that they share."""
RIM_PX = 3
"""The edge of a scan often shows as a line. It closes faces anyway, so nothing is traced along it."""
_DISC = np.array([(x, y) for x in range(-2, 3) for y in range(-2, 3) if abs(x * y) < 4])


class Ridges(NamedTuple):
    """Points along the ridges of a picture, and the runs of them that belong to one window."""

    points: Floats
    peaks: Floats
    normals: Floats
    runs: list[list[int]]


def trace(maps: SheetMaps, numbers: Sequence[Label], outline: shapely.Geometry) -> Iterator[Floats]:
    """Runs of (x, y, probability) that end at junctions, loose ends and window edges.

    Runs that meet have exactly the same end point.
    """
    inner = outline.buffer(-RIM_PX, join_style="mitre")
    for window in maps.windows() if not inner.is_empty else ():
        seen = window.grown(OVERLAP_PX)
        line = maps.line(seen)
        if not inner.contains(shapely.box(*seen)):
            placing = Affine.translation(seen.left, seen.top)
            line *= rasterize([inner], line.shape, transform=placing, dtype="uint8")
        if line.max() >= FAINTEST:
            yield from trace_window(line, maps.cover(seen), numbers, window)


def trace_window(line: Bytes, cover: Bytes, numbers: Sequence[Label], window: Box) -> list[Floats]:
    """The maps reach `OVERLAP_PX` beyond the window."""
    seen, (points, peaks, normals, runs) = window.grown(OVERLAP_PX), follow_ridges(line, window)
    strengths = supported(peaks, points, normals, cover, numbers, seen)
    strokes = np.column_stack([points + seen[:2], strengths]).astype(np.float32)
    return [strokes[run] for run in runs]


def follow_ridges(line: Bytes, window: Box) -> Ridges:
    """In the pixels of a picture that reaches `OVERLAP_PX` beyond the window."""
    ridges = _ridges(line)
    rows, columns = np.divmod(np.flatnonzero(ridges), ridges.shape[1])
    links, degree = _links(ridges, rows, columns)
    # A link belongs to the window that holds its first pixel.
    x, y = columns - OVERLAP_PX, rows - OVERLAP_PX
    links = links[((x >= 0) & (x < window.width) & (y >= 0) & (y < window.height))[links[:, 0]]]
    through = (degree == 2) & (np.bincount(links.ravel(), minlength=len(rows)) == 2)

    weights = line[rows[:, None] + _DISC[:, 1], columns[:, None] + _DISC[:, 0]].astype(np.int32) + 1
    offsets = 0.5 + weights @ _DISC / weights.sum(axis=1)[:, None]
    along = np.angle(weights @ np.square(_DISC @ (1, 1j))) / 2
    peaks = weights[:, np.abs(_DISC).sum(axis=1) <= 1].max(axis=1) / 256
    normals, pixels = np.column_stack([-np.sin(along), np.cos(along)]), np.column_stack([columns, rows])
    return Ridges(pixels + offsets, peaks, normals, list(_runs(links, through)))


def _ridges(line: Bytes) -> Mask:
    dip = cv2.morphologyEx(line, cv2.MORPH_BLACKHAT, np.ones((3, 3), np.uint8))
    inked = (line >= FAINTEST) & (dip <= VALLEY)
    left, top, width, height = cv2.boundingRect(inked.view(np.uint8))
    used = np.s_[top : top + height, left : left + width]
    inked[used] = skeletonize(inked[used])
    inked[:2] = inked[-2:] = inked[:, :2] = inked[:, -2:] = False
    ridges: Mask = inked
    return ridges


def _links(ridges: Mask, rows: Ints, columns: Ints) -> tuple[Ints, Ints]:
    """Pairs of neighbouring pixels, and how many links each pixel has. No link cuts a corner."""
    width = ridges.shape[1]
    flat, places = ridges.ravel(), rows * width + columns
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


def _runs(links: Ints, through: Mask) -> Iterator[list[int]]:
    """Strings links together at the pixels that they merely pass `through`."""
    ends = links.ravel()  # link i has the ends 2i and 2i + 1
    passing = np.flatnonzero(through[ends])
    pairs = passing[np.argsort(ends[passing], kind="stable")].reshape(-1, 2)
    onward = np.full(len(ends), -1)
    onward[pairs] = pairs[:, ::-1]
    pixel, following, taken = ends.tolist(), onward.tolist(), [False] * len(links)
    for end in (*np.flatnonzero(onward < 0).tolist(), *pairs[:, 0].tolist()):  # open runs first, then rings
        if taken[end // 2]:
            continue
        run = [pixel[end]]
        while end >= 0 and not taken[end // 2]:
            taken[end // 2] = True
            run.append(pixel[end ^ 1])
            end = following[end ^ 1]
        yield run
