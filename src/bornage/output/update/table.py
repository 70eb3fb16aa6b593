"""Reads and writes the features of one table of a GeoPackage."""

import sqlite3
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import shapely

from bornage.arrays import Geometries
from bornage.errors import OutputError
from bornage.output.database import blob_of, quoted, wkb_of

CHUNK = 5000


@dataclass(frozen=True, eq=False)
class Row:
    shape: shapely.Geometry | None
    values: dict[str, Any]
    fid: int = 0


def rows_of(records: Sequence[Sequence[Any]], fields: Sequence[str]) -> list[Row]:
    shapes = shapely.from_wkb([blob and wkb_of(blob) for _, blob, *_ in records], on_invalid="ignore")
    return [
        Row(shape, dict(zip(fields, values, strict=True)), fid)
        for shape, (fid, _, *values) in zip(shapes, records, strict=True)
    ]


class Table:
    def __init__(
        self, db: sqlite3.Connection, name: str, geometry: str, schema: str = "main", srs_id: int = 0
    ) -> None:
        self.db, self.name, self._geometry, self._srs_id = db, f"{schema}.{quoted(name)}", geometry, srs_id
        self._layer = name
        columns = db.execute("SELECT name, type FROM pragma_table_info(?, ?) WHERE NOT pk", (name, schema))
        self.fields: dict[str, str] = {field: kind for field, kind in columns if field != geometry}
        """With their SQL types."""

    @classmethod
    def of_layer(cls, db: sqlite3.Connection, layer: str, schema: str = "main") -> "Table | None":
        query = f"SELECT column_name, srs_id FROM {schema}.gpkg_geometry_columns WHERE table_name = ?"
        found = db.execute(query, (layer,)).fetchone()
        return cls(db, layer, found[0], schema, found[1]) if found else None

    def copy_of(self, source: "Table") -> None:
        columns = ", ".join(
            [f"{quoted(source._geometry)} AS {quoted(self._geometry)}", *map(quoted, source.fields)]
        )
        self.db.execute(f"DROP TABLE IF EXISTS {self.name}")
        self.db.execute(f"CREATE TABLE {self.name} AS SELECT {columns} FROM {source.name}")

    def select(self, fid: str, fields: Sequence[str]) -> str:
        """The query for `rows_of`. A field that this table lacks is null."""
        columns = (quoted(field) if field in self.fields else "NULL" for field in fields)
        return f"SELECT {', '.join([fid, quoted(self._geometry), *columns])} FROM {self.name}"

    def chunks(self) -> Iterator[list[Row]]:
        cursor = self.db.execute(self.select("rowid", list(self.fields)))
        while records := cursor.fetchmany(CHUNK):
            try:
                rows = rows_of(records, list(self.fields))
            except NotImplementedError as error:
                raise OutputError(
                    f"the layer {self._layer} holds curves: save it with straight segments"
                ) from error
            yield rows

    def rows(self) -> list[Row]:
        return [row for chunk in self.chunks() for row in chunk]

    def add_field(self, name: str, kind: str) -> None:
        if name.casefold() not in map(str.casefold, self.fields):
            self.db.execute(f"ALTER TABLE {self.name} ADD COLUMN {quoted(name)} {kind}")
            self.fields[name] = kind

    def insert(self, row: Row) -> None:
        cells = self._cells(row)
        marks = ", ".join("?" * len(cells))
        self.db.execute(f"INSERT INTO {self.name} ({', '.join(cells)}) VALUES ({marks})", [*cells.values()])

    def change(self, row: Row) -> None:
        """Sets the row's values, and its shape if it has one."""
        cells = self._cells(row)
        settings = ", ".join(f"{column} = ?" for column in cells)
        self.db.execute(f"UPDATE {self.name} SET {settings} WHERE rowid = ?", [*cells.values(), row.fid])

    def delete(self, row: Row) -> None:
        self.db.execute(f"DELETE FROM {self.name} WHERE rowid = ?", (row.fid,))

    def stretch(self, shapes: Geometries) -> None:
        """Tells a GIS that the layer has changed, and may now reach as far as these shapes."""
        if shapely.is_geometry(shapes).any():
            self.db.execute(
                "UPDATE gpkg_contents SET last_change = strftime('%Y-%m-%dT%H:%M:%fZ'), "
                "min_x = min(coalesce(min_x, :w), :w), min_y = min(coalesce(min_y, :s), :s), "
                "max_x = max(coalesce(max_x, :e), :e), max_y = max(coalesce(max_y, :n), :n) "
                "WHERE table_name = :layer",
                dict(zip("wsen", shapely.total_bounds(shapes).tolist(), strict=True), layer=self._layer),
            )

    def _cells(self, row: Row) -> dict[str, Any]:
        cells = {quoted(field): value for field, value in row.values.items() if field in self.fields}
        return cells | ({quoted(self._geometry): blob_of(row.shape, self._srs_id)} if row.shape else {})
