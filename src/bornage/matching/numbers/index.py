"""The parcel numbers of a whole job, kept small, for the checks that need them all."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from numpy.typing import NDArray

from bornage.ingestion import Sheet
from bornage.inputs.numerals import Numeral, numeral_of
from bornage.inputs.register import Register
from bornage.inputs.tables import commune_key
from bornage.matching.numbers import review
from bornage.matching.numbers.numbering import Numbering
from bornage.vectorization import NOTHING, ReviewItem

_ENTRY = np.dtype([("xy", float, 2), ("sheet", "i4"), ("text", "i4"), ("second", bool), ("parcel", "i4")])
"""A number that is written somewhere. Its `parcel` is `NOTHING` unless it names one."""


class NumberIndex:
    def __init__(self, sheets: Sequence[Sheet], register: Register) -> None:
        self._sheets, self._register = sheets, register
        self._index = {sheet.name: index for index, sheet in enumerate(sheets)}
        self._texts: dict[str, int] = {}
        self._entries = [np.empty(0, _ENTRY)]
        self._parcels = 0

    def add(self, numbering: Numbering) -> None:
        rows = []
        for series in ("second", "parcel"):
            numbers = numbering.numbers[series]
            places = shapely.get_coordinates([number.label.place for number in numbers]).tolist()
            for number, place in zip(numbers, places, strict=True):
                face = number.label.face
                names = face != NOTHING and numbering.of_face[series][face] is number
                parcel = self._parcels + numbering.parcels.of_face[face] if names else NOTHING
                text = self._texts.setdefault(number.reading.text, len(self._texts))
                rows.append((place, self._index[number.sheet], text, series == "second", parcel))
        self._entries.append(np.array(rows, _ENTRY))
        self._parcels += len(numbering.parcels.numbers)

    def doubts(self) -> Iterator[tuple[Sheet, list[ReviewItem]]]:
        """Twins, gaps in the sequence, and what the register lists in vain, commune by commune."""
        entries, texts = np.concatenate(self._entries), list(self._texts)
        numerals = [numeral_of(text) for text in texts]
        communes = defaultdict(list)
        for index, sheet in enumerate(self._sheets):
            communes[commune_key(sheet.commune or "")].append(index)
        for members in communes.values():
            own = entries[np.isin(entries["sheet"], members)]
            register = self._register.of(self._sheets[members[0]].commune)
            values, twins = (
                {numerals[text].value for text in np.unique(own["text"])},
                self._twins(own, numerals),
            )
            for index in members:
                here = own["sheet"] == index
                written = list(zip(own["text"][here].tolist(), shapely.points(own["xy"][here]), strict=True))
                doubts = [
                    review.duplicate_number(place, texts[text], count)
                    for (text, place), count in zip(written, twins[here].tolist(), strict=True)
                    if count > 1
                ]
                if not register:  # a register knows better which numbers exist
                    doubts += review.sequence_gaps({numerals[text]: place for text, place in written}, values)
                yield self._sheets[index], doubts
            yield from self._not_found(own, numerals, register, self._sheets[members[0]])

    def _twins(self, entries: NDArray[np.void], numerals: list[Numeral]) -> NDArray[np.intp]:
        """For one entry of each parcel, how many have its number. Each unplaced scan counts by itself."""
        codes: dict[Numeral, int] = {}
        numeral = np.array([codes.setdefault(each, len(codes)) for each in numerals], int)[entries["text"]]
        unplaced = np.array([not sheet.georeference.is_placed for sheet in self._sheets])
        scope = np.where(unplaced[entries["sheet"]], entries["sheet"] + 1, 0)
        names = np.unique(
            2 * (scope.astype(int) * len(codes) + numeral) + entries["second"], return_inverse=True
        )[1]
        once = np.unique(names * (self._parcels + 1) + entries["parcel"] + 1, return_index=True)[1]
        once = once[entries["parcel"][once] != NOTHING]
        counts = np.zeros(len(entries), np.intp)
        counts[once] = np.bincount(names[once])[names[once]]
        return counts

    def _not_found(
        self, entries: NDArray[np.void], numerals: list[Numeral], register: frozenset[Numeral], first: Sheet
    ) -> Iterator[tuple[Sheet, list[ReviewItem]]]:
        """The parcel with the nearest number is the best place to start looking."""
        values = np.array([numeral.value for numeral in numerals], int)[entries["text"]]
        found = defaultdict(list)
        for entry, message in review.missing_entries(
            register, {numerals[text] for text in np.unique(entries["text"])}
        ):
            index, place = self._index[first.name], first.footprint.centroid
            if len(entries):
                nearest = entries[np.abs(values - entry.value).argmin()]
                index, place = nearest["sheet"], shapely.Point(nearest["xy"])
            found[index].append(ReviewItem(place, "not_found", message, 0.5, subject=str(entry)))
        return ((self._sheets[index], doubts) for index, doubts in found.items())
