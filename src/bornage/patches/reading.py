"""Reads a table of predicted patches of any length, part by part: ours, or MapReader's."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyogrio
from pyarrow import csv
from pyogrio.errors import DataLayerError, DataSourceError

from bornage.errors import TableError
from bornage.inputs.tables import from_text, heading_key, read_head, read_table
from bornage.inputs.vectors import gdal_path, plain_cause
from bornage.patches.columns import COLUMNS, GEOMETRY, LABEL, LAYER, respelt

BLOCK_BYTES = 2**24


def read_patches(path: Path, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
    """The labels and these columns, which are null where the file lacks them. By default, all that it has.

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
            table = respelt(pa.table(batch), lambda cell: from_text(cell.strip()))
            is_header = pc.equal(pc.utf8_lower(table[LABEL]), LABEL)  # of a file that was joined on
            yield table.filter(pc.invert(is_header)) if pc.any(is_header).as_py() else table
