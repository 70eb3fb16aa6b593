"""Models what the other numbers of a sheet say about one of them.

A number is expected to repeat that of a touching face, to lie near those of its neighbours, to lie in the
sheet's range, to be as long as the others, or to be anything at all. How often each happens is learnt from
the sheet itself, so a sheet whose numbers are in no sequence comes to expect nothing.
"""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from bornage.arrays import Floats, Ints
from bornage.inputs.numerals import Numeral
from bornage.vectorization.polylines import spans

NEIGHBOURS = 8
STEPS = (1.0, 4.0, 20.0)
"""Typical differences between neighbours: next door, across the block, across the street."""
RANGE_STEP = 40.0
"""How far the sheet's range is taken to reach beyond the numbers that were read."""
RANGE_SAMPLE = 400
PRIOR_COUNT = 3.0
"""Imagined numbers that follow no rule. They keep a sheet with few numbers from trusting its own habits."""
TWINS = 0.04
"""The least odds of a number that a distant parcel has too, against one that is still free."""
READER_SUFFIXES = 0.15
"""The share of numbers that the reader expects to have a suffix. Most sheets have far fewer."""
READER_PREFIXES = 0.02
"""The same for a prefix. On most sheets all numbers have one, or none has."""


class SequenceModel:
    """A prior over the readings of one series. It takes all labels' candidates in one row, in order."""

    def __init__(
        self, label_of: Ints, numerals: Sequence[Numeral], places: Floats, touching: Sequence[set[int]]
    ) -> None:
        """`touching` holds, for each label, the labels in its own face and in those that touch it."""
        self._label_of = label_of
        self._values = np.array([numeral.value for numeral in numerals], float)
        self._suffixed = np.array([bool(numeral.suffix) for numeral in numerals])
        self._prefixes = np.unique([numeral.prefix for numeral in numerals], return_inverse=True)[1]
        self._usual_prefix = np.where([bool(numeral.prefix) for numeral in numerals], READER_PREFIXES, 1)
        self._digits = np.log10(np.maximum(self._values, 1)).astype(int) + 1
        # One to four digits, each length as likely as the others.
        self._anything = 0.25 / (0.9 * 10.0**self._digits)
        ranks = list(range(1, min(NEIGHBOURS + 1, len(places)) + 1))
        self._neighbours = KDTree(places).query(places, ranks)[1][:, 1:]

        codes: dict[Numeral, int] = {}
        self._numeral_of = np.array([codes.setdefault(numeral, len(codes)) for numeral in numerals])
        self._touching = np.array([(a, b) for a, around in enumerate(touching) for b in around], int).reshape(
            -1, 2
        )
        # Pairs of candidates that read the same and do not compete: in one label, or in touching faces.
        label, other = np.vstack([self._touching, np.repeat(np.arange(len(touching)), 2).reshape(-1, 2)]).T
        readings = np.bincount(label_of)
        one, _ = spans((readings.cumsum() - readings)[label], readings[label])
        claims = label_of * len(codes) + self._numeral_of
        order = np.argsort(claims, kind="stable")
        sought = np.repeat(other, readings[label]) * len(codes) + self._numeral_of[one]
        first, stop = np.searchsorted(claims[order], [sought, sought + 1])
        self._allies = np.column_stack([np.repeat(one, stop - first), order[spans(first, stop - first)[0]]])
        self.in_sequence = False

    def odds(self, beliefs: Floats, chosen: Ints, first: Ints) -> Floats:
        """Return how many times likelier each candidate is than on a sheet of which nothing is known.

        `beliefs` is the probability of each candidate so far, and `chosen` each label's best one.
        Habits are learnt from the `first` readings: learnt from the chosen, they would fulfil themselves.
        """
        confidence = beliefs[chosen]
        one, other = self._allies.T
        beside = self._label_of[one] != self._label_of[other]
        here = np.bincount(one, beliefs[other] * beside, len(beliefs))
        away = np.bincount(self._numeral_of, beliefs)[self._numeral_of] - np.bincount(
            one, beliefs[other], len(beliefs)
        )
        taken = away.clip(0, 1) * (1 - here.clip(0, 1))
        company = np.bincount(self._touching[:, 0], confidence[self._touching[:, 1]], len(chosen))
        lengths = np.bincount(self._digits[chosen], confidence, self._digits.max() + 1) / (
            confidence.sum() + 0.1
        )
        rules = [*self._nearness(chosen, confidence), self._anything * lengths[self._digits] / 0.25]
        free = 1 - here.clip(0, 1) * (1 - TWINS)
        # Only a best reading gains by repeating its neighbour, or the context would merge two parcels.
        repeated = here / (company[self._label_of] + 0.5) * np.isin(np.arange(len(beliefs)), first)
        fits = np.column_stack([repeated, *(rule * free for rule in (*rules, self._anything))])
        fits /= self._anything[:, None]

        weights = _mixture(fits[first], beliefs[first])
        self.in_sequence = bool(weights[: len(STEPS) + 2].sum() > 0.6)
        twins = max(confidence @ taken[chosen] / (confidence.sum() + 1), TWINS)
        return np.asarray(fits @ weights * (1 - taken * (1 - twins)) * self._affix_odds(chosen, confidence))

    def _affix_odds(self, chosen: Ints, confidence: Floats) -> Floats:
        """Return how much commoner each candidate's suffix and prefix are here than the reader expects."""
        total = confidence.sum() + PRIOR_COUNT
        suffixes = (confidence @ self._suffixed[chosen] + PRIOR_COUNT * READER_SUFFIXES) / total
        own, prefixes = confidence[self._label_of], self._prefixes[chosen]
        alike = np.bincount(prefixes, confidence, self._prefixes.max() + 1)[self._prefixes]
        alike -= own * (self._prefixes == prefixes[self._label_of])
        prefix_odds = (alike / self._usual_prefix + PRIOR_COUNT) / (total - own)
        return np.asarray(np.where(self._suffixed, suffixes / READER_SUFFIXES, 1) * prefix_odds)

    def _nearness(self, chosen: Ints, confidence: Floats) -> list[Floats]:
        """Return each candidate's probability by its neighbours, in several ways, and by the whole sheet."""
        near = self._neighbours[self._label_of]
        trust = confidence[near] / (1 + np.arange(near.shape[1]) / 2)
        trust /= trust.sum(axis=1, keepdims=True) + 0.1
        beyond = _beyond_next(self._values[:, None] - self._values[chosen][near])
        rules = [np.einsum("ij,ij->i", _geometric(beyond, step), trust) for step in STEPS]
        across = np.einsum("ij,ij->i", (beyond == 1) / 2, trust)  # odd numbers on one side of a street
        return [*rules, across, self._in_range(chosen, confidence)]

    def _in_range(self, chosen: Ints, confidence: Floats) -> Floats:
        trust = np.zeros(len(confidence))
        sample = np.argsort(-confidence, kind="stable")[:RANGE_SAMPLE]
        trust[sample] = confidence[sample]
        every = _summed(self._values, self._values[chosen][sample], trust[sample])
        own_trust = trust[self._label_of]
        own = _geometric(_beyond_next(self._values - self._values[chosen][self._label_of]), RANGE_STEP)
        return np.asarray((every - own * own_trust).clip(0) / (trust.sum() - own_trust + 0.1))


def _beyond_next(apart: Floats) -> Floats:
    """The same value with another suffix counts as the next one."""
    return np.asarray(np.maximum(np.abs(apart) - 1, 0))


def _geometric(beyond: Floats, step: float) -> Floats:
    """Falls off on both sides of a number."""
    return np.asarray((1 - np.exp(-1 / step)) / 2 * _fading(beyond, step))


def _fading(apart: Floats, step: float) -> Floats:
    """It stops short of the tiniest floats, with which processors are many times slower."""
    return np.exp(np.maximum(np.abs(apart) / -step, -200))


def _summed(values: Floats, known: Floats, trust: Floats) -> Floats:
    """Return the weighted sum of `_geometric` around all `known` values, from the sums at the nearest two."""
    known, copies = np.unique(known, return_inverse=True)
    trust = np.bincount(copies, trust).astype(float)
    fading = _fading(known[:, None] - known, RANGE_STEP)
    rising, falling = np.tril(fading) @ trust, np.triu(fading) @ trust
    total = np.zeros(len(values))
    above = np.searchsorted(known, values)
    for index, sums in ((above - 1, rising), (above, falling)):
        nearest = index.clip(0, len(known) - 1)
        total += (nearest == index) * sums[nearest] * _fading(values - known[nearest], RANGE_STEP)
    same = (known[nearest] == values) * trust[nearest]
    return np.asarray(_geometric(np.zeros(1), RANGE_STEP) * ((total - same) * np.exp(1 / RANGE_STEP) + same))


def _mixture(fits: Floats, counts: Floats) -> Floats:
    """Return the share of numbers that follows each rule, by expectation and maximisation."""
    weights = np.ones(fits.shape[1])
    for _ in range(25):
        responsibilities = fits * weights
        weights = counts @ (responsibilities / responsibilities.sum(axis=1, keepdims=True)) + 0.01
        weights[-1] += PRIOR_COUNT
    return np.asarray(weights / weights.sum())
