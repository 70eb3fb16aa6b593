"""Closes a sheet's lines into the faces of its mapped area."""

from collections.abc import Sequence

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries
from bornage.ocr import Label
from bornage.segmentation import SheetMaps
from bornage.vectorization.coverage import NOTHING, Coverage, divide, enclose
from bornage.vectorization.evidence import cover_votes
from bornage.vectorization.labels import faces_of
from bornage.vectorization.limit_lines import Limit, close_at_limit, leaking
from bornage.vectorization.line_fitting import linework
from bornage.vectorization.margin import find_furniture, find_margin
from bornage.vectorization.open_roads import MOUTH_PX, find_pockets
from bornage.vectorization.strokes import WEAKEST_BOUNDARY, StrokeGraph, strength_of

ROADSIDE_PX = 60
"""A loose line this long may be the outer side of a road, which meets no other boundary."""


def map_area(
    strokes: StrokeGraph,
    left_out: list[Floats],
    numbers: Sequence[Label],
    maps: SheetMaps,
    outline: shapely.Geometry,
    limit: Limit | None,
) -> tuple[Coverage, Floats, Geometries]:
    """The faces of the map, their votes, and the faces of the furniture in its margin.

    Strokes that were `left_out` get a second chance, as the side of a road or between two numbers.
    """
    coverage = enclose(linework(strokes, outline), outline)
    votes = cover_votes(coverage.faces, maps)
    counts = np.bincount(faces_of(numbers, coverage.faces) - NOTHING, minlength=len(votes) + 1)[1:]
    margin = find_margin(coverage, votes, counts > 0)
    furniture = find_furniture(coverage, votes, ~margin, counts == 1)
    ornaments, mapped = coverage.faces[furniture], ~margin & ~furniture
    if limit:
        mapped &= ~leaking(limit, coverage, left_out)

    known = coverage.faces[mapped]
    added: list[shapely.LineString] = []
    if margin.any() and mapped.any():
        shore = coverage.edges[np.append(mapped, False)[coverage.sides].sum(axis=1) == 1]
        outside = shapely.coverage_union_all(coverage.faces[margin])
        roadsides = _roadsides(left_out, shore, outside)
        pockets, mouths = find_pockets(known, np.array([*shore, *roadsides], object))
        known, added = np.concatenate([known, pockets]), [*roadsides, *mouths] if len(pockets) else []
    if limit:
        closed, sides = close_at_limit(limit, coverage.faces[~mapped], [*strokes.strokes.values(), *left_out])
        # Where the limit closes a face, the mouth of a pocket would only divide it.
        taken = shapely.union_all(closed)
        added = sides + [
            line for line in added if not taken.intersects(line.interpolate(0.5, normalized=True))
        ]
        known = np.concatenate([known[~taken.contains(shapely.point_on_surface(known))], closed])
        ornaments = ornaments[~limit.area.intersects(ornaments)]
    if added:
        before, coverage = coverage.faces, divide(coverage, added, outline)
        middles = shapely.STRtree(shapely.point_on_surface(coverage.faces))
        mapped = np.isin(np.arange(len(coverage.faces)), middles.query(known, predicate="contains")[1])
        return coverage.only(mapped), _votes_anew(coverage.faces[mapped], before, votes, maps), ornaments
    return coverage.only(mapped), votes[mapped], ornaments


def _votes_anew(faces: Geometries, before: Geometries, votes: Floats, maps: SheetMaps) -> Floats:
    """A face that was left alone keeps its votes."""
    places = {id(face): index for index, face in enumerate(before)}
    old = np.array([places.get(id(face), NOTHING) for face in faces], int)
    anew: Floats = votes[old]
    anew[old == NOTHING] = cover_votes(faces[old == NOTHING], maps)
    return anew


def _roadsides(
    left_out: list[Floats], shore: Geometries, margin: shapely.Geometry
) -> list[shapely.LineString]:
    shapely.prepare(margin)
    clear = (stroke for stroke in left_out if strength_of(stroke) > WEAKEST_BOUNDARY)
    strokes = StrokeGraph(
        stroke for stroke in clear if shapely.contains_xy(margin, *stroke[len(stroke) // 2, :2])
    )
    strokes.prune(ROADSIDE_PX)
    lines = linework(strokes, margin)
    near = shapely.STRtree(lines).query(shore, predicate="dwithin", distance=MOUTH_PX)[1]
    return [lines[index] for index in np.unique(near)]
