"""The step that chooses every sheet's georeference, after tracing and before matching."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import pandas as pd
import shapely

from bornage.georeferencing.crs import parse_crs
from bornage.georeferencing.georeference import IN_PIXELS, NEIGHBOUR, Georeference
from bornage.georeferencing.neighbours import Neighbours
from bornage.georeferencing.voting import Scope
from bornage.ingestion import Sheet
from bornage.inputs.reference import Reference
from bornage.inputs.survey import Survey
from bornage.matching.placement.references import place_on_reference
from bornage.matching.placement.reporting import NOT_FOUND
from bornage.matching.placement.seams import close_seams, free_leeway_px, is_distorted, leeway_px
from bornage.matching.placement.series import Series
from bornage.settings import Settings
from bornage.vectorization import SheetGraph

DISTORTED = "It is distorted against the sheet on which it is placed; check its far side."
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
            place_on_reference(series, source, series.plane().crs if series.placed else crs, method)
    if settings.adjust:
        movable = (index for index in series.placed if sheets[index].name not in fixed)
        close_seams(series, {index: leeway_px(series.sheets[index].georeference) for index in movable})
    if settings.join and not series.placed:
        series.set(0, Georeference(None, OWN_PIXELS, IN_PIXELS))
    hanging = [
        k for k in series.placed if sheets[k].georeference.method == NEIGHBOUR and sheets[k].name not in fixed
    ]
    found = hanging + _place_on_neighbours(series)
    if settings.adjust:
        leeways = {index: free_leeway_px(series.sheets[index]) for index in found}
        if close_seams(series, leeways):  # seams that lay too far apart to be measured may be in reach now
            close_seams(series, leeways)
    for index in series.unplaced:
        if reasons := series.reasons.get(index):
            said = sheets[index].georeference.note.partition(NOT_FOUND)[0].strip()
            series.set(index, Georeference(note=f"{said} {NOT_FOUND} {'; '.join(reasons)}.".strip()))
    return series.sheets


def _as_reference(survey: Survey) -> Reference:
    return Reference(
        survey.name, shapely.points(survey.xy), survey.crs, pd.DataFrame(), survey.may_be_swapped
    )


def _place_on_neighbours(series: Series) -> list[int]:
    """Place sheets on the placed ones, and then others on those. Return the sheets that were found."""
    found: list[int] = []
    frontier = series.placed
    while frontier and series.unplaced:
        plane = series.plane()
        neighbours = Neighbours([series.placed_tracing(index, plane) for index in frontier])
        frontier = []
        for index in series.unplaced:
            finding = neighbours.find(series.tracing(index), Scope())
            if series.accept(
                index, finding, plane, NEIGHBOUR, transform="similarity" if finding.caveat else "auto"
            ):
                frontier.append(index)
                if not finding.caveat and is_distorted(series.sheets[index]):
                    series.set(index, replace(series.sheets[index].georeference, note=DISTORTED))
        found += frontier
    return found
