"""Closes lines into faces that share their edges exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bornage.arrays import Floats, Geometries, Ints, Mask

NOTHING = -1
"""In place of a face, beyond the edge of a coverage."""
PRECISION_PX = 1 / 128
COLLINEAR_PX = 0.4
"""A vertex this near to the line between its neighbours is left over from a junction that is gone."""


@dataclass(frozen=True)
class Coverage:
    """Each edge runs from junction to junction, and `sides` holds the two faces beside it."""

    faces: Geometries
    edges: Geometries
    sides: Ints

    def only(self, kept: Mask) -> "Coverage":
        """Some of the faces, in their order, with their edges joined across junctions that are gone."""
        edges = _merged(self.edges[np.append(kept, False)[self.sides].any(axis=1)])
        return Coverage(self.faces[kept], edges, _sides(edges, self.faces[kept]))

    @property
    def rim_px(self) -> Floats:
        """The length along which each face lies on the edge of the coverage."""
        return self.contact_px(np.append(np.zeros(len(self.faces), bool), True))

    def contact_px(self, others: Mask) -> Floats:
        """The length along which each face touches `others`, whose last entry stands for `NOTHING`."""
        lengths = others[self.sides[:, ::-1]] * shapely.length(self.edges)[:, None]
        return np.bincount(self.sides.ravel() + 1, lengths.ravel(), len(self.faces) + 1)[1:].astype(float)


def enclose(
    lines: Sequence[shapely.Geometry] | Geometries,
    outline: shapely.Geometry,
    false_edges: Callable[[Coverage], list[int]],
) -> Coverage:
    """The faces into which lines divide an outline, once `false_edges` finds none to remove."""
    edges = shapely.get_parts(shapely.union_all([*lines, outline.boundary], grid_size=PRECISION_PX))
    shapely.prepare(outline)
    while True:
        faces = _faces(edges, outline)
        sides = _sides(edges, faces)
        dividing = sides[:, 0] != sides[:, 1]
        edges, sides = edges[dividing], sides[dividing]
        false = false_edges(Coverage(faces, edges, sides))
        if not len(false):
            break
        edges = _merged(np.delete(edges, false))
    edges = _merged(edges)
    straightened = shapely.get_parts(shapely.simplify(shapely.multilinestrings(edges), COLLINEAR_PX))
    faces = _faces(straightened, outline)
    return Coverage(faces, straightened, _sides(straightened, faces))


def pieces(neighbours: Ints, among: Mask) -> Ints:
    """Numbers the groups that pairs of neighbours link. What is not `among` them gets `NOTHING`."""
    pairs = neighbours[np.append(among, False)[neighbours].all(axis=1)]
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(among), len(among)))
    return np.where(among, connected_components(links, directed=False)[1], NOTHING)


def _merged(edges: Geometries) -> Geometries:
    merged: Geometries = (
        shapely.get_parts(shapely.line_merge(shapely.multilinestrings(edges))) if len(edges) else edges
    )
    return merged


def _faces(edges: Geometries, outline: shapely.Geometry) -> Geometries:
    faces: Geometries = shapely.get_parts(shapely.polygonize(edges))
    inside: Mask = shapely.contains(outline, shapely.point_on_surface(faces))
    return faces[inside]


def _sides(edges: Geometries, faces: Geometries) -> Ints:
    """Looks up the first segment of each edge, both ways round, among the segments of the faces' rings."""
    rings, face_of_ring = shapely.get_rings(shapely.orient_polygons(faces), return_index=True)
    corners, ring = shapely.get_coordinates(rings, return_index=True)
    starts = np.flatnonzero(ring[:-1] == ring[1:])
    places = (corners @ (1, 1j)).tolist()
    owner = {
        (places[i], places[i + 1]): face
        for i, face in zip(starts.tolist(), face_of_ring[ring[starts]].tolist(), strict=True)
    }
    first, second = (
        (shapely.get_coordinates(shapely.get_point(edges, i)) @ (1, 1j)).tolist() for i in (0, 1)
    )
    sides = [
        (owner.get((a, b), NOTHING), owner.get((b, a), NOTHING)) for a, b in zip(first, second, strict=True)
    ]
    return np.array(sides, int).reshape(-1, 2)
