"""Runs the reader network on crops: to frame a number better, and to read it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np
from scipy.special import softmax

from bornage.arrays import Bytes, Floats
from bornage.models.engine import Network
from bornage.ocr.alphabet import CHARACTERS, RARITY
from bornage.ocr.crops import Frame, crop
from bornage.ocr.decoding import likeliest_numbers, with_broken_fours

TASK = "reader"
OUTPUTS = ("signs", "verdict", "move")
LONGEST_MOVE = 0.7
"""No larger move of a frame is ever taught, so none is trusted."""
BATCH = 64
"""Crops in one call: enough to outweigh the way to a server, and few enough for a processor's cache."""
_PRIOR = np.log([RARITY.get(sign, 1) for sign in CHARACTERS])


class CropKind(IntEnum):
    """What a crop shows. These are the first channels of the verdict, and the inks are the rest."""

    NUMBER = 0
    UPSIDE_DOWN = 1
    OTHER = 2


@dataclass(frozen=True)
class CropReading:
    """What the reader makes of one crop."""

    frame: Frame
    signs: Floats
    """Columns by signs."""
    kinds: Floats
    """The probability of each `CropKind`."""
    inks: Floats
    better: Frame
    """The frame in which the reader would rather see the writing."""

    @property
    def verdict(self) -> float:
        """Return the probability that this is a number, either way up."""
        return 1 - float(self.kinds[CropKind.OTHER])

    @cached_property
    def numbers(self) -> dict[str, float]:
        """Return the likeliest numbers with their probabilities."""
        return likeliest_numbers(self.signs)

    @cached_property
    def best(self) -> tuple[str, float]:
        """Return the likeliest number with its probability."""
        return max(self.numbers.items(), key=lambda each: each[1], default=("", 0))


def read_crops(rgb: Bytes, frames: Sequence[Frame], network: Network) -> list[CropReading]:
    """Run the reader on each frame of a balanced picture."""
    batches = (frames[start : start + BATCH] for start in range(0, len(frames), BATCH))
    return [each for batch in batches for each in _read_batch(rgb, batch, network)]


def _read_batch(rgb: Bytes, frames: Sequence[Frame], network: Network) -> list[CropReading]:
    outputs = network(np.stack([crop(rgb, frame) for frame in frames]))
    logits = outputs["signs"][:, :, 0].transpose(0, 2, 1)
    signs = softmax(logits + _PRIOR[: logits.shape[2]], axis=2)
    verdicts, moves = outputs["verdict"][:, :, 0, 0], outputs["move"][:, :, 0, 0]
    kinds, inks = (
        softmax(verdicts[:, : len(CropKind)], axis=1),
        softmax(verdicts[:, len(CropKind) :], axis=1),
    )
    better = [
        frame.moved(*move)
        for frame, move in zip(frames, moves.clip(-LONGEST_MOVE, LONGEST_MOVE).tolist(), strict=True)
    ]
    return list(map(CropReading, frames, signs, kinds, inks, better))


def numbers_in(views: Sequence[CropReading]) -> dict[str, float]:
    """Return the numbers read in several views of one frame, with their mean probabilities."""
    numbers: defaultdict[str, float] = defaultdict(float)
    for view in views:
        for text, chance in view.numbers.items():
            numbers[text] += chance / len(views)
    return with_broken_fours(numbers)
