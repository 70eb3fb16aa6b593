"""Declares, styles and fills the layers that `objects detect` writes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries

from bornage.arrays import Geometries
from bornage.batch import sheet_names, to_common_crs
from bornage.errors import ScanError
from bornage.ingestion import Sheet
from bornage.layers import SCHEMAS, Field, Layers, Schema, make_layer
from bornage.layers.quality import by_doubt
from bornage.layers.schema import REAL, TEXT
from bornage.matching.review import review_layers
from bornage.objects.boxes import Boxes
from bornage.objects.frames import MapObjects, merge_frames
from bornage.objects.search import REVIEW_MARGIN, Findings
from bornage.output import check_destination, palette, write_custom
from bornage.output.styles import STYLES, Style, dot, outline, wash
from bornage.vectorization import ReviewItem

CLASS_COLOURS = ("#ff1f4b", "#00d5ff", "#ffe100", "#c04bff", "#ff8a00", "#2bff88")
"""Brighter than anything on the ground."""
VERDICT_COLOURS = {"present": "#ff8a00", "absent": palette.SHEET_COLOUR}
ACTIVATION_STEPS = (0.0, 0.25, 0.5, 0.75)


def layer_schemas(*, points: bool) -> dict[str, Schema]:
    """Return the schema of each layer of a result, for a model of points or of boxes."""
    named = {"sheet": TEXT, "class": TEXT}
    return {
        "objects": Schema("Point" if points else "Polygon", {**named, "score": REAL, "model": TEXT}),
        "tiles": Schema(
            "Polygon",
            {**named, "verdict": Field("string", tuple(VERDICT_COLOURS)), "score": REAL, "model": TEXT},
        ),
        "activation": Schema("Polygon", {**named, "activation": REAL}),
        "review": SCHEMAS["review"],
    }


def layer_styles(classes: Sequence[str], *, points: bool) -> dict[str, Style]:
    """Return the QGIS style of each layer of a result."""
    steps = " ".join(f"WHEN activation >= {step} THEN 'from {step}'" for step in reversed(ACTIVATION_STEPS))
    heat = dict(
        zip((f"from {step}" for step in ACTIVATION_STEPS), palette.HEAT_COLOURS.values(), strict=True)
    )
    return {
        "objects": Style(
            dot(diameter_mm=2.4) if points else outline(width_mm=0.5),
            coloured_by="class",
            colours=dict(zip(classes, cycle(CLASS_COLOURS))),
            named_by="class",
        ),
        "tiles": Style(outline(width_mm=0.3, dashes="dash"), coloured_by="verdict", colours=VERDICT_COLOURS),
        "activation": Style(wash, coloured_by=f"CASE {steps} END", colours=heat, named_by="activation"),
        "review": STYLES["review"],
    }


@dataclass(frozen=True)
class Result:
    """Holds the layers that `objects detect` made, with its warnings and the images that failed."""

    layers: Layers
    classes: list[str]
    points: bool
    is_classifier: bool
    warnings: list[str]
    failures: list[str]
    """Why each image was left out."""

    @property
    def summary(self) -> list[str]:
        """The lines that tell the user what was found."""
        objects, tiles, review = (self.layers[name] for name in ("objects", "tiles", "review"))
        images, counts = tiles["sheet"].nunique(), objects["class"].value_counts()
        by_class = ", ".join(f"{name} {counts.get(name, 0)}" for name in self.classes)
        found = (
            "a classifier gives verdicts only"
            if self.is_classifier
            else f"objects: {len(objects)} ({by_class})"
        )
        return [
            f"Images: {images}, {found}, to review: {len(review)}",
            f"Tiles that show an object: {(tiles['verdict'] == 'present').sum()} of {len(tiles)}",
        ]

    def write(self, path: Path, *, overwrite: bool = False) -> list[Path]:
        """Write the layers atomically, and return the files to open: one GeoPackage, or one a layer."""
        declared = layer_schemas(points=self.points)
        styles = layer_styles(self.classes, points=self.points)
        return write_custom(self.layers, path, schemas=declared, styles=styles, overwrite=overwrite)


def check_output(path: Path, *, overwrite: bool) -> None:
    """Raise now what `Result.write` would raise after the long work."""
    check_destination(path, overwrite=overwrite, layers=layer_schemas(points=False))


def merge_findings(findings: Iterable[Findings], failures: Iterable[str] = ()) -> Result:
    """Merge the findings of one model on several images. `failures` are those of the job's other images."""
    given, failed = sorted(findings, key=lambda each: each.sheet.source), list(failures)
    if not given:
        raise ScanError(
            failed[0] if len(failed) == 1 else f"all {len(failed)} images failed: {'; '.join(failed[:1])}"
        )
    names, frames = sheet_names([each.sheet.source for each in given]), []
    for each, name, sheet in zip(given, names, to_common_crs([each.sheet for each in given]), strict=True):
        if isinstance(sheet, Sheet):
            frames.append(replace(each, sheet=replace(sheet, name=name)))
        else:
            failed.append(str(sheet))
    placed, first = merge_frames(frames), frames[0]
    layers = {
        "objects": _objects(placed, frames),
        "tiles": _tiles(frames),
        "activation": _activation(frames),
        "review": _review(placed, frames),
    }
    warnings = [f"{each.sheet.name}: {each.warning}" for each in frames if each.warning]
    return Result(layers, first.classes, first.points, first.is_classifier, warnings, failed)


def _layer(
    name: str, frames: Sequence[Findings], shapes: Geometries, owners: Any, classes: Any, **columns: Any
) -> GeoDataFrame:
    """`owners` and `classes` are indices. A class of −1 is none."""
    first = frames[0]
    columns["class"] = np.array([*first.classes, None], object)[classes]
    columns["sheet"] = np.array([each.sheet.name for each in frames], object)[owners]
    fields = layer_schemas(points=first.points)[name].fields
    table = GeoDataFrame(columns, geometry=GeoSeries(shapes, crs=first.sheet.georeference.crs))
    return table[[*fields, "geometry"]].astype({field: each.dtype for field, each in fields.items()})


def _objects(placed: MapObjects, frames: Sequence[Findings]) -> GeoDataFrame:
    sure = placed.scores >= frames[0].threshold
    rows = placed.shapes[sure], placed.frames[sure], placed.classes[sure]
    return _layer("objects", frames, *rows, score=placed.scores[sure].round(3), model=frames[0].model)


def _on_map(frames: Sequence[Findings], parts: Sequence[Boxes]) -> tuple[Geometries, Any, Boxes]:
    shapes = [
        shapely.transform(part.shapes, each.sheet.to_map) for each, part in zip(frames, parts, strict=True)
    ]
    owners = np.repeat(np.arange(len(parts)), list(map(len, parts)))
    return shapely.orient_polygons(np.concatenate(shapes)), owners, Boxes.joined(parts)


def _tiles(frames: Sequence[Findings]) -> GeoDataFrame:
    shapes, owners, tiles = _on_map(frames, [each.tiles for each in frames])
    present = tiles.scores > frames[0].verdict
    verdicts, classes = np.where(present, "present", "absent"), np.where(present, tiles.classes, -1)
    return _layer(
        "tiles",
        frames,
        shapes,
        owners,
        classes,
        verdict=verdicts,
        score=tiles.scores.round(3),
        model=frames[0].model,
    )


def _activation(frames: Sequence[Findings]) -> GeoDataFrame:
    shapes, owners, cells = _on_map(frames, [each.activation for each in frames])
    return _layer("activation", frames, shapes, owners, cells.classes, activation=cells.scores.round(3))


def _review(placed: MapObjects, frames: Sequence[Findings]) -> GeoDataFrame:
    none = {"review": make_layer("review", [], frames[0].sheet.georeference.crs)}
    review = next(review_layers(_review_items(placed, frames)), none)["review"]
    return review.take(by_doubt(review)).reset_index(drop=True)


def _review_items(placed: MapObjects, frames: Sequence[Findings]) -> Iterator[tuple[Sheet, ReviewItem]]:
    for each in frames:
        if each.warning:
            yield each.sheet, ReviewItem(each.sheet.footprint.centroid, "resolution", each.warning, 1)
    margins = (placed.scores - frames[0].threshold) / REVIEW_MARGIN
    for row in np.flatnonzero(np.abs(margins) < 1):
        reason, fate = ("weak_object", "kept") if margins[row] >= 0 else ("possible_object", "left out")
        name = frames[0].classes[placed.classes[row]]
        message = (
            f"A possible {name} was {fate} with a score of {placed.scores[row]:.2f}, near the threshold."
        )
        item = ReviewItem(placed.shapes[row].centroid, reason, message, 0.9 - 0.5 * abs(margins[row]))
        yield frames[placed.frames[row]].sheet, item
