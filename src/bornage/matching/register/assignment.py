"""Assigns a register's entries to the plots of a sheet, by their labels, their neighbours and their areas.

A plot is a face with the houses that stand in it. A hypothesis gives one number to one plot, or to a few that
touch. No plot and no number may be in two, and belief propagation gives the probability of each hypothesis
under that rule. The sheet is changed only where a likely hypothesis agrees with the register's area.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries
from bornage.inputs.numerals import Numeral
from bornage.inputs.register import RegisterTable
from bornage.matching.numbers.context import CLEAR, UNREGISTERED, Choice
from bornage.matching.numbers.numbering import ChosenReadings, number_faces, read_sheet
from bornage.matching.numbers.odds import NumberOdds, label_odds
from bornage.matching.numbers.parcels import group_faces
from bornage.matching.numbers.series import split_series
from bornage.matching.register.division import divided, halves
from bornage.matching.register.scale import AGREES, MISFITS, AreaScale, ClearParcels, cut_faces, fit_scale
from bornage.ocr import FOUND_SCORE, Reading
from bornage.settings import Settings
from bornage.vectorization import NOTHING, PlacedLabel, SheetGraph

SETTLED = 1.5
"""A clearly numbered parcel whose area is within this many standard deviations is left as it is."""
NO_NUMBER = 0.02
"""The weight of a plot having no number of its own, if the sheet has a free entry for each such plot."""
JOINED = 0.4
"""The odds, against that, of its being a part of one neighbour, across a clear line."""
REPEATED = 0.1
"""The odds that a parcel's number is written in a second plot of it."""
ROADS = 10
"""A face that looks like a road or water is so many times less likely to be a parcel."""
ENCLOSED, EXPECTED = 3, 4
"""An entry with settled numbers this near on both sides is so many times likelier to lie on the sheet."""
LIKELY = 0.7
"""The probability from which a hypothesis is taken."""
MOST_NEIGHBOURS = 6
MOST_NUMBERS = 8
VALUE_REACH = 60
"""An entry is sought on a sheet if it lies this near to one of the sheet's numbers, or if it was read."""
DIVISIONS = 3
"""A face is divided at most so many times over."""


class _Hypothesis(NamedTuple):
    plots: tuple[int, ...]
    entry: int
    odds: float
    """Against its plots having no number."""


def with_register_areas(
    graph: SheetGraph, readings: ChosenReadings, settings: Settings, table: RegisterTable, pixel: float
) -> tuple[SheetGraph, ChosenReadings]:
    """Return a sheet's graph and readings with what the register's areas decide. No line is moved."""
    if not (table.areas and settings.context and readings.numbers["parcel"]):
        return graph, readings
    for turn in range(DIVISIONS + 1):
        clear = ClearParcels.of(graph, number_faces(graph, readings, graph.public), "parcel")
        if not (scale := fit_scale(table, clear, pixel)):
            return graph, readings
        plots = _Plots(graph, readings, settings, scale)
        if turn == DIVISIONS or (taken := plots.with_faint_lines()) is graph:
            break
        graph, readings = taken, read_sheet(taken, settings, table.numbers)
    return graph, plots.assigned()


class _Plots:
    """Holds the plots of a sheet, and the register's entries that no settled parcel has."""

    def __init__(
        self, graph: SheetGraph, readings: ChosenReadings, settings: Settings, scale: AreaScale
    ) -> None:
        self._graph, self._readings, self._scale = graph, readings, scale
        numbering = number_faces(graph, readings, graph.public)
        self._named = numbering.of_face["parcel"]
        apart = [str(face) if each else None for face, each in enumerate(self._named)]
        self._of_face = group_faces(graph, apart, [None] * len(apart)).of_face.copy()
        roads = (self._of_face == NOTHING) & ~graph.public
        first_road = self._of_face.max(initial=NOTHING) + 1
        self._of_face[roads] = first_road + np.arange(roads.sum())
        self._face_areas, count = shapely.area(graph.faces), first_road + roads.sum()
        self._areas = np.bincount(self._of_face + 1, self._face_areas, count + 1)[1:]
        self._is_cut = np.isin(np.arange(count), self._of_face[cut_faces(graph)])
        largest, order = np.zeros(count + 1, int), np.argsort(self._face_areas)
        largest[self._of_face[order]] = order
        self._largest = largest[:-1]
        self._places = shapely.get_coordinates(shapely.point_on_surface(graph.faces[self._largest]))
        self._labels: dict[int, list[PlacedLabel]] = defaultdict(list)
        for series, labels in split_series(graph, settings.red_numbers):
            for label in labels if series == "parcel" else ():
                self._labels[self._plot_of(label)].append(label)
        self._choices: dict[int, list[Choice]] = defaultdict(list)
        for choice in readings.numbers["parcel"]:
            self._choices[self._plot_of(choice.label)].append(choice)

        parcels = numbering.parcels
        self._parcel_of = parcels.of_face[self._largest]
        self._settled = self._settled_parcels(parcels.members)
        self._odds = NumberOdds(list(self._settled.values()), scale.areas.table.numbers)
        self._held = {self._odds.key(each.reading.text) for each in self._settled.values()}
        self._open = np.flatnonzero(~np.isin(self._parcel_of, list(self._settled))).tolist()
        self._entries = self._free_entries()
        self._index = {numeral: index for index, numeral in enumerate(self._entries)}
        self._values = np.array([each.value for each in self._entries], int)
        known = np.sort(self._odds.values)
        below, at, above = (
            np.searchsorted(known, self._values + step) for step in (-ENCLOSED, 0, ENCLOSED + 1)
        )
        self._expected = np.where((below < at) & (at < above), EXPECTED, 1)
        self._listed = scale.areas.of(self._entries)
        unnumbered = sum(not self._choices[plot] for plot in self._open if plot < first_road)
        low, high = np.quantile(self._odds.values, (0, 1)) if self._settled else (0, 0)
        wanted = np.sum((self._values >= low) & (self._values <= high))
        self._no_number = (
            NO_NUMBER
            * np.clip(unnumbered / (wanted + 1), 1, 10)
            * np.where(np.arange(count) < first_road, 1, ROADS)
        )

    def _plot_of(self, label: PlacedLabel) -> int:
        return NOTHING if label.face == NOTHING else int(self._of_face[label.face])

    def _settled_parcels(self, members: list[list[int]]) -> dict[int, Choice]:
        """Return the number of each parcel that is clear and has its area, or of which no area is known."""
        surest = [
            max(filter(None, (self._named[face] for face in own)), key=lambda each: each.score, default=None)
            for own in members
        ]
        clear = {parcel: each for parcel, each in enumerate(surest) if each and each.score >= CLEAR}
        numerals = [each.numeral for each in clear.values()]
        areas = np.array([self._face_areas[members[parcel]].sum() for parcel in clear])
        places = shapely.get_coordinates([each.label.place for each in clear.values()])
        errors = self._scale.errors(areas, places, self._scale.areas.of(numerals))
        claims = Counter(
            each for each, error in zip(numerals, errors, strict=True) if not abs(error) > AGREES
        )

        def is_alone(number: Choice) -> bool:
            return all(each.numeral == number.numeral for each in self._choices[self._plot_of(number.label)])

        return {
            parcel: choice
            for (parcel, choice), error in zip(clear.items(), errors.tolist(), strict=True)
            if claims[choice.numeral] == 1
            and (
                abs(error) <= SETTLED
                or (np.isnan(error) and self._scale.areas.table.rows_of(choice.numeral) and is_alone(choice))
            )
        }

    def _free_entries(self) -> list[Numeral]:
        free = sorted(self._scale.areas.table.numbers - self._held)
        labels = (label for plot in self._open for label in self._labels[plot])
        read = {self._odds.key(reading.text) for label in labels for reading in label.readings}
        values, known = np.array([each.value for each in free], int), np.sort(self._odds.values)
        near = np.searchsorted(known, values + VALUE_REACH, "right") > np.searchsorted(
            known, values - VALUE_REACH
        )
        return [each for each, is_near in zip(free, near.tolist(), strict=True) if is_near or each in read]

    def _weights(self, labels: Sequence[PlacedLabel], place: Floats) -> tuple[Floats, float]:
        """Return each free entry's weight before areas count, and that of a number which is not free."""
        any_number, read = self._odds.support(labels)
        around = self._odds.around(place[None], np.array([NOTHING]))
        support = np.full(len(self._entries), any_number)
        for numeral in read.keys() & self._index.keys():
            support[self._index[numeral]] += read[numeral]
        others = [numeral for numeral in read if numeral not in self._index]
        priors = self._odds.prior(around, np.array([each.value for each in others], int))
        unfree = UNREGISTERED * float(
            priors @ [read[each] * (MISFITS if each in self._held else 1) for each in others]
        )
        return support * self._expected * self._odds.prior(around, self._values), unfree

    def _agrees(self, area: float, place: Floats, entry: int, within: float = AGREES) -> bool:
        return bool(abs(self._scale.errors(np.array(area), place, self._listed[entry])) <= within)

    def with_faint_lines(self) -> SheetGraph:
        """Return the graph with the rejected lines that give a plot its area, or itself if there are none."""
        graph = self._graph
        middles = shapely.line_interpolate_point(graph.rejected, 0.5, normalized=True)
        plots = [plot for plot in self._open if self._labels[plot] and self._entries]
        faces = self._largest[plots]
        read = [
            [self._index[each] for each in self._odds.support(self._labels[plot])[1] if each in self._index]
            for plot in plots
        ]
        best: dict[int, tuple[float, int]] = {}
        for index, line in shapely.STRtree(middles).query(graph.faces[faces], "contains").T.tolist():
            plot, score = plots[index], float(graph.rejected_scores[line])
            errors = self._scale.errors(self._areas[plot], self._places[plot], self._listed[read[index]])
            if not (errors > AGREES).any() or graph.rejected[line].length < 0.15 * self._areas[plot] ** 0.5:
                continue  # it is too large for none of its readings, or the line cuts off a mere corner
            if len(parts := halves(graph.faces[faces[index]], graph.rejected[line])):
                odds = max(score, 0.01) / (1 - score) * self._division_odds(plot, parts)
                best[faces[index]] = max(best.get(faces[index], (0, line)), (odds, line))
        taken = []
        for face, (odds, line) in sorted(best.items()):
            if odds > LIKELY / (1 - LIKELY):
                before, graph = graph, divided(graph, face, graph.rejected[line], graph.rejected_scores[line])
                taken += [] if graph is before else [line]
        if not taken:
            return graph
        return replace(
            graph,
            rejected=np.delete(graph.rejected, taken),
            rejected_scores=np.delete(graph.rejected_scores, taken),
            taken=np.append(graph.taken, graph.rejected[taken]),
        )

    def _division_odds(self, plot: int, parts: Geometries) -> float:
        """Return how much better two parts of a plot's largest face fit the register than the plot does."""
        face, labels, is_cut = self._largest[plot], self._labels[plot], bool(self._is_cut[plot])
        houses = np.flatnonzero((self._of_face == plot) & (np.arange(len(self._of_face)) != face))
        shapes = self._graph.faces[houses]
        in_second = shapely.distance(shapely.centroid(shapes), parts[1]) < shapely.distance(
            shapely.centroid(shapes), parts[0]
        )
        areas = shapely.area(parts) + np.bincount(in_second, self._face_areas[houses], 2)
        second = [
            label for label in labels if label.place.distance(parts[1]) < label.place.distance(parts[0])
        ]
        first, place = [label for label in labels if label not in second], self._places[plot]
        weights, rests, agree = [], [], []
        for own, area in ((labels, self._areas[plot]), (first, areas[0]), (second, areas[1])):
            plain, unfree = self._weights(own, place)
            weights.append(plain * self._scale.odds(np.array(area), place, self._listed, is_cut))
            rests.append(self._no_number[plot] + unfree)
            entry = int(weights[-1].argmax())
            is_read = self._entries[entry] in self._odds.support(own)[1]
            agree.append(is_read and weights[-1][entry] > rests[-1] and self._agrees(area, place, entry))
        whole, one, other = (own.sum() + rest for own, rest in zip(weights, rests, strict=True))
        apart = one * other - weights[1] @ weights[2]  # the two cannot have one number
        return float(apart / whole / self._no_number[plot] ** 0.5) if any(agree[1:]) and not agree[0] else 0.0

    def _contacts(self) -> dict[int, dict[int, float]]:
        """Return, for each open plot, the odds that each of its main open neighbours is a part of it."""
        graph, is_open = self._graph, np.isin(np.arange(len(self._areas) + 1), self._open)
        sides, lengths = np.append(self._of_face, NOTHING)[graph.sides], shapely.length(graph.edges)
        sums: dict[tuple[int, int], Floats] = defaultdict(lambda: np.zeros(2))
        for edge in np.flatnonzero(is_open[sides].all(axis=1) & (sides[:, 0] != sides[:, 1])).tolist():
            for pair in (tuple(sides[edge].tolist()), tuple(sides[edge, ::-1].tolist())):
                sums[pair] += lengths[edge] * np.array([1, 1 - graph.edge_scores[edge]])
        contacts: dict[int, dict[int, float]] = defaultdict(dict)
        for (plot, other), (length, weakness) in sorted(sums.items(), key=lambda each: -each[1][0]):
            share = min(1, length / np.sqrt(min(self._areas[[plot, other]])))
            if (
                len(contacts[plot]) < MOST_NEIGHBOURS
                and self._areas[other] > self._scale.spread * self._areas[plot]
            ):
                contacts[plot][other] = JOINED * share * (1 + 10 * weakness / length) * self._no_number.min()
        return contacts

    def _hypotheses(self) -> Iterator[_Hypothesis]:
        contacts = self._contacts()
        plain = {plot: self._weights(self._labels[plot], self._places[plot]) for plot in self._open}
        read = {plot: self._odds.support(self._labels[plot])[1] for plot in self._open}
        idle = {plot: self._no_number[plot] + unfree for plot, (_, unfree) in plain.items()}
        namesakes = defaultdict(list)
        for plot in self._open:
            namesakes[self._parcel_of[plot]].append(plot)
        for plot in self._open:
            weights, place = plain[plot][0] / idle[plot], self._places[plot]
            alone = weights * self._scale.odds(self._areas[plot], place, self._listed, self._is_cut[plot])
            best = np.argsort(-alone)[:MOST_NUMBERS].tolist()
            yield from (_Hypothesis((plot,), entry, alone[entry]) for entry in best if alone[entry] > 0.01)

            near = contacts[plot]
            groups: list[dict[int, float]] = [{other: odds} for other, odds in near.items()]
            groups += [dict(pair) for pair in combinations(near.items(), 2)]
            groups += [
                {other: odds, beyond: more}
                for other, odds in near.items()
                for beyond, more in contacts[other].items()
                if beyond != plot and beyond not in near and self._choices[plot]
            ]
            tied = (
                [each for each in namesakes[self._parcel_of[plot]] if each != plot]
                if self._choices[plot]
                else []
            )
            groups += [dict.fromkeys(tied, self._no_number.min())] if len(tied) > 2 else []
            if not groups:
                continue
            entries = np.argsort(-weights)[:MOST_NUMBERS]
            areas = self._areas[plot] + np.array([self._areas[list(group)].sum() for group in groups])
            fits = self._scale.odds(areas[:, None], place, self._listed[entries]) * weights[entries]
            for row, column in zip(*np.nonzero(fits > 1), strict=True):
                odds, numeral = fits[row, column], self._entries[entries[column]]
                if any(read[other].get(numeral, 0) > read[plot].get(numeral, 0) for other in groups[row]):
                    continue  # it is counted from that plot
                if numeral not in read[plot] and max(self._areas[list(groups[row])]) > self._areas[plot]:
                    continue
                for other, joined in groups[row].items():
                    odds *= joined * (1 + REPEATED * read[other].get(numeral, 0)) / idle[other]
                if odds > 0.01:
                    yield _Hypothesis((plot, *groups[row]), int(entries[column]), odds)

    def assigned(self) -> ChosenReadings:
        """Return the readings with the numbers and the joins that the areas decide."""
        hypotheses = list(self._hypotheses()) if self._entries else []
        probabilities = marginals(
            np.array([each.odds for each in hypotheses]),
            [(*each.plots, len(self._areas) + each.entry) for each in hypotheses],
        )
        # A plot's number may be sure while it is open which of its neighbours belong to it.
        by_number: dict[tuple[int, int], list[tuple[float, _Hypothesis]]] = defaultdict(list)
        for probability, each in zip(probabilities.tolist(), hypotheses, strict=True):
            by_number[each.plots[0], each.entry].append((probability, each))
        likely: list[tuple[float, _Hypothesis, bool]] = []
        for (plot, entry), own in by_number.items():
            (probability, best), total = max(own), sum(each for each, _ in own)
            place = self._places[plot]
            agrees = self._agrees(self._areas[list(best.plots)].sum(), place, entry)
            joins = probability >= LIKELY and agrees and not self._agrees(self._areas[plot], place, entry, 2)
            if total >= LIKELY:
                likely.append((min(total, 0.99), best if joins else best._replace(plots=(plot,)), agrees))

        held = self._held | {
            self._entries[each.entry] for _, each, agrees in likely if agrees or self._is_read(each)
        }
        decided: dict[int, list[Choice]] = {}
        numbered = set()
        for probability, each, agrees in sorted(likely, reverse=True):
            if each.entry not in numbered and decided.keys().isdisjoint(each.plots):
                numbered.add(each.entry)
                decided |= self._decision(each, probability, held, agrees=agrees)
        for number in self._settled.values():
            written = self._choices[plot := self._plot_of(number.label)]
            decided[plot] = [
                each
                for each in written
                if each.numeral == number.numeral or self._odds.key(each.reading.text) not in held
            ]
        return self._with(decided)

    def _is_read(self, hypothesis: _Hypothesis) -> bool:
        any_number, read = self._odds.support(self._labels[hypothesis.plots[0]])
        return read.get(self._entries[hypothesis.entry], 0) > any_number

    def _decision(
        self, hypothesis: _Hypothesis, probability: float, held: set[Numeral], *, agrees: bool
    ) -> dict[int, list[Choice]]:
        """Return the numbers that a hypothesis gives its plots, or none if the plan speaks against it."""
        numeral, key, main = self._entries[hypothesis.entry], self._odds.key, hypothesis.plots[0]
        is_read = self._is_read(hypothesis)
        rivals = [
            each
            for plot in hypothesis.plots
            for each in self._choices[plot]
            if key(each.reading.text) != numeral
        ]
        # A clear number gives way if another parcel has it by right, or to a reading that has the area.
        firm = [each for each in rivals if each.score >= CLEAR and key(each.reading.text) not in held]
        if any(key(each.reading.text) in self._index or not is_read for each in firm) and not (
            is_read and agrees
        ):
            return {}
        if not agrees and not (
            is_read and all(key(each.reading.text) in held or each.score < CLEAR for each in rivals)
        ):
            return {}
        decided = {}
        for plot in hypothesis.plots:
            own = [each for each in self._choices[plot] if key(each.reading.text) == numeral]
            decided[plot] = own or self._new_choices(plot, numeral, probability, is_main=plot == main)
        return decided

    def _new_choices(self, plot: int, numeral: Numeral, probability: float, *, is_main: bool) -> list[Choice]:
        """Return the label that reads as a number, and an inferred one if none does in the largest face."""
        readings = [
            (label_odds(label) * reading.score, label, reading)
            for label in self._labels[plot]
            for reading in label.readings
            if self._odds.key(reading.text) == numeral
        ]
        face, text, choices = int(self._largest[plot]), self._odds.spelt(numeral), []
        merit, label, reading = max(readings, key=lambda each: each[0], default=(0, None, None))
        if label and reading and merit > 0.01:
            choices, text = (
                [Choice(label, reading, probability, max(label.score, probability), "register")],
                reading.text,
            )
        if not choices or choices[0].label.face != face:
            like, reading = self._readings.numbers["parcel"][0].label, Reading(text, 0.0)
            place = shapely.maximum_inscribed_circle(self._graph.faces[face]).coords[0]
            label = PlacedLabel(shapely.Point(place), face, like.height_px, like.ink, (reading,), 0.0)
            choices.append(
                Choice(label, reading, probability, probability, "inferred" if is_main else "joined")
            )
        return choices

    def _with(self, decided: dict[int, list[Choice]]) -> ChosenReadings:
        """Return the readings in which some plots hold other numbers. Their former ones are no numbers."""
        new = [each for own in decided.values() for each in own]
        kept, used = set(map(id, new)), {each.label.place for each in new}
        old = self._readings.numbers["parcel"]
        staying = [each for each in old if id(each) in kept or self._plot_of(each.label) not in decided]
        known = set(map(id, staying))
        dropped = [
            replace(each, score=each.score / 10, is_number=each.is_number / 10, method="register")
            for each in old
            if id(each) not in known and each.label.score >= FOUND_SCORE
        ]
        return replace(
            self._readings,
            numbers=self._readings.numbers
            | {"parcel": staying + [each for each in new if id(each) not in known]},
            others=[each for each in (*self._readings.others, *dropped) if each.label.place not in used],
        )


def marginals(odds: Floats, needs: Sequence[Sequence[int]], rounds: int = 40) -> Floats:
    """Return the probability of each hypothesis, given its odds and the things that it needs for itself.

    >>> marginals(np.array([8.0, 1.0]), [(0,), (0,)]).round(2).tolist()
    [0.8, 0.1]
    """
    owner = np.repeat(np.arange(len(needs)), [len(each) for each in needs])
    thing, freedom = np.array([each for own in needs for each in own], int), np.zeros(len(owner))
    for _ in range(rounds):
        demand = np.exp((np.log(odds) + np.bincount(owner, freedom, len(odds)))[owner] - freedom)
        others = (np.bincount(thing, demand)[thing] - demand).clip(0)
        freedom = (freedom - np.log1p(others)) / 2
    beliefs = odds * np.exp(np.bincount(owner, freedom, len(odds)))
    return np.asarray(beliefs / (1 + beliefs))
