"""Trains a model of objects on a user's own images and labels."""

import logging
import time
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bornage.arguments import File, Files, paths
from bornage.models.card import CARD_FILE
from bornage.objects.options import Recipe
from bornage.output.atomic import staged
from bornage.training.outcome import Outcome
from bornage.training.preflight import check_folder, command_line, extras

if TYPE_CHECKING:
    from bornage.training.objects.task import ObjectTask

log = logging.getLogger(__name__)

FLAGS = {"resolution_m": "resolution", "tile_m": "tile-size", "pretrained": "no-pretrained"}
MOST_NAMED = 12
"""Files in the card's command."""


def train(images: Files, labels: Files, output: File, **recipe: Any) -> Outcome:
    """Train an object model into the folder `output`, or resume it. The keywords are those of `Recipe`."""
    began, chosen, folder = time.monotonic(), Recipe(**recipe), Path(output)
    files = paths(images), paths(labels)
    check_folder(folder, chosen.method)
    with extras():
        from bornage.training import trainer
        from bornage.training.objects.samples import read_labelled_images
        from bornage.training.objects.validation import POOR_F1

        kind = _task_class(chosen.method)
    task = kind(read_labelled_images(*files, chosen), chosen)
    command = _command(*files, folder, chosen)
    outcome = trainer.train(task, folder, minutes=chosen.minutes, command=command, began=began)
    if task.calibrated_options:
        card = replace(outcome.card, options=asdict(task.calibrated_options))
        with staged(folder / CARD_FILE, [folder / CARD_FILE], overwrite=True) as draft:
            card.write(draft.parent)
        return replace(outcome, card=card)
    if not outcome.after and chosen.hold_back:
        log.warning("Too little was held back to score the model: give more labels, or a larger --hold-back.")
    elif outcome.after.get("F1", 1) < POOR_F1:
        log.warning("The model found little of what was held back: give it more minutes, or more labels.")
    return outcome


def _task_class(method: str) -> type["ObjectTask"]:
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
        name: own if len(own) <= MOST_NAMED else [*own[:MOST_NAMED], "..."]
        for name, own in (("images", images), ("labels", labels))
    }
    return command_line(["objects", "train"], {**files, "o": folder, **flags})
