"""Keeps a folder's table of sheets, which `vectorize --sheets` and `patches --metadata` both read."""

import csv
from pathlib import Path

from bornage.download.assembly import Received
from bornage.download.mosaic import SheetInfo
from bornage.errors import TableError
from bornage.inputs.tables import as_text, from_text, heading_key, read_rows
from bornage.inputs.years import PUBLISHED, SURVEYED
from bornage.output.atomic import staged

TABLE_FILE = "sheets.csv"
HEADINGS = ("name", "title", SURVEYED, PUBLISHED, "date", "missing_tiles", "white_tiles")


class SheetListing:
    """Holds a folder's `sheets.csv`, with the rows, columns and corrections that a user has added."""

    def __init__(self, folder: Path) -> None:
        self._path, self._is_changed = folder / TABLE_FILE, False
        header, *body = (
            [cells for _, cells in read_rows(self._path)] or [[]] if self._path.exists() else [[*HEADINGS]]
        )
        own = {heading_key(name): name for name in HEADINGS}
        header = [own.get(heading_key(name), name) for name in header]
        if lacking := [name for name in HEADINGS if name not in header]:
            raise TableError(
                f"cannot add to {self._path}, whose first row lacks {lacking[0]!r}: move it away"
            )
        if len(set(header)) < max(map(len, (header, *body))):
            raise TableError(f"cannot add to {self._path}: give each of its columns a heading of its own")
        self._header = header
        self._rows = [dict(zip(header, map(from_text, cells), strict=False)) for cells in body]
        self._named = {row.get("name"): row for row in self._rows}

    def add(self, info: SheetInfo, received: Received) -> None:
        """Add a sheet's row, or renew it if the sheet was fetched again."""
        if (name := received.path.name) not in self._named:
            self._rows.append(self._named.setdefault(name, {}))
        elif not received.is_new:
            return
        years = (info.surveyed, info.published, info.surveyed or info.published)
        values = (
            name,
            info.title,
            *(year or "" for year in years),
            received.missing_tiles,
            received.white_tiles,
        )
        self._named[name].update(zip(HEADINGS, map(str, values), strict=True))
        self._is_changed = True

    def write(self) -> None:
        """Replace the file, if any row has changed."""
        if not self._is_changed:
            return
        with (
            staged(self._path, [self._path], overwrite=True) as draft,
            draft.open("w", encoding="utf-8", newline="") as file,
        ):
            rows = ([as_text(row.get(name, "")) for name in self._header] for row in self._rows)
            csv.writer(file).writerows([self._header, *rows])
