"""Tells from a sample of a large sheet whether it has any symbols, so that the search can be spared."""

from itertools import accumulate

import numpy as np

from bornage.detection.network import NetworkDetector
from bornage.detection.symbols import CLEAR, Detector
from bornage.ingestion import SheetReader
from bornage.ingestion.pool import tile_pool
from bornage.ingestion.samples import spread_indices
from bornage.legend import SymbolKind
from bornage.tiling import Box, Grid

WINDOWS = Grid(size_px=384, halo_px=0)
SAMPLED_WINDOWS = 64
"""These hold 9 megapixels, which is about a tenth of a large sheet."""
FEWEST_WINDOWS = 3 * SAMPLED_WINDOWS
"""A smaller drawing is searched whole, since a trial would save little."""
FEWEST_DOTS = 3
"""One clear ring or cross shows that a sheet has symbols. A dot may be a speck."""


def has_symbols(reader: SheetReader, detector: Detector) -> bool:
    """Return whether a sheet must be searched for symbols. The trial ends as soon as it has seen some."""
    if not isinstance(detector, NetworkDetector):
        return True
    windows = [
        box for box in WINDOWS.boxes(reader.sheet.width_px, reader.sheet.height_px) if reader.is_drawn(box)
    ]
    if len(windows) < FEWEST_WINDOWS:
        return True

    def weight_in(box: Box) -> int:
        found = detector.detect(reader.tile(box, WINDOWS.halo_px), reader.sheet, np.empty((0, 2)))
        return int(np.where(found.signs == SymbolKind.DOT, 1, FEWEST_DOTS) @ (found.scores > CLEAR))

    sample = [windows[index] for index in spread_indices(len(windows), SAMPLED_WINDOWS)]
    with tile_pool() as pool:
        found = any(total >= FEWEST_DOTS for total in accumulate(pool.map(weight_in, sample)))
        pool.shutdown(cancel_futures=True)
    return found
