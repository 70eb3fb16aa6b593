"""Assigns a register's entries to the plots of a sheet, by their labels, their neighbours and their areas.

A hypothesis gives one number to one plot, or to a few that touch. No plot and no number may be in two, and
belief propagation gives the probability of each hypothesis under that rule. The sheet is changed only where
a likely hypothesis agrees with the register's area.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.inputs.numerals import Numeral
from bornage.inputs.register import RegisterTable
from bornage.matching.numbers.context import CLEAR, Choice
from bornage.matching.numbers.numbering import ChosenReadings, number_faces, read_sheet
from bornage.matching.numbers.odds import label_odds
from bornage.matching.register.division import with_faint_lines
from bornage.matching.register.plots import LIKELY, Plots
from bornage.matching.register.scale import ClearParcels, fit_scale
from bornage.ocr import FOUND_SCORE, Reading
from bornage.settings import Settings
from bornage.vectorization import NOTHING, PlacedLabel, SheetGraph

JOINED = 0.4
"""The odds, against that, of its being a part of one neighbour, across a clear line."""
REPEATED = 0.1
"""The odds that a parcel's number is written in a second plot of it."""
MOST_NEIGHBOURS = 6
MOST_NUMBERS = 8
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
        plots = Plots(graph, readings, settings, scale)
        if turn == DIVISIONS or (taken := with_faint_lines(plots)) is graph:
            break
        graph, readings = taken, read_sheet(taken, settings, table.numbers)
    return graph, _assigned(plots)


def _contacts(plots: Plots) -> dict[int, dict[int, float]]:
    """Return, for each open plot, the odds that each of its main open neighbours is a part of it."""
    graph, is_open = plots.graph, np.isin(np.arange(len(plots.areas) + 1), plots.open)
    sides, lengths = np.append(plots.of_face, NOTHING)[graph.sides], shapely.length(graph.edges)
    sums: dict[tuple[int, int], Floats] = defaultdict(lambda: np.zeros(2))
    for edge in np.flatnonzero(is_open[sides].all(axis=1) & (sides[:, 0] != sides[:, 1])).tolist():
        for pair in (tuple(sides[edge].tolist()), tuple(sides[edge, ::-1].tolist())):
            sums[pair] += lengths[edge] * np.array([1, 1 - graph.edge_scores[edge]])
    contacts: dict[int, dict[int, float]] = defaultdict(dict)
    for (plot, other), (length, weakness) in sorted(sums.items(), key=lambda each: -each[1][0]):
        share = min(1, length / np.sqrt(min(plots.areas[[plot, other]])))
        if (
            len(contacts[plot]) < MOST_NEIGHBOURS
            and plots.areas[other] > plots.scale.spread * plots.areas[plot]
        ):
            contacts[plot][other] = JOINED * share * (1 + 10 * weakness / length) * plots.no_number.min()
    return contacts


def _hypotheses(plots: Plots) -> Iterator[_Hypothesis]:
    contacts = _contacts(plots)
    plain = {plot: plots.weights(plots.labels[plot], plots.places[plot]) for plot in plots.open}
    read = {plot: plots.odds.support(plots.labels[plot])[1] for plot in plots.open}
    idle = {plot: plots.no_number[plot] + unfree for plot, (_, unfree) in plain.items()}
    namesakes = defaultdict(list)
    for plot in plots.open:
        namesakes[plots.parcel_of[plot]].append(plot)
    for plot in plots.open:
        weights, place = plain[plot][0] / idle[plot], plots.places[plot]
        alone = weights * plots.scale.odds(plots.areas[plot], place, plots.listed, plots.is_cut[plot])
        best = np.argsort(-alone)[:MOST_NUMBERS].tolist()
        yield from (_Hypothesis((plot,), entry, alone[entry]) for entry in best if alone[entry] > 0.01)

        near = contacts[plot]
        groups: list[dict[int, float]] = [{other: odds} for other, odds in near.items()]
        groups += [dict(pair) for pair in combinations(near.items(), 2)]
        groups += [
            {other: odds, beyond: more}
            for other, odds in near.items()
            for beyond, more in contacts[other].items()
            if beyond != plot and beyond not in near and plots.choices[plot]
        ]
        tied = (
            [each for each in namesakes[plots.parcel_of[plot]] if each != plot] if plots.choices[plot] else []
        )
        groups += [dict.fromkeys(tied, plots.no_number.min())] if len(tied) > 2 else []
        if not groups:
            continue
        entries = np.argsort(-weights)[:MOST_NUMBERS]
        areas = plots.areas[plot] + np.array([plots.areas[list(group)].sum() for group in groups])
        fits = plots.scale.odds(areas[:, None], place, plots.listed[entries]) * weights[entries]
        for row, column in zip(*np.nonzero(fits > 1), strict=True):
            odds, numeral = fits[row, column], plots.entries[entries[column]]
            if any(read[other].get(numeral, 0) > read[plot].get(numeral, 0) for other in groups[row]):
                continue  # it is counted from that plot
            if numeral not in read[plot] and max(plots.areas[list(groups[row])]) > plots.areas[plot]:
                continue
            for other, joined in groups[row].items():
                odds *= joined * (1 + REPEATED * read[other].get(numeral, 0)) / idle[other]
            if odds > 0.01:
                yield _Hypothesis((plot, *groups[row]), int(entries[column]), odds)


def _assigned(plots: Plots) -> ChosenReadings:
    """Return the readings with the numbers and the joins that the areas decide."""
    hypotheses = list(_hypotheses(plots)) if plots.entries else []
    probabilities = marginals(
        np.array([each.odds for each in hypotheses]),
        [(*each.plots, len(plots.areas) + each.entry) for each in hypotheses],
    )
    # A plot's number may be sure while it is open which of its neighbours belong to it.
    by_number: dict[tuple[int, int], list[tuple[float, _Hypothesis]]] = defaultdict(list)
    for probability, each in zip(probabilities.tolist(), hypotheses, strict=True):
        by_number[each.plots[0], each.entry].append((probability, each))
    likely: list[tuple[float, _Hypothesis, bool]] = []
    for (plot, entry), own in by_number.items():
        (probability, best), total = max(own), sum(each for each, _ in own)
        place = plots.places[plot]
        agrees = plots.agrees(plots.areas[list(best.plots)].sum(), place, entry)
        joins = probability >= LIKELY and agrees and not plots.agrees(plots.areas[plot], place, entry, 2)
        if total >= LIKELY:
            likely.append((min(total, 0.99), best if joins else best._replace(plots=(plot,)), agrees))

    held = plots.held | {
        plots.entries[each.entry] for _, each, agrees in likely if agrees or _is_read(plots, each)
    }
    decided: dict[int, list[Choice]] = {}
    numbered = set()
    for probability, each, agrees in sorted(likely, reverse=True):
        if each.entry not in numbered and decided.keys().isdisjoint(each.plots):
            numbered.add(each.entry)
            decided |= _decision(plots, each, probability, held, agrees=agrees)
    for number in plots.settled.values():
        written = plots.choices[plot := plots.plot_of(number.label)]
        decided[plot] = [
            each
            for each in written
            if each.numeral == number.numeral or plots.odds.key(each.reading.text) not in held
        ]
    return _with(plots, decided)


def _is_read(plots: Plots, hypothesis: _Hypothesis) -> bool:
    any_number, read = plots.odds.support(plots.labels[hypothesis.plots[0]])
    return read.get(plots.entries[hypothesis.entry], 0) > any_number


def _decision(
    plots: Plots, hypothesis: _Hypothesis, probability: float, held: set[Numeral], *, agrees: bool
) -> dict[int, list[Choice]]:
    """Return the numbers that a hypothesis gives its plots, or none if the plan speaks against it."""
    numeral, key, main = plots.entries[hypothesis.entry], plots.odds.key, hypothesis.plots[0]
    is_read = _is_read(plots, hypothesis)
    rivals = [
        each for plot in hypothesis.plots for each in plots.choices[plot] if key(each.reading.text) != numeral
    ]
    # A clear number gives way to a reading that has the area, or if it is out of sequence and another's.
    clear = [each for each in rivals if each.score >= CLEAR]
    firm = [each for each in clear if key(each.reading.text) not in held or plots.as_read.continues(each)]
    if any(plots.plot_of(each.label) != main and each.reading.score >= CLEAR for each in firm):
        return {}
    if any(key(each.reading.text) in plots.index or not is_read for each in firm) and not (
        is_read and agrees
    ):
        return {}
    if not agrees and not (
        is_read and all(key(each.reading.text) in held or each.score < CLEAR for each in rivals)
    ):
        return {}
    decided = {}
    for plot in hypothesis.plots:
        own = [each for each in plots.choices[plot] if key(each.reading.text) == numeral]
        decided[plot] = own or _new_choices(plots, plot, numeral, probability, is_main=plot == main)
    return decided


def _new_choices(
    plots: Plots, plot: int, numeral: Numeral, probability: float, *, is_main: bool
) -> list[Choice]:
    """Return the label that reads as a number, and an inferred one if none does in the largest face."""
    readings = [
        (label_odds(label) * reading.score, label, reading)
        for label in plots.labels[plot]
        for reading in label.readings
        if plots.odds.key(reading.text) == numeral
    ]
    face, text, choices = int(plots.largest[plot]), plots.odds.spelt(numeral), []
    merit, label, reading = max(readings, key=lambda each: each[0], default=(0, None, None))
    if label and reading and merit > 0.01:
        choices, text = (
            [Choice(label, reading, probability, max(label.score, probability), "register")],
            reading.text,
        )
    if not choices or choices[0].label.face != face:
        like, reading = plots.readings.numbers["parcel"][0].label, Reading(text, 0.0)
        place = shapely.maximum_inscribed_circle(plots.graph.faces[face]).coords[0]
        label = PlacedLabel(shapely.Point(place), face, like.height_px, like.ink, (reading,), 0.0)
        choices.append(Choice(label, reading, probability, probability, "inferred" if is_main else "joined"))
    return choices


def _with(plots: Plots, decided: dict[int, list[Choice]]) -> ChosenReadings:
    """Return the readings in which some plots hold other numbers. Their former ones are no numbers."""
    new = [each for own in decided.values() for each in own]
    kept, used = set(map(id, new)), {each.label.place for each in new}
    old = plots.readings.numbers["parcel"]
    staying = [each for each in old if id(each) in kept or plots.plot_of(each.label) not in decided]
    known = set(map(id, staying))
    dropped = [
        replace(each, score=each.score / 10, is_number=each.is_number / 10, method="register")
        for each in old
        if id(each) not in known and each.label.score >= FOUND_SCORE
    ]
    return replace(
        plots.readings,
        numbers=plots.readings.numbers
        | {"parcel": staying + [each for each in new if id(each) not in known]},
        others=[each for each in (*plots.readings.others, *dropped) if each.label.place not in used],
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
