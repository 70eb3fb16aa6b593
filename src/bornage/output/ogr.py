"""Write a table through GDAL."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from bornage.inputs.vectors import gdal_path
from bornage.overlapping import while_any

DRAFT_OPTIONS = {"OGR_SQLITE_SYNCHRONOUS": "OFF", "OGR_SQLITE_JOURNAL": "MEMORY"}
"""Only drafts are written, and flushed when whole. SQLite would wait for the disk 20 times a layer."""


def write_table(table: pd.DataFrame, file: Path, **options: Any) -> None:
    """Write a table through GDAL. It fails with an `OSError`."""
    with _as_any_writer(), gdal_path(file) as name:
        pyogrio.write_dataframe(table, name, **options)


def write_stream(first: pa.Table, rest: Iterator[pa.Table], file: Path, **options: Any) -> None:
    """Write tables as one layer. That is three times as fast as appending, as the index is built once."""
    raised: list[BaseException] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            yield from first.to_batches()
            for table in rest:
                yield from table.select(first.column_names).cast(first.schema).to_batches()
        except GeneratorExit:
            raise
        except BaseException as error:  # Only its text would come back through GDAL.
            raised.append(error)

    with _as_any_writer(), gdal_path(file) as name:
        pyogrio.write_arrow(pa.RecordBatchReader.from_batches(first.schema, batches()), name, **options)
    if raised:
        raise raised[0]


@contextmanager
def _as_any_writer() -> Iterator[None]:
    """Write a draft within the block, and turn GDAL's errors into an `OSError`."""
    try:
        with _drafting():
            yield
    except (DataSourceError, DataLayerError) as error:
        # SQLite's errors quote pages of SQL before their cause, and GDAL's seldom name a full disk.
        cause = " ".join(str(error).split()).rpartition(" failed: ")[2]
        raise OSError(f"the disk may be full ({cause})") from error


@while_any
@contextmanager
def _drafting() -> Iterator[None]:
    with warnings.catch_warnings():
        # A scan with no georeference gives layers with no CRS, on purpose.
        warnings.filterwarnings("ignore", "'crs' was not provided")
        before = {name: pyogrio.get_gdal_config_option(name) for name in DRAFT_OPTIONS}
        pyogrio.set_gdal_config_options(DRAFT_OPTIONS)
        try:
            yield
        finally:
            pyogrio.set_gdal_config_options(before)
