"""Chooses the task that teaches each network of plans."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING

from bornage.arrays import Geometries
from bornage.errors import SettingsError, TableError
from bornage.generator import installed_fonts
from bornage.generator.typefaces import FONT_FILES
from bornage.models.card import SHIPPED, find_model, read_card
from bornage.models.engine import OnnxNetwork
from bornage.training.plans.finder import FinderSpec, FinderTask
from bornage.training.plans.generated import GeneratedTask
from bornage.training.plans.lines import LinesSpec
from bornage.training.plans.lines_task import LinesTask
from bornage.training.plans.reader import ReaderSpec, ReaderTask
from bornage.training.plans.spec import ModelSpec
from bornage.training.plans.symbols import SymbolsSpec, SymbolsTask
from bornage.training.plans.unlabelled import Unlabelled
from bornage.training.tuning.framing import Lettering, lettering_of
from bornage.training.tuning.holding import held_back
from bornage.training.tuning.lines import TunedLines, lined
from bornage.training.tuning.numbers import TunedFinder, TunedReader, numbered
from bornage.training.tuning.samples import Sample
from bornage.training.tuning.symbols import TunedSymbols, marked

if TYPE_CHECKING:
    from bornage.training.plans.architectures import Architecture

log = logging.getLogger(__name__)

LARGE_RATE = 5e-4
"""For the networks of the Geneva study, whose encoders may be pretrained."""
SPECS: dict[str, ModelSpec] = {
    each.name: each for each in (LinesSpec(), FinderSpec(), ReaderSpec(), SymbolsSpec())
}
THINGS: dict[str, tuple[str, Callable[[Sample], Geometries]]] = {
    "lines": ("lines or classes", lined),
    "symbols": ("classed border points", marked),
    **dict.fromkeys(("numbers", "reader", "finder"), ("legible numbers", numbered)),
}


def design_of(name: str | None, encoder: str | None, start: Path | None) -> "Architecture | None":
    """None for our own U-Net. A model that is started from keeps its architecture."""
    weights = start if start and start.is_file() else None
    if start and not weights and start != SHIPPED / LinesSpec.name:
        options = read_card(start).options
        own = options.get("architecture", "unet"), options.get("encoder")
        if (name or own[0], encoder or own[1]) != own:
            raise SettingsError(f"{start} holds another architecture: {' with '.join(filter(None, own))}")
        name, encoder = own
    if name in (None, "unet"):
        if encoder or weights:
            raise SettingsError("an encoder, or its file, needs --architecture upernet or segformer")
        return None
    from bornage.training.plans.architectures import MODELS, Architecture

    return Architecture(name, encoder or MODELS[name][1], weights)


class TaskFactory:
    def __init__(
        self,
        task: str,
        samples: list[Sample] | None,
        starts: Mapping[str, Path | None],
        design: "Architecture | None",
        unlabelled: Unlabelled | None = None,
    ) -> None:
        """Without `samples`, the networks learn from generated plans alone."""
        self._starts, self._design, self._fonts = starts, design, installed_fonts()
        self._unlabelled = unlabelled
        self._samples = [] if samples is None else _usable(samples, *THINGS[task])
        if len(self._fonts) <= len(FONT_FILES):
            log.warning(
                "most of the generator's typefaces are not installed, so its plans show fewer kinds of "
                "lettering and the model may forget some: `make fonts` installs them"
            )

    def task(self, name: str, folders: Mapping[str, Path]) -> GeneratedTask:
        """`folders` are those of this run, in which the reader is finished before the finder begins."""
        if name == LinesSpec.name:
            return self._lines()
        if not self._samples and name == ReaderSpec.name:
            return ReaderTask(ReaderSpec(self._starts[name]), self._fonts, self._starts[name])
        if not self._samples and name == FinderSpec.name:
            return FinderTask(FinderSpec(), self._fonts, self._starts[name])
        if not self._samples:
            return SymbolsTask(SymbolsSpec(), self._fonts, self._starts[name])
        if name == SymbolsSpec.name:
            return TunedSymbols(self._samples, self._fonts, self._old(name))
        if name == ReaderSpec.name:
            return TunedReader(self._lettering, self._fonts, self._old(name), self._network("finder"))
        return TunedFinder(
            self._lettering, self._fonts, self._old(name), self._network("reader", folders.get("reader"))
        )

    def _lines(self) -> GeneratedTask:
        spec, start, design = LinesSpec(), self._starts[LinesSpec.name], self._design
        if design:
            spec = LinesSpec(design)
            start = None if design.weights or start == SHIPPED / spec.name else start
            if not (start or design.weights):
                log.warning("with no --start the network begins from nothing, and needs far longer to learn")
        task = (
            TunedLines(spec, self._samples, self._fonts, start)
            if self._samples
            else LinesTask(spec, self._fonts, start, self._unlabelled)
        )
        if design:
            options = {"architecture": design.name, "encoder": design.encoder}
            task.card, task.identity = replace(task.card, options=options), {**options, **task.identity}
            task.quantised, task.rate = False, LARGE_RATE
        return task

    def _old(self, name: str) -> Path:
        return self._starts.get(name) or find_model(name)

    def _network(self, name: str, folder: Path | None = None) -> OnnxNetwork:
        return OnnxNetwork(name, SPECS[name].outputs, folder or self._old(name))

    @cached_property
    def _lettering(self) -> list[Lettering]:
        finder, reader = self._network("finder"), self._network("reader")
        lettering = [lettering_of(sample, finder, reader) for sample in self._samples]
        taught, true = (
            sum(len(each.numbers) for each in lettering),
            sum(map(len, map(numbered, self._samples))),
        )
        log.info(
            "of %d true numbers, %d are learnt; the others are held back, or cannot be made out", true, taught
        )
        return lettering


def _usable(samples: list[Sample], what: str, things: Callable[[Sample], Geometries]) -> list[Sample]:
    # A checked area with no numbers still shows what is not a number.
    kept = [
        bool(len(things(each))) or (things is numbered and not each.truth.area.is_empty) for each in samples
    ]
    if not any(len(things(sample)) for sample in samples):
        raise TableError(f"the truth has no {what} on the scans")
    for sample, usable in zip(samples, kept, strict=True):
        if not usable:
            log.warning("the truth has no %s on %s, which is left out", what, sample.sheet.source)
    return held_back(list(compress(samples, kept)), things)
