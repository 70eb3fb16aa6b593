"""Closes the map where no line does: across the mouths of streets, and along fields that lack a side.

A face that is part map and part margin is cut into triangles between its lines. A minimum cut then parts the
triangles that the layout takes for map from the others, with as little undrawn line as it can.
"""

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow
from scipy.spatial import Delaunay, KDTree

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.legend import Cover
from bornage.segmentation import Layout
from bornage.vectorization.line_fitting import overshooting

CLOSING_COST = 2.5
"""A piece of map must be so many cells of the layout deep to be worth a line that is not drawn."""
SAMPLES = np.array([(2, 2, 2), (4, 1, 1), (1, 4, 1), (1, 1, 4)]) / 6
"""The layout is read at these places of a triangle."""
UNITS = 50
"""Flows are whole numbers, so many to a cell."""


def closing_lines(face: shapely.Polygon, loose: Geometries, layout: Layout) -> list[shapely.LineString]:
    """Return the lines that part the map in a face from the margin in it. `loose` lines may be among them."""
    cell_px = float(layout.cell_px.mean())
    walls = np.append(shapely.get_rings(face), loose[shapely.length(loose) > 0])
    points = _mesh_points(face, shapely.get_coordinates(shapely.segmentize(walls, max(cell_px, 8))), layout)
    mesh = Delaunay(points)
    corners = points[mesh.simplices]
    shapely.prepare(face)
    inside = shapely.contains_xy(face, *corners.mean(axis=1).T)
    # Side k of a triangle faces its corner k, and leads to its neighbour k.
    triangle, side = np.nonzero((mesh.neighbors > np.arange(len(corners))[:, None]) & inside[:, None])
    pairs = np.column_stack([triangle, mesh.neighbors[triangle, side]])
    ends = corners[triangle[:, None], (side[:, None] + (1, 2)) % 3][inside[pairs[:, 1]]]
    pairs = pairs[inside[pairs[:, 1]]]

    costs = CLOSING_COST * np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) / cell_px
    drawn = shapely.STRtree(shapely.points(ends.mean(axis=1))).query(loose, "dwithin", 0.5)[1]
    costs[drawn] *= 0.1
    margin = layout.at(SAMPLES @ corners)[..., Cover.MARGIN].mean(axis=1)
    gains = (1 - 2 * margin) * shapely.area(shapely.polygons(corners)) / cell_px**2 * inside
    mapped = _minimum_cut(gains, pairs, costs)
    cut = ends[mapped[pairs[:, 0]] != mapped[pairs[:, 1]]]
    lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(cut))) if len(cut) else []
    return [overshooting(shapely.get_coordinates(line)) for line in shapely.simplify(lines, 0.5)]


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


def _minimum_cut(gains: Floats, pairs: Ints, costs: Floats) -> Mask:
    """Return the set of nodes with the most gain, less the cost of the pairs that it parts."""
    nodes, source, sink = np.arange(len(gains)), len(gains), len(gains) + 1
    tails = np.concatenate([*pairs.T, np.where(gains > 0, source, nodes)])
    heads = np.concatenate([*pairs.T[::-1], np.where(gains > 0, nodes, sink)])
    capacities = np.ceil(np.concatenate([costs, costs, np.abs(gains)]) * UNITS).astype(np.int32)
    network = coo_array(
        (capacities, (tails.astype(np.int32), heads.astype(np.int32))), (sink + 1,) * 2
    ).tocsr()
    residual = network - maximum_flow(network, source, sink).flow
    return np.isin(nodes, breadth_first_order(residual > 0, source, return_predecessors=False))
