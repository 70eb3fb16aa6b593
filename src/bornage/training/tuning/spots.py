"""Handles the truth of point features, such as numbers and symbols, whose lists may be incomplete."""

import logging
from collections.abc import Iterator

import numpy as np
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Bytes, Floats, Geometries, Mask
from bornage.evaluation.numbers import listed_area
from bornage.tiling import Box
from bornage.training.tuning.samples import Sample
from bornage.training.tuning.task import scene_boxes

log = logging.getLogger(__name__)

MOST_UNLISTED = 0.5
"""With more sure finds than this beside each listed spot, a table is taken for a selection."""
BARE_SHARE = 0.2
"""Scenes that lie anywhere get this weight, relative to those around a true or a false find."""


def complete_area(
    sample: Sample, listed: GeoDataFrame, unlisted: Geometries, reach_px: float
) -> shapely.Geometry:
    """Return the area in which the list is complete. `unlisted` are the old model's other sure finds."""
    area = listed_area(sample.truth, listed, reach_px)
    if sample.truth.area.is_empty and shapely.intersects(area, unlisted).sum() > MOST_UNLISTED * len(listed):
        log.warning("%s shows much that its table lacks: only what is listed is learnt", sample.sheet.source)
        return shapely.Polygon()
    return area


def known_around(sample: Sample, area: shapely.Geometry, sure: Geometries, unsure: Geometries) -> Bytes:
    """Return a mask of the area and the `sure` shapes, without the `unsure` ones."""
    return sample.taught(shapely.union_all([area, *sure]) - shapely.union_all([shapely.Polygon(), *unsure]))


def is_held(sample: Sample, places: Geometries) -> Mask:
    """Return which places lie in the squares that are held back."""
    return np.asarray(shapely.intersects(sample.held_area, places), bool)


def aimed_boxes(known: Bytes, centres: Floats, size_px: int) -> Iterator[tuple[Box, float]]:
    """Yield the boxes of scenes with their weights: one around each centre, and some anywhere."""
    for x, y in centres.astype(int).tolist():
        yield Box(x, y, x, y).grown(size_px // 2), 1.0
    bare = list(scene_boxes(known, size_px, size_px // 4))
    yield from ((box, BARE_SHARE * len(centres) / len(bare)) for box in bare)


def rows_in(table: Floats, box: Box) -> Floats:
    """Return the rows whose x and y, which come first, lie in the box, relative to its corner."""
    rows = table[((table[:, :2] >= box[:2]) & (table[:, :2] < box[2:])).all(axis=1)]
    rows[:, :2] -= box[:2]
    return rows
