"""Reads tables of labelled patches in any of MapReader's layouts, and scores predictions against them."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from statistics import fmean

from bornage.errors import TableError
from bornage.inputs.sheet_names import name_key
from bornage.inputs.tables import Row, Table, from_text, read_table
from bornage.patches.ids import parse_id
from bornage.tiling import Box

HEADINGS = {
    "image_id": ("imageid", "patchid|patch", "imagepath", "id|name"),
    "label": ("label", "class|annotation"),
    "parent_id": ("parentid",),
    "pixel_bounds": ("pixelbounds",),
}
Patch = tuple[str, Box]
"""The `name_key` of a sheet, and a box on it."""


class LabelWarning(UserWarning):
    """Some labels cannot be used. The others are."""


def tidy_label(text: str) -> str:
    """Normalise a label's spaces and accents, and drop the decimals that exports add to whole numbers."""
    return re.sub(r"^(\d+)[.,]0+$", r"\1", " ".join(unicodedata.normalize("NFC", text).split()))


def label_key(label: str) -> str:
    """Return a key for a label that ignores its letter case, its Unicode form and a final stop."""
    return name_key(unicodedata.normalize("NFKC", tidy_label(label))).rstrip(".")


def label_table(path: Path, rows: Sequence[Row] | None = None) -> Table:
    """Read a table of labels, or find it in the `rows` that were read from the file."""
    return read_table(path, HEADINGS, ["image_id", "label"], rows=rows)


def labels_in(table: Table) -> Iterator[tuple[Patch, str]]:
    """Yield each patch with its label. A row without one is a patch that nobody has looked at yet."""
    for record in table:
        name, label = record["image_id"], record["label"]
        if not label:
            continue
        if not (parsed := parse_id(name)) or min(parsed[1].width, parsed[1].height) <= 0:
            raise TableError(f"{record.where}: {name[:60]!r} is no id like patch-0-0-100-100-#sheet.png#.png")
        yield (name_key(parsed[0]), parsed[1]), tidy_label(from_text(label))


def read_labels(paths: Sequence[Path]) -> dict[Patch, str]:
    """Read the label of each patch from tables. Patches with two labels are left out with a warning."""
    labels: dict[Patch, str] = {}
    spellings: dict[str, str] = {}
    disputed = set()
    for path in paths:
        for patch, spelt in labels_in(label_table(path)):
            label = spellings.setdefault(label_key(spelt), spelt)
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


def classification_scores(true: Sequence[str], predicted: Sequence[str]) -> dict[str, float]:
    """Return macro and micro F1, then F1, precision and recall for each label."""
    truths, guesses = Counter(true), Counter(predicted)
    hits = Counter(label for label, guess in zip(true, predicted, strict=True) if label == guess)
    f1 = {label: 2 * hits[label] / (truths[label] + guesses[label]) for label in sorted(truths | guesses)}
    scores = {"macro F1": fmean(f1.values()), "micro F1": hits.total() / len(true)}
    for label in f1:
        scores[f"F1 of {label}"] = f1[label]
        scores[f"precision of {label}"] = hits[label] / max(guesses[label], 1)
        scores[f"recall of {label}"] = hits[label] / max(truths[label], 1)
    return scores
