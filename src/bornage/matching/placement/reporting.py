"""Tells of a sheet's georeference in the layers: its control points, and what a person should check."""

import numpy as np
import shapely
from geopandas import GeoDataFrame
from pyproj import CRS

from bornage.arrays import Floats
from bornage.georeferencing.georeference import GIVEN
from bornage.ingestion import Sheet
from bornage.layers import make_layer
from bornage.vectorization import ReviewItem

NOT_FOUND = "It was not found:"
UNCERTAIN = "Its place is uncertain:"
LARGE_RESIDUAL_PX = 8.0
"""Residuals of this many working pixels, as a root mean square, are four widths of a pen."""
SIGMAS = 2.0
"""A sheet is said to be off by at most so many standard errors."""


def control_point_layer(sheet: Sheet, crs: CRS | None) -> GeoDataFrame:
    """Return a sheet's rows of the layer `control_points`."""
    georeference = sheet.georeference
    return make_layer(
        "control_points",
        shapely.points(georeference.map_xy),
        crs,
        sheet=sheet.name,
        x_px=georeference.scan_xy[:, 0],
        y_px=georeference.scan_xy[:, 1],
        method=[point.method for point in georeference.points],
        residual_m=georeference.residuals_m.round(3),
    )


def unplaced_item(sheet: Sheet) -> ReviewItem:
    """Return the review item of a sheet that waits for a place."""
    cause = sheet.georeference.note or "This sheet has no georeference."
    message = f"{cause} Its tracing and its edits are kept until it has control points."
    return ReviewItem(sheet.footprint.centroid, "unplaced_sheet", message, 1)


def uncertainty_note(sheet: Sheet, xy: Floats, errors_px: Floats, *, usual_px: float = 0) -> str:
    """Return a note on the place of a sheet with the largest standard error, or nothing if that is small.

    Places and errors are in working pixels. `usual_px` is how far the sheet is off even where it matches.
    """
    worst = int(np.argmax(errors_px))
    if (error_px := SIGMAS * errors_px[worst]) < max(LARGE_RESIDUAL_PX, SIGMAS * usual_px):
        return ""
    column, row = sheet.to_scan(xy[worst])
    in_metres = f" ({error_px * sheet.pixel_m:.1f} m)" if sheet.pixel_m else ""
    return (
        f"{UNCERTAIN} far from the lines that match, at column {column:.0f} and row {row:.0f} of the scan, "
        f"it may be {error_px / sheet.zoom:.0f} px{in_metres} off. Check it, and add control points there."
    )


def georeference_items(sheet: Sheet) -> list[ReviewItem]:
    """Return the review items on the georeference of a sheet that gives features."""
    own, items = sheet.georeference.own(), []
    if NOT_FOUND in own.note:
        return [unplaced_item(sheet)]
    if own.note:
        items.append(ReviewItem(sheet.footprint.centroid, "check_georeference", own.note, 0.9))
    is_given = any(point.method == GIVEN for point in own.points)
    if is_given and (rmse_px := own.rmse_px or 0) * sheet.zoom > LARGE_RESIDUAL_PX:
        rms_m, worst = float(np.sqrt(np.mean(own.residuals_m**2))), int(np.argmax(own.residuals_px))
        size = f"{rmse_px:.0f} px" + ("" if np.isnan(rms_m) else f" ({rms_m:.1f} m)")
        message = f"The control points have large residuals, of {size} RMS. The worst is this one; check it."
        place = shapely.Point(own.to_map(own.scan_xy)[worst])
        items.append(ReviewItem(place, "large_residuals", message, 0.9))
    return items
