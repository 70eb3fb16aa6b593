"""One writer's habits, and where he sets the characters of a text."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bornage.arrays import Bytes
from bornage.generator.sampling import Rng

MASTER_PX = 50
"""Writing is made with digits of this height, and then scaled."""
UNIT_PX = MASTER_PX / 10
"""Glyphs and places are measured in tenths of a digit's height."""
SUFFIX = "^"
"""In a text to be written, what follows this mark is a suffix: smaller, and often raised."""


@dataclass(frozen=True)
class Handwriting:
    font: Path | None
    slant: float
    stretch: float
    spacing: float
    hairline: float
    downstroke: float
    nib_angle: float | None
    """The direction in which a broad nib draws thinnest. A pointed one swells on the way down instead."""
    old_style: float
    """From 0, for digits of one height, to 1, where some are small, some rise and some descend."""
    haste: float
    habit: int
    """Decides which variant of each character this hand writes."""

    def length(self, text: str) -> float:
        """About how long a text will be, in heights of a digit."""
        figures = sum(map(str.isdigit, text))
        return self.stretch * (
            0.48 * len(text.replace(SUFFIX, "").rstrip(".")) + self.spacing / 10 * max(figures - 1, 0)
        )


def choose_hand(dice: Rng, fonts: tuple[Path, ...], typeset: float) -> Handwriting:
    font = dice.pick(fonts) if fonts and dice.odds(typeset) else None
    hairline = dice.size(0.03, 0.11)
    return Handwriting(
        font,
        slant=dice.between(-0.05, 0.45) if font else dice.between(-0.1, 0.35) + dice.between(0, 0.35),
        stretch=dice.size(0.8, 1.35) if font else dice.size(0.82, 1.4),
        spacing=dice.size(1.1, 3) if dice.odds(0.75) else dice.size(0.5, 5.5),
        hairline=hairline,
        downstroke=max(hairline, dice.between(0.07, 0.2)),
        nib_angle=dice.between(0.1, 0.9) if dice.odds(0.25) else None,
        old_style=dice.rate(0.6, 0.2, 1),
        haste=dice.between(0.4, 1.4),
        habit=dice.count(0, 2**30),
    )


class Place(NamedTuple):
    character: str
    size: float = 1.0
    rise: float = 0.0
    shift: float = 0.0
    """How far the pen moves on, or back, before this character."""


class Master(NamedTuple):
    """Writing as a depth of ink, with the centre and size of its body: all but tails and a final stop."""

    depth: Bytes
    x: float
    y: float
    length_px: float
    height_px: float


def places(dice: Rng, text: str) -> list[Place]:
    body, _, suffix = text.partition(SUFFIX)
    return [*map(Place, body), *_suffix(dice, suffix)] if suffix else list(map(Place, body))


def _suffix(dice: Rng, suffix: str) -> list[Place]:
    gap = dice.between(0, 3.5)
    if "/" in suffix:
        size, stacked = dice.between(0.45, 0.7), dice.odds(0.35)
        bar = Place("-", 1, 0, -4) if stacked else Place("/", 1, 0, -1.5)
        over = Place(suffix[0], size, 6.3 if stacked else 4.5, gap + 1.5)
        return [over, bar, Place(suffix[2], size, -2.5 if stacked else -1, -4.5 if stacked else -1.5)]
    size = dice.between(0.5, 0.9) if len(suffix) > 2 else dice.between(0.75, 1.2)
    rise = dice.rate(0.75, 1.5, 8)
    if len(suffix) > 2 and dice.odds(0.15):  # above the last digit, for want of room
        size, rise, gap = dice.between(0.45, 0.65), dice.between(10.5, 12), -dice.between(4, 9)
    return [Place(letter, size, rise, gap * (index == 0)) for index, letter in enumerate(suffix)]
