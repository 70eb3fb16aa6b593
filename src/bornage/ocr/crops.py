"""Cuts a piece of writing out of a picture, upright and at the reader's size."""

import math
from typing import NamedTuple

import cv2

from bornage.arrays import Bytes
from bornage.cropping import crop_matrix, warp
from bornage.models.balance import PAPER_LEVEL

CROP_ROWS, CROP_COLUMNS = 32, 80
DIGIT_ROWS = 15
"""The height of a digit in a crop, which leaves room for tails and raised suffixes."""
SIDE_ROOM = 0.75
"""In heights of a digit, at each end: enough to see a digit that the finder left out."""
NARROWEST_VIEW = 3.6
"""In heights of a digit. Short numbers are stretched to fill the crop, but no more than to this."""
SHARPEST_STEP_PX = 1.5
"""Samples further apart would miss hairlines, so larger writing is shrunk first."""


class Frame(NamedTuple):
    """A turned rectangle, in pixels from the outer corner of a picture, rows downwards."""

    x: float
    y: float
    angle_rad: float
    """Of the reading direction: clockwise as seen, since rows run downwards."""
    height_px: float
    length_px: float

    @property
    def view_px(self) -> float:
        """Return the length that a crop shows."""
        return max(self.length_px + 2 * SIDE_ROOM * self.height_px, NARROWEST_VIEW * self.height_px)

    @property
    def angle_deg(self) -> float:
        """Return the direction from −180 to 180, counter-clockwise as seen."""
        return math.remainder(-math.degrees(self.angle_rad), 360)

    def flipped(self) -> "Frame":
        """Return the same rectangle, read from its other end."""
        return self._replace(angle_rad=self.angle_rad + math.pi)

    def mirrored(self, width_px: int) -> "Frame":
        """Return the frame in a picture of this width that is flipped from left to right."""
        return self._replace(x=width_px - self.x, angle_rad=-self.angle_rad)

    def local(self, x: float, y: float) -> tuple[float, float]:
        """Return how far a point lies onwards from the centre, and how far below it."""
        cos, sin = math.cos(self.angle_rad), math.sin(self.angle_rad)
        return (x - self.x) * cos + (y - self.y) * sin, (y - self.y) * cos - (x - self.x) * sin

    def moved(self, onwards: float, down: float, turn_rad: float, taller: float, longer: float) -> "Frame":
        """Return the frame shifted by so many heights, turned, and resized by natural logarithms."""
        cos, sin = math.cos(self.angle_rad) * self.height_px, math.sin(self.angle_rad) * self.height_px
        return Frame(
            self.x + onwards * cos - down * sin,
            self.y + onwards * sin + down * cos,
            self.angle_rad + turn_rad,
            self.height_px * math.exp(taller),
            self.length_px * math.exp(longer),
        )

    def move_to(self, other: "Frame") -> tuple[float, float, float, float, float]:
        """Return the arguments with which `moved` gives the other frame, or that frame flipped."""
        onwards, down = self.local(other.x, other.y)
        return (
            onwards / self.height_px,
            down / self.height_px,
            math.remainder(other.angle_rad - self.angle_rad, math.pi),
            math.log(other.height_px / self.height_px),
            math.log(other.length_px / self.length_px),
        )


def crop(rgb: Bytes, frame: Frame) -> Bytes:
    """Return what the reader sees of a frame."""
    steps_px = frame.view_px / CROP_COLUMNS, frame.height_px / DIGIT_ROWS
    fine = math.ceil(max(steps_px) / SHARPEST_STEP_PX)
    size_px = CROP_COLUMNS * fine, CROP_ROWS * fine
    # OpenCV rounds coordinates, so they count from a corner that is the same in every tile.
    reach_px = math.hypot(frame.view_px, CROP_ROWS * steps_px[1]) / 2 + 3
    left, top = (max(math.floor(each - reach_px), 0) for each in frame[:2])
    left, top = min(left, rgb.shape[1] - 1), min(top, rgb.shape[0] - 1)
    centre = frame.x - left, frame.y - top
    matrix = crop_matrix(centre, size_px, frame.angle_rad, (steps_px[0] / fine, steps_px[1] / fine))
    interpolation = cv2.INTER_CUBIC if fine == 1 else cv2.INTER_LINEAR
    cut = warp(rgb[top:, left:], matrix, size_px, fill=PAPER_LEVEL, interpolation=interpolation)
    if fine > 1:
        cut = cv2.resize(cut, (CROP_COLUMNS, CROP_ROWS), interpolation=cv2.INTER_AREA)
    return cut
