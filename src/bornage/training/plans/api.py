"""`bornage train`, for the networks that read plans. It loads torch only once all is checked."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, get_args

from bornage.arguments import File, Files, paths
from bornage.errors import OutputError, SettingsError
from bornage.models.card import CARD_FILE, SHIPPED, STATE_FILE, find_model, read_card
from bornage.settings import Settings
from bornage.training.outcome import Outcome
from bornage.training.preflight import check_folder, extras

if TYPE_CHECKING:
    from bornage.training.tuning.samples import Sample

log = logging.getLogger(__name__)

ArchitectureName = Literal["unet", "upernet", "segformer"]
MINUTES = 60
TASKS = ("lines", "numbers", "finder", "reader", "symbols")
NUMBERS = {"reader": 0.6, "finder": 0.4}
"""The networks of that task, with their shares of its time."""


@dataclass(frozen=True)
class Pairs:
    """Scans with their truth, and what `vectorize` would be told of them."""

    pairs: Sequence[tuple[Path, Path]]
    scale: int | None = None
    crs: str | None = None
    gcps: Path | None = None
    dpi: float | None = None
    zoom: float | None = None

    def samples(self) -> Iterator["Sample"]:
        from bornage.batch import sheet_names
        from bornage.evaluation.sources import open_truth
        from bornage.ingestion import open_sheet
        from bornage.pipeline.zoom_trial import ZoomTrial
        from bornage.training.tuning.samples import sample_of

        trial = ZoomTrial(None)
        truths = {path: open_truth(path).as_drawn() for path in dict.fromkeys(path for _, path in self.pairs)}
        scans = list(dict.fromkeys(scan for scan, _ in self.pairs))
        names, shared = dict(zip(scans, sheet_names(scans), strict=True)), len(truths) == 1 < len(scans)
        for scan, path in self.pairs:
            truth, sample = truths[path], None
            if not (shared and truth.sheets and names[scan] not in truth.sheets):
                with open_sheet(
                    scan, crs=self.crs, gcps=self.gcps, dpi=self.dpi, zoom=self.zoom, choose_zooms=trial
                ) as reader:
                    reader.sheet = replace(reader.sheet, name=names[scan], scale=self.scale)
                    if (
                        shared
                        and not truth.sheets
                        and (truth.mask or not reader.sheet.georeference.is_placed)
                    ):
                        raise SettingsError(f"{path} cannot be the truth of several scans: give each its own")
                    sample = sample_of(reader, truth)
            if sample:
                yield sample
            elif shared:
                log.warning("%s has no truth on it, and is left out", scan)
            else:
                raise SettingsError(f"nothing in {path} lies on {scan}: check their order, and their CRS")


def train(
    task: str,
    output: File,
    *,
    scan: Files = (),
    truth: Files = (),
    unlabelled: Files = (),
    register: File | None = None,
    minutes: float = MINUTES,
    start: File | None = None,
    architecture: ArchitectureName | None = None,
    encoder: str | None = None,
    scale: int | None = None,
    crs: str | None = None,
    gcps: File | None = None,
    dpi: float | None = None,
    zoom: float | None = None,
    command: str = "",
) -> list[Outcome]:
    """Fine-tunes the shipped model on scans and their truth. Without them, it learns from generated plans.

    There is one truth for each scan, in the same order, or one for all. Each network gives an outcome.
    With scans and no truth, `numbers` learns from the readings that the sheets and the `register` confirm.
    """
    began, folder = time.monotonic(), Path(output)
    if task not in TASKS:
        raise SettingsError(f"there is no network {task!r} to train: choose from {', '.join(TASKS)}")
    if not 0 < minutes < math.inf:
        raise SettingsError(f"minutes must be a number above 0, not {minutes!r}")
    if (architecture or encoder) and task != "lines":
        raise SettingsError(f"--architecture and --encoder are for lines, not for {task}")
    if unlabelled and (task != "lines" or truth):
        raise SettingsError("--unlabelled is for lines that learn from generated plans, with no --truth")
    if architecture not in (None, *get_args(ArchitectureName)):
        raise SettingsError(f"the architecture is one of {', '.join(get_args(ArchitectureName))}")
    Settings(scale=scale, dpi=dpi, zoom=zoom)
    if task == "numbers" and paths(scan) and not paths(truth):
        options: dict[str, Any] = {"scale": scale, "crs": crs, "gcps": gcps, "dpi": dpi, "zoom": zoom}
        return _self_train(paths(scan), folder, start, register, minutes, command, options)
    if register:
        raise SettingsError("--register is for numbers that are learnt from --scan with no --truth")
    pairs = Pairs(_paired(paths(scan), paths(truth)), scale, crs, Path(gcps) if gcps else None, dpi, zoom)
    if gcps and len({scan for scan, _ in pairs.pairs}) > 1:
        raise SettingsError("control points belong to one scan: for several, put SCAN.points beside each")
    if not pairs.pairs and any((scale, crs, gcps, dpi, zoom)):
        raise SettingsError(
            "--scale, --crs, --gcps, --dpi and --zoom describe scans: give --scan and --truth"
        )
    folders = {name: folder / name for name in NUMBERS} if task == "numbers" else {task: folder}
    if task == "numbers" and (folder / CARD_FILE).exists():
        raise OutputError(f"{folder} holds another model: train into another folder")
    for each in folders.values():
        check_folder(each)
    starts = {name: _start(name, start, list(folders), tuning=bool(pairs.pairs)) for name in folders}
    with extras():
        from bornage.training import trainer
        from bornage.training.plans.tasks import TaskFactory, design_of
        from bornage.training.plans.unlabelled import Unlabelled

        design = design_of(architecture, encoder, starts.get("lines"))
    outcomes, real = [], Unlabelled.read(paths(unlabelled)) if unlabelled else None
    factory = TaskFactory(task, list(pairs.samples()) if pairs.pairs else None, starts, design, real)
    for name, each in folders.items():
        share = NUMBERS[name] if task == "numbers" else 1
        log.info("training the %s model", name)
        own = factory.task(name, folders)
        outcomes.append(trainer.train(own, each, minutes=minutes * share, command=command, began=began))
        began = time.monotonic()
    return outcomes


def _self_train(
    scans: list[Path],
    folder: Path,
    start: File | None,
    register: File | None,
    minutes: float,
    command: str,
    options: dict[str, Any],
) -> list[Outcome]:
    from bornage.ingestion import find_scans
    from bornage.training.tuning.self_training import SelfTraining

    taken = (
        each / name for each in (folder, *map(folder.joinpath, NUMBERS)) for name in (CARD_FILE, STATE_FILE)
    )
    if folder.is_file() or any(path.exists() for path in taken):
        raise OutputError(
            f"{folder} is taken, and a run with no truth is not resumed: train into another folder"
        )
    for name in NUMBERS:
        _start(name, start, list(NUMBERS), tuning=True)
    with extras():
        import torch  # noqa: F401  (or its absence would be told only after the scans are read)
    run = SelfTraining(
        partial(train, command=command, **options), options, Path(register) if register else None
    )
    return run.run(find_scans(scans), folder, Path(start) if start else None, minutes)


def start_folder(task: str, start: Path) -> Path:
    if not find_model(task, start).is_relative_to(start):
        raise SettingsError(f"{start} holds no model for {task}")
    return find_model(task, start)


def _start(task: str, start: File | None, tasks: list[str], *, tuning: bool) -> Path | None:
    """A model folder, or an encoder's file."""
    if start is None:
        return SHIPPED / task if tuning else None
    if task == "lines" and Path(start).is_file():
        return Path(start)
    if len(tasks) > 1 and any(find_model(each, Path(start)).is_relative_to(start) for each in tasks):
        return find_model(task, Path(start))
    if (method := read_card(folder := start_folder(task, Path(start))).method) != "network":
        raise SettingsError(
            f"{folder} holds a model of the method {method}, from which a network cannot start"
        )
    return folder


def _paired(scans: list[Path], truths: list[Path]) -> list[tuple[Path, Path]]:
    from bornage.ingestion import find_scans

    if bool(scans) != bool(truths):
        raise SettingsError("to learn from your own plans, give both --scan and --truth")
    if len(truths) == 1:
        return [(scan, truths[0]) for scan in find_scans(scans)]
    if len(scans) != len(truths) or any(scan.is_dir() for scan in scans):
        raise SettingsError("give one --truth for all scans, or one for each scan's file, in the same order")
    return list(zip(scans, truths, strict=True))
