"""Matches the survey points on one sheet to its marks."""

from enum import IntEnum
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bornage.arrays import Floats, Ints
from bornage.detection.symbols import OUTDATED
from bornage.ingestion import Sheet
from bornage.inputs.land_cover import LandCover
from bornage.layers import UNDETERMINED
from bornage.matching.border_points.marks import NON_MATERIALISED, Marks
from bornage.matching.border_points.pairing import best_pairs, pairs_within
from bornage.matching.border_points.shift import SCATTER_MM, estimate_shift
from bornage.matching.border_points.symbol_sizes import Tolerances

TOO_CLOSE_MM = 0.9
"""Two points that are closer would lie under one symbol, and cannot be told apart."""
BARE_REACH_MM = 2.0
"""Dots and corners have next to no size, yet in Fribourg their survey points lie up to this far off."""
FAINT_BARE_REACH_MM = 1.5
CORNER_VOTE = 0.7
"""A corner says less of the shift than a symbol, since tracing also makes false ones."""
LAND_COVER_SCORE = 0.6
SAME_PX = 1e-3


class Evidence(IntEnum):
    """Ranks what a sheet shows at a survey point. Of two sheets, the one with the higher value counts."""

    OFF_SHEET = 0
    IN_MARGIN = 1
    NO_SYMBOL = 2
    LAND_COVER = 3
    CORNER = 4
    FAINT_SYMBOL = 5
    SYMBOL = 6


VERDICT = np.dtype(
    [
        ("point", int),
        ("sheet", int),
        ("standing", np.int8),
        ("category", f"U{len(UNDETERMINED)}"),
        ("score", float),
        ("size_mm", float),
        ("shift_m", float),
        ("miss_m", float),  # from the mark, once the shift is taken out
        ("drawn_at", float, 2),  # the point and its shift, on the map
        ("buffered", bool),
        ("borderline", bool),
        ("maybe_struck", bool),
        ("unsure_ink", bool),
        ("crowded", bool),
    ]
)
Verdicts: TypeAlias = NDArray[np.void]


def blank_verdicts(points: Ints, standing: Evidence) -> Verdicts:
    """Return undetermined verdicts for some survey points."""
    verdicts = np.zeros(len(points), VERDICT)
    verdicts["point"], verdicts["standing"], verdicts["category"] = points, standing, UNDETERMINED
    for name in ("score", "size_mm", "shift_m", "miss_m"):
        verdicts[name] = np.nan
    return verdicts


def match_survey(
    sheet: Sheet, marks: Marks, points: Ints, px: Floats, land_cover: LandCover | None
) -> tuple[Verdicts, Ints]:
    """Return the verdict on each survey point, and the indices of the marks that were matched."""
    assert sheet.scale and sheet.pixel_m and sheet.pixel_mm  # the survey has checked them
    pixel_m, pixel_mm = sheet.pixel_m, sheet.pixel_mm
    voting = marks[marks["sure"] & (marks["category"] != OUTDATED)]
    weights = np.where(voting["drawn"], 1, CORNER_VOTE)
    shift_px = estimate_shift(px * pixel_mm, voting["px"] * pixel_mm, weights) / pixel_mm
    # A detector that classifies the survey's points puts its symbols exactly on them.
    shift_px[pairs_within(px, marks["px"][marks["drawn"]], SAME_PX)[0]] = 0

    verdicts = blank_verdicts(points, Evidence.NO_SYMBOL)
    verdicts["drawn_at"], verdicts["shift_m"] = sheet.to_map(px + shift_px), np.hypot(*shift_px.T) * pixel_m
    verdicts["crowded"] = np.bincount(pairs_within(px, px, TOO_CLOSE_MM / pixel_mm)[0]) > 1
    buffer_px = Tolerances.at(sheet.scale).buffer_m / pixel_m
    point, mark, misses_px = _pairs(px + shift_px, marks, buffer_px, pixel_mm)
    found = marks[mark]
    for name in ("category", "score", "size_mm", "borderline", "maybe_struck", "unsure_ink"):
        verdicts[name][point] = found[name]
    verdicts["miss_m"][point] = misses_px * pixel_m
    verdicts["buffered"][point] = misses_px > found["radius_px"]
    verdicts["standing"][point] = np.select(
        [~found["drawn"], found["sure"]], [Evidence.CORNER, Evidence.SYMBOL], Evidence.FAINT_SYMBOL
    )
    if land_cover:
        left = np.flatnonzero(verdicts["standing"] == Evidence.NO_SYMBOL)
        left = left[land_cover.holds(sheet, px[left])]
        verdicts["standing"][left], verdicts["category"][left] = Evidence.LAND_COVER, NON_MATERIALISED
        verdicts["score"][left] = LAND_COVER_SCORE
    return verdicts, mark


def _pairs(px: Floats, marks: Marks, buffer_px: float, pixel_mm: float) -> tuple[Ints, Ints, Floats]:
    """Pair points and marks one to one, and return their indices and distances.

    A sure, valid symbol that holds a point comes before any that reaches it by the buffer. Among equals, the
    least distance over confidence wins. Both rules are the paper's, but all points are weighed at once.
    """
    reaches_px = marks["radius_px"] + buffer_px * (marks["sure"] | marks["on_line"])
    bare = marks["category"] == NON_MATERIALISED
    reaches_px[bare] = np.where(marks["sure"][bare], BARE_REACH_MM, FAINT_BARE_REACH_MM) / pixel_mm
    point, mark, apart_px = pairs_within(px, marks["px"], reaches_px.max(initial=0))
    point, mark, apart_px = (each[apart_px <= reaches_px[mark]] for each in (point, mark, apart_px))
    held = (apart_px <= marks["radius_px"][mark]) & (marks["sure"] & (marks["category"] != OUTDATED))[mark]
    costs = apart_px * pixel_mm / SCATTER_MM / marks["score"][mark]
    chosen = best_pairs(point, mark, held + 1 / (1 + costs**2))
    return point[chosen], mark[chosen], apart_px[chosen]
