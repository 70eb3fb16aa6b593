"""Describes the picture around a point by its gradients and by the colour of its ink."""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.feature import hog

from bornage.arrays import Bytes, Floats, Mask
from bornage.detection.categories import pixel_mm
from bornage.ingestion import Sheet

WINDOW_MM = 4.5
"""The largest symbol on paper, which the study puts at 3.4 to 4.8 mm."""
COLOUR_FEATURES = (
    "red min",
    "red median",
    "green deviation",
    "green median",
    "blue min",
    "blue median",
    "blue max",
)
_NO_INK = (255, 255, 0, 255, 255, 255, 255)


@dataclass(frozen=True)
class Gradients:
    """The settings of a histogram of oriented gradients."""

    image_px: int
    cell_px: int
    block_cells: int
    orientations: int

    def describe(self, windows: list[Bytes]) -> Floats:
        greys = (cv2.resize(cv2.cvtColor(each, cv2.COLOR_RGB2GRAY), (self.image_px,) * 2) for each in windows)
        cell, block = (self.cell_px,) * 2, (self.block_cells,) * 2
        return np.array([hog(grey, self.orientations, cell, block, "L2") for grey in greys], np.float32)

    @property
    def names(self) -> list[str]:
        """For each feature the cell that it describes, which several blocks share."""
        blocks = self.image_px // self.cell_px - self.block_cells + 1
        places = np.ndindex(blocks, blocks, self.block_cells, self.block_cells, self.orientations)
        return [f"gradients in row {top + y + 1}, column {left + x + 1}" for top, left, y, x, _ in places]


def windows_at(rgb: Bytes, xy: Floats, sheet: Sheet) -> list[Bytes]:
    """The square around each point of a picture in working pixels, as it would be on white paper."""
    side_px = max(round(WINDOW_MM / pixel_mm(sheet)), 1)
    whitening = np.diag(255 / np.maximum(sheet.paper_rgb, 1))
    return [
        cv2.transform(cv2.getRectSubPix(rgb, (side_px, side_px), (x - 0.5, y - 0.5)), whitening)
        for x, y in xy.tolist()
    ]


def colours_of(windows: list[Bytes]) -> tuple[Floats, Mask]:
    """The `COLOUR_FEATURES` of the ink in each window, and whether it holds any."""
    inks = [window[_inked(window)].T for window in windows]
    table = [_statistics(*ink) if ink.size else _NO_INK for ink in inks]
    return np.array(table, np.float32), np.array([ink.size > 0 for ink in inks])


def _inked(window: Bytes) -> Mask:
    """The study's limits for red, and for black or blue."""
    degrees, saturation, value = cv2.split(cv2.cvtColor(window / np.float32(255), cv2.COLOR_RGB2HSV))
    hue = degrees / 360
    red = (saturation > 0.15) & (value > 0.8) & (hue < 0.05)
    return np.asarray(red | ((value < 0.9) & ((hue < 0.2) | (hue > 0.45))))


def _statistics(red: Bytes, green: Bytes, blue: Bytes) -> Floats:
    middles = np.median([red, green, blue], axis=1)
    return np.array([red.min(), middles[0], green.std(), middles[1], blue.min(), middles[2], blue.max()])
