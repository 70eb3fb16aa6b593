"""Real scans with no truth, as the networks see them, from which training takes windows."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from bornage.arrays import Bytes
from bornage.generator.sampling import Rng
from bornage.ingestion import find_scans, open_sheet
from bornage.models.balance import PAPER_LEVEL, balance
from bornage.tiling import Box

CELL_PX = 64
BLANK_WEIGHT = 0.15
"""Blank paper is chosen this often, beside a cell with the sheet's mean amount of ink."""


class Unlabelled:
    """Every scan is chosen equally often, and within it the places that show much ink."""

    def __init__(self, pictures: Mapping[str, Bytes]) -> None:
        self.names, self._pictures = list(pictures), list(pictures.values())
        self._weights = [_cell_weights(picture) for picture in self._pictures]

    @classmethod
    def read(cls, scans: Sequence[Path]) -> "Unlabelled":
        """Read scans, or folders of them, into memory at their working resolution."""
        pictures = {}
        for scan in find_scans(scans):
            with open_sheet(scan, crs="none") as reader:
                sheet = reader.sheet
                rgb = reader.tile(Box(0, 0, sheet.width_px, sheet.height_px), 0).rgb
            pictures[scan.name] = balance(rgb, sheet.paper_rgb)
        return cls(pictures)

    def window(self, rng: Rng, size_px: int) -> Bytes:
        """Return a square of one of the scans, with bare paper beyond a small one's edge."""
        index = rng.count(0, len(self._pictures) - 1)
        picture, weights = self._pictures[index], self._weights[index]
        cell = np.unravel_index(rng.choice(weights.size, p=weights.ravel()), weights.shape)
        top, left = (
            max(0, min(int(at) * CELL_PX + rng.count(0, CELL_PX) - size_px // 2, side - size_px))
            for at, side in zip(cell, picture.shape, strict=False)
        )
        part = picture[top : top + size_px, left : left + size_px]
        window = np.full((size_px, size_px, 3), PAPER_LEVEL, np.uint8)
        window[: part.shape[0], : part.shape[1]] = part
        return window


def _cell_weights(rgb: Bytes) -> np.typing.NDArray[np.float64]:
    strokes = cv2.morphologyEx(rgb[..., 1], cv2.MORPH_BLACKHAT, np.ones((7, 7), np.uint8))
    cells = [max(1, side // CELL_PX) for side in strokes.shape[::-1]]
    ink = cv2.resize(cv2.subtract(strokes, 12), cells, interpolation=cv2.INTER_AREA) + 0.1
    weights = np.minimum(ink / ink.mean(), 3) + BLANK_WEIGHT
    return np.asarray(weights / weights.sum())
