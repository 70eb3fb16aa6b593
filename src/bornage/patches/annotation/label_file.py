"""Appends labels to a CSV file, and keeps unsaved corrections in a draft beside it."""

import csv
import io
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bornage.errors import OutputError, TableError
from bornage.inputs.sheet_names import name_key
from bornage.inputs.tables import LARGEST_BYTES, as_text, read_head
from bornage.output.atomic import staged
from bornage.patches.ids import patch_id
from bornage.patches.labels import Patch, label_table, labels_in
from bornage.tiling import Box

HEADER = b"image_id,parent_id,pixel_bounds,label\n"


class LabelFile:
    """Holds a table of labels on disk. Rows are appended in its own layout, and can be removed again."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".csv", ".tsv"):
            raise OutputError(f"cannot keep labels in {path}: its name must end in .csv")
        self.path = path
        if not path.exists() or not path.stat().st_size:
            with staged(path, [path], overwrite=path.exists()) as draft:
                draft.write_bytes(HEADER.replace(b",", b"\t") if path.suffix.lower() == ".tsv" else HEADER)
        if not os.access(path, os.W_OK):
            raise OutputError(f"cannot add to {path}: it is read-only")
        self.labels: dict[Patch, str] = {}
        """The labels that the file holds, unless it `is_stale`."""
        self.read()

    def read(self) -> None:
        """Read the file's labels and its layout, or raise if rows cannot safely be added to it."""
        path, stamp = self.path, self._stamp_now()
        if path.stat().st_size > LARGEST_BYTES:
            raise TableError(f"{path} is larger than the limit of {LARGEST_BYTES >> 20} MB for a table")
        self._dialect, rows = read_head(path, LARGEST_BYTES)
        table, content = label_table(path, rows), path.read_bytes()
        self._columns, self._width = table.columns, len(table.header[1])
        if self._dialect.encoding == "utf_16":
            raise TableError(
                f"cannot add to {path}, which is in UTF-16: save it as UTF-8, or name a new file"
            )
        if content.count(b'"') % 2:
            raise TableError(f"cannot add to {path}: it has a quotation mark that is never closed")
        self._line_end = "\r\n" if b"\r\n" in content else "\n"
        self.labels, self._stamp = dict(labels_in(table)), stamp
        self._first_length = len(content)
        self._missing_end = b"" if content[-1:] in b"\r\n" else self._line_end.encode()
        self._added: dict[bytes, dict[Patch, str]] = {}

    @property
    def is_stale(self) -> bool:
        """Whether another program has written to the file."""
        return self._stamp_now() != self._stamp

    def add(self, entries: Sequence[tuple[str, Box, str]]) -> bytes:
        """Append a row for each sheet's name, box and label, and return the rows once they are on disk."""
        text = io.StringIO()
        writer = csv.writer(text, delimiter=self._dialect.separator, lineterminator=self._line_end)
        writer.writerows(self._row(*entry) for entry in entries)
        try:
            rows = text.getvalue().encode(self._dialect.encoding)
        except UnicodeError as error:
            raise OutputError(f"{self.path} cannot hold this name: save the file as UTF-8") from error
        with self.path.open("a+b", buffering=0) as file:
            length = file.seek(-1, os.SEEK_END) + 1
            data = rows if self._added else self._missing_end + rows
            try:
                while data:
                    data = data[file.write(data) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(length)
                raise
            finally:
                self._stamp = self._stamp_now()
        self._added[rows] = {(name_key(sheet), box): label for sheet, box, label in entries}
        self.labels |= self._added[rows]
        return rows

    def remove(self, rows: bytes) -> None:
        """Remove rows that `add` returned since the file was last read, and keep those added after them."""
        others = b"".join(each for each in self._added if each != rows)
        tail = self._missing_end + others if others else b""
        if rows == next(reversed(self._added)):
            with self.path.open("r+b") as file:
                file.truncate(self._first_length + len(tail))
                os.fsync(file.fileno())
        else:
            with staged(target := self.path.resolve(), [target], overwrite=True) as draft:
                draft.write_bytes(target.read_bytes()[: self._first_length] + tail)
                shutil.copymode(target, draft)
        self._stamp = self._stamp_now()
        for patch in self._added.pop(rows):
            del self.labels[patch]

    def _row(self, sheet: str, box: Box, label: str) -> list[str]:
        values = {
            "image_id": patch_id(sheet, box),
            "label": as_text(label),
            "parent_id": as_text(sheet),
            "pixel_bounds": str(tuple(box)),
        }
        cells = {column: values[key] for key, column in self._columns.items()}
        return [cells.get(column, "") for column in range(self._width)]

    def _stamp_now(self) -> tuple[int, int, int]:
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns


FORMAT_VERSION = 1


@dataclass(frozen=True)
class Correction:
    """Holds a label that a patch was given in the grid, and that is not yet in the table of labels."""

    label: str
    in_bulk: bool = False
    """Whether it came from a label's button, which never overrides a patch's own correction."""


@dataclass
class Draft:
    """Holds what a session must remember across a reload of the page or a restart of the command."""

    labels: list[str] = field(default_factory=list)
    """The labels in the order of their keys."""
    corrections: dict[str, Correction] = field(default_factory=dict)
    """The corrections by patch id."""
    size: str | None = None
    """The size of the patches, which the rows alone may not show."""

    @classmethod
    def read(cls, table: Path) -> "Draft":
        """Read the draft that belongs to a table of labels. It is empty if there is none."""
        if not (path := _draft_path(table)).exists():
            return cls()
        try:
            fields = json.loads(path.read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise TableError(f"{path} comes from a later release of bornage: upgrade, or delete the file")
            corrections = {name: Correction(**each) for name, each in fields["corrections"].items()}
            return cls(list(map(str, fields["labels"])), corrections, fields.get("size"))
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise TableError(f"{path} is damaged: delete it, which loses only unsaved corrections") from error

    def write(self, table: Path) -> None:
        """Replace the draft that belongs to a table of labels, atomically."""
        with staged(path := _draft_path(table), [path], overwrite=True) as file:
            file.write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}), encoding="utf-8")


def _draft_path(table: Path) -> Path:
    return table.with_name(f"{table.name}.draft.json")
