"""The list of what a person should check, ordered by the chance of an error times what it would spoil."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

from bornage.ingestion import Sheet
from bornage.layers import Fix, Layers, fixes_as_json, make_layer
from bornage.vectorization import ReviewItem

ID_CELL_PX = 8
"""An item keeps its id while its sheet, its reason and its square of this size on the scan stay the same."""
STAKES: Mapping[str, float] = {
    **dict.fromkeys(("survey_shifted", "cut_to_area", "doubtful_limit", "inset"), 10),
    **dict.fromkeys(
        ("sheets_disagree", "open_seam", "gap", "carried_line", "limit_gap", "estimated_edge"), 2
    ),
    **dict.fromkeys(("number_conflict", "not_found", "sequence_gap"), 1),
    "left_out": 0.5,
}
"""How many parcels an error would spoil, by the item's reason."""
MINOR_STAKE = 0.25
"""That of an error which changes no parcel, as in a border point or a class."""
GRAVE = 0.9
"""An item of no other stake whose chance is this high is about a whole sheet, or about a person's edit."""


@dataclass(frozen=True)
class ParcelItem(ReviewItem):
    """A parcel item is a review item that knows what an error would spoil, and how it could be mended."""

    stake: float = 1
    """How many parcels an error would spoil."""
    parcels: tuple[str, ...] = ()
    fixes: tuple[Fix, ...] = ()


def priority(item: ReviewItem) -> float:
    """Return the chance of an error times its weight, which is 0.5 for one parcel and 1 for a whole sheet."""
    if not isinstance(item, ParcelItem) and item.reason not in STAKES and item.chance >= GRAVE:
        return round(float(item.chance), 3)
    stake = item.stake if isinstance(item, ParcelItem) else STAKES.get(item.reason, MINOR_STAKE)
    return round(float(item.chance * stake / (stake + 1)), 3)


def review_layers(items: Iterable[tuple[Sheet, ReviewItem]]) -> Iterator[Layers]:
    """Yield one part of a result for items about any sheets, unless there are none."""
    sheets: dict[str, tuple[Sheet, list[ReviewItem]]] = {}
    for sheet, item in items:
        sheets.setdefault(sheet.name, (sheet, []))[1].append(item)
    columns: dict[str, list[Any]] = defaultdict(list)
    for sheet, own in sheets.values():
        found = _columns(sheet, own)
        for name, values in {**found, "sheet": sheet.name}.items():
            columns[name] += values if isinstance(values, list) else [values] * len(found["id"])
    if columns:
        yield {"review": make_layer("review", crs=sheet.georeference.crs, **columns)}


class ReviewList:
    """A review list gives each item of a job once, although two seams may raise it."""

    def __init__(self) -> None:
        self._ids: dict[str, str] = defaultdict(str)
        """By sheet, in one text: a set would take ten times the memory."""

    def layers(self, items: Iterable[tuple[Sheet, ReviewItem]], crs: CRS | None) -> Iterator[Layers]:
        """Yield the review layer of the items that were not given before."""
        for part in review_layers(items):
            yield {"review": self.unseen(part["review"].set_crs(crs, allow_override=True))}

    def unseen(self, items: GeoDataFrame) -> GeoDataFrame:
        """Return the rows of a review layer that were not given before."""
        new = []
        for sheet, rows in groupby(zip(items["sheet"], items["id"], strict=True), lambda row: row[0]):
            names, known = [name for _, name in rows], set(self._ids[sheet].split())
            new += [name not in known for name in names]
            self._ids[sheet] = " ".join([self._ids[sheet], *names])
        return items if all(new) else items[new]


def _columns(sheet: Sheet, items: Iterable[ReviewItem]) -> dict[str, Any]:
    """Return the fields of the `review` layer, in its order. Of items with one id, the first is kept."""
    ranked = sorted(items, key=lambda item: -priority(item))
    cells = sheet.georeference.to_scan(shapely.get_coordinates([item.place for item in ranked])) // ID_CELL_PX
    distinct: dict[str, ReviewItem] = {}
    for item, (column, row) in zip(ranked, cells.astype(int).tolist(), strict=True):
        key = ascii((sheet.name, item.reason, column, row, item.subject))
        distinct.setdefault(hashlib.sha256(key.encode()).hexdigest()[:12], item)
    fixes = [each.fixes if isinstance(each, ParcelItem) else () for each in distinct.values()]
    return {
        "geometry": [item.place for item in distinct.values()],
        "id": list(distinct),
        "reason": [item.reason for item in distinct.values()],
        "message": [item.message for item in distinct.values()],
        "doubt": list(map(priority, distinct.values())),
        "chance": [round(float(item.chance), 3) for item in distinct.values()],
        "parcels": [
            (isinstance(each, ParcelItem) and "; ".join(each.parcels)) or None for each in distinct.values()
        ],
        "options": [" ".join(f"{at}: {fix.text}." for at, fix in enumerate(own, 1)) or None for own in fixes],
        "fixes": list(map(fixes_as_json, fixes)),
        "status": "open",
    }
