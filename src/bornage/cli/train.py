"""`bornage train`."""

import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from bornage.errors import MissingExtraError, OutputError, SettingsError
from bornage.models.card import CARD_FILE, CHECKPOINT_FILE, find_model


def train(
    task: Annotated[str, Argument(help="The network to train: lines, finder, reader or symbols.")],
    output: Annotated[Path, Option("--output", "-o", help="The model folder. A run in it is resumed.")],
    minutes: Annotated[float, Option(min=0.01, help="How long the run lasts in all.")] = 60,
    start: Annotated[Path | None, Option(help="Start from the weights in this model folder.")] = None,
) -> None:
    """Train a network on generated plans."""
    try:
        from bornage.generator import installed_fonts
        from bornage.training import trainer
        from bornage.training.export import export
        from bornage.training.tasks import TASKS
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"training needs {error.name}: install bornage with its extra [train]"
        ) from error

    if task not in TASKS:
        raise SettingsError(f"there is no network {task!r} to train: choose from {', '.join(TASKS)}")
    if (output / CARD_FILE).exists() and not (output / trainer.STATE_FILE).exists():
        raise OutputError(f"{output} holds a finished model: train into another folder")
    logging.basicConfig(format="%(message)s")
    trainer.log.setLevel(logging.INFO)
    fonts = installed_fonts()
    weights = find_model(task, start) / CHECKPOINT_FILE if start else None
    if start and weights and not weights.is_relative_to(start):
        raise SettingsError(f"{start} holds no model for {task}")
    network = trainer.train(TASKS[task], output, minutes=minutes, fonts=fonts, start=weights)
    command = f"bornage train {task} -o {output.name} --minutes {minutes:g}" + (
        f" --start {start.name}" if start else ""
    )
    card = export(TASKS[task], network, output, fonts=fonts, command=command)
    typer.echo(f"Wrote version {card.version} to {typer.format_filename(output)}")
