"""The parcel numbers of a whole job, kept small, for the checks that need them all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from bornage.arrays import Floats
from bornage.ingestion import Sheet
from bornage.inputs.numerals import Numeral, numeral_of
from bornage.inputs.register import Register
from bornage.inputs.tables import commune_key
from bornage.layers.quality import SURE
from bornage.matching.numbers import review
from bornage.matching.numbers.numbering import Numbering
from bornage.vectorization import NOTHING, ReviewItem

_ENTRY = np.dtype(
    [
        ("xy", float, 2),
        ("sheet", "i4"),
        ("text", "i4"),
        ("second", bool),
        ("parcel", "i4"),
        ("confidence", "f4"),
    ]
)


class WrittenNumber(NamedTuple):
    """A written number is a label of a parcel series, with the parcel that it names or else `NOTHING`."""

    sheet: str
    text: str
    place: shapely.Point
    is_second: bool
    parcel: int
    confidence: float
    """That of its parcel. It is infinite for a number that a person has typed."""


def written_numbers(numbering: Numbering, confidence: Floats) -> Iterator[WrittenNumber]:
    """Yield the numbers of some faces, given the confidence of their parcels."""
    for series in ("second", "parcel"):
        for number in numbering.numbers[series]:
            face = number.label.face
            names = face != NOTHING and numbering.of_face[series][face] is number
            parcel = int(numbering.parcels.of_face[face]) if names else NOTHING
            own = confidence.item(parcel) if names else 0
            yield WrittenNumber(
                number.sheet, number.reading.text, number.label.place, series == "second", parcel, own
            )


class NumberIndex:
    """Collects the numbers of some sheets, and finds twins, gaps and register entries that none has."""

    def __init__(self, sheets: Sequence[Sheet], register: Register) -> None:
        self._sheets, self._register = sheets, register
        self._index = {sheet.name: index for index, sheet in enumerate(sheets)}
        self._texts: dict[str, int] = {}
        self._entries = [np.empty(0, _ENTRY)]
        self._parcels = 0

    def add(self, numbers: Iterable[WrittenNumber]) -> None:
        """Note some numbers. Their parcels are others than those of any earlier call."""
        numbers = list(numbers)
        rows = [
            (
                place,
                self._index[each.sheet],
                self._texts.setdefault(each.text, len(self._texts)),
                each.is_second,
                NOTHING if each.parcel == NOTHING else self._parcels + each.parcel,
                each.confidence,
            )
            for each, place in zip(
                numbers, shapely.get_coordinates([each.place for each in numbers]).tolist(), strict=True
            )
        ]
        self._entries.append(np.array(rows, _ENTRY))
        self._parcels += 1 + max((each.parcel for each in numbers), default=0)

    def items(self) -> Iterator[tuple[Sheet, ReviewItem]]:
        """Yield the review items of each commune in turn."""
        entries, texts = np.concatenate(self._entries), list(self._texts)
        entries = entries[np.lexsort((*entries["xy"].T, entries["sheet"]))]
        numerals = [numeral_of(text) for text in texts]
        communes = defaultdict(list)
        for index, sheet in enumerate(self._sheets):
            communes[commune_key(sheet.commune or "")].append(index)
        for members in communes.values():
            own = entries[np.isin(entries["sheet"], members)]
            yield from self._twin_items(own, numerals, texts)
            found = {numerals[text] for text in np.unique(own["text"])}
            if register := self._register.of(
                self._sheets[members[0]].commune
            ):  # it knows which numbers exist
                yield from self._not_found(own, numerals, review.missing_runs(register, found), members[0])
                continue
            values = {numeral.value for numeral in found}
            for index in members:
                here = own[own["sheet"] == index]
                places = {
                    numerals[text].value: shapely.Point(xy)
                    for text, xy in zip(here["text"], here["xy"], strict=True)
                }
                yield from ((self._sheets[index], item) for item in review.sequence_gaps(places, values))

    def _twin_items(
        self, entries: NDArray[np.void], numerals: list[Numeral], texts: list[str]
    ) -> Iterator[tuple[Sheet, ReviewItem]]:
        """Yield an item for each number that several parcels have, or one for a sheet with many."""
        groups = list(self._twins(entries, numerals))
        repeated = np.concatenate([entries[:0], *groups])
        counts, named = (
            np.bincount(each["sheet"], minlength=len(self._sheets))
            for each in (repeated, entries[entries["parcel"] != NOTHING])
        )
        restarts = counts >= np.maximum(review.RESTARTS * named, review.FEWEST_RESTARTED)
        for index in np.flatnonzero(restarts).tolist():
            place = shapely.get_point(self._sheets[index].footprint.exterior, 2)
            yield self._sheets[index], review.restarting_numbers(place, counts.item(index))
        for twins in groups:
            first = twins[np.nan_to_num(twins["confidence"], nan=1).argmin()]
            # An unsure parcel has an item of its own, which accounts for its twin.
            is_untold = not first["confidence"] < SURE - 1e-6 or np.isinf(twins["confidence"]).any()
            if is_untold and not restarts[first["sheet"]]:
                item = review.twin_number(shapely.Point(first["xy"]), texts[first["text"]], len(twins))
                yield self._sheets[first["sheet"]], item

    def _twins(self, entries: NDArray[np.void], numerals: list[Numeral]) -> Iterator[NDArray[np.void]]:
        """Yield one entry for each parcel that shares a number. Each unplaced scan counts by itself."""
        parcels: dict[tuple[int, bool, Numeral], dict[int, int]] = defaultdict(dict)
        for row, (sheet, text, is_second, parcel) in enumerate(
            entries[["sheet", "text", "second", "parcel"]].tolist()
        ):
            if parcel != NOTHING:
                scope = NOTHING if self._sheets[sheet].georeference.is_placed else sheet
                parcels[scope, is_second, numerals[text]].setdefault(parcel, row)
        return (entries[list(rows.values())] for rows in parcels.values() if len(rows) > 1)

    def _not_found(
        self, entries: NDArray[np.void], numerals: list[Numeral], runs: list[list[Numeral]], first: int
    ) -> Iterator[tuple[Sheet, ReviewItem]]:
        """Yield an item for each sheet that skips some entries, and one for all that lie beyond."""
        values = np.array([numeral.value for numeral in numerals], int)[entries["text"]]
        skipped: dict[int, list[tuple[shapely.Point, list[Numeral]]]] = defaultdict(list)
        beyond = []
        for run in runs:
            if len(run) > review.LONGEST_GAP or not len(entries):
                beyond.append(run)
            else:  # the parcel with the nearest number is the best place to start looking
                nearest = entries[np.abs(values - run[0].value).argmin()]
                skipped[nearest["sheet"]].append((shapely.Point(nearest["xy"]), run))
        for index, own in skipped.items():
            yield self._sheets[index], review.not_found(own[0][0], [each for _, run in own for each in run])
        if beyond:
            sheet = min(
                (self._sheets[each] for each in {*entries["sheet"].tolist()} or [first]),
                key=lambda each: each.name,
            )
            yield sheet, review.beyond_the_sheets(shapely.get_point(sheet.footprint.exterior, 1), beyond)
