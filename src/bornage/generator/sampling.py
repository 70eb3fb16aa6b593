"""Draws the random numbers and directions of a generated plan."""

import math
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, TypeVar

import cv2
import numpy as np

from bornage.arrays import Floats

T = TypeVar("T")
_QUARTER_TURN = np.array([-1.0, 1.0])


class Rng(np.random.Generator):
    """NumPy's random generator, with short methods for the single draws that drawing needs."""

    def __init__(self, seed: int | Sequence[int] | np.random.Generator | np.random.BitGenerator) -> None:
        super().__init__(np.random.default_rng(seed).bit_generator)

    def __reduce__(self) -> Any:
        return Rng, (self.bit_generator,)

    def apart(self) -> "Rng":
        """Return an independent generator, whose draws do not change those of this one."""
        return Rng(self.bit_generator.spawn(1)[0])

    def odds(self, probability: float) -> bool:
        """Return True with the given probability."""
        return self.random() < probability

    def between(self, low: float, high: float) -> float:
        """Return a uniform number from `low` to `high`."""
        return low + (high - low) * self.random()

    def size(self, low: float, high: float) -> float:
        """Return a log-uniform number from `low` to `high`."""
        return math.exp(self.between(math.log(low), math.log(high)))

    def count(self, low: int, high: int) -> int:
        """Return a whole number from `low` to `high`, both included."""
        return int(self.integers(low, high + 1))

    def about(self, spread: float) -> float:
        """Return a normal number around 0 with the given standard deviation."""
        return float(self.normal(0, spread))

    def sign(self) -> int:
        """Return 1 or -1."""
        return 1 if self.odds(0.5) else -1

    def rate(self, present: float, low: float, high: float) -> float:
        """Return a uniform number from `low` to `high` with the probability `present`, and else 0."""
        return self.between(low, high) if self.odds(present) else 0.0

    def pick(self, options: Sequence[T]) -> T:
        """Return one of the options, each as likely as the others."""
        return options[self.count(0, len(options) - 1)]

    def weighted(self, options: Mapping[T, float]) -> T:
        """Return one of the keys, with a probability in proportion to its value."""
        steps = list(accumulate(options.values()))
        return list(options)[bisect_left(steps, self.between(0, steps[-1]))]

    def heading(self) -> Floats:
        """Return a unit vector in any direction."""
        return direction(self.between(0, math.tau))

    def cloud(self, shape: tuple[int, ...], grain_px: float) -> Floats:
        """Return smooth noise of about unit spread, with features `grain_px` across."""
        rows, columns = (int(side / grain_px) + 2 for side in shape[:2])
        coarse = self.standard_normal((rows, columns), dtype=np.float32)
        smooth: Floats = cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)
        return smooth


def direction(angle: float) -> Floats:
    """Return the unit vector at an angle in radians."""
    return np.array([math.cos(angle), math.sin(angle)])


def across(along: Floats) -> Floats:
    """Return the given directions, turned by a right angle."""
    return np.asarray(along[..., ::-1] * _QUARTER_TURN)
