"""What is taught to one of the networks that read plans."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from bornage.arrays import Bytes
from bornage.generator.sampling import Rng
from bornage.models.balance import PAPER_LEVEL

Scene: TypeAlias = tuple[NDArray[Any], ...]
"""A picture, followed by its truth."""


class ModelSpec(Protocol):
    name: str
    classes: list[str]
    outputs: tuple[str, ...]
    working_resolution: str
    crops: int
    """Examples in a batch."""
    steps_per_scene: float
    """How many batches are learnt from between two new scenes: drawing them competes with learning."""
    frozen_share: float

    def network(self) -> nn.Module: ...

    def scene(self, seed: Sequence[int], fonts: tuple[Path, ...]) -> Scene: ...

    def example(self, rng: Rng, scene: Scene) -> tuple[Any, ...]:
        """One input of the network, followed by its truth."""

    def loss(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor: ...


def batch_of(spec: ModelSpec, rng: Rng, scenes: Iterable[Scene]) -> tuple[Tensor, ...]:
    """An example from each scene."""
    examples = [spec.example(rng, scene) for scene in scenes]
    return tuple(torch.from_numpy(np.array(part)) for part in zip(*examples, strict=True))


def retouch(rng: Rng, rgb: Bytes) -> Bytes:
    """Another contrast and saturation, and the error with which a sheet's paper colour is measured."""
    saturation, contrast = rng.between(0.65, 1.25), rng.size(0.65, 1.3)
    mixing = (np.eye(3) * saturation + (1 - saturation) / 3) * contrast
    gain = 1 + rng.about(0.03) + rng.normal(0, 0.012, (3, 1))
    retouched: Bytes = cv2.transform(
        rgb, np.column_stack([mixing, [PAPER_LEVEL * (1 - contrast)] * 3]) * gain
    )
    return retouched
