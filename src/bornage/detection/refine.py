"""A second look at symbols, enlarged: at their own size, the network often mistakes a strike."""

from collections.abc import Iterator

import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.cropping import crop_matrix, warp
from bornage.detection.symbols import Symbols
from bornage.models.engine import Network

DIAMETER_PX = 34
VIEW_PX = 80
"""Turned any way, a view takes in no more than the network saw of the symbol the first time."""
TURNS_RAD = (0.4, 2.8)
SYMBOLS_IN_A_BATCH = 32


def refine_kinds(symbols: Symbols, rgb: Bytes, network: Network, stride: int) -> Iterator[Floats]:
    """For each symbol, the mean logits of its views."""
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
