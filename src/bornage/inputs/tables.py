"""Reads the tables that users bring, as rows of text, and finds their columns."""

import codecs
import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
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
HEAD_BYTES = 2**18
"""How much of a table that is too large to be read whole is looked at to tell how it is written."""
FORMULA = r"[=@\t\r]|[+-](?![\d.]+$)"
"""How the text begins that a spreadsheet would run."""


@dataclass(frozen=True)
class Dialect:
    """How a CSV file is written."""

    encoding: str = "utf_8"
    separator: str = ","


def read_rows(path: Path) -> list[Row]:
    """The rows that are not empty, from a CSV file or from the first worksheet that has any."""
    with _explained(path):
        if path.stat().st_size > LARGEST_BYTES:
            raise TableError(f"{path} is larger than the limit of {LARGEST_BYTES >> 20} MB for a table")
        is_workbook = path.suffix.lower() in WORKBOOKS
        return _filled(_workbook(path) if is_workbook else _text(path, path.read_bytes())[1])


def read_head(path: Path, size: int = HEAD_BYTES) -> tuple[Dialect, list[Row]]:
    """How a CSV file of any size is written, and its first rows."""
    with _explained(path), path.open("rb") as file:
        head = file.read(size)
        # Cut where a line ends, so that no letter is cut in two. In UTF-16, two bytes end it.
        end = head.rfind(b"\n") + 1 + head.startswith(codecs.BOM_UTF16_LE)
        dialect, cells = _text(path, head[:end] if file.read(1) else head)
    return dialect, _filled(cells)


def as_text(cell: str) -> str:
    """A cell of a CSV file that no spreadsheet takes for a formula. `from_text` undoes it."""
    return re.sub(f"^(?={FORMULA})", "'", cell)


def from_text(cell: str) -> str:
    return re.sub(f"^'(?={FORMULA})", "", cell)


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


def check_width(path: Path, header: Row, row: Row) -> None:
    """A separator in a cell that is not quoted would shift the cells after it."""
    if any(row[1][len(header[1]) :]):
        raise TableError(
            f"{path}, row {row[0]} has more cells than there are headings: quote those with a separator"
        )


def commune_key(name: str) -> str:
    """Equal for the ways of typing one name: letter case, spacing and punctuation do not count."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, csv.Error) as error:
        raise TableError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _filled(cells: list[list[str]]) -> list[Row]:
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
            return [list(map(_as_typed, row)) for row in next(filter(None, sheets), [])]
    except CalamineError as error:
        raise TableError(f"{path} is no readable workbook: {error}") from error


def _as_typed(cell: object) -> str:
    """A workbook stores 12 as 12.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _text(path: Path, content: bytes) -> tuple[Dialect, list[list[str]]]:
    from charset_normalizer import from_bytes

    # Nearly any bytes are valid in Windows' code page, so it comes last, even if it reads better.
    fitting = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    text = min(fitting, key=lambda each: each.encoding == "cp1252", default=None)
    if text is None:
        raise TableError(f"{path} is neither a text file nor named as a workbook (.xlsx, .xls or .ods)")
    readings = {
        mark: list(csv.reader(io.StringIO(str(text), newline=""), delimiter=mark, skipinitialspace=True))
        for mark in SEPARATORS
    }
    separator = max(readings, key=lambda mark: _regular_rows(readings[mark]))
    return Dialect(text.encoding, separator), readings[separator]


def _regular_rows(rows: list[list[str]]) -> int:
    """How many rows a separator splits into the same number of cells."""
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
