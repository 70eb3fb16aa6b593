"""The ground resolution that suits a user's objects."""

from collections.abc import Sequence
from statistics import median

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.errors import SettingsError
from bornage.ingestion import Sheet
from bornage.ingestion.photos import ZOOM_LIMITS

USUAL_PX = 28
"""The median object is brought down to this size: enough to show what it is, and no dearer than that."""
LEAST_ZOOM = 1.02 * ZOOM_LIMITS[0]
"""With room for rounding."""


def choose_resolution(
    wanted: Sequence[tuple[Sheet, Geometries]], resolution_m: float | None, points: bool
) -> tuple[float | None, float]:
    """The side of a working pixel if any image has a CRS, and the zoom for those that have none."""
    sides_m = [sheet.pixel_m for sheet, _ in wanted if sheet.pixel_m]
    if resolution_m and not sides_m:
        raise SettingsError("--resolution needs images with a CRS: give --crs if they have a world file")
    own_m = median(sides_m) if sides_m else None
    if resolution_m and own_m:
        return resolution_m, own_m / resolution_m
    sizes_px = [
        np.sqrt(shapely.area(shapely.envelope(shapes)))
        * (sheet.pixel_m / own_m if sheet.pixel_m and own_m else 1)
        for sheet, shapes in wanted
    ]
    zoom = 1.0 if points else min(1.0, USUAL_PX / float(np.median(np.concatenate(sizes_px))))
    # Large objects on fine images would ask for more than an image can be reduced by.
    zoom = max(zoom, LEAST_ZOOM * (own_m / min(sides_m) if own_m else 1))
    return own_m and float(f"{own_m / zoom:.3g}"), zoom
