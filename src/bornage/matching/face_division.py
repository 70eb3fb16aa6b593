"""Divides a face of a finished graph: along a line that was rejected, or between two labels."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import QhullError

from bornage.arrays import Floats, Geometries
from bornage.legend import Ink
from bornage.vectorization import NOTHING, SheetGraph
from bornage.vectorization.coverage import sides_of
from bornage.vectorization.minimum_cut import cut_lines, wall_points

LEAST_SHARE = 0.02
"""A line that cuts off less of a face only grazes it."""
MESH_STEPS, FINEST_STEP_PX = 60, 4
"""The triangles of a cut have so many corners along a side of the face, or fewer if they come this near."""
PULL = 3
"""How strongly a label draws the ground that is nearer to it, against the length of the cut."""
PINNED = 1e5
"""The gain of the triangle that holds a label, which no cut outweighs."""
ON_LINE_PX = 2


class Cut(NamedTuple):
    """A cut is a line that gives one label a part of a face, and leaves the rest to the other labels."""

    line: shapely.MultiLineString
    part: shapely.Polygon
    rest: shapely.Polygon
    undrawn: float
    """The length of the line that follows no traced one."""


def cut_between(
    face: shapely.Polygon,
    traced: Geometries,
    one: shapely.Point,
    others: Sequence[shapely.Point],
    pixel: float,
) -> Cut | None:
    """Return the cut that parts one point from others with the least undrawn line, or None if none is clean.

    It follows the `traced` lines in the face, and crosses the necks through which two parcels have leaked.

    >>> rooms = shapely.box(0, 0, 200, 100) - shapely.box(79, 0, 81, 90)
    >>> cut = cut_between(rooms, np.empty(0, object), shapely.Point(9, 9), [shapely.Point(190, 9)], 1)
    >>> round(cut.part.area, -2), round(cut.undrawn, -1)
    (7900.0, 10.0)
    """
    origin = shapely.get_coordinates(one)
    shape, *lines = shapely.transform(np.append(face, traced), lambda xy: (xy - origin) / pixel)
    drawn, side = np.array(lines, object), shape.area**0.5
    labels = (shapely.get_coordinates([one, *others]) - origin) / pixel

    def gains(corners: Floats) -> Floats:
        apart = np.linalg.norm(corners.mean(axis=1)[:, None] - labels, axis=2)
        own, other, triangles = apart[:, 0], apart[:, 1:].min(axis=1), shapely.polygons(corners)
        found = PULL * shapely.area(triangles) / side * (other - own) / (other + own + 1e-9)
        holds = shapely.intersects_xy(triangles[:, None], *labels.T)
        return np.asarray(found + PINNED * (holds[:, 0].astype(int) - holds[:, 1:].any(axis=1)))

    try:
        points = wall_points(shape, drawn, max(side / MESH_STEPS, FINEST_STEP_PX))
        found = np.array(cut_lines(shape, points, drawn, gains, 1), object)
    except QhullError:  # the face is a sliver
        return None
    line = shapely.transform(shapely.MultiLineString(list(found)), lambda xy: xy * pixel + origin)
    parts = halves(face, line, least_share=0)
    holds = shapely.contains(parts, one)
    if holds.sum() != 1 or shapely.intersects(parts[holds], others).any():
        return None
    samples = shapely.points(shapely.get_coordinates(shapely.segmentize(found, ON_LINE_PX)))
    on_line = np.unique(shapely.STRtree(samples).query(drawn, "dwithin", ON_LINE_PX)[1])
    return Cut(line, parts[holds][0], parts[~holds][0], line.length * (1 - len(on_line) / len(samples)))


def halves(face: shapely.Geometry, line: shapely.Geometry, *, least_share: float = LEAST_SHARE) -> Geometries:
    """Return the two parts into which a line divides a polygon, the larger first, or else none."""
    parts = shapely.get_parts(shapely.polygonize([shapely.union(face.boundary, line)]))
    parts = parts[shapely.contains(face, shapely.point_on_surface(parts))]
    areas = shapely.area(parts)
    is_clean = len(parts) == 2 and areas.min() > least_share * areas.sum()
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
