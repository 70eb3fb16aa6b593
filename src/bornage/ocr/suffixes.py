"""Joins a number and a small "bis" behind it that was framed apart and read as digits."""

import math
import re
from dataclasses import replace

from bornage.ocr.labels import Label

BIS_AS_DIGITS = re.compile(r"61[35]")
"""In a cursive hand, b, i and s have the shapes of these digits."""
LARGEST_SUFFIX = 0.6
"""A suffix is at most this high against its number, so a neighbour's 615 is none."""
REACH = 0.75
"""It begins within this many heights of the number's end, and lies as near to its axis."""


def with_suffixes(labels: list[Label]) -> list[Label]:
    """Return the labels, with each such "bis" taken into the number before it."""
    labels = list(labels)
    for suffix in [each for each in labels if BIS_AS_DIGITS.fullmatch(each.readings[0].text)]:
        if (number := next((each for each in labels if _follows(suffix, each)), None)) is not None:
            readings = [
                replace(each, text=f"{each.text} bis") for each in number.readings if each.text.isdigit()
            ]
            labels[labels.index(number)] = replace(number, readings=tuple(readings))
            labels = [each for each in labels if each is not suffix]
    return labels


def _follows(suffix: Label, number: Label) -> bool:
    turn = math.radians(number.angle_deg)
    step = complex(suffix.x - number.x, suffix.y - number.y) * complex(math.cos(turn), math.sin(turn))
    gap_px = step.real - (number.length_px + suffix.length_px) / 2
    return (
        number.readings[0].text.isdigit()
        and number.score > suffix.score
        and suffix.height_px < LARGEST_SUFFIX * number.height_px
        and max(abs(gap_px), abs(step.imag)) < REACH * number.height_px
    )
