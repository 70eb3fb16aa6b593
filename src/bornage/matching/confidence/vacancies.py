"""Finds the numbers that a sheet lacks, and the parcels and labels that may have them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from bornage.arrays import Floats, Ints
from bornage.inputs.numerals import Numeral, numeral_of
from bornage.matching.numbers.context import SHARED_FACE, SIZE_SPREAD, Choice
from bornage.matching.numbers.numbering import Numbering
from bornage.matching.numbers.odds import NumberOdds, label_odds
from bornage.matching.numbers.review import LONGEST_GAP
from bornage.matching.numbers.sequence import TWINS, blind_prior
from bornage.vectorization import NOTHING, PlacedLabel, SheetGraph

NEAR_PARCELS = 10
"""A missing number is sought in so many parcels around the one before it, and the one after it."""
MERGED = 0.01
"""The odds that a numbered parcel of the usual size hides another, against those of an unnumbered one."""
READ = 20
"""How much more a label that reads as a missing number counts than an unnumbered parcel does."""
FREE = 0.3
"""A number is worth proposing from this `freedom` on."""
APART = 0.1
"""The odds of a parcel that does not touch the one with the next number, against one that does."""
ROAD = 0.3
"""The odds that what was taken for a private road or water is a parcel."""
ELSEWHERE = 0.02
"""The weight of a missing number being on another sheet, or on none."""


class Claim(NamedTuple):
    """A claim is a label that gives no parcel its number, with the free number that it could give."""

    probability: float
    text: str
    label: PlacedLabel
    choice: Choice | None = None
    """It is None for a label that is too weak to be in the result."""


class Vacancies:
    """Knows which numbers the parcels of a sheet have, how surely, and which they skip."""

    def __init__(
        self,
        numbering: Numbering,
        graph: SheetGraph,
        odds: NumberOdds,
        listed: frozenset[Numeral],
    ) -> None:
        """`listed` holds the register's numbers, if it lists the parcels."""
        self._parcels, self._graph, self._odds, self._listed = numbering.parcels, graph, odds, listed
        named = sorted(filter(None, numbering.of_face["parcel"]), key=lambda each: each.score)
        self._surest = {self._parcels.of_face.item(each.label.face): each for each in named}
        self._holders: dict[Numeral, list[Choice]] = defaultdict(list)
        for choice in self._surest.values():
            self._holders[odds.key(choice.reading.text)].append(choice)
        self.repeats = 1 - (len(self._holders) + 5) / (len(self._surest) + 5)
        """The share of the numbers that repeat another. It is high if they restart in each street."""
        self._values = np.unique([each.value for each in self._holders]).astype(int)
        self.density = float(np.sum(np.diff(self._values) == 1) / (len(self._values) + 1))
        """The share of the numbers that are followed by the next one."""
        self._height = float(np.median([each.label.height_px for each in odds.anchors] or [np.nan]))
        self._texts: dict[int, str] = {}
        self._inks = {each.label.ink for each in odds.anchors}

    def held(self, numeral: Numeral, besides: shapely.Geometry | None = None) -> float:
        """Return the score of the surest parcel with a number, but for the one that lies in a shape."""
        own = self._holders.get(numeral, [])
        own = sorted(own, key=lambda each: -each.score)[:2] if besides else own
        return max(
            (each.score for each in own if not (besides and besides.intersects(each.label.place))), default=0
        )

    def freedom(self, numeral: Numeral) -> float:
        """Return the odds of a number for one more parcel, against those of a listed one that none has."""
        free = max(1 - self.held(numeral), self.repeats, TWINS) if numeral in self._holders else 1
        return free * (1 if numeral in self._listed or not self._listed else TWINS)

    def free_texts(self, values: Iterable[int]) -> list[str]:
        """Return, as the sheet would write them, those of some values that another parcel may have."""
        for value in (values := sorted(values)):
            if value not in self._texts:
                text = self._odds.spelt(Numeral(value, ""))
                self._texts[value] = text if value > 0 and self.freedom(self._odds.key(text)) > FREE else ""
        return [text for value in values if (text := self._texts[value])]

    def other_readings(
        self, labels: Sequence[PlacedLabel], own: Sequence[Numeral | None]
    ) -> tuple[Floats, list[str]]:
        """Return how well each label reads as a free number other than its `own`, and the best such text."""
        counts = np.array([len(each.readings) for each in labels], int)
        label_of, readings = (
            np.repeat(np.arange(len(labels)), counts),
            [r for each in labels for r in each.readings],
        )
        numerals = [self._odds.key(each.text) for each in readings]
        values = np.array([each.value for each in numerals], int)
        places = shapely.get_coordinates([each.place for each in labels])
        around = self._odds.around(places, np.full(len(labels), NOTHING))[label_of]
        weights = self._odds.prior(around, values) / blind_prior(values)
        weights *= [
            reading.score * self.freedom(numeral) * (numeral != own[label])
            for reading, numeral, label in zip(readings, numerals, label_of.tolist(), strict=True)
        ]
        best = np.lexsort((-weights, label_of))[counts.cumsum() - counts].tolist()
        return np.bincount(label_of, weights, len(labels)).astype(float), [
            readings[each].text for each in best
        ]

    def claims(self, labels: Sequence[PlacedLabel], own: Sequence[Numeral | None]) -> list[Claim]:
        """Return each label's claim to a parcel apart from the one that it lies in, whose number is `own`."""
        fits, texts = self.other_readings(labels, own)
        odds = SHARED_FACE * fits * list(map(self._merit, labels))
        return list(map(Claim, (odds / (1 + odds)).tolist(), texts, labels))

    def _merit(self, label: PlacedLabel) -> float:
        """Return the odds that a label is one of the parcels' numbers, by its score, size and ink."""
        odd = abs(np.log(label.height_px / self._height)) if label.height_px and self._inks else 0
        is_other_ink = bool(self._inks) and label.ink not in self._inks
        return float(
            label_odds(label) * np.exp(-((odd / SIZE_SPREAD) ** 2) / 2) * (0.05 if is_other_ink else 1)
        )

    def run_lengths(self, values: Ints) -> Ints:
        """Return how many of the sheet's values are in one run with each, across short gaps."""
        runs = np.append(0, np.diff(self._values) > LONGEST_GAP + 1).cumsum()
        own = runs[np.searchsorted(self._values, values).clip(max=len(runs) - 1)]
        return np.asarray(np.bincount(runs)[own])

    @cached_property
    def gaps(self) -> dict[int, dict[int, float]]:
        """For some parcels of the sheet, the probability that each number which it skips lies in them.

        A private road or water counts too, under the number of parcels plus the index of its face.
        """
        skipped = [
            (value, before, after)
            for before, after in pairwise(self._values.tolist())
            if after - before <= LONGEST_GAP + 1
            for value in range(before + 1, after)
        ]
        if not skipped:
            return {}
        graph, count = self._graph, len(self._parcels.numbers)
        owners = np.where(
            self._parcels.of_face == NOTHING, count + np.arange(len(graph.faces)), self._parcels.of_face
        )
        areas = np.bincount(owners, shapely.area(graph.faces) * ~graph.public)
        places = np.column_stack(
            [
                np.bincount(owners, each * shapely.area(graph.faces))
                for each in shapely.get_coordinates(shapely.centroid(graph.faces)).T
            ]
        )
        some = np.flatnonzero(areas)
        places = places / np.maximum(areas, 1e-30)[:, None]
        touching = {*map(tuple, owners[graph.sides[(graph.sides != NOTHING).all(axis=1)]].tolist())}
        touching |= {(other, one) for one, other in touching} | {(each, each) for each in self._surest}
        scores = np.zeros(len(areas))
        scores[list(self._surest)] = [each.score for each in self._surest.values()]
        read: dict[tuple[int, int], float] = defaultdict(float)
        for label in graph.labels:
            for reading in label.readings if label.face != NOTHING else ():
                read[owners.item(label.face), numeral_of(reading.text).value] += label.score * reading.score

        parcel_of = {each.numeral.value: parcel for parcel, each in self._surest.items()}
        beside = np.array([(parcel_of[before], parcel_of[after]) for _, before, after in skipped])
        near = some[KDTree(places[some]).query(places[beside], range(1, min(NEAR_PARCELS, len(some)) + 1))[1]]
        gap, parcel = np.unique([np.arange(near.size) // near[0].size, near.ravel()], axis=1)
        values, before, after = np.array(skipped)[gap].T
        pairs = list(zip(parcel.tolist(), values.tolist(), strict=True))
        # A parcel's size is compared with that of the numbered ones around the gap.
        usual = np.exp(np.average(np.log(areas[near]), axis=(1, 2), weights=scores[near] + 1e-6))
        sizes = areas[parcel] / usual[gap]
        weights = np.where(
            scores[parcel] > 0,
            1 - scores[parcel] + MERGED * sizes.clip(max=3) ** 2,
            (4 * sizes).clip(0.05, 1),
        )
        weights *= np.where(parcel < count, 1, ROAD)
        weights += READ * np.array([read.get(each, 0) for each in pairs])
        for side, steps in zip(beside[gap].T, (values - before, after - values), strict=True):
            touches = np.array(
                [each in touching for each in zip(parcel.tolist(), side.tolist(), strict=True)]
            )
            weights *= np.where(touches, 1, APART ** (1 / steps))
        shares = (
            weights / (np.bincount(gap, weights)[gap] + ELSEWHERE * (after - before - 1)) * self.density**2
        )
        found: dict[int, dict[int, float]] = defaultdict(dict)
        for (own, value), share in zip(pairs, shares.tolist(), strict=True):
            found[own][value] = share
        return found
