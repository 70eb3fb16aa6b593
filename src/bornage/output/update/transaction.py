"""Carries the changes from a new result into an old one, in one transaction."""

import hashlib
import math
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pyogrio
import shapely
from pyproj import CRS

from bornage.errors import OutputError
from bornage.layers import SCHEMAS
from bornage.output.database import Annex, opened
from bornage.output.geopackage import GEOMETRY_COLUMN
from bornage.output.update.baseline import baseline, differences, rebuilt, record_baseline
from bornage.output.update.likeness import Likeness, Motion, shapes_of
from bornage.output.update.merge import Clash, Plan, merge
from bornage.output.update.table import Row, Table

DRAFT = "draft"
REACH_PX = 6
"""Two scans of one sheet put a point this far apart at most, once the motion between them is taken out."""
MESSAGES: dict[Clash, str] = {
    "edit_kept": "An update would have changed {} here. Your edit was kept: check that it still fits.",
    "edit_carried": "An update changed the shape of a feature of {} that you had edited. Check its fields.",
}


@dataclass
class Changes:
    added: int = 0
    changed: int = 0
    removed: int = 0
    clashes: int = 0
    """The review items about edits."""

    def __str__(self) -> str:
        return f"Features added: {self.added}, changed: {self.changed}, removed: {self.removed}"


def apply_update(draft: Path, file: Path, annex: Annex, motions: Mapping[str, Motion]) -> Changes:
    """`draft` is the whole result as it would be with no edits."""
    check_system(file, pyogrio.read_info(draft, "faces")["crs"], f"cannot update {file}")
    changes, items = Changes(), []
    with opened(file, failure=f"cannot update {file}, which is as it was") as db:
        db.execute(f"ATTACH ? AS {DRAFT}", (f"{draft.absolute().as_uri()}?mode=ro",))
        db.execute("BEGIN IMMEDIATE")
        annex(db)
        reach, placed = _ground(Table(db, "sheets", GEOMETRY_COLUMN, DRAFT))
        for layer in SCHEMAS:
            if table := Table.of_layer(db, layer):  # a layer that was deleted stays so
                likeness = Likeness(layer, reach, placed, motions)
                plan = _update_layer(table, likeness)
                if (copy := rebuilt(db, layer)).fields:  # or the next rebuild would take the update for edits
                    _update_layer(copy, likeness)
                changes.added += len(plan.inserted)
                changes.changed += len(plan.changed)
                changes.removed += len(plan.deleted)
                items += [_review_item(layer, *clash) for clash in plan.clashes]
        changes.clashes = _add_to_review(db, items)
        record_baseline(db, DRAFT)
    return changes


def check_system(file: Path, written: str | CRS | None, failure: str) -> None:
    def system(crs: str | CRS | None) -> object:
        return crs and (CRS(crs).to_epsg() or CRS(crs))

    for layer, _ in pyogrio.list_layers(file):
        if layer in SCHEMAS and system(pyogrio.read_info(file, layer)["crs"]) != system(written):
            own = f"is in {CRS(written).name}" if written else "has none until rebuild --gcps places it"
            raise OutputError(f"{failure}: its layer {layer} was given another CRS, and the result {own}")


def _ground(sheets: Table) -> tuple[float, bool]:
    """The reach of the median sheet, and whether the sheets have a georeference."""
    rows = sheets.rows()
    pixels = sorted(
        shapely.area(row.shape) / row.values["width_px"] / row.values["height_px"] for row in rows
    )
    return REACH_PX * math.sqrt(pixels[len(rows) // 2]), rows[0].values["georeference"] != "none"


def _update_layer(table: Table, likeness: Likeness) -> Plan:
    written, fresh = (
        baseline(table.db, likeness.layer),
        Table(table.db, likeness.layer, GEOMETRY_COLUMN, DRAFT),
    )
    gone, come = differences(written, fresh)
    if not (changing := gone + come):
        return Plan()
    for name, kind in fresh.fields.items():
        if name not in written.fields:
            table.add_field(name, kind)
    tree = shapely.STRtree(shapes_of(changing))
    before, present = (
        [row for chunk in each.chunks() for row in likeness.near(chunk, changing, tree)]
        for each in (written, table)
    )
    plan = merge(likeness, gone, come, before, present)
    for rows, action in (
        (plan.deleted, table.delete),
        (plan.changed, table.change),
        (plan.inserted, table.insert),
    ):
        for row in rows:
            action(row)
    table.stretch(tree.geometries)
    return plan


def _review_item(layer: str, row: Row, clash: Clash) -> Row:
    place = shapely.force_2d(shapely.point_on_surface(row.shape))
    digest = hashlib.sha256(ascii((layer, clash, row.values.get("sheet"), place.wkb)).encode())
    return Row(
        place,
        {
            "sheet": row.values.get("sheet"),
            "id": digest.hexdigest()[:12],
            "reason": clash,
            "message": MESSAGES[clash].format(f"the layer {layer}"),
            "status": "open",
            "doubt": 0.9,
        },
    )


def _add_to_review(db: sqlite3.Connection, items: list[Row]) -> int:
    if items and (review := Table.of_layer(db, "review")):
        listed = {row.values.get("id") for chunk in review.chunks() for row in chunk}
        items = list({item.values["id"]: item for item in items if item.values["id"] not in listed}.values())
        for item in items:
            review.insert(item)
    return len(items)
