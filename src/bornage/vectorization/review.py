"""The places where vectorization had to decide on little evidence."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries
from bornage.legend import Cover
from bornage.ocr import Label
from bornage.segmentation import Layout
from bornage.vectorization.coverage import NOTHING
from bornage.vectorization.graph import ReviewItem, SheetGraph
from bornage.vectorization.labels import faces_of
from bornage.vectorization.polylines import lines_of, middles_of

LOOSE_LINE_PX = 15
"""A shorter line that ends nowhere is an overshoot, a hook or part of a letter."""
ON_EDGE_PX = 4
CLEAR_SHEET = 0.87
"""Real plans have a legibility of 0.89 or more."""
SURE_CLASS = 0.4
MANY_FACES = 10
"""A crop of a few faces may well have no number. More faces should have one, and a lone face is no plan."""
WALL_WIDTH_PX = 9.0
"""A face that is wider on average is no wall."""
MOST_NAMED = 10
ESTIMATED_SHARE = 0.1
"""A shorter estimated part of an outline is a gap in a line, which changes the parcel little."""


def doubtful_classes(graph: SheetGraph) -> Iterator[ReviewItem]:
    """Yields an item for each face whose class is much in doubt. Walls get none."""
    roomy = 2 * shapely.area(graph.faces) > WALL_WIDTH_PX * shapely.length(graph.faces)
    for face in np.flatnonzero((graph.face_scores < SURE_CLASS) & roomy):
        message = f"This face may be of another class than {Cover(graph.covers[face]).name.lower()}."
        yield ReviewItem(
            graph.faces[face].point_on_surface(), "doubtful_class", message, 1 - graph.face_scores[face]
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


def inset_items(graph: SheetGraph, layout: Layout | None) -> Iterator[ReviewItem]:
    """Yield an item for each map in the margin that gave no faces."""
    message = "This may be an inset, and was left out. If it shows parcels, give it as a scan of its own."
    for place in map(shapely.Point, layout.insets if layout else ()):
        if not shapely.intersects(graph.faces, place).any():
            yield ReviewItem(place, "inset", message, 0.5)


def estimated_edges(faces: Geometries, lines: Geometries, numbers: Sequence[Label]) -> Iterator[ReviewItem]:
    """Yield one item for all numbered faces that are closed by `lines` which nobody drew."""
    texts = dict(zip(faces_of(numbers, faces).tolist(), numbers, strict=True)) if len(lines) else {}
    strip = shapely.union_all(shapely.buffer(lines, 1, cap_style="flat"))
    parts = {face: faces[face].boundary & strip for face in texts if face != NOTHING}
    found = [face for face, part in parts.items() if part.length > ESTIMATED_SHARE * faces[face].length]
    if found := sorted(found, key=lambda face: -parts[face].length):
        named = ", ".join(texts[face].readings[0].text for face in found[:MOST_NAMED])
        more = f" and {len(found) - MOST_NAMED} more" * (len(found) > MOST_NAMED)
        message = f"No line ends the map beside {named}{more}, so its edge is only estimated there."
        place = max(shapely.get_parts(parts[found[0]]), key=shapely.length).interpolate(0.5, normalized=True)
        yield ReviewItem(place, "estimated_edge", message, 0.5)


def left_out(furniture: Geometries) -> Iterator[ReviewItem]:
    """Yield an item for each closed shape that was taken for margin with some doubt."""
    for shape in shapely.get_parts(shapely.coverage_union_all(furniture)):
        message = "This closed shape was taken for a part of the margin and left out."
        yield ReviewItem(shape.point_on_surface(), "left_out", message, 0.2)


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
