"""Trains a classifier of patches on a user's labels."""

import logging
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from bornage.arguments import File, Files, paths
from bornage.errors import SettingsError, check_between
from bornage.ingestion import find_scans
from bornage.patches.labels import read_labels
from bornage.patches.options import (
    BACKBONE,
    CONTEXT,
    DEGRADE,
    FIRST_RATE,
    HOLD_BACK,
    LAST_RATE,
    MINUTES,
    Length,
)
from bornage.training.patches.examples import choose_geometry, gather_examples, held_back, labels_by_sheet
from bornage.training.preflight import check_folder, command_line, extras

if TYPE_CHECKING:
    from bornage.training.outcome import Outcome

log = logging.getLogger(__name__)
LIMITS: dict[str, tuple[float, float]] = {
    "minutes": (0.01, 100_000),
    "context": (0, 2),
    "hold_back": (0, 0.5),
    "degrade": (0, 1),
}
LIMITS |= {"first_rate": (0, 1), "last_rate": (1e-9, 1)}


def train_patches(
    sheets: Files,
    labels: Files,
    output: File,
    *,
    minutes: float = MINUTES,
    backbone: str = BACKBONE,
    context: float = CONTEXT,
    context_backbone: str | None = None,
    pretrained: bool = True,
    weights: File | None = None,
    size: str | None = None,
    hold_back: float = HOLD_BACK,
    first_rate: float = FIRST_RATE,
    last_rate: float = LAST_RATE,
    degrade: float = DEGRADE,
    crs: str | None = None,
    metadata: File | None = None,
) -> "Outcome":
    """Train a patch classifier into the folder `output`, or resume the run there."""
    sheets, labels = paths(sheets), paths(labels)
    given, began, folder = dict(locals()), time.monotonic(), Path(output)
    for name, (low, high) in LIMITS.items():
        check_between(name.replace("_", "-"), given[name], low, high)
    if weights and not (Path(weights).suffix == ".safetensors" and Path(weights).is_file()):
        raise SettingsError(f"--weights takes a .safetensors file, and {weights} is none")
    check_folder(folder)
    matched = labels_by_sheet(read_labels(labels), find_scans(sheets))
    length = Length.parse(size, "px") if size else None
    examples, length, side_px = gather_examples(matched, length, crs, Path(metadata) if metadata else None)
    with extras():
        from bornage.training.patches.curves import CURVES_FILE, write_curves
        from bornage.training.patches.network import Backbone
        from bornage.training.patches.task import PatchTask, Recipe
        from bornage.training.trainer import train

    held = held_back(examples, hold_back)
    for label, count in sorted(Counter(example.label for example in examples).items()):
        kept = sum(examples[index].label == label for index in held.nonzero()[0])
        log.info("%s: %d patches, of which %d are held back", label, count, kept)
    first = Backbone(backbone, pretrained or bool(weights), Path(weights) if weights else None)
    second = Backbone(context_backbone, pretrained) if context_backbone else None
    recipe = Recipe(first, second, first_rate, last_rate, degrade)
    task = PatchTask(examples, held, choose_geometry(length, side_px, context), recipe)
    for name in ("output", "weights", "metadata"):
        given[name] = given[name] and paths(given[name])
    given["no_pretrained"] = not given.pop("pretrained")
    outcome = train(
        task, folder, minutes=minutes, command=command_line(["patches", "train"], given), began=began
    )
    write_curves(outcome, folder / CURVES_FILE)
    return outcome
