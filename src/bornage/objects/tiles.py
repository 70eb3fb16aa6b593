"""Decides for each tile of an image whether it shows an object."""

from itertools import pairwise

import cv2
import numpy as np
import shapely
from scipy.special import expit

from bornage.arrays import Floats
from bornage.ingestion import Sheet
from bornage.models.engine import Network
from bornage.objects.boxes import Boxes, areas, intersection_areas
from bornage.objects.inference import Read, cell_centres
from bornage.objects.model import OUTPUTS
from bornage.tiling import ALIGNMENT_PX, Box

DETECTOR_VERDICT = 0.2
"""The paper's: a tile shows an object if a box on it scores more."""
CLASSIFIER_VERDICT = 0.5
SHOWN_SHARE = 0.25
"""A tile shows a box if they overlap by this share of the smaller, so a box cut in four still counts."""
NO_CLASS = -1


def cut_tiles(sheet: Sheet, tile_px: float) -> Floats:
    """Return the bounds of equal tiles of about `tile_px` that cover the picture, without its collar."""
    across, down = (
        np.linspace(0, side, max(round(side / tile_px), 1) + 1) for side in (sheet.width_px, sheet.height_px)
    )
    tiles = np.array([(x0, y0, x1, y1) for y0, y1 in pairwise(down) for x0, x1 in pairwise(across)])
    shapes = shapely.box(*tiles.T)
    return np.asarray(
        tiles[shapely.intersects(sheet.outline, shapes) & ~shapely.touches(sheet.outline, shapes)]
    )


def score_tiles(tiles: Floats, boxes: Boxes) -> Boxes:
    """Give each tile the score and the class of the best box that it shows."""
    boxes = boxes[np.argsort(-boxes.scores, kind="stable")]
    tile, box = shapely.STRtree(boxes.shapes).query(shapely.box(*tiles.T))
    smaller = np.minimum(areas(tiles[tile]), areas(boxes.bounds[box]))
    shown = intersection_areas(tiles[tile], boxes.bounds[box]) >= SHOWN_SHARE * smaller
    best = np.full(len(tiles), len(boxes))
    np.minimum.at(best, tile[shown], box[shown])
    return Boxes(tiles, np.append(boxes.classes, NO_CLASS)[best], np.append(boxes.scores, 0)[best])


def classify_tiles(
    read: Read, tiles: Floats, network: Network, wanted: list[int]
) -> tuple[Boxes, list[Boxes]]:
    """Return the tiles with the best of the `wanted` classes, and the class activation map of each.

    A tile's logit is the mean of its cells'. So a cell's logit is exactly what it did for the verdict.
    """
    classes, scores, maps = [], [], []
    for tile in tiles:
        sides_px = tile[2:] - tile[:2]
        width, height = map(input_side_px, sides_px)
        rgb = cv2.resize(read(Box(*np.rint(tile).astype(int).tolist())), (width, height))
        (cells,) = network(rgb[None])[OUTPUTS[0]]
        classes.append(best := wanted[cells[:, wanted].mean(axis=0).argmax()])
        scores.append(expit(cells[:, best].mean()))
        corners = (
            cell_centres(height, width, ALIGNMENT_PX)[:, None] + np.array([[-1], [1]]) * ALIGNMENT_PX / 2
        )
        bounds = (corners * sides_px / (width, height) + tile[:2]).reshape(-1, 4)
        maps.append(Boxes(bounds, np.full(len(cells), best), cells[:, best].astype(float)))
    return Boxes(tiles, np.array(classes, int), np.array(scores, float)), maps


def input_side_px(side_px: float) -> int:
    """Round a tile's side to whole cells. A margin instead would show the neighbours' objects."""
    return max(round(side_px / ALIGNMENT_PX), 1) * ALIGNMENT_PX
