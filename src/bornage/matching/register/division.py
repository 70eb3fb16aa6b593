"""Divides faces along the lines that vectorization had rejected, where the register's areas call for it."""

from dataclasses import replace

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.legend import Ink
from bornage.matching.register.plots import LIKELY, Plots
from bornage.matching.register.scale import AGREES
from bornage.vectorization import NOTHING, SheetGraph
from bornage.vectorization.coverage import sides_of

LEAST_SHARE = 0.02
"""A line that cuts off less of a face only grazes it."""


def with_faint_lines(plots: Plots) -> SheetGraph:
    """Return the graph with the rejected lines that give a plot its area, or itself if there are none."""
    graph = plots.graph
    middles = shapely.line_interpolate_point(graph.rejected, 0.5, normalized=True)
    chosen = [plot for plot in plots.open if plots.labels[plot] and plots.entries]
    faces = plots.largest[chosen]
    read = [
        [plots.index[each] for each in plots.odds.support(plots.labels[plot])[1] if each in plots.index]
        for plot in chosen
    ]
    best: dict[int, tuple[float, int]] = {}
    for index, line in shapely.STRtree(middles).query(graph.faces[faces], "contains").T.tolist():
        plot, score = chosen[index], float(graph.rejected_scores[line])
        errors = plots.scale.errors(plots.areas[plot], plots.places[plot], plots.listed[read[index]])
        if not (errors > AGREES).any() or graph.rejected[line].length < 0.15 * plots.areas[plot] ** 0.5:
            continue  # it is too large for none of its readings, or the line cuts off a mere corner
        if len(parts := halves(graph.faces[faces[index]], graph.rejected[line])):
            odds = max(score, 0.01) / (1 - score) * _division_odds(plots, plot, parts)
            best[faces[index]] = max(best.get(faces[index], (0, line)), (odds, line))
    taken = []
    for face, (odds, line) in sorted(best.items()):
        if odds > LIKELY / (1 - LIKELY):
            before, graph = graph, divided(graph, face, graph.rejected[line], graph.rejected_scores[line])
            taken += [] if graph is before else [line]
    if not taken:
        return graph
    return replace(
        graph,
        rejected=np.delete(graph.rejected, taken),
        rejected_scores=np.delete(graph.rejected_scores, taken),
        taken=np.append(graph.taken, graph.rejected[taken]),
    )


def _division_odds(plots: Plots, plot: int, parts: Geometries) -> float:
    """Return how much better two parts of a plot's largest face fit the register than the plot does."""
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
    return float(apart / whole / plots.no_number[plot] ** 0.5) if any(agree[1:]) and not agree[0] else 0.0


def halves(face: shapely.Geometry, line: shapely.Geometry) -> Geometries:
    """Return the two parts into which a line divides a polygon, the larger first, or else none."""
    parts = shapely.get_parts(shapely.polygonize([shapely.union(face.boundary, line)]))
    parts = parts[shapely.contains(face, shapely.point_on_surface(parts))]
    areas = shapely.area(parts)
    is_clean = len(parts) == 2 and areas.min() > LEAST_SHARE * areas.sum()
    return np.asarray(parts[np.argsort(-areas)] if is_clean else parts[:0])


def divided(graph: SheetGraph, face: int, line: shapely.Geometry, score: float) -> SheetGraph:
    """Return the graph with one more face, or as it is if the line does not divide that face in two.

    No vertex moves. The neighbours gain those at which the line meets their edges.
    """
    own, old = np.flatnonzero((graph.sides == face).any(axis=1)), graph.faces[face]
    pieces = shapely.get_parts(shapely.union_all([*graph.edges[own], line]))
    middles = shapely.line_interpolate_point(pieces, 0.5, normalized=True)
    (_, source), apart = shapely.STRtree(graph.edges[own]).query_nearest(
        middles, return_distance=True, all_matches=False
    )
    is_new = apart > 1e-7 * old.length
    kept = ~is_new | shapely.contains(old, middles)
    pieces, source = pieces[kept], np.where(is_new, len(graph.edges), own[source])[kept]

    beside = np.setdiff1d(graph.sides[own], [NOTHING, face])
    around = np.setdiff1d(np.flatnonzero(np.isin(graph.sides, beside).any(axis=1)), own)
    made = shapely.get_parts(shapely.polygonize(np.append(pieces, graph.edges[around])))
    inside = shapely.point_on_surface(made)
    parts, (neighbour, new) = (
        made[shapely.contains(old, inside)],
        shapely.STRtree(inside).query(graph.faces[beside], "contains"),
    )
    if len(parts) != 2 or sorted(neighbour) != list(range(len(beside))):
        return graph
    larger, smaller = parts[np.argsort(-shapely.area(parts))]
    faces = np.append(graph.faces, smaller)
    faces[face], faces[beside[neighbour]] = larger, made[new]

    changed = np.array([*beside, face, len(graph.faces)])
    sides = np.append(changed, NOTHING)[sides_of(pieces, faces[changed])]
    parting = sides[:, 0] != sides[:, 1]
    others = np.setdiff1d(np.arange(len(graph.edges)), own)
    source = np.append(others, source[parting])
    moved = [
        label.face == face and label.place.distance(smaller) < label.place.distance(larger)
        for label in graph.labels
    ]
    return replace(
        graph,
        faces=faces,
        covers=np.append(graph.covers, graph.covers[face]),
        face_scores=np.append(graph.face_scores, graph.face_scores[face]),
        edges=np.append(graph.edges[others], pieces[parting]),
        sides=np.vstack([graph.sides[others], sides[parting]]),
        inks=np.append(graph.inks, Ink.BLACK)[source],
        edge_scores=np.append(graph.edge_scores, score)[source],
        hooks=np.append(graph.hooks, 0)[source],
        labels=tuple(
            replace(label, face=len(graph.faces)) if is_moved else label
            for label, is_moved in zip(graph.labels, moved, strict=True)
        ),
    )
