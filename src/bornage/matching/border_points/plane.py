"""A plane in which the sheets of a job can be compared, whatever their CRS."""

from dataclasses import dataclass

import numpy as np
from pyproj import CRS

from bornage.arrays import Floats
from bornage.ingestion import Sheet


@dataclass(frozen=True)
class MetricPlane:
    """Map coordinates as they are, but for degrees, which Mercator's projection makes square."""

    crs: CRS | None

    def flat(self, xy: Floats) -> Floats:
        if not (radians := self._radians):
            return xy
        return np.column_stack([xy[:, 0] * radians, np.arcsinh(np.tan(xy[:, 1] * radians))])

    def to_map(self, flat: Floats) -> Floats:
        if not (radians := self._radians):
            return flat
        return np.column_stack([flat[:, 0] / radians, np.arctan(np.sinh(flat[:, 1])) / radians])

    def pixel(self, sheet: Sheet) -> float:
        """The side of a working pixel in the plane."""
        middle = np.array([sheet.width_px, sheet.height_px]) / 2
        here, there = self.flat(sheet.to_map(middle + np.array([(0, 0), (1, 0)])))
        return float(np.hypot(*(there - here)))

    @property
    def _radians(self) -> float | None:
        return self.crs.axis_info[0].unit_conversion_factor if self.crs and self.crs.is_geographic else None
