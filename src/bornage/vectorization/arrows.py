"""Follows the dotted arrows that tie a house, yard or pond to the face that bears its parcel's number.

An arrow is a few specks of ink, and the network sees only some arrows whole. So each edge is searched for
the straight path across it that has most stray ink on both sides, and the network's belief adds to that.
"""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats, Geometries, Ints
from bornage.ingestion.morphology import square_kernel
from bornage.legend import Cover
from bornage.ocr import FOUND_SCORE, Label
from bornage.segmentation import COVER_STRIDE, SheetMaps
from bornage.tiling import Box
from bornage.vectorization.coverage import NOTHING
from bornage.vectorization.graph import HOOKED, SheetGraph
from bornage.vectorization.labels import axes_of
from bornage.vectorization.polylines import in_threads, spans, vertices_of

REACH_PX = 32
"""An arrow ends within this distance of the edge that it crosses."""
SPECK = (30, 70)
"""Ink counts from the first depth in grey levels, and in full from the second."""
SPECK_AREA_PX = 80
"""A larger blot, or one that is part of a line, is no dot and no head."""
_STEPS = np.arange(4, REACH_PX, 3)
_TURNS = np.exp(1j * np.radians(np.arange(40, 141, 12.5)))


def add_arrows(graph: SheetGraph, maps: SheetMaps, labels: Sequence[Label]) -> SheetGraph:
    """Returns the graph with higher `hooks` where an arrow seems to leave a house or a pond.

    They stay under `HOOKED`: specks choose among the yards that a house may belong to, but tie no two faces.
    """
    tied = np.append(np.isin(graph.covers, (Cover.BUILDING, Cover.WATER)), False)[graph.sides].any(axis=1)
    tied &= (graph.sides != NOTHING).all(axis=1) & (graph.hooks < HOOKED)
    dots = _dots_across(graph.edges[tied], maps, [each for each in labels if each.score >= FOUND_SCORE])
    hooks = graph.hooks.copy()
    hooks[tied] = 0.99 * HOOKED * np.tanh(hooks[tied] + dots / 2)
    return replace(graph, hooks=hooks)


def _dots_across(edges: Geometries, maps: SheetMaps, numbers: Sequence[Label]) -> Floats:
    """Returns about how many specks the best path across each edge has on either side."""
    vertices, firsts, lasts = vertices_of(shapely.segmentize(edges, 3))
    starts, offsets = spans(firsts, lasts - firsts)
    points, ways = (vertices[starts] + vertices[starts + 1]) / 2, np.sign(np.diff(vertices)[starts])
    axes, heights_px = axes_of(numbers)
    written = shapely.STRtree(shapely.buffer(axes, 0.75 * heights_px, quad_segs=1))
    scores = np.zeros(len(points))

    def search(own: Ints) -> None:
        x, y = points[own].real, points[own].imag
        box = Box.around((x.min(), y.min(), x.max() + 1, y.max() + 1)).grown(REACH_PX)
        specks, line = _specks(maps, box, written.geometries[written.query(shapely.box(*box))])
        rays = (ways[own, None] * _TURNS).astype(np.complex64)[..., None] * _STEPS.astype(np.float32)
        sums = []
        for side in (rays, -rays):
            places = (points[own] - complex(box.left, box.top)).astype(np.complex64)[:, None, None] + side
            pixels = places.imag.astype(np.int32) * box.width + places.real.astype(np.int32)
            # A path ends at the next boundary, once it is clear of its own, which may have a shadow line.
            within = ~np.logical_or.accumulate((line.take(pixels) > 127) & (_STEPS > 8), axis=-1)
            sums.append((specks.take(pixels) * within) @ (1 - 0.8 * _STEPS / REACH_PX) / 255)
        scores[own] = np.sqrt((sums[0] + 0.1) * (sums[1] + 0.1)).max(axis=1) - 0.1

    in_threads(search, maps.by_window(points.real.astype(int), points.imag.astype(int)))
    return np.maximum.reduceat(scores, offsets)


def _specks(maps: SheetMaps, box: Box, numbers: Geometries) -> tuple[Bytes, Bytes]:
    """Returns the ink of a window that is in no line and no number, a little spread, and its lines."""
    line, pen = maps.line(box), maps.pen(box)
    specks = cv2.convertScaleAbs(cv2.subtract(pen, SPECK[0]), alpha=255 / (SPECK[1] - SPECK[0]))
    count, blots = cv2.connectedComponents((pen > SPECK[0]).view(np.uint8), connectivity=4)
    inked = np.flatnonzero(blots)
    large = np.bincount(blots.take(inked), 1 + (line.take(inked) > 127) * 10, count) > SPECK_AREA_PX
    specks.put(inked[large[blots.take(inked)]], 0)
    for number in numbers:
        cv2.fillConvexPoly(specks, (shapely.get_coordinates(number) - box[:2]).astype(np.int32), 0)
    arrows = cv2.resize(maps.arrows(box).max(axis=-1), None, fx=COVER_STRIDE, fy=COVER_STRIDE)
    spread = cv2.add(cv2.dilate(specks, square_kernel(3)), arrows)
    return np.asarray(spread, np.uint8), np.asarray(cv2.dilate(line, square_kernel(2)), np.uint8)
