"""Reads the parcel numbers that a land register lists."""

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
    Table,
    commune_key,
    find_table,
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
_FORMULA_ERROR = re.compile(r"#[A-ZÀ-Ü/0]+[!?]|#{3,}|Err:\d+")
"""What a spreadsheet shows in place of a number that it has lost, such as #REF!."""
_THOUSANDS = re.compile(r"(?<=\d)[ '\N{RIGHT SINGLE QUOTATION MARK}](?=\d{3}(?![\d/]))")
_NO_DECIMALS = re.compile(r"[.,]00?$")


@dataclass(frozen=True)
class Register:
    """The parcel numbers of each commune. It is false if it has none, as when the user gives no register."""

    entries: Mapping[str | None, frozenset[Numeral]] = field(default_factory=dict)
    """By commune, as first spelt. A register that names no communes has them all under None."""

    def __bool__(self) -> bool:
        return bool(self.entries)

    @property
    def communes(self) -> tuple[str, ...]:
        """The names of the communes that it lists."""
        return tuple(name for name in self.entries if name is not None)

    def of(self, commune: str | None) -> frozenset[Numeral]:
        """Return the numbers that hold in a commune. An unknown one has none, unless there is no choice."""
        if None in self.entries or (commune is None and len(self.entries) == 1):
            return next(iter(self.entries.values()))
        key = commune_key(commune or "")
        return next((self.entries[name] for name in self.communes if commune_key(name) == key), frozenset())


def read_register(path: Path) -> Register:
    """Read a table of parcel numbers, with their communes if it names any. Totals are passed over."""
    table = _register_table(path, read_rows(path))
    totals = table.totals()
    numerals: dict[str, set[Numeral]] = defaultdict(set)
    first_seen: dict[str, tuple[str, int]] = {}
    for record in (each for each in table if each.number not in totals):
        if numeral := _numeral(cell := record["parcel"]):
            key = commune_key(record["commune"])
            first_seen.setdefault(key, (record["commune"], record.number))
            numerals[key].add(numeral)
        elif _FORMULA_ERROR.fullmatch(cell) or (re.search(r"\d", cell) and not _REMARK.match(cell)):
            raise TableError(
                f"{record.where}: {cell[:40]!r} is no parcel number such as 712, 217 bis or 48/3"
            )
    if not numerals:
        raise TableError(f"{path} lists no parcel numbers")
    if "" in numerals and len(numerals) > 1:
        raise TableError(f"{path}, row {first_seen[''][1]}: the commune is empty; name it on every row")
    return Register({first_seen[key][0] if key else None: frozenset(own) for key, own in numerals.items()})


def _numeral(cell: str) -> Numeral | None:
    numeral = parse_numeral(_NO_DECIMALS.sub("", _THOUSANDS.sub("", _PREFIX.sub("", cell).rstrip('"'))))
    return numeral if numeral and _SUFFIX.fullmatch(numeral.suffix) else None


def _register_table(path: Path, rows: list[Row]) -> Table:
    """The column of numbers is found by its heading, or else is the only one that has numbers."""
    wanted = {"parcel": HEADINGS, "commune": COMMUNE_HEADINGS}
    if table := find_table(path, rows, wanted, ["parcel"], lambda cells: not any(map(_numeral, cells))):
        return table
    totals = Table(path, (0, []), {}, rows).totals()
    rows = [row for row in rows if row[0] not in totals]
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
    header = (0, [""] * max(len(cells) for _, cells in rows))
    return Table(path, header, {"parcel": columns[0]}, rows[first:])
