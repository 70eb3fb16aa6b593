"""Reads and writes the tables of a result's layers, which a user sees and edits."""

import json
import sqlite3
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame, GeoSeries
from pyproj import CRS

from bornage.errors import CheckpointError
from bornage.layers import SCHEMAS, Layers, make_layer
from bornage.output import geopackage
from bornage.output.database import blobs_of, opened, quoted, wkb_of
from bornage.storage.features import Feature, shapes_of, unwrapped, without_nulls

HIDDEN_PREFIX = "bornage_"
_DIMENSIONS = {"Point": 0, "LineString": 1, "Polygon": 2, "MultiPolygon": 2}
_EVENTS = {"insert": ["new"], "update": ["old", "new"], "delete": ["old"]}
_CASTS = {
    "string": ("TEXT", "iif(typeof({0}) = 'real' AND {0} = round({0}), CAST({0} AS INTEGER), {0})"),
    "float64": ("REAL", "nullif({0}, '')"),
}
_SQL_TYPES = {"b": "BOOLEAN", "i": "INTEGER", "u": "INTEGER", "f": "REAL", "M": "DATETIME"}
_DTYPES = {"TEXT": "string", "BOOL": "boolean", "INT": "Int64", "REAL": "float64", "DOUB": "float64"}
"""The pandas type for a word in an SQL type."""
_SYSTEM = "srs_name, organization, organization_coordsys_id, definition, description"


def sql_type(dtype: Any) -> str:
    """Return the type of the column that holds values of a numpy or pandas type."""
    return _SQL_TYPES.get(dtype.kind, "TEXT")


class LayerTable:
    """Reads and writes the features of one table of a GeoPackage."""

    def __init__(self, db: sqlite3.Connection, layer: str, table: str, geometry: str, srs_id: int) -> None:
        self.db, self.layer, self.name, self.srs_id = db, layer, quoted(table), srs_id
        self._geometry = quoted(geometry)
        columns = db.execute("SELECT name, type FROM pragma_table_info(?) WHERE NOT pk", (table,))
        self.fields: dict[str, str] = {field: kind for field, kind in columns if field != geometry}
        """The name of each column but the geometry and the id, with its SQL type."""

    @classmethod
    def of(cls, db: sqlite3.Connection, layer: str) -> "LayerTable | None":
        """Return the table of a layer, unless it was deleted."""
        query = "SELECT column_name, srs_id FROM gpkg_geometry_columns WHERE table_name = ?"
        found = db.execute(query, (layer,)).fetchone()
        return cls(db, layer, layer, *found) if found else None

    @property
    def crs(self) -> CRS | None:
        """The CRS that the GeoPackage gives the layer."""
        query = f"SELECT {_SYSTEM} FROM gpkg_spatial_ref_sys WHERE srs_id = ?"
        name, authority, code, definition, _ = self.db.execute(query, (self.srs_id,)).fetchone()
        if authority.upper() == "EPSG":
            return CRS.from_epsg(code)
        return None if "undefined" in (definition.lower(), name.lower()[:9]) else CRS(definition)

    def count(self, condition: str = "1") -> int:
        """Return the number of features, or of those that meet an SQL condition."""
        return int(self.db.execute(f"SELECT count(*) FROM {self.name} WHERE {condition}").fetchone()[0])

    def features(self, fids: Iterable[int] | None = None, *, where: str = "1") -> list[Feature]:
        """Return all features or some, with flat shapes, and with none where it is of the wrong kind."""
        if fids is not None:
            where = f"rowid IN (SELECT value FROM json_each('{json.dumps(list(fids))}'))"
        shapes, rows = self._read(where)
        raised = shapely.get_coordinate_dimension(shapes) > 2
        shapes[raised] = shapely.force_2d(shapes[raised])
        kind = SCHEMAS[self.layer].geometry_type
        sizes = shapely.get_num_coordinates(shapes) == 1 if kind == "Point" else shapely.length(shapes)
        usable = (shapely.get_dimensions(shapes) == _DIMENSIONS[kind]) & (sizes > 0) & np.isfinite(sizes)
        shapes[~(usable & np.isfinite(shapely.bounds(shapes)).all(axis=1))] = None
        shapes = shapes if kind == "MultiPolygon" else unwrapped(shapes)
        return [
            Feature(shape, without_nulls(dict(zip(self.fields, values, strict=True))), fid=fid)
            for shape, (fid, _, *values) in zip(shapes, rows, strict=True)
        ]

    def frame(self) -> GeoDataFrame:
        """Return the layer as it stands, with the user's own fields."""
        shapes, rows = self._read("1")
        columns = {}
        for index, (name, kind) in enumerate(self.fields.items(), 2):
            column = pd.Series([row[index] for row in rows], dtype=object)
            dtype: Any = next((dtype for word, dtype in _DTYPES.items() if word in kind.upper()), object)
            if kind.upper().startswith("DATE"):
                column = pd.to_datetime(column, errors="coerce", format="ISO8601")
            columns[name] = column if dtype is object else column.astype(dtype, errors="ignore")
        return GeoDataFrame(columns, geometry=GeoSeries(shapes, crs=self.crs))

    def add_field(self, name: str, kind: str) -> None:
        """Add a column of an SQL type, unless there is one of that name in any letter case."""
        if name.casefold() not in map(str.casefold, self.fields):
            self.db.execute(f"ALTER TABLE {self.name} ADD COLUMN {quoted(name)} {kind}")
            self.fields[name] = kind

    def add_declared_fields(self, names: Iterable[str]) -> None:
        """Add some of the layer's declared fields, as far as it lacks them."""
        for name in (name for name in names if name not in self.fields):
            self.add_field(name, sql_type(pd.api.types.pandas_dtype(SCHEMAS[self.layer].fields[name].dtype)))

    def insert(self, features: Sequence[Feature]) -> None:
        """Add features, each of which is told its `fid`."""
        rows = self._rows(features)
        columns = [self._geometry, *map(quoted, self.fields)]
        query = f"INSERT INTO {self.name} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        for feature, row in zip(features, rows, strict=True):
            feature.fid = self.db.execute(query, row).lastrowid or 0

    def update(self, features: Sequence[Feature]) -> None:
        """Write features over those that have their `fid`."""
        rows = [(*row, each.fid) for each, row in zip(features, self._rows(features), strict=True)]
        settings = ", ".join(f"{column} = ?" for column in (self._geometry, *map(quoted, self.fields)))
        self.db.executemany(f"UPDATE {self.name} SET {settings} WHERE rowid = ?", rows)

    def delete(self, features: Iterable[Feature]) -> None:
        """Remove features by their `fid`."""
        self.db.executemany(f"DELETE FROM {self.name} WHERE rowid = ?", ((each.fid,) for each in features))

    def mend_columns(self) -> None:
        """Give each field its own letter case and type again, so that the number 412.0 is the text 412."""
        declared = {name.casefold(): name for name in SCHEMAS[self.layer].fields}
        for found, kind in list(self.fields.items()):
            if not (name := declared.get(found.casefold())):
                continue
            dtype, column = SCHEMAS[self.layer].fields[name].dtype, quoted(name)
            if dtype in _CASTS and kind.upper().startswith("TEXT") != (dtype == "string"):
                kind, cast = _CASTS[dtype]
                self.db.execute(f"ALTER TABLE {self.name} RENAME {column} TO bornage_spare")
                self.db.execute(f"ALTER TABLE {self.name} ADD {column} {kind}")
                self.db.execute(f"UPDATE {self.name} SET {column} = {cast.format('bornage_spare')}")
                self.db.execute(f"ALTER TABLE {self.name} DROP bornage_spare")
            elif found != name:
                self.db.execute(f"ALTER TABLE {self.name} RENAME {quoted(found)} TO {column}")
            else:
                continue
            del self.fields[found]
            self.fields[name] = kind

    def watch(self) -> None:
        """Have SQLite note the id of each row that any program changes, so that edits are found at once."""
        for event, rows in _EVENTS.items():
            trigger = f"bornage_{self.layer}_{event}"
            noted = ", ".join(f"('{self.layer}', {row}.rowid)" for row in rows)
            self.db.execute(f"DROP TRIGGER IF EXISTS {trigger}")
            self.db.execute(
                f"CREATE TRIGGER {trigger} AFTER {event} ON {self.name} "
                f"BEGIN INSERT INTO bornage_touched VALUES {noted}; END"
            )

    @property
    def is_watched(self) -> bool:
        """Whether `watch` still holds. It does not for a table that a program has written anew."""
        query = "SELECT count(*) FROM sqlite_master WHERE tbl_name = ? AND name GLOB 'bornage_*'"
        return bool(self.db.execute(query, (self.layer,)).fetchone()[0] == len(_EVENTS))

    def touched(self) -> set[int]:
        """Return the ids that `watch` has noted."""
        rows = self.db.execute("SELECT fid FROM bornage_touched WHERE layer = ?", (self.layer,))
        return {fid for (fid,) in rows}

    def relabel(self, srs_id: int) -> None:
        """Give the layer another CRS and no extent. Its coordinates stay."""
        self.srs_id, column = srs_id, self._geometry
        self.db.execute(
            f"UPDATE {self.name} SET {column} = with_srs({column}, ?) WHERE {column} IS NOT NULL", (srs_id,)
        )
        extent = ", (min_x, min_y, max_x, max_y) = (NULL, NULL, NULL, NULL)"
        for table, more in (("gpkg_geometry_columns", ""), ("gpkg_contents", extent)):
            self.db.execute(f"UPDATE {table} SET srs_id = ?{more} WHERE table_name = ?", (srs_id, self.layer))

    def _read(self, where: str) -> tuple[Any, list[Any]]:
        columns = ", ".join([self._geometry, *map(quoted, self.fields)])
        rows = self.db.execute(
            f"SELECT rowid, {columns} FROM {self.name} WHERE {where} ORDER BY 1"
        ).fetchall()
        try:
            wkb = np.array([row[1] and wkb_of(row[1]) for row in rows], object)
            return shapely.from_wkb(wkb, on_invalid="ignore"), rows
        except NotImplementedError as error:
            message = f"the layer {self.layer} holds curves: save it with straight segments"
            raise CheckpointError(message) from error

    def _rows(self, features: Sequence[Feature]) -> list[tuple[Any, ...]]:
        """Return the cells of features, after making room for them in the columns and the extent."""
        for feature in features:
            if not feature.values.keys() <= self.fields.keys():
                for name, value in feature.values.items():
                    self.add_field(name, sql_type(np.asarray(value).dtype))
        shapes = shapes_of(features)
        if shapely.is_geometry(shapes).any():
            self.db.execute(
                "UPDATE gpkg_contents SET last_change = strftime('%Y-%m-%dT%H:%M:%fZ'), "
                "min_x = min(coalesce(min_x, :w), :w), min_y = min(coalesce(min_y, :s), :s), "
                "max_x = max(coalesce(max_x, :e), :e), max_y = max(coalesce(max_y, :n), :n) "
                "WHERE table_name = :layer",
                dict(zip("wsen", shapely.total_bounds(shapes).tolist(), strict=True), layer=self.layer),
            )
        blobs = blobs_of(shapes, self.srs_id)
        return [
            (blob, *map(each.values.get, self.fields)) for blob, each in zip(blobs, features, strict=True)
        ]


def layer_tables(db: sqlite3.Connection) -> dict[str, LayerTable]:
    """Return the table of each layer that the user has not deleted."""
    return {name: table for name in SCHEMAS if (table := LayerTable.of(db, name))}


def create_layer(db: sqlite3.Connection, name: str, srs_id: int) -> LayerTable:
    """Add an empty layer with its spatial index, just as GDAL writes it, and return its table."""
    with tempfile.TemporaryDirectory(prefix="bornage-") as folder:
        geopackage.write(
            name, make_layer(name, [], None), file := Path(folder, "a.gpkg"), SCHEMAS[name].geometry_type
        )
        with opened(file, failure="cannot read a draft") as draft:
            own = "tbl_name = :name OR sql LIKE 'CREATE VIRTUAL%'"
            for (sql,) in draft.execute(
                f"SELECT sql FROM sqlite_master WHERE {own} ORDER BY type", {"name": name}
            ):
                if (
                    "gpkg_ogr_contents" not in sql
                ):  # GDAL counts the features of a layer that is not listed there
                    db.execute(sql)
            for table in ("gpkg_contents", "gpkg_geometry_columns", "gpkg_extensions"):
                rows = draft.execute(f"SELECT * FROM {table} WHERE table_name = ?", (name,))
                marks = ", ".join("?" * len(rows.description))
                db.executemany(f"INSERT OR REPLACE INTO {table} VALUES ({marks})", rows)
    created = LayerTable.of(db, name)
    assert created, "it was just listed"
    created.relabel(srs_id)
    return created


def read_layers(db: sqlite3.Connection) -> Layers:
    """Return the layers as they stand."""
    return {name: table.frame() for name, table in layer_tables(db).items()}


def own_layers(db: sqlite3.Connection) -> list[LayerTable]:
    """Return the layers that a person has added."""
    listed = db.execute("SELECT table_name, column_name, srs_id FROM gpkg_geometry_columns ORDER BY 1")
    return [LayerTable(db, name, name, *rest) for name, *rest in listed.fetchall() if name not in SCHEMAS]


def hidden_objects(db: sqlite3.Connection) -> list[tuple[str, str, str]]:
    """Return the type, name and SQL of each trigger, table and index that bornage keeps beside the layers."""
    return db.execute(
        f"SELECT type, name, sql FROM sqlite_master WHERE name GLOB '{HIDDEN_PREFIX}*' "
        "AND name NOT IN (SELECT table_name FROM gpkg_contents) ORDER BY type DESC, name"
    ).fetchall()


def drop_hidden(db: sqlite3.Connection) -> None:
    """Remove all that `hidden_objects` lists."""
    for kind, name, _ in hidden_objects(db):
        db.execute(f"DROP {kind} IF EXISTS {quoted(name)}")


def register_crs(db: sqlite3.Connection, crs: CRS | None) -> int:
    """Enter a CRS in a GeoPackage, in the words that GDAL has for it, and return its id."""
    with tempfile.TemporaryDirectory(prefix="bornage-") as folder:
        geopackage.write("sheets", make_layer("sheets", [], crs), file := Path(folder, "a.gpkg"), "Polygon")
        with opened(file, failure="cannot read a draft") as draft:
            tables = "gpkg_spatial_ref_sys JOIN gpkg_geometry_columns USING (srs_id)"
            number, *system = draft.execute(f"SELECT srs_id, {_SYSTEM} FROM {tables}").fetchone()
    known = dict(db.execute("SELECT srs_id, definition FROM gpkg_spatial_ref_sys"))
    if system[1] != "EPSG" and known.get(number, system[3]) != system[3]:
        number = max(known) + 1
    db.execute(
        f"INSERT OR IGNORE INTO gpkg_spatial_ref_sys (srs_id, {_SYSTEM}) VALUES (?, ?, ?, ?, ?, ?)",
        (number, *system),
    )
    return int(number)
