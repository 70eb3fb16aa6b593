"""New layers in the terms of a GeoPackage, which GDAL knows best."""

import sqlite3
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bornage.layers import SCHEMAS, Layers
from bornage.output import geopackage
from bornage.output.database import opened

_SYSTEM = "srs_name, organization, organization_coordsys_id, definition, description"


@contextmanager
def drafted(parts: Iterable[Layers]) -> Iterator[sqlite3.Connection]:
    with tempfile.TemporaryDirectory(prefix="bornage-") as folder:
        geopackage.write_parts(parts, file := Path(folder, "draft.gpkg"))
        with opened(file, failure="cannot read a draft") as db:
            yield db


def take_system(db: sqlite3.Connection, draft: sqlite3.Connection) -> None:
    """Gives the layers of a result the CRS of a draft, and no extent."""
    number, *system = draft.execute(
        f"SELECT srs_id, {_SYSTEM} FROM gpkg_spatial_ref_sys JOIN gpkg_geometry_columns USING (srs_id)"
    ).fetchone()
    known = dict(db.execute("SELECT srs_id, definition FROM gpkg_spatial_ref_sys"))
    if system[1] != "EPSG" and known.get(number, system[3]) != system[3]:
        number = max(known) + 1
    db.execute(
        f"INSERT OR IGNORE INTO gpkg_spatial_ref_sys (srs_id, {_SYSTEM}) VALUES (?, ?, ?, ?, ?, ?)",
        (number, *system),
    )
    for table, more in (
        ("gpkg_geometry_columns", ""),
        ("gpkg_contents", ", (min_x, min_y, max_x, max_y) = (NULL, NULL, NULL, NULL)"),
    ):
        db.executemany(
            f"UPDATE {table} SET srs_id = ?{more} WHERE table_name = ?", [(number, name) for name in SCHEMAS]
        )
