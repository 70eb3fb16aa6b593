"""The default detector: a small network that predicts each symbol's centre, kind, ink and diameter."""

import math
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np
from scipy.special import expit, softmax

from bornage.arrays import Bytes, Floats
from bornage.cropping import crop_matrix, warp
from bornage.detection.symbol_size import measure_symbols
from bornage.detection.symbols import SURE, Symbols, near_tile
from bornage.ingestion import Sheet, Tile
from bornage.legend import Ink, SymbolKind
from bornage.models.engine import Network

OUTPUTS = ("centre", "kind", "shape")
KINDS = (SymbolKind.RING, SymbolKind.CROSS, SymbolKind.DOT, SymbolKind.OUTDATED, SymbolKind.MARKER)
STRIDE = 4
"""The network gives one answer for each square of this many pixels a side."""
USUAL_PX = 12
"""A diameter is given as the logarithm of its ratio to this."""
MIN_SCORE = 0.15
MAYBE_STRUCK = 0.05
"""With a lower chance of a strike, a symbol is taken for valid."""
RECEPTIVE_RADIUS_PX = 64
"""The network sees this far to each side of a pixel."""


class NetworkDetector:
    """Finds symbols as the peaks of the network's heatmap, then refines and measures them."""

    searches = True

    def __init__(self, network: Network) -> None:
        self._network, self.version = network, network.card.version

    def detect(self, tile: Tile, sheet: Sheet, survey_px: Floats) -> Symbols:
        """Return the symbols whose centres lie in a tile's core."""
        if not sheet.has_symbols:
            return Symbols()
        seen = tile.box.grown(min(tile.halo_px, RECEPTIVE_RADIUS_PX))
        rgb = tile.balanced(sheet.paper_rgb)[seen.within(tile.box.grown(tile.halo_px))]
        found = self._search(np.ascontiguousarray(rgb)).placed(lambda xy: xy + seen[:2])
        return found[near_tile(found, tile.box)]

    def _search(self, rgb: Bytes) -> Symbols:
        """Return the symbols in a colour-balanced picture."""
        outputs = self._network(rgb[None])
        logits = outputs["centre"][0, 0]
        peaks = logits == cv2.dilate(logits, np.ones((3, 3), np.uint8))
        rows, columns = np.nonzero(peaks & (logits > math.log(MIN_SCORE / (1 - MIN_SCORE))))
        kinds, shapes = (outputs[name][0][:, rows, columns].T.astype(float) for name in ("kind", "shape"))
        found = Symbols(
            (np.column_stack([columns, rows]) + 0.5 + shapes[:, :2]) * STRIDE,
            kinds[:, : len(KINDS)].argmax(axis=1),
            kinds[:, -len(Ink) :].argmax(axis=1),
            np.exp(shapes[:, 2]) * USUAL_PX,
            expit(logits[rows, columns].astype(float)),
        )
        clear = np.flatnonzero((found.signs != SymbolKind.DOT) & (found.scores >= SURE))
        refined = kinds.copy()
        for index, own in zip(clear, refine_kinds(found[clear], rgb, self._network, STRIDE), strict=True):
            refined[index] = own
        probabilities = softmax(refined[:, : len(KINDS)], axis=1)
        signs = probabilities.argmax(axis=1)
        maybe_struck = (signs != SymbolKind.OUTDATED) & (probabilities[:, SymbolKind.OUTDATED] > MAYBE_STRUCK)
        found = replace(found, signs=signs, maybe_struck=maybe_struck)
        return measure_symbols(found, rgb, (kinds + refined)[:, -len(Ink) :] / 2)


DIAMETER_PX = 34
VIEW_PX = 80
"""Turned any way, a view takes in no more than the network saw of the symbol the first time."""
TURNS_RAD = (0.4, 2.8)
SYMBOLS_IN_A_BATCH = 32


def refine_kinds(symbols: Symbols, rgb: Bytes, network: Network, stride: int) -> Iterator[Floats]:
    """Yield each symbol's kind logits, averaged over enlarged and rotated views of it.

    At a symbol's own size, the network often mistakes whether it is struck out.
    """
    cell = VIEW_PX // 2 // stride
    for start in range(0, len(symbols), SYMBOLS_IN_A_BATCH):
        some = slice(start, start + SYMBOLS_IN_A_BATCH)
        views = [
            _view(rgb, xy, turn_rad, min(diameter_px / DIAMETER_PX, 1), (cell + 0.5) * stride)
            for xy, diameter_px in zip(symbols.xy[some], symbols.diameters_px[some], strict=True)
            for turn_rad in TURNS_RAD
        ]
        logits = network(np.array(views))["kind"][:, :, cell, cell]
        yield from logits.reshape(-1, len(TURNS_RAD), logits.shape[1]).mean(axis=1)


def _view(rgb: Bytes, centre: Floats, angle_rad: float, step_px: float, middle_px: float) -> Bytes:
    """Cut a view in which the symbol lies `middle_px` from the top and left, on the centre of a cell."""
    matrix = crop_matrix(centre, (0, 0), angle_rad, step_px)
    matrix[:, 2] += middle_px
    return warp(rgb, matrix, (VIEW_PX, VIEW_PX), fill=None)
