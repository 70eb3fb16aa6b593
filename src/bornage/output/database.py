"""Opens a GeoPackage as the SQLite database that it is."""

import os
import sqlite3
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path, PurePath
from urllib.parse import quote

import shapely

from bornage.arrays import Geometries
from bornage.errors import OutputError

_HEADER = struct.Struct("<2sBBi")
_ENVELOPE = struct.Struct("<4d")
_ENVELOPE_BYTES = (0, 32, 48, 48, 64)
_WITH_ENVELOPE, _EMPTY = 0b11, 0b10001
"""The flags of a little-endian geometry that has its bounds before it, and of one that is empty."""
_INDEX_FUNCTIONS = ("ST_MinX", "ST_MaxX", "ST_MinY", "ST_MaxY")


def sqlite_uri(file: PurePath) -> str:
    r"""Return the URI by which SQLite opens an existing file, given its absolute path.

    SQLite refuses a URI that names a host, so the server of a network share stays in the path.

    >>> from pathlib import PureWindowsPath
    >>> sqlite_uri(PureWindowsPath(r"\\server\plans\a #1.gpkg"))
    'file:////server/plans/a%20%231.gpkg?mode=rw'
    """
    path = quote(os.fsencode(file.as_posix()), safe="/:")
    return f"file://{path if path.startswith('/') else '/' + path}?mode=rw"


@contextmanager
def opened(file: Path, *, failure: str) -> Iterator[sqlite3.Connection]:
    """Open an existing file. A transaction that is begun in the block is committed if the block ends well."""
    try:
        with closing(sqlite3.connect(sqlite_uri(file.absolute()), uri=True)) as db, db:
            # The triggers that keep the spatial index call these.
            db.create_function("ST_IsEmpty", 1, lambda blob: bool(blob[3] & 0b10000))
            for side, name in enumerate(_INDEX_FUNCTIONS):
                db.create_function(name, 1, partial(_bound, side))
            db.create_function("with_srs", 2, lambda blob, srs: blob[:4] + _srs(blob, srs) + blob[8:])
            yield db
    except sqlite3.Error as error:
        busy = "another program is writing to it" if "database is locked" in str(error) else error
        raise OutputError(f"{failure}: {busy}") from error


def copy_database(file: Path, copy: Path, *, failure: str) -> None:
    """Copy a database with what a GIS that has it open has saved to its log. The copy has no log."""
    with opened(file, failure=failure) as source, closing(sqlite3.connect(copy)) as target:
        source.execute("BEGIN")
        source.execute("SELECT count(*) FROM sqlite_master")  # a backup would wait for a lock for ever
        source.backup(target)
        target.execute("PRAGMA journal_mode = DELETE")


def quoted(name: str) -> str:
    """Return the name of a table or column as SQL takes it."""
    return '"{}"'.format(name.replace('"', '""'))


def wkb_of(blob: bytes) -> bytes:
    """Return the WKB inside a GeoPackage geometry."""
    return blob[_HEADER.size + _ENVELOPE_BYTES[blob[3] >> 1 & 7] :]


def blobs_of(shapes: Geometries, srs_id: int) -> list[bytes | None]:
    """Return shapes as GeoPackage geometries."""
    full, empty = (_HEADER.pack(b"GP", 0, flags, srs_id) for flags in (_WITH_ENVELOPE, _EMPTY))
    boxes = shapely.bounds(shapes)[:, [0, 2, 1, 3]].tolist()
    return [
        wkb and (empty if is_empty else full + _ENVELOPE.pack(*box)) + wkb
        for wkb, box, is_empty in zip(shapely.to_wkb(shapes), boxes, shapely.is_empty(shapes), strict=True)
    ]


def _bound(side: int, blob: bytes) -> float:
    if blob[3] == _WITH_ENVELOPE:
        return float(_ENVELOPE.unpack_from(blob, _HEADER.size)[side])
    return float(shapely.from_wkb(wkb_of(blob)).bounds[(0, 2, 1, 3)[side]])


def _srs(blob: bytes, srs_id: int) -> bytes:
    return srs_id.to_bytes(4, "little" if blob[3] & 1 else "big", signed=True)
