"""The GeoPackage: every layer in one file, with its QGIS style."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd
import pyogrio
from geopandas import GeoDataFrame

from bornage.inputs.vectors import gdal_path
from bornage.layers import SCHEMAS, Layers
from bornage.output.ogr import write_table
from bornage.output.parts import batches, by_doubt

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

BATCH_FEATURES = 20_000
"""Opening the file to append takes as long as writing a thousand features, and these fit in some 30 MB."""


def companions(file: Path) -> list[Path]:
    """SQLite's logs. One left by an older file of this name would be replayed into the new one."""
    return [file.with_name(file.name + ending) for ending in ("-wal", "-shm", "-journal")]


def write(name: str, layer: GeoDataFrame, file: Path, geometry_type: str, *, append: bool = False) -> None:
    # A user's own fields may be of types that Arrow stores otherwise.
    ours = name in SCHEMAS and list(layer.columns) == [*SCHEMAS[name].fields, "geometry"]
    options = {"geometry_type": geometry_type, "use_arrow": ours and len(layer) >= ARROW_FEATURES, **OPTIONS}
    write_table(layer, file, layer=name, append=append, **options)


def write_parts(parts: Iterable[Layers], file: Path) -> None:
    """Write the layers while holding few features at a time. `file` lies in a folder for drafts."""
    unsorted = file.with_name("review.gpkg" if file.stem.lower() != "review" else "unsorted.gpkg")
    begun: set[str] = set()
    for layers, is_last in batches(parts, BATCH_FEATURES):
        for name, layer in layers.items():
            # A layer gets its fields from its first features, which may bring more than are declared.
            if len(layer) or (is_last and name not in begun):
                waits = name == "review" and (name in begun or not is_last)
                write(
                    name,
                    layer,
                    unsorted if waits else file,
                    SCHEMAS[name].geometry_type,
                    append=name in begun,
                )
                begun.add(name)
    if unsorted.exists():
        _copy_by_doubt(unsorted, file)


def _copy_by_doubt(unsorted: Path, file: Path) -> None:
    types = {name: field.dtype for name, field in SCHEMAS["review"].fields.items()}
    with gdal_path(unsorted) as source:
        doubts = pyogrio.read_dataframe(source, columns=["doubt"], read_geometry=False, fid_as_index=True)
        ids = doubts.index.to_numpy()[by_doubt(doubts)]
        for start in range(0, len(ids), BATCH_FEATURES):
            items = pyogrio.read_dataframe(source, fids=ids[start : start + BATCH_FEATURES])
            write("review", items.astype(types), file, "Point", append=start > 0)


def write_styles(file: Path, qml: Mapping[str, str]) -> None:
    """Add the table in which QGIS looks for the default style of each layer."""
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
