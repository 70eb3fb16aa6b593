"""Gives each symbol once, for a detector whose centres depend a little on the window that it sees."""

import threading
import weakref

import numpy as np

from bornage.arrays import Mask
from bornage.detection.symbols import Symbols
from bornage.ingestion import Sheet
from bornage.tiling import Box

SLACK_PX = 3
"""Two windows put the centre of one symbol less than this apart, so each keeps that much beyond its core."""
SAME_SHARE = 0.4
"""Centres that are closer than this share of a diameter belong to one symbol."""


def distinct(symbols: Symbols) -> Symbols:
    """Of those that are one symbol, the one with the best score."""
    symbols = symbols[np.argsort(-symbols.scores, kind="stable")]
    same, kept = _same(symbols, symbols), np.ones(len(symbols), bool)
    for index in range(len(symbols)):
        kept[index] = not (same[index, :index] & kept[:index]).any()
    return symbols[kept]


def near(symbols: Symbols, core: Box, slack_px: int = SLACK_PX) -> Mask:
    left, top, right, bottom = core.grown(slack_px)
    return np.asarray(((symbols.xy >= (left, top)) & (symbols.xy < (right, bottom))).all(axis=1))


class Seams:
    """Leaves a symbol on the seam between two tiles to the one that reports it first."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._sheets: dict[int, dict[Box, Symbols]] = {}

    def own(self, symbols: Symbols, core: Box, sheet: Sheet) -> Symbols:
        with self._lock:
            if id(sheet) not in self._sheets:
                weakref.finalize(sheet, self._sheets.pop, id(sheet))
            claims = self._sheets.setdefault(id(sheet), {})
            # A box that overlaps this one is the same place, seen again.
            taken = Symbols.joined(each for box, each in claims.items() if not box.overlap(core))
            symbols = symbols[near(symbols, core) & ~_same(symbols, taken).any(axis=1)]
            claims[core] = symbols[~near(symbols, core, -3 * SLACK_PX)]
        return symbols


def _same(some: Symbols, others: Symbols) -> Mask:
    apart_px = np.linalg.norm(some.xy[:, None] - others.xy, axis=2)
    return np.asarray(apart_px < SAME_SHARE * np.maximum.outer(some.diameters_px, others.diameters_px))
