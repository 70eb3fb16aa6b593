"""Closes the map where no line does: across the mouths of streets, and along fields that lack a side.

A face that is part map and part margin is cut into triangles between its lines. A minimum cut then parts the
triangles that the layout takes for map from the others, with as little undrawn line as it can.
"""

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Floats, Geometries
from bornage.legend import Cover
from bornage.segmentation import Layout
from bornage.vectorization.minimum_cut import cut_lines, wall_points

CLOSING_COST = 2.5
"""A piece of map must be so many cells of the layout deep to be worth a line that is not drawn."""
SAMPLES = np.array([(2, 2, 2), (4, 1, 1), (1, 4, 1), (1, 1, 4)]) / 6
"""The layout is read at these places of a triangle."""


def closing_lines(face: shapely.Polygon, loose: Geometries, layout: Layout) -> list[shapely.LineString]:
    """Return the lines that part the map in a face from the margin in it. `loose` lines may be among them."""
    cell_px = float(layout.cell_px.mean())
    points = _mesh_points(face, wall_points(face, loose, max(cell_px, 8)), layout)

    def gains(corners: Floats) -> Floats:
        margin = layout.at(SAMPLES @ corners)[..., Cover.MARGIN].mean(axis=1)
        return np.asarray((1 - 2 * margin) * shapely.area(shapely.polygons(corners)) / cell_px**2)

    return cut_lines(face, points, loose, gains, CLOSING_COST / cell_px)


def _mesh_points(face: shapely.Polygon, on_lines: Floats, layout: Layout) -> Floats:
    """Return the points on lines, and a grid wherever no line is near."""
    step = layout.cell_px * 2
    low, high = np.reshape(face.bounds, (2, 2))
    grid = np.stack(np.meshgrid(*map(np.arange, low, high, step)), axis=-1).reshape(-1, 2)
    around = (
        layout.at(grid[:, None] + step * [(1, 0), (-1, 0), (0, 1), (0, -1), (0, 0)])[..., Cover.MARGIN] > 0.5
    )
    # Far from the edge of the map, a sparser grid is enough to keep the triangles small.
    sparse = (np.rint((grid - low) / step) % 4 == 0).all(axis=1)
    grid = grid[sparse | (around.any(axis=1) & ~around.all(axis=1))]
    clear = np.isinf(KDTree(on_lines).query(grid, distance_upper_bound=step.mean())[0])
    return np.vstack([on_lines, grid[clear & shapely.contains_xy(face, *grid.T)]])
