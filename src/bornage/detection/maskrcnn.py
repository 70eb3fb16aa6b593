"""The study's main method: a Mask R-CNN that outlines each symbol and names its category."""

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.detection.symbols import (
    Symbols,
    merge_tiles,
    near_tile,
    required_pixel_mm,
    symbols_from_categories,
)
from bornage.ingestion import Sheet, Tile
from bornage.models.balance import PAPER_LEVEL, balance
from bornage.models.engine import Network
from bornage.tiling import Box

OUTPUTS = ("boxes", "classes", "scores", "masks")
MIN_SCORE = 0.65
WINDOW_PX = 256
PIXEL_MM = 0.125
"""A window is a tile of 512 px, scanned at 400 dpi and halved. Fixed on paper, it shows a symbol's size."""
OVERLAP_PX = 20
"""A window reaches beyond its core by this much, which is half the largest symbol."""


class MaskDetector:
    """Finds symbols with an exported Mask R-CNN, one window at a time."""

    searches = True

    def __init__(self, network: Network) -> None:
        self._network, self.version = network, f"maskrcnn {network.card.version}"

    def detect(self, tile: Tile, sheet: Sheet, survey_px: Floats) -> Symbols:
        """Return the symbols whose centres lie in a tile's core."""
        rgb, zoom = network_input(tile.rgb, sheet)
        margin_px = int(tile.halo_px * zoom.min())
        found = self.search(rgb, Box(0, 0, *rgb.shape[1::-1]).grown(-max(margin_px - 2, 0)))
        xy = found.xy / zoom + tile.box.grown(tile.halo_px)[:2]
        found = Symbols(xy, found.signs, found.inks, found.diameters_px / zoom.mean(), found.scores)
        return found[near_tile(found, tile.box)]

    def search(self, rgb: Bytes, area: Box) -> Symbols:
        """Return the symbols in an area of a picture that `network_input` has prepared."""
        padded = cv2.copyMakeBorder(rgb, *[WINDOW_PX] * 4, cv2.BORDER_CONSTANT, value=(PAPER_LEVEL,) * 3)
        page, step = Box(0, 0, *rgb.shape[1::-1]).grown(WINDOW_PX), WINDOW_PX - 2 * OVERLAP_PX
        parts = []
        for top in range(area.top, area.bottom, step):
            for left in range(area.left, area.right, step):
                window = (core := Box(left, top, left + step, top + step)).grown(OVERLAP_PX)
                found = self._in_window(padded[window.within(page)], window)
                parts.append(found[near_tile(found, core) & (found.scores >= MIN_SCORE)])
        return merge_tiles(parts)

    def _in_window(self, rgb: Bytes, window: Box) -> Symbols:
        outputs = self._network(rgb[None])
        boxes, masks = outputs["boxes"].astype(float), outputs["masks"][:, 0] + 1e-6
        sides, steps = boxes[:, 2:] - boxes[:, :2], (np.arange(masks.shape[1]) + 0.5) / masks.shape[1]
        middles = np.column_stack([masks.sum(axis=1) @ steps, masks.sum(axis=2) @ steps])
        centres = boxes[:, :2] + sides * middles / masks.sum(axis=(1, 2))[:, None]
        diameters_px = 2 * np.sqrt(masks.mean(axis=(1, 2)) * sides.prod(axis=1) / np.pi)
        categories = [self._network.card.classes[int(each)] for each in outputs["classes"]]
        return symbols_from_categories(
            centres + window[:2], categories, diameters_px, outputs["scores"].astype(float)
        )


def network_input(rgb: Bytes, sheet: Sheet) -> tuple[Bytes, Floats]:
    """Balance and resample a picture for the network, and return it with its zoom in x and y."""
    size = np.array(rgb.shape[1::-1])
    wanted = np.rint(size * required_pixel_mm(sheet) / PIXEL_MM).astype(int).clip(1)
    interpolation = cv2.INTER_AREA if wanted[0] < size[0] else cv2.INTER_CUBIC
    return cv2.resize(
        balance(rgb, sheet.paper_rgb), wanted.tolist(), interpolation=interpolation
    ), wanted / size
