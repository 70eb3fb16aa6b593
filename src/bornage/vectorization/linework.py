"""From strokes to lines that can be closed into faces."""

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.vectorization.bulk import as_xy, corners_of
from bornage.vectorization.fitting import FARTHEST_PX, fit
from bornage.vectorization.strokes import StrokeGraph

OVERSHOOT_PX = 0.3
"""A line is drawn this far past the one that it must meet, so that rounding leaves no gap."""


def linework(strokes: StrokeGraph, outline: shapely.Geometry) -> list[shapely.LineString]:
    """The fitted strokes. Those that end on the outline are drawn on across it."""
    lines, rim = fit(strokes), outline.boundary
    corners, firsts, lasts = corners_of(lines)
    places, counts = np.unique(corners[np.append(firsts, lasts)], return_counts=True)
    tips = shapely.points(as_xy(places[counts == 1]))
    anchors = shapely.STRtree(shapely.points(np.reshape(sorted(strokes.anchors), (-1, 2))))
    anchored = tips[np.unique(anchors.query(tips, predicate="dwithin", distance=FARTHEST_PX + 1)[0])]
    inside = anchored[shapely.contains(outline, anchored)]
    reaches = shapely.get_coordinates(shapely.shortest_line(inside, rim)).reshape(-1, 2, 2)
    return [*lines, *map(overshooting, reaches)]


def overshooting(points: Floats) -> shapely.LineString:
    outwards = points[[0, -1]] - points[[1, -2]]
    tips = points[[0, -1]] + outwards / np.maximum(np.hypot(*outwards.T), 1e-12)[:, None] * OVERSHOOT_PX
    return shapely.LineString([tips[0], *points, tips[1]])
