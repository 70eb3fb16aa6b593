"""The GeoPackage: every layer in one file, with its QGIS style."""

from pathlib import Path

import pandas as pd
from geopandas import GeoDataFrame

from bornage.layers import SCHEMAS
from bornage.output.ogr import write_table
from bornage.output.styles import qgis_style

VERSION = "1.2"
"""GDAL before 3.7, as in Debian 12's QGIS, warns on opening the version 1.4 that is now its default."""

GEOMETRY_COLUMN = "geom"


def companions(file: Path) -> list[Path]:
    """SQLite's logs. One left by an older file of this name would be replayed into the new one."""
    return [file.with_name(file.name + ending) for ending in ("-wal", "-shm", "-journal")]


def write(name: str, layer: GeoDataFrame, file: Path) -> None:
    write_table(
        layer,
        file,
        driver="GPKG",
        layer=name,
        geometry_type=SCHEMAS[name].geometry_type,
        dataset_options={"VERSION": VERSION},
        layer_options={"GEOMETRY_NAME": GEOMETRY_COLUMN},
    )


def write_styles(file: Path) -> None:
    """Add the table in which QGIS looks for the default style of each layer."""
    styles = {
        "f_table_catalog": "",
        "f_table_schema": "",
        "f_table_name": list(SCHEMAS),
        "f_geometry_column": GEOMETRY_COLUMN,
        "styleName": list(SCHEMAS),
        "styleQML": [qgis_style(name) for name in SCHEMAS],
        "styleSLD": "",
        "useAsDefault": True,
        "description": "bornage",
        "owner": "",
        "ui": "",
        "update_time": pd.Series([pd.NaT] * len(SCHEMAS), dtype="datetime64[ms]"),
    }
    write_table(pd.DataFrame(styles), file, driver="GPKG", layer="layer_styles", layer_options={"FID": "id"})
