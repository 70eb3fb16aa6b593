"""The copy of each layer as it was written. No GIS lists it."""

import sqlite3

from bornage.layers import SCHEMAS
from bornage.output.database import quoted
from bornage.output.geopackage import GEOMETRY_COLUMN
from bornage.output.update.table import Row, Table, rows_of


def baseline(db: sqlite3.Connection, layer: str) -> Table:
    return Table(db, f"bornage_written_{layer}", GEOMETRY_COLUMN)


def record_baseline(db: sqlite3.Connection, schema: str = "main") -> None:
    """Copies the layers of an attached database, or the database's own."""
    for layer in SCHEMAS:
        copy, source = baseline(db, layer).name, Table(db, layer, GEOMETRY_COLUMN, schema)
        columns = ", ".join(map(quoted, [GEOMETRY_COLUMN, *source.fields]))
        db.execute(f"DROP TABLE IF EXISTS {copy}")
        db.execute(f"CREATE TABLE {copy} AS SELECT {columns} FROM {source.name}")


def differences(old: Table, new: Table) -> tuple[list[Row], list[Row]]:
    """The features that only the old table has, and those that only the new one has."""
    fields = list({**old.fields, **new.fields})
    first, second = (table.select("0", fields) for table in (old, new))
    gone, come = (
        rows_of(old.db.execute(f"{one} EXCEPT {other}").fetchall(), fields)
        for one, other in ((first, second), (second, first))
    )
    return gone, come
