"""Fits the classifiers that give each parcel its confidence, and that rank the fixes of an unsure one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bornage.arrays import Mask
from bornage.errors import SettingsError
from bornage.generator.sampling import Rng
from bornage.ingestion import Sheet
from bornage.inputs.register import Register
from bornage.matching import References, Tracing
from bornage.matching.assembly import Part
from bornage.matching.confidence.assessment import OUTLINES, PARCELS
from bornage.matching.confidence.features import ParcelTable
from bornage.matching.confidence.fixes import FIXES, proposed_fixes
from bornage.matching.confidence.proposals import Proposal, proposal_features
from bornage.models.card import Card
from bornage.settings import Settings
from bornage.training.classifiers.boosting import Examples, fit_classifier
from bornage.training.classifiers.map_errors import spoiled
from bornage.training.classifiers.samples import SEED, PlanSample
from bornage.training.classifiers.true_parcels import TrueParcels, renumbered
from bornage.vectorization import SheetGraph, build_graph

HANDS = 2
"""Each plan is also seen with so many other numberings."""
MOST_WRONG = 24
"""The fixes of so many wrong parcels of a plan are learnt."""
USUAL_RIGHT = 0.8
"""A plan counts for less if fewer of its parcels are right, since it is then worse than real sheets."""
NUMBER_FEATURES = {
    **dict.fromkeys(("score", "found", "read", "margin", "clearance", "prior", "area_fit", "width"), 1),
    **dict.fromkeys(("changed", "inferred", "surprising", "twins", "odd_height", "odd_length", "step"), -1),
    **dict.fromkeys(("free_reading", "better_reading", "claim", "gap", "rival", "dropped", "unlisted"), -1),
    **dict.fromkeys(("rejected_line", "loose_line", "unnamed_share", "unnamed_land", "named_faces"), -1),
    **dict.fromkeys(("short_run", "larger", "raggedness", "sheet_rivals", "sheet_twins"), -1),
    **dict.fromkeys(("solidity", "sheet_score", "sheet_density"), 1),
}
OUTLINE_FEATURES = {
    **dict.fromkeys(("clearance", "area_fit", "class_score", "sheet_numbered", "solidity", "width"), 1),
    **dict.fromkeys(("weakest_edge", "weakness", "undrawn", "at_margin", "faint_hook", "scrap"), -1),
    **dict.fromkeys(("faint_scrap", "unnumbered_share", "rejected_line", "loose_line", "unnamed_share"), -1),
    **dict.fromkeys(("unnamed_land", "guessed_share", "road_share", "larger", "smaller", "raggedness"), -1),
    "sheet_weakness": -1,
    "built_share": 0,
}
"""Whatever the plans say, each feature may only raise (1) or only lower (-1) a parcel's confidence."""
RISING_FIX_FEATURES = ("fit", "strength", "weight", "free", "beside_number", "gap", "alike")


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


class PlanExamples(NamedTuple):
    """Holds the examples that one numbering of a plan gives to each classifier."""

    numbers: Examples
    outlines: Examples
    fixes: Examples


def fit_parcels(samples: Iterable[PlanSample], folder: Path, command: str) -> Card:
    """Fit the classifiers `parcels`, `outlines` and `fixes` into sub-folders, and return the first's card."""
    plans = enumerate(traced_plans(samples))
    examples = [each for number, plan in plans for each in plan_examples(Rng((SEED, number, 6)), plan)]
    return fit_to_examples(examples, folder, command)


def plan_examples(rng: Rng, plan: TracedPlan) -> Iterator[PlanExamples]:
    """Yield the examples of a plan as it was read, and then in other hands. Some come with a register."""
    sheet = plan[0]
    for turn in range(1 + HANDS):
        graph, truth = renumbered(rng, *plan[1:]) if turn else plan[1:]
        register = Register()
        if rng.odds(0.25):
            register = truth.register(rng, wrong_share=rng.between(0, 0.15), with_areas=rng.odds(0.8))
        table = parcel_table(sheet, graph, register)
        if any(table.naming):
            yield _examples(rng, table, truth.placed(sheet))


def _examples(rng: Rng, table: ParcelTable, truth: TrueParcels) -> PlanExamples:
    texts = [own[0].reading.text if own else None for own in table.naming]
    numbered, pairs = np.array(list(map(bool, texts))), list(zip(table.shapes, texts, strict=True))
    named = np.array([bool(text) and truth.names([shape], text) for shape, text in pairs])
    right = named & [bool(text) and truth.holds([shape], text) for shape, text in pairs]

    def rows(chosen: Mask, targets: Mask) -> Examples:
        # A dense plan counts for more than a sparse one, but not in proportion.
        share = targets[chosen].sum() / (chosen.sum() + 1)
        weight = (chosen.sum() + 20) ** -0.5 * min(share / USUAL_RIGHT + 0.01, 1) ** 4
        features = {name: column[chosen] for name, column in table.features.items()}
        return Examples(features, targets[chosen].astype(int), np.full(chosen.sum(), weight))

    # Most wrong parcels are scraps or lack one, and would crowd out the others.
    misnamed = ~named & (numbered | (np.maximum(table.features["gap"], table.features["claim"]) > 0.1))
    wrong = [
        parcel
        for own, most in ((misnamed, MOST_WRONG), (~right & ~misnamed, MOST_WRONG // 3))
        for parcel in rng.permutation(np.flatnonzero(own))[:most].tolist()
    ]
    proposals = proposed_fixes(table, wrong)
    mends = np.array([_mends(truth, table, each, is_named=named[each.parcel]) for each in proposals], int)
    fixes = Examples(proposal_features(table, proposals), mends, np.ones(len(mends)))
    return PlanExamples(rows(numbered, named), rows(named, right), fixes)


def fit_to_examples(examples: Sequence[PlanExamples], folder: Path, command: str) -> Card:
    """Fit the three classifiers to what `plan_examples` gave."""
    if not examples:
        raise SettingsError("no number was read on these plans: give more --plans")

    def fit(task: str, own: Iterable[Examples], monotone: Mapping[str, int], leaves: int) -> Card:
        tables = [each._replace(features={name: each.features[name] for name in monotone}) for each in own]
        classes = ("wrong", "right")
        return fit_classifier(
            task,
            classes,
            tables,
            folder / task,
            command=command,
            monotone=monotone,
            rounds=200,
            leaves=leaves,
        )

    numbers, outlines, fixes = zip(*examples, strict=True)
    rising = {
        name: int(name.removeprefix("fix_") in RISING_FIX_FEATURES and name.startswith("fix_"))
        for name in fixes[0].features
    }
    fit(FIXES, fixes, rising, 16)
    fit(OUTLINES, outlines, OUTLINE_FEATURES, 6)
    return fit(PARCELS, numbers, NUMBER_FEATURES, 8)


def parcel_table(sheet: Sheet, graph: SheetGraph, register: Register) -> ParcelTable:
    """Return the parcels of one traced sheet, as matching judges them."""
    placed = Tracing.of(sheet, graph, Settings(), References(register), "").placed(sheet)
    evidence = placed.evidence(register.table(None))
    return ParcelTable(Part.of_sheet(sheet, placed.graph, evidence.numbering), lambda _: evidence)


def _mends(truth: TrueParcels, table: ParcelTable, proposal: Proposal, *, is_named: bool) -> bool:
    shape = table.shapes[proposal.parcel]
    if proposal.kind == "road":
        return bool((shape & truth.roads).area > 0.7 * shape.area)
    if proposal.kind == "remove":
        return bool((shape & truth.mapped).area < 0.3 * shape.area)
    numbered = [each for each in proposal.outcomes if each.number]
    if not all(truth.names(each.parts, each.number) for each in numbered):
        return False
    # A right number is worth having, even if the outline needs more. Any other fix must finish an outline.
    is_renumbered = proposal.kind in ("number", "part") and not is_named
    return is_renumbered or any(truth.holds(each.parts, each.number) for each in numbered)
