"""A second look at symbols, enlarged: at their own size, the network often mistakes a strike."""

import cmath
from collections.abc import Iterator

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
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
            _view(rgb, xy, cmath.rect(min(diameter_px / DIAMETER_PX, 1), turn_rad), (cell + 0.5) * stride)
            for xy, diameter_px in zip(symbols.xy[some], symbols.diameters_px[some], strict=True)
            for turn_rad in TURNS_RAD
        ]
        logits = network(np.array(views))["kind"][:, :, cell, cell]
        yield from logits.reshape(-1, len(TURNS_RAD), logits.shape[1]).mean(axis=1)


def _view(rgb: Bytes, centre: Floats, step: complex, middle_px: float) -> Bytes:
    """`step` is the way in the picture of one pixel to the right in the view."""
    turn = np.array([(step.real, -step.imag), (step.imag, step.real)])
    source = np.column_stack([turn, centre - 0.5 - turn.sum(axis=1) * (middle_px - 0.5)])
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
    view: Bytes = cv2.warpAffine(rgb, source, (VIEW_PX,) * 2, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return view
