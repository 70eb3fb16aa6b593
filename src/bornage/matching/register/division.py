"""Divides a face of a finished graph along a line that vectorization had rejected."""

from dataclasses import replace

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.legend import Ink
from bornage.vectorization import NOTHING, SheetGraph
from bornage.vectorization.coverage import sides_of

LEAST_SHARE = 0.02
"""A line that cuts off less of a face only grazes it."""


def halves(face: shapely.Geometry, line: shapely.Geometry) -> Geometries:
    """Return the two parts into which a line divides a polygon, the larger first, or else none."""
    parts = shapely.get_parts(shapely.polygonize([shapely.union(face.boundary, line)]))
    parts = parts[shapely.contains(face, shapely.point_on_surface(parts))]
    areas = shapely.area(parts)
    is_clean = len(parts) == 2 and areas.min() > LEAST_SHARE * areas.sum()
    return np.asarray(parts[np.argsort(-areas)] if is_clean else parts[:0])


def divided(graph: SheetGraph, face: int, line: shapely.Geometry, score: float) -> SheetGraph:
    """Return the graph with one more face, or as it is if the line does not divide that face in two.

    No vertex moves. The neighbours gain those at which the line meets their edges.
    """
    own, old = np.flatnonzero((graph.sides == face).any(axis=1)), graph.faces[face]
    pieces = shapely.get_parts(shapely.union_all([*graph.edges[own], line]))
    middles = shapely.line_interpolate_point(pieces, 0.5, normalized=True)
    (_, source), apart = shapely.STRtree(graph.edges[own]).query_nearest(
        middles, return_distance=True, all_matches=False
    )
    is_new = apart > 1e-7 * old.length
    kept = ~is_new | shapely.contains(old, middles)
    pieces, source = pieces[kept], np.where(is_new, len(graph.edges), own[source])[kept]

    beside = np.setdiff1d(graph.sides[own], [NOTHING, face])
    around = np.setdiff1d(np.flatnonzero(np.isin(graph.sides, beside).any(axis=1)), own)
    made = shapely.get_parts(shapely.polygonize(np.append(pieces, graph.edges[around])))
    inside = shapely.point_on_surface(made)
    parts, (neighbour, new) = (
        made[shapely.contains(old, inside)],
        shapely.STRtree(inside).query(graph.faces[beside], "contains"),
    )
    if len(parts) != 2 or sorted(neighbour) != list(range(len(beside))):
        return graph
    larger, smaller = parts[np.argsort(-shapely.area(parts))]
    faces = np.append(graph.faces, smaller)
    faces[face], faces[beside[neighbour]] = larger, made[new]

    changed = np.array([*beside, face, len(graph.faces)])
    sides = np.append(changed, NOTHING)[sides_of(pieces, faces[changed])]
    parting = sides[:, 0] != sides[:, 1]
    others = np.setdiff1d(np.arange(len(graph.edges)), own)
    source = np.append(others, source[parting])
    moved = [
        label.face == face and label.place.distance(smaller) < label.place.distance(larger)
        for label in graph.labels
    ]
    return replace(
        graph,
        faces=faces,
        covers=np.append(graph.covers, graph.covers[face]),
        face_scores=np.append(graph.face_scores, graph.face_scores[face]),
        edges=np.append(graph.edges[others], pieces[parting]),
        sides=np.vstack([graph.sides[others], sides[parting]]),
        inks=np.append(graph.inks, Ink.BLACK)[source],
        edge_scores=np.append(graph.edge_scores, score)[source],
        hooks=np.append(graph.hooks, 0)[source],
        labels=tuple(
            replace(label, face=len(graph.faces)) if is_moved else label
            for label, is_moved in zip(graph.labels, moved, strict=True)
        ),
    )
