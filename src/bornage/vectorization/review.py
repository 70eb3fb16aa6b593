"""The places where vectorization had to decide on little evidence."""

from collections.abc import Iterator
from itertools import compress

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Mask
from bornage.legend import Cover
from bornage.vectorization.coverage import NOTHING
from bornage.vectorization.graph import ReviewItem, SheetGraph
from bornage.vectorization.polylines import lines_of, middles_of
from bornage.vectorization.strokes import WEAKEST_BOUNDARY, strengths_of

LOOSE_LINE_PX = 15
"""A shorter line that ends nowhere is an overshoot, a hook or part of a letter."""
ON_EDGE_PX = 4
LONG_GAP_PX = 15
SURE_EDGE = 0.65
CLEAR_SHEET = 0.87
"""Real plans have a legibility of 0.89 or more."""
SURE_CLASS = 0.6
MANY_FACES = 10
"""A crop of a few faces may well have no number. More faces should have one, and a lone face is no plan."""
WALL_WIDTH_PX = 9.0
"""A face that is wider on average is no wall."""


def loose_lines(strokes: list[Floats], graph: SheetGraph) -> Iterator[ReviewItem]:
    """Those of the strokes, which became no edge, that are clear and lie in a face."""
    loose = _long_in_faces(strokes, strengths_of(strokes) > WEAKEST_BOUNDARY, graph)
    ends = shapely.points(np.reshape([stroke[[0, -1], :2] for stroke in loose], (-1, 2)))
    (end, _), distances = shapely.STRtree(graph.edges).query_nearest(ends, return_distance=True)
    apart = np.zeros(len(ends))
    apart[end] = distances
    for stroke, middle, own, far in zip(
        loose, middles_of(loose), ends.reshape(-1, 2), apart.reshape(-1, 2), strict=True
    ):
        place = own[far.argmax()] if far.max() > ON_EDGE_PX else middle
        message = "This line ends nowhere and was left out. If it is a boundary, two faces are joined here."
        yield ReviewItem(place, "loose_line", message, min(0.4 + float(stroke[:, 2].sum()) / 200, 0.95))


def faint_lines(graph: SheetGraph) -> Iterator[ReviewItem]:
    """Yields an item for each long line that was nearly taken for a boundary."""
    close = (graph.rejected_scores > 1 - SURE_EDGE) & (shapely.length(graph.rejected) >= LOOSE_LINE_PX)
    for line, score in zip(graph.rejected[close], graph.rejected_scores[close].tolist(), strict=True):
        message = "This line was too faint to be taken for a boundary."
        yield ReviewItem(line.interpolate(0.5, normalized=True), "faint_line", message, score)


def closed_gaps(bridges: list[Floats], graph: SheetGraph) -> Iterator[ReviewItem]:
    long = [bridge for bridge in bridges if len(bridge) >= LONG_GAP_PX]
    middles = middles_of(long)
    for index in np.unique(shapely.STRtree(graph.edges).query(middles, "dwithin", 2)[0]):
        message = "The boundary was carried across a gap in the ink."
        yield ReviewItem(middles[index], "closed_gap", message, min(len(long[index]) / 80, 0.7))


def weak_features(graph: SheetGraph) -> Iterator[ReviewItem]:
    inner = (graph.sides != NOTHING).all(axis=1) & (shapely.length(graph.edges) >= LONG_GAP_PX)
    for edge in np.flatnonzero(inner & (graph.edge_scores < SURE_EDGE)):
        place = graph.edges[edge].interpolate(0.5, normalized=True)
        yield ReviewItem(
            place, "faint_boundary", "This boundary is faint and may be none.", 1 - graph.edge_scores[edge]
        )
    roomy = 2 * shapely.area(graph.faces) > WALL_WIDTH_PX * shapely.length(graph.faces)
    for face in np.flatnonzero((graph.face_scores < SURE_CLASS) & roomy):
        message = f"This face may be of another class than {Cover(graph.covers[face]).name.lower()}."
        yield ReviewItem(
            graph.faces[face].point_on_surface(), "doubtful_class", message, 0.8 - graph.face_scores[face]
        )


def no_plan(outline: shapely.Geometry) -> ReviewItem:
    """Returns the item for a scan that gets no faces."""
    place = shapely.Point(0, 0) if outline.is_empty else outline.point_on_surface()
    return ReviewItem(
        place, "no_plan", "This scan shows no clear boundaries and no numbers, so it has no faces.", 1
    )


def legibility(graph: SheetGraph, strengths: Floats) -> float:
    """Returns how sure the line network and the edge classifier are of a sheet's boundaries, from 0 to 1."""
    lengths, inner = shapely.length(graph.edges), (graph.sides != NOTHING).all(axis=1)
    sure = (strengths + graph.edge_scores) / 2
    # An outer edge may be partly drawn and partly closed by the layout, so the inner ones alone suffice.
    return max(
        float(sure @ each / (each.sum() + 1)) for each in (lengths * (graph.inks != NOTHING), lengths * inner)
    )


def unclear_sheet(
    legible: float, faces: int, numbers: int, outline: shapely.Geometry
) -> Iterator[ReviewItem]:
    """Yields an item if the lines are doubtful on the whole, or if no number shows this to be a plan."""
    if legible < CLEAR_SHEET:
        message = "The lines of this sheet are unlike those that the network knows: check all of it."
    elif not numbers and not 1 < faces < MANY_FACES:
        message = "No number could be read on this sheet. It may be too coarse, or no plan: check all of it."
    else:
        return
    yield ReviewItem(outline.point_on_surface(), "unclear_sheet", message, 1)


def left_out(furniture: Geometries) -> Iterator[ReviewItem]:
    for shape in shapely.get_parts(shapely.coverage_union_all(furniture)):
        message = "This closed shape was taken for a part of the margin and left out."
        yield ReviewItem(shape.point_on_surface(), "left_out", message, 0.2)


def _long_in_faces(strokes: list[Floats], among: Mask, graph: SheetGraph) -> list[Floats]:
    long = [stroke for stroke in compress(strokes, among) if stroke[:, 2].sum() >= LOOSE_LINE_PX]
    mapped = shapely.STRtree(middles_of(long)).query(graph.faces, predicate="contains")[1]
    return [long[index] for index in np.unique(mapped)]


SMOOTHING_PX = 0.5
"""It drops most points of a stroke, and none of its corners."""


def unused(strokes: list[Floats], edges: Geometries) -> list[Floats]:
    """Returns the strokes that became no edge, and are long enough to matter."""
    long = [stroke for stroke in strokes if len(stroke) >= LOOSE_LINE_PX]
    used = shapely.STRtree(edges).query(middles_of(long), "dwithin", ON_EDGE_PX)[0]
    return [long[index] for index in np.setdiff1d(np.arange(len(long)), used)]


def smoothed(strokes: list[Floats]) -> Geometries:
    """Returns strokes as lines with few vertices."""
    lines: Geometries = shapely.simplify(lines_of(strokes), SMOOTHING_PX)
    return lines
