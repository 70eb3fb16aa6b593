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
from bornage.output.update.baseline import baseline, differences, record_baseline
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


def apply_update(draft: Path, file: Path, annex: Annex, motions: Mapping[str, Motion]) -> Changes:
    """`draft` is the whole result as it would be with no edits."""
    _check_systems(draft, file)
    changes, items = Changes(), []
    with opened(file, failure=f"cannot update {file}, which is as it was") as db:
        db.execute(f"ATTACH ? AS {DRAFT}", (f"{draft.absolute().as_uri()}?mode=ro",))
        db.execute("BEGIN IMMEDIATE")
        annex(db)
        reach, placed = _ground(Table(db, "sheets", GEOMETRY_COLUMN, DRAFT))
        for layer in SCHEMAS:
            if table := Table.of_layer(db, layer):  # a layer that was deleted stays so
                plan = _update_layer(table, Likeness(layer, reach, placed, motions))
                changes.added += len(plan.inserted)
                changes.changed += len(plan.changed)
                changes.removed += len(plan.deleted)
                items += [_review_item(layer, *clash) for clash in plan.clashes]
        changes.clashes = _add_to_review(db, items)
        record_baseline(db, DRAFT)
    return changes


def _check_systems(draft: Path, file: Path) -> None:
    def system(path: Path, layer: str) -> object:
        crs = pyogrio.read_info(path, layer)["crs"]
        return crs and (CRS(crs).to_epsg() or CRS(crs))

    written = system(draft, "faces")
    for layer, _ in pyogrio.list_layers(file):
        if layer in SCHEMAS and system(file, layer) != written:
            raise OutputError(f"cannot update {file}: its layer {layer} was given another CRS")


def _ground(sheets: Table) -> tuple[float, bool]:
    """The reach of the median sheet, and whether the sheets have a georeference."""
    rows = [row for chunk in sheets.chunks() for row in chunk]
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
    table.db.execute(
        "UPDATE gpkg_contents SET last_change = strftime('%Y-%m-%dT%H:%M:%fZ'), "
        "min_x = min(coalesce(min_x, :w), :w), min_y = min(coalesce(min_y, :s), :s), "
        "max_x = max(coalesce(max_x, :e), :e), max_y = max(coalesce(max_y, :n), :n) "
        "WHERE table_name = :layer",
        dict(zip("wsen", shapely.total_bounds(tree.geometries).tolist(), strict=True), layer=likeness.layer),
    )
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
