"""The traced lines that became no edge."""

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries
from bornage.vectorization.polylines import lines_of, middles_of
from bornage.vectorization.review import LOOSE_LINE_PX, ON_EDGE_PX

SMOOTHING_PX = 0.5
"""It drops most points of a stroke, and none of its corners."""


def unused(strokes: list[Floats], edges: Geometries) -> list[Floats]:
    """Those that are long enough to matter."""
    long = [stroke for stroke in strokes if len(stroke) >= LOOSE_LINE_PX]
    used = shapely.STRtree(edges).query(middles_of(long), "dwithin", ON_EDGE_PX)[0]
    return [long[index] for index in np.setdiff1d(np.arange(len(long)), used)]


def smoothed(strokes: list[Floats]) -> Geometries:
    lines: Geometries = shapely.simplify(lines_of(strokes), SMOOTHING_PX)
    return lines
