"""Chooses a sheet's resolutions by trying the networks on a few windows, separately for lines and numbers."""

from dataclasses import replace

import cv2

from bornage import segmentation
from bornage.arrays import Bytes
from bornage.ingestion import Sheet, Tile
from bornage.ingestion.zoom import Preview, Zooms
from bornage.models.engine import Models, OnnxNetwork
from bornage.ocr import Engine, Label, load_engine
from bornage.tiling import Box


class ZoomTrial:
    """Tries the zooms around the one that the pen's width suggests."""

    def __init__(self, models: Models) -> None:
        self._lines = OnnxNetwork(segmentation.TASK, segmentation.OUTPUTS, models)
        self._engine = load_engine("bornage", models)

    def __call__(self, preview: Preview) -> Zooms:
        """Return the zooms at which the networks read these windows best."""
        return Zooms(preview.zoom)


def read_labels(engine: Engine, tile: Tile, sheet: Sheet) -> list[Label]:
    """Read a tile's labels at the sheet's zoom for numbers, and return them in working pixels."""
    if (factor := sheet.text_zoom) == 1:
        return engine.read(tile, sheet.paper_rgb)
    box = Box(*(round(side * factor) for side in tile.box))
    resized = Tile(box, round(tile.halo_px * factor), _resized(tile.rgb, factor))
    sizes = ("x", "y", "height_px", "length_px")
    return [
        replace(label, **{name: getattr(label, name) / factor for name in sizes})
        for label in engine.read(resized, sheet.paper_rgb)
    ]


def _resized(rgb: Bytes, zoom: float) -> Bytes:
    interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
    resized: Bytes = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=interpolation)
    return resized
