"""What the join needs to know of a sheet. Lengths are in the map's units."""

import math
from dataclasses import dataclass

import shapely

from bornage.ingestion import Sheet
from bornage.tables import commune_key

ACCURACY_PX = 4.0
"""A good georeference is off by up to 3 px, and a traced line by one more."""
ACCURACY_MM = 0.3
"""What a draughtsman and old paper achieve, however fine the scan."""
RESIDUALS = 2.0
"""Between control points, a sheet may be off by this many times their root mean square residual."""
FINER_PIXEL = 1.3
"""Where a scale is not known, pixels that are this much smaller on the ground tell of a finer one."""


@dataclass(frozen=True, eq=False)
class Origin:
    sheet: Sheet
    edge: shapely.Geometry
    """Of the picture."""
    pixel: float
    """The side of a working pixel."""
    accuracy: float
    """How far a line may lie from its true place."""
    commune: str
    """Equal for all ways of typing it, and empty if it is not known."""

    @classmethod
    def of(cls, sheet: Sheet) -> "Origin":
        pixel = math.sqrt(sheet.footprint.area / sheet.width_px / sheet.height_px)
        drawn_px = max(ACCURACY_PX * max(sheet.zoom, 1), ACCURACY_MM / (sheet.pixel_mm or math.inf))
        placed_px = RESIDUALS * (sheet.georeference.rmse_px or 0) * sheet.zoom
        picture = shapely.transform(sheet.outline.segmentize(sheet.width_px / 8), sheet.to_map)
        return cls(
            sheet, picture.boundary, pixel, (drawn_px + placed_px) * pixel, commune_key(sheet.commune or "")
        )

    def finer_than(self, other: "Origin") -> bool:
        if self.sheet.scale and other.sheet.scale:
            return self.sheet.scale < other.sheet.scale
        return self.pixel * self.sheet.zoom * FINER_PIXEL < other.pixel * other.sheet.zoom
