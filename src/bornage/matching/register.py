"""The parcel numbers that a land register lists."""

import re
import unicodedata
from pathlib import Path

from bornage.errors import TableError
from bornage.matching.numerals import Numeral, parse_numeral
from bornage.tables import Row, read_rows

_NUMBER = r"(number|numero|nummer|num|no|nr|n)s?"
_PARCEL = r"(parcel|parcelle|parzelle|parzellen|particella|mappale|plot|lot|bienfonds|grundstuck)s?"
HEADINGS = (
    re.compile(rf"{_PARCEL}({_NUMBER}|id)|{_NUMBER}(de|dela|du|di|of)?({_PARCEL}|plan)"),
    re.compile(_PARCEL),
    re.compile(rf"{_PARCEL}(cadastra|kataster).*|({_NUMBER}d?)?articles?"),
    re.compile(_NUMBER),
)
"""The headings of the column of numbers, without accents or punctuation, the most telling first."""
TITLE_ROWS = 20
_PREFIX = re.compile(rf"^['=\"]*(({_PARCEL}|{_NUMBER})\W*)*", re.IGNORECASE)
_SUFFIX = re.compile(r"|[a-z]{1,2}|bis|ter|quater|quinquies|\d?/\d{1,3}")
_REMARK = re.compile(r"#|[^\W\d]{3}|\d+ (parcel|parzell|particell|lot|plot|entr|row|line)", re.IGNORECASE)
_THOUSANDS = re.compile(r"(?<=\d)[ '\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?![\d/]))")
_NO_DECIMALS = re.compile(r"[.,]00?$")


def read_register(path: Path) -> frozenset[Numeral]:
    rows = read_rows(path)
    first, column = _find_column(path, rows)
    numerals = set()
    for number, cells in rows[first:]:
        cell = cells[column] if column < len(cells) else ""
        if numeral := _numeral(cell):
            numerals.add(numeral)
        elif re.search(r"\d", cell) and not _REMARK.match(cell):
            raise TableError(
                f"{path}, row {number}: {cell!r} is no parcel number such as 712, 217 bis or 48/3"
            )
    if not numerals:
        raise TableError(f"{path} lists no parcel numbers")
    return frozenset(numerals)


def _numeral(cell: str) -> Numeral | None:
    numeral = parse_numeral(_NO_DECIMALS.sub("", _THOUSANDS.sub("", _PREFIX.sub("", cell).rstrip('"'))))
    return numeral if numeral and _SUFFIX.fullmatch(numeral.suffix) else None


def _find_column(path: Path, rows: list[Row]) -> tuple[int, int]:
    """The first row of numbers, and their column: by its heading, or else the only one that has numbers."""
    plain = [
        [re.sub(r"[^a-z\d]", "", unicodedata.normalize("NFKD", cell).casefold()) for cell in cells]
        for _, cells in rows[:TITLE_ROWS]
    ]
    for heading in HEADINGS:
        for index, names in enumerate(plain):
            columns = [column for column, name in enumerate(names) if heading.fullmatch(name)]
            if len(columns) == 1 and not any(map(_numeral, rows[index][1])):
                return index + 1, columns[0]
    first = next((index for index, (_, cells) in enumerate(rows) if any(map(_numeral, cells))), None)
    if first is None:
        raise TableError(f"{path} lists no parcel numbers")
    columns = sorted(
        {column for _, cells in rows[first:] for column, cell in enumerate(cells) if _numeral(cell)}
    )
    if first and sum(map(bool, rows[first - 1][1])) > 1:
        raise TableError(f"{path} does not say which column holds the parcel numbers: head it 'parcel'")
    if len(columns) > 1:
        raise TableError(f"{path} has {len(columns)} columns of numbers: head just one of them 'parcel'")
    return first, columns[0]
