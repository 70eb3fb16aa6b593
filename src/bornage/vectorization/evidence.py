"""What the segmentation says of each face and edge, gathered window by window."""

from itertools import pairwise

import cv2
import numpy as np
import shapely
from rasterio.features import rasterize
from rasterio.transform import Affine
from scipy.sparse import csc_array

from bornage.arrays import Floats, Geometries, Ints
from bornage.legend import Cover, Ink
from bornage.models.balance import PAPER_LEVEL
from bornage.segmentation import COVER_STRIDE, SheetMaps

TINT = slice(len(Cover), None)
"""The columns of the votes that hold a face's mean red, green and blue, from 0 to 1."""
SAMPLE_PX = 3.0
"""Edges are sampled this far apart."""


def cover_votes(faces: Geometries, maps: SheetMaps) -> Floats:
    """For each face, the mean probability of each `Cover`, and then its `TINT`. Blank paper abstains."""
    sums = np.zeros((len(faces) + 1, len(Cover) + 3))
    tree = shapely.STRtree(faces)
    for window in maps.windows():
        near = tree.query(shapely.box(*window))
        parts, index = shapely.get_parts(
            shapely.clip_by_rect(faces[near], *window.grown(1)), return_index=True
        )
        if not (seen := shapely.area(parts) > 0).any():
            continue
        cover = np.concatenate([maps.cover(window), maps.tint(window)], axis=-1)
        placing = Affine(COVER_STRIDE, 0, window.left, 0, COVER_STRIDE, window.top)
        shapes = zip(_as_geojson(parts[seen]), (index[seen] + 1).tolist(), strict=True)
        owner = rasterize(shapes, cover.shape[:2], transform=placing, dtype="int32").ravel()
        pixels = csc_array(
            (np.ones(len(owner)), owner, np.arange(len(owner) + 1)), (len(near) + 1, len(owner))
        )
        sums[np.append(-1, near)] += pixels @ cover.reshape(len(owner), -1)
    sums[:, Cover.UNBUILT] += 1
    sums[:, TINT] += PAPER_LEVEL / 255
    means: Floats = sums[:-1] / sums[:-1, : len(Cover)].sum(axis=1, keepdims=True)
    return means


def edge_evidence(edges: Geometries, maps: SheetMaps) -> tuple[Ints, Floats, Floats]:
    """The commonest `Ink` of each edge, its mean line probability, and its highest hook probability."""
    counts, hooks, inks = np.zeros(len(edges)), np.zeros(len(edges)), np.zeros((len(edges), len(Ink)))
    tree = shapely.STRtree(edges)
    for window in maps.windows():
        near = tree.query(shapely.box(*window))
        if not len(near):
            continue
        points, edge = shapely.get_coordinates(shapely.segmentize(edges[near], SAMPLE_PX), return_index=True)
        x, y = np.floor(points - window[:2]).astype(int).T
        inside = (x >= 0) & (x < window.width) & (y >= 0) & (y < window.height)
        x, y, edge = x[inside], y[inside], near[edge[inside]]
        line = cv2.dilate(maps.line(window), np.ones((3, 3), np.uint8))
        np.add.at(inks, (edge, maps.ink(window)[y // COVER_STRIDE, x // COVER_STRIDE]), line[y, x] / 255)
        np.maximum.at(hooks, edge, maps.hook(window)[y // COVER_STRIDE, x // COVER_STRIDE] / 255)
        np.add.at(counts, edge, 1)
    return inks.argmax(axis=1), inks.sum(axis=1) / np.maximum(counts, 1), hooks


def _as_geojson(faces: Geometries) -> list[dict[str, object]]:
    """Many times faster than asking each polygon for its own."""
    _, points, (ring_starts, face_starts) = shapely.to_ragged_array(faces)
    rings = [ring.tolist() for ring in np.split(points, ring_starts[1:-1])]
    return [{"type": "Polygon", "coordinates": rings[a:b]} for a, b in pairwise(face_starts)]
