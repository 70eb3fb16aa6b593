"""Lengths as users give them: in pixels of a sheet, or in metres on the ground."""

import re
from dataclasses import dataclass
from typing import Literal

from bornage.errors import SettingsError

Unit = Literal["px", "m"]


@dataclass(frozen=True)
class Length:
    value: float
    unit: Unit

    @classmethod
    def parse(cls, text: str | float, bare: Unit) -> "Length":
        """From "100px", "100 m" or "0.5km". A number alone is in the unit `bare`."""
        match = re.fullmatch(r"(\d{1,9}(?:\.\d*)?) ?(px|m|km)?", str(text).strip().lower())
        if not match or not float(match[1]):
            raise SettingsError(f"{text!r} is no length: write it like 100px or 100m")
        unit = match[2] or bare
        return cls(float(match[1]) * (1000 if unit == "km" else 1), "px" if unit == "px" else "m")

    def __str__(self) -> str:
        return f"{self.value:.9g}{self.unit}"
