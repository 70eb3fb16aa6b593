"""A GeoPackage as the SQLite database that it is."""

import sqlite3
import struct
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TypeAlias

import shapely

from bornage.errors import OutputError

Annex: TypeAlias = Callable[[sqlite3.Connection], None]
"""Writes tables of its own into a result, in the same transaction as the features."""
_HEADER = struct.Struct("<2sBBi")
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)
_INDEX_FUNCTIONS = ("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")


@contextmanager
def opened(file: Path, *, failure: str) -> Iterator[sqlite3.Connection]:
    """The file must exist. A transaction that is begun in the block is committed if the block ends well."""
    try:
        with closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", uri=True)) as db, db:
            # The triggers that keep the spatial index call these.
            db.create_function("ST_IsEmpty", 1, lambda blob: shapely.from_wkb(wkb_of(blob)).is_empty)
            for index, name in enumerate(_INDEX_FUNCTIONS):
                db.create_function(name, 1, lambda blob, at=index: shapely.from_wkb(wkb_of(blob)).bounds[at])
            yield db
    except sqlite3.Error as error:
        raise OutputError(f"{failure}: {error}") from error


def copy_database(file: Path, copy: Path, *, failure: str) -> None:
    """With what a GIS that has the file open has saved to its log. The copy has no log."""
    try:
        with (
            closing(sqlite3.connect(f"{file.absolute().as_uri()}?mode=rw", uri=True)) as source,
            closing(sqlite3.connect(copy)) as target,
        ):
            source.execute("BEGIN")
            source.execute("SELECT count(*) FROM sqlite_master")  # a backup would wait for a lock for ever
            source.backup(target)
            target.execute("PRAGMA journal_mode = DELETE")
    except sqlite3.Error as error:
        raise OutputError(f"{failure}: {error}") from error


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def wkb_of(blob: bytes) -> bytes:
    return blob[_HEADER.size + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :]


def blob_of(shape: shapely.Geometry, srs_id: int) -> bytes:
    return _HEADER.pack(b"GP", 0, 1, srs_id) + bytes(shape.wkb)
