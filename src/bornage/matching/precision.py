"""Estimates a sheet's accuracy, and tells which of two is the finer, for seams and border points."""

import math
from typing import NamedTuple

from bornage.ingestion import Sheet

ACCURACY_PX = 4.0
"""A good georeference is off by up to 3 px, and a traced line by one more."""
ACCURACY_MM = 0.3
"""What a draughtsman and old paper achieve, however fine the scan."""
RESIDUALS = 2.0
"""Between control points, a sheet may be off by this many times their root mean square residual."""
FINER_PIXEL = 1.3
"""Where a scale is not known, pixels that are this much smaller on the ground tell of a finer one."""


def accuracy_px(sheet: Sheet, rmse_px: float | None = None) -> float:
    """Return how far a line or a point may lie from its true place, in working pixels."""
    drawn_px = max(ACCURACY_PX * max(sheet.zoom, 1), ACCURACY_MM / (sheet.pixel_mm or math.inf))
    return drawn_px + RESIDUALS * (rmse_px or sheet.georeference.rmse_px or 0) * sheet.zoom


def accuracy(sheet: Sheet) -> float:
    """Return how far a line may lie from that of a neighbour, in the map's units.

    For a sheet that was adjusted to its neighbours, the residuals on its seams tell that, and not its own.
    """
    georeference = sheet.georeference
    on_seams = georeference.residuals_px[len(georeference.own().residuals_px) :]
    rmse_px = math.hypot(*on_seams) / math.sqrt(len(on_seams)) if on_seams else None
    return accuracy_px(sheet, rmse_px) * pixel_side(sheet)


def pixel_side(sheet: Sheet) -> float:
    """Return the side of a working pixel, in the map's units."""
    return math.sqrt(sheet.footprint.area / sheet.width_px / sheet.height_px)


class SheetPrecision(NamedTuple):
    """A sheet's precision is its scale and the size of its scan's pixels on the map."""

    scale: int | None
    scan_pixel: float

    @classmethod
    def of(cls, sheet: Sheet) -> "SheetPrecision":
        """Return the precision of a sheet."""
        return cls(sheet.scale, pixel_side(sheet) * sheet.zoom)

    def beats(self, other: "SheetPrecision") -> bool:
        """Return whether it is clearly finer than another."""
        if self.scale and other.scale:
            return self.scale < other.scale
        return self.scan_pixel * FINER_PIXEL < other.scan_pixel
