"""Tells which cells of a grid have their centres in which faces, row by row."""

from typing import NamedTuple

import numpy as np
import shapely

from bornage.arrays import Geometries, Ints, Mask
from bornage.tiling import Box
from bornage.vectorization.polylines import spans


class Crossings(NamedTuple):
    """Where the outlines of faces cross the middle of a row, face after face."""

    faces: Ints
    rows: Ints
    columns: Ints
    """The first cell on the right of each."""
    signs: Ints
    """1 where a face ends, and -1 where it begins."""

    @classmethod
    def of(cls, faces: Geometries, cell_px: int) -> "Crossings":
        rings, face_of_ring = shapely.get_rings(shapely.orient_polygons(faces), return_index=True)
        corners, ring = shapely.get_coordinates(rings, return_index=True)
        x, y = corners.T / cell_px - 0.5
        next_rows = np.ceil(y).astype(int)
        steps = np.diff(next_rows) * (ring[:-1] == ring[1:])
        sides = np.flatnonzero(steps)
        counts = np.abs(steps[sides])
        rows, _ = spans(np.minimum(next_rows[sides], next_rows[sides + 1]), counts)
        slopes = np.repeat(np.diff(x)[sides] / np.diff(y)[sides], counts)
        side = np.repeat(sides, counts)
        columns = np.floor(x[side] + (rows - y[side]) * slopes).astype(int) + 1
        return cls(face_of_ring[ring[side]], rows, columns, np.sign(steps).astype(np.int8)[side])

    def in_rows(self, cells: Box) -> "Crossings":
        """Those in the rows of a box, counted from its corner. Those beside it are moved onto its sides."""
        own = np.flatnonzero((self.rows >= cells.top) & (self.rows < cells.bottom))
        columns = (self.columns[own] - cells.left).clip(0, cells.width)
        return Crossings(self.faces[own], self.rows[own] - cells.top, columns, self.signs[own])

    def inside(self, cells: Box) -> Mask:
        """The cells of a box that lie in any face."""
        own = self.in_rows(cells)
        stops = np.sort(own.rows * cells.width + own.columns)
        counts = np.diff(stops, prepend=0, append=cells.width * cells.height)
        return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(cells.height, cells.width)
