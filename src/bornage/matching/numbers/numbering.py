"""The numbered parcels of one sheet."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from bornage.arrays import Mask
from bornage.inputs.numerals import Numeral
from bornage.legend import Cover, Ink
from bornage.matching.numbers import review
from bornage.matching.numbers.context import Choice, as_read, in_context, is_listed
from bornage.matching.numbers.parcels import Parcels, group_faces
from bornage.ocr import FOUND_SCORE
from bornage.settings import RedNumbers, Settings
from bornage.vectorization import NOTHING, ReviewItem, SheetGraph

Series = Literal["parcel", "second", "building"]
SERIES: tuple[Series, ...] = ("parcel", "second", "building")
RED_SHEET = 4
"""With this many red numbers for each dark one, the red ones are the parcel numbers."""
RED_TOWN = 15
"""The same where they lie in buildings, since an estate has many buildings to its one number."""


@dataclass(frozen=True)
class ChosenReadings:
    """The reading that was chosen for each label."""

    numbers: dict[Series, list[Choice]]
    others: list[Choice]
    """What the reader took for a number, but the rest of the sheet speaks against."""
    doubts: list[ReviewItem]

    def signed(self, sheet: str) -> "ChosenReadings":
        numbers = {key: [replace(each, sheet=sheet) for each in own] for key, own in self.numbers.items()}
        return ChosenReadings(numbers, [replace(each, sheet=sheet) for each in self.others], self.doubts)


@dataclass(frozen=True)
class Numbering:
    numbers: dict[Series, list[Choice]]
    others: list[Choice]
    of_face: dict[Series, list[Choice | None]]
    """The surest number of each series that is written in each face."""
    parcels: Parcels
    doubts: list[ReviewItem]


def read_sheet(graph: SheetGraph, settings: Settings, register: frozenset[Numeral]) -> ChosenReadings:
    numbers: dict[Series, list[Choice]] = {series: [] for series in SERIES}
    others, doubts, listed = [], [], False
    for red, series in enumerate(_series(graph, settings.red_numbers)):
        labels = [label for label in graph.labels if (label.ink == Ink.RED) == red]
        own = register if series != "building" and is_listed(labels, register) else frozenset()
        listed |= bool(own and labels)
        choices = in_context(labels, graph, own) if settings.context and labels else as_read(labels, own)
        numbers[series] = [choice for choice in choices if choice.is_number >= FOUND_SCORE]
        others += [choice for choice in choices if choice.is_number < FOUND_SCORE <= choice.label.score]
    if register and not listed and numbers["parcel"]:
        doubts.append(review.wrong_register(numbers["parcel"][0].label.place))
    return ChosenReadings(numbers, others, doubts)


def number_faces(graph: SheetGraph, writing: ChosenReadings, public: Mask) -> Numbering:
    """Gives faces their numbers, and groups them into parcels. It adds no doubts."""
    of_face = {series: _surest_in_each_face(writing.numbers[series], public) for series in SERIES}
    parcels = group_faces(graph, _texts(of_face["parcel"]), _texts(of_face["second"]))
    return Numbering(writing.numbers, writing.others, of_face, parcels, writing.doubts)


def with_doubts(graph: SheetGraph, numbering: Numbering) -> Numbering:
    doubts = [*numbering.doubts, *review.doubtful_parcels(graph, numbering.parcels)]
    doubts += review.dropped_numbers(numbering.others)
    doubts += review.misplaced_building_numbers(graph, numbering.of_face["building"])
    for series, numbers in numbering.numbers.items():
        doubts += review.doubtful_readings(numbers)
        doubts += review.numbers_outside_parcels(numbers, numbering.of_face[series])
    return replace(numbering, doubts=doubts)


def _series(graph: SheetGraph, setting: RedNumbers) -> tuple[Series, Series]:
    """What the dark numbers are, and what the red ones."""
    if setting == "building":
        return "parcel", "building"
    found = [label for label in graph.labels if label.score >= FOUND_SCORE and label.face != NOTHING]
    red = [graph.covers[label.face] for label in found if label.ink == Ink.RED]
    in_buildings = setting == "auto" and red.count(Cover.BUILDING) >= len(red) / 2
    if len(red) > (RED_TOWN if in_buildings else RED_SHEET) * (len(found) - len(red)):
        return "second", "parcel"
    return "parcel", "building" if in_buildings else "second"


def _texts(numbers: list[Choice | None]) -> list[str | None]:
    """One spelling for each number, its surest label's: 712 and 0712 are one parcel."""
    ranked = sorted(filter(None, numbers), key=lambda each: each.score)
    spelling = {number.numeral: number.reading.text for number in ranked}
    return [spelling[number.numeral] if number else None for number in numbers]


def _surest_in_each_face(numbers: list[Choice], public: Mask) -> list[Choice | None]:
    private = np.append(~public, False)
    surest: list[Choice | None] = [None] * len(public)
    for number in sorted(numbers, key=lambda each: each.score):
        if private[number.label.face]:
            surest[number.label.face] = number
    return surest
