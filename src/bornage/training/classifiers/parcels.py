"""Fits the classifiers that give each parcel its confidence, and that rank the fixes of an unsure one."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.generator.sampling import Rng
from bornage.generator.texts import CaptionKind
from bornage.ingestion import Sheet
from bornage.inputs.numerals import Numeral, numeral_of, parse_numeral
from bornage.inputs.register import Register, RegisterTable
from bornage.legend import Cover, Ink
from bornage.matching import References, Tracing
from bornage.matching.assembly import Part
from bornage.matching.confidence.assessment import FIXES, PARCELS
from bornage.matching.confidence.features import ParcelTable
from bornage.matching.confidence.fixes import Proposal, Proposer, proposal_features
from bornage.models.card import Card
from bornage.ocr import Reading
from bornage.settings import Settings
from bornage.training.classifiers.boosting import Examples, fit_classifier
from bornage.training.classifiers.map_errors import spoiled
from bornage.training.classifiers.samples import SEED, PlanSample
from bornage.vectorization import SheetGraph, build_graph

log = logging.getLogger(__name__)
RIGHT_IOU = 0.7
"""A parcel's outline is right if it shares this much with the true one, as in the Geneva study."""
MONOTONE = {
    **dict.fromkeys(("score", "found", "read", "margin", "clearance", "prior", "area_fit", "class_score"), 1),
    **dict.fromkeys(("sheet_numbered", "sheet_score", "sheet_sequence", "solidity", "width"), 1),
    **dict.fromkeys(("changed", "inferred", "surprising", "twins", "odd_height", "odd_length", "step"), -1),
    **dict.fromkeys(("rival", "dropped", "unlisted", "weakest_edge", "weakness", "undrawn", "at_margin"), -1),
    **dict.fromkeys(("faint_hook", "scrap", "faint_scrap", "unnumbered_share", "rejected_line"), -1),
    **dict.fromkeys(("loose_line", "unnamed_share", "unnamed_land", "guessed_share", "named_faces"), -1),
    **dict.fromkeys(("road_share", "larger", "smaller", "raggedness"), -1),
    **dict.fromkeys(("sheet_rivals", "sheet_twins", "sheet_weakness", "free_rival", "free_reading"), -1),
}
"""Whatever the plans say, these features may only raise (1) or only lower (-1) a parcel's confidence."""


@dataclass(frozen=True)
class TrueParcels:
    """Holds the truth of a plan: its parcels with their numbers, if any is written, and its roads."""

    shapes: Geometries
    numbers: list[Numeral | None]
    roads: shapely.Geometry
    mapped: shapely.Geometry

    @classmethod
    def of(cls, sample: PlanSample) -> "TrueParcels":
        """Return that of a generated plan, in working pixels."""
        plan = sample.plan
        written = [
            each
            for at, each in enumerate(plan.labels)
            if each.kind == CaptionKind.NUMBER and at not in plan.other_numbers
        ]
        ink = Counter(each.ink == Ink.RED for each in written).most_common(1)
        written = [each for each in written if (each.ink == Ink.RED) == ink[0][0]]
        places = shapely.points(np.reshape([each.extent.centre for each in written], (-1, 2)))
        numbers: list[Numeral | None] = [None] * len(plan.parcels)
        for label, parcel in shapely.STRtree(plan.parcels).query(places, "within").T.tolist():
            numbers[parcel] = numeral_of(written[label].text)
        faces = sample.in_working_px(plan.faces)
        roads = shapely.union_all(faces[plan.covers == Cover.ROAD])
        return cls(sample.in_working_px(plan.parcels), numbers, roads, shapely.union_all(faces))

    @cached_property
    def _by_number(self) -> dict[Numeral | None, list[shapely.Geometry]]:
        shapes = defaultdict(list)
        for shape, numeral in zip(self.shapes, self.numbers, strict=True):
            shapes[numeral].append(shape)
        return shapes

    def placed(self, sheet: Sheet) -> "TrueParcels":
        """Return it on the map."""
        *shapes, roads, mapped = shapely.transform([*self.shapes, self.roads, self.mapped], sheet.to_map)
        return TrueParcels(np.array(shapes, object), self.numbers, roads, mapped)

    def holds(self, parts: Sequence[shapely.Geometry], text: str | None) -> bool:
        """Return whether some polygons together are the parcel of a number."""
        area, numeral = sum(each.area for each in parts), numeral_of(text or "")
        for shape in self._by_number.get(numeral, []):
            if RIGHT_IOU < area / shape.area < 1 / RIGHT_IOU:
                common = shapely.area(shapely.intersection(shape, parts)).sum()
                is_within = (shape & parts[0]).area > parts[0].area / 2  # or any scrap could join any field
                if is_within and common > RIGHT_IOU * (area + shape.area - common):
                    return True
        return False

    def register(self, rng: Rng, *, wrong_share: float, with_areas: bool = True) -> Register:
        """Return a register of the numbered parcels, with a survey's scatter and a share of wrong areas."""
        listed = [at for at, each in enumerate(self.numbers) if each]
        areas = shapely.area(self.shapes[listed]) * np.exp(
            rng.normal(0, rng.between(0.01, 0.06), len(listed))
        )
        areas *= np.exp(rng.normal(0, 0.7, len(listed)) * (rng.random(len(listed)) < wrong_share))
        rows = tuple((f"{each:.0f}",) for each in areas) if with_areas else ()
        return Register(
            {None: RegisterTable(tuple(filter(None, self.numbers)), ("area",) * with_areas, rows)}
        )


TracedPlan = tuple[Sheet, SheetGraph, TrueParcels]


def traced_plans(samples: Iterable[PlanSample]) -> Iterator[TracedPlan]:
    """Yield the graph and the truth of each plan. Every other one has the lines' mistakes added."""
    for number, sample in enumerate(samples):
        truth = TrueParcels.of(sample)
        if any(truth.numbers):
            seen = spoiled(Rng((SEED, number, 5)), sample) if number % 2 else sample
            seen = seen if seen.plan is sample.plan else sample  # lots that stand in for a plan have no truth
            graph = build_graph(seen.maps, seen.labels, lambda seen=seen: seen.symbols, sample.sheet.outline)  # type: ignore[misc]
            yield sample.sheet, graph, truth


def fit_parcels(samples: Iterable[PlanSample], folder: Path, command: str) -> Card:
    """Fit both classifiers, into the sub-folders `parcels` and `fixes`, and return the card of the first."""
    return fit_to_graphs(list(traced_plans(samples)), folder, command)


def fit_to_graphs(plans: Sequence[TracedPlan], folder: Path, command: str) -> Card:
    """Fit them to traced plans, each of which is seen with no register and with one."""
    parcels, fixes = [], []
    for number, (sheet, graph, truth) in enumerate(plans):
        rng, placed = Rng((SEED, number, 6)), truth.placed(sheet)
        graph = _misread(rng, graph)
        for register in (
            Register(),
            truth.register(rng, wrong_share=rng.between(0, 0.15), with_areas=rng.odds(0.8)),
        ):
            table = parcel_table(sheet, graph, register)
            numbered = np.flatnonzero(list(map(bool, table.naming)))
            if not len(numbered):
                continue
            right = np.array(
                [
                    placed.holds([shape], own[0].reading.text if own else None)
                    for shape, own in zip(table.shapes, table.naming, strict=True)
                ]
            )
            # A dense plan counts for more than a sparse one, but not in proportion.
            weight = (len(numbered) + 20) ** -0.5 * (0.5 if register else 1)
            rows = {name: column[numbered] for name, column in table.features.items()}
            parcels.append(Examples(rows, right[numbered].astype(int), np.full(len(numbered), weight)))
            wrong = rng.permutation(np.flatnonzero(~right))[:20].tolist()
            if proposals := [each for parcel in wrong for each in Proposer(table, parcel, None).proposals()]:
                mends = np.array([_mends(placed, table, each) for each in proposals], int)
                fixes.append(Examples(proposal_features(table, proposals), mends, np.ones(len(mends))))
    log.info(
        "%.0f%% of the numbered parcels are right",
        100 * np.concatenate([each.targets for each in parcels]).mean(),
    )
    fit_classifier(
        FIXES,
        ("wrong", "right"),
        fixes,
        folder / FIXES,
        command=command,
        monotone=dict.fromkeys(("fix_fit", "fix_strength", "fix_weight", "fix_free", "fix_beside_number"), 1),
        rounds=120,
        leaves=16,
    )
    return fit_classifier(
        PARCELS,
        ("wrong", "right"),
        parcels,
        folder / PARCELS,
        command=command,
        monotone=MONOTONE,
        rounds=200,
        leaves=8,
    )


def _misread(rng: Rng, graph: SheetGraph) -> SheetGraph:
    """Return the graph with some labels read wrongly and yet clearly, as happens in a strange hand."""
    rate, labels = rng.pick((0, 0, 0.03, 0.1, 0.25)), list(graph.labels)
    for index in np.flatnonzero(rng.random(len(labels)) < rate).tolist():
        true = labels[index].readings[0]
        at, digit = int(rng.integers(len(true.text))), str(rng.integers(10))
        head, tail = true.text[:at], true.text[at + 1 :]
        text = rng.pick((head + digit + tail, head + digit + tail, head + tail, f"1{true.text}"))
        if text != true.text and parse_numeral(text):
            score = 1 - rng.size(0.01, 0.6)
            second = [replace(true, score=(1 - score) * rng.between(0.1, 0.9))] if rng.odds(0.6) else []
            labels[index] = replace(labels[index], readings=(Reading(text, score), *second))
    return replace(graph, labels=tuple(labels))


def parcel_table(sheet: Sheet, graph: SheetGraph, register: Register) -> ParcelTable:
    """Return the parcels of one traced sheet, as matching judges them."""
    placed = Tracing.of(sheet, graph, Settings(), References(register), "").placed(sheet)
    evidence = placed.evidence(register.table(None))
    return ParcelTable(Part.of_sheet(sheet, placed.graph, evidence.numbering), lambda _: evidence)


def _mends(truth: TrueParcels, table: ParcelTable, proposal: Proposal) -> bool:
    shape = table.shapes[proposal.parcel]
    if proposal.kind == "road":
        return bool((shape & truth.roads).area > 0.7 * shape.area)
    if proposal.kind == "remove":
        return bool((shape & truth.mapped).area < 0.3 * shape.area)
    return any(truth.holds(each.parts, each.number) for each in proposal.outcomes if each.number)
