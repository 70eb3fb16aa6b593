"""The traced sheets inside a GeoPackage, to which an update joins new ones."""

import hashlib
import os
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any

from bornage.errors import CheckpointError, OutputError, SettingsError
from bornage.ingestion import Sheet
from bornage.matching import Prepared
from bornage.output.database import opened
from bornage.settings import Settings
from bornage.storage.codec import decode, encode
from bornage.storage.sources import Sources
from bornage.vectorization import SheetGraph

_TABLE, _SOURCES = "bornage_traced", "bornage_sources"


@dataclass(frozen=True)
class Kept:
    sheet: Sheet
    key: str
    """Stands for all that its tracing depended on."""
    scan: str
    """The `fingerprint` of its scan. A result is passed on, so it names none of its maker's folders."""
    options: dict[str, str]
    """What must hold for all sheets of a result, in the words of the command line."""


def fingerprint(scan: Path) -> str:
    return hashlib.sha256(os.fsencode(scan.resolve())).hexdigest()


class Archive:
    """Reads the sheets of an earlier result, if there is one. New ones wait in a scratch file."""

    def __init__(self, scratch: IO[bytes], settings: Settings, earlier: Path | None = None) -> None:
        self._scratch, self._earlier, self._options = scratch, earlier, _options(settings)
        self._new: list[tuple[str, bytes, int]] = []
        self._listing: list[bytes] = []
        self.kept: list[Kept] = []
        self.sources = Sources()
        """Whatever is here at the end is written."""
        if earlier:
            with self._reading() as db:
                db.execute("BEGIN")
                self.kept, self.sources = read_archive(db)
                self._listing = _listing(db)
            self._check_options()

    def get(self, name: str) -> Prepared:
        with self._reading() as db:
            return read_prepared(db, name)

    def traced(self, name: str) -> tuple[Sheet, SheetGraph]:
        prepared = self.get(name)
        return prepared.sheet, prepared.graph

    def put(self, prepared: Prepared, key: str) -> None:
        scan = prepared.sheet.source
        sheet = replace(prepared.sheet, source=Path(scan.name))
        try:
            size = self._scratch.write(_packed(replace(prepared, sheet=sheet)))
        except OSError as error:
            raise CheckpointError(
                f"cannot keep {sheet.name} for the result: {error.strerror or error}"
            ) from error
        self._new.append((sheet.name, _packed(Kept(sheet, key, fingerprint(scan), self._options)), size))

    def write(self, db: sqlite3.Connection) -> None:
        db.execute(f"CREATE TABLE IF NOT EXISTS {_TABLE} (sheet TEXT PRIMARY KEY, kept BLOB, prepared BLOB)")
        db.execute(f"CREATE TABLE IF NOT EXISTS {_SOURCES} (id INTEGER PRIMARY KEY, sources BLOB)")
        if _listing(db) != self._listing:
            raise OutputError(f"another run has changed {self._earlier} meanwhile: run this one again")
        self._scratch.seek(0)
        rows = ((name, kept, self._scratch.read(size)) for name, kept, size in self._new)
        db.executemany(f"INSERT OR REPLACE INTO {_TABLE} VALUES (?, ?, ?)", rows)
        write_sources(db, self.sources)

    def _check_options(self) -> None:
        for kept in self.kept:
            for name, was in kept.options.items():
                if was != self._options[name]:
                    raise SettingsError(f"{self._earlier} was made {was}: an update must be too")

    @contextmanager
    def _reading(self) -> Iterator[sqlite3.Connection]:
        assert self._earlier, "only the sheets in `kept` are asked for"
        try:
            with opened(self._earlier, failure=f"cannot update {self._earlier}") as db:
                yield db
        except CheckpointError as error:
            raise OutputError(f"cannot update {self._earlier}: {error}") from error


def has_archive(db: sqlite3.Connection) -> bool:
    return {(_TABLE,), (_SOURCES,)} <= set(db.execute("SELECT name FROM sqlite_master"))


def read_archive(db: sqlite3.Connection) -> tuple[list[Kept], Sources]:
    if not has_archive(db):
        raise CheckpointError("it is no GeoPackage that bornage vectorize wrote, or only an export of one")
    *kept, sources = map(_unpacked, _listing(db))
    return kept, sources


def read_prepared(db: sqlite3.Connection, name: str) -> Prepared:
    (blob,) = db.execute(f"SELECT prepared FROM {_TABLE} WHERE sheet = ?", (name,)).fetchone()
    prepared: Prepared = _unpacked(blob)
    return prepared


def rewrite_sheet(db: sqlite3.Connection, kept: Kept, prepared: Prepared, sources: Sources) -> None:
    """For a sheet that was given another georeference or survey. Its scan would be traced again."""
    options = kept.options | _given({"survey": sources.surveys, "land-cover": sources.land_cover})
    blobs = _packed(replace(kept, sheet=prepared.sheet, key=kept.scan, options=options)), _packed(prepared)
    db.execute(f"UPDATE {_TABLE} SET kept = ?, prepared = ? WHERE sheet = ?", (*blobs, kept.sheet.name))


def write_sources(db: sqlite3.Connection, sources: Sources) -> None:
    db.execute(f"INSERT OR REPLACE INTO {_SOURCES} VALUES (1, ?)", (_packed(sources),))


def _options(settings: Settings) -> dict[str, str]:
    files = {"survey": settings.survey, "land-cover": settings.land_cover}
    return _given(files) | {"markers": f"with --markers {settings.markers}"}


def _given(files: Mapping[str, object]) -> dict[str, str]:
    return {name: f"{'with' if file else 'without'} --{name}" for name, file in files.items()}


def _listing(db: sqlite3.Connection) -> list[bytes]:
    """The sheets, and then the sources."""
    queries = (f"SELECT kept FROM {_TABLE} ORDER BY sheet", f"SELECT sources FROM {_SOURCES}")
    return [blob for query in queries for (blob,) in db.execute(query)]


def _packed(value: object) -> bytes:
    return zlib.compress(encode(value), 1)


def _unpacked(blob: bytes) -> Any:
    try:
        return decode(zlib.decompress(blob))
    except (CheckpointError, zlib.error) as error:
        raise CheckpointError(f"{error}; make a new result") from error
