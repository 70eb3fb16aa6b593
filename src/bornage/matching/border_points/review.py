"""Raises the review items of border points."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from bornage.arrays import Floats, Ints, Mask
from bornage.detection.symbols import OUTDATED
from bornage.ingestion import Sheet
from bornage.layers import Layers
from bornage.matching.border_points.series import Series
from bornage.matching.review import review_layers
from bornage.vectorization import ReviewItem

REASONS = {
    "survey_misfit": (0.98, "Only {} survey points fit this sheet, maybe by chance. Check its georeference."),
    "point_conflict": (0.8, "The sheets disagree on this border point: {}."),
    "points_too_close": (0.7, "Survey point {} is too close to another for the plan to tell them apart."),
    "outdated_point": (0.7, "The symbol at survey point {} is struck out."),
    "survey_shifted": (0.65, "The plan lies up to {} m from the survey. Check its georeference."),
    "unmatched_symbol": (0.6, "This symbol ({}) has no survey point, and an undetermined one lies near."),
    "undetermined_point": (0.5, "The plan shows no symbol and no corner at survey point {}."),
    "maybe_struck": (0.48, "This symbol ({}) may be struck out, and counts only with a survey point."),
    "faint_symbol": (0.45, "The symbol at survey point {} is faint."),
    "stray_symbol": (0.4, "This symbol ({}) lies on no line: either it is none, or a line was missed."),
    "struck_out": (0.38, "This symbol is struck out, and was left out of the border points."),
    "unsure_colour": (0.36, "The colour of this symbol ({}) is unsure."),
    "marker_or_plug": (0.35, "This ring ({}) is between a marker and a plug in size."),
    "faint_corner": (0.3, "Survey point {} has no symbol, and lies on a slight bend or a doubtful line."),
}
"""The priority and the message of each reason for review."""


class PointReview:
    """Collects the review items of border points."""

    def __init__(self, series: Series, of_sheets: Iterable[tuple[Sheet, ReviewItem]]) -> None:
        self._series = series
        self._items = list(of_sheets)

    def add(self, reason: str, sheets: Ints, xy: Floats, subjects: Iterable[Any]) -> None:
        """Add an item for each point. Its subject, such as a survey id, is put into the message."""
        priority, message = REASONS[reason]
        for sheet, place, subject in zip(
            sheets.tolist(), shapely.points(xy), map(str, subjects), strict=True
        ):
            item = ReviewItem(place, reason, message.format(subject), priority, subject)
            self._items.append((self._series.sheets[sheet], item))

    def add_conflicts(self, rows: NDArray[np.void], xy: Floats, best: Ints, drawn: Mask) -> None:
        """Add an item wherever a symbol's category differs from that of the `best` one of its point."""
        rivals = np.flatnonzero(drawn & (rows["category"] != rows["category"][best]))
        sides: dict[int, list[int]] = {}
        for rival, winner in zip(rivals.tolist(), best[rivals].tolist(), strict=True):
            sides.setdefault(winner, [winner]).append(rival)
        shown, names = rows["category"].astype(object), self._series.names[rows["sheet"]]
        shown[shown == OUTDATED] = "struck out"
        told = (", ".join(f"{shown[row]} on {names[row]}" for row in each) for each in sides.values())
        self.add("point_conflict", rows["sheet"][list(sides)], xy[list(sides)], told)

    def layers(self) -> Layers:
        """Return the items added since the last call as a review layer, or no layer if there are none."""
        items, self._items = self._items, []
        return next(review_layers(items), {})
