"""Reads a land register: its parcel numbers, and what else its rows say of each parcel."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from bornage.errors import TableError
from bornage.inputs.numerals import Numeral, parse_numeral
from bornage.inputs.register_areas import AreaColumns, find_areas
from bornage.inputs.tables import (
    COMMUNE_HEADINGS,
    NUMBER_WORD,
    OF_WORD,
    Record,
    Row,
    Table,
    commune_key,
    find_table,
    from_text,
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


VALUES_SEPARATOR = "; "


@dataclass(frozen=True)
class RegisterTable:
    """Holds the rows of one commune's register as text. It is false if it has none."""

    numerals: tuple[Numeral, ...] = ()
    """The parcel number of each row. A parcel may have several rows."""
    headings: tuple[str, ...] = ()
    """Those of the columns besides the number and the commune."""
    rows: tuple[tuple[str, ...], ...] = ()
    """The cells under those headings. It is empty if there are none."""

    def __bool__(self) -> bool:
        return bool(self.numerals)

    @cached_property
    def numbers(self) -> frozenset[Numeral]:
        """The parcel numbers that it lists."""
        return frozenset(self.numerals)

    @cached_property
    def areas(self) -> list[AreaColumns]:
        """The ways in which it may give areas, the likeliest first."""
        return find_areas(self.headings, self.rows)

    @cached_property
    def _rows_by_number(self) -> dict[Numeral, list[int]]:
        rows = defaultdict(list)
        for index, numeral in enumerate(self.numerals):
            rows[numeral].append(index)
        return dict(rows)

    def rows_of(self, numeral: Numeral | None) -> list[int]:
        """Return the indices of a parcel's rows. A register may leave the prefixes of the plan out."""
        rows = self._rows_by_number
        return (rows.get(numeral) or rows.get(numeral._replace(prefix=""), [])) if numeral else []

    def values_of(self, numeral: Numeral | None) -> list[str | None]:
        """Return a parcel's text under each heading. Where its rows differ, it gives that of each in turn."""
        rows = [self.rows[index] for index in self.rows_of(numeral)] if self.headings else []
        return [_joined([row[column] for row in rows]) for column in range(len(self.headings))]


def _joined(cells: list[str]) -> str | None:
    distinct = set(filter(None, cells))
    return VALUES_SEPARATOR.join(cells).strip() if len(distinct) > 1 else next(iter(distinct), None)


@dataclass(frozen=True)
class Register:
    """Holds the table of each commune. It is false if it has none, as when the user gives no register."""

    tables: Mapping[str | None, RegisterTable] = field(default_factory=dict)
    """By commune, as first spelt. A register that names no communes has its one table under None."""

    def __bool__(self) -> bool:
        return bool(self.tables)

    @property
    def communes(self) -> tuple[str, ...]:
        """The names of the communes that it lists."""
        return tuple(name for name in self.tables if name is not None)

    def table(self, commune: str | None) -> RegisterTable:
        """Return the rows that hold in a commune. An unknown one has none, unless there is no choice."""
        if None in self.tables or (commune is None and len(self.tables) == 1):
            return next(iter(self.tables.values()))
        key = commune_key(commune or "")
        return next(
            (self.tables[name] for name in self.communes if commune_key(name) == key), RegisterTable()
        )

    def of(self, commune: str | None) -> frozenset[Numeral]:
        """Return the numbers that hold in a commune."""
        return self.table(commune).numbers


def read_register(path: Path) -> Register:
    """Read a table of parcels, with their communes if it names any. Totals are passed over."""
    table = _register_table(path, read_rows(path))
    totals = table.totals()
    records: dict[str, list[tuple[Numeral, Record]]] = defaultdict(list)
    for record in (each for each in table if each.number not in totals):
        if numeral := _numeral(cell := record["parcel"]):
            records[commune_key(record["commune"])].append((numeral, record))
        elif _FORMULA_ERROR.fullmatch(cell) or (re.search(r"\d", cell) and not _REMARK.match(cell)):
            raise TableError(
                f"{record.where}: {cell[:40]!r} is no parcel number such as 712, 217 bis or 48/3"
            )
    if not records:
        raise TableError(f"{path} lists no parcel numbers")
    if "" in records and len(records) > 1:
        raise TableError(f"{records[''][0][1].where}: the commune is empty; name it on every row")
    columns = _other_columns(table, [record for own in records.values() for _, record in own])
    return Register(
        {
            own[0][1]["commune"] if key else None: RegisterTable(
                tuple(numeral for numeral, _ in own),
                tuple(columns.values()),
                tuple(_cells(record, columns) for _, record in own) if columns else (),
            )
            for key, own in records.items()
        }
    )


def _cells(record: Record, columns: Iterable[int]) -> tuple[str, ...]:
    return tuple(from_text(record.cells[each]) if each < len(record.cells) else "" for each in columns)


def _other_columns(table: Table, records: list[Record]) -> dict[int, str]:
    """Return the heading of each column that is carried onto the parcels, by its index."""
    headings, (_, below) = table.header[1], table.rows[0]
    for record in records:
        if len(headings) > 1 and any(record.cells[len(headings) :]):
            raise TableError(
                f"{record.where} has more cells than there are headings: quote those with a separator"
            )
    is_second_header = sum(map(bool, below)) > 1 and not re.search(
        r"\d\d|\b\d", " ".join(below).replace("m2", "")
    )
    if (
        any(headings) and is_second_header and not Record(table, 0, below)["parcel"]
    ):  # as A, R, P under Quantity
        spanning = [next(filter(None, headings[index::-1]), "") for index in range(len(headings))]
        headings = [
            f"{above} {own}".strip() if own else heading
            for heading, above, own in zip(headings, spanning, [*below, *[""] * len(headings)], strict=False)
        ]
    filled = {index for record in records for index, cell in enumerate(record.cells) if cell}
    return {
        index: heading
        for index, heading in enumerate(headings)
        if index not in table.columns.values() and (heading or index in filled)
    }


def _numeral(cell: str) -> Numeral | None:
    numeral = parse_numeral(_NO_DECIMALS.sub("", _THOUSANDS.sub("", _PREFIX.sub("", cell).rstrip('"'))))
    return numeral if numeral and _SUFFIX.fullmatch(numeral.suffix) else None


def _register_table(path: Path, rows: list[Row]) -> Table:
    """Return the table. Its column of numbers is found by its heading, or is the only one with numbers."""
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
