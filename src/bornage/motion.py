"""How the drawing of a sheet moves on the map when a new scan or georeference replaces it."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Floats
from bornage.ingestion import Sheet
from bornage.output.update import Motion
from bornage.vectorization import SheetGraph

FARTHEST_PX = 100
"""How far the drawing on another picture is searched for."""
FIT_PX = 3
"""Two tracings put most corners this close."""
FEWEST_CORNERS = 8
"""Fewer could fit by chance."""
VOTERS = 500
REFITS = 10


def motion(old: Sheet, old_graph: SheetGraph, new: Sheet, new_graph: SheetGraph) -> Motion:
    """Whichever brings most corners of the old tracing onto the new one. That may be no motion at all."""
    before, after = (new.from_map(_corners(graph)) for graph in (old_graph, new_graph))
    if not (len(before) and len(after)):
        return np.asarray
    tree = KDTree(after)

    def fitting(move: Motion) -> int:
        apart_px = tree.query(new.from_map(move(new.to_map(before))))[0]
        return int(np.sum(np.maximum(FIT_PX - apart_px, 0)))

    def candidates() -> Iterator[Motion]:
        yield np.asarray
        if (old.scan_width_px, old.scan_height_px) == (new.scan_width_px, new.scan_height_px):
            yield lambda xy: new.georeference.to_map(old.georeference.to_scan(xy))
        if (matrix := _fitted(before, tree)) is not None:
            yield partial(_moved, new, matrix)

    return max(candidates(), key=fitting)


def _corners(graph: SheetGraph) -> Floats:
    return np.unique(shapely.get_coordinates(graph.edges), axis=0)


def _moved(sheet: Sheet, matrix: Floats, xy: Floats) -> Floats:
    return sheet.to_map(sheet.from_map(xy) @ matrix[:2] + matrix[2])


def _fitted(before: Floats, after: KDTree) -> Floats | None:
    """The commonest step from a corner to one of the others, refined to an affine transformation."""
    voters = before[:: len(before) // VOTERS + 1]
    pairs = KDTree(voters).sparse_distance_matrix(after, FARTHEST_PX, output_type="ndarray")
    if not len(steps := after.data[pairs["j"]] - voters[pairs["i"]]):
        return None
    votes = KDTree(steps).query_ball_point(steps, FIT_PX, return_length=True)
    terms = np.column_stack([before, np.ones(len(before))])
    matrix: Floats = np.vstack([np.eye(2), steps[np.argmax(votes)]])
    for _ in range(REFITS):
        apart_px, nearest = after.query(terms @ matrix)
        if (close := apart_px < FIT_PX).sum() < FEWEST_CORNERS:
            return None
        matrix = np.linalg.lstsq(terms[close], after.data[nearest[close]])[0]
    return matrix
