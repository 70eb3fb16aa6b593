"""Lists the kinds of record that are stored, and upgrades the records of earlier releases.

A record is stored as its kind and its named fields. To keep what users stored readable:

| You | Do |
|---|---|
| Add a field | Give it a default, which older records take |
| Rename or remove a field | Add it to `FORMER_FIELDS` |
| Change what a field holds | Add a function to `UPGRADES` |
| Store a new dataclass, named tuple or enum | Add it to `record_kinds`, under a word that never changes |
"""

from collections.abc import Callable
from functools import cache
from typing import Any

FORMER_FIELDS: dict[tuple[str, str], str | None] = {
    ("graph", "doubts"): "review_items",
    ("numbers", "doubts"): "review_items",
    ("placed_sheet", "writing"): "readings",
    ("review_item", "doubt"): "chance",
}
"""Today's name of each kind's field that was once stored under another, or None if it is gone."""


def _with_markers(fields: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 kept the options of a run in the words of the command line."""
    options = fields.pop("options", None)
    return fields | {"markers": options["markers"].split()[-1]} if options else fields


def _with_register_tables(fields: dict[str, Any]) -> dict[str, Any]:
    """Formats 1 and 2 kept only the numbers of a register."""
    table = record_kinds()["register"]
    registers = fields.get("registers", {}).items()
    return fields | {"registers": {key: table(own) if type(own) is tuple else own for key, own in registers}}


UPGRADES: dict[str, Callable[[dict[str, Any]], dict[str, Any]]] = {
    "stored_sheet": _with_markers,
    "sources": _with_register_tables,
}
"""For some kinds, a function from the fields of a record of any release to those of today's class."""

_CHANGED_KINDS = {*UPGRADES, *(kind for kind, _ in FORMER_FIELDS)}

FORMER_KINDS = {
    "bornage.detection.symbols:Symbols": "symbols",
    "bornage.ingestion.georeference:Georeference": "georeference",
    "bornage.ingestion.georeference:Polynomial": "polynomial",
    "bornage.ingestion.sheet:Sheet": "sheet",
    "bornage.legend:Ink": "ink",
    "bornage.matching.context:Choice": "number",
    "bornage.matching.numbering:Writing": "numbers",
    "bornage.matching.numerals:Numeral": "numeral",
    "bornage.matching.prepared:Prepared": "placed_sheet",
    "bornage.objects.boxes:Boxes": "boxes",
    "bornage.objects.search:Findings": "findings",
    "bornage.ocr.labels:Reading": "reading",
    "bornage.spool.archive:Kept": "stored_sheet",
    "bornage.spool.sources:KeptSurvey": "survey",
    "bornage.spool.sources:Points": "survey_points",
    "bornage.spool.sources:Sources": "sources",
    "bornage.vectorization.graph:Doubt": "review_item",
    "bornage.vectorization.graph:SheetGraph": "graph",
    "bornage.vectorization.labels:PlacedLabel": "label",
}
"""Formats 1 and 2 tagged each record with the module and class that it had then."""


@cache
def record_kinds() -> dict[str, type]:
    """Return the class of each kind of record."""
    from bornage.detection.symbols import Symbols
    from bornage.georeferencing.georeference import ControlPoint, Georeference
    from bornage.georeferencing.transforms import Polynomial, Projective, Spline
    from bornage.ingestion.sheet import Sheet
    from bornage.inputs.numerals import Numeral
    from bornage.inputs.register import RegisterTable
    from bornage.legend import Ink
    from bornage.matching.numbers.context import Choice
    from bornage.matching.numbers.numbering import ChosenReadings
    from bornage.matching.tracing import PlacedSheet, Tracing
    from bornage.objects.boxes import Boxes
    from bornage.objects.search import Findings
    from bornage.ocr.labels import Reading
    from bornage.storage.sheets import StoredSheet
    from bornage.storage.sources import Sources, StoredSurvey, SurveyPoints
    from bornage.vectorization.graph import ReviewItem, SheetGraph
    from bornage.vectorization.labels import PlacedLabel

    return {
        "boxes": Boxes,
        "findings": Findings,
        "georeference": Georeference,
        "graph": SheetGraph,
        "ink": Ink,
        "stored_sheet": StoredSheet,
        "tracing": Tracing,
        "label": PlacedLabel,
        "number": Choice,
        "numbers": ChosenReadings,
        "numeral": Numeral,
        "polynomial": Polynomial,
        "projective": Projective,
        "spline": Spline,
        "control_point": ControlPoint,
        "placed_sheet": PlacedSheet,
        "reading": Reading,
        "register": RegisterTable,
        "review_item": ReviewItem,
        "sheet": Sheet,
        "sources": Sources,
        "survey": StoredSurvey,
        "survey_points": SurveyPoints,
        "symbols": Symbols,
    }


def current_fields(kind: str, stored: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of a record of any release under today's names, with today's contents."""
    if kind not in _CHANGED_KINDS:
        return stored
    renamed = {FORMER_FIELDS.get((kind, name), name): value for name, value in stored.items()}
    fields = {name: value for name, value in renamed.items() if name}
    return UPGRADES[kind](fields) if kind in UPGRADES else fields
