"""Runs an object detector over an image, tile by tile, and decodes its output into boxes."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

import cv2
import numpy as np
import shapely
from scipy.special import expit

from bornage.arrays import Bytes, Floats, Ints
from bornage.models.engine import Network
from bornage.objects.boxes import Boxes, fuse_boxes
from bornage.objects.model import OUTPUTS, POINT_PX, ModelOptions
from bornage.objects.options import LEAST_SCORE
from bornage.tiling import Box, Grid

CENTRE_STRIDE = 4
USUAL_REACH_PX = 12
"""An output of 0 stands for this distance from a centre to a side of its box."""
NEAR_PEAK = 0.7
"""Cells with this share of the best score around them give a box too, which steadies the best one's."""
ANCHOR_STRIDES = (8, 16, 32)
ANCHOR_SIZES = tuple(tuple(2 * stride * 2 ** (step / 3) for step in range(3)) for stride in ANCHOR_STRIDES)
ANCHOR_ASPECTS = (0.5, 1.0, 2.0)
WIDEST_LOG = 4.0
"""Keeps the box of a barely trained network finite."""
MOST_PER_PIXEL = 1 / 64
"""Candidates for each pixel. It bounds the work where a barely trained network sees objects everywhere."""


def cell_centres(rows_px: int, columns_px: int, stride: int) -> Floats:
    """Return the x and y of the centre of each output cell, row by row."""
    down, across = np.mgrid[: rows_px // stride, : columns_px // stride]
    return np.asarray((np.column_stack([across.ravel(), down.ravel()]) + 0.5) * stride)


def from_centres(cells: Floats, rows_px: int, columns_px: int) -> Boxes:
    """Decode the small detector's cells into boxes.

    The columns are the logit of a centre, the logs of its distances to the four sides, and a logit for each
    class.
    """
    scores = expit(cells[:, 0])
    around = cv2.dilate(scores.reshape(rows_px // CENTRE_STRIDE, -1), np.ones((3, 3), np.uint8)).ravel()
    chosen = _best(scores * (scores >= NEAR_PEAK * around), rows_px * columns_px)
    centres = np.tile(cell_centres(rows_px, columns_px, CENTRE_STRIDE)[chosen], 2)
    reaches = USUAL_REACH_PX * np.exp(cells[chosen, 1:5].clip(max=WIDEST_LOG)) * (-1, -1, 1, 1)
    return Boxes(centres + reaches, cells[chosen, 5:].argmax(axis=1), scores[chosen])


def anchors(rows_px: int, columns_px: int) -> Floats:
    """Return the x, y, width and height of RetinaNet's anchors, in detectron2's order."""
    levels = []
    for stride, sizes in zip(ANCHOR_STRIDES, ANCHOR_SIZES, strict=True):
        sides = [(size / aspect**0.5, size * aspect**0.5) for size in sizes for aspect in ANCHOR_ASPECTS]
        centres = cell_centres(rows_px, columns_px, stride)
        levels.append(np.hstack([centres.repeat(len(sides), axis=0), np.tile(sides, (len(centres), 1))]))
    return np.vstack(levels)


def from_anchors(cells: Floats, rows_px: int, columns_px: int) -> Boxes:
    """Decode RetinaNet's anchors into boxes.

    The columns are an anchor's offset in its own widths and heights, the logs of its growth, and a logit for
    each class.
    """
    scores = expit(cells[:, 4:].max(axis=1))
    chosen = _best(scores, rows_px * columns_px)
    cells, own = cells[chosen], anchors(rows_px, columns_px)[chosen]
    centres = own[:, :2] + cells[:, :2] * own[:, 2:]
    halves = own[:, 2:] * np.exp(cells[:, 2:4].clip(max=WIDEST_LOG)) / 2
    return Boxes(np.hstack([centres - halves, centres + halves]), cells[:, 4:].argmax(axis=1), scores[chosen])


def _best(scores: Floats, area_px: int) -> Ints:
    chosen = np.flatnonzero(scores >= LEAST_SCORE)
    return chosen[np.argsort(-scores[chosen], kind="stable")[: int(area_px * MOST_PER_PIXEL) + 1]]


DECODERS = {"centres": from_centres, "retinanet": from_anchors}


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
    """Return each object within a picture's outline once. Tiles that miss `wanted` are skipped."""
    if outline.is_empty:
        return Boxes()
    model_options, (*_, right, bottom) = ModelOptions.of(network.card), outline.bounds
    area = outline if wanted is None else wanted
    tiles = Grid(CORE_PX, model_options.halo_px).boxes(math.ceil(right), math.ceil(bottom))
    cores = [
        Box.around(part.bounds) for tile in tiles if (part := area.intersection(shapely.box(*tile))).area
    ]
    boxes = fuse_boxes([Boxes.joined(mapper(partial(_in_tile, read, model_options.halo_px, network), cores))])
    boxes = boxes[boxes.scores >= LEAST_SCORE]
    if model_options.points:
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
    boxes, (left, top, right, bottom) = fuse_boxes(views), core.grown(SLACK_PX)
    return boxes[((boxes.centres >= (left, top)) & (boxes.centres < (right, bottom))).all(axis=1)]
