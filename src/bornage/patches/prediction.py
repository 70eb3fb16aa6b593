"""Labels every patch of a sheet."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa
import shapely

from bornage.arrays import Floats, Ints
from bornage.ingestion import Sheet
from bornage.ingestion.decoding import Decoded
from bornage.inputs.years import PUBLISHED, SURVEYED
from bornage.models.engine import Network
from bornage.patches.columns import COLUMNS, GEOMETRY, PICTURE_SHARE, STATISTICS
from bornage.patches.cutting import Cutting, Lattice, describe, open_pixels, with_context
from bornage.patches.ids import patch_id
from bornage.patches.metadata import Metadata, metadata_of
from bornage.patches.model import BATCH, Lens, classify
from bornage.patches.options import PatchOptions
from bornage.tiling import Box

RUN_PIXELS = 2**22
"""Neighbouring patches are read together, up to this size."""
Map: TypeAlias = Callable[..., Iterator[Any]]
"""Python's `map`, or that of a pool of threads."""


def predict_sheet(path: Path, options: PatchOptions, network: Network, each: Map = map) -> pa.Table:
    """A row of `COLUMNS` for each patch that holds any picture."""
    metadata = metadata_of(path, options.metadata)
    sheet = describe(path, metadata, options.crs)
    lattice = Lattice.of(sheet, options.length() or Lens.of(network.card).size)
    with open_pixels(path) as pixels:
        indices, statistics, odds = survey(pixels, lattice, network, each)
    boxes = [lattice.box(index) for index in indices.tolist()]
    values = {
        **_named(sheet, boxes, metadata),
        **dict(zip((*STATISTICS, PICTURE_SHARE), statistics.T.round(5), strict=True)),
        "predicted_label": np.array(network.card.classes)[odds.argmax(axis=1)],
        "pred": odds.argmax(axis=1),
        "conf": odds.max(axis=1).astype(float).round(5),
    }
    return pa.table({name: values[name] for name in COLUMNS}, pa.schema(COLUMNS))


def survey(
    pixels: Decoded, lattice: Lattice, network: Network | None, each: Map = map
) -> tuple[Ints, Floats, Floats]:
    """The patches that hold picture, their statistics, and the network's probabilities if there is one."""
    length = int(np.clip(RUN_PIXELS // (lattice.width_px * lattice.height_px), 1, BATCH))
    runs = [
        range(start, min(start + length, first + lattice.columns))
        for first in range(0, len(lattice), lattice.columns)
        for start in range(first, first + lattice.columns, length)
    ]
    parts = each(partial(_survey_run, pixels, lattice, network), runs)
    indices, statistics, odds = map(np.concatenate, zip(*parts, strict=True))
    return indices, statistics, odds


def _survey_run(
    pixels: Decoded, lattice: Lattice, network: Network | None, run: range
) -> tuple[Ints, Floats, Floats]:
    lens = Lens.of(network.card) if network else None
    wide = [with_context(lattice.whole(index), lens.context if lens else 0) for index in run]
    cutting = Cutting.of(pixels, Box(*wide[0][:2], *wide[-1][2:]))
    statistics = np.array([cutting.statistics(lattice.box(index)) for index in run])
    kept = np.flatnonzero(statistics[:, -1])
    odds: Floats = np.zeros((len(kept), len(network.card.classes) if network else 0), np.float32)
    if network and lens and len(kept):
        odds = classify(network, np.stack([cutting.view(wide[number], lens.view_px) for number in kept]))
    return run.start + kept, statistics[kept], odds


def _named(sheet: Sheet, boxes: list[Box], metadata: Metadata) -> dict[str, Any]:
    """The columns that say which patches these are, and where."""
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
