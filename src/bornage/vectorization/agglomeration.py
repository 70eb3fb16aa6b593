"""Merges the faces of an over-segmented sheet across their least likely boundaries, round by round.

A classifier scores the boundary between each two regions. Every merge changes what the next boundary is
judged by: its length, the shapes on its sides, and the numbers in them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, count
from typing import TypeAlias

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.ocr import Label
from bornage.vectorization.candidates import Candidates
from bornage.vectorization.coverage import NOTHING
from bornage.vectorization.edge_features import Boundaries, EdgeFeatures
from bornage.vectorization.labels import faces_of, rivals, sure_numbers
from bornage.vectorization.polylines import middles_of
from bornage.vectorization.strokes import SPUR_PX, WEAKEST_BOUNDARY, StrokeGraph, stretches

Scorer: TypeAlias = Callable[[Candidates, Boundaries, Mask], Floats]
"""Gives the probability that each of the chosen boundaries is true."""
PLAUSIBLE = 0.02
"""A rejected line of this probability is remembered, since a register or a person may yet vouch for it."""
STREET_EDGES = 300
"""A region with more edges is the margin or the streets of a town, where any number may stand."""


@dataclass(frozen=True)
class Agglomeration:
    """The regions into which the faces of some candidates have merged."""

    candidates: Candidates
    scores: Floats
    """The last score of each edge. One that parts no two faces, or was settled before, has none."""
    history: list[tuple[Ints, Ints]]
    """For each round the region of each face, and the regions that were absorbed."""
    region: Ints
    shared: Ints
    """The regions that hold two different numbers."""

    @property
    def true(self) -> Mask:
        """Whether each edge was taken for a boundary."""
        return self.scores >= 0.5

    def regions_at(self, points: Geometries) -> Ints:
        """Returns the region that holds each point, or `NOTHING`."""
        regions = np.full(len(points), NOTHING)
        face, point = shapely.STRtree(points).query(self.candidates.coverage.faces, "intersects")
        regions[point] = self.region[face]
        return regions

    def loose(self, *, rejected: bool = False) -> list[Floats]:
        """Returns the strokes that have one face on both sides, and if asked, the `rejected` ones."""
        one, other = self.candidates.coverage.sides.T
        chosen = (one == other) | (rejected & (self.scores < 0.5))
        chosen &= self.candidates.means["probability"] > WEAKEST_BOUNDARY / 2
        drawn = (
            piece
            for stroke in self.candidates.traced(chosen)
            for piece in ([stroke] if stroke[:, 2].all() else stretches(stroke, stroke[:, 2] > 0))
        )
        return list(StrokeGraph(drawn).strokes.values())

    def around_shared_faces(self) -> tuple[Mask, list[Floats]]:
        """Returns the boundaries of the shared regions that hold a long loose stroke, and those strokes."""
        sides = np.append(self.region, NOTHING)[self.candidates.coverage.sides]
        counts = np.bincount(sides[self.true].ravel(), minlength=len(self.region))
        if not len(shared := self.shared[counts[self.shared] < STREET_EDGES]):
            return self.true, []
        long = [stroke for stroke in self.loose() if len(stroke) > 4 * SPUR_PX]
        holders = self.regions_at(middles_of(long))
        inside = np.isin(holders, shared)
        return self.true & np.isin(sides, holders[inside]).any(axis=1), list(compress(long, inside))

    def rejected(self) -> Iterator[tuple[Geometries, Floats]]:
        """Yields, for each round, the plausible lines that would undo its merges, and their scores."""
        false, coverage = self.scores < 0.5, self.candidates.coverage
        edges, sides, scores = coverage.edges[false], coverage.sides[false], self.scores[false]
        for region, absorbed in self.history:
            yield _outlines(edges, region[sides], absorbed, scores)


def agglomerate(
    candidates: Candidates, labels: Sequence[Label], scorer: Scorer, settled: Mask | None = None
) -> Agglomeration:
    """Merges faces until every boundary is likelier true than false. The `settled` edges stay."""
    faces, sides = candidates.coverage.faces, candidates.coverage.sides
    settled = np.zeros(len(sides), bool) if settled is None else settled
    features, region = EdgeFeatures(candidates, labels), np.arange(len(faces))
    scores, grown = np.where(settled, 1, np.nan), region
    history: list[tuple[Ints, Ints]] = []
    for step in count(1):
        boundaries = features(region)
        parting = boundaries.of_edge != NOTHING
        probabilities = np.zeros(len(boundaries.regions))
        probabilities[boundaries.of_edge[parting]] = scores[parting]
        changed = np.isin(boundaries.regions, grown).any(axis=1) | (boundaries.features["ruled"] > 0.5)
        changed[boundaries.of_edge[settled & parting]] = False
        probabilities[changed] = scorer(candidates, boundaries, changed)
        scores[parting] = probabilities[boundaries.of_edge[parting]]
        if not (probabilities < 0.5).any():
            break
        # The plainest cases go first, so that the doubtful ones are judged between whole faces.
        threshold = min(max(0.1 * step, probabilities.min() + 0.1), 0.5)
        absorbed, grown = boundaries.regions[_merges(boundaries, probabilities, threshold)].T
        history.append((region, absorbed))
        into = np.arange(len(region))
        into[absorbed] = grown
        region = into[region]
    numbers = sure_numbers(labels)
    shared = [face for face, _ in rivals(numbers, np.append(region, NOTHING)[faces_of(numbers, faces)])]
    scores[settled] = np.nan
    return Agglomeration(candidates, scores, history, region, np.array(shared, int))


def _merges(boundaries: Boundaries, probabilities: Floats, threshold: float) -> Ints:
    """Returns boundaries that can go at once, without joining two regions that were never compared."""
    small, large = boundaries.regions.T
    chosen = np.flatnonzero(probabilities < threshold)
    chosen = chosen[np.argsort(probabilities[chosen], kind="stable")]
    # A region joins one larger neighbour, and that takes in at most one with a number.
    numbered = boundaries.features["small_number"] > 0
    for keys in (small, np.where(numbered, -1 - large, small)):
        chosen = chosen[np.sort(np.unique(keys[chosen], return_index=True)[1])]
    # No region both absorbs and is absorbed: the less likely boundary goes first.
    rank, firsts = np.arange(len(chosen)), np.full((2, boundaries.regions.max() + 1), len(chosen))
    np.minimum.at(firsts, (np.arange(2), boundaries.regions[chosen]), rank[:, None])
    return np.asarray(chosen[(firsts[0, large[chosen]] > rank) & (firsts[1, small[chosen]] > rank)])


def _outlines(edges: Geometries, sides: Ints, absorbed: Ints, scores: Floats) -> tuple[Geometries, Floats]:
    """Returns the plausible lines that would part the absorbed regions again, made of rejected edges."""
    edge, side = np.nonzero(np.isin(sides, absorbed) & (sides != sides[:, ::-1]))
    order = np.argsort(sides[edge, side], kind="stable")
    edge, (_, firsts, region) = edge[order], np.unique(sides[edge, side][order], True, True)
    least = np.minimum.reduceat(scores[edge], firsts)
    plausible = least[region] >= PLAUSIBLE
    groups = np.unique(region[plausible], return_inverse=True)[1]
    lines = shapely.line_merge(shapely.multilinestrings(edges[edge[plausible]], indices=groups))
    return lines, least[least >= PLAUSIBLE]
