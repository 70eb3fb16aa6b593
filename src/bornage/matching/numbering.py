"""The numbered parcels of one sheet."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from bornage.legend import Cover, Ink
from bornage.matching import checks
from bornage.matching.context import Choice, as_read, in_context, is_listed
from bornage.matching.numerals import Numeral
from bornage.matching.parcels import Parcels, group_faces
from bornage.ocr import FOUND_SCORE
from bornage.settings import RedNumbers, Settings
from bornage.vectorization import NOTHING, Doubt, SheetGraph

Series = Literal["parcel", "second", "building"]
SERIES: tuple[Series, ...] = ("parcel", "second", "building")
RED_SHEET = 4
"""With this many red numbers for each dark one, the red ones are the parcel numbers."""
RED_TOWN = 15
"""The same where they lie in buildings, since an estate has many buildings to its one number."""


@dataclass(frozen=True)
class Numbering:
    numbers: dict[Series, list[Choice]]
    others: list[Choice]
    """Writing that the reader took for a number, but that the rest of the sheet speaks against."""
    of_face: dict[Series, list[Choice | None]]
    """The surest number of each series that is written in each face."""
    parcels: Parcels
    doubts: list[Doubt]

    @property
    def places(self) -> dict[Numeral, shapely.Point]:
        """Where each parcel number is written."""
        return {
            number.numeral: number.label.place for series in SERIES[1::-1] for number in self.numbers[series]
        }


def number_sheet(graph: SheetGraph, settings: Settings, register: frozenset[Numeral]) -> Numbering:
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
        doubts.append(checks.wrong_register(numbers["parcel"][0].label.place))

    of_face = {series: _surest_in_each_face(numbers[series], graph) for series in SERIES}
    parcels = group_faces(graph, _texts(of_face["parcel"]), _texts(of_face["second"]))
    doubts += [*checks.doubtful_parcels(graph, parcels), *checks.dropped_numbers(others)]
    doubts += checks.misplaced_building_numbers(graph, of_face["building"])
    for series in SERIES:
        doubts += checks.doubtful_readings(numbers[series])
        doubts += checks.homeless_numbers(numbers[series], of_face[series])
        doubts += checks.twin_parcels(parcels, of_face[series]) if series != "building" else ()
    return Numbering(numbers, others, of_face, parcels, doubts)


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


def _surest_in_each_face(numbers: list[Choice], graph: SheetGraph) -> list[Choice | None]:
    private = np.append(~graph.public, False)
    surest: list[Choice | None] = [None] * len(graph.faces)
    for number in sorted(numbers, key=lambda each: each.score):
        if private[number.label.face]:
            surest[number.label.face] = number
    return surest
