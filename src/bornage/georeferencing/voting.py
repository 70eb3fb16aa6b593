"""Proposes where a sheet may lie on a reference, by geometric hashing and a Hough vote.

Two pairs of corners with the same invariants fix a similarity. The right one is fixed by many pairs.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.spatial import KDTree

from bornage.arrays import Floats, Ints
from bornage.georeferencing.features import BATCH, BINS, Features, Places, as_xy, kd_tree, ranks_in_runs

SHEET_PAIRS = 100_000
REFERENCE_PAIRS, REFERENCE_PAIRS_EACH, MOST_REFERENCE_PAIRS = 600_000, 16, 16_000_000
"""A reference gets so many pairs, or so many for each corner, within what 2 GB of memory hold."""
QUADS_EACH = 80
"""All four points of a quad must be left, so a point needs many more of them."""
MATCHES, MOST_MATCHES = 1_000_000, 4_000_000
"""So many matches vote at first, and so many in a second try."""
CELL = math.tau / 63
"""A cell of the vote spans this turn in radians, this change of scale and this share of a sheet's radius."""
GRIDS, CELLS_CHECKED, MATCHES_CHECKED = 3, 150, 100
"""The vote is taken on shifted grids, lest a cluster be split. The best cells of each are looked into."""
SAME_PLACE = 0.02
"""Proposals that part by less than this share of the sheet's radius are one."""


@dataclass(frozen=True)
class Scope:
    """A scope is what is known of a sheet's place before the search."""

    scales: tuple[float, float] = (0.0, math.inf)
    """The least and the most that a pixel may measure in the reference's units."""
    slack: float = math.inf
    """How far the sheet may move, if it is in the reference's coordinates already."""
    is_thorough: bool = False
    """Whether commoner keys vote too, which takes several times as long."""

    def admits(self, proposal: "Proposal") -> bool:
        """Return whether a proposal lies within the scope."""
        move = np.abs(proposal(proposal.on_sheet) - proposal.on_sheet).max()
        return bool(self.scales[0] < abs(proposal.factor) < self.scales[1] and move < self.slack)


@dataclass(frozen=True)
class Proposal:
    """A proposal is a similarity `factor * z + shift` from the sheet to the reference."""

    factor: complex
    shift: complex
    on_sheet: Places
    """The places of the sheet that voted for it, near which it is most exact."""
    votes: float

    def __call__(self, places: Places) -> Places:
        return self.factor * places + self.shift


class Index:
    """An index holds the pairs of a reference by their keys, and its sides by their place."""

    def __init__(self, features: Features, *, pairs: int = REFERENCE_PAIRS) -> None:
        self.features, self._fewest_pairs = features, pairs

    @cached_property
    def pairs(self) -> tuple[Ints, Ints, Ints]:
        """The sorted keys, with the first and the second corner of each."""
        each = QUADS_EACH if self.features.are_points else REFERENCE_PAIRS_EACH
        count = np.clip(each * len(self.features), self._fewest_pairs, MOST_REFERENCE_PAIRS)
        batches = [np.empty((3, 0), np.int32)] + [
            np.stack([_keys(np.rint(invariants)), first, second]).astype(np.int32)
            for first, second, invariants in self.features.pairs(int(count))
        ]
        keys, first, second = np.concatenate(batches, axis=1)
        del batches
        # The index in the low bits makes a plain sort, which is much the faster, give the order too.
        order = np.sort(keys.astype(np.int64) << 32 | np.arange(len(keys))) & 0xFFFFFFFF
        return keys[order], first[order], second[order]

    @cached_property
    def _places(self) -> tuple[KDTree, Ints, float]:
        step = 4 * self.features.spacing
        places, side = self.features.samples(step)
        return kd_tree(as_xy(places)), side, step

    def near(self, centre: complex, radius: float, most: int) -> Features | None:
        """Return the sides that may reach into a disc, or None if there are more than `most`."""
        tree, side, step = self._places
        disc = (centre.real, centre.imag), radius + step / 2
        if tree.query_ball_point(*disc, return_length=True) > most:
            return None
        return self.features[np.unique(side[tree.query_ball_point(*disc)])]


def propose(sheet: Features, index: Index, scope: Scope, *, tolerance: float, count: int) -> list[Proposal]:
    """Return up to `count` different similarities, the best supported first.

    `tolerance` is in the sheet's units.
    """
    found = _Matches(sheet, index, MOST_MATCHES if scope.is_thorough else MATCHES)
    if not len(found.weights):
        return []
    centre = sheet.corners.places.mean()
    radius = float(np.abs(sheet.corners.places - centre).max())
    admitted, votes = found.votes(scope, centre, radius)
    cells = (
        admitted[members]
        for grid in range(GRIDS if len(admitted) else 0)
        for members in _best_cells(votes, found.weights[admitted], grid / GRIDS)
    )
    proposals = [consensus(*found.places(cell), found.weights[cell], tolerance) for cell in cells]
    rim = centre + radius * np.array([1, -1])
    kept: list[Proposal] = []
    for proposal in sorted(proposals, key=lambda proposal: -proposal.votes):
        reach = SAME_PLACE * radius * abs(proposal.factor)
        if scope.admits(proposal) and all(np.abs(proposal(rim) - other(rim)).max() > reach for other in kept):
            kept.append(proposal)
            if len(kept) == count:
                break
    return kept


def consensus(on_sheet: Places, on_reference: Places, weights: Floats, tolerance: float) -> Proposal:
    """Return the similarity on which most matches agree. A match is a column of two places."""
    factors = (on_reference[1] - on_reference[0]) / (on_sheet[1] - on_sheet[0])
    here, there = on_sheet.ravel(), on_reference.ravel()
    steps = here - on_sheet[0][:, None]
    misses = np.abs(steps - (there - on_reference[0][:, None]) / factors[:, None])
    agrees = misses < 2 * tolerance + 0.02 * np.abs(steps)
    chosen = agrees[agrees.sum(axis=1).argmax()]
    for _ in range(2):
        middle, image = here[chosen].mean(), there[chosen].mean()
        offsets = here[chosen] - middle
        factor = np.vdot(offsets, there[chosen] - image) / np.vdot(offsets, offsets) or factors[0]
        closer = np.abs(here - middle - (there - image) / factor) < tolerance + 0.01 * np.abs(here - middle)
        chosen = (
            closer if len(set(here[closer].tolist())) > 1 and len(set(there[closer].tolist())) > 1 else chosen
        )
    # A corner counts once, however many pairs it is in. The weightiest come first.
    voters, once = np.unique(here[chosen], return_index=True)
    return Proposal(factor, image - factor * middle, voters, float(np.tile(weights, 2)[chosen][once].sum()))


def _keys(bins: Floats) -> Ints:
    return np.asarray((bins.astype(np.int32) % BINS) @ (BINS ** np.arange(4, dtype=np.int32)))


class _Matches:
    """These are the pairs of a sheet and of a reference that have equal keys, for the rarest keys."""

    def __init__(self, sheet: Features, index: Index, budget: int) -> None:
        self._sheet, self._index = sheet, index
        self._first, self._second, probes = _probes(sheet)
        keys, own_counts = np.unique((probes >> 32).astype(np.int32), return_counts=True)
        starts = np.searchsorted(index.pairs[0], keys, "left")
        counts = np.searchsorted(index.pairs[0], keys, "right") - starts
        costs = own_counts * counts
        rarest = np.argsort(costs, kind="stable")
        counts[rarest[np.cumsum(costs[rarest]) > budget]] = 0
        rarity = np.log(costs.sum() / np.maximum(costs, 1) + 1).astype(np.float32)
        key = np.repeat(np.arange(len(keys)), own_counts)
        self._own = np.repeat((probes & 0xFFFFFFFF).astype(np.int32), counts[key])
        self._other = (np.repeat(starts[key], counts[key]) + ranks_in_runs(counts[key])).astype(np.int32)
        self.weights: Floats = np.repeat(rarity[key], counts[key])

    def places(self, chosen: Ints) -> tuple[Places, Places]:
        """Return both ends of some matches on the sheet, and on the reference."""
        own, other, (_, first, second) = self._own[chosen], self._other[chosen], self._index.pairs
        return (
            self._sheet.corners.places[np.stack([self._first[own], self._second[own]])],
            self._index.features.corners.places[np.stack([first[other], second[other]])],
        )

    def votes(self, scope: Scope, centre: complex, radius: float) -> tuple[Ints, Floats]:
        """Return the matches within a scope, and rows of their scale, turn, x and y in units of a cell."""
        admitted, votes, origin = [], [], self._index.features.starts[0]
        for start in range(0, len(self.weights), BATCH):
            batch = np.arange(start, min(start + BATCH, len(self.weights)), dtype=np.int32)
            here, there = self.places(batch)
            factors = (there[1] - there[0]) / (here[1] - here[0])
            scales = np.abs(factors)
            fits = (scales > scope.scales[0]) & (scales < scope.scales[1])
            if scope.slack < math.inf:
                fits &= (np.abs(there - here) < scope.slack).all(axis=0)
            centres = (there[0] + factors * (centre - here[0]) - origin) / radius
            rows = np.array([np.log(scales), np.angle(factors), centres.real, centres.imag], np.float32)
            admitted.append(batch[fits])
            votes.append(rows[:, fits] / CELL)
        return np.concatenate(admitted), np.concatenate(votes, axis=1)


def _probes(sheet: Features) -> tuple[Ints, Ints, Ints]:
    """Return the ends of a sheet's pairs, and the sorted keys to look up with the pair in their low bits."""
    none = np.empty(0, int), np.empty(0, int), np.empty((0, 4))
    first, second, invariants = map(np.concatenate, zip(none, *sheet.pairs(SHEET_PAIRS), strict=True))
    # The reference may hold a pair the other way round.
    backwards = invariants[:, [2, 3, 0, 1]] * (-1 if sheet.are_points else 1)
    first, second = np.concatenate([first, second]), np.concatenate([second, first])
    low = np.floor(np.concatenate([invariants, backwards]))
    pair = first * len(sheet.corners.places) + second
    once = np.unique(pair << 24 | _keys(low), return_index=True)[1]
    # Each invariant is looked up in both bins that it lies between.
    keys = np.concatenate([_keys(low[once] + step) for step in product((0, 1), repeat=4)]).astype(np.int64)
    return first[once], second[once], np.sort(keys << 32 | np.tile(np.arange(len(once)), 16))


def _best_cells(votes: Floats, weights: Floats, offset: float) -> list[Ints]:
    """Return the matches in each of the cells of one grid that stand out most, the weightiest first."""
    scale = np.floor(votes[0] + offset)
    bands, sizes = (scale - scale.min()).astype(np.int32), np.exp((scale - offset + 0.5) * CELL)
    turn_cells = round(math.tau / CELL)
    cells = bands.astype(np.int64) * turn_cells + np.floor(votes[1] + offset).astype(np.int32) % turn_cells
    for axis in votes[2:]:
        cells <<= 12
        cells |= np.floor(axis / sizes + offset).astype(np.int64) & 0xFFF
    cells <<= 24
    cells |= np.arange(len(cells))
    cells.sort()
    order = (cells & 0xFFFFFF).astype(np.int32)
    cells >>= 24
    starts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
    sums, band = np.add.reduceat(weights[order], starts), bands[order[starts]]
    # At some scales all cells are crowded, so each is measured against the others of its scale.
    usual = np.bincount(band, sums**2) / np.maximum(np.bincount(band, sums), 1e-9)
    best = np.argpartition(-sums / np.sqrt(usual)[band], min(CELLS_CHECKED, len(sums) - 1))[:CELLS_CHECKED]
    ends = np.append(starts[1:], len(cells))
    groups = (order[starts[cell] : ends[cell]] for cell in np.sort(best))
    return [group[np.argsort(-weights[group], kind="stable")[:MATCHES_CHECKED]] for group in groups]
