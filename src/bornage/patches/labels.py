"""Reads tables of labelled patches, in any of MapReader's layouts."""

import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from bornage.errors import TableError
from bornage.inputs.sheet_names import name_key
from bornage.inputs.tables import (
    Row,
    cell_at,
    check_width,
    find_column,
    find_heading,
    from_text,
    headed,
    read_rows,
)
from bornage.patches.ids import parse_id
from bornage.tiling import Box

ID_HEADINGS = ("imageid", "patchid|patch", "imagepath", "id|name")
LABEL_HEADINGS = ("label", "class|annotation")
Patch = tuple[str, Box]
"""The `name_key` of a sheet, and a box on it."""


class LabelWarning(UserWarning):
    """Some labels cannot be used. The others are."""


@dataclass(frozen=True)
class Layout:
    header: Row
    id_column: int
    label_column: int


def tidy_label(text: str) -> str:
    """With one way to write spaces, accents and whole numbers, which are often exported with decimals."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", " ".join(unicodedata.normalize("NFC", text).split()))


def find_layout(path: Path, rows: Sequence[Row]) -> Layout:
    found = find_heading(rows, ID_HEADINGS, lambda cells: bool(headed(cells, "|".join(LABEL_HEADINGS))))
    if not found or (label := find_column(path, rows[found[0]], LABEL_HEADINGS)) is None:
        raise TableError(f"{path} needs a column headed 'image_id' and one headed 'label'")
    return Layout(rows[found[0]], found[1], label)


def labels_in(path: Path, rows: Sequence[Row]) -> Iterator[tuple[Patch, str]]:
    """A row without a label is a patch that nobody has looked at yet."""
    layout = find_layout(path, rows)
    for number, cells in rows:
        name, label = cell_at(cells, layout.id_column), cell_at(cells, layout.label_column)
        if number <= layout.header[0] or cells == layout.header[1] or not label:
            continue
        check_width(path, layout.header, (number, cells))
        if not (parsed := parse_id(name)) or min(parsed[1].width, parsed[1].height) <= 0:
            raise TableError(
                f"{path}, row {number}: {name[:60]!r} is no id like patch-0-0-100-100-#sheet.png#.png"
            )
        yield (name_key(parsed[0]), parsed[1]), tidy_label(from_text(label))


def read_labels(paths: Sequence[Path]) -> dict[Patch, str]:
    """Letter case does not tell labels apart. Patches that have two labels are left out, with a warning."""
    labels: dict[Patch, str] = {}
    spellings: dict[str, str] = {}
    disputed = set()
    for path in paths:
        for patch, spelt in labels_in(path, read_rows(path)):
            label = spellings.setdefault(spelt.casefold(), spelt)
            if labels.setdefault(patch, label) != label:
                disputed.add(patch)
    if disputed:
        sheet, box = min(disputed)
        message = (
            f"Left out, as they have two labels: {len(disputed)} patches, such as {tuple(box)} of {sheet}"
        )
        warnings.warn(message, LabelWarning, stacklevel=2)
    if not labels.keys() - disputed:
        raise TableError(f"{', '.join(map(str, paths))}: no patch is labelled")
    return {patch: label for patch, label in labels.items() if patch not in disputed}
