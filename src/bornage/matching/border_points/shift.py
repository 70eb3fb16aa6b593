"""Estimates how far the plan lies from the survey, place by place. All is in millimetres on paper.

Every survey point votes for its way to each mark in reach. The true shift is the one way on which
neighbours agree. From there, a smooth field is fitted to the marks that it brings near.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from bornage.arrays import Floats, Ints
from bornage.matching.border_points.pairing import pairs_within
from bornage.matching.border_points.smoothing import Smoother, gaussians

FARTHEST_MM = 9.0
"""Three diameters of a large symbol, and the error of a single point."""
SCATTER_MM = 0.6
"""How far a point lies from its mark once the shift is taken out."""
BIN_MM = 0.6
POLL_MM = 15
"""Votes are counted once in each square of this size."""
ELECTIONS = ((32, 0.6), (12, 0.9), (6, 1.5))
"""How many neighbours vote together, and how well they must agree. Many see through clutter, few follow
a quick change. Each is tried, after all points at once."""
CHANCE_DEVIATIONS = 3.0
FEWEST_VOTES = 1.0
"""A shift needs this many votes more than chance gives at so many deviations."""
LARGE_SHIFT_HANDICAP = 0.1
"""A row of evenly spaced points fits itself at several shifts, of which the least is the likeliest."""
WIDTHS_MM = (80, 40, 20, 12, 12)
"""A field through the winners takes on ever finer detail."""
STEPS_MM = ((80, 1.2), (40, 1.2), (20, 1.0), (20, 0.8), (12, 0.8), (12, 0.6))
"""Then it is drawn to the marks: over this width, by those that are about this near."""
CLEAR_GAIN = 1.5
CLEAR_SHARE = 0.01
"""A bolder field must bring this many more points onto marks, and this share more, than a plainer one."""
LEAST_EXPLAINED = 0.25
"""A field can be bent to fit a few marks by chance. It must fit this share of those that are in reach."""


@dataclass(frozen=True)
class _Votes:
    point: Ints
    way: Floats
    weight: Floats

    def agreeing(self, shift: Floats, leeway_mm: float = SCATTER_MM) -> tuple[Floats, Floats]:
        """The weight of each vote given a field, and what the field leaves of its way."""
        rest = self.way - shift[self.point]
        return self.weight * np.exp(np.einsum("ij,ij->i", rest, rest) / (-2 * leeway_mm**2)), rest


def estimate_shift(points: Floats, marks: Floats, weights: Floats) -> Floats:
    """For each survey point, the way to where the plan draws it. It is 0 unless the marks show a shift."""
    best = np.zeros_like(points)
    point, mark, _ = pairs_within(points, marks, FARTHEST_MM)
    if not len(point):
        return best
    # Points that crowd along a curve would all vote for one mark.
    shares = 1 / np.bincount(pairs_within(points, points, 2 * SCATTER_MM)[0])
    votes = _Votes(point, marks[mark] - points[point], weights[mark] * shares[point])
    smoother = Smoother(points)

    def explained(shift: Floats) -> float:
        return float(np.minimum(np.bincount(point, votes.agreeing(shift)[0], len(points)), shares).sum())

    possible = min(shares[np.unique(point)].sum(), weights[np.unique(mark)].sum())
    most = max(explained(best), LEAST_EXPLAINED * possible)
    for start in (best, *_elected(points, votes, smoother)):
        shift = _refined(start, votes, smoother)
        if (gain := explained(shift)) > most * (1 + CLEAR_SHARE) + CLEAR_GAIN:
            best, most = shift, gain
    return best


def _elected(points: Floats, votes: _Votes, smoother: Smoother) -> list[Floats]:
    """Rough fields, the plainest first."""
    half = round(FARTHEST_MM / BIN_MM)
    steps = np.arange(-half, half + 1) * BIN_MM
    ways = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=2).reshape(-1, 2)
    bins = (np.rint(votes.way / BIN_MM).astype(int) + half) @ (len(steps), 1)
    voters, voter = np.unique(votes.point, return_inverse=True)
    ballots = csr_array((votes.weight.astype(np.float32), (voter, bins)), (len(voters), len(ways)))
    handicaps = (1 - LARGE_SHIFT_HANDICAP * np.hypot(*ways.T) / FARTHEST_MM).astype(np.float32)

    def winners(tallies: Floats, leeway_mm: float) -> tuple[Floats, Floats]:
        """The way that wins each poll, and by how much it beats chance."""
        blur = gaussians(steps, leeway_mm).astype(np.float32)
        tallies = (blur @ tallies.reshape(-1, len(steps), len(steps)) @ blur).reshape(len(tallies), -1)
        chance = tallies.mean(axis=1) * 4 / np.pi  # the votes fill a disc
        won = (tallies * handicaps).argmax(axis=1)
        lead = tallies[np.arange(len(won)), won] - chance - CHANCE_DEVIATIONS * np.sqrt(chance / 2)
        return ways[won], np.maximum(lead - FEWEST_VOTES, 0)

    way, lead = winners(ballots.sum(axis=0)[None], SCATTER_MM)
    fields = [np.tile(way, (len(points), 1))] if lead[0] else []
    polls = voters[np.unique(points[voters] // smoother.coarsened(POLL_MM) @ (1, 1j), return_index=True)[1]]
    nearest = KDTree(points[voters]).query(points[polls], np.arange(min(ELECTIONS[0][0], len(voters))) + 1)[1]
    for most, leeway_mm in ELECTIONS:
        count = min(most, len(voters))
        rows = np.arange(len(polls) + 1) * count
        asked = csr_array(
            (np.ones(rows[-1], np.float32), nearest[:, :count].ravel(), rows), (len(polls), len(voters))
        )
        way, lead = winners((asked @ ballots).toarray(), leeway_mm)
        if lead.any():
            fields.append(_through(polls, way, np.minimum(lead, 1), smoother))
    return fields


def _through(polls: Ints, ways: Floats, weights: Floats, smoother: Smoother) -> Floats:
    """A field through the polls' winners, in which one that its neighbours contradict counts little."""
    middle = [np.quantile(each, 0.5, weights=weights, method="inverted_cdf") for each in ways.T]
    shift = np.tile(middle, (len(smoother), 1))
    for width_mm in WIDTHS_MM:
        rest = ways - shift[polls]
        trust = weights / np.hypot(np.hypot(*rest.T), SCATTER_MM)
        shift += smoother.mean(polls, rest, trust, width_mm, doubt=0.05)
    return shift


def _refined(shift: Floats, votes: _Votes, smoother: Smoother) -> Floats:
    for width_mm, leeway_mm in STEPS_MM:
        weights, rest = votes.agreeing(shift, leeway_mm)
        shift = shift + smoother.mean(votes.point, rest, weights, width_mm, doubt=1)
    return shift
