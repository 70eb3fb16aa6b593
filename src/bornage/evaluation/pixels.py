"""Compares true and found features pixel by pixel, one window at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
import pandas as pd
import shapely
from affine import Affine
from rasterio.features import rasterize

from bornage.arrays import Geometries, Ints
from bornage.evaluation.features import SheetFeatures
from bornage.tiling import Box

WINDOW_PX = 2048
LINE_REACH_PX = 3
"""A line this near to another is the same line."""
NONE = -1
_STEPS = np.arange(-LINE_REACH_PX, LINE_REACH_PX + 1)
_DISC = (np.hypot(*np.meshgrid(_STEPS, _STEPS)) <= LINE_REACH_PX).astype(np.uint8)


@dataclass(frozen=True)
class LineCounts:
    """Counts the true, found and matching line pixels. For their IoU, lines are drawn 3 px wide."""

    true: int = 0
    true_met: int = 0
    found: int = 0
    found_met: int = 0
    both: int = 0
    either: int = 0

    def __add__(self, other: "LineCounts") -> "LineCounts":
        return LineCounts(*(value + getattr(other, name) for name, value in vars(self).items()))


def windows(area: shapely.Geometry, size_px: int = WINDOW_PX) -> Iterator[Box]:
    """Yield square boxes that together cover an area."""
    if area.is_empty:
        return
    left, top = np.floor(area.bounds[:2]).astype(int).tolist()
    right, bottom = np.ceil(area.bounds[2:]).astype(int).tolist()
    for box in Box(left, top, right, bottom).blocks(size_px, size_px):
        if area.intersects(shapely.box(*box)):
            yield box


def rasterized(shapes: Geometries, box: Box) -> Ints:
    """Return for each pixel of the box the index of the shape that holds its centre, or `NONE`."""
    near = np.sort(shapely.STRtree(shapes).query(shapely.box(*box)))
    parts = shapely.intersection(shapes[near], shapely.box(*box.grown(2)))
    solid = shapely.get_dimensions(parts) == shapely.get_dimensions(shapes[near])
    pairs = [pair for pair in zip(parts[solid], near[solid].tolist(), strict=True) if not pair[0].is_empty]
    picture = np.full((box.height, box.width), NONE, np.int32)
    if pairs:
        rasterize(pairs, out=picture, transform=Affine.translation(box.left, box.top))
    return picture


def shared_pixels(truth: SheetFeatures, found: Geometries) -> pd.DataFrame:
    """Count the `pixels` that each `true` face shares with each `found` one, or with `NONE`."""
    parts, stride = [pd.Series([], np.empty(0, np.int64), int)], len(found) + 1
    for box in windows(truth.area):
        true, given = rasterized(truth.faces, box), rasterized(found, box)
        judged = true != NONE
        keys, counts = np.unique(
            true[judged].astype(np.int64) * stride + given[judged] + 1, return_counts=True
        )
        parts.append(pd.Series(counts, keys))
    pixels = pd.concat(parts).groupby(level=0).sum()
    true, given = np.divmod(pixels.index.to_numpy(), stride)
    return pd.DataFrame({"true": true, "found": given - 1, "pixels": pixels.to_numpy()})


def compare_lines(truth: SheetFeatures, found: Geometries) -> LineCounts:
    """Count the true and found line pixels that lie within `LINE_REACH_PX` of each other."""
    counts = LineCounts()
    for box in windows(truth.area):
        seen = box.grown(LINE_REACH_PX)
        judged = np.pad(rasterized(np.array([truth.area]), box) != NONE, LINE_REACH_PX)
        true, given = ((rasterized(lines, seen) != NONE).view(np.uint8) for lines in (truth.lines, found))
        wide = [cv2.dilate(each, np.ones((3, 3), np.uint8)) for each in (true, given)]
        masks = [true, true & cv2.dilate(given, _DISC), given, given & cv2.dilate(true, _DISC)]
        masks += (wide[0] & wide[1], wide[0] | wide[1])
        counts += LineCounts(*(int(np.count_nonzero(mask & judged)) for mask in masks))
    return counts
