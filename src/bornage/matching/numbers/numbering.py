"""Chooses the numbers of one sheet, and gives them to its faces and parcels."""

from dataclasses import dataclass, replace

import numpy as np

from bornage.arrays import Mask
from bornage.inputs.numerals import Numeral
from bornage.matching.numbers import review
from bornage.matching.numbers.context import Choice, as_read, in_context, is_listed
from bornage.matching.numbers.parcels import Parcels, group_faces
from bornage.matching.numbers.series import SERIES, Series, split_series
from bornage.ocr import FOUND_SCORE
from bornage.settings import Settings
from bornage.vectorization import ReviewItem, SheetGraph

__all__ = [
    "SERIES",
    "ChosenReadings",
    "Numbering",
    "Series",
    "number_faces",
    "read_sheet",
    "with_review_items",
]


@dataclass(frozen=True)
class ChosenReadings:
    """The reading that was chosen for each label."""

    numbers: dict[Series, list[Choice]]
    others: list[Choice]
    """What the reader took for a number, but the rest of the sheet speaks against."""
    review_items: list[ReviewItem]

    def signed(self, sheet: str) -> "ChosenReadings":
        """Return the same choices, marked with the name of their sheet."""
        numbers = {key: [replace(each, sheet=sheet) for each in own] for key, own in self.numbers.items()}
        return ChosenReadings(
            numbers, [replace(each, sheet=sheet) for each in self.others], self.review_items
        )


@dataclass(frozen=True)
class Numbering:
    """The numbers of a sheet with the faces and parcels that they name."""

    numbers: dict[Series, list[Choice]]
    others: list[Choice]
    of_face: dict[Series, list[Choice | None]]
    """The surest number of each series that is written in each face."""
    parcels: Parcels
    review_items: list[ReviewItem]


def read_sheet(graph: SheetGraph, settings: Settings, register: frozenset[Numeral]) -> ChosenReadings:
    """Sort a sheet's labels into series, and choose the reading of each."""
    numbers: dict[Series, list[Choice]] = {series: [] for series in SERIES}
    others, review_items, listed = [], [], False
    for series, labels in split_series(graph, settings.red_numbers):
        own = register if series != "building" and is_listed(labels, register) else frozenset()
        listed |= bool(own)
        choices = in_context(labels, graph, own) if settings.context else as_read(labels, own)
        numbers[series] += [choice for choice in choices if choice.is_number >= FOUND_SCORE]
        others += [choice for choice in choices if choice.is_number < FOUND_SCORE <= choice.label.score]
    mirrored = [each for each in numbers["parcel"] if each.reading.mirrored]
    if len(mirrored) > len(numbers["parcel"]) / 2:
        review_items.append(review.mirrored_sheet(mirrored[0].label.place))
    if register and not listed and numbers["parcel"]:
        review_items.append(review.wrong_register(numbers["parcel"][0].label.place))
    return ChosenReadings(numbers, others, review_items)


def number_faces(graph: SheetGraph, writing: ChosenReadings, public: Mask) -> Numbering:
    """Give faces their numbers, and group them into parcels. No review item is added."""
    of_face = {series: _surest_in_each_face(writing.numbers[series], public) for series in SERIES}
    parcels = group_faces(graph, _texts(of_face["parcel"]), _texts(of_face["second"]))
    return Numbering(writing.numbers, writing.others, of_face, parcels, writing.review_items)


def with_review_items(graph: SheetGraph, numbering: Numbering) -> Numbering:
    """Return the numbering with the review items about its numbers that name no parcel."""
    numbers, of_face = numbering.numbers, numbering.of_face
    named = [one or other for one, other in zip(of_face["parcel"], of_face["second"], strict=True)]
    review_items = [
        *numbering.review_items,
        *review.stray_numbers(graph, [*numbers["parcel"], *numbers["second"]], named),
        *review.misplaced_building_numbers(graph, of_face["building"]),
        *review.doubtful_readings(numbers["building"], "building"),
        *review.doubtful_readings(numbers["second"], "second"),
    ]
    return replace(numbering, review_items=review_items)


def _texts(numbers: list[Choice | None]) -> list[str | None]:
    """Return one spelling for each number, its surest label's: 712 and 0712 are one parcel."""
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
