"""`bornage train`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Argument, Option

from bornage.errors import OutputError, SettingsError
from bornage.models.card import CHECKPOINT_FILE, STATE_FILE, Card
from bornage.models.classifier import CLASSIFIERS
from bornage.training.plans import api
from bornage.training.preflight import check_folder, command_line, extras, show_progress

_CANTON = ("scan", "truth", "scale", "crs", "dpi")
SHEET_TASKS = ("layout", "faces")
OPTIONS = {
    "network": (
        *_CANTON,
        "gcps",
        "zoom",
        "minutes",
        "start",
        "architecture",
        "encoder",
        "unlabelled",
        "register",
    ),
    "maskrcnn": (*_CANTON, "minutes", "start", "backbone", "steps"),
    "edges": ("plans", "start"),
    "parcels": ("plans", "start"),
    "faces": ("plans", "start", "scan", "truth"),
    "layout": ("minutes", "scan", "truth"),
    "hog": (*_CANTON, "classifier", "double", "trials"),
}


def train(
    task: Annotated[
        str, Argument(help="lines, symbols, numbers (finder and reader), layout, edges, faces or parcels.")
    ],
    output: Annotated[Path, Option("--output", "-o", help="The model folder. A run in it is resumed.")],
    more_scans: Annotated[list[Path] | None, Argument(hidden=True, metavar="[SCAN...]")] = None,
    scan: Annotated[
        list[Path] | None,
        Option(
            help="Your scans, or folders of them. With none, only generated plans are learnt.",
            metavar="SCAN...",
        ),
    ] = None,
    truth: Annotated[
        list[Path] | None,
        Option(
            help="A corrected result, a mask, a table or STDL's files: one for all scans, or one for each."
        ),
    ] = None,
    unlabelled: Annotated[
        list[Path] | None, Option(help="For lines: scans with no truth, or a folder, to learn from as well.")
    ] = None,
    register: Annotated[
        Path | None, Option(help="For numbers with no --truth: a register, which confirms more readings.")
    ] = None,
    minutes: Annotated[
        float | None, Option(min=0.01, help="How long the run lasts in all.", show_default=str(api.MINUTES))
    ] = None,
    start: Annotated[
        Path | None, Option(help="Start from this model folder, or from a pretrained encoder's safetensors.")
    ] = None,
    scale: Annotated[int | None, Option(min=1, help="The scale of plans whose truth gives none.")] = None,
    crs: Annotated[str | None, Option(help="The CRS of a georeference that names none.")] = None,
    gcps: Annotated[Path | None, Option(help="A QGIS .points file, for a single scan.")] = None,
    dpi: Annotated[float | None, Option(help="The scans' resolution, in place of their own tag.")] = None,
    zoom: Annotated[float | None, Option(help="The zoom, if you give one to `vectorize` too.")] = None,
    architecture: Annotated[
        api.ArchitectureName | None,
        Option(help="For lines: ours, or one of the Geneva study.", show_default="unet"),
    ] = None,
    encoder: Annotated[
        str | None, Option(help="upernet, segformer: an encoder of segmentation-models-pytorch.")
    ] = None,
    method: Annotated[
        Literal["network", "maskrcnn", "hog"], Option(help="For symbols: ours, or one of the Fribourg study.")
    ] = "network",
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
    plans: Annotated[
        int | None, Option(min=1, help="For edges and faces: how many plans to generate.", show_default="150")
    ] = None,
) -> None:
    """Teach a model your own style of plans, or train it on generated ones."""
    if more_scans and not scan:
        raise SettingsError(f"{more_scans[0]} follows no option: put --scan before the scans")
    if more_scans and len(scan or ()) > 1 and len(truth or ()) > 1:
        raise SettingsError(f"{more_scans[0]} has no place in the order of the truths: put --scan before it")
    options: dict[str, Any] = {
        **{"scan": [*scan, *(more_scans or ())] if scan else None, "truth": truth or None},
        **{"scale": scale, "crs": crs, "gcps": gcps, "dpi": dpi, "zoom": zoom},
        **{"unlabelled": unlabelled or None, "register": register},
        **{"minutes": minutes, "start": start, "architecture": architecture, "encoder": encoder},
        **{
            "backbone": backbone,
            "steps": steps,
            "classifier": classifier,
            "double": double,
            "trials": trials,
            "plans": plans,
        },
    }
    given = {name: value for name, value in options.items() if value is not None}
    _check(task, method, given, output)
    show_progress()
    named: dict[str, object] = {"o": output, "method": None if method == "network" else method}
    for name, value in given.items():
        named |= {"single": True} if (name, value) == ("double", False) else {name: value}
    command = command_line(["train", task], named)
    if task in SHEET_TASKS:
        from bornage.training.plans.layout_api import train_faces, train_layout

        cards = [(train_layout if task == "layout" else train_faces)(output, command=command, **given)]
    elif task in CLASSIFIERS:
        with extras():
            from bornage.training.classifiers.tasks import train_classifier
        cards = [train_classifier(task, output, command=command, **given)]
    elif method == "network":
        outcomes = api.train(task, output, command=command, **given)
        if scan:
            typer.echo("\n".join(map(str, outcomes)))
        cards = [outcome.card for outcome in outcomes]
    else:
        cards = [_train_method(method, output, command, **given)]
    typer.echo(f"Wrote version {'+'.join(card.version for card in cards)} to {typer.format_filename(output)}")


def _check(task: str, method: str, given: dict[str, Any], output: Path) -> None:
    if method != "network" and task != "symbols":
        raise SettingsError(f"--method {method} is for symbols, not for {task}")
    kind, choice = (task, task) if task in (*CLASSIFIERS, *SHEET_TASKS) else (method, f"--method {method}")
    if foreign := [name for name in given if name not in OPTIONS[kind]]:
        flag = "single" if given[foreign[0]] is False else foreign[0]
        raise SettingsError(f"--{flag} does not go with {choice}")
    if method == "network":
        return
    if "scan" not in given or len(given.get("truth", ())) != 1:
        raise SettingsError(
            f"--method {method} learns from your own plans: give --scan and --truth, the last once"
        )
    if method == "hog" and (output / STATE_FILE).exists():
        raise OutputError(f"{output} holds the run of another method: train into another folder")
    check_folder(output, method)


def _train_method(
    method: str, output: Path, command: str, scan: list[Path], truth: list[Path], **options: Any
) -> Card:
    from bornage.evaluation import read_truth
    from bornage.training.border_points.canton import Canton

    canton = Canton(scan, read_truth(*truth), *(options.pop(name, None) for name in ("scale", "crs", "dpi")))
    if method == "hog":
        with extras():
            from bornage.training.border_points.hog import train_hog
        return train_hog(canton, output, command=command, **options)
    with extras():
        from bornage.training.border_points.maskrcnn import train_maskrcnn
    if (start := options.get("start")) and start.is_dir():
        options["start"] = api.start_folder("symbols", start) / CHECKPOINT_FILE
    return train_maskrcnn(canton, output, command=command, **options)
