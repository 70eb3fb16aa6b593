"""Models what the other numbers of a sheet say about one of them.

A number is expected to repeat that of a touching face, to lie near those of its neighbours, to lie in the
sheet's range, to be as long as the others, or to be anything at all. How often each happens is learnt from
the sheet itself, so a sheet whose numbers are in no sequence comes to expect nothing. A rule is shared out
among the numbers that are still free, so the one gap in a full sequence is expected all the more.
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
RUN_STEP, SHORTEST_RUN = 10.0, 4
"""A number of a sequence has at least so many others within about so many values."""
LEAST_FREE = 0.1
"""At least this share of what a rule expects is taken to be free, since some numbers are misread."""
PRIOR_COUNT = 3.0
"""Imagined numbers that follow no rule. They keep a sheet with few numbers from trusting its own habits."""
IRREGULAR = 0.02
"""Each rule keeps this share, since the habits are learnt from the readings that agree with them."""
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
        self._anything = blind_prior(self._values)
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
        twins = max(confidence @ taken[chosen] / (confidence.sum() + 1), TWINS)
        company = np.bincount(self._touching[:, 0], confidence[self._touching[:, 1]], len(chosen))
        lengths = np.bincount(self._digits[chosen], confidence, self._digits.max() + 1) / (
            confidence.sum() + 0.1
        )
        unused = 1 - taken * (1 - twins)
        free = (1 - here.clip(0, 1) * (1 - TWINS)) * unused
        rules = [
            *self._nearness(chosen, confidence, beliefs * (1 - twins), free),
            self._anything * lengths[self._digits] / 0.25,
        ]
        # Only a best reading gains by repeating its neighbour, or the context would merge two parcels.
        repeated = here / (company[self._label_of] + 0.5) * np.isin(np.arange(len(beliefs)), first)
        fits = np.column_stack([repeated * unused, *(rule * free for rule in (*rules, self._anything))])
        fits /= self._anything[:, None]

        weights = mixture_weights(fits[first], beliefs[first])
        self.in_sequence = bool(weights[: len(STEPS) + 2].sum() > 0.6)
        return np.asarray(fits @ weights * self._affix_odds(chosen, confidence))

    def _affix_odds(self, chosen: Ints, confidence: Floats) -> Floats:
        """Return how much commoner each candidate's suffix and prefix are here than the reader expects."""
        total = confidence.sum() + PRIOR_COUNT
        suffixes = (confidence @ self._suffixed[chosen] + PRIOR_COUNT * READER_SUFFIXES) / total
        own, prefixes = confidence[self._label_of], self._prefixes[chosen]
        alike = np.bincount(prefixes, confidence, self._prefixes.max() + 1)[self._prefixes]
        alike -= own * (self._prefixes == prefixes[self._label_of])
        prefix_odds = (alike / self._usual_prefix + PRIOR_COUNT) / (total - own)
        return np.asarray(np.where(self._suffixed, suffixes / READER_SUFFIXES, 1) * prefix_odds)

    def _nearness(self, chosen: Ints, confidence: Floats, claims: Floats, free: Floats) -> list[Floats]:
        """Return each candidate's probability by its neighbours, in several ways, and by the whole sheet.

        `claims` is how far each candidate keeps its value from others, and `free` how far none keeps it.
        """
        values, of_label = self._values[chosen], self._label_of
        trust = confidence[self._neighbours] / (1 + np.arange(self._neighbours.shape[1]) / 2)
        trust /= trust.sum(axis=1, keepdims=True) + 0.1
        beyond = _beyond_next(self._values[:, None] - values[self._neighbours][of_label])
        distinct, copies = np.unique(self._values, return_inverse=True)
        held = np.bincount(copies, claims).clip(max=claims.max())

        def among_free(rule: Floats, used: Floats) -> Floats:
            """`used` is the share of what the rule expects for each label that any label has, itself too."""
            own = np.bincount(of_label, rule * claims * free)
            return np.asarray(rule / (1 - used + own).clip(LEAST_FREE, 1)[of_label])

        def used_around(step: float) -> Floats:
            own = held[copies[chosen]] * geometric(np.zeros(1), step)
            return np.asarray(_summed(values, distinct, held, step) - own)

        rules = [
            among_free(
                np.einsum("ij,ij->i", geometric(beyond, step), trust[of_label]),
                np.einsum("ij,ij->i", used_around(step)[self._neighbours], trust),
            )
            for step in STEPS
        ]
        across = np.einsum("ij,ij->i", (beyond == 1) / 2, trust[of_label])  # odd numbers on one side
        own = geometric(_beyond_next(self._values - values[of_label]), RANGE_STEP) * confidence[of_label]
        in_range = (_summed(self._values, values, confidence, RANGE_STEP) - own).clip(0)
        total = confidence.sum() - confidence + 0.1
        used = used_around(RANGE_STEP) @ confidence / (confidence.sum() + 0.1)
        company = self._company(values, confidence)
        return [*(rule * company for rule in (*rules, across)), among_free(in_range / total[of_label], used)]

    def _company(self, values: Floats, confidence: Floats) -> Floats:
        """Return less than 1 for a candidate if few numbers of the whole sheet have a value near its own.

        A hand's 4 may always read as 11, and 111, 112 and 113 are then a run that is tied to no other.
        """
        own = geometric(_beyond_next(self._values - values[self._label_of]), RUN_STEP)
        near = _summed(self._values, values, confidence, RUN_STEP) - own * confidence[self._label_of]
        count = near.clip(0) / geometric(np.zeros(1), RUN_STEP)
        return np.asarray((count / min(SHORTEST_RUN, confidence.sum() / 4 + 1e-6)).clip(0.02, 1))


def blind_prior(values: Floats | Ints) -> Floats:
    """Return the probability of numbers on an unknown sheet: one to four digits, each length as likely."""
    return np.asarray(0.25 / (9 * 10 ** np.floor(np.log10(np.maximum(values, 1)))))


def _beyond_next(apart: Floats) -> Floats:
    """Return how many values lie between two. The same value with another suffix counts as the next."""
    return np.asarray(np.maximum(np.abs(apart) - 1, 0))


def geometric(beyond: Floats, step: float) -> Floats:
    """Return the probability of a number that lies so far `beyond` the next one, on either side."""
    return np.asarray((1 - np.exp(-1 / step)) / 2 * _fading(beyond, step))


def _fading(apart: Floats, step: float) -> Floats:
    """Return an exponential decay that stops short of the tiniest floats, which are slow."""
    return np.exp(np.maximum(np.abs(apart) / -step, -200))


def _summed(values: Floats, known: Floats, trust: Floats, step: float) -> Floats:
    """Return the weighted sum of `geometric` around all `known` values, from the sums at the nearest two."""
    known, copies = np.unique(known, return_inverse=True)
    trust = np.bincount(copies, trust) + 1e-12
    logs, steps = np.log(trust), known / step
    rising = np.exp(np.logaddexp.accumulate(logs + steps) - steps)
    falling = np.exp(np.logaddexp.accumulate((logs - steps)[::-1])[::-1] + steps)
    total = np.zeros(len(values))
    above = np.searchsorted(known, values)
    for index, sums in ((above - 1, rising), (above, falling)):
        nearest = index.clip(0, len(known) - 1)
        total += (nearest == index) * sums[nearest] * _fading(values - known[nearest], step)
    same = (known[nearest] == values) * trust[nearest]
    return np.asarray(geometric(np.zeros(1), step) * ((total - same) * np.exp(1 / step) + same))


def mixture_weights(fits: Floats, counts: Floats) -> Floats:
    """Return the share of numbers that follows each rule, by expectation and maximisation."""
    weights = np.ones(fits.shape[1])
    for _ in range(25):
        responsibilities = fits * weights
        weights = counts @ (responsibilities / responsibilities.sum(axis=1, keepdims=True)) + 0.01
        weights += IRREGULAR * weights[1:-1].sum()
        weights[-1] += PRIOR_COUNT
    return np.asarray(weights / weights.sum())
