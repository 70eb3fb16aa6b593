"""What the segmentation says of each face and edge, gathered window by window."""

from itertools import groupby

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats, Geometries, Ints
from bornage.legend import Cover, Ink
from bornage.models.balance import PAPER_LEVEL
from bornage.segmentation import COVER_STRIDE, SheetMaps
from bornage.segmentation.segment import coarse
from bornage.tiling import Box
from bornage.vectorization.polylines import in_threads
from bornage.vectorization.scanlines import Crossings

TINT = slice(len(Cover), None)
"""The columns of the votes that hold a face's mean red, green and blue, from 0 to 1."""
SAMPLE_PX = 3.0
"""Edges are sampled this far apart."""


def cover_votes(faces: Geometries, maps: SheetMaps) -> Floats:
    """For each face, the mean probability of each `Cover`, and then its `TINT`. Blank paper abstains."""
    crossings = Crossings.of(faces, COVER_STRIDE)

    def sums_in(band: Box) -> tuple[Ints, Floats]:
        """By Green's theorem: each crossing adds or takes away all that lies to its left in its row."""
        face, rows, columns, signs = crossings.in_rows(coarse(band))
        if not len(face):
            return face, np.empty((0, len(Cover) + 3))
        width = coarse(band).width + 1
        above = rows * width + columns
        totals = [cv2.integral(picture(band)).reshape(-1, depth) for picture, depth in pictures]
        lefts = np.hstack([each.take(above + width, axis=0) - each.take(above, axis=0) for each in totals])
        starts = np.flatnonzero(np.diff(face, prepend=-1))
        return face[starts], np.add.reduceat(lefts * signs[:, None], starts, dtype=float)

    pictures = (maps.cover, len(Cover)), (maps.tint, 3)
    sums = np.zeros((len(faces), len(Cover) + 3))
    for seen, part in in_threads(sums_in, _bands(maps.windows())):
        sums[seen] += part
    sums[:, Cover.UNBUILT] += 1
    sums[:, TINT] += PAPER_LEVEL / 255
    means: Floats = sums / sums[:, : len(Cover)].sum(axis=1, keepdims=True)
    return means


def edge_evidence(edges: Geometries, maps: SheetMaps) -> tuple[Ints, Floats, Floats]:
    """The commonest `Ink` of each edge, its mean line probability, and its highest hook probability."""
    points, edge = shapely.get_coordinates(shapely.segmentize(edges, SAMPLE_PX), return_index=True)
    columns, rows = np.floor(points.T).astype(int, order="C")
    lines, inks, hooks = np.zeros((3, len(edge)), np.uint8)
    seen = np.zeros(len(edge), bool)

    def sample(own: Ints) -> None:
        x, y = columns[own], rows[own]
        box = Box.around((x.min(), y.min(), x.max() + 1, y.max() + 1))
        x, y = x - box.left, y - box.top
        lines[own] = peaks_at(maps.line(box.grown(1)), x + 1, y + 1)
        cells = y // COVER_STRIDE, x // COVER_STRIDE
        inks[own], hooks[own], seen[own] = maps.ink(box)[cells], maps.hook(box)[cells], True

    in_threads(sample, maps.by_window(columns, rows))
    votes = np.bincount(edge * len(Ink) + inks, lines, len(edges) * len(Ink)).reshape(-1, len(Ink)) / 255
    highest = np.zeros(len(edges), np.uint8)
    np.maximum.at(highest, edge, hooks)
    counts = np.bincount(edge[seen], minlength=len(edges))
    return votes.argmax(axis=1), votes.sum(axis=1) / np.maximum(counts, 1), highest / 255


def peaks_at(line: Bytes, columns: Ints, rows: Ints) -> Bytes:
    """The highest of the nine pixels around each of some that do not lie on the picture's edge."""
    around = np.add.outer(np.arange(-1, 2) * line.shape[1], np.arange(-1, 2)).reshape(-1, 1)
    peaks: Bytes = line.take(rows * line.shape[1] + columns + around).max(axis=0)
    return peaks


def _bands(windows: list[Box]) -> list[Box]:
    """The rows of windows, each as one box."""
    rows = [list(row) for _, row in groupby(sorted(windows, key=lambda box: box.top), lambda box: box.top)]
    return [row[0]._replace(right=row[-1].right) for row in rows]
