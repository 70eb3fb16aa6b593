"""Gives finished parcels their confidence and the register's verdict, and each unsure one a review item."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely

from bornage.arrays import Floats, Mask
from bornage.ingestion import Sheet
from bornage.layers import Fix, Layers, with_free_names
from bornage.layers.quality import SURE
from bornage.matching.assembly import Part, assemble
from bornage.matching.confidence.evidence import SheetEvidence
from bornage.matching.confidence.features import NO_SCRAPS, SURE_NUMBER, ParcelTable
from bornage.matching.confidence.fixes import Kind, Proposal, Proposer, proposal_features
from bornage.matching.register.scale import AGREES
from bornage.matching.review import ParcelItem
from bornage.models.classifier import load_classifier
from bornage.vectorization import NOTHING, ReviewItem

PARCELS, FIXES = "parcels", "fixes"
"""The tasks of the two classifiers."""
REASONS: Mapping[Kind, str] = {
    "number": "doubtful_reading",
    "divide": "faint_line",
    "extend": "loose_line",
    "join": "faint_boundary",
    "give": "guessed_parcel",
    "take": "guessed_parcel",
}
"""The reason of an item that has no plainer one, by its likeliest fix."""
PARCEL_REASONS = frozenset(
    {
        *REASONS.values(),
        "unnumbered_parcel",
        "two_numbers",
        "area_mismatch",
        "unexpected_number",
        "odd_size",
        "doubtful_parcel",
    }
)
"""A parcel has at most one item of these."""
OF_LINES = ("loose_line", "faint_line", "faint_boundary", "closed_gap")
WORTH_A_LOOK = 0.75
"""A parcel gets an item if its confidence is lower."""
CUT_STAKE = 0.2
"""What a piece counts for if the sheet's edge cuts it, so that its number may lie beyond."""
DOUBTFUL_OUTLINE = 0.5
"""On a sheet with no numbers, a parcel gets an item if its outline alone is less sure."""
LARGE_GUESS = 0.3
"""A parcel always gets an item if this share of it could as well be a neighbour's."""
LIKELY_FIX = 0.02
MOST_FIXES = 3
TWO_PARCELS = 0.8
"""The least chance that a face is two parcels, if a clear second number in it is found nowhere else."""
SUSPECT_SIZE = 100
"""A parcel that is so many times larger than its neighbours has half the confidence."""
ODD_SIZE = 20
"""A parcel that is so many times larger than its neighbours is told as such."""


def assessed(
    part: Part, evidence_of: Callable[[str], SheetEvidence], *, is_edited: bool = False
) -> tuple[Layers, list[tuple[Sheet, ReviewItem]]]:
    """Return the layers of a part, and its review items. `evidence_of` takes the name of a sheet."""
    table = ParcelTable(part, evidence_of)
    home = part.home if part.home.georeference.is_placed or not len(part.sheets) else None
    areas_m2 = None if home else evidence_of(part.sheets[0][0].name).areas_m2(part.graph.faces)
    if not table.count:
        return assemble(part, areas_m2), part.review_items
    is_numbered = np.array(list(map(bool, table.naming)))
    judged = _judged(table.features)
    confidence = np.where(is_numbered, judged, 0)
    verdicts = _register_verdicts(table)
    layers = assemble(part, areas_m2, confidence=confidence, **verdicts)
    if len((columns := _register_columns(table)).columns):
        parcels = layers["parcels"]
        layers["parcels"] = parcels.assign(**columns)[[*parcels.columns[:-1], *columns, "geometry"]]

    stakes = _stakes(table, is_numbered, judged)
    stakes[np.isin(verdicts["register_check"], ("differs", "unlisted"))] = 1
    renamed = _numbers_at(part) if is_edited else None
    fixes = _likely_fixes(table, np.flatnonzero(stakes).tolist(), renamed)
    chances = np.where(
        [each.has_numbers for each in np.array(table.sheets)[table.sheet]], 1 - confidence, 1 - judged
    )
    items: list[tuple[Sheet, ReviewItem]] = [
        (
            part.sheets[table.parcels.members[parcel][0]][0],
            _item(table, parcel, own, chances.item(parcel), stakes.item(parcel)),
        )
        for parcel, own in fixes.items()
    ]
    return layers, [*items, *part.review_items]


def traced_items(items: Iterable[tuple[Sheet, ReviewItem]]) -> list[tuple[Sheet, ReviewItem]]:
    """Return a tracing's items without those about single lines, which earlier releases raised."""
    return [(sheet, item) for sheet, item in items if item.reason not in OF_LINES]


def _judged(features: Mapping[str, Floats], assumed: Mapping[str, float] | None = None) -> Floats:
    """Return the probability that each parcel is right, with some features assumed to have other values."""
    count = len(features["score"])
    columns = {**features, **{name: np.full(count, value) for name, value in (assumed or {}).items()}}
    learned = load_classifier(PARCELS)({name: each.round(4) for name, each in columns.items()})[:, 1]
    # Trees cannot go beyond what they have seen, and generated plans hold few giants and few joined parcels.
    learned = np.minimum(learned, 1 - TWO_PARCELS * columns["free_rival"])
    return np.asarray(learned / (1 + (np.exp(columns["larger"]) / SUSPECT_SIZE) ** 2)).round(3)


def _stakes(table: ParcelTable, is_numbered: Mask, judged: Floats) -> Floats:
    """Return how many parcels an error in each would spoil, or 0 if it is not worth an item."""
    has_numbers = np.array([each.has_numbers for each in table.sheets])[table.sheet]
    size = table.areas / np.array([each.usual_area for each in table.sheets])[table.sheet]
    least = np.array([each.least_piece / each.usual_area for each in table.sheets])[table.sheet]
    size *= np.where(table.is_open, CUT_STAKE, 1)
    is_worth = np.where(
        is_numbered,
        # If all that speaks against a parcel is an unnumbered neighbour, that one's item is enough.
        _judged(table.features, NO_SCRAPS) < WORTH_A_LOOK,
        (size > least) | np.array(list(map(bool, table.dropped))),
    )
    if not has_numbers.all():
        outline = _judged(table.features, {**SURE_NUMBER, **NO_SCRAPS, "sheet_numbered": 1})
        lines = np.maximum(table.features["rejected_line"], table.features["weakest_edge"])
        is_worth &= is_numbered | has_numbers | ((outline < DOUBTFUL_OUTLINE) & (lines > 0.25))
    is_worth |= (table.features["rival"] >= SURE) | (table.features["guessed_share"] > LARGE_GUESS)
    held = [len({each.numeral for each in own}) for own in table.rivals]
    return np.where(is_worth, np.where(is_numbered, np.add(held, 1), size.clip(max=1)), 0)


def _register_verdicts(table: ParcelTable) -> dict[str, Any]:
    listed_m2, errors = np.full(table.count, np.nan), table.area_errors
    has_register = np.zeros(table.count, bool)
    for evidence, own in table.by_sheet():
        numerals = [table.numerals[parcel] for parcel in own.tolist()]
        listed_m2[own] = evidence.listed_areas_m2(numerals, table.areas[own], table.places[own])
        has_register[own] = [bool(evidence.table and each) for each in numerals]
    check = np.select(
        [table.is_unlisted, np.isnan(errors), np.abs(errors) <= AGREES],
        ["unlisted", "listed", "agrees"],
        "differs",
    )
    decided = []
    for parcel, naming in enumerate(table.naming):
        methods = {each.method for each in naming}
        parts = {
            "number": bool(methods & {"register", "inferred"}) and not methods & {"read", "context"},
            "outline": "joined" in methods or parcel in table.taken.of_parcel,
        }
        decided.append(", ".join(name for name, holds in parts.items() if holds) or None)
    return {
        "register_area_m2": listed_m2.round(2),
        "register_check": np.where(has_register, check.astype(object), None),  # type: ignore[call-overload]
        "register_decided": decided,
    }


def _register_columns(table: ParcelTable) -> pd.DataFrame:
    """Return the register's own columns as text, under names that no field of the parcels has."""
    columns: dict[str, list[str | None]] = {}
    for evidence, own in table.by_sheet():
        register = evidence.table
        names = (
            with_free_names(pd.DataFrame(columns=register.headings), "parcels", prefix="register_").columns
            if register.headings
            else []
        )
        known = {name.casefold(): name for name in columns}
        cells = [columns.setdefault(known.get(name.casefold(), name), [None] * table.count) for name in names]
        for parcel in own.tolist() if cells else ():
            for column, value in zip(cells, register.values_of(table.numerals[parcel]), strict=True):
                column[parcel] = value
    return pd.DataFrame(columns, dtype="string")


def _numbers_at(part: Part) -> Callable[[shapely.Point], str | None]:
    tree, parcels = shapely.STRtree(part.graph.faces), part.parcels

    def number_at(place: shapely.Point) -> str | None:
        owner = next(iter(parcels.of_face[tree.query(place, "within")]), NOTHING)
        return None if owner == NOTHING else parcels.numbers[owner] or parcels.second_numbers[owner]

    return number_at


def _likely_fixes(
    table: ParcelTable, parcels: Sequence[int], renamed: Callable[[shapely.Point], str | None] | None
) -> dict[int, list[Proposal]]:
    """Return the fixes of some parcels, the likeliest first."""
    proposals = [each for parcel in parcels for each in Proposer(table, parcel, renamed).proposals()]
    fixes: dict[int, list[Proposal]] = {parcel: [] for parcel in parcels}
    if proposals:
        features = {name: each.round(4) for name, each in proposal_features(table, proposals).items()}
        chances = load_classifier(FIXES)(features)[:, 1].round(4)
        parts_two = (features["is_divide"] + features["is_extend"]) * (features["fix_beside_number"] == 2)
        chances += parts_two * (features["free_rival"] > 0.5)  # a line between two such numbers comes first
        for index in np.argsort(-chances, kind="stable").tolist():
            own, proposal = fixes[proposals[index].parcel], proposals[index]
            if (
                chances[index] >= LIKELY_FIX
                and len(own) < MOST_FIXES
                and all(each.text != proposal.text for each in own)
            ):
                own.append(proposal)
    return fixes


def _findings(table: ParcelTable, parcel: int, first: Proposal | None) -> Iterator[tuple[str, str]]:
    """Yield each reason that holds for a parcel, the plainest first, with what was decided."""
    naming, rivals, features = table.naming[parcel], table.rivals[parcel], table.features
    evidence, error = table.sheets[table.sheet[parcel]], table.area_errors[parcel]
    if not naming:
        if evidence.has_numbers:
            cut = ", which the sheet's edge cuts" if table.is_open[parcel] else ""
            yield "unnumbered_parcel", f"No number was found in this parcel{cut}"
        yield (
            REASONS.get(first.kind if first else "road", "doubtful_parcel"),
            "This parcel's outline is unsure",
        )
        return
    choice, text = naming[0], naming[0].reading.text
    if rivals:
        yield "two_numbers", f"One face holds both {text} and {rivals[0].reading.text}, and was given {text}"
    if abs(error) > AGREES and evidence.scale:
        own = evidence.scale.converted(table.areas[parcel], table.places[parcel])
        ratio = min(
            own / evidence.scale.areas.of([table.numerals[parcel]])[0], key=lambda each: abs(np.log(each))
        )
        size = (
            f"{ratio:.1f} times as large as"
            if ratio >= 2
            else f"{abs(ratio - 1):.0%} {'larger' if ratio > 1 else 'smaller'} than"
        )
        yield "area_mismatch", f"{text} is {size} in the register"
    if table.is_unlisted[parcel]:
        yield "unexpected_number", f"{text} is not in the register"
    if features["larger"][parcel] > np.log(ODD_SIZE):
        yield (
            "odd_size",
            f"{text} is {np.exp(features['larger'][parcel]):.0f} times as large as its neighbours",
        )
    if features["twins"][parcel]:
        yield "unexpected_number", f"This was read as {text}, which another parcel has too"
    if choice.surprising:
        yield "unexpected_number", f"{text} does not fit the numbers around it"
    decided = (
        f"This was numbered {text} by its area in the register"
        if choice.is_inferred
        else f"This was read as {text}"
    )
    if first and first.kind in REASONS:
        yield REASONS[first.kind], decided if first.kind == "number" else f"This was taken for parcel {text}"
    if features["guessed_share"][parcel] > LARGE_GUESS:
        yield "guessed_parcel", f"A house or a piece with no number was given to {text}"
    if choice.score < SURE:
        yield "doubtful_reading", f"{decided}, which is unsure"
    yield "doubtful_parcel", f"The outline or the number of {text} is unsure"


def _item(table: ParcelTable, parcel: int, fixes: list[Proposal], chance: float, stake: float) -> ParcelItem:
    """Return a parcel's item. It lies in the parcel, at the label or the line that it is about."""
    first, naming, shape = next(iter(fixes), None), table.naming[parcel], table.shapes[parcel]
    reason, decided = next(_findings(table, parcel, first))
    place = None
    if reason in ("two_numbers", "doubtful_reading", "unexpected_number") and naming:
        place = [*table.rivals[parcel], naming[0]][0].label.place
    elif first and reason in REASONS.values():
        place = first.place
    alternatives = list(dict.fromkeys(each.alternative for each in fixes))
    for index in range(len(alternatives) - 1, 0, -1):
        if all(each.startswith("it may be ") for each in alternatives[index - 1 : index + 1]):
            alternatives[index] = alternatives[index].removeprefix("it may be ")
    concerned = [
        *(each.reading.text for each in (*naming[:1], *table.rivals[parcel])),
        first.other if first else None,
    ]
    return ParcelItem(
        place if place and shape.contains(place) else shape.point_on_surface(),
        reason,
        f"{decided}; {', or '.join(alternatives)}." if fixes else f"{decided}.",
        chance,
        stake=stake,
        parcels=tuple(dict.fromkeys(filter(None, concerned))),
        fixes=tuple(Fix(each.text, tuple(each.edits())) for each in fixes),
    )
