"""The training loop: by the clock, and resumable."""

import logging
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from statistics import fmean

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from bornage.errors import ModelError
from bornage.generator.chance import Dice
from bornage.models.card import STATE_FILE
from bornage.training.optimiser import Optimiser
from bornage.training.task import Scene, Task

log = logging.getLogger(__name__)

TRAINING_SEED = 1833
"""Training scenes have this as the first of two seeds, so a plan with a single seed is never among them."""
FIRST_SCENES = 150
MOST_SCENES = 1200
WARM_UP_STEPS = 100
COOLING_SHARE = 0.45
"""The rate stays at its peak and then falls to nothing over this share, so a run can be lengthened."""
SAVE_EVERY_S = 60


@dataclass
class Run:
    """A network part of the way through its training."""

    network: nn.Module
    optimiser: Optimiser
    step: int = 0
    seconds: float = 0.0

    def save(self, path: Path) -> None:
        tensors = {f"network:{name}": value for name, value in self.network.state_dict().items()}
        tensors |= {f"optimiser:{name}": value for name, value in self.optimiser.state().items()}
        tensors |= {"step": torch.tensor(self.step), "seconds": torch.tensor(self.seconds)}
        draft = path.with_suffix(".part")
        save_file({name: value.contiguous() for name, value in tensors.items()}, draft)
        draft.replace(path)

    def restore(self, path: Path) -> None:
        tensors = load_file(path)

        def part(prefix: str) -> dict[str, Tensor]:
            return {
                name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)
            }

        self.network.load_state_dict(part("network:"))
        self.optimiser.restore(part("optimiser:"))
        self.step, self.seconds = int(tensors["step"]), float(tensors["seconds"])

    def proceed(
        self, learn: Callable[[float], float], path: Path, minutes: float, steps: float = math.inf
    ) -> None:
        """Takes steps until the run has lasted `minutes` or `steps` in all, and saves it now and then.

        `learn` takes one. It is told the share of the run that is left, and gives the loss.
        """

        def left() -> float:
            return 1 - max(self.seconds / (minutes * 60), self.step / steps)

        began, saved, losses = time.monotonic() - self.seconds, self.seconds, []
        while left() > 0:
            losses.append(learn(left()))
            self.step, self.seconds = self.step + 1, time.monotonic() - began
            if self.seconds - saved > SAVE_EVERY_S or left() <= 0:
                self.save(path)
                log.info("minute %.0f, step %d, loss %.4f", self.seconds / 60, self.step, fmean(losses))
                saved, losses = self.seconds, []


def train(
    task: Task, folder: Path, *, minutes: float, fonts: tuple[Path, ...], start: Path | None = None
) -> nn.Module:
    """Trains until the run in `folder` has lasted `minutes` in all, from the weights in `start` if given."""
    torch.manual_seed(TRAINING_SEED)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    network = task.network().to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    run = Run(network, Optimiser(network))
    folder.mkdir(parents=True, exist_ok=True)
    try:
        if (folder / STATE_FILE).exists():
            run.restore(start := folder / STATE_FILE)
        elif start:
            network.load_state_dict(load_file(start))
    except (RuntimeError, SafetensorError) as error:
        raise ModelError(f"{start} is damaged, or belongs to another task than {task.name}") from error
    # Emulated bfloat16 is far slower than plain floats.
    bfloat16 = (
        torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()
    )

    scenes: deque[Scene] = deque(maxlen=MOST_SCENES)
    numbers, first_step = count(run.step * 10 + 1), run.step

    def learn(left: float) -> float:
        # A new scene for every step at first, then only as often as the task asks.
        if len(scenes) < FIRST_SCENES or (run.step - first_step) % task.steps_per_scene < 1:
            scenes.append(task.scene((TRAINING_SEED, next(numbers)), fonts))
        inputs, *truth = (part.to(device) for part in task.batch(Dice((TRAINING_SEED, run.step, 1)), scenes))
        _normalise(network, by_batch=left > task.frozen_share)
        with torch.autocast(device.type, torch.bfloat16, enabled=bfloat16):
            outputs = network(inputs)
        loss = task.loss(outputs, truth)
        loss.backward()  # type: ignore[no-untyped-call]
        nn.utils.clip_grad_norm_(network.parameters(), 2)
        run.optimiser.step(min((run.step + 1 - first_step) / WARM_UP_STEPS, left / COOLING_SHARE, 1))
        return loss.item()

    run.proceed(learn, folder / STATE_FILE, minutes)
    trained: nn.Module = network.cpu().eval()
    return trained


def _normalise(network: nn.Module, *, by_batch: bool) -> None:
    for layer in network.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            layer.training, layer.momentum = by_batch, 0.03
