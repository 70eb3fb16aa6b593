"""The columns of a table of patches. Those that MapReader has too are named and written as there."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyproj import CRS

from bornage.arrays import Floats, Ints
from bornage.errors import TableError
from bornage.georeferencing.sources import parse_crs
from bornage.inputs.years import PUBLISHED, SURVEYED

LAYER = "patches"
LABEL = "predicted_label"
GEOMETRY = "geom"
"""As WKB. A CSV file goes without it."""
STATISTICS = tuple(f"{kind}_pixel{band}" for kind in ("mean", "std") for band in ("", "_R", "_G", "_B"))
"""From 0 to 1."""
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
USERS_TEXT = ("parent_id", LABEL)


def factorised(column: pa.ChunkedArray) -> tuple[Ints, list[str]]:
    """The distinct values of a column as text, with "" for none, and the index of each row's among them."""
    coded = column.cast(pa.string()).fill_null("").combine_chunks().dictionary_encode()
    return coded.indices.to_numpy(), coded.dictionary.to_pylist()


def respelt(table: pa.Table, spell: Callable[[str], str]) -> pa.Table:
    """With the `USERS_TEXT` changed."""
    for name in set(USERS_TEXT) & set(table.column_names):
        codes, values = factorised(table[name])
        column = pa.array(map(spell, values), pa.string()).take(codes)
        table = table.set_column(table.column_names.index(name), name, column)
    return table


def boxes_in(table: pa.Table, name: str, source: Path) -> Floats:
    """A column of text like "(0, 0, 100, 100)", as rows of four numbers."""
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
    return parse_crs(cell, where) if cell else None
