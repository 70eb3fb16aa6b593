"""Gathers the border points of a job, sheet by sheet."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import shapely

from bornage.arrays import Ints
from bornage.errors import GeoreferenceError
from bornage.ingestion import Sheet
from bornage.inputs.land_cover import LandCover
from bornage.inputs.survey import Survey, within
from bornage.layers import UNDETERMINED, Layers
from bornage.matching.border_points.layers import layers_with_survey, layers_without_survey
from bornage.matching.border_points.marks import Marks, find_marks
from bornage.matching.border_points.review import PointReview
from bornage.matching.border_points.series import MarkStore, Series, sorted_by_sheet
from bornage.matching.border_points.shift import FARTHEST_MM
from bornage.matching.border_points.symbol_sizes import scale_review_items, unseen_symbols
from bornage.matching.border_points.verdicts import VERDICT, Evidence, Verdicts, blank_verdicts, match_survey
from bornage.matching.precision import accuracy_px
from bornage.settings import Settings
from bornage.vectorization import ReviewItem, SheetGraph

FEWEST_UNSEEN = 20
"""Fewer survey points on a sheet may well all have no symbol."""


@dataclass(frozen=True)
class SheetPoints:
    """Holds what one sheet says of the border points, before the others are heard."""

    sheet: Sheet
    marks: Marks
    verdicts: Verdicts
    review: tuple[ReviewItem, ...]
    is_swapped: bool | None
    """Whether the survey lies on the sheet with its axes swapped, if the sheet tells."""


class PointMatcher:
    """Collects the border points of many sheets, and keeps only a few numbers for each in memory."""

    def __init__(self, settings: Settings, survey: Survey | None, land_cover: LandCover | None) -> None:
        self._settings, self._survey, self._land_cover = settings, survey, land_cover
        self._matches: list[SheetPoints] = []
        self._store = MarkStore()
        self._swapped: bool | None = None

    def add(self, sheet: Sheet, graph: SheetGraph, parcel_of_face: Ints, valid: shapely.Geometry) -> None:
        """Take in one sheet. Its graph and its valid area are in map coordinates."""
        marks = find_marks(sheet, graph, parcel_of_face, with_faint=self._survey is not None)
        valid_px = shapely.transform(valid, sheet.from_map)
        verdicts, swapped = np.empty(0, VERDICT), None
        if self._survey:
            if self._matches and not sheet.georeference.is_placed:
                raise GeoreferenceError(
                    "one survey cannot be laid on several scans that have no georeference"
                )
            swapped = self._survey.is_swapped(sheet)
            verdicts = self._verdicts(self._survey, sheet, marks, valid_px, bool(swapped))
            marks = marks[marks["drawn"]]
        marks = marks[marks["sure"] & within(valid_px, marks["px"], accuracy_px(sheet))]
        unseen = unseen_symbols(sheet, graph.symbols, surveyed=len(verdicts) >= FEWEST_UNSEEN)
        review = (*scale_review_items(sheet, graph.symbols), *unseen)
        self.keep(SheetPoints(sheet, marks, verdicts, review, swapped))

    def keep(self, points: SheetPoints) -> None:
        """Take in a sheet that this matcher, or another with the same survey, has examined."""
        if self._survey and points.is_swapped is not None:
            if self._swapped not in (None, points.is_swapped):
                raise self._survey.unclear_axes()
            self._swapped = points.is_swapped
        self._store.add(points.marks)
        self._matches.append(replace(points, marks=points.marks[:0].copy()))

    def kept(self) -> list[SheetPoints]:
        """Return all that was taken in, in that order."""
        marks = self._store.sheets([0] * len(self._matches))
        return [replace(each, marks=own) for each, own in zip(self._matches, marks, strict=True)]

    def parts(self) -> Iterator[Layers]:
        """Yield the border points of all sheets, their review items, the heatmap and the shifts."""
        if not self._matches:
            return
        order = sorted(range(len(self._matches)), key=lambda index: self._matches[index].sheet.name)
        matches, numbers = [self._matches[index] for index in order], np.argsort(order).tolist()
        for number, each in enumerate(matches):
            each.verdicts["sheet"] = number
        series = Series([each.sheet for each in matches])
        review = PointReview(series, [(each.sheet, item) for each in matches for item in each.review])
        if not self._survey:
            for marks in self._store.batches(series, numbers):
                yield from layers_without_survey(series, marks, self._settings.markers, review)
            return
        xy = self._survey.placed(series.crs, swapped=bool(self._swapped))
        verdicts = np.concatenate([each.verdicts for each in matches])
        if not len(verdicts):
            sheets = shapely.total_bounds([sheet.footprint for sheet in series.sheets]).reshape(2, 2)
            here, there = ("({:.7g}, {:.7g})".format(*np.median(each, axis=0)) for each in (xy, sheets))
            raise GeoreferenceError(
                f"the survey {self._survey.name} misses every sheet: it lies around {here} and the sheets "
                f"around {there}; is it in their CRS?"
            )
        marks = sorted_by_sheet(list(self._store.sheets(numbers)))
        yield layers_with_survey(series, marks, verdicts, self._survey, xy, self._settings.markers, review)

    def _verdicts(
        self, survey: Survey, sheet: Sheet, marks: Marks, valid_px: shapely.Geometry, swapped: bool
    ) -> Verdicts:
        """Match the survey points on a sheet to its marks, and flag the marks that were matched."""
        # The shift may bring a point onto the sheet.
        margin_px = FARTHEST_MM / (sheet.pixel_mm or np.inf)
        points, px = survey.near(sheet, swapped=swapped, margin_px=margin_px)
        verdicts, matched = match_survey(sheet, marks, points, px, self._land_cover)
        marks["matched"][matched] = True
        drawn_px, slack_px = sheet.from_map(verdicts["drawn_at"]), accuracy_px(sheet)
        # A point goes by its mark, which may lie just inside the limit while the point lies outside.
        misses_px = np.nan_to_num(verdicts["miss_m"]) / (sheet.pixel_m or np.inf)
        found = verdicts["category"] != UNDETERMINED
        counts = within(valid_px, drawn_px, slack_px)
        beside = np.flatnonzero(found & ~counts)
        counts[beside] = shapely.dwithin(
            valid_px, shapely.points(drawn_px[beside]), slack_px + misses_px[beside]
        )
        verdicts[~counts] = blank_verdicts(points[~counts], Evidence.IN_MARGIN)
        return np.compress((misses_px > 0) & counts | within(sheet.outline, drawn_px, slack_px), verdicts)
