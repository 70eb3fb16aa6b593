"""From strokes to lines that can be closed into faces."""

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.vectorization.fitting import FARTHEST_PX, fit
from bornage.vectorization.strokes import StrokeGraph

OVERSHOOT_PX = 0.3
"""A line is drawn this far past the one that it must meet, so that rounding leaves no gap."""


def linework(strokes: StrokeGraph, outline: shapely.Geometry) -> list[shapely.LineString]:
    """The fitted strokes. Those that end on the outline are drawn on across it."""
    polylines, rim = fit(strokes), outline.boundary
    ends = np.reshape([polyline[[0, -1]] for polyline in polylines], (-1, 2))
    places, counts = np.unique(ends, axis=0, return_counts=True)
    tips = shapely.points(places[counts == 1])
    anchors = shapely.STRtree(shapely.points(np.reshape(sorted(strokes.anchors), (-1, 2))))
    anchored = tips[np.unique(anchors.query(tips, predicate="dwithin", distance=FARTHEST_PX + 1)[0])]
    inside = anchored[shapely.contains(outline, anchored)]
    reaches = shapely.get_coordinates(shapely.shortest_line(inside, rim)).reshape(-1, 2, 2)
    return [*map(shapely.LineString, polylines), *map(overshooting, reaches)]


def overshooting(points: Floats) -> shapely.LineString:
    outwards = points[[0, -1]] - points[[1, -2]]
    tips = points[[0, -1]] + outwards / np.maximum(np.hypot(*outwards.T), 1e-12)[:, None] * OVERSHOOT_PX
    return shapely.LineString([tips[0], *points, tips[1]])
