"""What every training does with its data: split it for validation, store it, and draw batches from it."""

import tempfile
from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from bornage.arrays import Bytes, Ints, Mask
from bornage.generator.sampling import Rng

SEED = 42
SPLIT_TRIALS = 500
"""The validation split is the best of this many random orders of the groups."""

Target = TypeVar("Target")


class Dataset(Generic[Target]):
    """Pictures to learn from, each with its target and with a weight that says how often it is drawn."""

    def __init__(
        self, pictures: Sequence[Bytes] | Bytes, targets: Sequence[Target], weights: ArrayLike
    ) -> None:
        self.pictures, self.targets, self.weights = pictures, targets, np.asarray(weights, float)

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[Bytes, Target]:
        return self.pictures[index], self.targets[index]

    def draw(self, rng: Rng, count: int) -> list[int]:
        """Return `count` random indices, with replacement and in proportion to the weights."""
        return list(rng.choice(len(self), count, p=self.weights / self.weights.sum()).tolist())


def validation_split(groups: Ints, amounts: ArrayLike, share: float, *, seed: int = SEED) -> Mask:
    """Choose the items to validate on: whole groups that hold about `share` of each column of `amounts`.

    Neighbouring items look too much alike to be split at random, so each has the number of a group,
    such as its sheet. `amounts` has a row for each item, such as its class in one-hot form.
    At least one group is chosen, unless `share` is 0 or that would leave a column with nothing to learn.

    >>> validation_split(np.array([0, 0, 1, 1, 2]), [[1, 0], [0, 1], [1, 0], [1, 0], [0, 1]], 0.4).tolist()
    [True, True, False, False, False]
    """
    names, members = np.unique(groups, return_inverse=True)
    columns = np.asarray(amounts, float).reshape(len(groups), -1)
    shares = np.zeros((len(names), columns.shape[1]))
    np.add.at(shares, members, columns / columns.sum(axis=0))
    rng, best, least_error = np.random.default_rng(seed), np.array([], int), np.inf
    for _ in range(SPLIT_TRIALS if share else 0):
        order = rng.permutation(len(names))
        taken = shares[order].cumsum(axis=0)
        errors = np.where(taken.max(axis=1) < 1 - 1e-9, np.abs(taken - share).max(axis=1), np.inf)
        if errors.min() < least_error:
            best, least_error = order[: errors.argmin() + 1], errors.min()
    return np.isin(members, best)


def disk_array(shape: Sequence[int]) -> Bytes:
    """Return zeros that live in a nameless temporary file, so that a dataset may outgrow the memory."""
    if not all(shape):
        return np.zeros(shape, np.uint8)
    with tempfile.TemporaryFile() as file:
        return np.asarray(np.memmap(file, np.uint8, shape=tuple(shape)))
