"""Opens a result file, which gives its layers and takes edits one at a time."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bornage.arguments import File
from bornage.editing.changes import is_edited
from bornage.editing.edits import make_edit
from bornage.editing.engine import Engine
from bornage.editing.outcome import Outcome
from bornage.errors import CheckpointError, OutputError
from bornage.ingestion import Sheet
from bornage.layers import Edit, Layers
from bornage.output.database import opened
from bornage.storage.operations import Operation, OperationLog
from bornage.storage.sheets import SheetCache, SheetStore
from bornage.storage.tables import layer_tables, read_layers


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
                make_edit(engine.sheets, engine.features, engine.tables, edit)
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
