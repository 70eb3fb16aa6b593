"""Gives finished parcels their confidence and the register's verdict, and each unsure one a review item."""

from collections.abc import Callable, Iterable, Iterator, Mapping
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
from bornage.matching.confidence.features import NO_SCRAPS, ParcelTable
from bornage.matching.confidence.fixes import likely_fixes
from bornage.matching.confidence.proposals import Kind, Proposal
from bornage.matching.register.scale import AGREES
from bornage.matching.review import ParcelItem
from bornage.models.classifier import load_classifier
from bornage.vectorization import NOTHING, ReviewItem

PARCELS, OUTLINES = "parcels", "outlines"
"""The tasks of two classifiers: whether a parcel has its number and no other, and then its outline too."""
REASONS: Mapping[Kind, str] = {
    "number": "doubtful_reading",
    "part": "two_numbers",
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
        "area_mismatch",
        "unexpected_number",
        "odd_size",
        "doubtful_parcel",
    }
)
"""A parcel has at most one item of these."""
OF_LINES = ("loose_line", "faint_line", "faint_boundary", "closed_gap")
SURE_NUMBER, SURE_OUTLINE = 0.945, 0.55
"""A parcel gets an item if either is less sure. A wrong number spoils all of it, a wrong outline a part."""
CUT_STAKE = 0.2
"""What a piece counts for if the sheet's edge cuts it, so that its number may lie beyond."""
LARGE_GUESS = 0.3
"""A parcel always gets an item if this share of it could as well be a neighbour's."""
LIKELY_NUMBER = 0.1
"""The least scrap gets an item if a number that the sheet lacks lies in it with this probability."""
HIDDEN_NUMBER = 0.3
"""A parcel always gets an item if a second number lies in it with this probability, read or skipped."""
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
    number, outline = _judged(PARCELS, table.features), _judged(OUTLINES, table.features)
    # Trees cannot go beyond what they have seen, and generated plans hold few giants.
    number /= 1 + (np.exp(table.features["larger"]) / SUSPECT_SIZE) ** 2
    confidence = np.where(is_numbered, number * outline, 0).round(3)
    verdicts = _register_verdicts(table)
    layers = assemble(part, areas_m2, confidence=confidence, **verdicts)
    if len((columns := _register_columns(table)).columns):
        parcels = layers["parcels"]
        layers["parcels"] = parcels.assign(**columns)[[*parcels.columns[:-1], *columns, "geometry"]]

    stakes = _stakes(table, is_numbered, number)
    stakes[np.isin(verdicts["register_check"], ("differs", "unlisted"))] = 1
    renamed = _numbers_at(part) if is_edited else None
    fixes = likely_fixes(table, np.flatnonzero(stakes).tolist(), renamed)
    chances = np.where(
        [each.has_numbers for each in np.array(table.sheets)[table.sheet]], 1 - confidence, 1 - outline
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


def _judged(task: str, features: Mapping[str, Floats]) -> Floats:
    return load_classifier(task)({name: each.round(4) for name, each in features.items()})[:, 1]


def _stakes(table: ParcelTable, is_numbered: Mask, number: Floats) -> Floats:
    """Return how many parcels an error in each would spoil, or 0 if it is not worth an item."""
    has_numbers = np.array([each.has_numbers for each in table.sheets])[table.sheet]
    size = table.areas / np.array([each.usual_area for each in table.sheets])[table.sheet]
    least = np.array([each.least_piece / each.usual_area for each in table.sheets])[table.sheet]
    size *= np.where(table.is_open, CUT_STAKE, 1)
    # If all that speaks against a parcel is an unnumbered neighbour, that one's item is enough.
    outline = _judged(
        OUTLINES,
        {**table.features, **{name: np.full(table.count, value) for name, value in NO_SCRAPS.items()}},
    )
    is_worth = np.where(
        is_numbered,
        (number < SURE_NUMBER) | (outline < SURE_OUTLINE),
        (size > least) | (np.maximum(table.features["gap"], table.features["claim"]) > LIKELY_NUMBER),
    )
    if not has_numbers.all():
        lines = np.maximum(table.features["rejected_line"], table.features["weakest_edge"])
        is_worth &= is_numbered | has_numbers | ((outline < SURE_OUTLINE) & (lines > 0.25))
    is_worth |= table.features["guessed_share"] > LARGE_GUESS
    is_worth |= np.maximum(table.features["rival"], table.features["gap"]) > HIDDEN_NUMBER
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
