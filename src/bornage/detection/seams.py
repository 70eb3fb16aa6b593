"""Gives each symbol once, for a detector whose centres depend a little on the window that it sees."""

from collections.abc import Iterable

import numpy as np
from scipy.spatial import KDTree

from bornage.arrays import Mask
from bornage.detection.symbols import Symbols
from bornage.tiling import Box

SLACK_PX = 3
"""Two windows put the centre of one symbol less than this apart, so each keeps that much beyond its core."""
SAME_SHARE = 0.4
"""Centres that are closer than this share of a diameter, or than the slack, belong to one symbol."""


def near(symbols: Symbols, core: Box) -> Mask:
    left, top, right, bottom = core.grown(SLACK_PX)
    return np.asarray(((symbols.xy >= (left, top)) & (symbols.xy < (right, bottom))).all(axis=1))


def gathered(parts: Iterable[Symbols], *, searched: bool = True) -> Symbols:
    """The symbols of a sheet from those of its tiles. Verdicts on survey points may lie close together."""
    return distinct(Symbols.joined(parts)) if searched else Symbols.joined(parts)


def distinct(symbols: Symbols) -> Symbols:
    """Of those that are one symbol, the one with the best score."""
    symbols = symbols[np.lexsort((*symbols.xy.T, -symbols.scores))]
    reaches_px, kept = (SAME_SHARE * symbols.diameters_px).clip(SLACK_PX), np.ones(len(symbols), bool)
    for better, worse in sorted(KDTree(symbols.xy).query_pairs(reaches_px.max(initial=0))):
        apart_px = np.linalg.norm(symbols.xy[better] - symbols.xy[worse])
        if kept[better] and apart_px < max(reaches_px[better], reaches_px[worse]):
            kept[worse] = False
    return symbols[kept]
