"""The steps from probabilities and labels to a planar graph."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.detection import Symbols
from bornage.ocr import Label
from bornage.segmentation import SheetMaps
from bornage.vectorization import review
from bornage.vectorization.boundaries import select_boundaries
from bornage.vectorization.classing import class_faces
from bornage.vectorization.coverage import NOTHING
from bornage.vectorization.evidence import edge_evidence
from bornage.vectorization.graph import SheetGraph
from bornage.vectorization.graticule import remove_graticule
from bornage.vectorization.labels import faces_of, place_labels, sure_numbers
from bornage.vectorization.leftovers import smoothed, unused
from bornage.vectorization.limit_lines import Limit, WithoutRibbon, along_boundaries, find_limit
from bornage.vectorization.mapped import map_area
from bornage.vectorization.snapping import snap_strokes, snap_vertices
from bornage.vectorization.strokes import StrokeGraph
from bornage.vectorization.symbol_scores import rescore_symbols
from bornage.vectorization.tracing import trace

PLAN_CLARITY = 0.8
PLAN_NUMBERS = 3
"""A picture with fainter edges and fewer numbers is a photograph, noise or another kind of map."""
UNDRAWN = 0.4
"""An outer edge that is fainter was not drawn: it only closes a face."""


class _Lines(NamedTuple):
    strokes: StrokeGraph
    bridges: list[Floats]
    left_out: list[Floats]
    symbols: Symbols


def build_graph(
    maps: SheetMaps,
    labels: Sequence[Label],
    detected: Callable[[], Symbols],
    outline: shapely.Geometry,
    *,
    searched: bool = True,
    models: Path | None = None,
) -> SheetGraph:
    """The faces and edges inside `outline`, in working pixels.

    The symbols are asked for as late as can be, so that they may still be in the making.
    Those that were `searched` for may be false ones, so they are weighed by their places.
    The classifiers in the folder `models` take the place of the shipped ones.
    """
    numbers = sure_numbers(labels)
    limit, unsure = find_limit(maps, numbers, outline)

    @lru_cache(maxsize=1)
    def lines_on(maps: SheetMaps) -> _Lines:
        strokes = StrokeGraph(trace(maps, numbers, outline))
        remove_graticule(strokes, maps, outline)
        symbols = detected()
        weighed = rescore_symbols(symbols, numbers, list(strokes.strokes.values())) if searched else symbols
        snap_strokes(strokes, weighed)
        return _Lines(strokes, *select_boundaries(strokes, maps, outline), weighed)

    if limit:
        plain = WithoutRibbon(maps, limit) if limit.colour == "red" else maps
        graph = _graph(plain, labels, lines_on(plain), outline, limit)
        if limit.holds_the_map(graph.faces, numbers):
            area = along_boundaries(limit, graph.faces)
            return replace(graph, limit=area, doubts=(*graph.doubts, *limit.gap_doubts()))
    graph = _graph(maps, labels, lines_on(maps), outline, None)
    return replace(graph, doubts=(*graph.doubts, *unsure)) if len(graph.faces) else graph


def _graph(
    maps: SheetMaps, labels: Sequence[Label], lines: _Lines, outline: shapely.Geometry, limit: Limit | None
) -> SheetGraph:
    numbers, (strokes, bridges, left_out, symbols) = sure_numbers(labels), lines
    coverage, votes, furniture = map_area(strokes, left_out, numbers, maps, outline, limit)
    coverage = snap_vertices(coverage, symbols)
    inks, edge_scores, hooks = edge_evidence(coverage.edges, maps)
    inks[(edge_scores < UNDRAWN) & (coverage.sides == NOTHING).any(axis=1)] = NOTHING
    clarity = float(
        np.average(
            np.append(edge_scores, 0),
            weights=np.append(shapely.length(coverage.edges) * (inks != NOTHING), 1),
        )
    )
    if clarity < PLAN_CLARITY and len(numbers) < PLAN_NUMBERS:
        return replace(SheetGraph.empty(review.no_plan(outline)), symbols=symbols)
    numbered = np.isin(np.arange(len(votes)), faces_of(numbers, coverage.faces))
    covers, face_scores = class_faces(coverage, votes, numbered)
    placed = place_labels(sorted(labels, key=lambda label: (label.y, label.x)), coverage.faces)
    graph = SheetGraph(
        coverage.faces, covers, face_scores, coverage.edges, coverage.sides, inks, edge_scores, hooks, placed
    )
    taken_out, kept = (unused(each, graph.edges) for each in (left_out, list(strokes.strokes.values())))
    found = (
        *review.unclear_sheet(clarity, outline),
        *(() if numbers else review.mere_ruling(graph, outline)),
        *review.loose_lines(taken_out + kept, graph),
        *review.faint_lines(taken_out, graph),
        *review.closed_gaps(bridges, graph),
        *review.weak_features(graph),
        *review.left_out(furniture),
    )
    return replace(graph, doubts=found, symbols=symbols, loose=smoothed(taken_out + kept))
