"""Limit lines: those found on generated sheets, and those seen in real pictures that have none."""

from pathlib import Path

import numpy as np
import shapely
from PIL import Image

from bornage.evaluation import match_faces
from bornage.generator import generate_plan
from bornage.generator.series import generate_series
from bornage.pipeline.tracer import Tracer
from bornage.settings import Settings
from bornage.tiling import Grid
from bornage.vectorization import SheetGraph

SERIES_SEEDS = range(1000, 1004)
PLAN_SEEDS = range(1000, 1040)
PICTURES = (
    *("plans/*/scan.*", "looks/*.*", "patches/mounds/*.tif", "aerial/*/*.tif"),
    *("formats/dufour-*/*.tif", "formats/hamburg-*/*.tif", "formats/jacoubet-*/*.jpg", "formats/png-*/*.png"),
)
SCRAP_PX = 8
"""A piece with no room for a circle of this radius is not told from the ribbon that cuts it off."""


def in_review(graph: SheetGraph) -> bool:
    return any(item.reason == "doubtful_limit" for item in graph.review_items)


def along(area: shapely.Geometry, faces: np.ndarray, scrap: float) -> np.ndarray:
    """What an area holds of the faces on its outline."""
    pieces = shapely.intersection(faces[shapely.dwithin(faces, area.boundary, scrap)], area)
    return pieces[shapely.area(shapely.buffer(pieces, -scrap)) > 0]


def series(tracer: Tracer, scratch: Path) -> None:
    ious, reviewed, sheets, faces = [], 0, 0, np.zeros(2, int)
    for seed in SERIES_SEEDS:
        truth = generate_series(seed, scratch / str(seed))
        for scan, area in zip(truth.scans, truth.areas.geometry, strict=True):
            sheet, graph = tracer.trace(scan, scan.stem, None)
            sheets, reviewed = sheets + 1, reviewed + in_review(graph)
            if graph.limit:
                ious.append((area & graph.limit).area / (area | graph.limit).area)
                scrap = SCRAP_PX * sheet.pixel_m
                true = along(area, truth.faces.geometry.to_numpy(), scrap)
                faces += len(match_faces(true, along(graph.limit, graph.faces, scrap)).true), len(true)
    print(f"limits found on the sheets of series: {len(ious)} of {sheets}; {reviewed} more in review")
    print(f"IoU of their valid areas, as georeferenced: median {np.median(ious):.3f}, least {min(ious):.3f}")
    print(f"faces along them met at IoU 0.7: {faces[0]} of {faces[1]}", flush=True)


def plans(tracer: Tracer, scratch: Path) -> None:
    """Single plans have ribbons around the map and along boundaries, and nothing to cut away."""
    found, lost, faces = 0, 0, 0
    for seed in PLAN_SEEDS:
        plan = generate_plan(seed, 1200, 1000, whole_sheet=seed % 2 == 0)
        Image.fromarray(plan.rgb).save(scratch / "plan.png", compress_level=1)
        sheet, graph = tracer.trace(scratch / "plan.png", "plan", None)
        if graph.limit:
            true = shapely.transform(plan.faces, sheet.georeference.to_map)
            kept = shapely.area(shapely.intersection(true, graph.limit)) > shapely.area(true) / 2
            found, lost, faces = found + 1, lost + (~kept).sum(), faces + len(true)
    print(f"single plans cut to a ribbon: {found} of {len(PLAN_SEEDS)}, losing {lost} of their {faces} faces")


def pictures(tracer: Tracer, shared: Path) -> None:
    paths = [path for pattern in PICTURES for path in sorted(shared.glob(pattern))]
    cut, reviewed = [], []
    for path in paths:
        _, graph = tracer.trace(path, path.stem, None)
        cut += [str(path.relative_to(shared))] * (graph.limit is not None)
        reviewed += [str(path.relative_to(shared))] * in_review(graph)
    print(f"real pictures cut to a limit (target 0): {len(cut)} of {len(paths)}", *cut)
    print(f"real pictures with a doubtful limit in review: {len(reviewed)}", *reviewed)


def main(shared: Path, scratch: Path) -> None:
    tracer = Tracer(Settings(), Grid(), lambda *_: None, None)
    series(tracer, scratch)
    plans(tracer, scratch)
    pictures(Tracer(Settings(crs="none"), Grid(), lambda *_: None, None), shared)
