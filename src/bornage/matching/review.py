"""The list of what a person should check."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Any

import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

from bornage.ingestion import Sheet
from bornage.layers import Layers, make_layer
from bornage.vectorization import ReviewItem

ID_CELL_PX = 8
"""An item keeps its id while its sheet, its reason and its square of this size on the scan stay the same."""


def review_layers(doubts: Iterable[tuple[Sheet, ReviewItem]]) -> Iterator[Layers]:
    """One part of a result for doubts about any sheets, unless there are none."""
    sheets: dict[str, tuple[Sheet, list[ReviewItem]]] = {}
    for sheet, doubt in doubts:
        sheets.setdefault(sheet.name, (sheet, []))[1].append(doubt)
    columns: dict[str, list[Any]] = defaultdict(list)
    for sheet, own in sheets.values():
        items = _columns(sheet, own)
        for name, values in {**items, "sheet": sheet.name}.items():
            columns[name] += values if isinstance(values, list) else [values] * len(items["id"])
    if columns:
        yield {"review": make_layer("review", crs=sheet.georeference.crs, **columns)}


class ReviewList:
    """A review list gives each item of a job once, although two seams may raise it."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = defaultdict(str)
        """By sheet, in one text: a set would take ten times the memory."""

    def layers(self, doubts: Iterable[tuple[Sheet, ReviewItem]], crs: CRS | None) -> Iterator[Layers]:
        """Yield the review layer of the items that were not given before."""
        for part in review_layers(doubts):
            yield {"review": self.unseen(part["review"].set_crs(crs, allow_override=True))}

    def unseen(self, items: GeoDataFrame) -> GeoDataFrame:
        """Return the rows of a review layer that were not given before."""
        new = []
        for sheet, rows in groupby(zip(items["sheet"], items["id"], strict=True), lambda row: row[0]):
            names, known = [name for _, name in rows], set(self._ids[sheet].split())
            new += [name not in known for name in names]
            self._ids[sheet] = " ".join([self._ids[sheet], *names])
        return items if all(new) else items[new]


def _columns(sheet: Sheet, doubts: Iterable[ReviewItem]) -> dict[str, Any]:
    """The fields of the `review` layer, most doubtful first. Of items with one id, the first is kept."""
    ranked = sorted(doubts, key=lambda doubt: -doubt.doubt)
    cells = (
        sheet.georeference.to_scan(shapely.get_coordinates([doubt.place for doubt in ranked])) // ID_CELL_PX
    )
    items: dict[str, ReviewItem] = {}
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
