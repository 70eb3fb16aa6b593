"""The sizes that depend on a plan's scale."""

from dataclasses import dataclass

import numpy as np

SCALES = (500, 1000, 2000, 4000)
# Table A1 of Salamin et al. (2024), whose range around undetermined points is its largest point size.
SMALLEST_M2 = (0.1, 0.2, 1.3, 5.0)
LARGEST_M2 = (4.5, 17.0, 53.0, 190.0)
BUFFER_M = (0.3, 0.563, 0.85, 2.163)
RANGE_M = (2.4, 4.5, 6.8, 17.3)
PLUG_MM = (1.81, 1.54, 1.47, 1.33)
"""The diameters on paper that best part Fribourg's blue plugs from its markers."""


@dataclass(frozen=True)
class Tolerances:
    smallest_m2: float
    largest_m2: float
    buffer_m: float
    """How far outside a symbol its survey point may lie."""
    range_m: float
    """A symbol with no survey point is kept this near to an undetermined one."""
    plug_mm: float

    @classmethod
    def at(cls, scale: float) -> "Tolerances":
        """Sizes on paper are interpolated between the table's scales, and held beyond them.

        >>> Tolerances.at(1000).buffer_m, Tolerances.at(8000).range_m
        (0.563, 34.6)
        """

        def read(row: tuple[float, ...], power: int) -> float:
            here = np.multiply(row, np.divide(scale, SCALES) ** power)
            return float(np.interp(np.log(scale), np.log(SCALES), here))

        return cls(
            read(SMALLEST_M2, 2), read(LARGEST_M2, 2), read(BUFFER_M, 1), read(RANGE_M, 1), read(PLUG_MM, 0)
        )
