"""Fills the layers of border points from what all sheets say."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray
from scipy.spatial import KDTree

from bornage.arrays import Floats, Mask
from bornage.detection import SURE
from bornage.detection.categories import OUTDATED
from bornage.inputs.survey import Survey
from bornage.layers import UNDETERMINED, Layers, make_layer
from bornage.matching.border_points.categories import name_columns
from bornage.matching.border_points.marks import Marks
from bornage.matching.border_points.merging import winners
from bornage.matching.border_points.overviews import heatmap, shifts
from bornage.matching.border_points.review import PointReview
from bornage.matching.border_points.series import Series
from bornage.matching.border_points.tolerances import Tolerances
from bornage.matching.border_points.verdicts import Standing, Verdicts, blank_verdicts
from bornage.settings import Markers

POINTS_A_PART = 10_000
"""A feature takes ten times the memory of its mark."""
NOTABLE_SHIFT_MM = 1.5
"""A symbol's radius and its buffer: without the shift, points would have missed their symbols."""
FEWEST_TO_MISFIT = 10
LEAST_FIT = 0.35
"""Where marks stand close, chance alone brings nearly this share of points onto one."""
_METHODS = np.array([None, None, None, "land_cover", "corner", "symbol", "symbol"])
_REASONS = np.array(["on_no_sheet", "in_margin", "no_symbol", None, None, None, None])
"""Both by `Standing`."""


def drawn_layers(series: Series, marks: Marks, markers: Markers, doubts: PointReview) -> Iterator[Layers]:
    """Without a survey: every valid symbol and every corner, once."""
    best = series.best_marks(marks)
    doubts.add_conflicts(marks, marks["xy"], best, marks["drawn"])
    marks = marks[np.unique(best)]
    struck = marks["category"] == OUTDATED
    doubts.add("struck_out", marks["sheet"][struck], marks["xy"][struck], marks["category"][struck])
    doubted = marks[marks["maybe_struck"]]
    doubts.add("maybe_struck", doubted["sheet"], doubted["xy"], doubted["category"])
    marks = marks[~struck & ~marks["maybe_struck"]]
    for reason, some in (
        ("stray_symbol", ~marks["on_line"]),
        ("marker_or_plug", marks["borderline"]),
        ("unsure_colour", marks["unsure_ink"]),
    ):
        doubts.add(reason, marks["sheet"][some], marks["xy"][some], marks["category"][some])
    for some in np.array_split(marks, len(marks) // POINTS_A_PART + 1):
        methods = np.where(some["drawn"], "symbol", "corner").astype(object)
        yield {"border_points": _points(series, some, some["xy"], markers, method=methods)}
    yield doubts.layers()


def surveyed_layers(
    series: Series,
    marks: Marks,
    verdicts: Verdicts,
    survey: Survey,
    xy: Floats,
    markers: Markers,
    doubts: PointReview,
) -> Layers:
    """With a survey: each of its points once, then the symbols that may belong to undetermined ones."""
    standing = verdicts["standing"]
    struck = (verdicts["category"] == OUTDATED) & (standing == Standing.SYMBOL)
    fineness = series.fineness(verdicts["point"], verdicts["sheet"])
    best = winners(verdicts["point"], struck, standing, fineness, verdicts["score"])
    doubts.add_conflicts(verdicts, xy[verdicts["point"]], best, standing == Standing.SYMBOL)
    final = blank_verdicts(np.arange(len(xy)), Standing.OFF_SHEET)
    final["sheet"] = -1
    final[verdicts["point"]] = verdicts[best]
    surveyed = _survey_points(series, final, survey, xy, markers, doubts)

    best = series.best_marks(marks)
    spare = marks[np.setdiff1d(best, best[marks["matched"]])]
    spare = spare[(spare["category"] != OUTDATED) & ~spare["maybe_struck"]]
    lost = final["standing"] == Standing.NO_SYMBOL
    near = _in_range(series, spare, np.vstack([xy[lost], final["drawn_at"][lost]]))
    kept, left_out = spare[near], spare[~near]
    doubts.add("unmatched_symbol", kept["sheet"], kept["xy"], kept["category"])

    _doubt_misfits(marks, verdicts, xy, doubts)
    arrows = shifts(series, verdicts, xy)
    worst = arrows[arrows["shift_mm"] > NOTABLE_SHIFT_MM].sort_values("shift_m", kind="stable")
    worst = worst.drop_duplicates("sheet", keep="last")
    sheets = pd.Index(series.names).get_indexer(worst["sheet"])
    doubts.add(
        "survey_shifted", sheets, shapely.get_coordinates(worst.geometry)[::2], worst["shift_m"].round(1)
    )
    unmatched = _points(series, kept, kept["xy"], markers, method="unmatched")
    return {
        "border_points": pd.concat([surveyed, unmatched], ignore_index=True),
        **doubts.layers(),
        "heatmap": heatmap(
            series,
            unmatched=(kept["xy"], kept["sheet"]),
            undetermined=(xy[lost], final["sheet"][lost]),
            left_out=(left_out["xy"], left_out["sheet"]),
        ),
        "shifts": arrows,
    }


def _doubt_misfits(marks: Marks, verdicts: Verdicts, xy: Floats, doubts: PointReview) -> None:
    """The sheets that have both symbols and survey points, but not in the same places."""
    judged = verdicts[verdicts["standing"] >= Standing.NO_SYMBOL]
    sheets, first, sheet = np.unique(judged["sheet"], return_index=True, return_inverse=True)
    points, found = np.bincount(sheet), np.bincount(sheet, judged["standing"] >= Standing.CORNER)
    possible = np.minimum(points, np.bincount(marks["sheet"], minlength=sheets.max(initial=0) + 1)[sheets])
    bad = (possible >= FEWEST_TO_MISFIT) & (found < LEAST_FIT * possible)
    told = (f"{some:.0f} of {total}" for some, total in zip(found[bad], points[bad], strict=True))
    doubts.add("survey_misfit", sheets[bad], xy[judged["point"][first[bad]]], told)


def _survey_points(
    series: Series, final: Verdicts, survey: Survey, xy: Floats, markers: Markers, doubts: PointReview
) -> GeoDataFrame:
    standing, outdated = final["standing"], final["category"] == OUTDATED
    for reason, some in (
        ("points_too_close", final["crowded"]),
        ("outdated_point", outdated),
        ("undetermined_point", (standing == Standing.NO_SYMBOL) & ~final["crowded"]),
        ("faint_symbol", (standing == Standing.FAINT_SYMBOL) & ~outdated),
        ("faint_corner", (standing == Standing.CORNER) & (final["score"] < SURE)),
        ("marker_or_plug", final["borderline"]),
        ("unsure_colour", final["unsure_ink"]),
        ("maybe_struck", final["maybe_struck"]),
    ):
        doubts.add(reason, final["sheet"][some], xy[some], survey.ids[some])
    methods, reasons = _METHODS[standing], _REASONS[standing]
    methods[final["buffered"] & (standing >= Standing.FAINT_SYMBOL)] = "buffer"
    methods[outdated], reasons[outdated] = None, "outdated"
    final["category"][outdated], final["score"][outdated] = UNDETERMINED, np.nan
    distances = {name: final[name].round(3) for name in ("shift_m", "miss_m")}
    points = _points(
        series, final, xy, markers, method=methods, reason=reasons, survey_id=survey.ids, **distances
    )
    return pd.concat([points, survey.attributes], axis=1)


def _points(
    series: Series, rows: NDArray[np.void], xy: Floats, markers: Markers, **more: Any
) -> GeoDataFrame:
    return make_layer(
        "border_points",
        shapely.points(xy),
        series.crs,
        sheet=series.names[rows["sheet"]],
        category=rows["category"],
        score=rows["score"].round(3),
        size_mm=rows["size_mm"].round(2),
        **name_columns(rows["category"], markers),
        **more,
    )


def _in_range(series: Series, marks: Marks, undetermined: Floats) -> Mask:
    ranges = (
        np.array([Tolerances.at(sheet.scale or np.nan).range_m for sheet in series.sheets]) * series.metres
    )
    apart = KDTree(series.ground.flat(undetermined)).query(series.ground.flat(marks["xy"]))[0]
    near: Mask = apart <= ranges[marks["sheet"]]
    return near
