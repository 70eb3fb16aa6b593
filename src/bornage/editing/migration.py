"""Brings a result of format 1 or 2 into today's, with its edits.

Those formats kept no operations, but a copy of the layers as they were matched, and one as the last rebuild
left them. The operations are what leads from the one to the other. Later edits are found as any are.
"""

import sqlite3
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely

from bornage.correspondence import mostly_covered, overlaps
from bornage.editing import linework
from bornage.editing.changes import pair_features, scope_for, signature
from bornage.editing.derivation import derive
from bornage.editing.fields import NUMBER_FIELDS, own_values
from bornage.editing.numbering import differing
from bornage.editing.recording import Recorder
from bornage.editing.review import OF_A_COMMUNE, is_pending
from bornage.editing.topology import ALIKE
from bornage.editing.window import EFFECT, load_window, near
from bornage.layers import FORMAT_VERSION, SCHEMAS
from bornage.layers.quality import QUALITY_FIELDS
from bornage.matching.confidence.assessment import PARCEL_REASONS
from bornage.output.database import quoted
from bornage.output.geopackage import GEOMETRY_COLUMN
from bornage.storage.features import (
    DRAWN,
    HIDDEN,
    MARK_FIELD,
    NEW,
    NUMBER_CHECKS,
    REBUILT,
    SHAPE,
    Feature,
    FeatureStore,
    Region,
    Values,
    shapes_of,
    valid_shapes,
)
from bornage.storage.operations import Operation, OperationLog
from bornage.storage.sheets import SheetStore, scope_of
from bornage.storage.tables import LayerTable

DISPLACED_PX = 100
"""An update that moved a sheet left its rebuilt lines behind, at most this far from their new place."""
SAME_POINT_PX = 1

JUDGED = PARCEL_REASONS | {"stray_number", "dropped_number"}
NEW_FIELDS = {
    "parcels": ("confidence", "register_area_m2", "register_check", "register_decided"),
    "review": ("chance", "parcels", "options", "accept", "fixes"),
    "sheets": QUALITY_FIELDS,
}
"""The fields that formats 1 and 2 lacked, so that a person may have used their names."""

Layers = dict[str, list[Feature]]


def free_new_fields(db: sqlite3.Connection) -> list[str]:
    """Rename a person's own fields whose names bornage now uses, and return a notice for each."""
    notices = []
    for layer, names in NEW_FIELDS.items():
        for table in (layer, f"bornage_written_{layer}", f"bornage_rebuilt_1_{layer}"):
            columns = db.execute("SELECT name FROM pragma_table_info(?)", (table,)).fetchall()
            for name in (name for (name,) in columns if name.casefold() in names):
                db.execute(f"ALTER TABLE {table} RENAME {quoted(name)} TO {quoted(f'my_{name}')}")
                notices += [f"Your field {name} of {layer} is now my_{name}."] * (table == layer)
    return notices


def migrate(
    db: sqlite3.Connection, former: SheetStore, sheets: SheetStore, features: FeatureStore, log: OperationLog
) -> None:
    """Fill today's empty hidden tables from those of format 1 or 2, and drop those."""
    for name, record in former.stored.items():
        sheets.put(record, former.tracing(name))
    sheets.put_sources(former.sources)
    matched: Layers = {}
    last: Layers = {}
    columns = {}
    for layer in SCHEMAS:
        names = f"bornage_written_{layer}", f"bornage_rebuilt_1_{layer}"
        first, second = (LayerTable(db, layer, name, GEOMETRY_COLUMN, 0) for name in names)
        second = second if second.fields else first
        matched[layer], last[layer] = (
            _features(sheets, each) if each.fields else [] for each in (first, second)
        )
        columns[layer] = signature(second)
        for name in names:
            db.execute(f"DROP TABLE IF EXISTS {name}")
    db.execute("DROP TABLE bornage_traced")
    db.execute("DROP TABLE bornage_sources")
    sheets.put_columns(columns)

    matched["sheets"] = [each.having({"format_version": FORMAT_VERSION}) for each in matched["sheets"]]
    for layer in SCHEMAS:
        features.add(layer, [each for each in matched[layer] if each.scope != NUMBER_CHECKS], matched=True)
        twins = {(each.shape, *each.values.items()): each.row for each in matched[layer]}
        for each in last[layer]:
            each.fid, each.row = HIDDEN, twins.pop((each.shape, *each.values.items()), 0)
        features.write(layer, last[layer])

    def append(operations: list[Operation]) -> None:
        log.append(operations, lambda name: sheets.stored[name].sheet.from_map)

    append(
        list(_of_items(Recorder(sheets, features, NUMBER_CHECKS), _of_scope(last, NUMBER_CHECKS)["review"]))
    )
    for scope in dict.fromkeys(map(scope_of, sheets.sheets)):
        recorder, old, new = (
            Recorder(sheets, features, scope),
            _of_scope(matched, scope),
            _of_scope(last, scope),
        )
        pixel = sheets.pixel(scope, shapes_of(old["sheets"]))
        append(
            [
                *_of_lines(recorder, old["boundaries"], new["boundaries"], pixel),
                *_of_others(recorder, old, new),
            ]
        )
        derived = derive(load_window(sheets, features, log, Region.everywhere(scope)))
        append([*_of_the_rest(recorder, derived, new, pixel), *_of_judged(recorder, derived, new)])


def _features(sheets: SheetStore, table: LayerTable) -> list[Feature]:
    features = table.features() if table.fields else []
    for each in features:
        each.fid, each.scope = 0, NUMBER_CHECKS if each["reason"] in OF_A_COMMUNE else scope_for(sheets, each)
    return features


def _of_scope(layers: Layers, scope: str) -> Layers:
    return {name: [each for each in own if each.scope == scope] for name, own in layers.items()}


def _typed(layer: str, feature: Feature, was: Feature | None = None) -> Values:
    """Return the fields that a person has set: the marked ones, and their own as far as they differ."""
    own = own_values(layer, dict.fromkeys(was.values if was else ()) | feature.values)
    typed = {name: value for name, value in own.items() if not was or was.values.get(name) != value}
    return typed | {name: feature[name] for name in sorted(feature.marks & SCHEMAS[layer].fields.keys())}


def _of_lines(
    recorder: Recorder, old: list[Feature], new: list[Feature], pixel: float
) -> Iterator[Operation]:
    traced = [each for each in new if not each.marks & DRAWN]
    lost, parts = differing(old, traced, []), differing(traced, old, [])
    rebuilt = [each for each in parts if each[MARK_FIELD] == REBUILT]
    steps = linework.steps_of(shapes_of(lost), np.full(len(lost), pixel))
    on_lost = set(
        near(
            [each.having({}, each.shape.interpolate(0.5, normalized=True)) for each in rebuilt],
            shapes_of(lost),
            pixel / 10,
        )
    )
    in_place = {each.shape for each in on_lost}
    displaced = [each for each in rebuilt if each.shape.interpolate(0.5, normalized=True) not in in_place]
    left = linework.without(steps, linework.followed(shapes_of(parts), steps, lambda path, _: path >= 0))
    for index in np.unique(left["face"]).tolist():
        line = lost[index]
        twins = near(
            [each for each in displaced if each["score"] == line["score"]],
            shapes_of([line]),
            DISPLACED_PX * pixel,
        )
        for piece in () if twins else shapely.get_parts(linework.merged(left[left["face"] == index])):
            yield recorder.operation("delete", "boundaries", line.having({}, piece))
    for line in new:
        values = _typed("boundaries", line)
        for shape in shapely.get_parts(line.shape) if line.marks & DRAWN else ():
            drawn = recorder.operation(
                "add" if NEW in line.marks else "move", "boundaries", line.having({}, shape), values
            )
            yield drawn if NEW in line.marks else replace(drawn, target=shape)
        if values and not line.marks & DRAWN:
            yield recorder.operation("set", "boundaries", line, values)


def _of_others(recorder: Recorder, old: Layers, new: Layers) -> Iterator[Operation]:
    for layer in NUMBER_FIELDS:
        for each in new[layer]:
            if NEW in each.marks:
                yield recorder.operation("add", layer, each, _typed(layer, each))
            elif SHAPE in each.marks:
                yield replace(recorder.operation("move", layer, each, _typed(layer, each)), target=each.shape)
            elif values := _typed(layer, each):
                yield recorder.operation("set", layer, each, values)
    for layer in ("labels", "border_points"):
        pairs, _ = pair_features(layer, old[layer], new[layer])
        for was, each in pairs:
            if NEW in each.marks:
                yield recorder.operation("add", layer, each, own_values(layer, each.values))
            elif SHAPE in each.marks:
                moved = recorder.operation("move", layer, was or each, _typed(layer, each, was))
                yield replace(moved, target=each.shape)
            elif values := _typed(layer, each, was if was and was.shape == each.shape else None):
                yield recorder.operation("set", layer, each, values)
        continued = {was for was, each in pairs if NEW not in each.marks}
        if layer == "labels":
            yield from (
                recorder.operation("delete", layer, each) for each in old[layer] if each not in continued
            )
    yield from _of_items(recorder, new["review"])


def _of_items(recorder: Recorder, items: list[Feature]) -> Iterator[Operation]:
    for item in items:
        # The message of an item may be all that is left of a value.
        if not item["id"] or (item["reason"] == EFFECT and "It had" in item["message"]):
            yield recorder.operation("add", "review", item)
        elif not is_pending(item):
            yield recorder.operation(
                "set", "review", item, {"status": item["status"]} | _typed("review", item)
            )


def _of_judged(recorder: Recorder, derived: Layers, last: Layers) -> Iterator[Operation]:
    """Yield the edits that keep the items of edited parcels as they were, though these are judged anew."""
    fields, closed = (
        ("id", "message", "doubt"),
        {each["id"] for each in last["review"] if not is_pending(each)},
    )
    for item in differing(derived["review"], last["review"], fields):
        if item["reason"] in JUDGED and item["id"] not in closed:
            yield recorder.operation("delete", "review", item)
    for item in differing(last["review"], derived["review"], fields):
        if item["reason"] in JUDGED and item["id"] and is_pending(item):
            yield recorder.operation("add", "review", item)


def _of_the_rest(recorder: Recorder, derived: Layers, last: Layers, pixel: float) -> Iterator[Operation]:
    """Yield the edits that left no mark: what is derived was deleted if the layers lack it."""
    for layer in ("faces", "parcels"):
        shown = mostly_covered(valid_shapes(derived[layer]), valid_shapes(last[layer]))
        yield from (
            recorder.operation("delete", layer, derived[layer][index]) for index in np.flatnonzero(~shown)
        )
    faces = valid_shapes(last["faces"])
    for index in np.flatnonzero(~mostly_covered(faces, shapes_of(derived["faces"]))):
        yield recorder.operation(
            "add", "faces", Feature(faces[index].point_on_surface().buffer(pixel / 100), {})
        )
    pairs = overlaps(faces, shapes_of(derived["faces"]), least_share=ALIKE)
    for one, other, iou in zip(pairs.first, pairs.second, pairs.iou, strict=True):
        if iou > ALIKE and (face := last["faces"][one])["class"] != derived["faces"][other]["class"]:
            yield recorder.operation("set", "faces", face, {"class": face["class"]})
    points = last["border_points"]
    standing = set(near(derived["border_points"], shapes_of(points), SAME_POINT_PX * pixel))
    ids = {each["survey_id"] for each in points}
    met = set(near(points, shapes_of(derived["border_points"]), SAME_POINT_PX * pixel))
    displaced = shapes_of(each for each in points if each not in met and each[MARK_FIELD] == REBUILT)
    rebuilt = [each for each in derived["border_points"] if each[MARK_FIELD] == REBUILT]
    standing |= set(near(rebuilt, displaced, DISPLACED_PX * pixel))
    for each in derived["border_points"]:
        if each["survey_id"] not in ids if each["survey_id"] else each not in standing:
            yield recorder.operation("delete", "border_points", each)
