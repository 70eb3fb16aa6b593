"""A result file, which gives its layers and takes edits one at a time."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import shapely

from bornage.arguments import File
from bornage.editing.changes import is_edited, scope_for
from bornage.editing.engine import Engine, Outcome
from bornage.editing.numbering import LABEL_PX
from bornage.editing.window import middle_of
from bornage.errors import CheckpointError, OutputError, SettingsError
from bornage.ingestion import Sheet
from bornage.layers import SCHEMAS, Edit, Layers
from bornage.output.database import opened
from bornage.storage.features import UNUSABLE, Feature, Region
from bornage.storage.operations import Operation, OperationLog
from bornage.storage.sheets import SheetCache, SheetStore
from bornage.storage.tables import layer_tables, read_layers

ACTIONS = ("add", "delete", "move", "set")


class Result:
    """A result is a GeoPackage that `vectorize` wrote, in any format up to today's.

    Reading never changes the file. Each call that writes is one transaction, and no file is held open
    between calls, so a GIS may have it open too. What a person has edited there is rebuilt first.
    """

    def __init__(self, path: File) -> None:
        self.path, self._cache = Path(path), SheetCache()
        if not self.path.is_file():
            raise OutputError(f"cannot read {self.path}: there is no such file")
        with self.reading():
            pass

    @contextmanager
    def reading(self) -> Iterator[SheetStore]:
        """Open the file to read its sheets, their tracings and its sources."""
        with opened(self.path, failure=f"cannot read {self.path}") as db:
            with self._explained("read"):
                sheets = SheetStore(db, self._cache)
            self._cache = SheetCache() if sheets.is_former else sheets.cache
            yield sheets

    @contextmanager
    def changing(self, verb: str = "change") -> Iterator[Engine]:
        """Begin a transaction, which is committed if the block ends well. The block must call `finish`."""
        with self._opened(verb) as db:
            db.execute("BEGIN IMMEDIATE")
            cache, self._cache = self._cache, SheetCache()
            engine = Engine(db, cache)
            yield engine
        self._cache = engine.sheets.cache

    @property
    def sheets(self) -> list[Sheet]:
        """The sheets, with their georeferences."""
        with self.reading() as sheets:
            return sheets.sheets

    @property
    def operations(self) -> list[Operation]:
        """The log of edits, oldest first. Those that are not rebuilt yet are not in it."""
        with self.reading() as sheets:
            return [] if sheets.is_former else OperationLog(sheets.db).all()

    @property
    def is_edited(self) -> bool:
        """Whether the layers may hold edits that are not rebuilt yet."""
        with self.reading() as sheets:
            return is_edited(sheets.db, sheets, layer_tables(sheets.db))

    def layers(self) -> Layers:
        """Return the layers as they stand, as GeoDataFrames."""
        with self._opened("read") as db:
            db.execute("BEGIN")
            return read_layers(db)

    def apply(self, *edits: Edit) -> Outcome:
        """Make some edits as one step, and derive what follows. With none, it only rebuilds."""
        with self.changing() as engine:
            for edit in edits:
                _make(engine, edit)
            if edits:
                engine.record_edits()
            return engine.finish()

    def undo(self) -> Outcome:
        """Take back the last step: a call of `apply`, or all edits that one rebuild found."""
        with self.changing() as engine:
            engine.undo()
            return engine.finish()

    @contextmanager
    def _opened(self, verb: str) -> Iterator[sqlite3.Connection]:
        with self._explained(verb), opened(self.path, failure=f"cannot {verb} {self.path}") as db:
            yield db

    @contextmanager
    def _explained(self, verb: str) -> Iterator[None]:
        try:
            yield
        except CheckpointError as error:
            raise OutputError(f"cannot {verb} {self.path}: {error}") from error


def _make(engine: Engine, edit: Edit) -> None:
    """Write an edit into its layer, from where it takes the same way as one that was made by hand."""
    if edit.action not in ACTIONS or edit.layer not in engine.tables:
        raise SettingsError(f"an edit is one of {', '.join(ACTIONS)} on one of {', '.join(engine.tables)}")
    table, shape = engine.tables[edit.layer], edit.geometry if edit.action == "add" else edit.target
    if edit.action in ("add", "move") and not _fits(edit.layer, shape):
        raise SettingsError(
            f"to {edit.action} a feature of {edit.layer}, give a {SCHEMAS[edit.layer].geometry_type}"
        )
    if SCHEMAS[edit.layer].geometry_type == "MultiPolygon" and isinstance(shape, shapely.Polygon):
        shape = shapely.MultiPolygon([shape])
    if edit.action == "add":
        table.insert([Feature(shape, {}).having(edit.values)])
    elif not (found := table.features([edit.fid] if edit.fid else _meant(engine, edit))):
        raise SettingsError(f"the layer {edit.layer} has no feature {edit.fid or f'at {edit.geometry}'[:80]}")
    elif edit.action == "delete":
        table.delete(found)
    else:
        changed = found[0].having(edit.values, shape if edit.action == "move" else None)
        changed.fid = found[0].fid
        table.update([changed])


def _fits(layer: str, shape: shapely.Geometry | None) -> bool:
    kind = SCHEMAS[layer].geometry_type
    return bool(
        shape and shape.geom_type in (kind, kind.removeprefix("Multi")) and np.isfinite(shape.bounds).all()
    )


def _meant(engine: Engine, edit: Edit) -> list[int]:
    """Return the id of the feature that lies nearest to an edit's place, if one is near."""
    if not edit.geometry:
        raise SettingsError("an edit needs a geometry or a fid")
    place = middle_of(edit.geometry)
    if (scope := scope_for(engine.sheets, Feature(place, edit.values))) == UNUSABLE:
        raise SettingsError("the result's scans have no georeference: name one in the edit's value for sheet")
    reach = LABEL_PX * engine.sheets.pixel(scope, np.array([place]))
    nearby = engine.features.in_region("written", Region.around(scope, np.array([place]), reach), edit.layer)
    ranked = sorted(nearby[edit.layer], key=lambda each: (each.shape.distance(place), each.shape.area))
    return [each.fid for each in ranked[:1]]
