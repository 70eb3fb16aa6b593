"""Lists the plots of a sheet, and the register's entries that they may have.

A plot is a face with the houses that stand in it.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.inputs.numerals import Numeral
from bornage.matching.numbers.context import CLEAR, UNREGISTERED, Choice
from bornage.matching.numbers.numbering import ChosenReadings, number_faces
from bornage.matching.numbers.odds import NumberOdds
from bornage.matching.numbers.parcels import group_faces
from bornage.matching.numbers.series import split_series
from bornage.matching.register.scale import AGREES, MISFITS, AreaScale, cut_faces
from bornage.settings import Settings
from bornage.vectorization import NOTHING, PlacedLabel, SheetGraph

SETTLED = 1.5
"""A clearly numbered parcel whose area is within this many standard deviations is left as it is."""
NO_NUMBER = 0.02
"""The weight of a plot having no number of its own, if the sheet has a free entry for each such plot."""
ROADS = 10
"""A face that looks like a road or water is so many times less likely to be a parcel."""
ENCLOSED, EXPECTED = 3, 4
"""An entry with settled numbers this near on both sides is so many times likelier to lie on the sheet."""
VALUE_REACH = 60
"""An entry is sought on a sheet if it lies this near to one of the sheet's numbers, or if it was read."""
LIKELY = 0.7
"""The probability from which a hypothesis is taken."""


class Plots:
    """Holds the plots of a sheet, and the register's entries that no settled parcel has."""

    def __init__(
        self, graph: SheetGraph, readings: ChosenReadings, settings: Settings, scale: AreaScale
    ) -> None:
        self.graph, self.readings, self.scale = graph, readings, scale
        numbering = number_faces(graph, readings, graph.public)
        self._named = numbering.of_face["parcel"]
        apart = [str(face) if each else None for face, each in enumerate(self._named)]
        self.of_face = group_faces(graph, apart, [None] * len(apart)).of_face.copy()
        roads = (self.of_face == NOTHING) & ~graph.public
        first_road = self.of_face.max(initial=NOTHING) + 1
        self.of_face[roads] = first_road + np.arange(roads.sum())
        self.face_areas, count = shapely.area(graph.faces), first_road + roads.sum()
        self.areas = np.bincount(self.of_face + 1, self.face_areas, count + 1)[1:]
        self.is_cut = np.isin(np.arange(count), self.of_face[cut_faces(graph)])
        largest, order = np.zeros(count + 1, int), np.argsort(self.face_areas)
        largest[self.of_face[order]] = order
        self.largest = largest[:-1]
        self.places = shapely.get_coordinates(shapely.point_on_surface(graph.faces[self.largest]))
        self.labels: dict[int, list[PlacedLabel]] = defaultdict(list)
        for series, labels in split_series(graph, settings.red_numbers):
            for label in labels if series == "parcel" else ():
                self.labels[self.plot_of(label)].append(label)
        self.choices: dict[int, list[Choice]] = defaultdict(list)
        for choice in readings.numbers["parcel"]:
            self.choices[self.plot_of(choice.label)].append(choice)

        parcels = numbering.parcels
        self.parcel_of = parcels.of_face[self.largest]
        self.settled = self._settled_parcels(parcels.members)
        self.odds = NumberOdds(list(self.settled.values()), scale.areas.table.numbers)
        self.as_read = NumberOdds([each for each in self._named if each and each.score >= CLEAR], frozenset())
        """The sequence of all clear numbers, while `odds` goes by those that the areas bear out."""
        self.held = {self.odds.key(each.reading.text) for each in self.settled.values()}
        self.open = np.flatnonzero(~np.isin(self.parcel_of, list(self.settled))).tolist()
        self.entries = self._free_entries()
        self.index = {numeral: index for index, numeral in enumerate(self.entries)}
        self._values = np.array([each.value for each in self.entries], int)
        known = np.sort(self.odds.values)
        below, at, above = (
            np.searchsorted(known, self._values + step) for step in (-ENCLOSED, 0, ENCLOSED + 1)
        )
        self._expected = np.where((below < at) & (at < above), EXPECTED, 1)
        self.listed = scale.areas.of(self.entries)
        unnumbered = sum(not self.choices[plot] for plot in self.open if plot < first_road)
        low, high = np.quantile(self.odds.values, (0, 1)) if self.settled else (0, 0)
        wanted = np.sum((self._values >= low) & (self._values <= high))
        self.no_number = (
            NO_NUMBER
            * np.clip(unnumbered / (wanted + 1), 1, 10)
            * np.where(np.arange(count) < first_road, 1, ROADS)
        )

    def plot_of(self, label: PlacedLabel) -> int:
        """Return the plot that a label lies in, or `NOTHING`."""
        return NOTHING if label.face == NOTHING else int(self.of_face[label.face])

    def _settled_parcels(self, members: list[list[int]]) -> dict[int, Choice]:
        """Return the number of each parcel that is clear and has its area, or of which no area is known."""
        surest = [
            max(filter(None, (self._named[face] for face in own)), key=lambda each: each.score, default=None)
            for own in members
        ]
        clear = {parcel: each for parcel, each in enumerate(surest) if each and each.score >= CLEAR}
        numerals = [each.numeral for each in clear.values()]
        areas = np.array([self.face_areas[members[parcel]].sum() for parcel in clear])
        places = shapely.get_coordinates([each.label.place for each in clear.values()])
        errors = self.scale.errors(areas, places, self.scale.areas.of(numerals))
        claims = Counter(
            each for each, error in zip(numerals, errors, strict=True) if not abs(error) > AGREES
        )

        def is_alone(number: Choice) -> bool:
            return all(each.numeral == number.numeral for each in self.choices[self.plot_of(number.label)])

        return {
            parcel: choice
            for (parcel, choice), error in zip(clear.items(), errors.tolist(), strict=True)
            if claims[choice.numeral] == 1
            and (
                abs(error) <= SETTLED
                or (np.isnan(error) and self.scale.areas.table.rows_of(choice.numeral) and is_alone(choice))
            )
        }

    def _free_entries(self) -> list[Numeral]:
        free = sorted(self.scale.areas.table.numbers - self.held)
        labels = (label for plot in self.open for label in self.labels[plot])
        read = {self.odds.key(reading.text) for label in labels for reading in label.readings}
        values, known = np.array([each.value for each in free], int), np.sort(self.odds.values)
        near = np.searchsorted(known, values + VALUE_REACH, "right") > np.searchsorted(
            known, values - VALUE_REACH
        )
        return [each for each, is_near in zip(free, near.tolist(), strict=True) if is_near or each in read]

    def weights(self, labels: Sequence[PlacedLabel], place: Floats) -> tuple[Floats, float]:
        """Return each free entry's weight before areas count, and that of a number which is not free."""
        any_number, read = self.odds.support(labels)
        around = self.odds.around(place[None], np.array([NOTHING]))
        support = np.full(len(self.entries), any_number)
        for numeral in read.keys() & self.index.keys():
            support[self.index[numeral]] += read[numeral]
        others = [numeral for numeral in read if numeral not in self.index]
        priors = self.odds.prior(around, np.array([each.value for each in others], int))
        unfree = UNREGISTERED * float(
            priors @ [read[each] * (MISFITS if each in self.held else 1) for each in others]
        )
        return support * self._expected * self.odds.prior(around, self._values), unfree

    def agrees(self, area: float, place: Floats, entry: int, within: float = AGREES) -> bool:
        """Return whether an area is that of a free entry, `within` so many standard deviations."""
        return bool(abs(self.scale.errors(np.array(area), place, self.listed[entry])) <= within)
