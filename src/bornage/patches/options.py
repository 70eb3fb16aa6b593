"""Declares the options of patch searches. Help screens read them, so nothing heavy is imported."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bornage.errors import SettingsError

Unit = Literal["px", "m"]


@dataclass(frozen=True)
class Length:
    """A length as users give it: in pixels of a sheet, or in metres on the ground."""

    value: float
    unit: Unit

    @classmethod
    def parse(cls, text: str | float, bare: Unit) -> "Length":
        """Parse a text such as "100px", "100 m" or "0.5km". A number alone is in the unit `bare`."""
        match = re.fullmatch(r"(\d{1,9}(?:\.\d*)?) ?(px|m|km)?", str(text).strip().lower())
        if not match or not float(match[1]):
            raise SettingsError(f"{text!r} is no length: write it like 100px or 100m")
        unit = match[2] or bare
        return cls(float(match[1]) * (1000 if unit == "km" else 1), "px" if unit == "px" else "m")

    def __str__(self) -> str:
        return f"{self.value:.9g}{self.unit}"


Order = Literal["random", "dark", "light", "busy", "plain", "doubt"]

SIZE = "100px"
MINUTES = 10.0
BACKBONE = "mobilenetv4_conv_small.e2400_r224_in1k"
CONTEXT = 1 / 6
HOLD_BACK = 0.15
FIRST_RATE, LAST_RATE = 4e-4, 1.5e-3
DEGRADE = 0.1
ISOLATED_WITHIN, DENSITY_WITHIN, POINTS_WITHIN = "250m", "500m", "150m"
"""The distances of the MapReader paper."""


@dataclass(frozen=True)
class PatchOptions:
    """Says how the sheets of a run are cut and placed."""

    size: str | None = None
    """The side of a patch, such as "100px" or "100m". By default it is the model's."""
    crs: str | None = None
    """The CRS of a georeference that names none, or "none" for pixel coordinates."""
    metadata: Path | None = None
    """A table of the sheets' years and bounds, like MapReader's `metadata.csv`."""

    def __post_init__(self) -> None:
        self.length()

    def length(self) -> Length | None:
        """Return the parsed `size`, or None if the model's is to be used."""
        return None if self.size is None else Length.parse(self.size, "px")


def as_list(labels: Sequence[str]) -> list[str]:
    """Return labels as a list. A single string is one label."""
    return [labels] if isinstance(labels, str) else list(labels)
