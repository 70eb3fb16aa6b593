"""The words in which commands tell of a result."""

from bornage.ingestion import Sheet

ALARMS = ("no_plan", "unclear_sheet", "wrong_register", "wrong_scale", "survey_misfit")
"""The review items that concern a whole sheet, which are told too."""
COUNTS = (
    "Sheets: {sheets}, faces: {faces}, parcels: {parcels}, buildings: {buildings}, "
    "border points: {border_points}, to review: {review}"
)


def fit_of(sheet: Sheet) -> str:
    """Of a sheet that has control points."""
    georeference = sheet.georeference
    if len(georeference.residuals_px) == 3:
        return f"{sheet.name}: 3 control points, which always fit: a fourth would show a wrong one"
    return (
        f"{sheet.name}: {len(georeference.residuals_px)} control points ({georeference.method}), "
        f"residuals of {georeference.rmse_px:.1f} px RMS and {max(georeference.residuals_px):.1f} px at most"
    )
