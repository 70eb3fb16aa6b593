"""Defines the labels that an OCR engine gives."""

import math
from dataclasses import dataclass
from itertools import compress
from typing import Protocol

from bornage.ingestion import Tile
from bornage.legend import Ink
from bornage.ocr.crops import Frame
from bornage.ocr.overlaps import distinct
from bornage.tiling import Box

FOUND_SCORE = 0.5
"""A label with a lower score is a weak candidate, which only the rest of the sheet can confirm."""
WEAKEST_SCORE = 0.05


@dataclass(frozen=True)
class Reading:
    """One way to read a label."""

    text: str
    """Such as "0712", "217 bis", "12 a", "2683 1/2" or "48/3", without a final stop."""
    score: float
    """The probability of this text, if the label is a number."""
    angle_deg: float = 0.0
    """The direction in which it reads so: the label's, or the opposite one."""
    mirrored: bool = False
    """Whether it reads so only in a mirror, as on a film that was scanned from the back."""


@dataclass(frozen=True)
class Label:
    """A piece of writing that may be the number of a parcel or building."""

    x: float
    y: float
    """The centre, in working pixels from the outer corner of the sheet, rows downwards."""
    angle_deg: float
    """The direction of the best reading, from −180 to 180, counter-clockwise as seen."""
    height_px: float
    length_px: float
    ink: Ink
    """Green counts as black."""
    readings: tuple[Reading, ...]
    """At least one, the best first."""
    score: float
    """The probability that this is a number, and no name, letter, measure, struck-out number or blot."""

    @property
    def frame(self) -> Frame:
        """Return the rectangle that the writing fills."""
        return Frame(self.x, self.y, -math.radians(self.angle_deg), self.height_px, self.length_px)


class Engine(Protocol):
    """Finds and reads the numbers of a tile."""

    version: str

    def read(self, tile: Tile, paper_rgb: tuple[int, int, int]) -> list[Label]:
        """Return the labels whose centres lie in the tile's core. Calls may overlap."""


def label_at(frame: Frame, seen: Box, ink: Ink, readings: tuple[Reading, ...], score: float) -> Label:
    """Return the label in a frame of the picture that shows the part `seen` of a sheet."""
    x, y = frame.x + seen.left, frame.y + seen.top
    return Label(x, y, frame.angle_deg, frame.height_px, frame.length_px, ink, readings, score)


def without_repeats(labels: list[Label]) -> list[Label]:
    """Return one label for each piece of writing: the surest, and of two as sure the longer."""
    ranked = sorted(labels, key=lambda each: -each.score * each.length_px**0.3)
    return list(compress(ranked, distinct([label.frame for label in ranked])))
