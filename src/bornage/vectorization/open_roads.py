"""Wins back from the margin the roads whose mouths the draughtsman left open.

The ground between the lines is cut into triangles and flooded from outside, but not through narrow openings.
"""

import numpy as np
import shapely
from scipy.spatial import Delaunay

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.vectorization.coverage import pieces
from bornage.vectorization.line_fitting import overshooting

MOUTH_PX = 110.0
"""The widest opening through which a road leaves the map."""
POCKET_DEPTH = 3.0
"""What lies behind a mouth is part of the map if its area is this many times the mouth's square."""
SMALLEST_POCKET_PX = 1500.0
STEP_PX = 12.0
"""Lines are sampled this finely, so that the triangles' sides follow them."""


def find_pockets(faces: Geometries, walls: Geometries) -> tuple[Geometries, Geometries]:
    """The pockets that the outer edges of the faces and loose lines make, and lines that close them."""
    points = shapely.get_coordinates(shapely.segmentize(walls, STEP_PX))
    low, high = points.min(axis=0) - 2 * MOUTH_PX, points.max(axis=0) + 2 * MOUTH_PX
    points = np.vstack([points, shapely.get_coordinates(shapely.box(*low, *high))[:4]])
    mesh = Delaunay(points)
    corners = points[mesh.simplices]
    open_ground = np.ones(len(corners), bool)
    open_ground[shapely.STRtree(shapely.points(corners.mean(axis=1))).query(faces, "intersects")[1]] = False
    # Door k of a triangle is the side that faces its corner k, and leads to its neighbour k.
    doors = np.stack([np.roll(corners, 1, axis=1), np.roll(corners, 2, axis=1)], axis=2)
    widths = np.linalg.norm(doors[:, :, 0] - doors[:, :, 1], axis=-1)
    beyond = np.where(
        mesh.neighbors < 0, len(corners), mesh.neighbors
    )  # the last one is all outside the hull
    walled = np.zeros(widths.shape, bool)
    middles = shapely.STRtree(shapely.points(doors.mean(axis=2).reshape(-1, 2)))
    walled.flat[middles.query(walls, predicate="dwithin", distance=0.01)[1]] = True
    passable = ~walled & open_ground[:, None]
    pairs = np.stack(np.broadcast_arrays(np.arange(len(corners))[:, None], beyond), axis=-1)

    basin = pieces(pairs[passable & (widths > MOUTH_PX)], np.ones(len(corners) + 1, bool))
    flooded = _flood_to_narrows(basin == basin[-1], beyond, widths * passable)
    pocket = pieces(pairs[passable], np.append(open_ground, False) & ~flooded)[:-1]
    shore = passable & (np.append(pocket, -1)[beyond] != pocket[:, None])
    triangles = shapely.polygons(corners)
    areas = np.bincount(pocket + 1, shapely.area(triangles))[1:]
    pockets, mouths = [], []
    for number in np.flatnonzero(areas > SMALLEST_POCKET_PX):
        own = shore & (pocket == number)[:, None]
        if (
            own.any()
            and areas[number] > POCKET_DEPTH * widths[own].max() * widths[own].sum() / own.sum() ** 0.5
        ):
            pockets.append(shapely.coverage_union_all(triangles[pocket == number]))
            mouths += [overshooting(door) for door in doors[own]]
    return np.array(pockets, object), np.array(mouths, object)


def _flood_to_narrows(flooded: Mask, beyond: Ints, openings: Floats) -> Mask:
    """Lets the flood run on while that shortens its shore, so that a mouth is closed at its narrowest."""
    while True:
        wet = flooded[beyond]
        gained = ~flooded[:-1] & ((openings * wet).sum(axis=1) > (openings * ~wet).sum(axis=1))
        if not gained.any():
            return flooded
        flooded = flooded | np.append(gained, False)
