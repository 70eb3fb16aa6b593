"""Predicts a label for every patch of a series of sheets, and scores the predictions."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import shapely

from bornage.arguments import File, Files, Progress, no_progress, paths
from bornage.arrays import Floats, Ints
from bornage.errors import GeoreferenceError, ScanError, TableError
from bornage.ingestion import Sheet, find_scans
from bornage.ingestion.decoding import Decoded
from bornage.ingestion.pool import tile_pool
from bornage.inputs.sheet_names import name_key
from bornage.inputs.years import PUBLISHED, SURVEYED
from bornage.models.engine import Network
from bornage.patches.cutting import PatchGrid, Window, describe, open_pixels, with_context
from bornage.patches.ids import by_name, parse_id, patch_id
from bornage.patches.labels import classification_scores, label_key, read_labels
from bornage.patches.metadata import Metadata, check_metadata, metadata_of
from bornage.patches.model import BATCH, InputGeometry, classify, open_classifier
from bornage.patches.options import PatchOptions
from bornage.patches.plot import check_plot_destination, write_plot
from bornage.patches.tables import (
    COLUMNS,
    GEOMETRY,
    LABEL,
    PICTURE_SHARE,
    STATISTICS,
    PatchCounts,
    check_patches_destination,
    read_patches,
    write_patches,
)
from bornage.settings import Device
from bornage.tiling import Box

RUN_PIXELS = 2**22
"""Neighbouring patches are read together, up to this size."""
Map: TypeAlias = Callable[..., Iterator[Any]]
"""Python's `map`, or that of a pool of threads."""


def predict_sheet(path: Path, options: PatchOptions, network: Network, each: Map = map) -> pa.Table:
    """Return a row of `COLUMNS` for each patch of a sheet that is not wholly masked."""
    metadata = metadata_of(path, options.metadata)
    sheet = describe(path, metadata, options.crs)
    grid = PatchGrid.of(sheet, options.length() or InputGeometry.of(network.card).size)
    with open_pixels(path) as pixels:
        indices, statistics, probabilities = measure_patches(pixels, grid, network, each)
    boxes = [grid.box(index) for index in indices.tolist()]
    values = {
        **_identity_columns(sheet, boxes, metadata),
        **dict(zip((*STATISTICS, PICTURE_SHARE), statistics.T.round(5), strict=True)),
        "predicted_label": np.array(network.card.classes)[probabilities.argmax(axis=1)],
        "pred": probabilities.argmax(axis=1),
        "conf": probabilities.max(axis=1).astype(float).round(5),
    }
    return pa.table({name: values[name] for name in COLUMNS}, pa.schema(COLUMNS))


def measure_patches(
    pixels: Decoded, grid: PatchGrid, network: Network | None, each: Map = map
) -> tuple[Ints, Floats, Floats]:
    """Return the unmasked patches' indices, statistics and, given a network, class probabilities."""
    length = int(np.clip(RUN_PIXELS // (grid.width_px * grid.height_px), 1, BATCH))
    runs = [
        range(start, min(start + length, first + grid.columns))
        for first in range(0, len(grid), grid.columns)
        for start in range(first, first + grid.columns, length)
    ]
    parts = each(partial(_measure_run, pixels, grid, network), runs)
    indices, statistics, probabilities = map(np.concatenate, zip(*parts, strict=True))
    return indices, statistics, probabilities


def _measure_run(
    pixels: Decoded, grid: PatchGrid, network: Network | None, run: range
) -> tuple[Ints, Floats, Floats]:
    geometry = InputGeometry.of(network.card) if network else None
    wide = [with_context(grid.whole(index), geometry.context if geometry else 0) for index in run]
    window = Window.of(pixels, Box(*wide[0][:2], *wide[-1][2:]))
    statistics = np.array([window.statistics(grid.box(index)) for index in run])
    kept = np.flatnonzero(statistics[:, -1])
    probabilities: Floats = np.zeros((len(kept), len(network.card.classes) if network else 0), np.float32)
    if network and geometry and len(kept):
        probabilities = classify(
            network, np.stack([window.view(wide[number], geometry.view_px) for number in kept])
        )
    return run.start + kept, statistics[kept], probabilities


def _identity_columns(sheet: Sheet, boxes: list[Box], metadata: Metadata) -> dict[str, Any]:
    """Return the columns that say which patches these are, and where."""
    name, place, count = sheet.source.name, sheet.georeference, len(boxes)
    corners = np.array(boxes, float).reshape(-1, 4)[:, [0, 3, 2, 3, 2, 1, 0, 1]].reshape(-1, 2)
    # A billionth of a degree is a tenth of a millimetre.
    rings = place.to_map(corners).reshape(-1, 4, 2).round(9 if place.crs and place.crs.is_geographic else 4)
    bounds = np.hstack([rings.min(axis=1), rings.max(axis=1)]).tolist()
    return {
        "image_id": [patch_id(name, box) for box in boxes],
        "parent_id": [name] * count,
        "shape": [f"({box.height}, {box.width}, 3)" for box in boxes],
        "pixel_bounds": [str(tuple(box)) for box in boxes],
        "coordinates": [str(tuple(each)) if place.is_placed else None for each in bounds],
        "crs": [place.crs.to_string() if place.crs else None] * count,
        "center_x": rings[..., 0].mean(axis=1).round(9),
        "center_y": rings[..., 1].mean(axis=1).round(9),
        SURVEYED: [metadata.surveyed] * count,
        PUBLISHED: [metadata.published] * count,
        GEOMETRY: shapely.to_wkb(shapely.polygons(rings)),
    }


def predict(
    sheets: Files,
    models: File,
    output: File,
    *,
    size: str | None = None,
    crs: str | None = None,
    metadata: File | None = None,
    plot: File | None = None,
    device: Device = "cpu",
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> PatchCounts:
    """Write a label for every patch. A sheet that cannot be read is left out, unless all are."""
    options = PatchOptions(size, crs, Path(metadata) if metadata else None)
    check_patches_destination(Path(output), overwrite=overwrite)
    if plot:
        check_plot_destination(Path(plot), overwrite=overwrite)
    scans = list(by_name(find_scans(paths(sheets))).values())
    if options.metadata:
        check_metadata(options.metadata, scans)
    network = open_classifier(Path(models), device)
    failures: list[Exception] = []

    def tables() -> Iterator[pa.Table]:
        with tile_pool() as pool:
            for number, scan in enumerate(scans):
                progress(scan.name, "predicting", number / len(scans))
                try:
                    yield predict_sheet(scan, options, network, pool.map)
                except (ScanError, GeoreferenceError) as error:
                    failures.append(error)
        if failures and len(failures) == len(scans):
            raise failures[0]

    tally = write_patches(tables(), Path(output), overwrite=overwrite)
    tally.failures += map(str, failures)
    if plot:
        write_plot(output, plot, scans, overwrite=overwrite)
    return tally


def evaluate(patches: File, labels: Files) -> dict[str, float]:
    """Return F1, precision and recall of predictions over the labelled patches, which must all be there."""
    truth = {(Path(sheet).stem, box): label for (sheet, box), label in read_labels(paths(labels)).items()}
    spellings = {label_key(label): label for label in truth.values()}
    found = {}
    for table in read_patches(Path(patches), ["image_id"]):
        for name, label in zip(table["image_id"].to_pylist(), table[LABEL].to_pylist(), strict=True):
            parsed = parse_id(name or "")
            if parsed and (patch := (Path(name_key(parsed[0])).stem, parsed[1])) in truth:
                found[patch] = spellings.get(label_key(label), label)
    if missing := truth.keys() - found.keys():
        sheet, box = min(missing)
        raise TableError(
            f"{patches} lacks {len(missing)} of the {len(truth)} labelled patches, such as {tuple(box)} of "
            f"{sheet}: predict every labelled sheet, at the size of the labels and with none of them masked"
        )
    return classification_scores(list(truth.values()), [found[patch] for patch in truth])
