"""Parses parcel numbers such as "0712", "217 bis", "2683 1/2" and "HG7689"."""

import re
from functools import lru_cache
from typing import NamedTuple

_NUMERAL = re.compile(r"([A-Z]{0,2}) ?(\d{1,9})(?!\d)\s*(.*)", re.ASCII)


class Numeral(NamedTuple):
    """A numeral is a parcel number, and is equal for all ways of writing it.

    Spaces, leading zeros and the suffix's letter case do not count. A prefix is one or two capitals.
    """

    value: int
    suffix: str
    prefix: str = ""

    def __str__(self) -> str:
        return f"{self.prefix}{self.value}{'' if self.suffix.startswith('/') else ' '}{self.suffix}".strip()


@lru_cache(maxsize=65536)
def parse_numeral(text: str) -> Numeral | None:
    """Return the parcel number that a text spells, or None if it spells none."""
    match = _NUMERAL.fullmatch(text.replace("½", " 1/2").strip().rstrip("."))
    return Numeral(int(match[2]), match[3].casefold().replace(" ", ""), match[1]) if match else None


def numeral_of(text: str) -> Numeral:
    """Return the parcel number of a label. A name that a person has typed becomes the suffix of 0."""
    return parse_numeral(text) or Numeral(0, text.casefold())
