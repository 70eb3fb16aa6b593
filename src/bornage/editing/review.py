"""Brings the review list up to date. An item that a person has closed or annotated stays."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence

import numpy as np
import shapely

from bornage.editing.fields import NUMBER_FIELDS, apply_in_order, own_values
from bornage.editing.numbering import ROLES, Numbered, reassessed
from bornage.editing.window import EDIT_CHANCE, UNUSED, Window, near
from bornage.ingestion import Sheet
from bornage.inputs.numerals import numeral_of
from bornage.layers import SCHEMAS
from bornage.matching.border_points.review import REASONS
from bornage.matching.confidence.assessment import PARCEL_REASONS
from bornage.matching.mosaic.cells import holders
from bornage.matching.numbers.index import NumberIndex, WrittenNumber
from bornage.matching.numbers.numbering import SERIES, Series
from bornage.matching.precision import pixel_side
from bornage.matching.review import review_layers
from bornage.storage.features import (
    DRAWN,
    NUMBER_CHECKS,
    UNUSABLE,
    Feature,
    FeatureStore,
    as_features,
    shapes_of,
)
from bornage.storage.operations import Operation
from bornage.storage.sheets import SheetStore, scope_of
from bornage.vectorization import NOTHING, ReviewItem

OF_A_PARCEL = ("unnumbered_parcel", "guessed_parcel", "area_mismatch", "odd_size", "doubtful_parcel")
"""They lie anywhere in their parcel, so a new vertex may move them."""
OF_A_MISSING_LINE = ("loose_line", "faint_line")
OF_A_LINE = ("faint_boundary", "closed_gap", "open_seam", "carried_line")
OF_NO_FACE = ("gap", "left_out", "inset", "no_plan")
OF_THE_SURVEY = ("survey_misfit", "survey_shifted")
OF_A_COMMUNE = ("twin_number", "sequence_gap", "not_found")
"""The reasons that `number_checks` gives."""
TOLD = ("message", "doubt", "chance", "parcels", "options", "fixes")
"""The fields of an item that change together."""
ON_PX = 6
"""An item is about the line or the point that lies this near."""
OVERFLOW_PX = 40
"""A number lies no farther outside the parcel that it names."""


def is_pending(item: Feature) -> bool:
    """Return whether an item is open, and holds no note of a person's."""
    return item["status"] == "open" and not own_values("review", item.values)


def renewed_items(
    window: Window, before: Numbered, after: Numbered, old: list[Feature], new: list[Feature]
) -> list[Feature]:
    """Return the matched items without those that the edits settle, and with those that they raise.

    `old` and `new` are the items that matching gives without the edits and with them.
    """
    answered = set(_answered(window, before, after))
    matched = [item for item in window.matched["review"] if item not in answered]
    # A parcel that was judged anew has the item of that judgement, and no earlier one.
    earlier, made = before.layers["parcels"], after.layers["parcels"]
    changed = shapes_of([*reassessed(earlier, made), *reassessed(made, earlier)])
    judged = set(near([each for each in (*matched, *old) if each["reason"] in PARCEL_REASONS], changed, 0))
    matched, old = ([each for each in own if each not in judged] for own in (matched, old))
    known, arising = (dict(zip(_keys(own, after), own, strict=True)) for own in (old, new))
    items: dict[Hashable, Feature] = {}
    for key, item in zip(_keys(matched, after), matched, strict=True):
        slot = key if item["reason"] in OF_A_PARCEL else item
        if key not in known:
            items.setdefault(slot, item)
        elif key in arising:
            told = TOLD if known[key]["message"] != arising[key]["message"] else ()
            items.setdefault(slot, item.having({name: arising[key][name] for name in told}))
    return [
        *items.values(),
        *(item for key, item in arising.items() if key not in known and key not in items),
    ]


def _answered(window: Window, before: Numbered, after: Numbered) -> Iterator[Feature]:
    """Yield the items about the tracing that an edit has settled."""
    items, reach = window.matched["review"], ON_PX * window.pixel

    def on(reasons: Iterable[str], features: Sequence[Feature | Operation], reach: float) -> set[Feature]:
        return set(near([item for item in items if item["reason"] in reasons], shapes_of(features), reach))

    yield from on(OF_A_MISSING_LINE, [edge for edge in after.edges if edge.marks & DRAWN], reach)
    yield from on(OF_A_LINE, before.edges, reach / 2) - on(OF_A_LINE, after.edges, reach / 2)
    yield from on(OF_A_LINE, [edge for edge in after.edges if edge.marks], window.pixel)
    yield from on(OF_NO_FACE, after.faces, 0) - on(OF_NO_FACE, before.faces, 0)
    classed = [face for face in after.faces if "class" in face.marks]
    yield from on(["doubtful_class"], [*classed, *window.edits("faces", "delete")], 0)


def without_settled_points(window: Window, items: list[Feature], points: list[Feature]) -> list[Feature]:
    """Return the items but for those about a border point that a person has decided."""
    decided = [each.original for each in window.edits("border_points", "delete", "move")]
    decided += [point for point in points if point.marks]
    about = [item for item in items if item["reason"] in REASONS and item["reason"] not in OF_THE_SURVEY]
    settled = set(near(about, shapes_of(decided), window.pixel))
    return [item for item in items if item not in settled]


def _keys(items: Sequence[Feature], now: Numbered) -> list[Hashable]:
    keys: list[Hashable] = []
    for item, face in zip(items, holders(shapes_of(items), now.graph.faces).tolist(), strict=True):
        if item["reason"] in OF_A_PARCEL and face != NOTHING:
            keys.append((item["reason"], now.parcel_of_face[face]))
        else:
            keys.append((item["reason"], item.shape))
    return keys


def holder_key(parcels: list[Feature]) -> Callable[[Feature], Hashable]:
    """Return the function that tells which parcel an item is about, if it is about one."""
    tree = shapely.STRtree(shapes_of(parcels))

    def key(item: Feature) -> Hashable:
        found = tree.query(item.shape, "intersects") if item["reason"] in OF_A_PARCEL else []
        return (item["reason"], int(found[0])) if len(found) else None

    return key


def edited_items(
    items: Sequence[Feature],
    operations: Sequence[Operation],
    pixel: float,
    key: Callable[[Feature], Hashable] = lambda _: None,
) -> list[Feature]:
    """Return review items after their operations, each id once. `key` tells what else an item is known by."""
    reach = 2 * ON_PX * pixel

    def identify(item: Feature) -> list[Hashable]:
        anywhere = item["reason"] in ("not_found", *OF_THE_SURVEY) or item.scope == UNUSABLE
        identity = item["sheet"] if item["reason"] in OF_THE_SURVEY else item["message"]
        return [each for each in (item["id"], key(item), anywhere and (item["reason"], identity)) if each]

    def mismatch(edited: Feature, item: Feature) -> float:
        alike = edited["reason"] == item["reason"] and edited["message"] == item["message"]
        return float(edited.shape.distance(item.shape)) / reach if alike else np.inf

    distinct = {item["id"] or item: item for item in reversed(items)}
    edited, kept = apply_in_order(list(distinct.values())[::-1], operations, identify, mismatch, reach)
    gone = {each.feature.get("id") for each in kept}
    return [item for item in edited if not (item["id"] in gone and is_pending(item))]


def as_items(items: Iterable[tuple[Sheet, ReviewItem]], scope: str) -> list[Feature]:
    """Return review items as features."""
    return as_features(review_layers(items), scope)["review"]


def unusable_items(sheets: SheetStore, features: FeatureStore) -> list[Feature]:
    """Return an item for each feature that lies nowhere, for want of a shape or of a sheet."""
    items = []
    for layer in SCHEMAS.keys() - {"review"}:
        kind = SCHEMAS[layer].geometry_type.removeprefix("Multi").removesuffix("String").lower()
        for feature in features.of_layer("written", layer, scope=UNUSABLE):
            sheet = sheets.named(feature["sheet"]) or sheets.first
            message = f"Feature {feature.fid} of {layer} has no {kind}, so it was not used."
            if feature.shape is not None:
                message = f"Feature {feature.fid} of {layer} was not used: name its scan in the field sheet."
            place = shapely.point_on_surface(feature.shape or sheet.footprint)
            items.append((sheet, ReviewItem(place, UNUSED, message, EDIT_CHANCE, message)))
    return as_items(items, UNUSABLE)


def number_checks(sheets: SheetStore, features: FeatureStore, commune: Sequence[Sheet]) -> list[Feature]:
    """Return the items that need all numbers of a commune: twins, gaps, and unmet register entries."""
    labels, parcels = [], []
    for sheet in commune:
        scope = scope_of(sheet)
        labels += features.of_layer("written", "labels", scope=scope, sheets=[sheet.name])
        parcels += features.of_layer("written", "parcels", scope=scope, sheets=[sheet.name])
    labels = [each for each in labels if ROLES.get(each["role"]) == "parcel" and each["text"]]
    labels.sort(key=lambda each: (each["sheet"], each.shape.bounds))
    named: dict[Hashable, list[tuple[int, Series]]] = defaultdict(list)
    for index, parcel in enumerate(parcels):
        for field, series in NUMBER_FIELDS["parcels"].items():
            text = parcel[field]
            named[parcel.scope, text and numeral_of(str(text))].append((index, series))

    reach, numbers = OVERFLOW_PX * max(map(pixel_side, commune)), []
    for label in labels:
        text = str(label["text"])
        own = named.get((label.scope, numeral_of(text)), [])
        found = ((parcels[index].shape.distance(label.shape), index, series) for index, series in own)
        apart, owner, series = min(found, default=(np.inf, NOTHING, SERIES[0]))
        owner = owner if apart <= reach else NOTHING
        confidence = np.inf if label.marks else 0 if owner == NOTHING else parcels[owner]["confidence"]
        confidence = confidence if isinstance(confidence, int | float) else np.nan
        numbers.append(
            WrittenNumber(label["sheet"], text, label.shape, series == "second", owner, confidence)
        )
    index_of_numbers = NumberIndex(commune, sheets.references.register)
    index_of_numbers.add(numbers)
    return as_items(index_of_numbers.items(), NUMBER_CHECKS)
