"""Writes tables of patches as one CSV file or GeoPackage, without holding them all."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, cycle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyarrow import csv
from pyproj import CRS

from bornage.errors import GeoreferenceError, OutputError, TableError
from bornage.inputs.tables import as_text
from bornage.inputs.vectors import transformed
from bornage.layers import Schema
from bornage.output import geopackage, palette
from bornage.output.atomic import check_free, staged
from bornage.output.database import opened
from bornage.output.ogr import write_stream
from bornage.output.styles import Style, qgis_style, wash
from bornage.patches.columns import (
    COLUMNS,
    DENSITY,
    GEOMETRY,
    LABEL,
    LAYER,
    boxes_in,
    crs_in,
    factorised,
    respelt,
)

FORMAT = "bornage patches, format 1"
SUFFIXES = (".gpkg", ".csv")
LABEL_COLOURS = ("#e6194b", "#0072b2", "#009e73", "#e69f00", "#911eb4", "#56b4e9", "#f032e6", "#9a6324")


@dataclass
class Tally:
    labels: Counter[str] = field(default_factory=Counter)
    """How many patches were written, by their label."""
    failures: list[str] = field(default_factory=list)
    """Why sheets were left out."""

    def __str__(self) -> str:
        counts = "".join(f", {label}: {count:,}" for label, count in sorted(self.labels.items()))
        return f"Patches: {self.labels.total():,}{counts}"

    def add(self, table: pa.Table) -> None:
        codes, labels = factorised(table[LABEL])
        self.labels.update(dict(zip(labels, np.bincount(codes).tolist(), strict=True)))

    def colours(self) -> dict[str, str]:
        """The commonest of several labels is the background, and has none."""
        common = [label for label, _ in self.labels.most_common()]
        return dict(zip(sorted(common[1:] or common), cycle(LABEL_COLOURS)))


def check_patches_destination(path: Path, *, overwrite: bool) -> None:
    check_free(path, _files(path), overwrite=overwrite)


def write_patches(tables: Iterable[pa.Table], path: Path, *, overwrite: bool = False) -> Tally:
    """All or nothing. A GeoPackage is in the CRS of the first table, and lacks what cannot be put there."""
    tally, parts = Tally(), iter(tables)
    with staged(path, _files(path), overwrite=overwrite) as draft:
        first = next(parts, None)
        parts = chain([pa.schema(COLUMNS).empty_table() if first is None else first], parts)
        (_write_rows if path.suffix.lower() == ".csv" else _write_layer)(parts, draft, tally)
    return tally


def _files(path: Path) -> list[Path]:
    if path.suffix.lower() not in SUFFIXES:
        raise OutputError(f"cannot write {path}: its name must end in .csv or .gpkg")
    return [path, *(geopackage.companions(path) if path.suffix.lower() == ".gpkg" else ())]


def _write_rows(tables: Iterator[pa.Table], file: Path, tally: Tally) -> None:
    with file.open("wb") as stream:
        for table in tables:
            tally.add(table)
            rows = respelt(table.select([name for name in table.column_names if name != GEOMETRY]), as_text)
            csv.write_csv(rows, stream, csv.WriteOptions(include_header=not stream.tell()))


def _write_layer(tables: Iterator[pa.Table], file: Path, tally: Tally) -> None:
    parts = _in_one_crs(tables, file, tally)
    first, crs = next(parts)
    write_stream(
        first,
        (part for part, _ in parts),
        file,
        layer=LAYER,
        geometry_name=GEOMETRY,
        geometry_type="Polygon",
        crs=crs and crs.to_wkt(),
        **geopackage.OPTIONS,
    )
    colours = dict.fromkeys(tally.labels, palette.HALO_COLOUR) | tally.colours()
    style = Style(wash, coloured_by=LABEL, colours=colours, named_by="image_id")
    geopackage.write_styles(file, {LAYER: qgis_style(style, Schema("Polygon", {}))})
    with opened(file, failure=f"cannot write {file.name}") as db:
        db.execute("UPDATE gpkg_contents SET description = ? WHERE table_name = ?", (FORMAT, LAYER))


def _in_one_crs(
    tables: Iterator[pa.Table], file: Path, tally: Tally
) -> Iterator[tuple[pa.Table, CRS | None]]:
    """At least one table, which may be empty."""
    system: str | None = None
    for table in tables:
        codes, systems = factorised(table["crs"]) if "crs" in table.column_names else (0, [""])
        for code, own in enumerate(systems):
            part = table if len(systems) == 1 else table.filter(np.asarray(codes == code))
            system = own if system is None else system
            try:
                features = _features(part, crs_in(own), crs_in(system), file)
            except GeoreferenceError as error:
                tally.failures.append(str(error))
                continue
            tally.add(part)
            yield features, crs_in(system)
    if not tally.labels:
        yield _features(table.slice(0, 0), None, None, file), None


def _features(table: pa.Table, own: CRS | None, crs: CRS | None, file: Path) -> pa.Table:
    names = table.column_names
    sheets = ", ".join(factorised(table["parent_id"])[1][:5]) if "parent_id" in names else "a sheet"
    if (own is None) != (crs is None):
        raise GeoreferenceError(
            f"{sheets} has {'a' if own else 'no'} CRS, unlike the first sheet: run them apart, or write CSV"
        )
    if GEOMETRY in names:
        shapes = shapely.from_wkb(table[GEOMETRY].to_numpy())
    elif "coordinates" in names and not table["coordinates"].null_count:
        shapes = shapely.box(*boxes_in(table, "coordinates", file).T)
    else:
        shapes = shapely.box(*(boxes_in(table, "pixel_bounds", file) * (1, -1, 1, -1)).T)
    fields = {name: _typed(table, name) for name in names if name != GEOMETRY and name.lower() != "fid"}
    return pa.table(
        fields | {GEOMETRY: pa.array(shapely.to_wkb(transformed(shapes, own, crs, sheets)), pa.binary())}
    )


def _typed(table: pa.Table, name: str) -> pa.ChunkedArray:
    """The numbers that a CSV file gave as text."""
    column, kind = table[name], COLUMNS.get(name, pa.float64() if name == DENSITY else pa.string())
    if column.type != pa.string() or kind == pa.string():
        return column
    try:
        return pc.replace_substring(pc.ascii_trim(column, " "), ",", ".").cast(pa.float64()).cast(kind)
    except pa.ArrowInvalid as error:
        raise TableError(f"the column {name} must hold numbers: {error}") from error
