"""Closes a sheet's lines into faces, classes them, and keeps those of the mapped area."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.legend import Cover
from bornage.models.classifier import Classifier
from bornage.ocr import FOUND_SCORE, Label
from bornage.segmentation import Layout, SheetMaps
from bornage.vectorization.classing import class_faces
from bornage.vectorization.coverage import NEAR_PX, NOTHING, Coverage, divide, enclose
from bornage.vectorization.evidence import face_votes, grid_means
from bornage.vectorization.labels import faces_of, sure_numbers
from bornage.vectorization.limit_lines import Limit, close_at_limit, leaking
from bornage.vectorization.line_fitting import linework
from bornage.vectorization.map_edge import closing_lines
from bornage.vectorization.polylines import lines_of
from bornage.vectorization.strokes import WEAKEST_BOUNDARY, StrokeGraph, strength_of

LEAST_MARGIN = 0.6
"""A face is left out at this probability of margin, since losing map is worse than keeping margin."""
SURE_MARGIN = 0.85
"""A face with a number is left out only at this probability, and any other goes to review below it."""
LEAST_CELLS = 12
"""A face is part map and part margin if the layout sees each in so many of its cells."""
FEWEST_FACES, LARGEST_PARCEL = 30, 1 / 3
"""On an excerpt with fewer faces, the layout takes an empty corner of a parcel for margin. So a numbered face
is cut there only if it covers more than this share of the picture for each of its numbers."""
USUAL_PARCELS = 5
"""On any other sheet, a numbered face is cut only if it is larger than so many median ones."""
ON_STROKE_PX = 3
ROADSIDE_PX = 60
"""A loose line this long may be the outer side of a road, which meets no other boundary."""


class MappedArea(NamedTuple):
    """The faces of the map with their classes, and the faces that were left out with some doubt."""

    coverage: Coverage
    covers: Ints
    scores: Floats
    left_out: Geometries
    estimated: Geometries
    """The lines that end the map where none was drawn."""


def map_area(
    strokes: StrokeGraph,
    left_out: list[Floats],
    labels: Sequence[Label],
    maps: SheetMaps,
    outline: shapely.Geometry,
    limit: Limit | None,
    classifier: Classifier,
) -> MappedArea:
    """Return the classed faces of the map, without those of the margin."""
    drawn, at_limit, beyond_limit = drawn_faces(strokes, left_out, maps.layout, outline, limit)
    numbers = sure_numbers(labels)
    whole = _within(drawn.faces, at_limit) | _plain_parcels(drawn.faces, labels, outline)
    lines, known_map = map_edge(drawn.faces[~whole], left_out, maps.layout), at_limit
    while True:
        coverage = divide(drawn, list(lines), outline) if len(lines) else drawn
        votes = face_votes(coverage.faces, maps)
        odds = class_faces(coverage, votes, numbers, classifier)
        numbered = np.isin(np.arange(len(odds)), faces_of(numbers, coverage.faces))
        mapped = odds[:, Cover.MARGIN] < np.where(numbered, SURE_MARGIN, LEAST_MARGIN)
        mapped = mapped & ~_within(coverage.faces, beyond_limit) | _within(coverage.faces, known_map)
        # A line that nobody drew may end the map, but must not divide it.
        if len(needed := _on_rim(lines, coverage, mapped)) == len(lines):
            break
        lines, known_map = needed, coverage.faces[mapped]
    # The classifier is surer of a lone face than the layout, whose doubt counts too.
    is_sure = np.minimum(odds[:, Cover.MARGIN], votes.far[:, Cover.MARGIN]) >= SURE_MARGIN
    doubtful, odds = coverage.faces[~mapped & ~is_sure], odds[mapped, 1:]
    return MappedArea(
        coverage.only(mapped), odds.argmax(axis=1) + 1, odds.max(axis=1), doubtful, _undrawn(lines, left_out)
    )


def _plain_parcels(faces: Geometries, labels: Sequence[Label], outline: shapely.Geometry) -> Mask:
    """Return which faces are numbered and of a parcel's size, so that the layout may cut nothing off them."""
    numbers = [each for each in labels if each.score >= FOUND_SCORE]  # even those that are hard to read
    counts = np.bincount(faces_of(numbers, faces) - NOTHING, minlength=len(faces) + 1)[1:]
    area = shapely.area(faces)
    if len(faces) < FEWEST_FACES or not counts.any():
        return np.asarray(area < counts * LARGEST_PARCEL * outline.area)
    return np.asarray((counts > 0) & (area < USUAL_PARCELS * np.median(area[counts > 0])))


def drawn_faces(
    strokes: StrokeGraph,
    left_out: list[Floats],
    layout: Layout | None,
    outline: shapely.Geometry,
    limit: Limit | None = None,
) -> tuple[Coverage, Geometries, Geometries]:
    """Return the faces of the strokes and a limit line, what the latter closes, and what it cuts off."""
    coverage = enclose(linework(strokes, outline), outline)
    closed = beyond = np.empty(0, object)
    if limit:
        unmapped = leaking(limit, coverage, left_out) | _stretches(coverage.faces, layout, SURE_MARGIN)[0]
        closed, sides = close_at_limit(
            limit, coverage.faces[unmapped], [*strokes.strokes.values(), *left_out]
        )
        beyond = shapely.difference(coverage.faces[unmapped], limit.area)
        coverage = divide(coverage, sides, outline) if sides else coverage
    return coverage, closed, beyond


def map_edge(faces: Geometries, left_out: list[Floats], layout: Layout | None) -> Geometries:
    """Return the lines that part map from margin, in the faces that hold both.

    Strokes that were `left_out` get a second chance, as the outer side of a road or a field.
    """
    if layout is None:
        return np.empty(0, object)
    mixed = faces[np.logical_and(*_stretches(faces, layout, LEAST_MARGIN))]
    return np.array(
        [line for face in mixed for line in closing_lines(face, _loose(left_out, face), layout)], object
    )


def _undrawn(lines: Geometries, strokes: list[Floats]) -> Geometries:
    """Return the parts of some lines that follow none of the strokes."""
    if not (len(lines) and strokes):
        return lines
    drawn = lines_of([stroke for stroke in strokes if len(stroke) > 1])
    near = drawn[np.unique(shapely.STRtree(drawn).query(lines, "dwithin", ON_STROKE_PX)[1])]
    inked = shapely.union_all(shapely.buffer(near, ON_STROKE_PX, quad_segs=2))
    return np.asarray(shapely.difference(lines, inked))


def _on_rim(lines: Geometries, coverage: Coverage, mapped: Mask) -> Geometries:
    """Return the lines that do not have mapped faces on both sides all the way."""
    rim = coverage.edges[np.append(mapped, False)[coverage.sides].sum(axis=1) < 2]
    places = shapely.line_interpolate_point(lines[:, None], np.linspace(0.1, 0.9, 9), normalized=True)
    near = shapely.STRtree(places.ravel()).query(rim, "dwithin", NEAR_PX)[1]
    return np.asarray(lines[np.unique(near // places.shape[1])])


def _stretches(faces: Geometries, layout: Layout | None, least: float) -> tuple[Mask, Mask]:
    """Return which faces hold a stretch of margin that is so probable, and which a stretch of map."""
    if layout is None:
        return np.zeros(len(faces), bool), np.ones(len(faces), bool)
    margin = layout.cover[..., Cover.MARGIN] / 255
    shares = grid_means(faces, np.dstack([margin > least, margin < 0.5]).view(np.uint8), layout.cell_px)
    cells = shares.T * shapely.area(faces) / layout.cell_px.prod()
    return cells[0] > LEAST_CELLS, cells[1] > LEAST_CELLS


def _within(faces: Geometries, areas: Geometries) -> Mask:
    middles = shapely.STRtree(shapely.point_on_surface(faces) if len(areas) else [])
    return np.isin(np.arange(len(faces)), middles.query(areas, predicate="contains")[1])


def _loose(left_out: list[Floats], face: shapely.Polygon) -> Geometries:
    shapely.prepare(face)
    clear = (stroke for stroke in left_out if strength_of(stroke) > WEAKEST_BOUNDARY)
    strokes = StrokeGraph(
        stroke for stroke in clear if shapely.contains_xy(face, *stroke[len(stroke) // 2, :2])
    )
    strokes.prune(ROADSIDE_PX)
    return np.array(linework(strokes, face), object)
