"""Chooses a writer's habits, and lays out the characters of a text."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from bornage.arrays import Bytes
from bornage.generator.sampling import Rng

MASTER_PX = 50
"""Writing is made with digits of this height, and then scaled."""
UNIT_PX = MASTER_PX / 10
"""Glyphs and places are measured in tenths of a digit's height."""
OLD_STYLE = {
    "0": (1, 6.5), "1": (0, 7), "2": (0, 7.5), "3": (-0.5, 7.5), "4": (-2, 9), "5": (-1.5, 11.5),
    "6": (0, 12), "7": (-4, 7), "8": (0, 9.5), "9": (-4, 7),
}  # fmt: skip
"""The foot and head of each digit in the most old-style hand."""
SUFFIX = "^"
"""In a text to be written, what follows this mark is a suffix: smaller, and often raised."""


@dataclass(frozen=True)
class Handwriting:
    """The habits of one writer, who uses a pen unless `font` is set."""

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
    varied: bool = False
    """Whether it also writes the rare variants, and bends and thickens a typeface as a pen would."""

    def length(self, text: str) -> float:
        """Return about how long a text will be, in heights of a digit."""
        figures = sum(map(str.isdigit, text))
        return self.stretch * (
            0.48 * len(text.replace(SUFFIX, "").rstrip(".")) + self.spacing / 10 * max(figures - 1, 0)
        )


def choose_hand(rng: Rng, fonts: tuple[Path, ...], typeset: float, *, varied: bool = False) -> Handwriting:
    """Return a hand that uses one of the fonts with the probability `typeset`.

    A `varied` one has a wider range of pens, widths and forms.
    """
    font = rng.pick(fonts) if fonts and rng.odds(typeset) else None
    hairline = rng.size(0.03, 0.11)
    hand = Handwriting(
        font,
        slant=rng.between(-0.05, 0.45) if font else rng.between(-0.1, 0.35) + rng.between(0, 0.35),
        stretch=rng.size(0.8, 1.35) if font else rng.size(0.82, 1.4),
        spacing=rng.size(1.1, 3) if rng.odds(0.75) else rng.size(0.5, 5.5),
        hairline=hairline,
        downstroke=max(hairline, rng.between(0.07, 0.2)),
        nib_angle=rng.between(0.1, 0.9) if rng.odds(0.25) else None,
        old_style=rng.rate(0.6, 0.2, 1),
        haste=rng.between(0.4, 1.4),
        habit=rng.count(0, 2**30),
    )
    if not varied:
        return hand
    hairline = rng.size(0.03, 0.13)
    return replace(
        hand,
        slant=rng.rate(0.6, -0.15, 0.4) if font else hand.slant + rng.rate(0.15, -0.2, 0.25),
        stretch=rng.size(0.72, 1.3) if font else rng.size(0.8, 1.55),
        spacing=rng.size(0.5, 1.2) if rng.odds(0.1) else hand.spacing,
        hairline=hairline,
        downstroke=max(hairline, rng.size(0.08, 0.23)),
        haste=rng.between(0.2, 1.35),
        varied=True,
    )


class Place(NamedTuple):
    """A character with its size and position, relative to the line of writing."""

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


def places(rng: Rng, text: str) -> list[Place]:
    """Return the characters of a text in their places."""
    body, _, suffix = text.partition(SUFFIX)
    return [*map(Place, body), *_suffix(rng, suffix)] if suffix else list(map(Place, body))


def _suffix(rng: Rng, suffix: str) -> list[Place]:
    gap = rng.between(0, 3.5)
    if suffix.startswith("/"):
        size, rise = rng.between(0.55, 0.85), rng.between(-2.5, 1)
        return [Place("/", 1, 0, -0.5), *(Place(digit, size, rise, -0.7) for digit in suffix[1:])]
    if "/" in suffix:
        size, stacked = rng.between(0.45, 0.7), rng.odds(0.35)
        bar = Place("-", 1, 0, -4) if stacked else Place("/", 1, 0, -1.5)
        over = Place(suffix[0], size, 6.3 if stacked else 4.5, gap + 1.5)
        return [over, bar, Place(suffix[2], size, -2.5 if stacked else -1, -4.5 if stacked else -1.5)]
    size = rng.between(0.5, 0.9) if len(suffix) > 2 else rng.between(0.75, 1.2)
    size *= 0.7 if suffix.isupper() else 1
    rise = rng.rate(0.75, 1.5, 8)
    if len(suffix) > 2 and rng.odds(0.15):  # above the last digit, for want of room
        size, rise, gap = rng.between(0.45, 0.65), rng.between(10.5, 12), -rng.between(4, 9)
    return [Place(letter, size, rise, gap * (index == 0)) for index, letter in enumerate(suffix)]
