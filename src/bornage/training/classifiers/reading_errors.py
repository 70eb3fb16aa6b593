"""Numbers a plan anew, and simulates how the reader would see those numbers in a strange hand.

The reader is far surer of generated writing than of an archive's, and costs too much to run many times.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import expit, softmax

from bornage.arrays import Floats
from bornage.generator.sampling import Rng
from bornage.ocr import Reading
from bornage.ocr.labels import WEAKEST_SCORE
from bornage.ocr.native import READINGS

SIGNS = (*"0123456789", "", "11", "1", "")
"""What a digit may be read as: a digit, nothing, or two strokes. The last two are a stray stroke or none."""
TRAITS = 4
"""The shapes of a hand's signs are points in so many dimensions, so that some pairs lie close."""


def parcel_numbers(rng: Rng, count: int) -> list[int]:
    """Return numbers for parcels in their order: in runs with some gaps, or from 1 in each street."""
    if rng.odds(0.2):
        longest, step, numbers = rng.count(6, 40), rng.pick((1, 2, 2)), list[int]()
        while len(numbers) < count:
            first = rng.count(1, 2) if rng.odds(0.7) else rng.count(1, 80)
            numbers += range(first, first + step * rng.count(2, longest), step)
        return numbers[:count]
    skips = (rng.random(count) < rng.pick((0, 0, 0.01, 0.03, 0.15))) * rng.geometric(
        rng.size(0.05, 0.8), count
    )
    steps = (1 + skips).cumsum() + (rng.count(0, 30) if rng.odds(0.3) else int(rng.size(30, 5000)))
    # A numbering goes round each block, and often comes back to it.
    runs = np.split(steps, np.flatnonzero(rng.random(count) < rng.size(0.01, 0.3)))
    order = np.argsort(np.arange(len(runs)) + rng.normal(0, rng.size(0.1, 10), len(runs)))
    return [value for run in order.tolist() for value in runs[run][:: rng.sign()].tolist()]


class SimulatedLabel(NamedTuple):
    """A simulated label holds what the reader gives for one number."""

    readings: tuple[Reading, ...]
    score: float


@dataclass(frozen=True)
class Hand:
    """A hand holds the shapes of its digits, and those that the reader expects."""

    written: Floats
    expected: Floats
    clarity: float
    """How far the shapes lie apart, against the noise of an ordinary label."""
    boldness: float
    """Above 1, the reader is surer than it should be."""
    missed: float
    """The share of the numbers that are not found however clear they are, as under hatching."""

    @classmethod
    def draw(cls, rng: Rng) -> "Hand":
        """Return a random one."""
        expected = rng.normal(0, 1, (len(SIGNS), TRAITS))
        expected *= 2 / np.linalg.norm(expected, axis=1, keepdims=True)
        written = expected + rng.normal(0, rng.size(0.03, 0.25), expected.shape)
        return cls(written, expected, rng.size(2, 7), rng.between(0.7, 1.2), rng.size(0.002, 0.03))

    def read(self, rng: Rng, text: str, crowding: float) -> SimulatedLabel | None:
        """Return what is read of a number, or None if it is missed. `crowding` is 1 if it hardly fits."""
        clarity = self.clarity * np.exp(rng.about(0.45) - 0.6 * crowding)
        beam = [(1.0, "")]
        for sign in (len(SIGNS) - 1, *map(int, text), len(SIGNS) - 1):
            seen = clarity * self.written[sign] + rng.normal(0, 1, TRAITS)
            logits = -((seen - clarity * self.expected) ** 2).sum(axis=1) / 2 * self.boldness
            options = [len(SIGNS) - 2, len(SIGNS) - 1] if sign == len(SIGNS) - 1 else range(len(SIGNS) - 2)
            logits = logits[options] - [2.5 * (each > 9 and each != sign) for each in options]
            chances = softmax(logits) + 1e-3 * softmax(logits / clarity**2)
            longer = [
                (own * chance, head + SIGNS[each])
                for own, head in beam
                for each, chance in zip(options, chances.tolist(), strict=True)
            ]
            beam = sorted(longer, reverse=True)[:READINGS]
        texts: dict[str, float] = {}
        for chance, each in beam:
            texts[each] = texts.get(each, 0) + chance * (1 - min(0.01 + 0.3 / clarity**2, 0.6))
        readings = sorted(
            (Reading(*each) for each in texts.items() if each[0].strip("0")), key=lambda each: -each.score
        )
        score = float(expit(3 * np.log(clarity) + 0.7 * min(len(text), 3) - 1 + rng.about(1.1)))
        is_found = readings and score >= WEAKEST_SCORE and not rng.odds(self.missed * (1 + 5 * crowding))
        return SimulatedLabel(tuple(readings), score) if is_found else None
