"""Reads the tables that users bring, as rows of text, and finds their columns."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path

from bornage.errors import TableError

LARGEST_BYTES = 100 * 2**20
"""A canton's whole register takes a tenth of this."""
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS)
SEPARATORS = ";\t,|"
Row = tuple[int, list[str]]
"""A row's number as a spreadsheet shows it, and its cells."""
TITLE_ROWS = 20
Headings = Sequence[str]
"""Patterns for a column's heading in lower case without accents or punctuation, the most telling first."""
NUMBER_WORD = r"(number|numero|nummer|num|no|nr|n)s?"
OF_WORD = r"(de|dela|du|di|of)?"
_COMMUNE = r"(commune|gemeinde|comune|municipality|parish)[ns]?"
COMMUNE_HEADINGS = (
    rf"((nom|name|nome){OF_WORD})?{_COMMUNE}(nom|name)?",
    rf"({NUMBER_WORD}|code|id){OF_WORD}{_COMMUNE}|{_COMMUNE}({NUMBER_WORD}|code|id)",
)


def read_rows(path: Path) -> list[Row]:
    """The rows that are not empty, from a CSV file or from the first worksheet that has any."""
    try:
        if path.stat().st_size > LARGEST_BYTES:
            raise TableError(f"{path} is larger than the limit of {LARGEST_BYTES >> 20} MB for a table")
        cells = _workbook(path) if path.suffix.lower() in WORKBOOKS else _text(path)
    except (OSError, csv.Error) as error:
        raise TableError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    rows = [(number, [" ".join(cell.split()) for cell in row]) for number, row in enumerate(cells, 1)]
    return [(number, row) for number, row in rows if any(row)]


def find_heading(
    rows: Sequence[Row], headings: Headings, is_header: Callable[[list[str]], bool]
) -> tuple[int, int] | None:
    """The index of the row, below any title, and the column of the most telling heading."""
    for heading in headings:
        for index, (_, cells) in enumerate(rows[:TITLE_ROWS]):
            if len(columns := headed(cells, heading)) == 1 and is_header(cells):
                return index, columns[0]
    return None


def find_column(path: Path, header: Row, headings: Headings) -> int | None:
    """The column with the most telling heading in a row of headings. Two as telling are refused."""
    number, cells = header
    for heading in headings:
        if len(columns := headed(cells, heading)) > 1:
            first, second = (cells[column] for column in columns[:2])
            raise TableError(f"{path}, row {number}: {first!r} and {second!r} head the same thing; keep one")
        if columns:
            return columns[0]
    return None


def headed(cells: list[str], heading: str) -> list[int]:
    """The columns whose cell is that heading."""
    names = (re.sub(r"[^a-z\d]", "", unicodedata.normalize("NFKD", cell).casefold()) for cell in cells)
    return [column for column, name in enumerate(names) if re.fullmatch(heading, name)]


def cell_at(cells: list[str], column: int | None) -> str:
    """Empty if the table has no such column, or the row ends before it."""
    return cells[column] if column is not None and column < len(cells) else ""


def commune_key(name: str) -> str:
    """Equal for the ways of typing one name: letter case, spacing and punctuation do not count."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _workbook(path: Path) -> list[list[str]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            sheets = (
                book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
                for name in book.sheet_names
            )
            return [list(map(_as_typed, row)) for row in next(filter(None, sheets), [])]
    except CalamineError as error:
        raise TableError(f"{path} is no readable workbook: {error}") from error


def _as_typed(cell: object) -> str:
    """A workbook stores 12 as 12.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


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
