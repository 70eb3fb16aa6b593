"""Decides which of the traced strokes are boundaries: it closes gaps generously, and merges the faces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from scipy.special import expit, logit

from bornage.arrays import Floats, Geometries, Mask
from bornage.detection import SURE, Symbols
from bornage.legend import SymbolKind
from bornage.models.classifier import load_classifier
from bornage.ocr import Label
from bornage.segmentation import SheetMaps
from bornage.vectorization.agglomeration import Scorer, agglomerate
from bornage.vectorization.candidates import Candidates, over_segment
from bornage.vectorization.coverage import NOTHING, Coverage
from bornage.vectorization.edge_features import Boundaries
from bornage.vectorization.gap_closing import close_gaps, cut_tails
from bornage.vectorization.line_fitting import ROUNDING_PX, overshooting
from bornage.vectorization.snapping import snap_strokes
from bornage.vectorization.strokes import SPUR_PX, StrokeGraph, visible
from bornage.vectorization.symbol_scores import rescore_symbols
from bornage.vectorization.tracing import trace

TASK = "edges"
CAUTION_LOG_ODDS = 0.45
"""The classifier weighs false lines 2.5 times, and half of that is given back, except beside a sliver."""
TRUSTED = 0.6
SLIVER_PX = 6
HAIRLINE_PX = 120
"""A straight stroke this long is no part of a letter or a tree."""
BOLD_REACH = 3
"""The ends that find nothing near them may then reach this many times as far."""


@dataclass(frozen=True)
class Selection:
    """The lines of a sheet, sorted by the edge classifier."""

    strokes: StrokeGraph
    """These bound the faces."""
    kept: Geometries
    kept_scores: Floats
    rejected: Geometries
    """Each of these plausible lines would divide a face."""
    rejected_scores: Floats
    loose: list[Floats]
    """These end nowhere, or were rejected."""

    def scores_of(self, edges: Geometries, otherwise: Floats) -> Floats:
        """Returns the probability of each finished edge, or `otherwise` if it was no candidate."""
        middles = shapely.line_interpolate_point(edges, 0.5, normalized=True)
        edge, kept = shapely.STRtree(self.kept).query_nearest(middles, ROUNDING_PX, all_matches=False)
        scores = otherwise.copy()
        scores[edge] = self.kept_scores[kept]
        return scores

    def rejected_in(self, coverage: Coverage) -> tuple[Geometries, Floats]:
        """Returns the rejected lines in the finished faces, drawn on across their edges, and their scores."""
        middles = shapely.line_interpolate_point(self.rejected, 0.5, normalized=True)
        inside = np.unique(shapely.STRtree(middles).query(coverage.faces, "contains")[1])
        parts, line = shapely.get_parts(self.rejected[inside], return_index=True)
        tips = shapely.get_point(parts[:, None], (0, -1)).ravel()
        nearest = coverage.edges[shapely.STRtree(coverage.edges).nearest(tips)] if len(tips) else tips
        feet = shapely.get_coordinates(shapely.shortest_line(nearest, tips))[::2].reshape(-1, 2, 2)
        for index in np.flatnonzero(~shapely.is_closed(parts)).tolist():
            between = shapely.get_coordinates(parts[index])[1:-1]
            parts[index] = overshooting(np.vstack([feet[index, 0], between, feet[index, 1]]))
        return shapely.multilinestrings(parts, indices=line), self.rejected_scores[inside]


def learned_scorer(models: Path | None = None) -> Scorer:
    """Returns the scorer that asks the edge classifier in `models`, or else the shipped one."""
    classifier = load_classifier(TASK, models)
    return lambda _, boundaries, chosen: classifier(
        {name: column[chosen] for name, column in boundaries.features.items()}
    )[:, 1]


def with_priors(scorer: Scorer, symbols: Symbols) -> Scorer:
    """Returns a scorer that also trusts three kinds of line, which the edge classifier doubts too much.

    One runs through two or more sure rings or crosses. Another is a faint hairline that is long, straight
    and inked nearly all the way, and stops on a line at each end, as no fold or pencil ray does. The third
    is straight too, and the line network is sure of all of it.
    """
    clear = (symbols.scores >= SURE) & np.isin(symbols.signs, (SymbolKind.RING, SymbolKind.CROSS))
    points = shapely.STRtree(shapely.points(symbols.xy[clear]))
    earlier: dict[int, tuple[Candidates, Mask]] = {}

    def scores(candidates: Candidates, boundaries: Boundaries, chosen: Mask) -> Floats:
        own = boundaries.features
        trusted = (own["length"] > HAIRLINE_PX) & (own["deviation_px"] < 0.5) & (own["inked"] > 0.8)
        trusted &= (own["ends"] == 2) & (own["arms"] == 2) & (own["ruled"] < 0.5)
        trusted &= own["small_width"] > HAIRLINE_PX / 5
        if len(points):
            edge, point = points.query(candidates.coverage.edges, "dwithin", ROUNDING_PX)
            boundary = np.unique([boundaries.of_edge[edge], point], axis=1)[0]
            trusted |= np.bincount(boundary[boundary != NOTHING], minlength=len(chosen)) >= 2
        sure = (own["sure"] > 0.95) & (own["deviation_px"] < 0.25) & (own["length"] > HAIRLINE_PX / 2)
        trusted |= sure & (own["ruled_span"] < 0.5)
        # A line stays trusted when merges beside it add a short piece to its boundary.
        kept = earlier.setdefault(id(candidates), (candidates, np.zeros(len(boundaries.of_edge), bool)))[1]
        kept |= np.append(trusted, False)[boundaries.of_edge]
        kept_px = np.bincount(boundaries.of_edge + 1, candidates.lengths_px * kept, len(chosen) + 1)[1:]
        is_wide = own["small_width"] > SLIVER_PX
        trusted = (kept_px > 0.75 * own["length"]) & is_wide
        odds = logit(scorer(candidates, boundaries, chosen)) + CAUTION_LOG_ODDS * is_wide[chosen]
        return np.asarray(np.maximum(expit(odds), TRUSTED * trusted[chosen]))

    return scores


def traced_strokes(
    maps: SheetMaps,
    numbers: Sequence[Label],
    outline: shapely.Geometry,
    detected: Callable[[], Symbols] = Symbols,
    *,
    searched: bool = True,
) -> tuple[StrokeGraph, Symbols]:
    """Traces the lines, and ties them to the symbols.

    The symbols are asked for as late as can be, so that they may still be in the making.
    Those that were `searched` for may be false ones, so they are scored again by their places.
    """
    strokes, symbols = StrokeGraph(trace(maps, outline)), detected()
    if searched:
        symbols = rescore_symbols(symbols, numbers, visible(list(strokes.strokes.values())))
    snap_strokes(strokes, symbols)
    return strokes, symbols


def select_boundaries(
    strokes: StrokeGraph, maps: SheetMaps, labels: Sequence[Label], outline: shapely.Geometry, scorer: Scorer
) -> Selection:
    """Closes the gaps between the strokes, and tells those that bound true faces from the rest."""
    strokes.tidy(SPUR_PX)
    close_gaps(strokes, outline)
    strokes.tidy(2 * SPUR_PX)
    cut_tails(strokes)
    close_gaps(strokes, outline, BOLD_REACH)

    first = agglomerate(over_segment(strokes, maps, labels, outline), labels, scorer)
    rounds, final = [first], first.candidates.traced(first.true)

    # Where numbers still share a face, its loose lines reach out again, now that the clutter is gone.
    around, inside = first.around_shared_faces()
    if inside:
        others = first.true & ~around
        anchors = first.candidates.nodes(others | first.candidates.on_rim)
        strokes = StrokeGraph(first.candidates.traced(around) + inside, anchors)
        cut_tails(strokes)
        close_gaps(strokes, outline, 2 * BOLD_REACH)
        candidates = over_segment(strokes, maps, labels, outline)
        middles = shapely.line_interpolate_point(candidates.coverage.edges, 0.5, normalized=True)
        borders = shapely.STRtree(first.candidates.coverage.edges[around])
        settled = np.isin(np.arange(len(middles)), borders.query(middles, "dwithin", ROUNDING_PX)[0])
        settled &= ~candidates.on_rim
        second = agglomerate(candidates, labels, scorer, settled)
        # A bridge that strays out of those faces meets none of the lines that are there.
        second.scores[~np.isin(first.regions_at(middles), first.shared)] = np.nan
        final = first.candidates.traced(others) + candidates.traced(second.true | settled)
        rounds.append(second)

    rim = [node for each in rounds for node in each.candidates.nodes(each.candidates.on_rim)]
    kept = [(each.candidates.coverage.edges[each.true], each.scores[each.true]) for each in rounds]
    lines, scores = map(np.concatenate, zip(*kept, strict=True))
    rejected, chances = map(np.concatenate, zip((lines[:0], scores[:0]), *first.rejected(), strict=True))
    loose = first.loose(rejected=True)
    return Selection(StrokeGraph(final, rim), lines, scores, rejected, chances, loose)
