"""Finds what a person has done to the layers, by the copy of what bornage last wrote."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely

from bornage.batch import crs_identity
from bornage.errors import CheckpointError
from bornage.layers import SCHEMAS
from bornage.storage.features import (
    MARK_FIELD,
    ON_MAP,
    UNUSABLE,
    Feature,
    FeatureStore,
    Region,
    shape_keys,
    shapes_of,
)
from bornage.storage.sheets import SheetStore, scope_of
from bornage.storage.tables import LayerTable, sql_type

NEEDED = {"faces": ("class",), "boundaries": (), "labels": ("text", "role")}
"""The layers and fields without which edits could not be told from losses."""
BROUGHT_BACK = ("faces", "parcels", "buildings")
"""Emptying one of these layers asks for it anew."""
_NAMED_BY = {"review": ("id",), "sheets": ("sheet",)}
_UNTYPED = ("sheet", "score", "survey_id")


class Change(NamedTuple):
    """A change is a feature as it was written and as it is now. One that was split is in several."""

    layer: str
    before: Feature | None
    after: Feature | None

    @property
    def fields(self) -> list[str]:
        """The fields that differ, but for the marks."""
        assert self.before and self.after
        return _changed(self.layer, self.before, self.after)

    @property
    def is_reshaped(self) -> bool:
        """Whether the feature has another shape than it had."""
        assert self.before and self.after
        old, new = shape_keys(shapes_of([self.before, self.after]))
        return old != new


@dataclass
class Comparison:
    """A comparison holds the changes to a result's layers, and what brings the hidden copy in step."""

    changes: list[Change] = field(default_factory=list)
    stale: list[Feature] = field(default_factory=list)
    """The written features that are no longer in the layers as they were."""
    present: dict[str, list[Feature]] = field(default_factory=lambda: defaultdict(list))
    """Those that stand there in their place."""
    notices: list[str] = field(default_factory=list)


def signature(table: LayerTable) -> list[str]:
    """Return what changes when a layer gets another CRS or other fields, which no trigger notices."""
    return [str(table.srs_id), *table.fields]


def is_edited(db: sqlite3.Connection, sheets: SheetStore, tables: dict[str, LayerTable]) -> bool:
    """Return whether a layer may have been edited since bornage last wrote to the file. It writes nothing."""
    if sheets.is_former or sheets.columns != {name: signature(table) for name, table in tables.items()}:
        return True
    is_watched = all(table.is_watched for table in tables.values())
    return not is_watched or bool(db.execute("SELECT 1 FROM bornage_touched").fetchone())


def compare_layers(sheets: SheetStore, features: FeatureStore, tables: dict[str, LayerTable]) -> Comparison:
    """Return what differs between the layers and their hidden copy. Only rows that were touched are read."""
    found, columns = Comparison(), sheets.columns
    intact = {
        name for name, each in tables.items() if each.is_watched and signature(each) == columns.get(name)
    }
    for name in tables.keys() - intact:
        check_layer(tables[name], sheets)
    for name, fields in NEEDED.items():
        if name not in tables:
            raise CheckpointError(f"its layer {name} was deleted or renamed")
        for each in set(fields) - tables[name].fields.keys():
            raise CheckpointError(f"the field {each} of its layer {name} was deleted or renamed")
    for name, table in tables.items():
        if name not in intact:
            before, present = features.of_layer("written", name), table.features()
            if lost := _restore_columns(table, columns.get(name, []), before, present):
                found.notices.append(
                    f"The layer {name} lacked {', '.join(lost)}: the earlier values are back."
                )
        elif fids := table.touched():
            before, present = _touched(sheets, features, table, fids)
        else:
            continue
        if name in BROUGHT_BACK and not present and not table.count():
            found.stale += before
        else:
            _compare(found, sheets, table, before, present)
    return found


def _touched(
    sheets: SheetStore, features: FeatureStore, table: LayerTable, fids: set[int]
) -> tuple[list[Feature], list[Feature]]:
    """Return some rows as they were and as they are, with those of which a new one may be a copy."""
    before, present = features.of_layer("written", table.layer, fids=fids), table.features(fids)
    known = {each.fid for each in before}
    new = [each for each in present if each.fid not in known and each.shape is not None]
    for scope in {scope_for(sheets, each) for each in new}:
        region = Region.around(scope, shapes_of(new), 0)
        fids = fids | {each.fid for each in features.in_region("written", region, table.layer)[table.layer]}
    return (
        (features.of_layer("written", table.layer, fids=fids), table.features(fids))
        if new
        else (before, present)
    )


def scope_for(sheets: SheetStore, feature: Feature) -> str:
    """Return the scope of a feature that a person has drawn."""
    sheet = sheets.named(feature["sheet"]) or (sheets.first if len(sheets.stored) == 1 else None)
    if feature.shape is None:
        return UNUSABLE
    return ON_MAP if sheets.is_placed else scope_of(sheet) if sheet else UNUSABLE


def _compare(
    found: Comparison, sheets: SheetStore, table: LayerTable, before: list[Feature], present: list[Feature]
) -> None:
    layer, lost, standing = table.layer, set(before), set()
    pairs, copies = pair_features(layer, before, present)
    table.delete(copies)
    for old, new in pairs:
        is_same = old and new.values == old.values and not Change(layer, old, new).is_reshaped
        if old and is_same and old in lost:
            lost.remove(old)
            standing.add(old)
            if old.fid != new.fid:
                old.fid = new.fid
                found.present[layer].append(old)
            continue
        usable = (
            old if old and old.shape is not None and (old.scope != UNUSABLE or layer == "review") else None
        )
        new.scope = usable.scope if usable and new.shape is not None else scope_for(sheets, new)
        found.present[layer].append(new)
        if new.scope != UNUSABLE or (usable and new.shape is not None):
            found.changes.append(Change(layer, usable, new))
    continued = {change.before for change in found.changes}
    for old in before:
        if old not in standing:
            found.stale.append(old)
            if (
                old not in continued
                and old.shape is not None
                and (old.scope != UNUSABLE or layer == "review")
            ):
                found.changes.append(Change(layer, old, None))


def pair_features(
    layer: str, before: list[Feature], present: list[Feature]
) -> tuple[list[tuple[Feature | None, Feature]], list[Feature]]:
    """Return each present feature with what it was, if anything, and the copies that were pasted in place.

    A `fid` counts for little, since a program that writes a layer anew gives other ones.
    """
    written, pairs, pasted, strange, found = _by_shape(before), [], [], [], set()
    for key, rows in _by_shape(present).items():
        twins = written.get(key, [])
        if len(rows) > max(len(twins), 1):
            rows, more = _distinct(rows, len(twins))
            pasted += more
        for twin in twins[: len(rows)] if key else ():
            best = min(rows, key=lambda each: len(_changed(layer, twin, each))) if len(rows) > 1 else rows[0]
            if not _is_other(layer, twin, best):
                rows = [each for each in rows if each is not best]
                pairs.append((twin, best))
                found.add(twin)
        strange += rows
    lost = [feature for feature in before if feature not in found]
    return [*pairs, *_traced_back(layer, strange, lost)], pasted


def _by_shape(features: list[Feature]) -> dict[Hashable, list[Feature]]:
    groups: dict[Hashable, list[Feature]] = defaultdict(list)
    for key, feature in zip(shape_keys(shapes_of(features)), features, strict=True):
        groups[key].append(feature)
    return groups


def _is_other(layer: str, old: Feature, new: Feature) -> bool:
    """Return whether two features in one place have different names, as review items may."""
    return any(old[name] != new[name] for name in _NAMED_BY.get(layer, ()))


def _distinct(rows: list[Feature], originals: int) -> tuple[list[Feature], list[Feature]]:
    """Return the rows of one shape that stay, and those that only repeat another."""
    seen: Counter[Hashable] = Counter()
    kept: list[Feature] = []
    repeats: list[Feature] = []
    for index, row in enumerate(rows):
        seen[key := tuple(row.values.items())] += 1
        (kept if seen[key] == 1 or index < originals or row.shape is None else repeats).append(row)
    return kept, repeats


def _changed(layer: str, old: Feature, new: Feature) -> list[str]:
    if old.values == new.values:
        return []
    names = sorted((old.values.keys() | new.values.keys()) - {MARK_FIELD})
    declared = SCHEMAS[layer].fields
    return [
        name
        for name in names
        if (old[name] != new[name] if name in declared else old.values.get(name) != new.values.get(name))
    ]


def _traced_back(
    layer: str, strange: list[Feature], lost: list[Feature]
) -> Iterator[tuple[Feature | None, Feature]]:
    """Pair moved, reshaped or split features with what they were, by the fields that nobody types."""

    def untyped(feature: Feature) -> Hashable:
        return tuple(feature[name] for name in _NAMED_BY.get(layer, _UNTYPED))

    candidates: dict[Hashable, list[Feature]] = defaultdict(list)
    for feature in lost:
        candidates[untyped(feature)].append(feature)
    middle = shapely.centroid if layer == "boundaries" else shapely.point_on_surface
    for feature in strange:
        alike = candidates[untyped(feature)] if feature["sheet"] or feature["survey_id"] else []
        if len(alike) > 1:
            here, there = (middle(shapes_of(own)) for own in ([feature], alike))
            apart = shapely.distance(here, shapes_of(alike)) + shapely.distance(here, there) / 1000
            alike = [alike[int(np.nan_to_num(apart, nan=np.inf).argmin())]]
        yield next(iter(alike), None), feature


def _restore_columns(
    table: LayerTable, had: list[str], before: list[Feature], present: list[Feature]
) -> list[str]:
    """Bring back the fields that were dropped, since matching reads them, and return their names."""
    declared = SCHEMAS[table.layer].fields
    lost = [name for name in declared if name in had and name not in table.fields]
    if lost:
        twins = dict(zip(shape_keys(shapes_of(before)), before, strict=True))
        for name in lost:
            table.add_field(name, sql_type(pd.api.types.pandas_dtype(declared[name].dtype)))
        for key, feature in zip(shape_keys(shapes_of(present)), present, strict=True):
            earlier = twins[key].values if key in twins else {}
            feature.values |= {name: earlier[name] for name in lost if name in earlier}
        table.update([each for each in present if each.shape is not None])
    return lost


def check_layer(table: LayerTable, sheets: SheetStore) -> None:
    """Mend the columns of a layer that was written anew, and raise if it has another CRS."""
    table.mend_columns()
    own, expected = table.crs, sheets.crs
    if not (own and expected and (crs_identity(own) == crs_identity(expected) or own == expected)) and (
        own or expected
    ):
        told = f"is in {expected.name}" if expected else "has none until rebuild --gcps places it"
        raise CheckpointError(f"its layer {table.layer} was given another CRS, and the result {told}")
