"""The options of patch searches and their defaults. Help screens read them, so nothing heavy is imported."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bornage.patches.lengths import Length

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
    """How the sheets of a run are cut and placed."""

    size: str | None = None
    """Such as "100px" or "100m". By default, that of the model."""
    crs: str | None = None
    """Of a georeference that names none, or "none" for pixel coordinates."""
    metadata: Path | None = None
    """A table of the sheets' years and bounds, like MapReader's `metadata.csv`."""

    def __post_init__(self) -> None:
        self.length()

    def length(self) -> Length | None:
        return None if self.size is None else Length.parse(self.size, "px")


def listed(labels: Sequence[str]) -> list[str]:
    """One label may stand alone."""
    return [labels] if isinstance(labels, str) else list(labels)
