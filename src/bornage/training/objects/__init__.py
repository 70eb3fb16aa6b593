"""Trains a model of objects on a user's own images and labels."""

import logging
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bornage.objects.job import Name, as_paths
from bornage.objects.options import Recipe
from bornage.training.outcome import Outcome
from bornage.training.preflight import check_folder, command_line, extras

if TYPE_CHECKING:
    from bornage.training.objects.lesson import Lesson

log = logging.getLogger(__name__)

FLAGS = {"resolution_m": "resolution", "tile_m": "tile-size", "pretrained": "no-pretrained"}
MOST_NAMED = 12
"""Files in the card's command."""


def train(
    images: Name | Sequence[Name], labels: Name | Sequence[Name], output: Name, **recipe: Any
) -> Outcome:
    """Leaves a model in the folder `output`, or resumes the run there. The keywords are those of `Recipe`."""
    began, chosen, folder = time.monotonic(), Recipe(**recipe), Path(output)
    check_folder(folder, chosen.method)
    with extras():
        from bornage.training import trainer
        from bornage.training.objects.study import read_study

        kind = _lesson(chosen.method)
    lesson = kind(read_study(as_paths(images), as_paths(labels), chosen), chosen)
    command = _command(as_paths(images), as_paths(labels), folder, chosen)
    outcome = trainer.train(lesson, folder, minutes=chosen.minutes, command=command, began=began)
    if lesson.tried:
        card = replace(outcome.card, options=asdict(lesson.tried))
        card.write(folder)
        return replace(outcome, card=card)
    if "F1" in outcome.after:
        log.warning("The model found little of what was held back: give it more minutes, or more labels.")
    return outcome


def _lesson(method: str) -> type["Lesson"]:
    if method == "retinanet":
        from bornage.training.objects.retinanet import RetinaNet

        return RetinaNet
    from bornage.training.objects.centres import Centres
    from bornage.training.objects.classifier import Classifier

    return Classifier if method == "classifier" else Centres


def _command(images: list[Path], labels: list[Path], folder: Path, recipe: Recipe) -> str:
    usual = vars(Recipe())
    given = {name: value for name, value in vars(recipe).items() if value != usual[name]}
    flags = {FLAGS.get(name, name): value is False or value for name, value in given.items()}
    files = {
        name: paths if len(paths) <= MOST_NAMED else [*paths[:MOST_NAMED], "..."]
        for name, paths in (("images", images), ("labels", labels))
    }
    return command_line(["objects", "train"], {**files, "o": folder, **flags})
