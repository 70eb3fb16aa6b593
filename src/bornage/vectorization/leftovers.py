"""The traced lines that became no edge."""

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries
from bornage.vectorization.doubts import LOOSE_LINE_PX, ON_EDGE_PX

SMOOTHING_PX = 0.5
"""It drops most points of a stroke, and none of its corners."""


def leftovers(strokes: list[Floats], edges: Geometries) -> Geometries:
    long = [stroke[:, :2] for stroke in strokes if len(stroke) >= LOOSE_LINE_PX]
    middles = shapely.STRtree([shapely.Point(stroke[len(stroke) // 2]) for stroke in long])
    unused = np.setdiff1d(np.arange(len(long)), middles.query(edges, "dwithin", ON_EDGE_PX)[1])
    lines = np.array([shapely.LineString(long[index]) for index in unused], object)
    smoothed: Geometries = shapely.simplify(lines, SMOOTHING_PX)
    return smoothed
