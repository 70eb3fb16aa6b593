"""Which scans of an update replace sheets of the result."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bornage.batch import in_one_system
from bornage.catalogue import Entry
from bornage.ingestion import Sheet
from bornage.prospect import Peek
from bornage.spool.archive import Kept, fingerprint
from bornage.tables import commune_key

SAME_GROUND = 0.5
"""Two scans of one sheet share more than this of the smaller one."""


def succeed(
    paths: Sequence[Path],
    names: Sequence[str],
    entries: Sequence[Entry],
    kept: Sequence[Kept],
    peek: Peek,
) -> tuple[list[str], list[Entry]]:
    """A scan that replaces a sheet takes its name, and what was known of it. Any other gets a free name."""
    by_scan = {each.scan: each.sheet for each in kept}
    replaced = [by_scan.pop(fingerprint(path), None) for path in paths]
    taken, new_names, new_entries = {each.sheet.name for each in kept}, [], []
    for path, name, entry, old in zip(paths, names, entries, replaced, strict=True):
        if not old:
            alike = (scan for scan, sheet in by_scan.items() if _is_same_sheet(path, entry, sheet, peek))
            old = by_scan.pop(next(alike, ""), None)
        if old:
            entry = Entry(entry.scale or old.scale, entry.commune or old.commune, entry.date or old.date)
        whole = path.resolve()
        tries = (name, f"{whole.parent.name}/{path.stem}", str(whole))
        new_names.append(old.name if old else next((each for each in tries if each not in taken), tries[-1]))
        new_entries.append(entry)
        taken.add(new_names[-1])
    return new_names, new_entries


def _is_same_sheet(path: Path, entry: Entry, old: Sheet, peek: Peek) -> bool:
    """A name alone does not tell: each commune has its sheet 1. Only a georeference shows the ground."""
    if not old.georeference.is_placed:
        return False
    communes = {commune_key(each) for each in (entry.commune, old.commune) if each}
    if path.stem.casefold() == old.source.stem.casefold() and len(communes) < 2:
        with suppress(Exception):  # tracing meets the same fault, and names it
            (new,) = in_one_system([peek(path, entry.scale)], old)
            if isinstance(new, Sheet):
                smaller = min(new.footprint.area, old.footprint.area)
                return bool((new.footprint & old.footprint).area > SAME_GROUND * smaller)
    return False
