"""Runs a detector over an image, tile by tile."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import numpy as np
import shapely

from bornage.arrays import Bytes
from bornage.models.engine import Network
from bornage.objects.boxes import Boxes, fused
from bornage.objects.decoding import DECODERS
from bornage.objects.model import OUTPUTS, POINT_PX, Usage
from bornage.objects.options import LEAST_SCORE
from bornage.tiling import Box, Grid

Read: TypeAlias = Callable[[Box], Bytes]
Mapper: TypeAlias = Callable[[Callable[[Box], Boxes], Iterable[Box]], Iterable[Boxes]]
"""`map`, or that of a pool of threads."""

CORE_PX = 768
SLACK_PX = 12
"""Two tiles put the centre of one object less than this apart, so each keeps that much beyond its core."""
MIRRORS = ((1, 1), (-1, -1), (-1, 1), (1, -1))
"""The steps across and down of each view. A sighting that only one of them has is seldom an object."""


def find_objects(
    read: Read,
    outline: shapely.Geometry,
    network: Network,
    wanted: shapely.Geometry | None = None,
    mapper: Mapper = map,
) -> Boxes:
    """The objects within the outline of a picture, each once. Tiles that miss `wanted` are passed over."""
    if outline.is_empty:
        return Boxes()
    usage, (*_, right, bottom) = Usage.of(network.card), outline.bounds
    area = outline if wanted is None else wanted
    tiles = Grid(CORE_PX, usage.halo_px).boxes(math.ceil(right), math.ceil(bottom))
    cores = [
        Box.around(part.bounds) for tile in tiles if (part := area.intersection(shapely.box(*tile))).area
    ]
    boxes = fused([Boxes.joined(mapper(partial(_in_tile, read, usage.halo_px, network), cores))])
    boxes = boxes[boxes.scores >= LEAST_SCORE]
    if usage.points:
        boxes = boxes[shapely.dwithin(outline, shapely.points(boxes.centres), 1)]
        return replace(boxes, bounds=np.tile(boxes.centres, 2) + np.repeat([-1, 1], 2) * POINT_PX / 2)
    shown = shapely.intersection(boxes.shapes, outline)
    return replace(boxes, bounds=shapely.bounds(shown))[shapely.area(shown) > shapely.area(boxes.shapes) / 3]


def _in_tile(read: Read, halo_px: int, network: Network, core: Box) -> Boxes:
    window = core.grown(halo_px)
    rgb, middle = read(window), np.array([window.width, window.height]) / 2
    views = []
    for steps in MIRRORS:
        (cells,) = network(np.ascontiguousarray(rgb[None, :: steps[1], :: steps[0]]))[OUTPUTS[0]]
        boxes = DECODERS[network.card.method](cells, window.height, window.width)
        corners = (boxes.bounds.reshape(-1, 2, 2) - middle) * steps + middle + window[:2]
        views.append(replace(boxes, bounds=np.sort(corners, axis=1).reshape(-1, 4)))
    boxes, (left, top, right, bottom) = fused(views), core.grown(SLACK_PX)
    return boxes[((boxes.centres >= (left, top)) & (boxes.centres < (right, bottom))).all(axis=1)]
