"""Traces the yellow and red ribbons of a sheet: bands of wash, and thick strokes.

Lengths are in cells of `COVER_STRIDE` pixels, unless their names say otherwise.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats, Mask
from bornage.ingestion.cells import square
from bornage.segmentation import COVER_STRIDE, SheetMaps
from bornage.segmentation.segment import coarse
from bornage.tiling import Box
from bornage.vectorization.strokes import StrokeGraph
from bornage.vectorization.tracing import OVERLAP_PX, follow_ridges

COLOURS = ("yellow", "red")
"""In the order of `SheetMaps.hues`."""
PALEST = 16
"""A ribbon has this many grey levels more of its hue than the paper or the wash around it."""
WIDEST = 11
SHORTEST = 14
"""A shorter piece is a letter, a blot or a house."""
SLENDER = 4
"""A ribbon is this many times as long as it is wide."""
SPUR = 8
FLANKS_PX = np.arange(-3, 5)
"""Where the line that bounds a wash is sought, from the edge of that wash outwards."""
NEAREST_FLANK_PX = 3
"""A line any nearer to a ribbon's middle would show on both of its sides."""
FAINTEST_PEN = 8
LEAST_FREE = 0.5
"""A ribbon that lies between two lines for more of its length is a road, a wall or a row of houses."""


@dataclass(frozen=True)
class Ribbons:
    colour: str
    strokes: StrokeGraph
    samples: Floats
    """Points on them, with the width there."""


def trace_ribbons(maps: SheetMaps) -> list[Ribbons]:
    runs: list[list[Floats]] = [[] for _ in COLOURS]
    for window in maps.windows():
        hues = cv2.split(maps.hues(window.grown(OVERLAP_PX * COVER_STRIDE)))
        for own, hue in zip(runs, hues, strict=True):
            own += _trace_window(np.asarray(hue), maps, window)
    found = []
    for colour, own in zip(COLOURS, runs, strict=True):
        if own:
            strokes = StrokeGraph(run[:, :3] for run in own)
            strokes.tidy(SPUR)
            strokes.drop_faint(LEAST_FREE, LEAST_FREE)
            strokes.tidy(SPUR)
            found.append(Ribbons(colour, strokes, np.vstack(own)[:, [0, 1, 3]]))
    return found


def _trace_window(hue: Bytes, maps: SheetMaps, window: Box) -> list[Floats]:
    """Runs of x, y, 0 between two lines and else 1, and width."""
    relief = cv2.morphologyEx(hue, cv2.MORPH_TOPHAT, square(WIDEST))
    if relief.max() < PALEST:
        return []
    crest = cv2.dilate(relief, square(5))
    painted = ((relief >= PALEST) & (relief > crest // 2)).view(np.uint8)
    _, labels, boxes, _ = cv2.connectedComponentsWithStats(painted, connectivity=8)
    lengths = np.hypot(boxes[:, cv2.CC_STAT_WIDTH], boxes[:, cv2.CC_STAT_HEIGHT])
    long = (lengths >= SHORTEST) & (SLENDER * boxes[:, cv2.CC_STAT_AREA] < lengths**2)
    if not long[1:].any():
        return []
    painted &= long.view(np.uint8)[labels]
    depth = np.asarray(cv2.divide(relief * painted, crest, scale=255))
    points, _, _, runs = follow_ridges(depth, coarse(window))
    columns, rows = points.astype(int).T
    widths = 2 * cv2.distanceTransform(painted, cv2.DIST_L2, 3)[rows, columns] - 0.5
    normals = np.zeros_like(points)
    for run in runs:
        steps = np.arange(len(run))
        ahead, behind = (points[np.take(run, steps + step, mode="clip")] for step in (2, -2))
        normals[run] = (ahead - behind)[:, ::-1] * (1, -1)
    normals /= np.maximum(np.hypot(*normals.T), 1e-6)[:, None]
    points += coarse(window).grown(OVERLAP_PX)[:2]
    free = ~_is_flanked(points * COVER_STRIDE, normals, widths * COVER_STRIDE, maps, window)
    strokes = np.column_stack([points, free, widths]).astype(np.float32)
    return [strokes[run] for run in runs]


def _is_flanked(points_px: Floats, normals: Floats, widths_px: Floats, maps: SheetMaps, window: Box) -> Mask:
    seen = window.grown(WIDEST * COVER_STRIDE)
    offsets = np.maximum(widths_px[:, None] / 2 + FLANKS_PX, NEAREST_FLANK_PX)[..., None] * normals[:, None]
    places = (points_px - seen[:2])[:, None] + np.array([offsets, -offsets])
    x, y = np.moveaxis(places.astype(int).clip(0, (seen.width - 1, seen.height - 1)), -1, 0)
    inked = (maps.line(seen)[y, x] > 127) & (maps.pen(seen)[y, x] >= FAINTEST_PEN)
    return np.asarray(inked.any(axis=2).all(axis=0))
