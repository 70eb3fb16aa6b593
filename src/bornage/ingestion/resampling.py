"""Resamples a picture to the working resolution."""

import math

import numpy as np
from PIL import Image

from bornage.ingestion.pool import tile_pool
from bornage.ingestion.store import BLOCK_PX, PixelStore
from bornage.tiling import Box

SUPPORT_PX = 3
"""The reach of the cubic filter, and one pixel for rounding."""


def resample(source: PixelStore, target: PixelStore) -> None:
    """Fill `target` with `source`, stretched from edge to edge.

    Each pixel is computed once, so it cannot depend on the tile that later reads it.
    """
    across, down = source.box.width / target.box.width, source.box.height / target.box.height
    # Hamming's window is as sharp as a mean over the area, without its ripple at uneven ratios.
    method = Image.Resampling.HAMMING if min(across, down) >= 1 else Image.Resampling.BICUBIC
    margin_px = math.ceil(SUPPORT_PX * max(across, down, 1))

    def fill(block: Box) -> None:
        left, top, right, bottom = np.multiply(block, (across, down, across, down)).tolist()
        area = Box(int(left), int(top), int(right), int(bottom)).grown(margin_px)
        area = area.overlap(source.box) or area
        within = (
            left - area.left,
            top - area.top,
            min(right, area.right) - area.left,
            min(bottom, area.bottom) - area.top,
        )
        picture = Image.fromarray(source.read(area)).resize((block.width, block.height), method, within)
        target.write(block, np.asarray(picture))

    with tile_pool() as pool:
        list(pool.map(fill, target.blocks(size_px=2 * BLOCK_PX)))
