"""Builds the layers of border points, with the heatmap and the shifts between plan and survey."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame
from numpy.typing import NDArray
from scipy.spatial import KDTree

from bornage.arrays import Floats, Ints, Mask
from bornage.detection import SURE
from bornage.detection.symbols import OUTDATED
from bornage.inputs.survey import Survey
from bornage.layers import UNDETERMINED, Layers, make_layer
from bornage.matching.border_points.categories import name_columns
from bornage.matching.border_points.marks import Marks
from bornage.matching.border_points.review import PointReview
from bornage.matching.border_points.series import Series, best_of_groups
from bornage.matching.border_points.symbol_sizes import Tolerances
from bornage.matching.border_points.verdicts import Evidence, Verdicts, blank_verdicts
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
"""These two arrays give a point's method and its reason, indexed by `Evidence`."""


def layers_without_survey(
    series: Series, marks: Marks, markers: Markers, review: PointReview
) -> Iterator[Layers]:
    """Yield layers with every valid symbol and every corner once, and then the review items."""
    best = series.best_marks(marks)
    review.add_conflicts(marks, marks["xy"], best, marks["drawn"])
    marks = marks[np.unique(best)]
    struck = marks["category"] == OUTDATED
    review.add("struck_out", marks["sheet"][struck], marks["xy"][struck], marks["category"][struck])
    uncertain = marks[marks["maybe_struck"]]
    review.add("maybe_struck", uncertain["sheet"], uncertain["xy"], uncertain["category"])
    marks = marks[~struck & ~marks["maybe_struck"]]
    for reason, some in (
        ("stray_symbol", ~marks["on_line"]),
        ("marker_or_plug", marks["borderline"]),
        ("unsure_colour", marks["unsure_ink"]),
    ):
        review.add(reason, marks["sheet"][some], marks["xy"][some], marks["category"][some])
    for some in np.array_split(marks, len(marks) // POINTS_A_PART + 1):
        methods = np.where(some["drawn"], "symbol", "corner").astype(object)
        yield {"border_points": _points(series, some, some["xy"], markers, method=methods)}
    yield review.layers()


def layers_with_survey(
    series: Series,
    marks: Marks,
    verdicts: Verdicts,
    survey: Survey,
    xy: Floats,
    markers: Markers,
    review: PointReview,
) -> Layers:
    """Return layers with each survey point once, and the symbols near undetermined points."""
    standing = verdicts["standing"]
    struck = (verdicts["category"] == OUTDATED) & (standing == Evidence.SYMBOL)
    precision_rank = series.precision_rank(verdicts["point"], verdicts["sheet"])
    best = best_of_groups(verdicts["point"], struck, standing, precision_rank, verdicts["score"])
    review.add_conflicts(verdicts, xy[verdicts["point"]], best, standing == Evidence.SYMBOL)
    final = blank_verdicts(np.arange(len(xy)), Evidence.OFF_SHEET)
    final["sheet"] = -1
    final[verdicts["point"]] = verdicts[best]
    surveyed = _survey_points(series, final, survey, xy, markers, review)

    best = series.best_marks(marks)
    spare = marks[np.setdiff1d(best, best[marks["matched"]])]
    spare = spare[(spare["category"] != OUTDATED) & ~spare["maybe_struck"]]
    lost = final["standing"] == Evidence.NO_SYMBOL
    near = _in_range(series, spare, np.vstack([xy[lost], final["drawn_at"][lost]]))
    kept, left_out = spare[near], spare[~near]
    review.add("unmatched_symbol", kept["sheet"], kept["xy"], kept["category"])

    _review_misfits(marks, verdicts, xy, review)
    arrows = shifts(series, verdicts, xy)
    worst = arrows[arrows["shift_mm"] > NOTABLE_SHIFT_MM].sort_values("shift_m", kind="stable")
    worst = worst.drop_duplicates("sheet", keep="last")
    sheets = pd.Index(series.names).get_indexer(worst["sheet"])
    review.add(
        "survey_shifted", sheets, shapely.get_coordinates(worst.geometry)[::2], worst["shift_m"].round(1)
    )
    unmatched = _points(series, kept, kept["xy"], markers, method="unmatched")
    return {
        "border_points": pd.concat([surveyed, unmatched], ignore_index=True),
        **review.layers(),
        "heatmap": heatmap(
            series,
            unmatched=(kept["xy"], kept["sheet"]),
            undetermined=(xy[lost], final["sheet"][lost]),
            left_out=(left_out["xy"], left_out["sheet"]),
        ),
        "shifts": arrows,
    }


def _review_misfits(marks: Marks, verdicts: Verdicts, xy: Floats, review: PointReview) -> None:
    """Flag the sheets that have both symbols and survey points, but not in the same places."""
    judged = verdicts[verdicts["standing"] >= Evidence.NO_SYMBOL]
    sheets, first, sheet = np.unique(judged["sheet"], return_index=True, return_inverse=True)
    points, found = np.bincount(sheet), np.bincount(sheet, judged["standing"] >= Evidence.CORNER)
    possible = np.minimum(points, np.bincount(marks["sheet"], minlength=sheets.max(initial=0) + 1)[sheets])
    bad = (possible >= FEWEST_TO_MISFIT) & (found < LEAST_FIT * possible)
    told = (f"{some:.0f} of {total}" for some, total in zip(found[bad], points[bad], strict=True))
    review.add("survey_misfit", sheets[bad], xy[judged["point"][first[bad]]], told)


def _survey_points(
    series: Series, final: Verdicts, survey: Survey, xy: Floats, markers: Markers, review: PointReview
) -> GeoDataFrame:
    standing, outdated = final["standing"], final["category"] == OUTDATED
    for reason, some in (
        ("points_too_close", final["crowded"]),
        ("outdated_point", outdated),
        ("undetermined_point", (standing == Evidence.NO_SYMBOL) & ~final["crowded"]),
        ("faint_symbol", (standing == Evidence.FAINT_SYMBOL) & ~outdated),
        ("faint_corner", (standing == Evidence.CORNER) & (final["score"] < SURE)),
        ("marker_or_plug", final["borderline"]),
        ("unsure_colour", final["unsure_ink"]),
        ("maybe_struck", final["maybe_struck"]),
    ):
        review.add(reason, final["sheet"][some], xy[some], survey.ids[some])
    methods, reasons = _METHODS[standing], _REASONS[standing]
    methods[final["buffered"] & (standing >= Evidence.FAINT_SYMBOL)] = "buffer"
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
    apart = KDTree(series.plane.flat(undetermined)).query(series.plane.flat(marks["xy"]))[0]
    near: Mask = apart <= ranges[marks["sheet"]]
    return near


HEATMAP_CELL_M = 100
ARROW_CELL_MM = 30
"""One arrow is drawn for each square of this side on paper, which keeps long arrows apart."""


def heatmap(series: Series, **counted: tuple[Floats, Ints]) -> GeoDataFrame:
    """Return a grid of squares that counts points. Each field is given as its points' places and sheets."""
    side = float(f"{np.median(series.metres) * HEATMAP_CELL_M:.6g}")
    xy, sheets = (np.concatenate(each) for each in zip(*counted.values(), strict=True))
    kinds = np.repeat(list(counted), [len(each) for _, each in counted.values()])
    cells, cell = np.unique(series.plane.flat(xy) // side @ (1, 1j), return_inverse=True)
    busiest = pd.DataFrame({"cell": cell, "sheet": sheets}).value_counts(sort=False).sort_index()
    squares = shapely.box(cells.real, cells.imag, cells.real + 1, cells.imag + 1)
    return make_layer(
        "heatmap",
        shapely.transform(squares, lambda corners: series.plane.to_map(corners * side)),
        series.crs,
        sheet=[series.names[sheet] for _, sheet in busiest.groupby("cell").idxmax()],
        **{kind: np.bincount(cell[kinds == kind], minlength=len(cells)) for kind in counted},
    )


def shifts(series: Series, verdicts: Verdicts, xy: Floats) -> GeoDataFrame:
    """Return arrows from the survey to the plan, one for each square of paper with matched points."""
    matched = verdicts[np.isfinite(verdicts["miss_m"]) & (verdicts["shift_m"] > 0)]
    tails, sheet = xy[matched["point"]], matched["sheet"]
    scales = np.array([each.scale for each in series.sheets], float)
    cells = series.plane.flat(tails) // (ARROW_CELL_MM / 1000 * scales * series.metres)[sheet, None]
    table = pd.DataFrame(np.column_stack([tails, matched["drawn_at"], matched["shift_m"]]))
    squares = table.groupby([sheet, *cells.T])
    means = squares.mean()
    sheet, shifts_m = means.index.get_level_values(0).to_numpy(int), means[4].to_numpy()
    return make_layer(
        "shifts",
        shapely.linestrings(means.to_numpy()[:, :4].reshape(-1, 2, 2)),
        series.crs,
        sheet=series.names[sheet],
        shift_m=shifts_m.round(3),
        shift_mm=(shifts_m * 1000 / scales[sheet]).round(2),
        points=squares.size(),
    )
