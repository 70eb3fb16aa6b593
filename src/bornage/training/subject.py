"""What is taught to one of the networks that read plans."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray
from torch import Tensor, nn

from bornage.generator.chance import Dice

Scene: TypeAlias = tuple[NDArray[Any], ...]
"""A generated picture, followed by its truth."""


class Subject(Protocol):
    name: str
    classes: list[str]
    outputs: tuple[str, ...]
    working_resolution: str
    steps_per_scene: float
    """How many batches are learnt from between two new scenes: drawing them competes with learning."""
    frozen_share: float

    def network(self) -> nn.Module: ...

    def scene(self, seed: Sequence[int], fonts: tuple[Path, ...]) -> Scene: ...

    def batch(self, dice: Dice, scenes: Sequence[Scene]) -> tuple[Tensor, ...]:
        """The network's input, followed by the truth."""

    def loss(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor: ...
