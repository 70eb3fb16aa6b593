"""Tells which cells of a grid have their centres in which faces, row by row."""

from typing import NamedTuple

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats, Geometries, Ints, Mask
from bornage.tiling import Box
from bornage.vectorization.polylines import spans


class Crossings(NamedTuple):
    """Lists where the outlines of faces cross the middle of a row, face after face."""

    faces: Ints
    rows: Ints
    columns: Ints
    """The first cell on the right of each."""
    signs: Ints
    """1 where a face ends, and -1 where it begins."""

    @classmethod
    def of(cls, faces: Geometries, cell_px: float | Floats) -> "Crossings":
        """Return the crossings of faces on a grid, whose cells may have a width and a height."""
        rings, face_of_ring = shapely.get_rings(shapely.orient_polygons(faces), return_index=True)
        corners, ring = shapely.get_coordinates(rings, return_index=True)
        x, y = (corners / cell_px - 0.5).T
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
        """Return the crossings in a box's rows, counted from its corner and moved onto its sides."""
        own = np.flatnonzero((self.rows >= cells.top) & (self.rows < cells.bottom))
        columns = (self.columns[own] - cells.left).clip(0, cells.width)
        return Crossings(self.faces[own], self.rows[own] - cells.top, columns, self.signs[own])

    def sums(self, picture: Bytes) -> tuple[Ints, Floats]:
        """Return the faces that cross a picture of cells, and the sum of each channel over each of them.

        By Green's theorem, each crossing adds or takes away all that lies to its left in its row.
        """
        if not len(self.faces):
            return self.faces, np.empty((0, picture.shape[2]))
        totals, width = cv2.integral(picture).reshape(-1, picture.shape[2]), picture.shape[1] + 1
        above = self.rows * width + self.columns
        lefts = totals.take(above + width, axis=0) - totals.take(above, axis=0)
        starts = np.flatnonzero(np.diff(self.faces, prepend=-1))
        return self.faces[starts], np.add.reduceat(lefts * self.signs[:, None], starts, dtype=float)

    def inside(self, cells: Box) -> Mask:
        """Return which cells of a box lie in any face."""
        own = self.in_rows(cells)
        stops = np.sort(own.rows * cells.width + own.columns)
        counts = np.diff(stops, prepend=0, append=cells.width * cells.height)
        return np.repeat(np.arange(len(counts)) % 2 == 1, counts).reshape(cells.height, cells.width)
