"""Gathers what the networks say of each face and edge, window by window."""

from itertools import groupby
from typing import NamedTuple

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

SAMPLE_PX = 3.0
"""Edges are sampled this far apart."""


class FaceVotes(NamedTuple):
    """Holds what the networks say of each face."""

    close: Floats
    """The mean probability of each `Cover`, by the line network."""
    far: Floats
    """The same by the layout network."""
    tint: Floats
    """The mean red, green and blue of the paper or wash, from 0 to 1."""
    cell_px: float
    """The side of the layout's cells."""


def face_votes(faces: Geometries, maps: SheetMaps) -> FaceVotes:
    """Return the votes of each face's pixels. Blank paper abstains from the close vote and the tint."""
    crossings = Crossings.of(faces, COVER_STRIDE)

    def sums_in(band: Box) -> tuple[Ints, Floats]:
        own = crossings.in_rows(coarse(band))
        (seen, covers), (_, tints) = own.sums(maps.cover(band)), own.sums(maps.tint(band))
        return seen, np.hstack([covers, tints])

    sums = np.zeros((len(faces), len(Cover) + 3))
    for seen, part in in_threads(sums_in, _bands(maps.windows())):
        sums[seen] += part
    sums[:, Cover.UNBUILT] += 1
    sums[:, len(Cover) :] += PAPER_LEVEL / 255
    close, tint = np.split(sums / sums[:, : len(Cover)].sum(axis=1, keepdims=True), [len(Cover)], axis=1)
    if not (layout := maps.layout):
        return FaceVotes(close, close, tint, COVER_STRIDE)
    far = grid_means(faces, layout.cover, layout.cell_px) / 255
    if not layout.cover[..., 1:].any():  # it tells only the margin
        far[:, 1:] = (1 - far[:, :1]) * close[:, 1:] / close[:, 1:].sum(axis=1, keepdims=True)
    return FaceVotes(close, far, tint, float(layout.cell_px.mean()))


def grid_means(faces: Geometries, picture: Bytes, cell_px: Floats) -> Floats:
    """Return the mean of each channel of a coarse picture over each face, however small the face is."""
    size = picture.shape[1::-1]
    counted = np.dstack([picture, np.ones(size[::-1], np.uint8)])
    middles = shapely.get_coordinates(shapely.point_on_surface(faces)) / cell_px
    columns, rows = middles.astype(int).clip(0, np.subtract(size, 1)).T
    sums = counted[rows, columns].astype(float)
    seen, part = Crossings.of(faces, cell_px).in_rows(Box(0, 0, *size)).sums(counted)
    sums[seen] += part
    return np.asarray(sums[:, :-1] / sums[:, -1:])


def edge_evidence(edges: Geometries, maps: SheetMaps) -> tuple[Ints, Floats, Floats]:
    """Return each edge's commonest `Ink`, mean line probability and highest hook probability."""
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
    """Return the highest of the nine pixels around each given one, which must not lie on the edge."""
    around = np.add.outer(np.arange(-1, 2) * line.shape[1], np.arange(-1, 2)).reshape(-1, 1)
    peaks: Bytes = line.take(rows * line.shape[1] + columns + around).max(axis=0)
    return peaks


def _bands(windows: list[Box]) -> list[Box]:
    """The rows of windows, each as one box."""
    rows = [list(row) for _, row in groupby(sorted(windows, key=lambda box: box.top), lambda box: box.top)]
    return [row[0]._replace(right=row[-1].right) for row in rows]
