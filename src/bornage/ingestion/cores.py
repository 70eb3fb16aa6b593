"""Cut the tiles of a grid down to their drawing."""

import numpy as np

from bornage.arrays import Mask
from bornage.tiling import ALIGNMENT_PX, Box, Grid

MIN_SAVING = 0.1
"""A cut must spare the networks this share of a tile's pixels, halos included, to be worth another call."""


def drawn_boxes(drawing: Mask, grid: Grid) -> list[Box]:
    """Disjoint aligned boxes, each inside one tile of `grid`, that cover every true cell of `drawing`."""
    rows, columns = drawing.shape
    halo = grid.halo_px // ALIGNMENT_PX
    return [
        Box(*(side * ALIGNMENT_PX for side in part))
        for tile in grid.boxes(columns * ALIGNMENT_PX, rows * ALIGNMENT_PX)
        for part in _cover(drawing, Box(*(side // ALIGNMENT_PX for side in tile)), halo)
    ]


def _cover(drawing: Mask, area: Box, halo: int) -> list[Box]:
    cells = drawing[area.top : area.bottom, area.left : area.right]
    rows, columns = np.flatnonzero(cells.any(axis=1)).tolist(), np.flatnonzero(cells.any(axis=0)).tolist()
    if not rows:
        return []
    box = Box(
        area.left + columns[0], area.top + rows[0], area.left + columns[-1] + 1, area.top + rows[-1] + 1
    )
    cells = drawing[box.top : box.bottom, box.left : box.right]
    if cells.all():
        return [box]
    (level_cost, row), (upright_cost, column) = _best_cut(cells, halo), _best_cut(cells.T, halo)
    if level_cost <= upright_cost:
        halves = box._replace(bottom=box.top + row), box._replace(top=box.top + row)
    else:
        halves = box._replace(right=box.left + column), box._replace(left=box.left + column)
    # A cut that saves nothing by itself may open the way to others, as round the inside of a frame.
    parts = [part for half in halves for part in _cover(drawing, half, halo)]
    return parts if sum(_cost(part, halo) for part in parts) <= (1 - MIN_SAVING) * _cost(box, halo) else [box]


def _cost(box: Box, halo: int) -> int:
    return (box.width + 2 * halo) * (box.height + 2 * halo)


def _best_cut(cells: Mask, halo: int) -> tuple[float, int]:
    """The cost of the cheapest two boxes above and below a row, and that row."""
    if len(cells) < 2:
        return np.inf, 0
    costs = np.add(_costs_from_top(cells, halo)[:-1], _costs_from_top(cells[::-1], halo)[-2::-1])
    return float(costs.min()), int(costs.argmin()) + 1


def _costs_from_top(cells: Mask, halo: int) -> list[int]:
    """The cost of the box round the first row, the first two, and so on. The first is not empty."""
    seen = np.logical_or.accumulate(cells, axis=0)
    widths = cells.shape[1] - seen.argmax(axis=1) - seen[:, ::-1].argmax(axis=1)
    heights = np.maximum.accumulate(cells.any(axis=1) * np.arange(1, len(cells) + 1))
    return list(((widths + 2 * halo) * (heights + 2 * halo)).tolist())
