"""Reads the tables that users bring, as rows of text."""

import csv
import io
from collections import Counter
from pathlib import Path

from bornage.errors import TableError

LARGEST_BYTES = 100 * 2**20
"""A canton's whole register takes a tenth of this."""
SEPARATORS = ";\t,|"
Row = tuple[int, list[str]]
"""A row's number as a spreadsheet shows it, and its cells."""


def read_rows(path: Path) -> list[Row]:
    """The rows that are not empty, from a CSV file or from the first worksheet that has any."""
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise TableError(f"{path} is larger than the limit of {LARGEST_BYTES >> 20} MB for a table")
        cells = _workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm", ".xls", ".ods") else _text(path)
    except (OSError, csv.Error) as error:
        raise TableError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    rows = [(number, [" ".join(cell.split()) for cell in row]) for number, row in enumerate(cells, 1)]
    return [(number, row) for number, row in rows if any(row)]


def _workbook(path: Path) -> list[list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = (
                book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            )
            return [[str(cell) for cell in row] for row in next(filter(None, sheets), [])]
    except CalamineError as error:
        raise TableError(f"{path} is no readable workbook: {error}") from error


def _text(path: Path) -> list[list[str]]:
    from charset_normalizer import from_path

    text = from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if text is None:
        raise TableError(f"{path} is neither a text file nor named as a workbook (.xlsx, .xls or .ods)")
    readings = [
        list(csv.reader(io.StringIO(str(text), newline=""), delimiter=separator, skipinitialspace=True))
        for separator in SEPARATORS
    ]
    return max(readings, key=_regular_rows)


def _regular_rows(rows: list[list[str]]) -> int:
    """How many rows a separator splits into the same number of cells."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
