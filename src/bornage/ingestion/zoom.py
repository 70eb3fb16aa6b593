"""Measure the pen, and from it choose the working resolution."""

import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.ingestion.morphology import square_kernel
from bornage.ingestion.samples import WIDEST_STROKE_PX, Patch
from bornage.tiling import Box

ZOOMS = tuple(2 ** (step / 2) for step in range(-4, 3))
TEXT_ZOOMS = (0.5, 0.75, 1.0, 1.5, 2.0)
"""Each takes the sides of a tile to whole pixels."""
AIMED_STROKES_PX = (1.9, 2.4)
"""The widths at half depth to which thinner and thicker strokes are brought."""
NATIVE_STROKES_PX = (1.5, 3.1)
"""Strokes in this range are left as they are: resampling would cost time or sharpness and gain little."""
THIN_QUANTILE = 0.25
"""Lettering and shadow lines are thicker than boundaries, so the thinner part of all strokes counts."""
MIN_ELONGATION = 3.0
"""A stroke is this much longer than wide; grain, dots and crossings are not."""
POINTS_PER_PATCH = 250
MIN_POINTS = 20
"""Fewer measures than this come from dirt."""
REACH_PX = 16
DIRECTIONS = np.array([(0, 1), (1, 0), (1, 1), (1, -1)])
"""Steps in row and column, in two perpendicular pairs."""


class Zooms(NamedTuple):
    """The resolutions at which a sheet is read."""

    working: float
    """Working pixels to a scan pixel."""
    text: float = 1.0
    """The pixels in which numbers are read, to a working pixel."""


class Preview(NamedTuple):
    """What is known of a decoded scan before its zoom is chosen."""

    read: Callable[[Box], Bytes]
    """Gives any window in scan pixels, with paper wherever there is no picture."""
    drawing: list[Box]
    """Patches that are spread over the drawing."""
    paper_rgb: tuple[int, int, int]
    zoom: float
    """The zoom that the pen's width suggests."""


ChooseZooms: TypeAlias = Callable[[Preview], Zooms]


def zoom_for_pen(stroke_px: float) -> float:
    """Return the zoom that brings thin strokes to about 2 px."""
    if not stroke_px or NATIVE_STROKES_PX[0] <= stroke_px <= NATIVE_STROKES_PX[1]:
        return 1.0
    aim_px = float(np.clip(stroke_px, *AIMED_STROKES_PX))
    return float(min(ZOOMS, key=lambda zoom: abs(math.log(stroke_px * zoom / aim_px))))


def measure_strokes(patches: list[Patch], pixel_aspect: float = 1.0) -> float:
    """Return the width at half depth of the thin strokes, or 0 if there are none.

    The unit is the side of a square as large as a scan pixel.
    """
    widths = np.concatenate([np.empty(0), *(_widths(patch, pixel_aspect) for patch in patches)])
    return float(np.quantile(widths, THIN_QUANTILE)) if len(widths) >= MIN_POINTS else 0.0


def _widths(patch: Patch, pixel_aspect: float) -> Floats:
    """The width of the stroke at points along the middle of a patch's strokes."""
    grey = patch.grey.astype(np.float32)
    smooth = cv2.GaussianBlur(grey, (0, 0), 0.8)
    middle = smooth[1:-1, 1:-1]
    is_trough = (middle <= smooth[:-2, 1:-1]) & (middle < smooth[2:, 1:-1])
    is_trough |= (middle <= smooth[1:-1, :-2]) & (middle < smooth[1:-1, 2:])
    points = np.argwhere(is_trough & patch.ink[1:-1, 1:-1]) + 1
    points = points[((points >= REACH_PX) & (points < np.subtract(grey.shape, REACH_PX))).all(axis=1)]
    if not len(points):
        return np.empty(0)
    points = points[np.random.default_rng(0).permutation(len(points))[:POINTS_PER_PATCH]]
    ground = cv2.morphologyEx(cv2.blur(patch.grey, (3, 3)), cv2.MORPH_CLOSE, square_kernel(WIDEST_STROKE_PX))
    rays = np.stack([DIRECTIONS, -DIRECTIONS])[:, :, None] * np.arange(REACH_PX + 1)[:, None]
    places = points[:, None, None, None] + rays
    depths = ground[tuple(points.T)][:, None, None, None] - grey[places[..., 0], places[..., 1]]
    chords = _half_depth_reach(depths[depths[:, 0, 0, 0] > 0]).sum(axis=1)
    lengths = chords * np.hypot(*DIRECTIONS.T)
    is_stroke = lengths.max(axis=1) >= np.minimum(MIN_ELONGATION * lengths.min(axis=1) + 2, 2 * REACH_PX)
    # Chords across and down give the width of a straight stroke at any angle.
    across, down = chords[is_stroke, :2].T
    return np.asarray(1 / np.hypot(1 / (across * math.sqrt(pixel_aspect)), math.sqrt(pixel_aspect) / down))


def _half_depth_reach(depths: Floats) -> Floats:
    """How many steps each ray, along the last axis, stays deeper than half of its first value."""
    excess = depths - depths[..., :1] / 2
    is_out = excess < 0
    first = np.maximum(is_out.argmax(axis=-1), 1)[..., None]
    inside, outside = (np.take_along_axis(excess, at, axis=-1)[..., 0] for at in (first - 1, first))
    crossing = first[..., 0] - 1 + inside / np.maximum(inside - outside, 1e-6)
    return np.where(is_out.any(axis=-1), crossing, REACH_PX)
