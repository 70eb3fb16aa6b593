"""Writes a GeoPackage, which holds every layer with its QGIS style."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd
from geopandas import GeoDataFrame

from bornage.layers import SCHEMAS
from bornage.output.database import opened, quoted
from bornage.output.ogr import write_table

VERSION = "1.2"
"""GDAL before 3.7, as in Debian 12's QGIS, warns on opening the version 1.4 that is now its default."""

GEOMETRY_COLUMN = "geom"

OPTIONS = {
    "driver": "GPKG",
    "dataset_options": {"VERSION": VERSION},
    "layer_options": {"GEOMETRY_NAME": GEOMETRY_COLUMN},
}

ARROW_FEATURES = 1000
"""From so many on, Arrow is the faster way into GDAL."""


def companions(file: Path) -> list[Path]:
    """Return SQLite's logs. One left by an older file of this name would be replayed into the new one."""
    return [file.with_name(file.name + ending) for ending in ("-wal", "-shm", "-journal")]


def write(name: str, layer: GeoDataFrame, file: Path, geometry_type: str) -> None:
    """Write one layer into a GeoPackage."""
    # A user's own fields may be of types that Arrow stores otherwise.
    ours = name in SCHEMAS and list(layer.columns) == [*SCHEMAS[name].fields, "geometry"]
    options = {"geometry_type": geometry_type, "use_arrow": ours and len(layer) >= ARROW_FEATURES, **OPTIONS}
    write_table(layer, file, layer=name, **options)


def _check_indexes(file: Path) -> None:
    """Raise an `OSError` if a layer has no whole spatial index.

    GDAL writes the index as it closes a layer, and does not report that the disk was too full for it.
    """
    with opened(file, failure="the disk may be full") as db:
        for layer, column in db.execute(
            "SELECT table_name, column_name FROM gpkg_geometry_columns"
        ).fetchall():
            index = f"rtree_{layer}_{column}"
            drawn = "{0} NOT NULL AND NOT ST_IsEmpty({0})".format(quoted(column))
            shapes = f"SELECT count(*) FROM {quoted(layer)} WHERE {drawn}"
            triggers = db.execute("SELECT count(*) FROM sqlite_master WHERE name = ?", (f"{index}_delete",))
            if (
                not triggers.fetchone()[0]
                or db.execute(f"SELECT ({shapes}) - count(*) FROM {quoted(index)}").fetchone()[0]
            ):
                raise OSError(f"the disk may be full (the layer {layer} lacks its spatial index)")


def write_styles(file: Path, qml: Mapping[str, str]) -> None:
    """Finish a GeoPackage with the table in which QGIS looks for each layer's default style, and check it."""
    styles = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": list(qml),
        "f_geometry_column": GEOMETRY_COLUMN,
        "styleName": list(qml),
        "styleQML": list(qml.values()),
        "styleSLD": "",
        "useAsDefault": True,
        "description": "bornage",
        "owner": "",
        "ui": "",
        "update_time": pd.Series([pd.NaT] * len(qml), dtype="datetime64[ms]"),
    }
    write_table(pd.DataFrame(styles), file, driver="GPKG", layer="layer_styles", layer_options={"FID": "id"})
    _check_indexes(file)
