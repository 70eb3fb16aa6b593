"""What is doubtful about the numbering."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

import numpy as np
import shapely

from bornage.inputs.numerals import Numeral
from bornage.legend import Cover
from bornage.matching.numbers.context import Choice
from bornage.matching.numbers.parcels import Parcels
from bornage.vectorization import NOTHING, ReviewItem, SheetGraph

SURE_READING = 0.9
LIKELY_NUMBER = 0.8
LONGEST_GAP = 5
"""A longer run of missing numbers lies on another sheet."""
DENSE_SEQUENCE = 0.6
"""Gaps are reported only if this share of a sheet's numbers is followed by the next one."""


def doubtful_readings(numbers: Iterable[Choice]) -> Iterator[ReviewItem]:
    for number in numbers:
        text, place = number.reading.text, number.label.place
        if number.surprising:
            message = f"{text} does not fit the numbers around it, or the register."
            yield ReviewItem(place, "unexpected_number", message, max(1 - number.score, 0.6))
        elif number.score < SURE_READING:
            others = [each.text for each in number.label.readings if each.text != text][:2]
            message = f"The reading {text} is doubtful." + (
                f" It may be {' or '.join(others)}." if others else ""
            )
            yield ReviewItem(place, "doubtful_reading", message, 1 - number.score)


def numbers_outside_parcels(
    numbers: Iterable[Choice], surest: Sequence[Choice | None]
) -> Iterator[ReviewItem]:
    """Numbers that name no face, since theirs has a surer one or is no parcel."""
    for number in numbers:
        text, place = number.reading.text, number.label.place
        winner = surest[number.label.face] if number.label.face != NOTHING else None
        if not winner:
            message = f"{text} lies in no parcel: its boundary may be open."
            yield ReviewItem(place, "stray_number", message, 0.8 * number.is_number)
        elif winner.numeral != number.numeral:
            message = f"One face holds both {winner.reading.text} and {text}: a boundary may be missing."
            yield ReviewItem(place, "two_numbers", message, 0.9 * number.is_number)


def doubtful_parcels(graph: SheetGraph, parcels: Parcels) -> Iterator[ReviewItem]:
    cut = set(parcels.of_face[graph.sides[graph.inks == NOTHING].max(axis=1)].tolist())
    for parcel, shape in enumerate(parcels.shapes):
        if not parcels.numbers[parcel] and not parcels.second_numbers[parcel]:
            ending, doubt = (", which the sheet's edge cuts", 0.15) if parcel in cut else ("", 0.55)
            message = f"No number was found in this parcel{ending}."
            yield ReviewItem(shape.point_on_surface(), "unnumbered_parcel", message, doubt)
    for face in parcels.guessed:
        message = "This face has no number or hook. It was given to the likeliest parcel beside it."
        yield ReviewItem(graph.faces[face].point_on_surface(), "guessed_parcel", message, 0.4)


def dropped_numbers(others: Iterable[Choice]) -> Iterator[ReviewItem]:
    for other in others:
        if other.label.score >= LIKELY_NUMBER and other.label.face != NOTHING:
            message = f"This reads {other.reading.text}, but does not fit the sheet and was not used."
            yield ReviewItem(other.label.place, "dropped_number", message, 0.35)


def misplaced_building_numbers(graph: SheetGraph, surest: Sequence[Choice | None]) -> Iterator[ReviewItem]:
    for number, cover in zip(surest, graph.covers, strict=True):
        if number and cover != Cover.BUILDING:
            message = (
                f"The building number {number.reading.text} lies in a face that was taken for no building."
            )
            yield ReviewItem(number.label.place, "stray_number", message, 0.7 * number.is_number)


def wrong_register(place: shapely.Point) -> ReviewItem:
    return ReviewItem(
        place, "wrong_register", "The register lacks most numbers of this sheet, so it was not used.", 1
    )


def mirrored_sheet(place: shapely.Point) -> ReviewItem:
    """Return the warning that a whole scan is a mirror image."""
    message = "The scan is mirrored. Its numbers were read, but its parcels lie the wrong way round"
    return ReviewItem(place, "mirrored_sheet", f"{message}: flip it, or place it by three control points.", 1)


def duplicate_number(place: shapely.Point, text: str, count: int) -> ReviewItem:
    return ReviewItem(
        place, "twin_number", f"{count} parcels that do not touch have the number {text}.", 0.65
    )


def cut_to_area(valid: shapely.Geometry, source: str) -> ReviewItem:
    area = "its limit line" if source == "limit" else "the area that was given"
    message = f"This sheet was cut to {area}. What it shows beyond is not in the result."
    return ReviewItem(valid.boundary.point_on_surface(), "cut_to_area", message, 0.6)


def sequence_gaps(here: Mapping[Numeral, shapely.Point], known: set[int]) -> Iterator[ReviewItem]:
    """Short runs of numbers that this sheet skips and no other has, each placed at the number before it."""
    places = {numeral.value: place for numeral, place in here.items()}
    values = sorted(places)
    if len(values) < 2 or np.mean(np.diff(values) == 1) < DENSE_SEQUENCE:
        return
    for before, after in pairwise(values):
        missing = (
            [value for value in range(before + 1, after) if value not in known]
            if after - before <= LONGEST_GAP + 1
            else []
        )
        if missing:
            message = f"The sequence skips {', '.join(map(str, missing))} after {before}."
            yield ReviewItem(places[before], "sequence_gap", message, 0.3)


def missing_entries(register: frozenset[Numeral], found: set[Numeral]) -> Iterator[tuple[Numeral, str]]:
    """The first of each run of register entries that no parcel has, and a message about the run."""
    for present, entries in groupby(sorted(register), key=found.__contains__):
        if not present:
            run = list(entries)
            named = (
                ", ".join(map(str, run))
                if len(run) <= LONGEST_GAP
                else f"{len(run)} numbers from {run[0]} to {run[-1]}"
            )
            yield run[0], f"In the register but not found: {named}."
