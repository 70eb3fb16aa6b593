"""Divides a face by a minimum cut through its triangles, which follows drawn lines as far as it can."""

from collections.abc import Callable

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import breadth_first_order, maximum_flow
from scipy.spatial import Delaunay

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.vectorization.line_fitting import overshooting

DRAWN_COST = 0.1
"""A cut along a drawn line costs this share of one across bare paper."""
ON_LINE_PX = 0.5
SHRUNK = 0.999
"""A triangle of this share of its size no longer touches the lines that its corners lie on."""
UNITS = 50
"""Flows are whole numbers, so many to a gain of 1."""


def wall_points(face: shapely.Polygon, lines: Geometries, step_px: float) -> Floats:
    """Return points along a face's outline and along some lines, at most a step apart."""
    walls = np.append(shapely.get_rings(face), lines[shapely.length(lines) > 0])
    return np.asarray(shapely.get_coordinates(shapely.segmentize(walls, step_px)))


def cut_lines(
    face: shapely.Polygon,
    points: Floats,
    drawn: Geometries,
    gains_of: Callable[[Floats], Floats],
    cost_per_px: float,
) -> list[shapely.LineString]:
    """Return the lines that part the triangles with a gain from those with a loss, at the least cost.

    The triangles lie between `points`, which are in pixels, and `gains_of` takes the corners of them all.
    """
    mesh = Delaunay(points)
    corners = points[mesh.simplices]
    shapely.prepare(face)
    centres = corners.mean(axis=1, keepdims=True)
    # The mesh may cross the outline. A triangle that is partly inside must count, or the cut would leak.
    inside = shapely.intersects(face, shapely.polygons(centres + (corners - centres) * SHRUNK))
    # Side k of a triangle faces its corner k, and leads to its neighbour k.
    triangle, side = np.nonzero((mesh.neighbors > np.arange(len(corners))[:, None]) & inside[:, None])
    pairs = np.column_stack([triangle, mesh.neighbors[triangle, side]])
    ends = corners[triangle[:, None], (side[:, None] + (1, 2)) % 3][inside[pairs[:, 1]]]
    pairs = pairs[inside[pairs[:, 1]]]

    costs = cost_per_px * np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1)
    costs[shapely.STRtree(shapely.points(ends.mean(axis=1))).query(drawn, "dwithin", ON_LINE_PX)[1]] *= (
        DRAWN_COST
    )
    gaining = _minimum_cut(gains_of(corners) * inside, pairs, costs)
    cut = ends[gaining[pairs[:, 0]] != gaining[pairs[:, 1]]]
    lines = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(cut))) if len(cut) else []
    lines = shapely.simplify(np.array(lines, object), 0.5)
    parts = shapely.get_parts(shapely.intersection(lines, face))
    return [overshooting(shapely.get_coordinates(line)) for line in parts[shapely.length(parts) > 0]]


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
