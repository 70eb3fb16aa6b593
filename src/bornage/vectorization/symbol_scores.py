"""Weighs each detected symbol by what the rest of the sheet says. Weights are in log-odds."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely
from scipy.special import expit, logit

from bornage.arrays import Floats, Mask
from bornage.detection.symbols import CLEAR, Symbols
from bornage.legend import SymbolKind
from bornage.ocr import Label
from bornage.vectorization.labels import axes_of
from bornage.vectorization.polylines import strokes_near
from bornage.vectorization.snapping import SHORT_PX

IN_WRITING = 2.0
"""The loop of a 6, 8 or 9 makes a fine ring."""
OFF_THE_LINES = 1.2
"""So do stains, ornaments and the letter o."""
USUAL_SHARE = 0.04
"""A draughtsman who draws symbols at all leaves a clear one for this share of his lines, or more."""
OUT_OF_CUSTOM = 2.2
"""The most that it counts against a symbol that its sheet has no others."""


def rescore_symbols(symbols: Symbols, numbers: Sequence[Label], strokes: Sequence[Floats]) -> Symbols:
    """Returns the same symbols, with lower scores where they are out of place."""
    if not len(symbols):
        return symbols
    off = np.ones(len(symbols), bool)
    off[strokes_near(symbols.xy, symbols.diameters_px / 2 + SHORT_PX, strokes)[:, 0]] = False
    odds = logit(symbols.scores.clip(1e-6, 1 - 1e-6)) - OFF_THE_LINES * off
    odds -= IN_WRITING * _in_writing(symbols.xy, numbers)
    for family in (symbols.signs == SymbolKind.DOT, symbols.signs != SymbolKind.DOT):
        # The first few lines of a sheet say little about its custom.
        share = ((odds[family] > logit(CLEAR)).sum() + 20 * USUAL_SHARE) / (len(strokes) + 20)
        odds[family] -= np.clip(math.log(USUAL_SHARE / share), 0, OUT_OF_CUSTOM)
    return replace(symbols, scores=expit(odds))


def _in_writing(xy: Floats, numbers: Sequence[Label]) -> Mask:
    axes, height_px = axes_of(numbers)
    inside = np.zeros(len(xy), bool)
    inside[shapely.STRtree(shapely.points(xy)).query(axes, "dwithin", height_px / 2)[1]] = True
    return inside
