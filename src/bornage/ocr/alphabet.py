"""Defines the signs that the reader tells apart, and how numbers are spelt with them."""

import re
from string import ascii_uppercase

BLANK = 0
"""The reader gives this where there is no new sign."""
SUFFIXES = (" bis", " ter", " 1/2", " 1/3", " a", " b", " c", " d", " e", " f")
CHARACTERS = ("", *"0123456789", "/", ".", *SUFFIXES, *ascii_uppercase)
"""A suffix is one sign, since it is often too small to be read letter by letter. Capitals are prefixes.

A reader may know only the first so many signs, so new ones go at the end.
"""
NUMBER = re.compile(rf"[A-Z]{{0,2}}\d{{1,6}}(/\d{{1,2}}|{'|'.join(SUFFIXES)})?")
"""What can name a parcel or a building. A decimal point makes a measure."""
RARITY = (
    {"/": 0.15, " bis": 0.8, " ter": 0.8}
    | dict.fromkeys(SUFFIXES[2:], 0.1)
    | dict.fromkeys(ascii_uppercase, 0.3)
)
"""Training shows these far more often than plans do, so their odds are lowered: else a 6 passes for a b."""
_SIGN = re.compile("|".join(map(re.escape, CHARACTERS[1:])))


def encode_text(text: str) -> list[int]:
    """Return the signs of a number or measure."""
    return [CHARACTERS.index(sign) for sign in _SIGN.findall(text.replace(",", "."))]
