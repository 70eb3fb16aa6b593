"""Scores a result against its truth, sheet by sheet, and formats the figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.arguments import File, Files, paths
from bornage.arrays import Geometries
from bornage.detection.symbols import OUTDATED
from bornage.errors import SettingsError, TableError
from bornage.evaluation import error_map
from bornage.evaluation.confusion import BACKGROUND, format_table
from bornage.evaluation.error_map import SCHEMAS, draw_errors, error_layers, write_errors
from bornage.evaluation.features import SheetFeatures
from bornage.evaluation.numbers import FALSE, RIGHT, listed_area, number_figures, number_verdicts
from bornage.evaluation.pixel_grid import PixelGrid, pixel_grids
from bornage.evaluation.pixels import NONE, LineCounts, compare_lines, shared_pixels
from bornage.evaluation.points import REACH_PX, PointScores, pair_nearest, score_points
from bornage.evaluation.result_layers import CHECKED, sheet_features
from bornage.evaluation.shapes import (
    Panoptic,
    class_figures,
    class_pixels,
    line_figures,
    polygon_figures,
    polygon_matches,
)
from bornage.evaluation.sources import Truth, open_truth
from bornage.inputs.vectors import layer_names, read_features, transformed
from bornage.layers import UNDETERMINED, Layers, make_layer
from bornage.legend import Cover
from bornage.output import check_destination
from bornage.output.atomic import check_free, staged

RESULT_LAYERS = {"faces", "boundaries", "labels", "border_points"}
SECTIONS = ("lines", "classes", "polygons", "panoptic", "numbers", "border_points")
FIGURE_NAMES = {
    "f1": "F1",
    "iou": "IoU",
    "pixel_accuracy": "pixel accuracy",
    "share": "share met at IoU 0.7",
    "mean_iou": "mean IoU",
    "median_hausdorff_px": "median Hausdorff, px",
    "median_hausdorff_m": "median Hausdorff, m",
    "pq": "panoptic quality",
    "sq": "segmentation quality",
    "rq": "recognition quality",
}


@dataclass(frozen=True)
class Evaluation:
    """Holds the figures of a result by section, and its map of errors."""

    sections: Mapping[str, Any]
    errors: Layers
    """The map of errors, in the result's coordinates."""
    boundaries: Geometries
    """The result's boundaries, over which a picture of the errors is drawn."""

    def as_dict(self) -> dict[str, Any]:
        """Return the figures in JSON's types."""
        return {name: _as_json(section) for name, section in self.sections.items()}

    def write_map(self, path: File, *, overwrite: bool = False) -> None:
        """Write the map of errors: as a picture if the name ends in .png, and otherwise as layers."""
        if Path(path).suffix.lower() != ".png":
            write_errors(self.errors, Path(path), overwrite=overwrite)
            return
        with staged(Path(path), [Path(path)], overwrite=overwrite) as draft:
            draw_errors(self.errors, self.boundaries).save(draft)

    def __str__(self) -> str:
        return "\n\n".join(f"## {name}\n\n{_table(name, section)}" for name, section in self.sections.items())


def evaluate(
    result: File | Layers,
    truth: Files,
    *,
    sheet: str | None = None,
) -> Evaluation:
    """Score a result, or one `sheet` of it. Of several truths, the first that can give a figure gives it."""
    layers = result if isinstance(result, dict) else _read(Path(result))
    layers = {name: make_layer(name, [], layers["sheets"].crs) for name in RESULT_LAYERS} | layers
    sheets = layers["sheets"]
    if sheet is not None and (sheets := sheets[sheets["sheet"] == sheet]).empty:
        raise SettingsError(
            f"the result has no sheet {sheet!r}, but such as {layers['sheets']['sheet'].min()!r}"
        )
    sections: dict[str, Any] = {}
    errors: dict[str, Any] = {}
    for path in paths(truth):
        given, totals = open_truth(path), _Totals()
        if given.points:
            totals.add_points(score_points({**layers, "sheets": sheets}, given.points))
        else:
            for grid, content in _truth_by_sheet(
                given, pixel_grids(sheets), path, layers["sheets"].geometry.to_numpy()
            ):
                # On a map the sheets are joined, but in pixels they all lie on one another.
                totals.add(grid, content, sheet_features(layers, grid, own=not grid.georeference.is_placed))
        if not (own := totals.sections()):
            raise TableError(f"nothing in {path} lies on a sheet of the result: check its CRS")
        sections, errors = own | sections, totals.errors | errors
    if not sections:
        raise SettingsError("no truth was given")
    ordered = {name: sections[name] for name in SECTIONS if name in sections}
    return Evaluation(ordered, error_layers(errors, sheets.crs), layers["boundaries"].geometry.to_numpy())


def check_map(path: Path, *, overwrite: bool) -> None:
    """Raise now what `write_map` would raise after the work."""
    if path.suffix.lower() == ".png":
        check_free(path, [path], overwrite=overwrite)
    else:
        check_destination(path, overwrite=overwrite, layers=SCHEMAS)


def _read(result: Path) -> Layers:
    try:
        return {
            name: read_features(result, name) for name in {"sheets", *RESULT_LAYERS & {*layer_names(result)}}
        }
    except TableError as error:
        raise TableError(f"{result} is no GeoPackage of bornage: {error}") from error


def _as_json(value: Any) -> Any:
    if isinstance(value, PointScores):
        return value.as_dict()
    if isinstance(value, dict):
        return {name: _as_json(each) for name, each in value.items()}
    return round(value, 4) if isinstance(value, float) else value


def _table(name: str, section: Any) -> str:
    def shown(value: float | None) -> str:
        return "–" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)

    if isinstance(section, PointScores):
        return str(section)
    if name != "classes":
        return format_table([[FIGURE_NAMES.get(key, key), shown(value)] for key, value in section.items()])
    rows = [[row, *map(shown, figures.values())] for row, figures in section.items()]
    return format_table([["class", *(FIGURE_NAMES[key] for key in section["all"])], *rows])


EDGE_PX = 1
"""A face that reaches no farther over the edge of a scan only touches it."""


def _truth_by_sheet(
    truth: Truth, grids: list[PixelGrid], path: Path, footprints: Geometries
) -> Iterator[tuple[PixelGrid, SheetFeatures]]:
    """Share a truth out among the sheets, so that each of its features counts once."""
    named = [grid for grid in grids if grid.name in truth.sheets]
    if len(grids) > 1 and truth.layers and all(grid.georeference.is_placed for grid in grids):
        layers = {
            name: table if name == CHECKED else _with_sheets(table, grids, keep=bool(named))
            for name, table in truth.layers.items()
        }
        truth = replace(truth, layers=layers)
        grids = [grid for grid in grids if grid.name in truth.sheets]
    elif len(grids) > 1 and not (grids := named):
        raise SettingsError(f"the result has {len(footprints)} sheets: name the one of {path} with --sheet")
    for grid in grids:
        yield grid, _clip_to_scans(truth.on(grid), grid, footprints)


def _with_sheets(table: GeoDataFrame, grids: list[PixelGrid], *, keep: bool) -> GeoDataFrame:
    """Assign each feature to the sheet in which it lies deepest, unless it may `keep` its own."""
    footprints = np.array([grid.footprint for grid in grids])
    shapes = transformed(table.geometry.to_numpy(), table.crs, grids[0].georeference.crs, "the truth")
    spots = shapely.point_on_surface(shapes)
    rows, under = shapely.STRtree(footprints).query(shapes, "intersects")
    depths = shapely.distance(spots[rows], shapely.boundary(footprints)[under])
    depths[~shapely.intersects(footprints[under], spots[rows])] *= -1
    order = np.argsort(-depths, kind="stable")
    rows, first = np.unique(rows[order], return_index=True)
    table = table.iloc[rows]
    names = np.array([grid.name for grid in grids], object)[under[order][first]]
    if keep and "sheet" in table:
        names = np.where(table["sheet"].notna(), table["sheet"].to_numpy(object), names)
    return table.assign(sheet=names)


def _clip_to_scans(truth: SheetFeatures, grid: PixelGrid, footprints: Geometries) -> SheetFeatures:
    """Cut true faces off where the scans end, since no result can have more of them."""
    faces = truth.faces.copy()
    crossing = np.flatnonzero(~shapely.contains(grid.box.buffer(EDGE_PX), faces))
    near = np.unique(shapely.STRtree(footprints).query(grid.to_map(faces[crossing]), "intersects")[1])
    others = grid.from_map(footprints[near]) if grid.georeference.is_placed else ()
    scanned = shapely.union_all([grid.box, *others]).buffer(EDGE_PX)
    faces[crossing] = shapely.buffer(shapely.intersection(faces[crossing], scanned), 0)
    shown = np.ones(len(faces), bool)
    shown[crossing] = ~shapely.is_empty(shapely.buffer(faces[crossing], -EDGE_PX))
    return replace(truth, faces=faces[shown], covers=truth.covers[shown])


class _Totals:
    """Adds up the comparison of one truth with a result, sheet by sheet."""

    def __init__(self) -> None:
        self.errors: dict[str, list[GeoDataFrame]] = defaultdict(list)
        """Parts of the map of errors, by layer."""
        self._lines, self._panoptic = LineCounts(), Panoptic()
        self._classes = np.zeros((len(Cover), len(Cover)), np.int64)
        self._matches: list[pd.DataFrame] = []
        self._numbers: list[pd.DataFrame] = []
        self._points: list[PointScores] = []

    def add(self, grid: PixelGrid, truth: SheetFeatures, found: SheetFeatures) -> None:
        """Compare the true and the found features of one sheet."""

        def on_map(table: GeoDataFrame) -> GeoDataFrame:
            return table.set_geometry(grid.to_map(table.geometry.to_numpy())).assign(sheet=grid.name)

        if len(truth.lines):
            self._lines += compare_lines(truth, found.lines)
            self.errors["line_errors"].append(on_map(error_map.line_errors(truth, found)))
        if len(truth.faces):
            errors = self._add_faces(truth, found.within(truth.area) if truth.cut else found, grid.pixel_m)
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
        return error_map.face_errors(truth, found, matches, shared)

    def add_points(self, scores: PointScores) -> None:
        """Add the scores of some border points."""
        self._points.append(scores)

    def sections(self) -> dict[str, Any]:
        """Return the figures of each section that had truth, and complete the `errors`."""
        sections: dict[str, Any] = {}
        if self._lines.true:
            sections["lines"] = line_figures(self._lines)
        if self._classes.any():
            sections["classes"] = class_figures(self._classes)
        if self._matches:
            sections["polygons"] = polygon_figures(pd.concat(self._matches))
            sections["panoptic"] = self._panoptic.figures()
        if self._numbers:
            verdicts = _deduplicate_false(pd.concat(self._numbers), "verdict", FALSE)
            sections["numbers"] = number_figures(verdicts)
            wrong = verdicts[verdicts["verdict"] != RIGHT]
            self.errors["number_errors"] = [wrong.rename(columns={"verdict": "error"})]
        if self._points:
            pairs = _deduplicate_false(
                pd.concat([each.pairs for each in self._points]), "category", BACKGROUND
            )
            self.errors["point_errors"] = [error_map.point_errors(pairs)]
            sections["border_points"] = PointScores(pairs, sum(each.off_sheets for each in self._points))
        return sections


def _deduplicate_false(table: GeoDataFrame, column: str, false: str) -> GeoDataFrame:
    """Drop false finds that are repeated, or are right, on an overlapping sheet."""
    if not (is_false := (table[column] == false).to_numpy(bool)).any():
        return table
    repeated = table["row"].isin(table["row"][~is_false]) | table["row"].duplicated()
    return table[~(is_false & repeated.to_numpy())]


def _paired_points(truth: SheetFeatures, found: SheetFeatures) -> GeoDataFrame:
    """Pair true and found points. Where the truth is complete, a found one with no partner is false."""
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
