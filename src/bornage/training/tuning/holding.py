"""Chooses the ground that is held back for validation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.evaluation.pixels import windows
from bornage.tiling import ALIGNMENT_PX
from bornage.training.tuning.samples import Sample, aligned

CELLS = 24
"""Into about so many squares a sheet's truth is cut."""
CELL_SIDES_PX = (128, 512)
ONE_IN = 6
MOST_CELLS = 12
"""More would take the time from learning."""
FEWEST_CELLS = 3


def held_back(grounds: Sequence[Sample], things: Callable[[Sample], Geometries]) -> list[Sample]:
    """Holds back whole squares, evenly from those with few true `things` to those with many."""
    cells = []
    for index, ground in enumerate(grounds):
        if not len(shapes := things(ground)):
            continue
        spots = shapely.points(shapely.get_coordinates(shapes))
        tree, hull = shapely.STRtree(spots), shapely.multipoints(spots).convex_hull.buffer(1) & ground.outline
        side_px = int(np.clip(math.sqrt(hull.area / CELLS), *CELL_SIDES_PX)) // ALIGNMENT_PX * ALIGNMENT_PX
        boxes = windows(shapely.box(*aligned(hull)), side_px)
        cells += [(count, index, box) for box in boxes if (count := len(tree.query(shapely.box(*box))))]
    count = min(max(round(len(cells) / ONE_IN), 1), MOST_CELLS) if len(cells) >= FEWEST_CELLS else 0
    cells.sort()
    held = [cells[int((rank + 0.5) * len(cells) / count)] for rank in range(count)]
    return [
        replace(ground, held=[box for _, owner, box in held if owner == index])
        for index, ground in enumerate(grounds)
    ]
