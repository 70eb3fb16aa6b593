"""`bornage train`."""

import logging
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from bornage.errors import OutputError, SettingsError
from bornage.models.card import CARD_FILE, CHECKPOINT_FILE, STATE_FILE, Card, find_model, read_card
from bornage.training.preflight import extras

_CANTON = ("scan", "truth", "scale", "crs", "dpi")
OPTIONS = {
    "network": ("minutes", "start"),
    "maskrcnn": (*_CANTON, "minutes", "start", "backbone", "steps"),
    "hog": (*_CANTON, "classifier", "double", "trials"),
}
MINUTES = 60


def train(
    task: Annotated[str, Argument(help="The model to train: lines, finder, reader or symbols.")],
    output: Annotated[Path, Option("--output", "-o", help="The model folder. A run in it is resumed.")],
    more_scans: Annotated[list[Path] | None, Argument(hidden=True, metavar="[SCAN...]")] = None,
    minutes: Annotated[
        float | None, Option(min=0.01, help="How long the run lasts in all.", show_default=str(MINUTES))
    ] = None,
    start: Annotated[
        Path | None, Option(help="Start from this model folder; maskrcnn also takes a ResNet's safetensors.")
    ] = None,
    method: Annotated[
        Literal["network", "maskrcnn", "hog"], Option(help="For symbols: the last two learn from your scans.")
    ] = "network",
    scan: Annotated[list[Path] | None, Option(help="Scans, or folders of them.", metavar="SCAN...")] = None,
    truth: Annotated[Path | None, Option(help="Their true border points, in STDL's format.")] = None,
    scale: Annotated[int | None, Option(min=1, help="The scale of plans whose truth gives none.")] = None,
    crs: Annotated[str | None, Option(help="The CRS of a georeference that names none.")] = None,
    dpi: Annotated[float | None, Option(help="The scans' resolution, in place of their own tag.")] = None,
    backbone: Annotated[
        Literal["resnet50", "resnet18"] | None,
        Option(help="maskrcnn: the study's network, or a light one for a CPU.", show_default="resnet50"),
    ] = None,
    steps: Annotated[int | None, Option(min=1, help="maskrcnn: the most steps.", show_default="7000")] = None,
    classifier: Annotated[
        Literal["svm", "forest", "boosting"] | None, Option(help="hog: the classifier.", show_default="svm")
    ] = None,
    double: Annotated[
        bool | None,
        Option("--double/--single", help="hog: learn shape and colour apart, or not.", show_default="double"),
    ] = None,
    trials: Annotated[int | None, Option(min=0, help="hog: tune the gradients in so many trials.")] = None,
) -> None:
    """Train a network on generated plans, or a detector of border points on your own."""
    if more_scans and not scan:
        raise SettingsError(f"{more_scans[0]} follows no option: put --scan before the scans")
    scans = [*scan, *(more_scans or ())] if scan else None
    options: dict[str, Any] = {
        **{"scan": scans, "truth": truth, "scale": scale, "crs": crs, "dpi": dpi},
        **{"minutes": minutes, "start": start, "backbone": backbone, "steps": steps},
        **{"classifier": classifier, "double": double, "trials": trials},
    }
    given = {name: value for name, value in options.items() if value is not None}
    _check(task, method, given, output)
    logging.basicConfig(format="%(message)s")
    logging.getLogger("bornage.training").setLevel(logging.INFO)
    command = _command(task, method, output, given)
    if method == "network":
        card = _train_network(task, output, minutes or MINUTES, start, command)
    else:
        card = _train_method(method, output, command, **given)
    typer.echo(f"Wrote version {card.version} to {typer.format_filename(output)}")


def _check(task: str, method: str, given: dict[str, Any], output: Path) -> None:
    if method != "network" and task != "symbols":
        raise SettingsError(f"--method {method} is for symbols, not for {task}")
    if method == "network" and given.keys() & _CANTON:
        raise SettingsError(
            "a network learns from generated plans alone: to learn symbols from your own scans, "
            "choose --method maskrcnn or --method hog"
        )
    if foreign := [name for name in given if name not in OPTIONS[method]]:
        raise SettingsError(f"{_flag(foreign[0], given[foreign[0]])} does not go with --method {method}")
    if method != "network" and not given.keys() >= {"scan", "truth"}:
        raise SettingsError(f"--method {method} learns from your own plans: give --scan and --truth")
    resumable = (output / STATE_FILE).exists()
    if resumable and method == "hog":
        raise OutputError(f"{output} holds the run of another method: train into another folder")
    if (output / CARD_FILE).exists() and not (resumable and read_card(output).method == method):
        raise OutputError(f"{output} holds a finished model: train into another folder")


def _command(task: str, method: str, output: Path, given: dict[str, Any]) -> str:
    """For the card, without the folders of this computer."""
    words = ["bornage", "train", task, "-o", output.name]
    if method != "network":
        words += ["--method", method]
    for name, value in given.items():
        values = value if isinstance(value, list) else [] if isinstance(value, bool) else [value]
        words.append(_flag(name, value))
        words += [getattr(each, "name", str(each).removesuffix(".0")) for each in values]
    return shlex.join(words)


def _flag(name: str, value: object) -> str:
    return "--single" if value is False else f"--{name}"


def _train_network(task: str, output: Path, minutes: float, start: Path | None, command: str) -> Card:
    with extras():
        from bornage.generator import installed_fonts
        from bornage.training import trainer
        from bornage.training.generated import GeneratedTask
        from bornage.training.subjects import SUBJECTS

    if task not in SUBJECTS:
        raise SettingsError(f"there is no network {task!r} to train: choose from {', '.join(SUBJECTS)}")
    weights = _weights(task, start)
    job = GeneratedTask(SUBJECTS[task], installed_fonts(), weights and weights.parent)
    return trainer.train(job, output, minutes=minutes, command=command).card


def _train_method(
    method: str, output: Path, command: str, scan: list[Path], truth: Path, **options: Any
) -> Card:
    from bornage.evaluation import read_truth
    from bornage.training.canton import Canton

    canton = Canton(scan, read_truth(truth), *(options.pop(name, None) for name in ("scale", "crs", "dpi")))
    if method == "hog":
        with extras():
            from bornage.training.hog import train_hog
        return train_hog(canton, output, command=command, **options)
    with extras():
        from bornage.training.maskrcnn import train_maskrcnn
    if (start := options.get("start")) and start.is_dir():
        options["start"] = _weights("symbols", start)
    return train_maskrcnn(canton, output, command=command, **options)


def _weights(task: str, start: Path | None) -> Path | None:
    if start and not find_model(task, start).is_relative_to(start):
        raise SettingsError(f"{start} holds no model for {task}")
    return find_model(task, start) / CHECKPOINT_FILE if start else None
