"""Chooses among the readings of each label by what the rest of the sheet, and the register, say."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from bornage.arrays import Floats, Ints
from bornage.inputs.numerals import Numeral, numeral_of
from bornage.matching.numbers.sequence import SequenceModel
from bornage.ocr import FOUND_SCORE, Reading
from bornage.vectorization import NOTHING, PlacedLabel, SheetGraph

CLEAR = 0.9
"""A label this sure of its reading is never dropped from its face."""
CERTAIN = 0.98
"""A reading this sure is never changed. In a strange hand, less sure ones are often wrong."""
ROUNDS = 8
UNREGISTERED = 0.02
"""The odds of a number that the register lacks, against one that it lists."""
FEWEST_CLEAR = 5
LISTED_SHARE = 0.3
"""A register that lacks more of that many clear numbers is not theirs."""
CROWD = 20
"""A face with more labels has leaked into many others, and says nothing of who touches whom."""
UNLISTED = 0.03
"""The least probability that the right reading is not among a label's best few."""
OFF_THE_PARCELS = 0.03
"""The odds that writing in the margin, or on a public road or water, is a number."""
SHARED_FACE = 0.1
"""The odds that writing is a number if its face has a surer one."""
SIZE_SPREAD = 0.45
"""The numbers of one sheet differ in height by about this natural logarithm at most."""


@dataclass(frozen=True)
class Choice:
    """The reading that was chosen for a label."""

    label: PlacedLabel
    reading: Reading
    score: float
    """The probability that the label is a number and reads so."""
    is_number: float
    method: Literal["read", "context", "register", "inferred", "joined"] = "read"
    """The register's areas may give a face a number that is not written in it, or join it to a parcel."""
    surprising: bool = False
    """The sheet's numbers are in sequence and this one is not, or the register lacks it."""
    sheet: str = ""
    """The name of the sheet that it is written on."""

    @property
    def numeral(self) -> Numeral:
        return numeral_of(self.reading.text)

    @property
    def is_inferred(self) -> bool:
        """Whether it stands for no writing on the plan."""
        return self.method in ("inferred", "joined")


def as_read(labels: Sequence[PlacedLabel], register: frozenset[Numeral]) -> list[Choice]:
    """Return each label's best reading, with no regard to the others."""
    return [
        Choice(
            label,
            best,
            label.score * best.score,
            label.score,
            surprising=not _is_allowed(numeral_of(best.text), register),
        )
        for label in labels
        for best in label.readings[:1]
    ]


def is_listed(labels: Sequence[PlacedLabel], register: frozenset[Numeral]) -> bool:
    """Whether a register is of this numbering. That of another commune would only spoil the readings."""
    clear = [
        numeral_of(label.readings[0].text)
        for label in labels
        if label.score * label.readings[0].score >= CLEAR
    ]
    listed = sum(_is_allowed(numeral, register) for numeral in clear)
    return len(clear) < FEWEST_CLEAR or listed >= LISTED_SHARE * len(clear)


def in_context(
    labels: Sequence[PlacedLabel], graph: SheetGraph, register: frozenset[Numeral]
) -> list[Choice]:
    """Choose the readings of one series together. Weak labels may become numbers, and others cease to be."""
    readings = [reading for label in labels for reading in label.readings]
    numerals, read = (
        [numeral_of(reading.text) for reading in readings],
        np.array([reading.score for reading in readings]),
    )
    label_of = np.repeat(np.arange(len(labels)), [len(label.readings) for label in labels])
    first = np.searchsorted(label_of, np.arange(len(labels)))
    found, faces = np.array([label.score for label in labels]), np.array([label.face for label in labels])
    listed = np.array([1 if _is_allowed(numeral, register) else UNREGISTERED for numeral in numerals])
    unlisted = np.maximum(1 - np.bincount(label_of, read), UNLISTED)
    on_parcel = np.append(~graph.public, False)[faces]
    found_odds = (
        found / (1 - found).clip(0.001) * _size_odds(labels) * np.where(on_parcel, 1, OFF_THE_PARCELS)
    )
    known: dict[Numeral, int] = {}
    codes = np.array([known.setdefault(numeral, len(known)) for numeral in numerals])
    places = shapely.get_coordinates([label.place for label in labels])
    sequence = SequenceModel(label_of, numerals, places, _touching(faces, graph))

    chosen, is_number = first, found_odds / (1 + found_odds)
    beliefs = read * is_number[label_of]
    for _ in range(ROUNDS):
        expected = sequence.odds(beliefs, chosen, first)
        weights = read * expected * listed
        total = np.bincount(label_of, weights)
        alone = found_odds * (total + UNLISTED * unlisted)
        rival = _rivals(faces, codes[chosen], alone)
        odds = alone * (1 - rival * (1 - SHARED_FACE))
        is_number = odds / (1 + odds)
        # A weak candidate stands in only for a number that its face lacks.
        is_number = np.where(
            (found < FOUND_SCORE) & ((rival > np.maximum(alone / (1 + alone), FOUND_SCORE)) | ~on_parcel),
            np.minimum(is_number, found),
            is_number,
        )
        # A clear label stays, but as a part of an acreage it must not outdo the number beside it.
        least = np.where(
            (found * read[first] >= CLEAR) & on_parcel, found * (1 - rival) + FOUND_SCORE * rival, 0
        )
        is_number = np.maximum(is_number, least)
        chosen = np.where(read[first] >= CERTAIN, first, _best(weights, label_of, first))
        posterior = weights * (is_number / (total + unlisted))[label_of]
        beliefs = (beliefs + posterior) / 2  # or two labels that want one number would swap for ever

    by_sheet, choices = _best(read * expected, label_of, first), []
    for index, (label, best) in enumerate(zip(labels, chosen.tolist(), strict=True)):
        own = range(first[index], first[index] + len(label.readings))
        score = float(sum(posterior[each] for each in own if numerals[each] == numerals[best]))
        method: Literal["read", "context", "register"] = "read"
        if numerals[best] != numerals[first[index]] or label.score < FOUND_SCORE:
            method = "context" if best == by_sheet[index] else "register"
        surprising = bool(listed[best] < 1 or (sequence.in_sequence and expected[best] < 1))
        choices.append(Choice(label, readings[best], score, float(is_number[index]), method, surprising))
    return choices


def _is_allowed(numeral: Numeral, register: frozenset[Numeral]) -> bool:
    """Whether there is no register, or it lists the number. A register may leave the prefixes out."""
    return not register or numeral in register or (numeral.value, numeral.suffix, "") in register


def _best(weights: Floats, label_of: Ints, first: Ints) -> Ints:
    best: Ints = np.lexsort((-weights, label_of))[first]
    return best


def _rivals(faces: Ints, numerals: Ints, odds: Floats) -> Floats:
    """Return, for each label, how likely another one of its face is a number that reads otherwise."""
    alike = np.unique((faces + 1) * (numerals.max() + 1) + numerals, return_inverse=True)[1]
    others = (np.bincount(faces + 1, odds)[faces + 1] - np.bincount(alike, odds)[alike]).clip(0)
    return np.asarray(others / (1 + others) * (faces != NOTHING))


def _touching(faces: Ints, graph: SheetGraph) -> list[set[int]]:
    inside: dict[int, list[int]] = defaultdict(list)
    for index in np.flatnonzero(faces != NOTHING).tolist():
        inside[faces[index]].append(index)
    around = {face: set(labels) for face, labels in inside.items() if len(labels) <= CROWD}
    for one, other in graph.sides.tolist():
        if one in around and other in around:
            around[one].update(inside[other])
            around[other].update(inside[one])
    return [around.get(face, set()) - {index} for index, face in enumerate(faces.tolist())]


def _size_odds(labels: Sequence[PlacedLabel]) -> Floats:
    """A title or a date is written larger than the sheet's numbers, and a speck smaller."""
    heights, weights = np.log([label.height_px for label in labels]), [label.score**4 for label in labels]
    usual = np.quantile(heights, 0.5, weights=weights, method="inverted_cdf")
    return np.asarray(np.exp(-((np.abs(heights - usual) / SIZE_SPREAD) ** 3) / 2).clip(0.01))
