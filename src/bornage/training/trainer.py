"""The one training loop: by the clock, resumable, validated, and ending in a model folder."""

import logging
import math
import time
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

import torch
from torch import Tensor, nn

from bornage.arrays import Bytes, Floats
from bornage.errors import ModelError
from bornage.models.card import CARD_FILE, CHECKPOINT_FILE, NETWORK_FILE, STATE_FILE, Card, version_of
from bornage.models.engine import OnnxNetwork
from bornage.output.atomic import staged
from bornage.training.batches import TRAINING_SEED, batches, is_replayed
from bornage.training.export import write_weights
from bornage.training.optimiser import has_bfloat16
from bornage.training.outcome import OUTCOME_FILE, Moment, Outcome, Scores, rank
from bornage.training.preflight import check_folder
from bornage.training.run import Run
from bornage.training.task import CALIBRATION_BATCHES, Task

log = logging.getLogger(__name__)

COOLING_SHARE = 0.45
"""The rate stays at its peak and then falls to nothing over this share, so a run can be lengthened."""
SAVE_EVERY_S = 60
FEWEST_MOMENTS = 10
VALIDATING_SHARE = 0.05
"""Of the time, at most, while the network learns."""
EXPORT_S = 3.0
"""What an export takes beside its calibration."""


def train(
    task: Task,
    folder: Path,
    *,
    minutes: float,
    command: str = "",
    steps: float = math.inf,
    began: float | None = None,
) -> Outcome:
    """Trains until the run in `folder` has lasted `minutes` or `steps` in all, and leaves a model there.

    The minutes take in validation and export, and all since `began` by `time.monotonic`. Learning gets
    at least half of them, however long the rest takes.
    """
    began = began or time.monotonic()
    check_folder(folder, task.card.method)
    torch.manual_seed(TRAINING_SEED)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.backends.cuda.matmul.allow_tf32 = True
    network = task.network().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    run = Run(network, task.optimiser(network), task.identity)
    folder.mkdir(parents=True, exist_ok=True)
    if (folder / STATE_FILE).exists():
        run.restore(folder / STATE_FILE)
        log.info("resuming at minute %.1f", run.seconds / 60)
    elif task.kept_share < 1:
        run.first = run.weights()
    session = _Session(task, run, device, began - run.seconds)
    if task.baseline and not run.step:
        run.before = session.validated(OnnxNetwork(task.card.task, task.outputs, task.baseline))
    if run.seconds < minutes * 60 and run.step < steps:
        session.proceed(folder / STATE_FILE, minutes * 60, steps)
    elif (done := Outcome.read(folder)) and done.history == run.history:
        return done
    return _finish(task, run, folder, command)


@dataclass
class _Live:
    """A network in training, to be called as an exported one is."""

    card: Card
    outputs: tuple[str, ...]
    network: nn.Module
    device: torch.device

    @torch.no_grad()
    def __call__(self, rgb: Bytes) -> dict[str, Floats]:
        values = self.network.eval()(torch.tensor(rgb, device=self.device))
        return {name: value.cpu().numpy() for name, value in zip(self.outputs, values, strict=True)}


class _Session:
    """The part of a run that one process takes."""

    def __init__(self, task: Task, run: Run, device: torch.device, origin: float) -> None:
        self._task, self._run, self._device, self._origin = task, run, device, origin
        self._first_step, self._validating_s, self._validated_at = run.step, 0.0, run.seconds
        self._batches = batches(task, device, run.step)
        replayed = is_replayed(task, device)
        # Large batches have steady statistics of their own.
        self._frozen_share = 0.0 if replayed else task.frozen_share
        # On a GPU, small layers wait for memory unless they are compiled into one.
        self._learner: Any = torch.compile(run.network) if replayed else run.network
        self._bfloat16 = task.bfloat16 and has_bfloat16(device)

    def _now(self) -> float:
        return time.monotonic() - self._origin

    def validated(self, model: OnnxNetwork | _Live) -> Scores:
        since = self._now()
        scores = self._task.validate(model)
        self._validated_at = self._now()
        self._validating_s = self._validated_at - since
        return {name: float(value) for name, value in scores.items()}

    def proceed(self, path: Path, seconds: float, steps: float) -> None:
        run, task = self._run, self._task
        earliest_end, every_s = self._now() + (seconds - run.seconds) / 2, seconds / FEWEST_MOMENTS
        noted, losses, durations = self._now(), [], [0.0]
        left = 1 - run.seconds / seconds
        while left > 0:
            since = self._now()
            losses.append(self._learn(left))
            run.step, run.seconds = run.step + 1, self._now()
            durations = [*durations[-8:], run.seconds - since]
            closing_s = EXPORT_S + 2.5 * self._validating_s + 1.5 * CALIBRATION_BATCHES * median(durations)
            left = 1 - max(run.seconds / max(seconds - closing_s, earliest_end), run.step / steps)
            if run.seconds - noted < min(every_s, SAVE_EVERY_S) and left > 0:
                continue
            if not math.isfinite(loss := torch.stack(losses).float().mean().item()):
                raise _diverged(run)
            due = left <= 0 or (run.seconds - self._validated_at) * VALIDATING_SHARE > self._validating_s
            live = _Live(task.card, task.outputs, task.deployed(run.network), self._device)
            run.note(moment := Moment(run.step, run.seconds, loss, self.validated(live) if due else {}))
            if left <= 0 and run.step < steps:
                run.seconds = seconds
            run.save(path)
            figures = "".join(f", {name} {value:.3f}" for name, value in list(moment.scores.items())[:1])
            log.info("minute %.1f, step %d, loss %.4f%s", moment.seconds / 60, run.step, moment.loss, figures)
            noted, losses = self._now(), []
        self._batches.close()

    def _learn(self, left: float) -> Tensor:
        """Takes one step, with a share of the run `left`."""
        run, task = self._run, self._task
        inputs, *truth = task.augmented(next(self._batches), run.network)
        for layer in run.network.train().modules():
            if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
                layer.training, layer.momentum = left > self._frozen_share, 0.03
        try:
            with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bfloat16):
                outputs = task.forward(self._learner, inputs)
            loss = task.loss(outputs, truth)
        except FloatingPointError as error:  # from detectron2
            raise _diverged(run) from error
        if not loss.is_cuda and not loss.isfinite():  # asking a GPU would stall it, so it is asked later
            raise _diverged(run)
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(run.network.parameters(), task.longest_gradient)
        warmth = (run.step + 1 - self._first_step) / task.warm_up_steps
        run.optimiser.step(min(warmth, left / COOLING_SHARE, 1))
        return loss.detach()


def _diverged(run: Run) -> ModelError:
    return ModelError(f"the training diverged at step {run.step}: start from other weights")


def _finish(task: Task, run: Run, folder: Path, command: str) -> Outcome:
    """Exports the last weights, which have cooled, unless earlier ones were clearly better."""
    network, best, kept_step = run.network.cpu().eval(), run.best_moment, run.step
    if best and (last := run.history[-1].scores) and rank(best.scores) - rank(last) > task.least_gain:
        network.load_state_dict(run.best)
        kept_step = best.step
    for name, first in run.first.items():
        if first.is_floating_point():
            network.state_dict()[name].lerp_(first, 1 - task.kept_share)
    files = [folder / name for name in (NETWORK_FILE, CHECKPOINT_FILE, OUTCOME_FILE, CARD_FILE)]
    with staged(files[0], files, overwrite=True) as draft:
        task.export(network, draft)
        write_weights(network, draft.with_name(CHECKPOINT_FILE))
        card = replace(task.card, version=version_of(draft), command=command)
        card.write(draft.parent)
        scores = task.validate(OnnxNetwork(card.task, task.outputs, draft.parent))
        after = {name: float(value) for name, value in scores.items()}
        better = rank(after) - rank(run.before) > task.least_gain if run.before and after else None
        outcome = Outcome(card, run.before, after, better, run.history, kept_step)
        outcome.write(draft.with_name(OUTCOME_FILE))
    return outcome
