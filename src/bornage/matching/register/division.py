"""Divides faces along the lines that vectorization had rejected, where the register's areas call for it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.matching.face_division import LEAST_SHARE, cut_between, divided, halves
from bornage.matching.numbers.context import CLEAR
from bornage.matching.register.plots import LIKELY, Plots
from bornage.matching.register.scale import AGREES
from bornage.vectorization import NOTHING, SheetGraph

MOST_LABELS = 6
BROKEN_SCORE = 0.2
"""The probability that a broken line between two numbers is a boundary, before areas count."""
DRAWN_SHARE = 0.25
"""A line between two numbers is tried if this much of it is drawn. Both parts must then have their areas."""
SHORT_GAPS = 0.25
"""One suffices if the numbers are clear, and the gaps are within this share of the smaller part's side."""


class _Line(NamedTuple):
    shape: shapely.Geometry
    score: float
    rejected: int = NOTHING
    """Its index among the graph's rejected lines, if it is one."""
    agreeing: int = 1
    """So many of its two parts must have the area of the number that is read in them."""


def with_faint_lines(plots: Plots) -> SheetGraph:
    """Return the graph with the faint or broken lines that give a plot its area, or else itself."""
    graph, best = plots.graph, list[tuple[int, _Line]]()
    rejected, loose = (
        shapely.STRtree(shapely.line_interpolate_point(each, 0.5, normalized=True))
        for each in (graph.rejected, graph.loose)
    )
    for plot in plots.open:
        read = [
            plots.index[each] for each in plots.odds.support(plots.labels[plot])[1] if each in plots.index
        ]
        if not (plots.scale.errors(plots.areas[plot], plots.places[plot], plots.listed[read]) > AGREES).any():
            continue  # it is too large for none of its readings
        shape = graph.faces[face := plots.largest.item(plot)]
        own = np.sort(rejected.query(shape, "contains"))
        traced = np.append(graph.rejected[own], graph.loose[np.sort(loose.query(shape, "contains"))])
        lines = [
            _Line(graph.rejected[each], graph.rejected_scores.item(each), each)
            for each in own.tolist()
            if graph.rejected[each].length >= 0.15 * plots.areas[plot] ** 0.5  # or it cuts off a mere corner
        ]
        ranked = [
            (_division_odds(plots, plot, each), each)
            for each in (*lines, *_broken_lines(plots, plot, traced))
        ]
        odds, line = max(ranked, key=lambda each: each[0], default=(0, None))
        best += [(face, line)] if line and odds > LIKELY / (1 - LIKELY) else []
    taken = []
    for face, line in best:
        before, graph = graph, divided(graph, face, line.shape, line.score)
        taken += [] if graph is before else [line]
    if not taken:
        return graph
    used = [each.rejected for each in taken if each.rejected != NOTHING]
    return replace(
        graph,
        rejected=np.delete(graph.rejected, used),
        rejected_scores=np.delete(graph.rejected_scores, used),
        taken=np.append(graph.taken, np.array([each.shape for each in taken], object)),
    )


def _broken_lines(plots: Plots, plot: int, traced: Geometries) -> Iterator[_Line]:
    """Yield the lines that part a plot's numbers, if the plan shows a part of them. No area places them."""
    face = plots.largest[plot]
    numbers = list({each.numeral: each for each in plots.choices[plot] if each.label.face == face}.values())
    for number in numbers if 1 < len(numbers) <= MOST_LABELS else ():
        others = [each for each in numbers if each is not number]
        places = [each.label.place for each in others]
        if cut := cut_between(plots.graph.faces[face], traced, number.label.place, places, plots.scale.pixel):
            is_short = cut.undrawn <= SHORT_GAPS * min(cut.part.area, cut.rest.area) ** 0.5
            is_clear = min(number.is_number, max(each.is_number for each in others)) >= CLEAR
            if is_short or cut.undrawn <= (1 - DRAWN_SHARE) * cut.line.length:
                yield _Line(cut.line, BROKEN_SCORE, agreeing=1 if is_short and is_clear else 2)


def _division_odds(plots: Plots, plot: int, line: _Line) -> float:
    """Return the odds of a line in a plot's largest face, by how much better its parts fit the register."""
    least_share = 0 if line.rejected == NOTHING else LEAST_SHARE  # a number may lie in a tiny part
    if not len(parts := halves(plots.graph.faces[plots.largest[plot]], line.shape, least_share=least_share)):
        return 0
    face, labels, is_cut = plots.largest[plot], plots.labels[plot], bool(plots.is_cut[plot])
    houses = np.flatnonzero((plots.of_face == plot) & (np.arange(len(plots.of_face)) != face))
    shapes = plots.graph.faces[houses]
    in_second = shapely.distance(shapely.centroid(shapes), parts[1]) < shapely.distance(
        shapely.centroid(shapes), parts[0]
    )
    areas = shapely.area(parts) + np.bincount(in_second, plots.face_areas[houses], 2)
    second = [label for label in labels if label.place.distance(parts[1]) < label.place.distance(parts[0])]
    first, place = [label for label in labels if label not in second], plots.places[plot]
    weights, rests, agree = [], [], []
    for own, area in ((labels, plots.areas[plot]), (first, areas[0]), (second, areas[1])):
        plain, unfree = plots.weights(own, place)
        weights.append(plain * plots.scale.odds(np.array(area), place, plots.listed, is_cut))
        rests.append(plots.no_number[plot] + unfree)
        entry = int(weights[-1].argmax())
        is_read = plots.entries[entry] in plots.odds.support(own)[1]
        agree.append(is_read and weights[-1][entry] > rests[-1] and plots.agrees(area, place, entry))
    whole, one, other = (own.sum() + rest for own, rest in zip(weights, rests, strict=True))
    apart = one * other - weights[1] @ weights[2]  # the two cannot have one number
    if agree[0] or sum(agree[1:]) < line.agreeing:
        return 0
    return float(max(line.score, 0.01) / (1 - line.score) * apart / whole / plots.no_number[plot] ** 0.5)
