"""The places where vectorization had to decide on little evidence."""

from collections.abc import Iterator

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries
from bornage.legend import Cover
from bornage.vectorization.classing import WALL_WIDTH_PX
from bornage.vectorization.coverage import NOTHING
from bornage.vectorization.graph import Doubt, SheetGraph
from bornage.vectorization.mending import WEAKEST_BOUNDARY
from bornage.vectorization.strokes import strength_of

LOOSE_LINE_PX = 15
"""A shorter line that ends nowhere is an overshoot, a hook or part of a letter."""
ON_EDGE_PX = 4
LONG_GAP_PX = 15
SURE_EDGE = 0.65
CLEAR_SHEET = 0.85
SURE_CLASS = 0.6


def loose_lines(strokes: list[Floats], graph: SheetGraph) -> Iterator[Doubt]:
    """Those of the strokes that lie in a face and became no edge."""
    long = [
        stroke
        for stroke in strokes
        if stroke[:, 2].sum() >= LOOSE_LINE_PX and strength_of(stroke) > WEAKEST_BOUNDARY
    ]
    edges = shapely.STRtree(graph.edges)
    for stroke in _unused(long, graph):
        ends = shapely.points(stroke[[0, -1], :2])
        apart = shapely.distance(ends, graph.edges[edges.nearest(ends)])
        place = ends[apart.argmax()] if apart.max() > ON_EDGE_PX else _middle(stroke)
        message = "This line ends nowhere and was left out. If it is a boundary, two faces are joined here."
        yield Doubt(place, "loose_line", message, min(0.4 + float(stroke[:, 2].sum()) / 200, 0.95))


def faint_lines(strokes: list[Floats], graph: SheetGraph) -> Iterator[Doubt]:
    long = [
        stroke
        for stroke in strokes
        if stroke[:, 2].sum() >= LOOSE_LINE_PX and strength_of(stroke) <= WEAKEST_BOUNDARY
    ]
    for stroke in _unused(long, graph):
        message = "This line was too faint to be taken for a boundary."
        yield Doubt(_middle(stroke), "faint_line", message, strength_of(stroke))


def closed_gaps(bridges: list[Floats], graph: SheetGraph) -> Iterator[Doubt]:
    edges = shapely.STRtree(graph.edges)
    for bridge in bridges:
        if len(bridge) >= LONG_GAP_PX and len(edges.query(_middle(bridge), predicate="dwithin", distance=2)):
            message = "The boundary was carried across a gap in the ink."
            yield Doubt(_middle(bridge), "closed_gap", message, min(len(bridge) / 80, 0.7))


def weak_features(graph: SheetGraph) -> Iterator[Doubt]:
    inner = (graph.sides != NOTHING).all(axis=1) & (shapely.length(graph.edges) >= LONG_GAP_PX)
    for edge in np.flatnonzero(inner & (graph.edge_scores < SURE_EDGE)):
        place = graph.edges[edge].interpolate(0.5, normalized=True)
        yield Doubt(
            place, "faint_boundary", "This boundary is faint and may be none.", 1 - graph.edge_scores[edge]
        )
    roomy = 2 * shapely.area(graph.faces) > WALL_WIDTH_PX * shapely.length(graph.faces)
    for face in np.flatnonzero((graph.face_scores < SURE_CLASS) & roomy):
        message = f"This face may be of another class than {Cover(graph.covers[face]).name.lower()}."
        yield Doubt(
            graph.faces[face].point_on_surface(), "doubtful_class", message, 0.8 - graph.face_scores[face]
        )


def no_plan(outline: shapely.Geometry) -> Doubt:
    place = shapely.Point(0, 0) if outline.is_empty else outline.point_on_surface()
    return Doubt(
        place, "no_plan", "This scan shows no clear boundaries and no numbers, so it has no faces.", 1
    )


def unclear_sheet(clarity: float, outline: shapely.Geometry) -> Iterator[Doubt]:
    if clarity < CLEAR_SHEET:
        message = "The lines of this sheet are unlike those that the network knows: check all of it."
        yield Doubt(outline.point_on_surface(), "unclear_sheet", message, 1)


def left_out(furniture: Geometries) -> Iterator[Doubt]:
    for shape in shapely.get_parts(shapely.coverage_union_all(furniture)):
        message = "This closed shape was taken for an ornament of the margin and left out."
        yield Doubt(shape.point_on_surface(), "left_out", message, 0.2)


def _middle(stroke: Floats) -> shapely.Point:
    return shapely.Point(stroke[len(stroke) // 2, :2])


def _unused(strokes: list[Floats], graph: SheetGraph) -> list[Floats]:
    middles = shapely.STRtree([_middle(stroke) for stroke in strokes])
    mapped = middles.query(graph.faces, predicate="contains")[1]
    used = middles.query(graph.edges, predicate="dwithin", distance=ON_EDGE_PX)[1]
    return [strokes[index] for index in np.setdiff1d(mapped, used)]
