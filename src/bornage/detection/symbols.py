"""What detection gives, whichever method does it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, fields, replace
from typing import Protocol

import numpy as np

from bornage.arrays import Floats, Ints, Mask
from bornage.ingestion import Sheet, Tile

TASK = "symbols"
SURE = 0.5
"""A symbol with a lower score counts only where a survey point bears it out."""


@dataclass(frozen=True)
class Symbols:
    """Symbols, one in each row of these arrays."""

    xy: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """Their centres: in working pixels, and on the map once they are `placed`."""
    signs: Ints = field(default_factory=lambda: np.empty(0, int))
    inks: Ints = field(default_factory=lambda: np.empty(0, int))
    diameters_px: Floats = field(default_factory=lambda: np.empty(0))
    """To the outer edge of the ink, always in working pixels."""
    scores: Floats = field(default_factory=lambda: np.empty(0))
    maybe_struck: Mask = field(default_factory=lambda: np.empty(0, bool))
    """It is more likely valid than not, but may be struck out."""
    unsure_ink: Mask = field(default_factory=lambda: np.empty(0, bool))

    def __post_init__(self) -> None:
        for flag in ("maybe_struck", "unsure_ink"):
            if not len(getattr(self, flag)):
                object.__setattr__(self, flag, np.zeros(len(self), bool))

    @classmethod
    def joined(cls, parts: Iterable["Symbols"]) -> "Symbols":
        parts = [cls(), *parts]
        return cls(*(np.concatenate([getattr(part, each.name) for part in parts]) for each in fields(cls)))

    def __len__(self) -> int:
        return len(self.xy)

    def __getitem__(self, chosen: Mask | Ints) -> "Symbols":
        return Symbols(*(getattr(self, each.name)[chosen] for each in fields(self)))

    def placed(self, to_map: Callable[[Floats], Floats]) -> "Symbols":
        return replace(self, xy=to_map(self.xy))


class Detector(Protocol):
    version: str
    searches: bool
    """Whether it finds symbols by itself. If not, it gives a verdict on each survey point."""

    def detect(self, tile: Tile, sheet: Sheet, survey_px: Floats) -> Symbols:
        """The symbols centred in a tile's core. Calls may overlap.

        `survey_px` are the sheet's survey points, for a method that classifies them and does not search.
        """
