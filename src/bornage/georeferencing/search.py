"""Finds a sheet on a reference, and accepts a place only if it clearly beats every rival."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import shapely

from bornage.arrays import Floats, Ints, Mask
from bornage.georeferencing.alignment import (
    FLAT,
    PHOTOGRAPHED,
    Alignment,
    Distortion,
    Drawing,
    Evidence,
    align,
)
from bornage.georeferencing.features import Features, Places, as_places, as_xy, kd_tree
from bornage.georeferencing.voting import Index, Proposal, Scope, propose

FEWEST_FEATURES = 12
PROPOSALS, LOCAL_RIVALS = 10, 6
MIN_NATS, MIN_NATS_NEARBY = 40.0, 15.0
"""A place needs this evidence, as the best of millions of wrong ones reaches 25. A small move needs less."""
STRONG_RIVAL, LEAD = 0.5, 2.0
"""A rival with this share of the evidence must be beaten this many times over on what the two differ in."""
SAME_PLACE = 3.0
"""Alignments that agree within so many tolerances are one place."""
LOOSER_HINTS = 8
"""If no hint fits as a scan would, so many of the first are tried as photographs."""
LOOSER_GAIN = 1.15
"""The distortion of a photograph must raise the evidence by this factor."""
CELLS, MIN_SUPPORT = 8, 0.2
"""Of so many cells across the sheet, this share must speak for the place, which an inset alone does not."""
MIN_PARTS = 0.4
"""Where the map falls into separate parts, those that fit must make this share of its area."""
MAX_LEVERAGE = 4.0
"""The error of a control point may grow this many times on the way to the far end of the sheet."""
INSET_SCALE = 1.2
CONTROL_POINTS, FEWEST_CORNERS = 40, 10


@dataclass(frozen=True, eq=False)
class Candidate:
    """A candidate is one place where a sheet may lie, with the samples that may speak for or against it."""

    alignment: Alignment
    counted: Mask
    bonus_nats: float = 0.0
    """The evidence from other things than the features, such as equal numbers."""

    @cached_property
    def evidence(self) -> Evidence:
        """The evidence of the features."""
        return self.alignment.evidence(self.counted)

    @property
    def nats(self) -> float:
        """All the evidence for the place."""
        return self.evidence.nats + self.bonus_nats - self.alignment.freedom_nats

    @cached_property
    def _by_cell(self) -> tuple[Ints, Mask, Mask]:
        """Each sample's cell, whether its matches are well beyond chance, and whether anything is near."""
        drawing, evidence = self.alignment.drawing, self.evidence
        centre, radius = drawing.disc
        spots = as_places(np.floor(as_xy(drawing.samples.places - centre) / (1.5 * radius / CELLS)))
        cell = np.unique(spots, return_inverse=True)[1]
        weights = drawing.weights(self.counted)
        hits, expected = (np.bincount(cell, weights * each) for each in (evidence.matched, evidence.chance))
        is_supported = hits > expected + 0.5 + 1.5 * np.sqrt(expected)
        return (
            cell,
            is_supported,
            is_supported | (np.bincount(cell, weights * self.alignment.chance_hits) > 0.2),
        )

    @property
    def cells(self) -> tuple[int, int]:
        """The number of cells that speak for the place, and of those in which the reference has anything."""
        return int(self._by_cell[1].sum()), int(self._by_cell[2].sum())

    @property
    def supported(self) -> Mask:
        """The matched samples in the cells that speak for the place."""
        return self.evidence.matched & self._by_cell[1][self._by_cell[0]]

    def agrees_with(self, other: "Candidate") -> bool:
        """Return whether another candidate is the same place, where this one matches."""
        drawing = self.alignment.drawing
        places = drawing.samples.places[self.evidence.matched]
        reach = SAME_PLACE * drawing.tolerance * abs(self.alignment.proposal.factor)
        return bool(
            len(places) and np.quantile(np.abs(self.alignment(places) - other.alignment(places)), 0.3) < reach
        )


Judge = Callable[[Alignment], Candidate | None]
"""A judge says which samples count for an alignment, or returns None if it cannot be right."""


@dataclass(frozen=True)
class Finding:
    """A finding holds the control points of a sheet that was found, or else the reason why it was not."""

    on_sheet: Places
    on_reference: Places
    nats: float
    reason: str = ""
    is_on_limit: bool = False
    """Whether the place rests on a shared limit alone."""
    tie_places: Places = field(default_factory=lambda: np.empty(0, complex))
    """Two places along each matched side of the sheet, as far apart as its direction is known."""
    tie_sides: Features = field(default_factory=lambda: Features.of_points(np.empty((0, 2))))
    """For each of those places, the side of the reference on whose line it lies."""

    @classmethod
    def failed(cls, reason: str, nats: float = 0.0) -> "Finding":
        """Return the finding of a sheet that has no place."""
        return cls(np.empty(0, complex), np.empty(0, complex), nats, reason)


def find_on_reference(drawing: Drawing, index: Index, scope: Scope) -> Finding:
    """Return where a sheet lies on a reference that may have changed in most of its features.

    The sheet's outline does not count, since it also fits a hole in the reference.
    """
    if len(drawing.features) < FEWEST_FEATURES:
        return Finding.failed("too little is traced on it")
    reach, xy = 4 * drawing.tolerance, as_xy(drawing.samples.places)
    inner = drawing.area.buffer(reach, quad_segs=2).buffer(-1.75 * reach, quad_segs=2)
    judge = partial(Candidate, counted=shapely.contains_xy(inner, xy))
    candidates = _candidates(drawing, index, judge, (), _voted(drawing, index, scope), (FLAT, PHOTOGRAPHED))
    if not candidates or candidates[0].nats < MIN_NATS:
        return _chosen(candidates, index, scope, judge, FLAT)
    hull = shapely.multipoints(xy[candidates[0].supported]).convex_hull
    if hull.intersection(drawing.area).area < drawing.area.area / 2:
        # An inset with many lines drowns the votes of the map around it, so the rest votes alone.
        rest = drawing.features[~shapely.intersects_xy(hull.buffer(reach), as_xy(drawing.features.starts))]
        hints = propose(rest, index, scope, tolerance=drawing.tolerance, count=PROPOSALS)
        others = [
            each for each in _tried(drawing, index, judge, hints, FLAT) if _is_inset(candidates[0], each)
        ]
        if others:
            main = max(others, key=lambda each: each.nats)
            candidates = [
                main,
                *(each for each in others + candidates if each is not main and not _is_inset(each, main)),
            ]
    best, parts = candidates[0], shapely.get_parts(drawing.area)
    is_matched = [shapely.contains_xy(part, xy[best.supported]).any() for part in parts]
    supported, covered = best.cells
    if (
        supported < MIN_SUPPORT * covered
        or shapely.area(parts[is_matched]).sum() < MIN_PARTS * drawing.area.area
    ):
        return Finding.failed("only a small part of it fits, which may be an inset", best.nats)
    return _chosen(candidates, index, scope, judge, FLAT)


def search(
    drawing: Drawing,
    index: Index,
    scope: Scope,
    judge: Judge,
    *,
    hints: Sequence[Proposal] = (),
    vote: bool = True,
    distortions: Sequence[Distortion] = (FLAT, PHOTOGRAPHED),
) -> Finding:
    """Return the one place that the judge's evidence singles out. `hints` are tried beside the vote's."""
    candidates = _candidates(
        drawing, index, judge, hints, _voted(drawing, index, scope) if vote else [], distortions
    )
    return _chosen(candidates, index, scope, judge, distortions[0])


def _voted(drawing: Drawing, index: Index, scope: Scope) -> list[Proposal]:
    count = PROPOSALS * (1 + scope.is_thorough)
    return propose(drawing.features, index, scope, tolerance=drawing.tolerance, count=count)


def _tried(
    drawing: Drawing, index: Index, judge: Judge, proposals: Iterable[Proposal], usual: Distortion
) -> list[Candidate]:
    alignments = (align(drawing, index, proposal, usual) for proposal in proposals)
    return [candidate for alignment in alignments if alignment and (candidate := judge(alignment))]


def _candidates(
    drawing: Drawing,
    index: Index,
    judge: Judge,
    hints: Sequence[Proposal],
    voted: Sequence[Proposal],
    distortions: Sequence[Distortion],
) -> list[Candidate]:
    """Return the candidates of the hints and of the vote, the one with most evidence first."""
    candidates = _tried(drawing, index, judge, [*hints, *voted], distortions[0])
    for usual in distortions[1:]:
        stiff = max((candidate.nats for candidate in candidates), default=0)
        looser = _tried(
            drawing, index, judge, [*hints[: 1 if stiff > MIN_NATS else LOOSER_HINTS], *voted[:2]], usual
        )
        candidates += [each for each in looser if each.nats > LOOSER_GAIN * stiff]
    return sorted(candidates, key=lambda candidate: -candidate.nats)


def _chosen(
    candidates: list[Candidate], index: Index, scope: Scope, judge: Judge, usual: Distortion
) -> Finding:
    """Return the finding of the first candidate, if it is beyond doubt."""
    min_nats = MIN_NATS if scope.slack == math.inf else MIN_NATS_NEARBY
    if not candidates or candidates[0].nats < min_nats or not candidates[0].evidence.matched.any():
        return Finding.failed("no place fits it better than chance", candidates[0].nats if candidates else 0)
    best, drawing = candidates[0], candidates[0].alignment.drawing
    rivals = _tried(drawing, index, judge, filter(scope.admits, _local_rivals(best)), usual)
    if not _beats_rivals(best, candidates + rivals, min_nats):
        return Finding.failed("several places fit it about as well", best.nats)
    here, there = _control_points(best)
    reach = np.abs(drawing.samples.places - here.mean()).max()
    if scope.slack == math.inf and reach > MAX_LEVERAGE * np.linalg.norm(here - here.mean()):
        return Finding.failed("the part of it that fits is too small to fix the rest", best.nats)
    places, sides = _matched_sides(best)
    return Finding(here, there, best.nats, tie_places=places, tie_sides=sides)


def _is_inset(inset: Candidate, main: Candidate) -> bool:
    """Return whether one candidate places a small part of the sheet, and the other the rest at its scale."""
    ratio = abs(inset.alignment.proposal.factor / main.alignment.proposal.factor)
    if main.nats < MIN_NATS or max(ratio, 1 / ratio) < INSET_SCALE or 1.5 * inset.cells[0] > main.cells[0]:
        return False
    return main.alignment.evidence(main.counted & ~inset.evidence.matched).nats > 0.8 * main.evidence.nats


def _local_rivals(best: Candidate) -> list[Proposal]:
    """Return the other places close by where the matched features fit, as they do in a regular pattern."""
    drawing, proposal = best.alignment.drawing, best.alignment.proposal
    matched = drawing.features[np.unique(drawing.samples.sides[best.evidence.matched])]
    index = Index(best.alignment.nearby.features, pairs=100_000)
    others = propose(matched, index, Scope((0.9, 1.1)), tolerance=drawing.tolerance, count=3 * LOCAL_RIVALS)
    reach = SAME_PLACE * drawing.tolerance
    return [
        replace(other, factor=proposal.factor * other.factor, shift=complex(proposal(np.array(other.shift))))
        for other in others
        if np.median(np.abs(other(other.on_sheet) - best.alignment.distorted(other.on_sheet))) > reach
    ][:LOCAL_RIVALS]


def _beats_rivals(best: Candidate, candidates: list[Candidate], min_nats: float) -> bool:
    """Return whether the best place explains much that no rival does, and no rival much that it does not.

    In a regular grid the rivals together explain everything. Among blocks that differ, they do not.
    """
    rivals = [
        each
        for each in candidates
        if each.nats > STRONG_RIVAL * best.nats and not each.agrees_with(best) and not _is_inset(each, best)
    ]
    if not rivals:
        return True
    explained = np.any([rival.evidence.matched for rival in rivals], axis=0)
    own = best.alignment.evidence(best.counted & ~explained).nats + best.bonus_nats
    theirs = max(
        each.alignment.evidence(each.counted & ~best.evidence.matched).nats + each.bonus_nats
        for each in rivals
    )
    return own > max(min_nats, LEAD * theirs)


def _control_points(best: Candidate) -> tuple[Places, Places]:
    """Return corners of the sheet with the corners of the reference that they match, spread over the sheet.

    Where too few corners are left, points of the matched sides stand in.
    """
    alignment, evidence = best.alignment, best.evidence
    drawing, reach = alignment.drawing, 1.5 * evidence.step * alignment.drawing.tolerance
    matched = drawing.features[np.unique(drawing.samples.sides[evidence.matched])]
    here, there = _matched_corners(matched, alignment, reach)
    if len(here) < FEWEST_CORNERS:
        moved, directions = (each[evidence.matched] for each in alignment.moved)
        here = drawing.samples.places[evidence.matched]
        there = moved + alignment.nearby.offsets(moved, directions, reach)[0]
    chosen = spread(here, np.abs(there - alignment.distorted(here)) / reach, CONTROL_POINTS)
    return here[chosen], alignment.proposal(there[chosen])


def _matched_sides(best: Candidate) -> tuple[Places, Features]:
    """Return the `tie_places` and the `tie_sides` of a candidate."""
    alignment, drawing = best.alignment, best.alignment.drawing
    samples, near = drawing.samples, alignment.nearby.features
    chosen = best.counted & (alignment.distances < max(1, best.evidence.step))
    nearest = alignment.nearby.offsets(*alignment.moved, 2 * drawing.tolerance)[1]
    (own, other), pair = np.unique([samples.sides[chosen], nearest[chosen]], axis=1, return_inverse=True)
    sums = np.column_stack([np.bincount(pair, each) for each in as_xy(samples.places[chosen]).T])
    sides = drawing.features[own]
    halves = sides.directions * np.minimum(sides.lengths, near.lengths[other]) / 2
    places = (as_places(sums) / np.bincount(pair) + np.array([-halves, halves])).ravel()
    starts, ends = (alignment.proposal(np.tile(each[other], 2)) for each in (near.starts, near.ends))
    return places, Features(starts, ends)


def _matched_corners(matched: Features, alignment: Alignment, reach: float) -> tuple[Places, Places]:
    def rows(places: Places, arms_rad: Floats) -> Floats:
        return np.hstack([as_xy(places), np.cos(arms_rad) * 4 * reach, np.sin(arms_rad) * 4 * reach])

    own, other = matched.corners, alignment.nearby.features.corners
    if not len(own.places) or not len(other.places):
        return own.places[:0], own.places[:0]
    tree = kd_tree(rows(other.places, other.arms_rad))
    distances, nearest = tree.query(rows(alignment.distorted(own.places), own.arms_rad))
    here, once = np.unique(own.places[distances < reach], return_index=True)
    return here, other.places[nearest[distances < reach][once]]


def spread(places: Places, flaws: Floats, count: int) -> list[int]:
    """Return the indices of up to `count` places that lie far apart and have small flaws, from 0 to 1."""
    chosen = [int(np.argmin(flaws))]
    gaps = np.abs(places - places[chosen[0]])
    while len(chosen) < count and gaps.max() > 0:
        chosen.append(int(np.argmax(gaps * (1 - 0.6 * np.minimum(flaws, 1)))))
        gaps = np.minimum(gaps, np.abs(places - places[chosen[-1]]))
    return sorted(chosen)
