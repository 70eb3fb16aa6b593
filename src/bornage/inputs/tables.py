"""Reads CSV files and workbooks as rows of text, and finds their columns by their headings."""

import codecs
import csv
import io
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from bornage.errors import MAX_COORDINATE, TableError

Row: TypeAlias = tuple[int, list[str]]
"""A row's number as a spreadsheet shows it, and its cells."""
Headings: TypeAlias = Sequence[str]
"""Patterns for a column's heading in lower case without accents or punctuation, the most specific first."""

LARGEST_BYTES = 100 * 2**20
"""A canton's whole register takes a tenth of this."""
HEAD_BYTES = 2**18
"""How much of a table that is too large to be read whole is looked at to tell its dialect."""
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *WORKBOOKS)
SEPARATORS = ";\t,|"
TITLE_ROWS = 20
"""The header is sought among this many rows."""
FORMULA = r"[=@\t\r]|[+-](?![\d.]+$)"
"""How the text begins that a spreadsheet would run."""

NUMBER_WORD = r"(number|numero|nummer|num|no|nr|n)s?"
OF_WORD = r"(de|dela|du|di|of)?"
_COMMUNE = r"(commune|gemeinde|comune|municipality|parish)[ns]?"
COMMUNE_HEADINGS = (
    rf"((nom|name|nome){OF_WORD})?{_COMMUNE}(nom|name)?",
    rf"({NUMBER_WORD}|code|id){OF_WORD}{_COMMUNE}|{_COMMUNE}({NUMBER_WORD}|code|id)",
)
_TOTAL = re.compile(
    r"\b(sub|sous|zwischen|gesamt|end)?(total[es]?|totaux|summe|ergebnis)\b"
    r"|^(sum|somme|somma|gesamt|insgesamt|zusammen|(a )?report(er|o)?|ubertrag|(carried|brought) forward)\W*$"
)
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_NUMBER_SPELLING = str.maketrans("−－．，", "--.,", " '’`")  # noqa: RUF001


@dataclass(frozen=True)
class Dialect:
    """Holds the encoding and separator of a CSV file."""

    encoding: str = "utf_8"
    separator: str = ","


@dataclass(frozen=True)
class Record:
    """A record is a row below the header, whose cells are looked up by the key of their column."""

    table: "Table"
    number: int
    cells: list[str]

    def __getitem__(self, key: str) -> str:
        """Return the cell, which is empty if the table has no such column or the row ends before it."""
        column = self.table.columns.get(key, len(self.cells))
        return self.cells[column] if column < len(self.cells) else ""

    @property
    def where(self) -> str:
        """The file and the row, as a message names them."""
        return f"{self.table.path}, row {self.number}"

    def coordinate(self, key: str) -> float:
        """Return a cell as a number, or raise a `TableError` that names the row."""
        if (value := parse_number(cell := self[key])) is None:
            cause = f"{cell[:40]!r} is no coordinate" if cell else "a coordinate is missing"
            raise TableError(f"{self.where}: {cause}")
        return value


@dataclass(frozen=True)
class Table:
    """Holds the rows of a file below its header. Iterating over it gives a `Record` for each."""

    path: Path
    header: Row
    columns: Mapping[str, int]
    """The index of each column that was asked for and found, by its key."""
    rows: Sequence[Row]

    def __iter__(self) -> Iterator[Record]:
        """Yield the records, without the repeated headers of files that were joined."""
        headings = self.header[1]
        for number, cells in self.rows:
            # An unquoted separator shifts the cells after it, so only the first column is safe from it.
            if any(cells[len(headings) :]) and any(self.columns.values()):
                raise TableError(
                    f"{self.path}, row {number} has more cells than there are headings: "
                    "quote those with a separator"
                )
            if cells != headings:
                yield Record(self, number, cells)

    def totals(self) -> set[int]:
        """Return the numbers of the rows that are labelled as a total, a subtotal or a sum carried over.

        The label is the first cell that is filled, or else a cell of one word. The rows of a commune or
        an owner of such a name, such as Somme, are told apart by following each other.
        """
        labels = [_total_label(cells) for _, cells in self.rows]
        around = zip(["", *labels], labels, [*labels[1:], ""], self.rows, strict=False)
        return {row[0] for above, own, below, row in around if own and own not in (above, below)}


def is_table(path: Path) -> bool:
    """Return whether a file is named as a CSV file or a workbook."""
    return path.suffix.lower() in TABLE_SUFFIXES


def read_table(
    path: Path, columns: Mapping[str, Headings], needs: Sequence[str], *, rows: Sequence[Row] | None = None
) -> Table:
    """Read a table, or raise a `TableError` that says which columns it needs.

    The keys of `columns` are the usual headings. Each item of `needs` is a key that must be found, or
    several keys joined by "|" of which one must. `rows` serve in place of the file's, if they were read.
    """
    if table := find_table(path, read_rows(path) if rows is None else rows, columns, needs):
        return table
    wanted = (" or ".join(map(repr, need.split("|"))) for need in needs)
    raise TableError(f"{path} needs a column headed {', and one headed '.join(wanted)}{on_worksheet(path)}")


def find_table(
    path: Path,
    rows: Sequence[Row],
    columns: Mapping[str, Headings],
    needs: Sequence[str],
    is_header: Callable[[list[str]], bool] = bool,
) -> Table | None:
    """Return the table below any titles, or None if no row has the headings that `read_table` needs.

    Of several rows that could be the header, it is the one with most of the columns. A title has one cell.
    """
    candidates = []
    for index, (_, cells) in enumerate(rows[:TITLE_ROWS]):
        names = list(map(heading_key, cells))
        ranks = {key: found[0] for key, own in columns.items() if (found := _best_columns(names, own))}
        if all(ranks.keys() & need.split("|") for need in needs) and is_header(cells):
            candidates.append((-len(ranks), sum(map(bool, cells)) == 1, sum(ranks.values()), index))
    if not candidates:
        return None
    number, cells = rows[index := min(candidates)[-1]]
    indices = {key: find_column(cells, own, f"{path}, row {number}") for key, own in columns.items()}
    return Table(path, rows[index], {k: n for k, n in indices.items() if n is not None}, rows[index + 1 :])


def find_column(names: Sequence[str], headings: Headings, where: object) -> int | None:
    """Return the index of the name that fits the most specific heading. Two that fit it are refused.

    `names` are a table's header or a layer's fields, and `where` names them in the message.
    """
    if not (best := _best_columns(list(map(heading_key, names)), headings)):
        return None
    first, *others = best[1]
    if others:
        raise TableError(f"{where}: {names[first]!r} and {names[others[0]]!r} head the same thing; keep one")
    return first


def matching_columns(names: Sequence[str], headings: Headings) -> list[int]:
    """Return the indices of all names that fit any of the headings, the most specific first."""
    keys = list(map(heading_key, names))
    return [index for heading in headings for index, key in enumerate(keys) if re.fullmatch(heading, key)]


def heading_key(text: str) -> str:
    """Return text in lower case without accents, spaces or punctuation. "N°" gives "no", not a northing."""
    return re.sub(r"[^a-z\d]", "", _unaccented(re.sub(r"(?i)(?<=\bn) ?°", "o", text)))


def commune_key(name: str) -> str:
    """Return a key that is equal for all letter cases, spacings and punctuations of a commune's name."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def parse_number(cell: str) -> float | None:
    """Return the value of 2'570'918.74, 2 570 918,74, 2.570.918,74 or 2,570,918.74, or else None.

    A lone comma or point marks the decimals. A value of `MAX_COORDINATE` or more gives None.
    """
    text = cell.translate(_NUMBER_SPELLING)
    if "," in text or text.count(".") > 1:
        last = max(",.", key=text.rfind)
        text = re.sub(r"[,.](?=\d{3}[,.])", "", text) if text.count(last) == 1 else text
        text = re.sub(r"[,.](?=\d{3}\b)", "", text) if text.count(last) > 1 else text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) and abs(float(text)) < MAX_COORDINATE else None


def as_text(cell: str) -> str:
    """Return a cell for a CSV file, escaped so that no spreadsheet takes it for a formula."""
    return re.sub(f"^(?={FORMULA})", "'", cell)


def from_text(cell: str) -> str:
    """Return a cell without the escape that `as_text` has added."""
    return re.sub(f"^'(?={FORMULA})", "", cell)


def on_worksheet(path: Path) -> str:
    """Return the end of a message about missing columns, which for a workbook says where they are sought."""
    return " on its first worksheet" if path.suffix.lower() in WORKBOOKS else ""


def read_rows(path: Path) -> list[Row]:
    """Return the rows that are not empty, from a CSV file or from the first worksheet that has any."""
    if path.suffix.lower() not in WORKBOOKS:
        return _split(path, read_text(path))[1]
    with _table_errors(path):
        _check_size(path)
        return _filled(_read_workbook(path))


def read_text(path: Path) -> str:
    """Return the content of a text file in UTF-8, UTF-16 or Windows-1252."""
    with _table_errors(path):
        _check_size(path)
        return _decode(path, path.read_bytes())[1]


def read_head(path: Path, size: int = HEAD_BYTES) -> tuple[Dialect, list[Row]]:
    """Return the dialect of a CSV file of any size, and the rows in its first `size` bytes."""
    with _table_errors(path), path.open("rb") as file:
        head = file.read(size)
        # Cut where a line ends, so that no letter is cut in two. In UTF-16, two bytes end it.
        end = head.rfind(b"\n") + 1 + head.startswith(codecs.BOM_UTF16_LE)
        encoding, text = _decode(path, head[:end] if file.read(1) else head)
    separator, rows = _split(path, text)
    return Dialect(encoding, separator), rows


def _best_columns(keys: Sequence[str], headings: Headings) -> tuple[int, list[int]] | None:
    """Return the rank of the most specific heading that any key fits, and the indices of those keys."""
    for rank, heading in enumerate(headings):
        if indices := [index for index, key in enumerate(keys) if re.fullmatch(heading, key)]:
            return rank, indices
    return None


def _unaccented(text: str) -> str:
    return unicodedata.normalize("NFKD", text).casefold().encode("ascii", "ignore").decode()


def _total_label(cells: list[str]) -> str:
    first, *others = filter(None, cells)
    labels = (first, *(cell for cell in others if " " not in cell.rstrip(" :")))
    return next((label for label in labels if _TOTAL.search(_unaccented(label))), "")


@contextmanager
def _table_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, csv.Error) as error:
        raise TableError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _check_size(path: Path) -> None:
    if path.stat().st_size > LARGEST_BYTES:
        raise TableError(f"{path} is larger than the limit of {LARGEST_BYTES >> 20} MB for a table")


def _filled(cells: list[list[str]]) -> list[Row]:
    rows = [
        (number, [" ".join(cell.rstrip("\0").split()) for cell in row]) for number, row in enumerate(cells, 1)
    ]
    # A table that was copied from a page of Markdown may still have its fences.
    return [(number, row) for number, row in rows if any(row) and not row[0].startswith("```")]


def _read_workbook(path: Path) -> list[list[str]]:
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
    """Return a cell as it was typed. A workbook stores 12 as 12.0."""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def _decode(path: Path, content: bytes) -> tuple[str, str]:
    """Return the encoding and the text."""
    from charset_normalizer import from_bytes

    # Nearly any bytes are valid in Windows' code page, so it comes last, even if it reads better.
    fitting = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=math.inf)
    if (text := min(fitting, key=lambda each: each.encoding == "cp1252", default=None)) is None:
        raise TableError(f"{path} is neither a text file nor named as a workbook (.xlsx, .xls or .ods)")
    return text.encoding, str(text)


def _split(path: Path, text: str) -> tuple[str, list[Row]]:
    """Return the separator that splits most rows into one number of cells, and the rows that it gives."""
    with _table_errors(path):
        readings = {
            mark: list(csv.reader(io.StringIO(text, newline=""), delimiter=mark, skipinitialspace=True))
            for mark in SEPARATORS
            if mark == SEPARATORS[0] or mark in text
        }
    widths = {mark: Counter(len(row) for row in rows if len(row) > 1) for mark, rows in readings.items()}
    separator = max(readings, key=lambda mark: max(widths[mark].values(), default=0))
    return separator, _filled(readings[separator])
