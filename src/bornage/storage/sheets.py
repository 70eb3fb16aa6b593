"""Stores the sheets of a result with their tracings, and reads them from any format."""

import hashlib
import json
import math
import os
import secrets
import sqlite3
import zlib
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from pyproj import CRS

from bornage.arrays import Floats, Geometries
from bornage.errors import CheckpointError
from bornage.ingestion import Sheet
from bornage.layers import FORMAT_VERSION
from bornage.matching import PlacedSheet, References, Tracing
from bornage.matching.precision import pixel_side
from bornage.matching.tracing import moved_readings
from bornage.settings import Markers
from bornage.storage.codec import decode, encode
from bornage.storage.features import ON_MAP
from bornage.storage.sources import Sources
from bornage.vectorization import PlacedLabel, SheetGraph

FORMER_FORMAT = 2
"""Formats 1 and 2 have the same hidden tables, with graphs in map coordinates."""
KEPT_TRACINGS = 12
"""So many placed sheets stay in memory: an edit may need a sheet with all its neighbours."""


@dataclass(frozen=True)
class StoredSheet:
    """A stored sheet is what a result knows of a scan, but for its tracing. It names none of its folders."""

    sheet: Sheet
    key: str
    """The `tracing_key` of the scan."""
    scan: str
    """The `path_digest` of the scan."""
    markers: Markers = "stone"
    location: str = ""
    """The scan's path from the result's folder, if it lay in that folder or in one beside it."""


def path_digest(scan: Path) -> str:
    """Return a text that is equal for scans at one path, and does not tell the path."""
    return hashlib.sha256(os.fsencode(scan.resolve())).hexdigest()


def scope_of(sheet: Sheet) -> str:
    """Return the scope of a sheet's features. Scans with no georeference lie on top of each other."""
    return ON_MAP if sheet.georeference.is_placed else sheet.name


def format_of(db: sqlite3.Connection) -> int | None:
    """Return the format of a result, or None for a file with no hidden tables. It raises for a newer one."""
    tables = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    versions = [FORMER_FORMAT] if {"bornage_traced", "bornage_sources"} <= tables else []
    if "bornage_result" in tables:
        versions = [int(_read(db, "format"))]
    stated = versions.copy()
    if db.execute("SELECT 1 FROM pragma_table_info('sheets') WHERE name = 'format_version'").fetchone():
        stated += db.execute(
            "SELECT coalesce(max(CAST(format_version AS INTEGER)), 0) FROM sheets"
        ).fetchone()
    if (newest := max(stated, default=0)) > FORMAT_VERSION:
        raise CheckpointError(
            f"it is in format {newest}, and this release of bornage knows none after {FORMAT_VERSION}: "
            "install a newer one"
        )
    return versions[0] if versions else None


@dataclass
class SheetCache:
    """Holds what was decoded from one revision of a result's sheets, from one transaction to the next."""

    revision: str | None = None
    stored: dict[str, StoredSheet] = field(default_factory=dict)
    sources: Sources | None = None
    references: References | None = None
    footprints: shapely.STRtree | None = None
    placed: OrderedDict[str, PlacedSheet] = field(default_factory=OrderedDict)


class SheetStore:
    """Reads the sheets of a result in any format, and writes them in today's."""

    def __init__(self, db: sqlite3.Connection, cache: SheetCache | None = None) -> None:
        if not (version := format_of(db)):
            raise CheckpointError(
                "it is no GeoPackage that bornage vectorize wrote, or only an export of one"
            )
        self.db, self.is_former = db, version == FORMER_FORMAT
        self.revision: str = "" if self.is_former else _read(db, "revision")
        """It changes whenever a sheet or a source does."""
        self.cache = cache if cache and cache.revision == self.revision else SheetCache(self.revision)
        if self.cache is not cache:
            query = (
                "SELECT kept FROM bornage_traced" if self.is_former else "SELECT sheet FROM bornage_sheets"
            )
            records = (_unpacked(blob) for (blob,) in db.execute(f"{query} ORDER BY rowid"))
            self.cache.stored = {each.sheet.name: each for each in records}

    @classmethod
    def create(cls, db: sqlite3.Connection) -> "SheetStore":
        """Make the empty tables."""
        db.execute("CREATE TABLE bornage_result (name TEXT PRIMARY KEY, value)")
        db.execute("CREATE TABLE bornage_sheets (name TEXT PRIMARY KEY, sheet BLOB, tracing BLOB)")
        first = {"format": FORMAT_VERSION, "revision": "new", "sources": pack(Sources()), "columns": "{}"}
        db.executemany("INSERT INTO bornage_result VALUES (?, ?)", first.items())
        return cls(db)

    @property
    def stored(self) -> dict[str, StoredSheet]:
        """Each sheet's record, by its name."""
        return self.cache.stored

    @property
    def sheets(self) -> list[Sheet]:
        """All sheets."""
        return [each.sheet for each in self.stored.values()]

    @property
    def is_placed(self) -> bool:
        """Whether any sheet has a georeference. The others then give no features."""
        return any(each.sheet.georeference.is_placed for each in self.stored.values())

    @property
    def first(self) -> Sheet:
        """The sheet that stands for all: the first that has a georeference, or else the first."""
        sheets = (each.sheet for each in self.stored.values())
        return next((sheet for sheet in sheets if sheet.georeference.is_placed), None) or self.sheets[0]

    @property
    def crs(self) -> CRS | None:
        """The CRS of the layers."""
        return self.first.georeference.crs

    @property
    def markers(self) -> Markers:
        """What the canton's markers are made of."""
        return next(iter(self.stored.values())).markers

    def named(self, name: object) -> Sheet | None:
        """Return the sheet of a name, if there is one."""
        return self.stored[name].sheet if isinstance(name, str) and name in self.stored else None

    def near(self, scope: str, shapes: Geometries, reach: float = 0) -> list[Sheet]:
        """Return the sheets of a scope that lie within reach of some shapes."""
        if scope != ON_MAP:
            return [sheet] if (sheet := self.named(scope)) and scope_of(sheet) == scope else []
        sheets = self.sheets
        found = np.unique(self._footprints(sheets).query(shapes, "dwithin", reach)[1])
        return [sheets[index] for index in found]

    def nearest(self, shape: shapely.Geometry) -> Sheet:
        """Return the sheet with a georeference that shows a shape, or lies nearest to it."""
        sheets = self.sheets
        found = self._footprints(sheets).query_nearest(shapely.point_on_surface(shape))
        nearest: Sheet = min((sheets[index] for index in found.tolist()), key=lambda sheet: sheet.name)
        return nearest

    def pixel(self, scope: str, shapes: Geometries) -> float:
        """Return the side of the largest working pixel under some shapes, in the map's units."""
        sheets = self.near(scope, shapes) or [self.first]
        return max(map(pixel_side, sheets))

    def tracing(self, name: str) -> Tracing:
        """Return a sheet's tracing, in its working pixels."""
        if self.is_former:
            query = "SELECT prepared FROM bornage_traced WHERE sheet = ?"
            return _in_pixels(_unpacked(self.db.execute(query, (name,)).fetchone()[0]))
        query = "SELECT tracing FROM bornage_sheets WHERE name = ?"
        tracing: Tracing = _unpacked(self.db.execute(query, (name,)).fetchone()[0])
        return tracing

    def placed(self, name: str) -> PlacedSheet:
        """Return a sheet's tracing on the map."""
        kept = self.cache.placed
        kept[name] = kept.pop(name) if name in kept else self.tracing(name).placed(self.stored[name].sheet)
        if len(kept) > KEPT_TRACINGS:
            kept.popitem(last=False)
        return kept[name]

    @property
    def sources(self) -> Sources:
        """What was read from the user's surveys, land cover and registers."""
        if not self.cache.sources:
            former = "SELECT sources FROM bornage_sources"
            blob = self.db.execute(former).fetchone()[0] if self.is_former else _read(self.db, "sources")
            self.cache.sources = _unpacked(blob)
        assert self.cache.sources
        return self.cache.sources

    @property
    def references(self) -> References:
        """The `sources` as matching takes them."""
        self.cache.references = self.cache.references or self.sources.references(self.sheets)
        return self.cache.references

    @property
    def columns(self) -> dict[str, list[str]]:
        """The fields that each layer had when it was last written."""
        columns: dict[str, list[str]] = json.loads(_read(self.db, "columns"))
        return columns

    def put_columns(self, columns: dict[str, list[str]]) -> None:
        """Note the fields that each layer has now."""
        self._set("columns", json.dumps(columns))

    def put(self, record: StoredSheet, tracing: Tracing | None = None) -> None:
        """Add or replace a sheet. With no tracing, it keeps the one that it has."""
        record = replace(record, sheet=replace(record.sheet, source=Path(record.sheet.source.name)))
        self.db.execute(
            "INSERT INTO bornage_sheets VALUES (?, ?, ?) ON CONFLICT (name) "
            "DO UPDATE SET sheet = excluded.sheet, tracing = coalesce(excluded.tracing, tracing)",
            (record.sheet.name, pack(record), tracing and pack(tracing)),
        )
        self.stored[record.sheet.name] = record
        self._revise([record.sheet.name])

    def put_packed(self, tracings: Mapping[str, bytes]) -> None:
        """Give sheets that were added with no tracing their own, which `pack` has turned into bytes."""
        query = "UPDATE bornage_sheets SET tracing = ?2 WHERE name = ?1"
        self.db.executemany(query, tracings.items())

    def remove(self, name: str) -> None:
        """Take a sheet out."""
        self.db.execute("DELETE FROM bornage_sheets WHERE name = ?", (name,))
        del self.stored[name]
        self._revise([name])

    def put_sources(self, sources: Sources) -> None:
        """Replace what the user's files said."""
        self._set("sources", pack(sources))
        self.cache.sources = sources
        self._revise([])

    def _revise(self, names: Iterable[str]) -> None:
        self.revision = self.cache.revision = secrets.token_hex(8)
        self._set("revision", self.revision)
        self.cache.references = self.cache.footprints = None
        for name in names:
            self.cache.placed.pop(name, None)

    def _set(self, name: str, value: object) -> None:
        self.db.execute("UPDATE bornage_result SET value = ? WHERE name = ?", (value, name))

    def _footprints(self, sheets: Sequence[Sheet]) -> shapely.STRtree:
        if self.cache.footprints is None:
            shapes = [sheet.footprint if sheet.georeference.is_placed else None for sheet in sheets]
            self.cache.footprints = shapely.STRtree(np.array(shapes, object))
        return self.cache.footprints


def _in_pixels(placed: PlacedSheet) -> Tracing:
    """Return the tracing that formats 1 and 2 stored on the map, without the options that it was read by."""
    sheet, numbers = placed.sheet, placed.readings.numbers
    area = shapely.transform(placed.valid, sheet.from_map) if placed.area_source == "areas" else None
    return Tracing(
        graph_in_pixels(sheet, placed.graph),
        moved_readings(placed.readings, sheet.from_map, partial(_labels_in_pixels, sheet)),
        area,
        placed.models,
        placed.version,
        "parcel" if numbers["second"] else "auto",
    )


def graph_in_pixels(sheet: Sheet, graph: SheetGraph) -> SheetGraph:
    """Return in working pixels a graph that an earlier release stored in map coordinates."""
    moved = replace(graph, labels=()).placed(sheet.from_map)
    return replace(moved, labels=_labels_in_pixels(sheet, graph.labels))


def _labels_in_pixels(sheet: Sheet, labels: Sequence[PlacedLabel]) -> tuple[PlacedLabel, ...]:
    xy: Floats = shapely.get_coordinates([label.place for label in labels])
    px, step = sheet.from_map(xy), pixel_side(sheet)
    easts, norths = ((sheet.from_map(xy + way) - px) @ (1, -1j) for way in step * np.eye(2))

    def turned(angle_deg: float, east: complex, north: complex) -> float:
        angle = math.radians(angle_deg)
        return float(np.angle(east * math.cos(angle) + north * math.sin(angle), deg=True))

    return tuple(
        replace(
            label,
            place=place,
            readings=tuple(replace(each, angle_deg=turned(each.angle_deg, *ways)) for each in label.readings),
        )
        for label, place, *ways in zip(labels, shapely.points(px), easts, norths, strict=True)
    )


def _read(db: sqlite3.Connection, name: str) -> Any:
    return db.execute("SELECT value FROM bornage_result WHERE name = ?", (name,)).fetchone()[0]


def pack(value: object) -> bytes:
    """Return the bytes in which the hidden tables hold a value."""
    return zlib.compress(encode(value), 1)


def _unpacked(blob: bytes) -> Any:
    try:
        return decode(zlib.decompress(blob))
    except (CheckpointError, zlib.error) as error:
        raise CheckpointError(f"{error}; make a new result") from error
