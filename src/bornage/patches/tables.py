"""Reads and writes tables of predicted patches of any length, with MapReader's columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain, cycle
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
import shapely
from pyarrow import csv
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj import CRS

from bornage.arrays import Floats, Ints
from bornage.errors import GeoreferenceError, OutputError, TableError
from bornage.georeferencing.crs import parse_crs
from bornage.inputs.tables import as_text, from_text, heading_key, read_head, read_table
from bornage.inputs.vectors import gdal_path, plain_cause, transformed
from bornage.inputs.years import PUBLISHED, SURVEYED
from bornage.layers import Schema
from bornage.output import geopackage, palette
from bornage.output.atomic import check_free, staged
from bornage.output.database import opened
from bornage.output.ogr import write_stream
from bornage.output.styles import Style, qgis_style, wash

LAYER = "patches"
LABEL = "predicted_label"
GEOMETRY = "geom"
"""This column holds WKB. A CSV file goes without it."""
STATISTICS = tuple(f"{kind}_pixel{band}" for kind in ("mean", "std") for band in ("", "_R", "_G", "_B"))
"""The means and standard deviations of a patch's pixels run from 0 to 1."""
PICTURE_SHARE = "mean_pixel_A"
"""How much of a patch is not masked."""
COLUMNS = {
    **dict.fromkeys(("image_id", "parent_id", "shape", "pixel_bounds", "coordinates", "crs"), pa.string()),
    **dict.fromkeys(("center_x", "center_y", *STATISTICS, PICTURE_SHARE), pa.float64()),
    **dict.fromkeys((SURVEYED, PUBLISHED), pa.int64()),
    LABEL: pa.string(),
    "pred": pa.int64(),
    "conf": pa.float64(),
    GEOMETRY: pa.binary(),
}
DENSITY = "density"
"""The column that the analysis of that name adds."""
TEXT_COLUMNS = ("parent_id", LABEL)


def factorised(column: pa.ChunkedArray) -> tuple[Ints, list[str]]:
    """Return each row's index among a column's distinct values, and those values as text."""
    coded = column.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    return coded.indices.to_numpy(), coded.dictionary.to_pylist()


def map_text(table: pa.Table, spell: Callable[[str], str]) -> pa.Table:
    """Return the table with a function applied to each value of its `TEXT_COLUMNS`."""
    for name in set(TEXT_COLUMNS) & set(table.column_names):
        codes, values = factorised(table[name])
        column = pa.array(map(spell, values), pa.string()).take(codes)
        table = table.set_column(table.column_names.index(name), name, column)
    return table


def boxes_in(table: pa.Table, name: str, source: Path) -> Floats:
    """Parse a column of text like "(0, 0, 100, 100)" into rows of four numbers."""
    if name not in table.column_names:
        raise TableError(f"{source} needs a column {name!r}")
    parts = pc.split_pattern(pc.ascii_trim(table[name].fill_null(""), "()[] "), ",")
    try:
        numbers = pc.ascii_trim(pc.list_flatten(parts), " ").cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        numbers = np.array([np.nan])
    if not (np.isfinite(numbers).all() and (pc.list_value_length(parts).to_numpy() == 4).all()):
        raise TableError(f"{source}: some {name} are not four numbers, like (0, 0, 100, 100)")
    boxes: Floats = numbers.reshape(-1, 4)
    return boxes


@lru_cache
def crs_in(cell: str, where: str = "the column crs") -> CRS | None:
    """Parse the CRS in a cell, or return None if it is empty. `where` names the cell in an error."""
    return parse_crs(cell, where) if cell else None


BLOCK_BYTES = 2**24


def read_patches(path: Path, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """Yield a table of patches in parts: its labels and the `columns`, which are null if it lacks them.

    A CSV file gives text. Rows without a label are passed over.
    """
    wanted = None if columns is None else [LABEL, *columns]
    try:
        for batch in (_layer if path.suffix.lower() == ".gpkg" else _rows)(path, wanted):
            table = pa.table(batch)
            for name in set(wanted or ()) - set(table.column_names):
                table = table.append_column(name, pa.nulls(len(table), pa.string()))
            labelled = pc.not_equal(table[LABEL].fill_null(""), "")
            yield table if pc.all(labelled).as_py() else table.filter(labelled)
    except (pa.ArrowException, DataSourceError, DataLayerError, UnicodeError) as error:
        raise TableError(f"cannot read {path}: {plain_cause(error)}") from error


def _layer(path: Path, wanted: list[str] | None) -> Iterator[pa.RecordBatch]:
    options = {"layer": LAYER, "columns": wanted, "read_geometry": wanted is None}
    with gdal_path(path) as name, pyogrio.open_arrow(name, use_pyarrow=True, **options) as (about, batches):
        if LABEL not in about["fields"]:
            raise TableError(f"{path}: its layer {LAYER} has no field {LABEL}")
        for batch in batches:
            yield batch.rename_columns({about["geometry_name"]: GEOMETRY}) if wanted is None else batch


def _rows(path: Path, wanted: list[str] | None) -> Iterator[pa.Table]:
    dialect, rows = read_head(path)
    found = read_table(path, {name: [heading_key(name)] for name in COLUMNS}, [LABEL], rows=rows)
    number, names = found.header
    for name, column in found.columns.items():
        names[column] = name
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise TableError(f"{path} has two columns headed {twice[0]!r}")
    kept = [name for name in names if name and name in (wanted or names)]
    encoding = dialect.encoding.replace("utf_8", "utf8")  # which is then not transcoded
    with csv.open_csv(
        path,
        csv.ReadOptions(block_size=BLOCK_BYTES, skip_rows=number, column_names=names, encoding=encoding),
        csv.ParseOptions(
            delimiter=dialect.separator,
            invalid_row_handler=lambda row: "error" if row.text.strip(f"{dialect.separator} ") else "skip",
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            include_columns=kept,
            null_values=[""],
            strings_can_be_null=True,
        ),
    ) as batches:
        for batch in batches:
            table = map_text(pa.table(batch), lambda cell: from_text(cell.strip()))
            is_header = pc.equal(pc.utf8_lower(table[LABEL]), LABEL)  # of a file that was joined on
            yield table.filter(pc.invert(is_header)) if pc.any(is_header).as_py() else table


FORMAT = "bornage patches, format 1"
SUFFIXES = (".gpkg", ".csv")
LABEL_COLOURS = ("#e6194b", "#0072b2", "#009e73", "#e69f00", "#911eb4", "#56b4e9", "#f032e6", "#9a6324")


@dataclass
class PatchCounts:
    """Holds the number of patches that were written with each label, and the sheets that failed."""

    labels: Counter[str] = field(default_factory=Counter)
    """How many patches were written, by their label."""
    failures: list[str] = field(default_factory=list)
    """Why sheets were left out."""

    def __str__(self) -> str:
        counts = "".join(f", {label}: {count:,}" for label, count in sorted(self.labels.items()))
        return f"Patches: {self.labels.total():,}{counts}"

    def add(self, table: pa.Table) -> None:
        """Count the labels of a table."""
        codes, labels = factorised(table[LABEL])
        self.labels.update(dict(zip(labels, np.bincount(codes).tolist(), strict=True)))

    def colours(self) -> dict[str, str]:
        """Return a colour for each label. The commonest of several is the background, and has none."""
        common = [label for label, _ in self.labels.most_common()]
        return dict(zip(sorted(common[1:] or common), cycle(LABEL_COLOURS)))


def check_patches_destination(path: Path, *, overwrite: bool) -> None:
    """Raise unless a table of patches can be written to the path."""
    check_free(path, _files(path), overwrite=overwrite)


def write_patches(tables: Iterable[pa.Table], path: Path, *, overwrite: bool = False) -> PatchCounts:
    """Write tables of patches atomically, as one CSV file or as a GeoPackage in the first table's CRS."""
    tally, parts = PatchCounts(), iter(tables)
    with staged(path, _files(path), overwrite=overwrite) as draft:
        first = next(parts, None)
        parts = chain([pa.schema(COLUMNS).empty_table() if first is None else first], parts)
        (_write_rows if path.suffix.lower() == ".csv" else _write_layer)(parts, draft, tally)
    return tally


def _files(path: Path) -> list[Path]:
    if path.suffix.lower() not in SUFFIXES:
        raise OutputError(f"cannot write {path}: its name must end in .csv or .gpkg")
    return [path, *(geopackage.companions(path) if path.suffix.lower() == ".gpkg" else ())]


def _write_rows(tables: Iterator[pa.Table], file: Path, tally: PatchCounts) -> None:
    with file.open("wb") as stream:
        for table in tables:
            tally.add(table)
            rows = map_text(table.select([name for name in table.column_names if name != GEOMETRY]), as_text)
            csv.write_csv(rows, stream, csv.WriteOptions(include_header=not stream.tell()))


def _write_layer(tables: Iterator[pa.Table], file: Path, tally: PatchCounts) -> None:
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
    tables: Iterator[pa.Table], file: Path, tally: PatchCounts
) -> Iterator[tuple[pa.Table, CRS | None]]:
    """Yield the tables in one CRS. There is at least one, which may be empty."""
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
    """Return the numbers that a CSV file gave as text."""
    column, kind = table[name], COLUMNS.get(name, pa.float64() if name == DENSITY else pa.string())
    if column.type != pa.string() or kind == pa.string():
        return column
    try:
        return pc.replace_substring(pc.ascii_trim(column, " "), ",", ".").cast(pa.float64()).cast(kind)
    except pa.ArrowInvalid as error:
        raise TableError(f"the column {name} must hold numbers: {error}") from error
