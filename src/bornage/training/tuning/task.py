"""The base of the tasks that learn from a user's sheets and from generated plans together."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from bornage.arrays import Bytes
from bornage.errors import TableError
from bornage.generator.sampling import Rng
from bornage.models.card import find_model
from bornage.models.engine import Network
from bornage.tiling import Box
from bornage.training.dataset import Dataset
from bornage.training.optimiser import Optimiser, muon
from bornage.training.outcome import Scores
from bornage.training.plans.generated import GeneratedTask
from bornage.training.plans.spec import ModelSpec, Scene, batch_of
from bornage.training.tuning.drift import Drift
from bornage.training.tuning.samples import Sample

KEPT_SCENES = 8
"""Generated scenes that are never taught, and so show what is forgotten."""
KEPT_BATCHES = 2


class FineTuningTask(GeneratedTask):
    """Fills each batch partly from the user's samples and partly from generated plans."""

    own_share = 0.5
    """This share of a batch is the user's. The rest is generated, so that other styles are not forgotten."""
    rate = 1e-3
    first_scenes = 40
    warm_up_steps = 20
    drifts: Sequence[Drift] = ()
    """What holds the answers on generated crops to those of the starting model. Their truth alone does not:
    a few hundred scenes are soon learnt in ways that suit no others."""

    def __init__(
        self, spec: ModelSpec, samples: Sequence[Sample], fonts: tuple[Path, ...], start: Path | None
    ) -> None:
        """`start` is a model folder, which the new model must beat. With none, the shipped one is to beat."""
        super().__init__(spec, fonts, start)
        self._teacher = self.network().eval() if start and self.drifts else None
        if not start:
            self.kept_share = 1.0
        self.samples, self.baseline = samples, start or find_model(spec.name)
        self.identity = {"scans or truth": [sample.digest() for sample in samples]}
        names = ", ".join(dict.fromkeys(sample.sheet.source.name for sample in samples))
        self.card = replace(
            self.card,
            training_data=f"{names} with their truth, and plans from bornage's generator. {self.typefaces}",
            licence="That of the scans, the truth and the starting weights",
        )
        own = [pair for sample in samples for pair in self.own_scenes(sample) if pair[1] > 0]
        if not own:
            raise TableError(f"the truth has too little on the scans to teach the {spec.name} model")
        scenes, weights = zip(*own, strict=True)
        self._own = Dataset([scene[0] for scene in scenes], [scene[1:] for scene in scenes], weights)

    @property
    def own_crops(self) -> int:
        """The number of crops from the user's samples, which come first in a batch."""
        return round(self.spec.crops * self.own_share)

    @abstractmethod
    def own_scenes(self, sample: Sample) -> Iterator[tuple[Scene, float]]:
        """Yield the scenes of a sample with their weights. They teach nothing that is held back."""

    @abstractmethod
    def score(self, model: Network) -> Scores:
        """Score a model on the squares that are held back."""

    def varied(self, rng: Rng, scene: Scene) -> Scene:
        """Return one of the user's scenes, augmented for this step."""
        return scene

    def optimiser(self, network: nn.Module) -> Optimiser:
        """Return Muon without weight decay, which would erode the starting weights."""
        return muon(network, self.rate, decay=0)

    def batch(self, rng: Rng) -> Sequence[Tensor]:
        """Return crops of the user's scenes, followed by generated ones."""
        generated, count = self.scenes(rng), self.own_crops
        drawn = [self._own[index] for index in self._own.draw(rng, count)]
        own = [self.varied(rng, (picture, *targets)) for picture, targets in drawn]
        return batch_of(
            self.spec, rng, [*own, *(rng.pick(generated) for _ in range(self.spec.crops - count))]
        )

    def forward(self, network: nn.Module, inputs: Tensor) -> tuple[tuple[Tensor, ...], Tensor | float]:
        """Return the outputs, and the cost of their drift from the starting model."""
        outputs = network(inputs)
        if self._teacher is None:
            return outputs, 0.0
        with torch.no_grad():
            old = self._teacher.to(inputs.device)(inputs[self.own_crops :])
        new = [output[self.own_crops :] for output in outputs]
        return outputs, sum(drift.cost(new, old) for drift in self.drifts)

    def loss(self, outputs: tuple[tuple[Tensor, ...], Tensor | float], truth: Sequence[Tensor]) -> Tensor:
        """Return the loss against the truth, plus the cost of the drift."""
        return self.errors(outputs[0], truth) + outputs[1]

    def errors(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor:
        """Return the loss against the truth."""
        return self.spec.loss(outputs, truth)

    def validate(self, model: Network) -> Scores:
        """Return the scores on the held-back squares, and the loss on generated plans."""
        if not any(sample.held for sample in self.samples):
            return {}
        losses = [
            self.spec.loss(tuple(map(torch.from_numpy, model(rgb.numpy()).values())), truth).item()
            for rgb, *truth in self._kept
        ]
        return {**self.score(model), "loss on generated plans": float(np.mean(losses))}

    @cached_property
    def _kept(self) -> list[tuple[Tensor, ...]]:
        scenes, rng = [self.spec.scene((index,), self._fonts) for index in range(KEPT_SCENES)], Rng(0)
        chosen = [scenes[index % KEPT_SCENES] for index in range(self.spec.crops)]
        return [batch_of(self.spec, rng, chosen) for _ in range(KEPT_BATCHES)]


def scene_boxes(known: Bytes, size_px: int, crop_px: int) -> Iterator[Box]:
    """Yield the boxes that hold known pixels. They overlap so that a crop is as likely anywhere."""
    rows, columns = known.shape
    for top in range(0, rows - size_px + 1, size_px - crop_px):
        for left in range(0, columns - size_px + 1, size_px - crop_px):
            if known[top : top + size_px, left : left + size_px].any():
                yield Box(left, top, left + size_px, top + size_px)
