"""Chooses the ground that is held back. Neighbouring patches are too alike to be split at random."""

from collections.abc import Sequence

import numpy as np

from bornage.arrays import Mask
from bornage.training.patches.examples import Example

TRIES = 500
FEWEST_SHEETS = 3
STRIPS = 6


def held_back(examples: Sequence[Example], share: float) -> Mask:
    """Whole sheets that hold about that share of each label. Of one or two sheets, strips are taken.

    No label is ever held back altogether.
    """
    groups = np.unique([str(example.sheet) for example in examples], return_inverse=True)[1]
    if groups.max() + 1 < FEWEST_SHEETS:
        tops = np.array([example.box.top for example in examples])
        groups = groups * STRIPS + np.searchsorted(np.sort(tops), tops) * STRIPS // len(tops)
    labels = np.unique([example.label for example in examples], return_inverse=True)[1]
    counts = np.zeros((groups.max() + 1, labels.max() + 1))
    np.add.at(counts, (groups, labels), 1)
    shares, rng = counts / counts.sum(axis=0), np.random.default_rng(0)
    best, least = np.array([], int), np.inf
    for _ in range(TRIES if share else 0):
        order = rng.permutation(np.unique(groups))
        taken = shares[order].cumsum(axis=0)
        misfits = np.where(taken.max(axis=1) < 1 - 1e-9, np.abs(taken - share).max(axis=1), np.inf)
        if misfits.min() < least:
            best, least = order[: misfits.argmin() + 1], misfits.min()
    return np.isin(groups, best)
