"""The steps from probabilities and labels to a planar graph."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import shapely

from bornage.detection import Symbols
from bornage.models.classifier import Classifier, load_classifier
from bornage.ocr import Label
from bornage.segmentation import SheetMaps
from bornage.vectorization import classing, review
from bornage.vectorization.arrows import add_arrows
from bornage.vectorization.boundaries import (
    Selection,
    learned_scorer,
    select_boundaries,
    traced_strokes,
    with_priors,
)
from bornage.vectorization.coverage import NOTHING
from bornage.vectorization.evidence import edge_evidence
from bornage.vectorization.graph import SheetGraph
from bornage.vectorization.labels import place_labels, sure_numbers
from bornage.vectorization.limit_lines import Limit, WithoutRibbon, along_boundaries, find_limit
from bornage.vectorization.mapped import map_area
from bornage.vectorization.snapping import snap_vertices

PLAN_LEGIBILITY = 0.82
PLAN_NUMBERS = 3
"""A picture with fainter edges and fewer numbers is a photograph, noise or another kind of map."""
UNDRAWN = 0.4
"""An outer edge that is fainter was not drawn: it only closes a face."""


def build_graph(
    maps: SheetMaps,
    labels: Sequence[Label],
    detected: Callable[[], Symbols],
    outline: shapely.Geometry,
    *,
    searched: bool = True,
    models: Path | None = None,
) -> SheetGraph:
    """Returns the faces and edges inside `outline`, in working pixels.

    The symbols are asked for as late as can be, so that they may still be in the making.
    Those that were `searched` for may be false ones, so they are weighed by their places.
    The classifiers in the folder `models` take the place of the shipped ones.
    """
    if outline.is_empty:
        return SheetGraph.empty(review.no_plan(outline))
    numbers = sure_numbers(labels)
    classifier = load_classifier(classing.TASK, models)
    limit, unsure = find_limit(maps, numbers, outline)

    @lru_cache(maxsize=1)
    def lines_on(maps: SheetMaps) -> tuple[Selection, Symbols]:
        strokes, symbols = traced_strokes(maps, numbers, outline, detected, searched=searched)
        scorer = with_priors(learned_scorer(models), symbols)
        return select_boundaries(strokes, maps, labels, outline, scorer), symbols

    if limit:
        plain = WithoutRibbon(maps, limit) if limit.colour == "red" else maps
        graph = _graph(plain, labels, *lines_on(plain), outline, limit, classifier)
        if limit.holds_the_map(graph.faces, numbers):
            area = along_boundaries(limit, graph.faces)
            return replace(graph, limit=area, review_items=(*graph.review_items, *limit.gap_items()))
    graph = _graph(maps, labels, *lines_on(maps), outline, None, classifier)
    return replace(graph, review_items=(*graph.review_items, *unsure)) if len(graph.faces) else graph


def _graph(
    maps: SheetMaps,
    labels: Sequence[Label],
    lines: Selection,
    symbols: Symbols,
    outline: shapely.Geometry,
    limit: Limit | None,
    classifier: Classifier,
) -> SheetGraph:
    numbers = sure_numbers(labels)
    coverage, covers, face_scores, left_out, estimated = map_area(
        lines.strokes, lines.loose, labels, maps, outline, limit, classifier
    )
    coverage = snap_vertices(coverage, symbols)
    inks, strengths, hooks = edge_evidence(coverage.edges, maps)
    outer = (coverage.sides == NOTHING).any(axis=1)
    inks[(strengths < UNDRAWN) & outer] = NOTHING
    placed = place_labels(sorted(labels, key=lambda label: (label.y, label.x)), coverage.faces)
    scores = lines.scores_of(coverage.edges, strengths)
    graph = SheetGraph(
        coverage.faces, covers, face_scores, coverage.edges, coverage.sides, inks, scores, hooks, placed
    )
    legibility = review.legibility(graph, strengths)
    if legibility < PLAN_LEGIBILITY and len(numbers) < PLAN_NUMBERS:
        return replace(SheetGraph.empty(review.no_plan(outline)), symbols=symbols)
    graph = add_arrows(graph, maps, labels)
    loose = review.unused([*lines.loose, *lines.strokes.strokes.values()], graph.edges)
    rejected, rejected_scores = lines.rejected_in(coverage)
    graph = replace(graph, loose=review.smoothed(loose), rejected=rejected, rejected_scores=rejected_scores)
    found = (
        *review.unclear_sheet(legibility, len(graph.faces), len(numbers), outline),
        *review.doubtful_classes(graph),
        *review.left_out(left_out),
        *review.estimated_edges(graph.faces[~graph.public], estimated, numbers),
    )
    return replace(graph, review_items=found, symbols=symbols)
