"""The edges of a planar graph: the faces beside them, and how they are joined and straightened."""

import numpy as np
import shapely

from bornage.arrays import Geometries, Ints, Places
from bornage.vectorization.bulk import as_lines, as_places, as_xy, corners_of, spans
from bornage.vectorization.chains import chained

NOTHING = -1
"""In place of a face, beyond the edge of a coverage."""
COLLINEAR_PX = 0.4
"""A vertex this near to the line between its neighbours is left over from a junction that is gone."""


def sides_of(edges: Geometries, faces: Geometries) -> Ints:
    """Looks up the first segment of each edge, both ways round, among the segments of the faces' rings."""
    rings, face_of_ring = shapely.get_rings(shapely.orient_polygons(faces), return_index=True)
    corners, firsts, lasts = corners_of(rings)
    starts, _ = spans(firsts, lasts - firsts)
    marks = _marks(corners[starts], corners[starts + 1])
    order = np.argsort(marks)
    marks = np.append(marks[order], np.inf)
    owners = np.append(np.repeat(face_of_ring, lasts - firsts)[order], NOTHING)
    corners, firsts, _ = corners_of(edges)
    ends = corners[firsts[:, None] + (0, 1)]
    sought = _marks(ends, ends[:, ::-1])
    found = np.searchsorted(marks, sought)
    return np.where(marks[found] == sought, owners[found], NOTHING)


def merged(edges: Geometries, sides: Ints) -> tuple[Geometries, Ints]:
    """One edge wherever just two meet, and the sides of those."""
    corners, firsts, lasts = corners_of(edges)
    ends = corners[np.column_stack([firsts, lasts]).ravel()]
    _, nodes, arms = np.unique(ends, return_inverse=True, return_counts=True)
    entries, starts = chained(nodes.reshape(-1, 2), arms == 2)
    alone = starts & np.roll(starts, -1)
    whole, (edge, backwards), starts = entries[alone] // 2, np.divmod(entries[~alone], 2), starts[~alone]
    counts = (lasts - firsts)[edge] + starts
    along, offsets = spans(1 - starts, counts)
    each = np.repeat(edge, counts)
    index = np.where(np.repeat(backwards, counts), lasts[each] - along, firsts[each] + along)
    joined_sides = sides[edge[starts, None], backwards[starts, None] ^ (0, 1)]
    return np.append(edges[whole], as_lines(corners[index], offsets[starts])), np.vstack(
        [sides[whole], joined_sides]
    )


def straightened(edges: Geometries, sides: Ints, faces: Geometries) -> tuple[Geometries, Geometries]:
    """The edges and faces without the vertices that are all but collinear, unless a face would fold."""
    counts = shapely.get_num_coordinates(edges)
    bent = np.flatnonzero(counts > 2)
    plain = shapely.simplify(edges[bent], COLLINEAR_PX, preserve_topology=False)
    bent = bent[shapely.get_num_coordinates(plain) < counts[bent]]
    straight = shapely.simplify(edges[bent], COLLINEAR_PX)
    beside = np.setdiff1d(sides[bent], [NOTHING])
    while True:
        dropped = np.setdiff1d(corners_of(edges[bent])[0], corners_of(straight)[0])
        changed = _without(faces[beside], dropped)
        folded = np.isin(sides[bent], beside[~shapely.is_valid(changed)]).any(axis=1)
        if not folded.any():
            break
        bent, straight = bent[~folded], straight[~folded]
    edges, faces = edges.copy(), faces.copy()
    edges[bent], faces[beside] = straight, changed
    return edges, faces


def _without(faces: Geometries, vertices: Places) -> Geometries:
    """A ring that loses too many of them comes back flat, and so invalid."""
    rings, face_of_ring = shapely.get_rings(faces, return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    kept = ~np.isin(corners := as_places(xy), vertices)
    copies = kept * np.where(np.bincount(ring, kept, len(rings)) < 3, 3, 1)[ring]
    rings = shapely.linearrings(as_xy(np.repeat(corners, copies)), indices=np.repeat(ring, copies))
    changed: Geometries = shapely.polygons(rings, indices=face_of_ring)
    return changed


def _marks(starts: Places, ends: Places) -> Places:
    """A point a quarter of the way along each segment. No other segment has it, nor the way back."""
    return starts + (ends - starts) / 4
