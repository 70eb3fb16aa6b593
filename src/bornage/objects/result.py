"""The layers that the findings of all frames make, and their files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from geopandas import GeoDataFrame, GeoSeries

from bornage.arrays import Geometries
from bornage.batch import sheet_names, to_common_crs
from bornage.errors import ScanError
from bornage.ingestion import Sheet
from bornage.layers import Layers, make_layer
from bornage.matching.review import review_layers
from bornage.objects import schemas
from bornage.objects.boxes import Boxes
from bornage.objects.frames import Placed, merged
from bornage.objects.search import DOUBT, Findings
from bornage.output import check_destination, write_custom
from bornage.output.parts import by_doubt
from bornage.vectorization import ReviewItem


@dataclass(frozen=True)
class Result:
    layers: Layers
    classes: list[str]
    points: bool
    is_classifier: bool
    warnings: list[str]
    failures: list[str]
    """Why each image was left out."""

    @property
    def summary(self) -> list[str]:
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
        """All or nothing. It returns the files to open: one GeoPackage, or one a layer."""
        declared, styles = (
            schemas.declared(points=self.points),
            schemas.styles(self.classes, points=self.points),
        )
        return write_custom(self.layers, path, schemas=declared, styles=styles, overwrite=overwrite)


def check_output(path: Path, *, overwrite: bool) -> None:
    """Raises now what `Result.write` would raise after the long work."""
    check_destination(path, overwrite=overwrite, layers=schemas.declared(points=False))


def merge_findings(findings: Iterable[Findings], failures: Iterable[str] = ()) -> Result:
    """They come from one model with one set of options. `failures` are those of other images of the job."""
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
    placed, first = merged(frames), frames[0]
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
    fields = schemas.declared(points=first.points)[name].fields
    table = GeoDataFrame(columns, geometry=GeoSeries(shapes, crs=first.sheet.georeference.crs))
    return table[[*fields, "geometry"]].astype({field: each.dtype for field, each in fields.items()})


def _objects(placed: Placed, frames: Sequence[Findings]) -> GeoDataFrame:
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


def _review(placed: Placed, frames: Sequence[Findings]) -> GeoDataFrame:
    none = {"review": make_layer("review", [], frames[0].sheet.georeference.crs)}
    review = next(review_layers(_doubts(placed, frames)), none)["review"]
    return review.take(by_doubt(review)).reset_index(drop=True)


def _doubts(placed: Placed, frames: Sequence[Findings]) -> Iterator[tuple[Sheet, ReviewItem]]:
    for each in frames:
        if each.warning:
            yield each.sheet, ReviewItem(each.sheet.footprint.centroid, "resolution", each.warning, 1)
    margins = (placed.scores - frames[0].threshold) / DOUBT
    for row in np.flatnonzero(np.abs(margins) < 1):
        reason, fate = ("weak_object", "kept") if margins[row] >= 0 else ("possible_object", "left out")
        name = frames[0].classes[placed.classes[row]]
        message = (
            f"A possible {name} was {fate} with a score of {placed.scores[row]:.2f}, near the threshold."
        )
        doubt = ReviewItem(placed.shapes[row].centroid, reason, message, 0.9 - 0.5 * abs(margins[row]))
        yield frames[placed.frames[row]].sheet, doubt
