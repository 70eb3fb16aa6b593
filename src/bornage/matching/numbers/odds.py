"""Weighs the numbers that a parcel could have, by its labels and by the numbers around it."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Floats, Ints
from bornage.inputs.numerals import Numeral, numeral_of
from bornage.matching.numbers.context import Choice
from bornage.matching.numbers.sequence import blind_prior, geometric, mixture_weights
from bornage.vectorization import PlacedLabel

NEIGHBOURS = 6
STEPS = (1.5, 5.0, 25.0)
"""The usual differences between the numbers of neighbours."""
USUAL_SHARES = np.array([0.5, 0.35, 0.15, 0])
"""How often each is met on most sheets, and lastly a difference of just two, as along a street."""
NEAR_VALUES = 5
"""A number continues the sequence if one of its neighbours differs by no more."""
MISSED = 0.1
"""The odds that a parcel's number was not found at all."""
CLUTTER = 0.05
"""The share of the surest labels that are no parcel numbers, but parts of an acreage or a date."""
UNREAD = 0.02
"""The least probability that the right reading is not among a label's best few."""
FEWEST_VALUES = 100


class NumberOdds:
    """Knows the sure numbers of a sheet, its anchors, and from them how likely any number is at a place."""

    def __init__(self, anchors: Sequence[Choice], listed: frozenset[Numeral]) -> None:
        self._listed, self.anchors = listed, anchors
        self.values = np.array([each.numeral.value for each in anchors], int)
        places = shapely.get_coordinates([each.label.place for each in anchors])
        self._tree, self._range, self.in_sequence = KDTree(places), (0.0, np.inf), 0.0
        self.span, self._shares = float(FEWEST_VALUES), USUAL_SHARES
        prefixes = {each.numeral.prefix for each in anchors[:NEIGHBOURS]}
        self._prefix = prefixes.pop() if len(prefixes) == 1 else ""
        if len(anchors):
            low, high = np.quantile(self.values, (0.03, 0.97))
            self._range, self.span = (low - 30, high + 30), max(high - low + 60, FEWEST_VALUES)
            follows = self.steps(places, self.values) <= NEAR_VALUES
            self.in_sequence = 0.95 * float(follows.sum() / (len(anchors) + 2))
            fits = np.column_stack(
                [self._rules(self.around(places, self.values), self.values), 1 / self.span + 0 * follows]
            )
            own = mixture_weights(fits, np.ones(len(fits)))[:-1]
            self._shares = (USUAL_SHARES + own) / (1 + own.sum())

    def key(self, text: str) -> Numeral:
        """Return the number that a text spells, without its prefix if the register leaves that out."""
        numeral = numeral_of(text)
        bare = numeral._replace(prefix="") if numeral.prefix and numeral not in self._listed else numeral
        return bare if bare in self._listed else numeral

    def spelt(self, numeral: Numeral) -> str:
        """Return a number as the sheet would write it, with the prefix that all its numbers have."""
        return str(numeral._replace(prefix=numeral.prefix or self._prefix))

    def around(self, places: Floats, own: Ints) -> Floats:
        """Return the values of the anchors nearest to each place, with NaN for those that equal its `own`."""
        nearest = self._tree.query(places, range(1, NEIGHBOURS + 2))[1]
        values = np.append(self.values, np.nan)[nearest]
        return np.where(values == own[:, None], np.nan, values)

    def steps(self, places: Floats, values: Ints) -> Floats:
        """Return by how little each value differs from another one around its place."""
        return np.asarray(
            np.nan_to_num(np.abs(self.around(places, values) - values[:, None]), nan=1e4).min(axis=1)
        )

    def continues(self, choice: Choice) -> bool:
        """Return whether a number is near in value to one around it."""
        place, value = shapely.get_coordinates(choice.label.place), np.array([choice.numeral.value])
        return bool(self.steps(place, value).item() <= NEAR_VALUES)

    def prior(self, around: Floats, values: Ints) -> Floats:
        """Return the probability of each value, given what `around` gave for its place or for all of them."""
        near = self._rules(around, values) @ self._shares
        in_range = (values >= self._range[0]) & (values <= self._range[1])
        anywhere = np.where(in_range, 1 / self.span, 0.1 * blind_prior(values).clip(max=1 / self.span))
        return np.asarray(self.in_sequence * near + (1 - self.in_sequence) * anywhere)

    @staticmethod
    def _rules(around: Floats, values: Ints) -> Floats:
        trust = np.isfinite(around) / (1 + np.arange(around.shape[1]) / 2)
        trust /= trust.sum(axis=1, keepdims=True) + 1e-9
        beyond = np.nan_to_num(np.abs(values[:, None] - around) - 1).clip(0)
        rules = np.array([*(geometric(beyond, step) for step in STEPS), (beyond == 1) / 2])
        return np.asarray((rules * trust).sum(axis=2).T)

    def support(self, labels: Iterable[PlacedLabel]) -> tuple[float, dict[Numeral, float]]:
        """Return how well any number explains some labels, and how much better each of their readings does.

        Both are relative to all the labels being clutter.
        """
        any_number, read = MISSED, defaultdict[Numeral, float](float)
        for label in labels:
            odds = label_odds(label)
            any_number += odds * max(1 - sum(each.score for each in label.readings), UNREAD)
            for reading in label.readings:
                read[self.key(reading.text)] += odds * reading.score * min(self.span, 5 * FEWEST_VALUES)
        return any_number, read


def label_odds(label: PlacedLabel) -> float:
    """Return the odds that a label is a parcel's number."""
    probability = label.score * (1 - CLUTTER)
    return probability / (1 - probability)
