"""Finds what a person has done to a layer, by the copy that bornage last left of it."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field

import numpy as np
import shapely

from bornage.editing.features import MARK_FIELD, NEW, SHAPE, Feature, outline_keys, shapes_of, unwrapped
from bornage.layers import SCHEMAS
from bornage.output.update import Changes
from bornage.output.update.table import Row, Table

DECISIVE = ("class", "kind", "number", "parcel_number", "second_number", "building_number")
"""The fields of a new feature that rebuilding would fill in, had the person not."""
_DIMENSIONS = {"Point": 0, "LineString": 1, "Polygon": 2, "MultiPolygon": 2}


@dataclass
class Layer:
    name: str
    before: list[Feature] = field(default_factory=list)
    """As `vectorize` or the last rebuild left them."""
    features: list[Feature] = field(default_factory=list)
    deleted: list[Feature] = field(default_factory=list)

    @property
    def usable(self) -> list[Feature]:
        return [feature for feature in self.features if feature.shape is not None]

    @property
    def earlier(self) -> list[Feature]:
        return [feature for feature in self.before if feature.shape is not None]

    def by_sheet(self) -> dict[str, "Layer"]:
        parts: dict[str, Layer] = {}
        for role in ("before", "features", "deleted"):
            for feature in getattr(self, role):
                getattr(parts.setdefault(feature["sheet"], Layer(self.name)), role).append(feature)
        return parts

    def remove(self, gone: Collection[Feature]) -> None:
        unwanted = set(gone)
        self.features = [feature for feature in self.features if feature not in unwanted]


class Store:
    """The table of a layer. It writes only what differs from what it read."""

    def __init__(self, name: str, table: Table) -> None:
        self.name, self.table = name, table
        self.features = read_features(table, name)
        self._read = {feature: (feature.shape, dict(feature.values)) for feature in self.features}

    def save(self, features: list[Feature], changes: Changes) -> None:
        table, written = self.table, []
        if MARK_FIELD not in table.fields and any(feature[MARK_FIELD] for feature in features):
            table.add_field(MARK_FIELD, "TEXT")
        for feature in self._read.keys() - set(features):
            table.delete(Row(None, {}, feature.fid))
            changes.removed += 1
        for feature in features:
            if feature not in self._read:
                table.insert(Row(feature.shape, feature.values))
                changes.added += 1
                written.append(feature)
                continue
            shape, values = self._read[feature]
            if feature.shape is shape and feature.values == values:
                continue
            cells = {
                name: feature.values.get(name)
                for name in table.fields
                if feature.values.get(name) != values.get(name)
            }
            if cells or feature.shape is not shape:
                table.change(Row(None if feature.shape is shape else feature.shape, cells, feature.fid))
                changes.changed += 1
                written.append(feature)
        table.stretch(shapes_of(written))


def read_features(table: Table, layer: str) -> list[Feature]:
    rows = table.rows()
    shapes = np.array([row.shape for row in rows], object)
    raised = shapely.get_coordinate_dimension(shapes) > 2
    shapes[raised] = shapely.force_2d(shapes[raised])
    kind = SCHEMAS[layer].geometry_type
    sizes = shapely.get_num_coordinates(shapes) == 1 if kind == "Point" else shapely.length(shapes)
    usable = (shapely.get_dimensions(shapes) == _DIMENSIONS[kind]) & (sizes > 0) & np.isfinite(sizes)
    shapes[~(usable & np.isfinite(shapely.bounds(shapes)).all(axis=1))] = None
    shapes = shapes if kind == "MultiPolygon" else unwrapped(shapes)
    return [Feature(shape, row.values, row.fid) for shape, row in zip(shapes, rows, strict=True)]


def compared(name: str, before: list[Feature], present: list[Feature]) -> Layer:
    """Marks what was edited, and leaves out the copies that were pasted in place."""
    written, kept, strange, found = _by_outline(before), [], [], set()
    for key, copies in _by_outline(present).items():
        twins = written.get(key, [])
        if len(copies) > max(len(twins), 1):
            copies = _distinct(copies, len(twins))
        kept += copies
        for twin in twins:
            if copies:
                best = (
                    min(copies, key=lambda each: len(_changed(name, twin, each)))
                    if len(copies) > 1
                    else copies[0]
                )
                copies = [each for each in copies if each is not best]
                best.was = twin
                best.edit(*_changed(name, twin, best))
                if best[MARK_FIELD] != twin[MARK_FIELD]:
                    best.fresh.add(MARK_FIELD)
                found.add(twin)
        for copy in copies if twins else ():
            copy.was = twins[0]
            copy.edit(NEW, *_changed(name, twins[0], copy))
        strange += [] if twins else copies
    lost = [feature for feature in before if feature not in found]
    _trace_back(name, strange, lost)
    reshaped = {feature.was for feature in strange}
    deleted = [feature for feature in lost if feature not in reshaped and feature.shape is not None]
    return Layer(name, before, sorted(kept, key=lambda each: each.fid), deleted)


def _by_outline(features: list[Feature]) -> dict[Hashable, list[Feature]]:
    groups: dict[Hashable, list[Feature]] = defaultdict(list)
    for key, feature in zip(outline_keys(shapes_of(features)), features, strict=True):
        groups[key].append(feature)
    return groups


def _distinct(copies: list[Feature], originals: int) -> list[Feature]:
    seen: Counter[Hashable] = Counter()
    kept = []
    for index, copy in enumerate(copies):
        seen[key := tuple(copy.values.items())] += 1
        if seen[key] == 1 or index < originals or copy.shape is None:
            kept.append(copy)
    return kept


def _changed(layer: str, old: Feature, new: Feature) -> list[str]:
    if old.values == new.values:
        return []
    fields = (name for name in SCHEMAS[layer].fields if name != MARK_FIELD and name in new.values)
    return [name for name in fields if old[name] != new[name]]


def _trace_back(layer: str, strange: list[Feature], lost: list[Feature]) -> None:
    """A feature that was moved, reshaped or split still has the fields that nobody types."""

    def untyped(feature: Feature) -> Hashable:
        return feature["sheet"], feature["score"], feature["survey_id"]

    candidates: dict[Hashable, list[Feature]] = defaultdict(list)
    for feature in lost:
        candidates[untyped(feature)].append(feature)
    for feature in strange:
        if alike := candidates[untyped(feature)] if feature["sheet"] else []:
            middle = shapely.centroid if layer == "boundaries" else shapely.point_on_surface
            here, there = (middle(shapes_of(own)) for own in ([feature], alike))
            apart = shapely.distance(here, shapes_of(alike)) + shapely.distance(here, there) / 1000
            feature.was = alike[int(np.nan_to_num(apart).argmin())]
            feature.edit(SHAPE, *_changed(layer, feature.was, feature))
        else:
            pasted = feature["score"] is not None
            given = (name for name in DECISIVE if name in SCHEMAS[layer].fields and feature[name])
            feature.edit(NEW, *(() if pasted else given))
