"""Reads the table that gives each scan its scale, commune and date."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from bornage.errors import TableError
from bornage.inputs.sheet_names import Key, key_of, keys_for
from bornage.inputs.tables import COMMUNE_HEADINGS, NUMBER_WORD, OF_WORD, commune_key, read_table
from bornage.inputs.years import plain_date
from bornage.settings import SMALLEST_SCALE

_PLAN = r"(plan|sheet|feuille|blatt|folio|planche|foglio|map|carte|karte)s?"
_NAME = rf"({NUMBER_WORD}|name|nom|id)"
FILE_HEADINGS = tuple(
    rf"((name|nom){OF_WORD})?({words})s?(name|path)?"
    for words in ("file|fichier|datei", "scan|image|bild|path|chemin|pfad")
)
NAME_HEADINGS = (rf"{_NAME}{OF_WORD}{_PLAN}|{_PLAN}{_NAME}", _PLAN, "stem|name|nom", f"{NUMBER_WORD}|id")
VALUE_HEADINGS = {
    "scale": (rf"({_PLAN})?(scale|echelle|mass?stab|scala)s?({OF_WORD}{_PLAN}|1[nx]?|zahl|denominator)?",),
    "commune": COMMUNE_HEADINGS,
    "date": tuple(
        rf"({_PLAN})?({words})s?({OF_WORD}{_PLAN})?" for words in ("date|datum|datierung", "year|annee|jahr")
    ),
}
LARGEST_SCALE = 10
"""A smaller denominator is a number that was cut at its thousands."""
_SCALE = re.compile(
    r"(?:m\.? ?)?(?:1 ?[:/] ?)?(\d{1,9}|[1-9]\d{0,2}(?:[ '\N{RIGHT SINGLE QUOTATION MARK}.,]\d{3}){1,2})"
    r"(?:[.,]00?)? ?(?:e|[eè]me)?",
    re.IGNORECASE,
)
_EXPONENT = re.compile(r"\d([.,]\d{1,15})?e\+?0?\d", re.IGNORECASE)
_UNKNOWN = re.compile(r"[-–—?]*|#?n/a|nan?|null|unknown|inconnue?|unbekannt", re.IGNORECASE)


@dataclass(frozen=True)
class SheetEntry:
    """Holds the scale, commune and date that the user gives a scan."""

    scale: int | None = None
    commune: str | None = None
    date: str | None = None


@dataclass(frozen=True)
class SheetTable:
    """Holds the user's table of sheets. One without a path stands for none."""

    path: Path | None = None
    rows: Mapping[Key, Mapping[int, SheetEntry]] = field(default_factory=dict)
    """For each name, its entries by their row."""

    def describe(self, scans: Sequence[Path], scale: int | None = None) -> list[SheetEntry]:
        """Return the entry of each scan. `scale` is for those that the table gives none."""
        entries = []
        taken: dict[int, Path] = {}
        for scan in scans:
            rows = self._rows_of(scan)
            for number in rows:
                if (other := taken.setdefault(number, scan)).parent.resolve() != scan.parent.resolve():
                    raise TableError(
                        f"{self.path}, row {number} fits both {other} and {scan}: "
                        "name each with its folder, in a column headed 'file'"
                    )
            entry = _merged(self.path, scan.name, rows)
            entries.append(replace(entry, scale=entry.scale or scale))
        return entries

    def gaps(self, scans: Sequence[Path]) -> Iterator[str]:
        """Yield messages that list the scans with no row, and those with no commune where others have one."""
        entries = {scan: self._rows_of(scan).values() for scan in scans} if self.path else {}
        if unlisted := [str(scan) for scan, own in entries.items() if not own]:
            yield f"{self.path} has no row for: {', '.join(unlisted)}"
        nowhere = [str(scan) for scan, own in entries.items() if own and not any(e.commune for e in own)]
        if nowhere and any(entry.commune for own in self.rows.values() for entry in own.values()):
            yield f"{self.path} gives no commune for: {', '.join(nowhere)}"

    def _rows_of(self, scan: Path) -> dict[int, SheetEntry]:
        return {
            number: entry for key in keys_for(scan, self.rows) for number, entry in self.rows[key].items()
        }


def read_sheet_table(path: Path) -> SheetTable:
    """Read a table with a row for each scan. Rows that contradict each other are refused."""
    columns = {"file": FILE_HEADINGS, "sheet": NAME_HEADINGS, **VALUE_HEADINGS}
    rows: dict[Key, dict[int, SheetEntry]] = {}
    spellings = {"": ""}
    for record in read_table(path, columns, ["file|sheet", "|".join(VALUE_HEADINGS)]):
        if not (key := key_of(record["file"] or record["sheet"])):
            continue
        scale, commune, date = ("" if _UNKNOWN.fullmatch(record[n]) else record[n] for n in VALUE_HEADINGS)
        commune = spellings.setdefault(commune_key(commune), commune)
        entry = SheetEntry(_scale(scale, record.where), commune or None, plain_date(date) or None)
        rows.setdefault(key, {})[record.number] = entry
    if not rows:
        raise TableError(f"{path} lists no scans")
    for key, own in rows.items():
        _merged(path, "/".join(key), own)
    return SheetTable(path, rows)


def _scale(cell: str, where: str) -> int | None:
    if not cell:
        return None
    match = _SCALE.fullmatch(f"{float(cell.replace(',', '.')):.2f}" if _EXPONENT.fullmatch(cell) else cell)
    if not match or not LARGEST_SCALE <= (scale := int(re.sub(r"\D", "", match[1]))) <= SMALLEST_SCALE:
        raise TableError(f"{where}: {cell[:40]!r} is no scale; write 500 for 1:500")
    return scale


def _merged(path: Path | None, name: str, rows: Mapping[int, SheetEntry]) -> SheetEntry:
    """Rows may repeat and complete each other."""
    known: dict[str, tuple[int, Any]] = {}
    for number, entry in sorted(rows.items()):
        for what, value in asdict(entry).items():
            if value is not None and (first := known.setdefault(what, (number, value)))[1] != value:
                raise TableError(
                    f"{path}: rows {first[0]} and {number} give {name} the {what}s {first[1]} and {value}"
                )
    return SheetEntry(**{what: value for what, (_, value) in known.items()})
