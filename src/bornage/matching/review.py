"""The list of what a person should check."""

import hashlib
from collections.abc import Iterable
from typing import Any

import shapely

from bornage.ingestion import Sheet
from bornage.vectorization import Doubt

ID_CELL_PX = 8
"""An item keeps its id while its sheet, its reason and its square of this size on the scan stay the same."""


def review_columns(sheet: Sheet, doubts: Iterable[Doubt]) -> dict[str, Any]:
    """The fields of the `review` layer, most doubtful first. Of items with one id, the first is kept."""
    ranked = sorted(doubts, key=lambda doubt: -doubt.doubt)
    cells = (
        sheet.georeference.to_scan(shapely.get_coordinates([doubt.place for doubt in ranked])) // ID_CELL_PX
    )
    items: dict[str, Doubt] = {}
    for doubt, (column, row) in zip(ranked, cells.astype(int).tolist(), strict=True):
        key = ascii((sheet.name, doubt.reason, column, row, doubt.subject))
        items.setdefault(hashlib.sha256(key.encode()).hexdigest()[:12], doubt)
    return {
        "geometry": [doubt.place for doubt in items.values()],
        "id": list(items),
        "reason": [doubt.reason for doubt in items.values()],
        "message": [doubt.message for doubt in items.values()],
        "doubt": [round(float(doubt.doubt), 3) for doubt in items.values()],
        "status": "open",
    }
