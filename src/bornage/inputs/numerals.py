"""Parcel numbers as text: "0712", "217 bis", "2683 1/2"."""

import re
from functools import lru_cache
from typing import NamedTuple

_NUMERAL = re.compile(r"(\d{1,9})(?!\d)\s*(.*)", re.ASCII)


class Numeral(NamedTuple):
    """Equal for all ways of writing one number: spaces, letter case and leading zeros do not count."""

    value: int
    suffix: str

    def __str__(self) -> str:
        return f"{self.value}{'' if self.suffix.startswith('/') else ' '}{self.suffix}".strip()


@lru_cache(maxsize=65536)
def parse_numeral(text: str) -> Numeral | None:
    match = _NUMERAL.fullmatch(text.casefold().replace("½", " 1/2").strip().rstrip("."))
    return Numeral(int(match[1]), match[2].replace(" ", "")) if match else None


def numeral_of(text: str) -> Numeral:
    """A name that a person has typed need not start with a digit."""
    return parse_numeral(text) or Numeral(0, text.casefold())
