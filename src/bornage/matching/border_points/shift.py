"""Estimates the local shift between a plan and the survey. Lengths are in millimetres on paper.

Every survey point votes for its way to each mark in reach. The true shift is the one way on which
neighbours agree. From there, a smooth field is fitted to the marks that it brings near.
"""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from bornage.arrays import Floats, Ints
from bornage.matching.border_points.pairing import pairs_within

CELL_MM = 12
MOST_CELLS = 150
"""The grid has at most this many cells a side. Only a roll longer than any sheet gets coarser cells."""


def gaussian_matrix(places: Floats, width: float) -> Floats:
    """Return the matrix that blurs values at places on a line, with 1 on its diagonal."""
    # The far tail is cut, since arithmetic on the tiniest numbers is slow.
    return np.exp(np.maximum(-0.5 * ((places[:, None] - places) / width) ** 2, -20))


class Smoother:
    """Takes local means of scattered vectors by blurring them on a grid, in linear time."""

    def __init__(self, points: Floats) -> None:
        self._cell_mm = max(CELL_MM, float(np.ptp(points, axis=0).max()) / MOST_CELLS)
        share, cell = np.modf((points - points.min(axis=0)) / self._cell_mm)
        self._shape = cell.max(axis=0).astype(int) + 2
        corners = np.array([(0, 0), (0, 1), (1, 0), (1, 1)])
        nodes = (cell.astype(int)[:, None] + corners) @ (self._shape[1], 1)
        weights = np.abs(1 - corners - share[:, None]).prod(axis=2)
        rows = np.arange(len(points) + 1) * len(corners)
        self._reading = csr_array((weights.ravel(), nodes.ravel(), rows), (len(points), self._shape.prod()))
        self._spreading = self._reading.T
        self._blurs: dict[float, list[Floats]] = {}

    def __len__(self) -> int:
        return int(self._reading.shape[0])

    def coarsened(self, length_mm: float) -> float:
        """Scale a length by as much as the grid's cells were enlarged."""
        return length_mm * self._cell_mm / CELL_MM

    def mean(
        self, point: Ints, vectors: Floats, weights: Floats, width_mm: float, *, prior_weight: float
    ) -> Floats:
        """Return at every point the local mean of the vectors, and of a zero that weighs `prior_weight`."""
        if width_mm not in self._blurs:
            self._blurs[width_mm] = [
                gaussian_matrix(np.arange(n) * self._cell_mm, width_mm) for n in self._shape
            ]
        across, down = self._blurs[width_mm]
        sums = np.column_stack([np.bincount(point, weights * each, len(self)) for each in (*vectors.T, 1)])
        grids = across @ (self._spreading @ sums).T.reshape(3, *self._shape) @ down
        means: Floats = self._reading @ (grids[:2] / (grids[2] + prior_weight)).reshape(2, -1).T
        return means


FARTHEST_MM = 9.0
"""Three diameters of a large symbol, and the error of a single point."""
SCATTER_MM = 0.6
"""How far a point lies from its mark once the shift is taken out."""
BIN_MM = 0.6
VOTING_CELL_MM = 15
"""Votes are counted once in each square of this size."""
NEIGHBOURHOODS = ((32, 0.6), (12, 0.9), (6, 1.5))
"""Each pair says how many neighbours vote together, and how well they must agree.

Large groups see through clutter, and small ones follow a quick change.
"""
CHANCE_DEVIATIONS = 3.0
FEWEST_VOTES = 1.0
"""A shift needs this many votes more than chance gives at so many deviations."""
LARGE_SHIFT_PENALTY = 0.1
"""A row of evenly spaced points fits itself at several shifts, of which the least is the likeliest."""
WIDTHS_MM = (80, 40, 20, 12, 12)
"""A field is fitted through the local peaks at each of these widths in turn."""
STEPS_MM = ((80, 1.2), (40, 1.2), (20, 1.0), (20, 0.8), (12, 0.8), (12, 0.6))
"""Each step of refinement smooths over the first width, and trusts marks about as near as the second."""
CLEAR_GAIN = 1.5
CLEAR_SHARE = 0.01
"""A bolder field must bring this many more points onto marks, and this share more, than a plainer one."""
LEAST_EXPLAINED = 0.25
"""A field can be bent to fit a few marks by chance. It must fit this share of those that are in reach."""


@dataclass(frozen=True)
class _Votes:
    point: Ints
    offset: Floats
    weight: Floats

    def agreeing(self, shift: Floats, sigma_mm: float = SCATTER_MM) -> tuple[Floats, Floats]:
        """Return the weight of each vote under a field of shifts, and its residual offset."""
        rest = self.offset - shift[self.point]
        return self.weight * np.exp(np.einsum("ij,ij->i", rest, rest) / (-2 * sigma_mm**2)), rest


def estimate_shift(points: Floats, marks: Floats, weights: Floats) -> Floats:
    """Return the offset from each survey point to where the plan draws it, or 0 if none shows."""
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
    for start in (best, *_initial_fields(points, votes, smoother)):
        shift = _refined(start, votes, smoother)
        if (gain := explained(shift)) > most * (1 + CLEAR_SHARE) + CLEAR_GAIN:
            best, most = shift, gain
    return best


def _initial_fields(points: Floats, votes: _Votes, smoother: Smoother) -> list[Floats]:
    """Return rough fields of shifts from the peaks of local votes, the simplest first."""
    half = round(FARTHEST_MM / BIN_MM)
    steps = np.arange(-half, half + 1) * BIN_MM
    offsets = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=2).reshape(-1, 2)
    bins = (np.rint(votes.offset / BIN_MM).astype(int) + half) @ (len(steps), 1)
    voters, voter = np.unique(votes.point, return_inverse=True)
    histograms = csr_array((votes.weight.astype(np.float32), (voter, bins)), (len(voters), len(offsets)))
    penalties = (1 - LARGE_SHIFT_PENALTY * np.hypot(*offsets.T) / FARTHEST_MM).astype(np.float32)

    def peaks(counts: Floats, sigma_mm: float) -> tuple[Floats, Floats]:
        """Return the shift that wins each vote, and by how much it beats chance."""
        blur = gaussian_matrix(steps, sigma_mm).astype(np.float32)
        counts = (blur @ counts.reshape(-1, len(steps), len(steps)) @ blur).reshape(len(counts), -1)
        chance = counts.mean(axis=1) * 4 / np.pi  # the votes fill a disc
        won = (counts * penalties).argmax(axis=1)
        lead = counts[np.arange(len(won)), won] - chance - CHANCE_DEVIATIONS * np.sqrt(chance / 2)
        return offsets[won], np.maximum(lead - FEWEST_VOTES, 0)

    offset, lead = peaks(histograms.sum(axis=0)[None], SCATTER_MM)
    fields = [np.tile(offset, (len(points), 1))] if lead[0] else []
    centres = voters[
        np.unique(points[voters] // smoother.coarsened(VOTING_CELL_MM) @ (1, 1j), return_index=True)[1]
    ]
    nearest = KDTree(points[voters]).query(
        points[centres], np.arange(min(NEIGHBOURHOODS[0][0], len(voters))) + 1
    )[1]
    for most, sigma_mm in NEIGHBOURHOODS:
        count = min(most, len(voters))
        rows = np.arange(len(centres) + 1) * count
        asked = csr_array(
            (np.ones(rows[-1], np.float32), nearest[:, :count].ravel(), rows), (len(centres), len(voters))
        )
        offset, lead = peaks((asked @ histograms).toarray(), sigma_mm)
        if lead.any():
            fields.append(_robust_field(centres, offset, np.minimum(lead, 1), smoother))
    return fields


def _robust_field(centres: Ints, offsets: Floats, weights: Floats, smoother: Smoother) -> Floats:
    """Fit a field through local peaks, giving little weight to one that its neighbours contradict."""
    middle = [np.quantile(each, 0.5, weights=weights, method="inverted_cdf") for each in offsets.T]
    shift = np.tile(middle, (len(smoother), 1))
    for width_mm in WIDTHS_MM:
        rest = offsets - shift[centres]
        trust = weights / np.hypot(np.hypot(*rest.T), SCATTER_MM)
        shift += smoother.mean(centres, rest, trust, width_mm, prior_weight=0.05)
    return shift


def _refined(shift: Floats, votes: _Votes, smoother: Smoother) -> Floats:
    for width_mm, sigma_mm in STEPS_MM:
        weights, rest = votes.agreeing(shift, sigma_mm)
        shift = shift + smoother.mean(votes.point, rest, weights, width_mm, prior_weight=1)
    return shift
