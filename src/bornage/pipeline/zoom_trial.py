"""Chooses a sheet's resolutions by trying the networks on a few windows, separately for lines and numbers."""

import math
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
from scipy.special import expit

from bornage import segmentation
from bornage.arrays import Bytes
from bornage.ingestion import Sheet, Tile
from bornage.ingestion.bands import Rgb
from bornage.ingestion.pool import tile_pool
from bornage.ingestion.zoom import TEXT_ZOOMS, ZOOMS, Preview, Zooms
from bornage.models.balance import balance
from bornage.models.engine import Models, OnnxNetwork
from bornage.ocr import Engine, Label, load_engine
from bornage.tiling import ALIGNMENT_PX, Box

WINDOW_PX = 288
"""The side of a window at the pen's zoom."""
MOST_WINDOWS = 6
PATCHES_PER_WINDOW = 2
"""A small sheet has few patches of drawing, and so its trial stays cheap."""
LINE_STEPS = (0, -2, -1, 1)
"""The zooms that are tried, in steps of √2 from the pen's."""
LEAST_GAIN = 0.06
"""Another zoom must gain so much F1 in one window: less in several, and more if it takes more time."""
DIGITS_PX = (9.0, 24.0)
"""The heights of digits that are read best."""
LEAST_DIGIT_PX = 16.0
"""Numbers are read from the working pixels, so those are reduced only while digits stay this high."""
FAINT, SURE = 0.15, 0.8
FEWEST_LABELS = 3


class ZoomTrial:
    """Tries the zooms around the one that the pen's width suggests."""

    def __init__(self, models: Models) -> None:
        self.lines = OnnxNetwork(segmentation.TASK, segmentation.OUTPUTS, models)
        self._engine = load_engine("bornage", models)

    def __call__(self, preview: Preview) -> Zooms:
        """Return the zooms at which the networks read a few windows of the drawing best."""
        count = min(MOST_WINDOWS, math.ceil(len(preview.drawing) / PATCHES_PER_WINDOW))
        if not count:
            return Zooms(preview.zoom)
        side, pen = round(WINDOW_PX / preview.zoom), ZOOMS.index(preview.zoom)
        corners = (preview.drawing[index * len(preview.drawing) // count][:2] for index in range(count))
        windows = [preview.read(Box(left, top, left + side, top + side)) for left, top in corners]
        zooms = [ZOOMS[pen + step] for step in LINE_STEPS if 0 <= pen + step < len(ZOOMS)]
        with tile_pool() as pool:
            measuring = pool.submit(self._digit_height, windows, preview)
            precision, length = np.array([*pool.map(partial(self._try_lines, windows, preview), zooms)]).T
            digit_px = measuring.result()
        recall = (length + 1) / (length.max() + 1)
        f1 = 2 * precision * recall / (precision + recall)
        f1[1:] -= LEAST_GAIN / math.sqrt(count) * np.maximum(np.divide(zooms[1:], preview.zoom) ** 2, 1)
        f1[np.less(zooms, min(_least_zoom(digit_px, preview.zoom), max(zooms)))] = 0
        working = zooms[int(f1.argmax())]
        return Zooms(working, _text_zoom(digit_px * working) if digit_px else 1.0)

    def _try_lines(self, windows: list[Bytes], preview: Preview, zoom: float) -> tuple[float, float]:
        """The mean probability along the lines found, and the length of the sure ones in scan pixels."""
        pictures = [balance(_padded(window, zoom, preview), preview.paper_rgb) for window in windows]
        found = np.vstack(expit(self.lines(np.stack(pictures))["line"][:, 0]))
        highest = cv2.dilate(found, np.ones((3, 3), np.uint8))
        ridges = highest[(found > FAINT) & (found > SURE * highest)]
        precision = (np.square(ridges).sum() + 1) / (ridges.sum() + 2)
        return float(precision), int(np.count_nonzero(found > SURE)) / zoom

    def _digit_height(self, windows: list[Bytes], preview: Preview) -> float | None:
        """The median height of the legible numbers in scan pixels. Tiny ones are found only enlarged."""
        for zoom in (preview.zoom, 1.5 * preview.zoom):
            picture = np.hstack([_padded(window, zoom, preview) for window in windows])
            tile = Tile(Box(0, 0, picture.shape[1], picture.shape[0]), 0, picture)
            heights = [
                label.height_px / zoom
                for label in self._engine.read(tile, preview.paper_rgb)
                if label.score * label.readings[0].score > SURE and len(label.readings[0].text) > 1
            ]
            if len(heights) >= FEWEST_LABELS:
                return float(np.median(heights))
        return None


def _least_zoom(digit_px: float | None, pen_zoom: float) -> float:
    """Return the least zoom that the digits allow. Tiny ones are a sign of a drawing that is as fine."""
    if not digit_px:
        return pen_zoom
    return max(min(LEAST_DIGIT_PX / digit_px, pen_zoom), DIGITS_PX[0] / digit_px)


def _text_zoom(digit_px: float) -> float:
    """The zoom nearest to 1 that brings digits of this height to one that is read best."""
    fitting = [zoom for zoom in TEXT_ZOOMS if DIGITS_PX[0] <= zoom * digit_px <= DIGITS_PX[1]]
    return min(fitting, key=lambda zoom: abs(math.log(zoom)), default=1.0)


def _padded(window: Bytes, zoom: float, preview: Preview) -> Bytes:
    rgb = _resized(window, zoom)
    below, beside = (-side % ALIGNMENT_PX for side in rgb.shape[:2])
    padded: Bytes = cv2.copyMakeBorder(rgb, 0, below, 0, beside, cv2.BORDER_CONSTANT, value=preview.paper_rgb)
    return padded


def read_labels(engine: Engine, tile: Tile, sheet: Sheet) -> list[Label]:
    """Read a tile's labels at the sheet's zoom for numbers, and return them in working pixels."""
    if (factor := sheet.text_zoom) == 1:
        return _read_upright(engine, tile, sheet.paper_rgb, sheet.quarter_turns)
    box = Box(*(round(side * factor) for side in tile.box))
    resized = Tile(box, round(tile.halo_px * factor), _resized(tile.rgb, factor))
    sizes = ("x", "y", "height_px", "length_px")
    return [
        replace(label, **{name: getattr(label, name) / factor for name in sizes})
        for label in _read_upright(engine, resized, sheet.paper_rgb, sheet.quarter_turns)
    ]


def _read_upright(engine: Engine, tile: Tile, paper_rgb: Rgb, quarter_turns: int) -> list[Label]:
    """Read a tile as a viewer shows it, since only the way up tells 6 from 9, and turn the labels back."""
    if not quarter_turns:
        return engine.read(tile, paper_rgb)
    left, top, right, bottom = tile.box
    turned = Tile(Box(top, -right, bottom, -left), tile.halo_px, np.ascontiguousarray(np.rot90(tile.rgb)))

    def back(angle_deg: float) -> float:
        return math.remainder(angle_deg - 90, 360)

    return [
        replace(
            label,
            x=-label.y,
            y=label.x,
            angle_deg=back(label.angle_deg),
            readings=tuple(replace(each, angle_deg=back(each.angle_deg)) for each in label.readings),
        )
        for label in _read_upright(engine, turned, paper_rgb, quarter_turns - 1)
    ]


def _resized(rgb: Bytes, zoom: float) -> Bytes:
    interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    resized: Bytes = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=interpolation)
    return resized
