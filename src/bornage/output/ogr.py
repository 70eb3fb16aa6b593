"""Write a table through GDAL."""

import warnings
from pathlib import Path
from typing import Any

import pandas as pd
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError


def write_table(table: pd.DataFrame, file: Path, **options: Any) -> None:
    """`pyogrio.write_dataframe`, failing with an `OSError` as any other writer does."""
    with warnings.catch_warnings():
        # A scan with no georeference gives layers with no CRS, on purpose.
        warnings.filterwarnings("ignore", "'crs' was not provided")
        try:
            pyogrio.write_dataframe(table, file, **options)
        except (DataSourceError, DataLayerError) as error:
            # SQLite's errors quote pages of SQL before their cause, and GDAL's seldom name a full disk.
            cause = " ".join(str(error).split()).rpartition(" failed: ")[2]
            raise OSError(f"the disk may be full ({cause})") from error
