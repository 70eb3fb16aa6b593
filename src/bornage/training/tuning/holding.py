"""Chooses the squares of a user's sheets that are held back for validation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.evaluation.pixels import windows
from bornage.tiling import ALIGNMENT_PX, Box
from bornage.training.dataset import validation_split
from bornage.training.tuning.samples import Sample

CELLS = 24
"""Into about so many squares a sheet's truth is cut."""
CELL_SIDES_PX = (128, 512)
SHARE = 1 / 6
MOST_CELLS = 12
"""Validating on more squares would take too much of the time for learning."""
FEWEST_CELLS = 3


def held_back(samples: Sequence[Sample], things: Callable[[Sample], Geometries]) -> list[Sample]:
    """Hold back whole squares for validation, with a like share of the area and of the true `things`."""
    cells = []
    for index, sample in enumerate(samples):
        if not len(shapes := things(sample)):
            continue
        spots = shapely.points(shapely.get_coordinates(shapes))
        tree, hull = shapely.STRtree(spots), shapely.multipoints(spots).convex_hull.buffer(1) & sample.outline
        side_px = int(np.clip(math.sqrt(hull.area / CELLS), *CELL_SIDES_PX)) // ALIGNMENT_PX * ALIGNMENT_PX
        boxes = windows(shapely.box(*Box.around(hull.bounds)), side_px)
        cells += [(count, index, box) for box in boxes if (count := len(tree.query(shapely.box(*box))))]
    held = []
    if len(cells) >= FEWEST_CELLS:
        share, amounts = min(SHARE, MOST_CELLS / len(cells)), [(1, count) for count, _, _ in cells]
        held = list(compress(cells, validation_split(np.arange(len(cells)), amounts, share)))
    return [
        replace(sample, held=[box for _, owner, box in held if owner == index])
        for index, sample in enumerate(samples)
    ]
