"""Words the summary that commands print of a result."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from bornage.georeferencing.control_points import FEWEST_POINTS
from bornage.ingestion import Sheet

ALARMS = (
    "no_plan",
    "unclear_sheet",
    "mirrored_sheet",
    "wrong_register",
    "wrong_areas",
    "wrong_scale",
    "survey_misfit",
    "check_georeference",
    "large_residuals",
)
"""The review items that concern a whole sheet, which are told too."""
COUNTS = (
    "Sheets: {sheets}, faces: {faces}, parcels: {parcels}, buildings: {buildings}, "
    "border points: {border_points}, to review: {review}"
)
MOST_SHEETS = 10


def quality_lines(rows: Iterable[Sequence[Any]]) -> list[str]:
    """Return a line on each of the worst sheets, given each sheet's name and its `QUALITY_FIELDS`.

    >>> quality_lines([("A1", 80, 0.75, None, 12)])
    ['A1: 80 parcels, 75% sure, 12 to review']
    """
    ranked = sorted(
        (row for row in rows if row[1]), key=lambda row: (row[2] or 0, -(row[4] or 0), str(row[0]))
    )
    lines = []
    for name, parcels, sure, agreeing, items in ranked[:MOST_SHEETS]:
        shares = ((sure, "sure"), (agreeing, "agree with the register"))
        told = "".join(f", {share:.0%} {what}" for share, what in shares if share is not None)
        lines.append(f"{name}: {parcels} parcel{'s' * (parcels != 1)}{told}, {items} to review")
    if len(ranked) > MOST_SHEETS:
        lines.append(f"The layer sheets tells of {len(ranked) - MOST_SHEETS} better sheets too.")
    return lines


def fit_of(sheet: Sheet) -> str:
    """Return the line that tells how well a sheet's control points fit."""
    georeference = sheet.georeference.own()
    count, metres = len(georeference.residuals_px), georeference.residuals_m
    if count <= FEWEST_POINTS.get(georeference.fit, (3, 3))[0]:
        more = {2: "a third", 3: "a fourth"}.get(count, "one more")
        return f"{sheet.name}: {count} control points, which always fit: {more} would show a wrong one"
    if georeference.fit == "spline":
        return f"{sheet.name}: {count} control points, through which a thin-plate spline passes"
    rms_m = float(np.sqrt(np.mean(metres**2))) if len(metres) else np.nan
    in_metres = "" if np.isnan(rms_m) else f" ({rms_m:.2f} m and {metres.max():.2f} m)"
    return (
        f"{sheet.name}: {count} control points ({georeference.method}), residuals of "
        f"{georeference.rmse_px:.1f} px RMS and {max(georeference.residuals_px):.1f} px at most"
        f"{in_metres}{_move_of(sheet)}"
    )


def _move_of(sheet: Sheet) -> str:
    if not (moved_px := sheet.georeference.moved_px):
        return ""
    in_metres = f" ({moved_px * sheet.zoom * sheet.pixel_m:.2f} m)" if sheet.pixel_m else ""
    return f"; moved by up to {moved_px:.1f} px{in_metres} to close its seams"
