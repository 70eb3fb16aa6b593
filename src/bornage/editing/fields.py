"""Gives the fields that a person has set to the features that now lie where the edited ones did."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import shapely

from bornage.arrays import Ints, Mask
from bornage.correspondence import MOST, overlaps
from bornage.editing import linework
from bornage.editing.topology import ALIKE, DECISIVE
from bornage.editing.window import CARRIED, EFFECT, UNUSED, Window, middle_of
from bornage.inputs.numerals import numeral_of
from bornage.layers import SCHEMAS
from bornage.matching.numbers.numbering import Series
from bornage.storage.features import (
    DRAWN,
    MARK_FIELD,
    NEW,
    SHAPE,
    Feature,
    Values,
    shapes_of,
    valid_shapes,
)
from bornage.storage.operations import Operation

NUMBER_FIELDS: Mapping[str, Mapping[str, Series]] = {
    "faces": {"parcel_number": "parcel", "second_number": "second", "building_number": "building"},
    "parcels": {"number": "parcel", "second_number": "second"},
    "buildings": {"parcel_number": "parcel", "number": "building"},
}
"""A number that is typed into one of these lives on in a label, from which the field follows."""
CHOSEN = {"faces": "class", "boundaries": "kind", "labels": "role", "border_points": "category"}
"""The field of each layer that takes one of a few values."""
SAME_SHAPE = 0.999
_RESET = object()


def own_values(layer: str, values: Values) -> Values:
    """Return the fields that a person has added to a layer."""
    return {name: value for name, value in values.items() if name not in SCHEMAS[layer].fields}


def with_edits(layer: str, feature: Feature, values: Values, marks: Iterable[str] = ()) -> Feature:
    """Return a feature with the values that a person has set, and with the marks that say so."""
    edited = feature.having(values)
    if MARK_FIELD not in SCHEMAS[layer].fields:
        return edited
    return edited.marked({*feature.marks, *marks, *SCHEMAS[layer].fields.keys() & values.keys()})


def set_on_polygons(window: Window, layer: str, features: list[Feature], *, numbers: bool) -> list[Feature]:
    """Return polygons with the fields that were set on them, on what they were cut from, or on their parts.

    That is done either for the `numbers`, which follow from labels and are only marked, or for all others.
    """
    operations = window.edits(layer, "set", "reset", "add", "move")
    operations = [each for each in operations if not numbers or each.values.keys() & NUMBER_FIELDS[layer]]
    if not operations:
        return features
    shapes, edited = valid_shapes(features), valid_shapes(operations)
    pairs = overlaps(shapes, edited, least_share=MOST)
    claims: dict[int, list[_Claim]] = defaultdict(list)
    for index, other, *rest in zip(pairs.first, pairs.second, pairs.first_share, pairs.iou, strict=True):
        claims[index].append(_Claim(operations[other], edited[other], *rest))
    features = features.copy()
    for index, own in claims.items():
        own.sort(key=lambda claim: claim.operation.id)
        names = {name for claim in own for name in claim.operation.values}
        standing = {
            name: _standing(shapes[index], [claim for claim in own if name in claim.operation.values], name)
            for name in sorted(names)
            if (name in NUMBER_FIELDS[layer]) == numbers
        }
        if numbers:
            marks = [
                name for name, each in standing.items() if _holds(window, features[index], name, each[0])
            ]
            features[index] = with_edits(layer, features[index], {}, marks)
        else:
            features[index] = _with_claims(window, layer, features[index], own, standing)
    if not numbers:
        _flag_unused_values(window, layer, operations, pairs.second)
    return features


class _Claim(NamedTuple):
    """A claim is an operation whose polygon shares most of itself, or of a feature, with that feature."""

    operation: Operation
    shape: shapely.Geometry
    share: float
    """How much of the feature it covers."""
    iou: float

    def value(self, name: str) -> Any:
        return _RESET if self.operation.action == "reset" else self.operation.values[name]


def _standing(shape: shapely.Geometry, claims: list[_Claim], name: str) -> list[_Claim]:
    """Return the claims on a field that no later one overrules. The largest that has a value comes first."""
    standing = [
        claim
        for at, claim in enumerate(claims)
        if not any(_overrules(shape, claim.shape, later.shape) for later in claims[at + 1 :])
    ]
    return sorted(standing, key=lambda claim: (claim.value(name) in (None, _RESET), -claim.share))


def _with_claims(
    window: Window, layer: str, feature: Feature, claims: list[_Claim], standing: Mapping[str, list[_Claim]]
) -> Feature:
    values, marks, is_as_matched = {}, set(), not feature[MARK_FIELD]
    for operation, _, share, iou in claims:
        if operation.action in ("add", "move") and iou > ALIKE and layer != "parcels":
            marks.add(NEW if operation.action == "add" else SHAPE)
        if operation.action in ("add", "move") and share > MOST and operation.original["class"]:
            feature = feature.rebuilt({"class": operation.original["class"]})
    for name, own in standing.items():
        value = _RESET if name == "area_m2" and own[0].iou < SAME_SHAPE else own[0].value(name)
        for lost in {claim.value(name) for claim in own} - {None, _RESET, value}:
            _flag_lost_values(window, layer, feature, {name: lost})
        if value is not _RESET:
            values[name] = value
        if value not in (None, _RESET) and own[0].iou < ALIKE and is_as_matched:
            message = f"The sheets changed the shape of a feature of {layer} that you had edited."
            window.tell(CARRIED, feature, f"{message} Check its fields.")
    return with_edits(layer, feature, values, marks)


def _overrules(feature: shapely.Geometry, earlier: shapely.Geometry, later: shapely.Geometry) -> bool:
    """Return whether a later edit was made on the ground that an earlier one has of a feature."""
    return bool(later.intersects((feature & earlier).point_on_surface()))


def _holds(window: Window, feature: Feature, name: str, claim: _Claim) -> bool:
    """Return whether a typed number stands. If it does not, and no later edit is the cause, that is told."""
    operation, found, typed = claim.operation, feature[name], claim.value(name)
    if typed is _RESET:
        return False
    if (found and numeral_of(found)) == (typed and numeral_of(str(typed))):
        return True
    later = [each for each in window.operations if each.step > operation.step and each.layer != "review"]
    if claim.iou > SAME_SHAPE and not shapely.intersects(shapes_of(later), operation.shape.envelope).any():
        what = f"The number {typed} that was typed" if typed else "The number that was emptied"
        window.tell(EFFECT, operation, f"{what} here is overruled by a label. Edit that.")
    return False


def set_on_lines(window: Window, lines: list[Feature], drawn_by: Mapping[Feature, int]) -> list[Feature]:
    """Return boundaries with the fields that were set on them, or on the line that they are a part of."""
    operations = window.edits("boundaries", "set", "reset")
    if not operations:
        return lines
    born, ids = (
        np.array([drawn_by.get(line, 0) for line in lines]),
        np.array([each.id for each in operations]),
    )

    def may_follow(path: Ints, line: Ints) -> Mask:
        return np.asarray(born[line] < ids[path])

    steps = linework.steps_of(shapes_of(lines), window.pixels(lines))
    stretches = linework.followed(shapes_of(operations), steps, may_follow)
    edited = lines.copy()
    pairs = np.unique(np.column_stack([stretches["path"], steps["face"][stretches["step"]]]), axis=0)
    for path, line in pairs.tolist():
        edited[line] = _applied(operations[path], edited[line], lines[line])
    _flag_unused_values(window, "boundaries", operations, stretches["path"])
    return edited


def _applied(operation: Operation, feature: Feature, unedited: Feature) -> Feature:
    if operation.action == "reset":
        restored = feature.having({name: unedited.values.get(name) for name in operation.values})
        return restored.marked(feature.marks - operation.values.keys())
    if operation.action == "move":
        return with_edits(operation.layer, feature.having({}, operation.target), operation.values, [SHAPE])
    return with_edits(operation.layer, feature, operation.values)


def _flag_unused_values(window: Window, layer: str, operations: list[Operation], used: Ints) -> None:
    """Raise items for the values that no feature has now, unless a person has since overruled them."""
    for index in np.setdiff1d(np.arange(len(operations)), used).tolist():
        operation, place = operations[index], middle_of(operations[index].shape)
        values = {
            name: value
            for name, value in operation.values.items()
            if value is not None and name not in NUMBER_FIELDS.get(layer, ())
        }
        for later in window.operations if values else ():
            related = later.layer == layer or (later.layer == "faces" and layer != "boundaries")
            if related and later.id > operation.id and later.geometry.distance(place) < window.pixel:
                removed = later.action in ("delete", "move")
                values = {} if removed else {key: values[key] for key in values.keys() - later.values.keys()}
        _flag_lost_values(window, layer, operation, values)


def _flag_lost_values(window: Window, layer: str, about: Feature | Operation, values: Values) -> None:
    """Raise a review item for each value that a person typed and that had to be dropped."""
    if told := ", ".join(f"{name} = {value!r}" for name, value in sorted(values.items())):
        window.tell(EFFECT, about, f"A feature of {layer} is gone or was merged. It had {told}.")


Identify = Callable[[Feature], Sequence[Hashable]]
"""Gives the keys by which a feature is known wherever it lies, the surest first."""
Mismatch = Callable[[Feature, Feature], float]
"""Gives the distance from an edited feature to a candidate as a share of how far they may lie apart."""


class _Slots:
    """Holds features while they are edited one by one, and finds each by its keys or its place."""

    def __init__(self, identify: Identify, mismatch: Mismatch, farthest: float) -> None:
        self._identify, self._mismatch, self._farthest = identify, mismatch, farthest
        self._known: dict[Hashable, list[int]] = defaultdict(list)
        self.current: list[Feature | None] = []
        self.unedited: list[Feature] = []

    def enter(self, feature: Feature) -> int:
        self.current.append(feature)
        self.unedited.append(feature)
        self.index(slot := len(self.current) - 1, feature)
        return slot

    def index(self, slot: int, feature: Feature) -> None:
        for key in (*self._identify(feature), self._cell(feature)):
            self._known[key].append(slot)

    def find(self, wanted: Feature) -> int | None:
        for key in self._identify(wanted):
            if named := list(self._standing([key])):
                return min(named, key=lambda each: each[1].shape.distance(wanted.shape))[0]
        cells = product(*((each - 1, each, each + 1) for each in self._cell(wanted)))
        costs = ((self._mismatch(wanted, each), slot) for slot, each in self._standing(cells))
        cost, slot = min(costs, default=(np.inf, 0))
        return slot if cost <= 1 else None

    def _cell(self, feature: Feature) -> tuple[int, int]:
        left, bottom, right, top = feature.shape.bounds
        return math.floor((left + right) / 2 / self._farthest), math.floor(
            (bottom + top) / 2 / self._farthest
        )

    def _standing(self, keys: Iterable[Hashable]) -> Iterator[tuple[int, Feature]]:
        slots = (slot for key in keys for slot in self._known.get(key, ()))
        return ((slot, feature) for slot in slots if (feature := self.current[slot]))


def apply_in_order(
    features: Sequence[Feature],
    operations: Sequence[Operation],
    identify: Identify,
    mismatch: Mismatch,
    farthest: float,
) -> tuple[list[Feature], list[Operation]]:
    """Return the features of a layer in which each stands by itself, after its operations.

    An edited feature that the sheets no longer give is kept as it was. Its operation is returned too.
    """
    if not operations:
        return list(features), []
    slots, kept = _Slots(identify, mismatch, farthest), {}
    for feature in features:
        slots.enter(feature)
    for each in operations:
        if each.action == "add":
            new, is_marked = each.original.having(each.values), MARK_FIELD in SCHEMAS[each.layer].fields
            slots.enter(new.marked({NEW, *new.marks, *DECISIVE & each.values.keys()}) if is_marked else new)
            continue
        if (slot := slots.find(each.original)) is None:
            if each.action in ("delete", "reset"):
                continue
            kept[slot := slots.enter(each.original)] = each
        current = slots.current[slot]
        edited = (
            _applied(each, current, slots.unedited[slot]) if current and each.action != "delete" else None
        )
        slots.current[slot] = edited
        if edited and each.action == "move":
            slots.index(slot, edited)
    return [each for each in slots.current if each], [
        each for slot, each in kept.items() if slots.current[slot]
    ]


def flag_invalid_values(window: Window, layers: Mapping[str, list[Feature]]) -> None:
    """Raise a review item for each edited field whose value has no meaning."""
    for layer, name in CHOSEN.items():
        choices = SCHEMAS[layer].fields[name].choices
        for feature in layers[layer]:
            if not feature.values.get(MARK_FIELD) or not feature.marks & {*DRAWN, name, "text"}:
                continue
            if layer == "labels" and not feature["text"]:
                window.tell(UNUSED, feature, "This label has no text, so it was not used.")
            elif feature[name] not in choices and (feature[name] or layer != "boundaries"):
                message = (
                    f"The {name} {feature[name] or ''!r} was not used: it is one of {', '.join(choices)}."
                )
                window.tell(UNUSED, feature, message)
    for feature in layers["sheets"]:
        if sheet := window.sheets.named(feature["sheet"]):
            for name, used in (("scale", sheet.scale), ("commune", sheet.commune)):
                if feature[name] not in (None, used):
                    message = f"The {name} typed into sheets was not used: give it to rebuild with --sheets."
                    window.tell(UNUSED, feature, message)
