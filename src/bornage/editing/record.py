"""The tables by which a result knows what bornage wrote. A copy of its layers lacks them."""

import sqlite3
from pathlib import Path

from bornage.errors import OutputError, SettingsError
from bornage.output.database import opened, quoted
from bornage.output.update.table import Table
from bornage.output.update.transaction import check_system
from bornage.storage.archive import has_archive, read_archive

STYLES = "layer_styles"


def check_record(edited: Path, original: Path | None, failure: str) -> None:
    """Raises unless just one of the two holds a record, and the edited layers fit it."""
    with opened(edited, failure=failure) as db:
        faces = Table.of_layer(db, "faces")
        listed = faces and "sheet" in faces.fields
        named = {name for (name,) in db.execute("SELECT sheet FROM faces") if name} if listed else set()
        if original and has_archive(db):
            raise SettingsError(f"{edited} is a whole result: leave out --original")
    with opened(original or edited, failure=f"cannot read {original}" if original else failure) as db:
        if not has_archive(db):
            raise OutputError(
                f"{failure}: {original or 'it'} is only a copy of layers, in which edits cannot be told from "
                "the rest; give the result that they were taken from as --original"
            )
        sheets = [each.sheet for each in read_archive(db)[0]]
    if original and named and named.isdisjoint(sheet.name for sheet in sheets):
        raise OutputError(f"{failure}: {original} is a result of other sheets")
    check_system(edited, sheets[0].georeference.crs, failure)


def take_record(db: sqlite3.Connection, original: Path) -> None:
    """With the styles, unless the copy has its own."""
    present = {name for (name,) in db.execute("SELECT name FROM sqlite_master")}
    with opened(original, failure=f"cannot read {original}") as source:
        source.execute("BEGIN")
        tables = dict(source.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
        layers = {name for (name,) in source.execute("SELECT table_name FROM gpkg_contents")}
        for name in sorted(tables.keys() - present):
            if name == STYLES or (name.startswith("bornage_") and name not in layers):
                rows = source.execute(f"SELECT * FROM {quoted(name)}")
                db.execute(tables[name])
                marks = ", ".join("?" * len(rows.description))
                db.executemany(f"INSERT INTO {quoted(name)} VALUES ({marks})", rows)
    if STYLES in tables.keys() - present:
        db.execute("INSERT INTO gpkg_contents (table_name, data_type) VALUES (?, 'attributes')", (STYLES,))
