"""Derives the border points from edited boundaries, and applies a person's edits to them."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.editing.fields import apply_in_order
from bornage.editing.numbering import BY_HAND, Numbered, differing
from bornage.editing.window import KEPT, REACH_PX, Window, near
from bornage.ingestion import Sheet
from bornage.inputs.survey import Survey
from bornage.layers import BORDER_POINT_CATEGORIES, SCHEMAS, UNDETERMINED
from bornage.matching.border_points import PointMatcher
from bornage.matching.border_points.categories import name_columns
from bornage.matching.border_points.marks import CORNER_PX
from bornage.matching.border_points.verdicts import BARE_REACH_MM
from bornage.matching.precision import pixel_side
from bornage.settings import Settings
from bornage.storage.features import MARK_FIELD, NEW, REBUILT, Feature, as_features, shapes_of
from bornage.storage.sources import MARGIN

POINTS = "border_points"
POINT_PX = 6
"""Two scans of one sheet put a point this far apart at most, once they are registered."""
_VERDICT = ("category", "method", "survey_id")
_FIELDS = [name for name in SCHEMAS[POINTS].fields if name != MARK_FIELD]


def refuted_symbols(window: Window) -> Geometries:
    """Return the places of the symbols that a person has deleted or moved, which no survey point may take."""
    edits = window.edits(POINTS, "delete", "move") if window.sheets.references.survey else []
    return np.array(
        [each.geometry for each in edits if each.original["method"] == "symbol" and each.sheet], object
    )


def rematched_points(
    window: Window, before: Numbered, after: Numbered
) -> tuple[list[Feature], list[Feature], list[Feature]]:
    """Return the points after the edits of lines, and the items about those near one, before and after."""
    matched, refuted = window.matched[POINTS], refuted_symbols(window)
    old, new = (each.layers["boundaries"] for each in (before, after))
    changed = np.append(shapes_of([*differing(old, new, ["kind"]), *differing(new, old, ["kind"])]), refuted)
    survey = window.sheets.references.survey
    sheets = [each for each in window.under(changed) if not survey or len(survey.on(each))]
    if not sheets:
        return matched, [], []
    survey = survey and _near_sheets(survey, sheets)
    first, second = (
        {name: near(layers[name], changed, REACH_PX * window.pixel) for name in (POINTS, "review")}
        for layers in (
            _match_points(window, sheets, survey, before, refuted[:0]),
            _match_points(window, sheets, survey, after, refuted),
        )
    )
    come = {point.shape: point for point in differing(second[POINTS], first[POINTS], _VERDICT)}
    renewed: dict[Feature, Feature | None] = {}
    reach, tree = CORNER_PX * window.pixel, shapely.STRtree(shapes_of(matched))
    for point in differing(first[POINTS], second[POINTS], _VERDICT):
        successor = come.pop(point.shape, None)
        nearby = (matched[index] for index in tree.query(point.shape, "dwithin", reach))
        same = (each for each in nearby if all(each[name] == point[name] for name in _VERDICT))
        if own := min(same, key=lambda each: each.shape.distance(point.shape), default=None):
            kept = own if own["survey_id"] else None
            renewed[own] = own.rebuilt({name: successor[name] for name in _FIELDS}) if successor else kept
    points = [each for point in matched if (each := renewed.get(point, point))]
    taken = set(near(list(come.values()), shapes_of(points), reach))
    added = (point for point in come.values() if point not in taken and not point["survey_id"])
    return (
        [*points, *(each.having({MARK_FIELD: REBUILT}) for each in added)],
        first["review"],
        second["review"],
    )


def _near_sheets(survey: Survey, sheets: Sequence[Sheet]) -> Survey:
    pages = np.array([sheet.footprint for sheet in sheets], object)
    low, high = shapely.total_bounds(shapely.buffer(pages, MARGIN * shapely.length(pages))).reshape(2, 2)
    kept = np.flatnonzero(((survey.xy >= low) & (survey.xy <= high)).all(axis=1))
    attributes = survey.attributes.take(kept).reset_index(drop=True)
    return Survey(survey.name, survey.xy[kept], survey.crs, survey.ids[kept], attributes)


def _match_points(
    window: Window, sheets: Sequence[Sheet], survey: Survey | None, numbered: Numbered, refuted: Geometries
) -> dict[str, list[Feature]]:
    """Return the points of some sheets, each from its own symbols and the window's lines."""
    settings, lines = Settings(markers=window.sheets.markers), numbered.graph
    matcher = PointMatcher(settings, survey, window.sheets.references.land_cover)
    for sheet in sheets:
        placed, on = window.placed(sheet.name), shapely.intersects(sheet.footprint, lines.edges)
        symbols = placed.graph.symbols
        false = shapely.STRtree(refuted).query(shapely.points(symbols.xy), "dwithin", pixel_side(sheet))[0]
        graph = replace(
            placed.graph,
            covers=lines.covers,
            edges=lines.edges[on],
            sides=lines.sides[on],
            inks=lines.inks[on],
            symbols=symbols[np.delete(np.arange(len(symbols)), false)],
        )
        matcher.add(sheet, graph, numbered.parcel_of_face, placed.valid)
    return as_features(matcher.parts(), window.scope)


def edited_points(window: Window, points: list[Feature]) -> list[Feature]:
    """Return the points after their operations. One that was edited with no survey goes to its point."""
    operations = window.edits(POINTS)
    deleted = {each.geometry for each in operations if each.action == "delete"}

    def mismatch(edited: Feature, point: Feature) -> float:
        if edited["survey_id"] or (point["survey_id"] and edited.shape in deleted):
            return np.inf
        sheet, reach_px = window.sheet(edited["sheet"], edited.shape), float(POINT_PX)
        if point["survey_id"] and sheet.pixel_m and sheet.pixel_mm:  # it reaches as far as a symbol would
            reach_px = (point["shift_m"] or 0) / sheet.pixel_m + BARE_REACH_MM / sheet.pixel_mm
        return float(edited.shape.distance(point.shape) / (reach_px * window.pixels([edited])[0]))

    points, kept = apply_in_order(points, operations, _survey_id, mismatch, REACH_PX * window.pixel)
    for operation in kept:
        window.tell(
            KEPT, operation, "The sheets give no point here any more. The one that you edited was kept."
        )
    return [_named(window, point) if point.marks & {NEW, "category"} else point for point in points]


def _survey_id(point: Feature) -> list[Hashable]:
    return [point["survey_id"]] if point["survey_id"] else []


def _named(window: Window, point: Feature) -> Feature:
    """Return a point with what follows from the category that a person gave it."""
    category = point["category"] or UNDETERMINED
    if category not in BORDER_POINT_CATEGORIES:
        return point
    names = name_columns(np.array([category]), window.sheets.markers)
    values = {name: column[0] for name, column in names.items()} | BY_HAND | {"reason": None}
    return point.having({"category": category} | {name: values[name] for name in values.keys() - point.marks})
