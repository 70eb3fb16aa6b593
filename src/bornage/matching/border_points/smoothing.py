"""Local means of vectors that are known at scattered points."""

import numpy as np
from scipy.sparse import csr_array

from bornage.arrays import Floats, Ints

CELL_MM = 12
MOST_CELLS = 150
"""Along a side. Only a roll longer than any sheet gets coarser cells."""


def gaussians(places: Floats, width: float) -> Floats:
    """The matrix that blurs values at these places on a line, leaving each its own full weight."""
    # The far tail is cut, since arithmetic on the tiniest numbers is slow.
    return np.exp(np.maximum(-0.5 * ((places[:, None] - places) / width) ** 2, -20))


class Smoother:
    """Spreads values onto a grid, blurs them there and reads them back, in time linear in their number."""

    def __init__(self, points: Floats) -> None:
        self._cell_mm = max(CELL_MM, float(np.ptp(points, axis=0).max()) / MOST_CELLS)
        share, cell = np.modf((points - points.min(axis=0)) / self._cell_mm)
        self._shape = cell.max(axis=0).astype(int) + 2
        corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
        nodes = (cell.astype(int)[:, None] + corners) @ (self._shape[1], 1)
        weights = np.abs(1 - corners - share[:, None]).prod(axis=2)
        rows = np.arange(len(points) + 1) * len(corners)
        self._reading = csr_array((weights.ravel(), nodes.ravel(), rows), (len(points), self._shape.prod()))
        self._spreading = self._reading.T
        self._blurs: dict[float, list[Floats]] = {}

    def __len__(self) -> int:
        return int(self._reading.shape[0])

    def coarsened(self, length_mm: float) -> float:
        """A length, grown as the cells were."""
        return length_mm * self._cell_mm / CELL_MM

    def mean(self, point: Ints, vectors: Floats, weights: Floats, width_mm: float, *, doubt: float) -> Floats:
        """At every point, the mean of the vectors around it and of a zero that weighs `doubt`."""
        if width_mm not in self._blurs:
            self._blurs[width_mm] = [gaussians(np.arange(n) * self._cell_mm, width_mm) for n in self._shape]
        across, down = self._blurs[width_mm]
        sums = np.column_stack([np.bincount(point, weights * each, len(self)) for each in (*vectors.T, 1)])
        grids = across @ (self._spreading @ sums).T.reshape(3, *self._shape) @ down
        means: Floats = self._reading @ (grids[:2] / (grids[2] + doubt)).reshape(2, -1).T
        return means
