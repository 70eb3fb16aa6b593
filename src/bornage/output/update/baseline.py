"""The copies of each layer as it was written and rebuilt. No GIS lists them."""

import sqlite3

from bornage.layers import SCHEMAS
from bornage.output.geopackage import GEOMETRY_COLUMN
from bornage.output.update.table import Row, Table, rows_of


def baseline(db: sqlite3.Connection, layer: str) -> Table:
    return Table(db, f"bornage_written_{layer}", GEOMETRY_COLUMN)


def rebuilt(db: sqlite3.Connection, layer: str) -> Table:
    """The layer as the last rebuild left it. With none so far, the table has no fields."""
    return Table(db, f"bornage_rebuilt_1_{layer}", GEOMETRY_COLUMN)


def record_baseline(db: sqlite3.Connection, schema: str = "main") -> None:
    """Copies the layers of an attached database, or the database's own."""
    for layer in SCHEMAS:
        baseline(db, layer).copy_of(Table(db, layer, GEOMETRY_COLUMN, schema))


def differences(old: Table, new: Table) -> tuple[list[Row], list[Row]]:
    """The features that only the old table has, and those that only the new one has."""
    fields = list({**old.fields, **new.fields})
    first, second = (table.select("0", fields) for table in (old, new))
    gone, come = (
        rows_of(old.db.execute(f"{one} EXCEPT {other}").fetchall(), fields)
        for one, other in ((first, second), (second, first))
    )
    return gone, come
