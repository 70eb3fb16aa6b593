"""The default detector: a small network that gives each symbol's centre, sign, ink and diameter."""

import math
from dataclasses import replace

import cv2
import numpy as np
from scipy.special import expit, softmax

from bornage.arrays import Bytes, Floats
from bornage.detection.refine import refine_kinds
from bornage.detection.seams import near
from bornage.detection.symbol_size import measure_symbols
from bornage.detection.symbols import SURE, Symbols
from bornage.ingestion import Sheet, Tile
from bornage.legend import Ink, SymbolKind
from bornage.models.balance import balance
from bornage.models.engine import Network

OUTPUTS = ("centre", "kind", "shape")
SIGNS = (SymbolKind.RING, SymbolKind.CROSS, SymbolKind.DOT, SymbolKind.OUTDATED, SymbolKind.MARKER)
STRIDE = 4
"""The network answers for squares of this many pixels a side."""
USUAL_PX = 12
"""A diameter is given as the logarithm of its ratio to this."""
FAINTEST = 0.15
MAYBE_STRUCK = 0.05
"""With a lower chance of a strike, a symbol is taken for valid."""
SIGHT_PX = 64
"""The network sees no farther to each side."""


class NetworkDetector:
    searches = True

    def __init__(self, network: Network) -> None:
        self._network, self.version = network, network.card.version

    def detect(self, tile: Tile, sheet: Sheet, survey_px: Floats) -> Symbols:
        seen = tile.box.grown(min(tile.halo_px, SIGHT_PX))
        rgb = balance(tile.rgb[seen.within(tile.box.grown(tile.halo_px))], sheet.paper_rgb)
        found = self._search(rgb).placed(lambda xy: xy + seen[:2])
        return found[near(found, tile.box)]

    def _search(self, rgb: Bytes) -> Symbols:
        """The symbols in a balanced picture."""
        outputs = self._network(rgb[None])
        logits = outputs["centre"][0, 0]
        peaks = logits == cv2.dilate(logits, np.ones((3, 3), np.uint8))
        rows, columns = np.nonzero(peaks & (logits > math.log(FAINTEST / (1 - FAINTEST))))
        kinds, shapes = (outputs[name][0][:, rows, columns].T.astype(float) for name in ("kind", "shape"))
        found = Symbols(
            (np.column_stack([columns, rows]) + 0.5 + shapes[:, :2]) * STRIDE,
            kinds[:, : len(SIGNS)].argmax(axis=1),
            kinds[:, -len(Ink) :].argmax(axis=1),
            np.exp(shapes[:, 2]) * USUAL_PX,
            expit(logits[rows, columns].astype(float)),
        )
        clear, closer = np.flatnonzero((found.signs != SymbolKind.DOT) & (found.scores >= SURE)), kinds.copy()
        for index, own in zip(clear, refine_kinds(found[clear], rgb, self._network, STRIDE), strict=True):
            closer[index] = own
        chances = softmax(closer[:, : len(SIGNS)], axis=1)
        signs = chances.argmax(axis=1)
        doubted = (signs != SymbolKind.OUTDATED) & (chances[:, SymbolKind.OUTDATED] > MAYBE_STRUCK)
        found = replace(found, signs=signs, maybe_struck=doubted)
        return measure_symbols(found, rgb, (kinds + closer)[:, -len(Ink) :] / 2)
