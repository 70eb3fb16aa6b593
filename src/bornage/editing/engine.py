"""Changes a result in one transaction, and keeps `layers = apply(edits, match(place(graphs)))` true."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from bornage.arrays import Geometries
from bornage.batch import crs_identity
from bornage.editing import placement, review
from bornage.editing.changes import check_layer, compare_layers, signature
from bornage.editing.derivation import derive
from bornage.editing.edits import accepted_fixes, make_fixes
from bornage.editing.linework import SHORT_PX
from bornage.editing.migration import NEW_FIELDS, free_new_fields, migrate
from bornage.editing.outcome import Outcome
from bornage.editing.publishing import Changes, Difference, beyond, difference, publish
from bornage.editing.recording import record_changes
from bornage.editing.rematching import changed_region, matched_features, rematch
from bornage.editing.sheet_changes import SheetChanges, reproject_edits
from bornage.editing.window import REACH_PX, load_window
from bornage.errors import GeoreferenceError, SettingsError
from bornage.georeferencing.georeference import Georeference
from bornage.ingestion import Sheet
from bornage.inputs.tables import commune_key
from bornage.layers import SCHEMAS, Fix, make_layer
from bornage.layers.quality import QUALITY_FIELDS, sheet_quality
from bornage.matching import References, Tracing
from bornage.matching.mosaic import JoinRules
from bornage.matching.steps import JoinedBlock
from bornage.output.formats import write_geopackage
from bornage.settings import Settings
from bornage.storage.features import (
    HIDDEN,
    NUMBER_CHECKS,
    ON_MAP,
    UNUSABLE,
    Feature,
    FeatureStore,
    Region,
    shapes_of,
)
from bornage.storage.operations import Operation, OperationLog, Transform
from bornage.storage.sheets import SheetCache, SheetStore, StoredSheet, scope_of
from bornage.storage.sources import Sources
from bornage.storage.tables import create_layer, layer_tables, register_crs


def create_result(file: Path, crs: CRS | None) -> None:
    """Write a GeoPackage that has the layers and their styles, but no features and no hidden tables yet."""
    write_geopackage({name: make_layer(name, [], crs) for name in SCHEMAS}, file)


class Engine:
    """Changes a result inside its caller's transaction. It first records what a person has edited.

    Sheets, sources and operations may then be changed in any order, and `finish` derives the layers.
    """

    def __init__(
        self, db: sqlite3.Connection, cache: SheetCache | None = None, *, is_new: bool = False
    ) -> None:
        self.db, self.outcome, self.tables = db, Outcome(), layer_tables(db)
        self.features, self.log = FeatureStore(db), OperationLog(db)
        self._regions: dict[str, Region] = {}
        self._before: SheetChanges | None = None
        self._renumbered: set[str | None] = set()
        """The sheets whose numbers, or whose items about them, have changed."""
        self._new_items: set[str] = set()
        self._rated: set[str | None] = set()
        """The sheets whose quality may have changed."""
        self._has_read_points = is_new
        former = None if is_new else SheetStore(db, cache)
        if former and not former.is_former:
            self.sheets = former
        else:
            self.sheets = SheetStore.create(db)
            self.features.create()
            self.log.create()
            db.execute("CREATE TABLE bornage_touched (layer TEXT, fid INTEGER)")
        if former and former.is_former:
            self.outcome.notices += free_new_fields(db)
            self.tables = layer_tables(db)
            migrate(db, former, self.sheets, self.features, self.log)
            self.derive_all()
        if former:
            self.record_edits()

    def record_edits(self) -> None:
        """Turn what differs in the layers into one step of operations, and derive what follows from it."""
        if accepted := self._record(is_new_step=True):
            self.outcome.notices += make_fixes(self.sheets, self.features, self.tables, accepted)
            self._record(is_new_step=False)

    def _record(self, *, is_new_step: bool) -> dict[int, Fix]:
        """Log and derive what differs in the layers, and return the fixes that were accepted."""
        tables = {name: table for name, table in self.tables.items() if name != placement.LAYER}
        found = compare_layers(self.sheets, self.features, tables)
        accepted = accepted_fixes(found.changes, tables, self.outcome.notices)
        if operations := record_changes(self.sheets, self.features, found.changes):
            self.log.append(
                operations, lambda name: self.sheets.stored[name].sheet.from_map, is_new_step=is_new_step
            )
        self.outcome.notices += found.notices
        self.outcome.edits.update(
            layer for layer, *_ in {(each.layer, each.after or each.before) for each in found.changes}
        )
        self.features.remove("written", found.stale)
        for layer, own in found.present.items():
            self.features.write(layer, own)
        touched = [*found.stale, *(each.after for each in found.changes if each.after)]
        for layer, *versions in found.changes:
            if layer in ("labels", "parcels") or any(
                each and each.scope == NUMBER_CHECKS for each in versions
            ):
                self._renumbered |= {each["sheet"] for each in versions if each}
        self._rated |= {each["sheet"] for each in touched}
        self._touch(touched, operations)
        self._derive()
        return accepted

    def derive_all(self) -> None:
        """Have the edits applied again everywhere, and not only where something has changed."""
        self._regions = {each: Region.everywhere(each) for each in map(scope_of, self.sheets.sheets)}

    def undo(self) -> list[Operation]:
        """Take the last step out of the log, and return its operations."""
        self.log.remove(operations := self.log.last_step())
        self._renumbered |= {each.sheet for each in operations if each.scope == NUMBER_CHECKS}
        self._touch([], operations)
        return operations

    def put_sheet(
        self, record: StoredSheet, tracing: Tracing | None = None, transform: Transform | None = None
    ) -> None:
        """Add or change a sheet. With no tracing it keeps its own; `transform` leads from that to the new."""
        before = self._sheet_changes()
        before.names.add(record.sheet.name)
        if transform:
            before.transforms[record.sheet.name] = transform
        self.sheets.put(record, tracing)

    def remove_sheet(self, name: str) -> None:
        """Take a sheet out, with the edits on ground that no other sheet shows."""
        if len(self.sheets.stored) == 1:
            raise SettingsError(f"{name} is the only sheet of the result, and cannot be removed")
        self._sheet_changes().names.add(name)
        self.sheets.remove(name)
        self.put_sources(self.sheets.sources.without([name]))

    def put_sources(self, sources: Sources) -> None:
        """Replace the surveys, the land cover and the registers."""
        self._sheet_changes()
        self.sheets.put_sources(
            sources.spelt_as(self.tables["parcels"].fields if "parcels" in self.tables else ())
        )

    def finish(self, blocks: Iterable[JoinedBlock] | None = None) -> Outcome:
        """Derive all that has changed, and leave the layers watched for the next edits.

        The placed sheets of a new result may have been joined beforehand, in `blocks`.
        """
        if moved := self.edited_georeferences(Settings()):
            self.outcome.moves += placement.place_again(self, moved, Settings(), References())
        if self._before and not self._before.sheets:
            self._write_first(blocks)
        elif self._before:
            self._rematch(self._before)
        self._derive()
        self._show_control_points()
        for table in self.tables.values():
            table.add_declared_fields(NEW_FIELDS.get(table.layer, ()))
        self._show_quality()
        for table in self.tables.values():
            if not table.is_watched:
                table.watch()
        if (columns := {name: signature(each) for name, each in self.tables.items()}) != self.sheets.columns:
            self.sheets.put_columns(columns)
        self.db.execute("DELETE FROM bornage_touched WHERE 1")
        self.outcome.summarize(self.tables, self._before.names if self._before else None, self._new_items)
        return self.outcome

    def edited_georeferences(self, settings: Settings) -> dict[str, Georeference]:
        """Return the georeferences that edits of the control points ask for. It does so once."""
        table, has_read, self._has_read_points = self.tables.get(placement.LAYER), self._has_read_points, True
        if has_read or not table:
            return {}
        if not table.is_watched or signature(table) != self.sheets.columns.get(placement.LAYER):
            check_layer(table, self.sheets)
        elif not table.touched():
            return {}
        # The rows are those of the sheets as they were, so a sheet that has changed since is left out.
        skipped = self._before.names if self._before else ()
        found = placement.edited_georeferences(table, self.sheets, settings, self.outcome.notices, skipped)
        self.outcome.edits.update([placement.LAYER] * len(found))
        return found

    def _show_control_points(self) -> None:
        names = self._before.names if self._before else set()
        if placement.LAYER not in self.tables:  # it was deleted, or the result is older than the layer
            self.tables[placement.LAYER] = create_layer(self.db, placement.LAYER, self.tables["faces"].srs_id)
            names = set(self.sheets.stored)
        placement.show_points(self.tables[placement.LAYER], self.sheets, names)

    def _show_quality(self) -> None:
        """Write the quality of the sheets whose parcels or review items have changed."""
        found = Difference()
        for sheet in filter(None, map(self.sheets.named, self._rated)):
            scope, written = scope_of(sheet), partial(self.features.of_layer, "written", sheets=[sheet.name])
            items = (
                item for each in (scope, NUMBER_CHECKS, UNUSABLE) for item in written("review", scope=each)
            )
            parcels = (
                (each["confidence"], each["register_check"]) for each in written("parcels", scope=scope)
            )
            quality = sheet_quality(parcels, (item["status"] for item in items))
            for row in written("sheets", scope=scope):
                if (rated := row.having(quality)) is not row:
                    found.gone.append(row)
                    found.come.append(rated)
        publish(self.features, "sheets", self.tables.get("sheets"), found, lambda row: row, 1, Changes())
        self._rated = set()

    def _sheet_changes(self) -> SheetChanges:
        sheets = {sheet.name: sheet for sheet in self.sheets.sheets} if not self._before else {}
        self._before = self._before or SheetChanges(sheets, self.sheets.sources)
        return self._before

    def _touch(self, features: Iterable[Feature], operations: Iterable[Operation]) -> None:
        """Note the ground of some features and operations, with the parcels and lines that they touch."""
        shapes: dict[str, list[shapely.Geometry]] = defaultdict(list)
        for feature in features:
            shapes[feature.scope].append(feature.shape)
        for each in operations:
            shapes[each.scope] += [each.geometry, each.shape]
        for scope in shapes.keys() - {NUMBER_CHECKS, UNUSABLE}:
            own = np.array(shapes[scope], object)
            pixel = self.sheets.pixel(scope, own)
            reach = SHORT_PX * pixel
            found = self.features.in_region(
                "written", Region.around(scope, own, reach), "parcels", "boundaries"
            )
            beside = shapes_of([*found["parcels"], *found["boundaries"]])
            edit, touched = shapely.STRtree(beside).query(own, "dwithin", reach)
            # One box for each edit, since it may join what it touches.
            groups = shapely.geometrycollections(
                beside[touched], indices=np.unique(edit, return_inverse=True)[1]
            )
            self._widen(scope, np.append(own, groups) if len(edit) else own, pixel)

    def _widen(self, scope: str, shapes: Geometries, pixel: float) -> None:
        if shapely.is_geometry(shapes).any():
            region = self._regions.get(scope) or Region.around(scope, shapes[:0], 0)
            self._regions[scope] = region.plus(shapes, 2 * REACH_PX * pixel)

    def _derive(self) -> None:
        """Write what follows from the matched features and the edits, in the regions that were noted."""
        found, pixel = {name: Difference() for name in SCHEMAS}, 0.0
        for region in self._regions.values():
            while True:
                window = load_window(self.sheets, self.features, self.log, region)
                new, old = derive(window), self.features.in_region("written", region)
                rated = {row["sheet"]: {name: row[name] for name in QUALITY_FIELDS} for row in old["sheets"]}
                new["sheets"] = [row.having(rated.get(row["sheet"], {})) for row in new["sheets"]]
                own = {name: difference(old[name], region.within(new[name])) for name in SCHEMAS}
                if not len(more := beyond(region, own, REACH_PX * window.pixel)):
                    break
                region = region.plus(more, 2 * REACH_PX * window.pixel)
            pixel = max(pixel, window.pixel)
            for name, each in own.items():
                found[name].gone += each.gone
                found[name].come += each.come
        self._regions = {}
        for name, each in found.items():
            self._publish(name, each, pixel)
        for name, fields in (("labels", ("text", "role")), ("parcels", ("number", "second_number"))):
            old_numbers, new_numbers = (
                Counter(
                    (each["sheet"], *map(each.values.get, fields), name == "labels" and each.shape)
                    for each in own
                )
                for own in (found[name].gone, found[name].come)
            )
            self._renumbered |= {
                str(key[0])
                for key in (old_numbers - new_numbers) + (new_numbers - old_numbers)
                if any(key[1:])
            }
        self._check_numbers()
        self._publish_items(UNUSABLE, None, review.unusable_items(self.sheets, self.features))

    def _publish(self, layer: str, found: Difference, pixel: float) -> None:
        if found.gone or found.come:
            moved = partial(self._before.moved, self.sheets) if self._before else lambda feature: feature
            publish(self.features, layer, self.tables.get(layer), found, moved, pixel, self.outcome.changes)
        if layer in ("parcels", "review", "sheets"):
            self._rated |= {each["sheet"] for each in (*found.gone, *found.come)}
        if layer == "review":
            self._new_items |= {each["id"] for each in found.come} - {each["id"] for each in found.gone}

    def _publish_items(self, scope: str, sheets: Sequence[str] | None, items: list[Feature]) -> None:
        """Write the review items of a scope that is no ground: all of them, or those of some sheets."""
        operations = [each for each in self.log.of_scope(scope) if sheets is None or each.sheet in sheets]
        old = self.features.of_layer("written", "review", scope=scope, sheets=sheets)
        if items or old:
            pixel = self.sheets.pixel(ON_MAP, shapes_of(items[:1]))
            self._publish("review", difference(old, review.edited_items(items, operations, pixel)), pixel)

    def _check_numbers(self) -> None:
        communes: dict[str, list[Sheet]] = defaultdict(list)
        for sheet in self.sheets.sheets if self._renumbered else ():
            communes[commune_key(sheet.commune or "")].append(sheet)
        for commune in communes.values():
            names = [sheet.name for sheet in commune]
            if not self._renumbered.isdisjoint(names):
                shown = [each for each in commune if each.georeference.is_placed == self.sheets.is_placed]
                items = review.number_checks(self.sheets, self.features, shown) if shown else []
                self._publish_items(NUMBER_CHECKS, names, items)
        if removed := [name for name in self._renumbered - self.sheets.stored.keys() if name]:
            self._publish_items(NUMBER_CHECKS, removed, [])
        self._renumbered = set()

    def _write_first(self, blocks: Iterable[JoinedBlock] | None) -> None:
        """Fill a new result part by part, so that it is never whole in memory."""
        rules, items = self._rules(), self.tables.pop("review")
        scopes: dict[str, list[Sheet]] = defaultdict(list)
        for sheet in self.sheets.sheets:
            scopes[scope_of(sheet)].append(sheet)
        for scope, own in scopes.items():
            joined = blocks if scope == ON_MAP else None
            for part in matched_features(self.sheets, self.tables, own, scope, rules, joined):
                for name, features in part.items():
                    for feature in features if name == "review" else ():
                        feature.fid = HIDDEN
                    if features and name != "review":
                        self.tables[name].insert(features)
                    if features:
                        self.features.add(name, features, matched=True)
        self._renumbered, self._rated = set(self.sheets.stored), set(self.sheets.stored)
        self._check_numbers()
        self.tables["review"] = items
        for batch in self.features.hidden("review"):  # the most doubtful come first
            items.insert(batch)
            self.features.write("review", batch)
        self.tables = {name: self.tables[name] for name in SCHEMAS}

    def _rules(self) -> JoinRules:
        if self.sheets.sources.surveys and not self.sheets.is_placed and len(self.sheets.stored) > 1:
            raise GeoreferenceError("one survey cannot be laid on several scans that have no georeference")
        return JoinRules.of(self.sheets.sheets)

    def _rematch(self, before: SheetChanges) -> None:
        """Match again the ground of the sheets that have changed, and move their edits with them."""
        rules, former = self._rules(), JoinRules.of(list(before.sheets.values()))
        now = {sheet.name: sheet for sheet in self.sheets.sheets}
        is_reprojected = (former.crs and crs_identity(former.crs)) != (rules.crs and crs_identity(rules.crs))
        if is_reprojected:
            srs_id = register_crs(self.db, rules.crs)
            for table in self.tables.values():
                table.relabel(srs_id)
        if is_reprojected and former.is_placed:
            reproject_edits(self.log, former.crs, rules.crs)
        for name in before.names & before.sheets.keys():
            self._touch([], before.move_edits(self.sheets, self.log, name, self.outcome.notices))

        is_total = is_reprojected or former._replace(crs=None) != rules._replace(crs=None)
        extra, sources = self.sheets.sources.differing_shapes(before.sources), self.sheets.sources
        names = {*now, *before.sheets} if is_total or (len(extra) and not rules.is_placed) else before.names
        versions = [each[name] for each in (before.sheets, now) for name in names & each.keys()]
        regions = [Region.everywhere(scope) for scope in set(map(scope_of, versions)) - {ON_MAP}]
        placed = [sheet for sheet in versions if sheet.georeference.is_placed]
        if placed or (len(extra) and rules.is_placed):
            regions.append(
                Region.everywhere(ON_MAP) if is_total else changed_region(self.sheets, placed, extra)
            )
        for region in regions:
            changed = rematch(self.sheets, self.features, self.tables, region, names, rules)
            self._regions[region.scope] = region.plus(
                shapely.box(*self._regions.get(region.scope, region).boxes.T), 0
            )
            pixel = self.sheets.pixel(region.scope, changed)
            self._widen(region.scope, changed[region.lacks(changed, REACH_PX * pixel)], pixel)
        self._renumbered |= names if sources.registers == before.sources.registers else {*names, *now}
        left = {commune_key(before.sheets[name].commune or "") for name in names & before.sheets.keys()}
        self._renumbered |= {name for name, sheet in now.items() if commune_key(sheet.commune or "") in left}
