"""Where one face holds two numbers, takes the faint or broken line between them for a boundary."""

from collections.abc import Sequence

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from bornage.arrays import Floats, Geometries
from bornage.ocr import Label
from bornage.segmentation import SheetMaps
from bornage.vectorization.coverage import NOTHING, enclose
from bornage.vectorization.evidence import edge_evidence
from bornage.vectorization.gap_closing import close_gaps
from bornage.vectorization.labels import faces_of, rivals
from bornage.vectorization.line_fitting import linework, overshooting
from bornage.vectorization.polylines import middles_of
from bornage.vectorization.strokes import StrokeGraph

BOLDNESS = 3.0
"""Gaps may be this many times as long as elsewhere: the numbers vouch for the line."""
STREET_VERTICES = 3000
"""A face with more is the street network of a whole town, which would take minutes to divide."""
WEAKEST_DIVIDER = 0.15
"""Less than this mean probability is no line at all, and the face goes to review undivided."""


def find_dividers(
    faces: Geometries, numbers: Sequence[Label], left_out: list[Floats], maps: SheetMaps
) -> list[shapely.LineString]:
    """Lines made of the strokes that were `left_out`, which part the numbers of a face."""
    middles = shapely.STRtree(middles_of(left_out))
    dividers = []
    for (face, _), group in rivals(numbers, faces_of(numbers, faces)).items():
        if shapely.get_num_coordinates(faces[face]) > STREET_VERTICES:
            continue
        strokes = StrokeGraph(
            left_out[index] for index in np.sort(middles.query(faces[face], predicate="contains"))
        )
        dividers += _divide(faces[face], [numbers[index] for index in group], strokes, maps)
    return dividers


def _divide(
    face: shapely.Polygon, numbers: list[Label], strokes: StrokeGraph, maps: SheetMaps
) -> list[shapely.LineString]:
    close_gaps(strokes, face, BOLDNESS)
    strokes.prune()
    if not strokes.strokes:
        return []
    parts = enclose(linework(strokes, face), face, lambda _: [])
    if len(parts.faces) < 2:
        return []
    _, strengths, _ = edge_evidence(parts.edges, maps)
    texts: dict[int, set[str]] = {part: set() for part in range(NOTHING, len(parts.faces))}
    for number, part in zip(numbers, faces_of(numbers, parts.faces).tolist(), strict=True):
        texts[part].add(number.readings[0].text)

    # The parts flow together again, across the faintest edges first, but never two numbers.
    pools = DisjointSet(range(len(parts.faces)))
    inner = [edge for edge in np.argsort(strengths, kind="stable") if NOTHING not in parts.sides[edge]]
    for edge in inner:
        one, other = (pools[part] for part in parts.sides[edge].tolist())
        if (
            not texts[one]
            or not texts[other]
            or texts[one] == texts[other]
            or strengths[edge] < WEAKEST_DIVIDER
        ):
            pools.merge(one, other)
            texts[pools[one]] = texts[one] | texts[other]
    return [
        overshooting(shapely.get_coordinates(parts.edges[edge]))
        for edge in inner
        if not pools.connected(*parts.sides[edge].tolist())
    ]
