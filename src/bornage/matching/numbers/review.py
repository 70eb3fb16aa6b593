"""The review items about numbers that name no parcel, and about the numbering of a sheet or a commune."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, pairwise

import numpy as np
import shapely

from bornage.inputs.numerals import Numeral
from bornage.layers import Edit, Fix
from bornage.legend import Cover
from bornage.matching.numbers.context import Choice
from bornage.matching.review import MINOR_STAKE, ParcelItem
from bornage.vectorization import NOTHING, ReviewItem, SheetGraph

SURE_READING = 0.9
UNSURE_READING = 0.5
"""A number that names no parcel, such as a building's, gets an item if it is less sure."""
LONGEST_GAP = 5
"""A longer run of missing numbers lies on another sheet."""
DENSE_SEQUENCE = 0.6
"""Gaps are reported only if this share of a sheet's numbers is followed by the next one."""
RESTARTS, FEWEST_RESTARTED = 0.5, 20
"""If this share of a sheet's numbers are twins, and at least so many, they have one cause."""
MOST_NAMED = 30
BEYOND = "are taken to lie beyond these sheets"


def _retyping(number: Choice, **values: str) -> tuple[Edit, ...]:
    return (Edit("set", "labels", number.label.place, values | {"sheet": number.sheet}),)


def doubtful_readings(numbers: Iterable[Choice], what: str) -> Iterator[ReviewItem]:
    """Yield an item for each unsure number of a series that is not the parcels' own."""
    for number in numbers:
        if number.score < UNSURE_READING and number.label.face != NOTHING:
            text = number.reading.text
            others = [each.text for each in number.label.readings if each.text != text][:2]
            alternatives = f"it may be {' or '.join(others)}" if others else "it may be no number"
            fixes = [Fix(f"Read it as {each}", _retyping(number, text=each)) for each in others]
            fixes.append(Fix("Take it for no number", _retyping(number, role="other")))
            message = f"This {what} number was read as {text}; {alternatives}."
            yield ParcelItem(
                number.label.place,
                "doubtful_reading",
                message,
                1 - number.score,
                stake=MINOR_STAKE,
                fixes=tuple(fixes),
            )


def stray_numbers(
    graph: SheetGraph, numbers: Iterable[Choice], surest: Sequence[Choice | None]
) -> Iterator[ReviewItem]:
    """Yield an item for each parcel number that lies in the margin, or on a public road or water."""
    for number in numbers:
        text, place, face = number.reading.text, number.label.place, number.label.face
        if face != NOTHING and surest[face]:
            continue
        fixes = [Fix("Take it for no number", _retyping(number, role="other"))]
        message = f"{text} lies in no parcel: its boundary may be open."
        if face != NOTHING:
            cover = "a road" if graph.covers[face] == Cover.ROAD else "water"
            message = f"{text} lies on what was taken for {cover}; it may be a parcel."
            edit = Edit("set", "faces", place, {"class": "unbuilt", "sheet": number.sheet})
            fixes.insert(0, Fix(f"Make it parcel {text}", (edit,)))
        yield ParcelItem(
            place, "stray_number", message, 0.9 * number.is_number, parcels=(text,), fixes=tuple(fixes)
        )


def misplaced_building_numbers(graph: SheetGraph, surest: Sequence[Choice | None]) -> Iterator[ReviewItem]:
    """Yield an item for each face that holds a building number and is no building."""
    for number, cover in zip(surest, graph.covers, strict=True):
        if number and cover != Cover.BUILDING and number.score >= SURE_READING:
            place, text = number.label.place, number.reading.text
            message = (
                f"The building number {text} lies in a face that was taken for no building; it may be one."
            )
            fix = Fix(
                "Class it as a building",
                (Edit("set", "faces", place, {"class": "building", "sheet": number.sheet}),),
            )
            yield ParcelItem(
                place, "stray_number", message, 0.7 * number.is_number, stake=MINOR_STAKE, fixes=(fix,)
            )


def wrong_register(place: shapely.Point) -> ReviewItem:
    """Return the warning that the register is not a sheet's."""
    return ReviewItem(
        place, "wrong_register", "The register lacks most numbers of this sheet, so it was not used.", 1
    )


def mirrored_sheet(place: shapely.Point) -> ReviewItem:
    """Return the warning that a whole scan is a mirror image."""
    message = "The scan is mirrored. Its numbers were read, but its parcels lie the wrong way round"
    return ReviewItem(place, "mirrored_sheet", f"{message}: flip it, or place it by three control points.", 1)


def twin_number(place: shapely.Point, text: str, count: int) -> ReviewItem:
    """Return the item about a number that several parcels have. It lies in the least sure of them."""
    message = f"{count} parcels that do not touch have the number {text}."
    return ParcelItem(place, "twin_number", message, 0.5, parcels=(text,))


def restarting_numbers(place: shapely.Point, count: int) -> ReviewItem:
    """Return the one item about a sheet most of whose numbers other parcels have too."""
    message = f"{count} parcels of this sheet share their number with another"
    return ParcelItem(
        place, "twin_number", f"{message}: the numbers may restart in each street or section.", 0.5
    )


def cut_to_area(valid: shapely.Geometry, source: str) -> ReviewItem:
    """Return the notice that a sheet with no neighbours was cut."""
    area = "its limit line" if source == "limit" else "the area that was given"
    message = f"This sheet was cut to {area}. What it shows beyond is not in the result."
    return ReviewItem(valid.boundary.point_on_surface(), "cut_to_area", message, 0.6)


def sequence_gaps(places: Mapping[int, shapely.Point], known: set[int]) -> Iterator[ReviewItem]:
    """Yield one item for all short runs that a sheet skips and no other has, beside the first."""
    values = sorted(places)
    if len(values) < 2 or np.mean(np.diff(values) == 1) < DENSE_SEQUENCE:
        return
    short = (
        range(before + 1, after) for before, after in pairwise(values) if after - before <= LONGEST_GAP + 1
    )
    if missing := [value for run in short for value in run if value not in known]:
        before = max(value for value in values if value < missing[0])
        message = f"The sequence skips {_named(list(map(str, missing)))}."
        yield ReviewItem(places[before], "sequence_gap", message, 0.3)


def missing_runs(register: frozenset[Numeral], found: set[Numeral]) -> list[list[Numeral]]:
    """Return the runs of register entries that no parcel has."""
    found = found | {each._replace(prefix="") for each in found if each not in register}
    return [list(run) for is_found, run in groupby(sorted(register), found.__contains__) if not is_found]


def not_found(place: shapely.Point, entries: Sequence[Numeral]) -> ReviewItem:
    """Return the item about the register entries that one sheet skips."""
    message = f"In the register but not found: {_named(list(map(str, entries)))}."
    return ReviewItem(place, "not_found", message, 0.5, subject=str(entries[0]))


def beyond_the_sheets(place: shapely.Point, runs: Sequence[Sequence[Numeral]]) -> ReviewItem:
    """Return the one item about all long runs of register entries that no sheet has."""
    named = _named([f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs])
    message = f"{sum(map(len, runs))} entries of the register {BEYOND}: {named}."
    return ReviewItem(place, "not_found", message, 0.1)


def _named(texts: Sequence[str]) -> str:
    more = f" and {len(texts) - MOST_NAMED} more" if len(texts) > MOST_NAMED else ""
    return ", ".join(texts[:MOST_NAMED]) + more
