"""The parcel numbers that a land register lists."""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bornage.errors import TableError
from bornage.inputs.numerals import Numeral, parse_numeral
from bornage.inputs.tables import (
    COMMUNE_HEADINGS,
    NUMBER_WORD,
    OF_WORD,
    Row,
    cell_at,
    commune_key,
    find_column,
    find_heading,
    read_rows,
)

_PARCEL = r"(parcel|parcelle|parzelle|parzellen|particella|mappale|plot|lot|bienfonds|grundstuck)s?"
HEADINGS = (
    rf"{_PARCEL}({NUMBER_WORD}|id)|{NUMBER_WORD}{OF_WORD}({_PARCEL}|plan)",
    _PARCEL,
    rf"{_PARCEL}(cadastra|kataster).*|({NUMBER_WORD}d?)?articles?",
    NUMBER_WORD,
)
_PREFIX = re.compile(rf"^['=\"]*(({_PARCEL}|{NUMBER_WORD})\W*)*", re.IGNORECASE)
_SUFFIX = re.compile(r"|[a-z]{1,2}|bis|ter|quater|quinquies|\d?/\d{1,3}")
_REMARK = re.compile(r"#|[^\W\d]{3}|\d+ (parcel|parzell|particell|lot|plot|entr|row|line)", re.IGNORECASE)
_THOUSANDS = re.compile(r"(?<=\d)[ '\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?![\d/]))")
_NO_DECIMALS = re.compile(r"[.,]00?$")


@dataclass(frozen=True)
class Register:
    """It is false if it has no entries, as when the user gives none."""

    entries: Mapping[str | None, frozenset[Numeral]] = field(default_factory=dict)
    """By commune, as first spelt. A register that names no communes has them all under None."""

    def __bool__(self) -> bool:
        return bool(self.entries)

    @property
    def communes(self) -> tuple[str, ...]:
        return tuple(name for name in self.entries if name is not None)

    def of(self, commune: str | None) -> frozenset[Numeral]:
        """The entries that hold in a commune. An unknown one has none, unless there is no choice."""
        if None in self.entries or (commune is None and len(self.entries) == 1):
            return next(iter(self.entries.values()))
        key = commune_key(commune or "")
        return next((self.entries[name] for name in self.communes if commune_key(name) == key), frozenset())


def read_register(path: Path) -> Register:
    rows = read_rows(path)
    first, column, commune_column = _find_columns(path, rows)
    numerals: dict[str, set[Numeral]] = defaultdict(set)
    first_seen: dict[str, tuple[str, int]] = {}
    for number, cells in rows[first:]:
        cell = cell_at(cells, column)
        if numeral := _numeral(cell):
            key = commune_key(commune := cell_at(cells, commune_column))
            first_seen.setdefault(key, (commune, number))
            numerals[key].add(numeral)
        elif re.search(r"\d", cell) and not _REMARK.match(cell):
            raise TableError(
                f"{path}, row {number}: {cell[:40]!r} is no parcel number such as 712, 217 bis or 48/3"
            )
    if not numerals:
        raise TableError(f"{path} lists no parcel numbers")
    if "" in numerals and len(numerals) > 1:
        raise TableError(f"{path}, row {first_seen[''][1]}: the commune is empty; name it on every row")
    return Register({first_seen[key][0] if key else None: frozenset(own) for key, own in numerals.items()})


def _numeral(cell: str) -> Numeral | None:
    numeral = parse_numeral(_NO_DECIMALS.sub("", _THOUSANDS.sub("", _PREFIX.sub("", cell).rstrip('"'))))
    return numeral if numeral and _SUFFIX.fullmatch(numeral.suffix) else None


def _find_columns(path: Path, rows: list[Row]) -> tuple[int, int, int | None]:
    """The first row of numbers, their column, and that of the communes.

    The column of numbers is found by its heading, or else is the only one that has numbers.
    """
    if found := find_heading(rows, HEADINGS, lambda cells: not any(map(_numeral, cells))):
        header, column = found
        return header + 1, column, find_column(path, rows[header], COMMUNE_HEADINGS)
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
    return first, columns[0], None
