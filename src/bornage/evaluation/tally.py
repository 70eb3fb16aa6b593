"""Adds up what one truth says of a result, sheet by sheet."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.detection.categories import OUTDATED
from bornage.evaluation import mistakes
from bornage.evaluation.confusion import BACKGROUND
from bornage.evaluation.features import SheetFeatures
from bornage.evaluation.numbers import FALSE, RIGHT, listed_area, number_figures, number_verdicts
from bornage.evaluation.pixel_grid import PixelGrid
from bornage.evaluation.pixels import NONE, LineCounts, compare_lines, shared_pixels
from bornage.evaluation.points import REACH_PX, PointScores, pair_nearest
from bornage.evaluation.shapes import (
    Panoptic,
    class_figures,
    class_pixels,
    line_figures,
    polygon_figures,
    polygon_matches,
)
from bornage.layers import UNDETERMINED
from bornage.legend import Cover


class Tally:
    def __init__(self) -> None:
        self.errors: dict[str, list[GeoDataFrame]] = defaultdict(list)
        """Parts of the map of errors, by layer."""
        self._lines, self._panoptic = LineCounts(), Panoptic()
        self._classes = np.zeros((len(Cover), len(Cover)), np.int64)
        self._matches: list[pd.DataFrame] = []
        self._numbers: list[pd.DataFrame] = []
        self._points: list[PointScores] = []

    def add(self, page: PixelGrid, truth: SheetFeatures, found: SheetFeatures) -> None:
        def on_map(table: GeoDataFrame) -> GeoDataFrame:
            return table.set_geometry(page.to_map(table.geometry.to_numpy())).assign(sheet=page.name)

        if len(truth.lines):
            self._lines += compare_lines(truth, found.lines)
            self.errors["line_errors"].append(on_map(mistakes.line_errors(truth, found)))
        if len(truth.faces):
            errors = self._add_faces(truth, found.within(truth.area) if truth.cut else found, page.pixel_m)
            self.errors["face_errors"].append(on_map(errors))
        if truth.numbers["legible"].any():
            read = found.numbers[found.numbers["legible"].to_numpy(bool)]
            verdicts = number_verdicts(truth.numbers, read, listed_area(truth, truth.numbers))
            self._numbers.append(
                on_map(verdicts.assign(row=np.append(read["row"], NONE)[verdicts["found_row"]]))
            )
        if len(truth.points):
            self.add_points(PointScores(on_map(_paired_points(truth, found))))

    def _add_faces(self, truth: SheetFeatures, found: SheetFeatures, pixel_m: float | None) -> GeoDataFrame:
        shared, matches = shared_pixels(truth, found.faces), polygon_matches(truth, found, pixel_m)
        self._classes += class_pixels(shared, truth, found)
        if truth.parted:
            self._panoptic += Panoptic.of(shared, found)
            self._matches.append(matches)
        return mistakes.face_errors(truth, found, matches, shared)

    def add_points(self, scores: PointScores) -> None:
        self._points.append(scores)

    def sections(self) -> dict[str, Any]:
        """Only those for which there was truth. It completes the `errors`."""
        sections: dict[str, Any] = {}
        if self._lines.true:
            sections["lines"] = line_figures(self._lines)
        if self._classes.any():
            sections["classes"] = class_figures(self._classes)
        if self._matches:
            sections["polygons"] = polygon_figures(pd.concat(self._matches))
            sections["panoptic"] = self._panoptic.figures()
        if self._numbers:
            verdicts = _false_once(pd.concat(self._numbers), "verdict", FALSE)
            sections["numbers"] = number_figures(verdicts)
            wrong = verdicts[verdicts["verdict"] != RIGHT]
            self.errors["number_errors"] = [wrong.rename(columns={"verdict": "error"})]
        if self._points:
            pairs = _false_once(pd.concat([each.pairs for each in self._points]), "category", BACKGROUND)
            self.errors["point_errors"] = [mistakes.point_errors(pairs)]
            sections["border_points"] = PointScores(pairs, sum(each.off_sheets for each in self._points))
        return sections


def _false_once(table: GeoDataFrame, column: str, false: str) -> GeoDataFrame:
    """What was found where sheets overlap may have its truth on any of them. `row` tells it from the rest."""
    if not (is_false := (table[column] == false).to_numpy(bool)).any():
        return table
    repeated = table["row"].isin(table["row"][~is_false]) | table["row"].duplicated()
    return table[~(is_false & repeated.to_numpy())]


def _paired_points(truth: SheetFeatures, found: SheetFeatures) -> GeoDataFrame:
    """Where the truth is complete, a found point with no true one is false."""
    true = truth.points[truth.points["category"] != OUTDATED]
    places, given = found.points.geometry.to_numpy(), found.points["category"].to_numpy(object)
    rows, met = pair_nearest(true.geometry.to_numpy(), places, REACH_PX)
    answers = np.full(len(true), UNDETERMINED, object)
    own, partners = found.points["row"].to_numpy(), np.full(len(true), NONE)
    answers[rows], partners[rows] = given[met], own[met]
    allowed = (name.split("|") for name in true["category"])
    names = [answer if answer in each else each[0] for answer, each in zip(answers, allowed, strict=True)]
    false = np.setdiff1d(
        np.flatnonzero(shapely.intersects(truth.area, places) & (given != UNDETERMINED)), met
    )
    fields = {"category": [*names, *[BACKGROUND] * len(false)], "found": [*answers, *given[false]]}
    fields["row"] = [*partners, *own[false]]
    return GeoDataFrame(fields, geometry=[*true.geometry, *places[false]])
