"""The task of learning from generated plans, which made the shipped weights."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from bornage.generator.sampling import Rng
from bornage.models.card import CHECKPOINT_FILE, Card
from bornage.training.batches import TRAINING_SEED
from bornage.training.export import load_weights, read_weights
from bornage.training.networks import LineNet
from bornage.training.optimiser import Optimiser, muon
from bornage.training.plans.spec import ModelSpec, Scene, batch_of
from bornage.training.task import Task

MOST_SCENES = 1200
GENTLE_RATE = 1e-3
"""For weights that have learnt already: the full rate would undo more than a run on a CPU can teach."""


class GeneratedTask(Task):
    first_scenes = 150
    """Until there are so many, every step draws a new scene."""

    def __init__(self, spec: ModelSpec, fonts: tuple[Path, ...], start: Path | None = None) -> None:
        """`start` is a model folder."""
        self.spec, self._fonts, self._start = spec, fonts, start
        self.outputs, self.frozen_share = spec.outputs, 1.0 if start else spec.frozen_share
        self._scenes: deque[Scene] = deque(maxlen=MOST_SCENES)
        self._batches = 0
        self.typefaces = f"Typefaces: {len(fonts)} of those of `make fonts` (SIL Open Font or Apache Licence)"
        self.card = Card(
            task=spec.name,
            version="",
            classes=spec.classes,
            working_resolution=spec.working_resolution,
            training_data=f"Plans from bornage's generator only. {self.typefaces}",
            licence="Apache-2.0",
            command="",
        )

    def network(self) -> nn.Module:
        network = self.spec.network()
        if not self._start:
            return network
        path = self._start / CHECKPOINT_FILE
        if not isinstance(network, LineNet):
            return load_weights(network, path)
        load_weights(network := LineNet.like(read_weights(path)), path)
        return network.with_every_mark()

    def optimiser(self, network: nn.Module) -> Optimiser:
        gentle = self._start and not torch.cuda.is_available()
        return muon(network, min(self.rate, GENTLE_RATE) if gentle else self.rate)

    def scenes(self, rng: Rng) -> Sequence[Scene]:
        """Those for one more batch."""
        self._batches += 1
        if len(self._scenes) < self.first_scenes or self._batches % self.spec.steps_per_scene < 1:
            self._scenes.append(self.scene(rng))
        return self._scenes

    def scene(self, rng: Rng) -> Scene:
        """Draw a new scene."""
        return self.spec.scene((TRAINING_SEED, rng.count(1, 2**40)), self._fonts)

    def batch(self, rng: Rng) -> Sequence[Tensor]:
        scenes = self.scenes(rng)
        return batch_of(self.spec, rng, [rng.pick(scenes) for _ in range(self.spec.crops)])

    def loss(self, outputs: Any, truth: Sequence[Tensor]) -> Tensor:
        return self.spec.loss(outputs, truth)
