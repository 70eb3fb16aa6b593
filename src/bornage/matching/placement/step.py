"""Chooses every sheet's georeference, after tracing and before matching."""

from collections.abc import Collection, Sequence

import pandas as pd
import shapely

from bornage.georeferencing.crs import parse_crs
from bornage.georeferencing.georeference import IN_PIXELS, Georeference
from bornage.ingestion import Sheet
from bornage.inputs.reference import Reference
from bornage.inputs.survey import Survey
from bornage.matching.placement.neighbours import place_on_neighbours
from bornage.matching.placement.references import place_on_reference
from bornage.matching.placement.reporting import NOT_FOUND
from bornage.matching.placement.seams import close_seams, leeway_px
from bornage.matching.placement.series import Series
from bornage.settings import Settings
from bornage.vectorization import SheetGraph

OWN_PIXELS = "own pixels"
"""The method of the sheet in whose pixels `--join` joins the others."""


def place_sheets(
    sheets: Sequence[Sheet],
    graphs: Sequence[SheetGraph],
    settings: Settings,
    *,
    reference: Reference | None = None,
    survey: Survey | None = None,
    fixed: Collection[str] = (),
) -> list[Sheet]:
    """Return the sheets with the georeferences that the searches find and the adjustment gives.

    The graphs are in working pixels, and the placed sheets share one CRS. Those named in `fixed` do not
    move. A sheet that was searched for in vain says why in the note of its georeference.
    """
    series = Series(sheets, graphs)
    if survey and not series.placed and not all(map(survey.will_place, sheets)):
        survey = None
    for method, source in (("reference", reference), ("survey", survey and _as_reference(survey))):
        if source and series.unplaced and not settings.is_in_pixels:
            crs = parse_crs(settings.crs, "--crs") if settings.crs else source.projected_crs()
            place_on_reference(
                series, source, series.plane().crs if series.placed else crs, method, settings.transform
            )
    if settings.adjust:
        movable = (index for index in series.placed if sheets[index].name not in fixed)
        close_seams(series, {index: leeway_px(series.sheets[index].georeference) for index in movable})
    if settings.join and not series.placed:
        series.set(0, Georeference(None, OWN_PIXELS, IN_PIXELS))
    place_on_neighbours(series, adjust=settings.adjust)
    for index in series.unplaced:
        if reasons := series.reasons.get(index):
            said = sheets[index].georeference.note.partition(NOT_FOUND)[0].strip()
            why = "; ".join(f"on the {where}, {reason}" for where, reason in reasons.items())
            series.set(index, Georeference(note=f"{said} {NOT_FOUND} {why}.".strip()))
    return series.sheets


def _as_reference(survey: Survey) -> Reference:
    return Reference(
        survey.name, shapely.points(survey.xy), survey.crs, pd.DataFrame(), survey.may_be_swapped
    )
