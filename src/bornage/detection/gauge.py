"""Measures on the picture what the network only estimates: a ring's diameter, and the colour of the ink."""

from dataclasses import replace

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.detection.symbols import Symbols
from bornage.legend import Ink, Sign

RAYS = 64
STEPS = np.linspace(0, 1.6, 49)
"""The samples along each ray, in estimated radii."""
RIDGE = (STEPS >= 0.5) & (STEPS <= 1.2)
ARMS = (STEPS >= 0.45) & (STEPS <= 0.9)
FAINTEST_RING = 12
"""In grey levels. A ring that is no darker than this most of the way round keeps its estimates."""
BLUR_PX = 1.0
"""How much wider a scan shows a ring at half its depth."""
PALEST = 0.1
"""The hue of anything less dense is mostly noise."""
CLEAR_RED = 0.45
"""By how much of its mean density an ink holds back more green than red. Brown ink comes up to 0.4."""
CLEAR_BLUE = 0.25
"""The same for red against green and blue together. Bluish black ink comes up to 0.2."""
NO_BLUE, NO_RED = 0.03, 0.15
"""An ink under both is black. Where no colour is clear, the network decides."""
_WAYS = np.outer(np.exp(2j * np.pi * np.arange(RAYS) / RAYS), STEPS)
_GRID = np.array([_WAYS.real, _WAYS.imag])


def gauged(symbols: Symbols, rgb: Bytes) -> Symbols:
    """The symbols of a balanced picture. Medians around a symbol ignore the lines and letters across it."""
    diameters_px, inks = symbols.diameters_px.copy(), symbols.inks.copy()
    for index in np.flatnonzero(np.isin(symbols.signs, (Sign.RING, Sign.CROSS))):
        x, y = (_GRID * diameters_px[index] / 2 + symbols.xy[index, :, None, None] - 0.5).astype(np.float32)
        rays = cv2.remap(rgb, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) + 1.0
        paper = np.sort(rays[:, -1], axis=0)[RAYS // 2]
        if symbols.signs[index] == Sign.CROSS:
            inks[index] = _ink(_arms(np.log(paper / rays[:, ARMS].mean(axis=1))), inks[index])
        elif ring := _ring(np.sort(rays @ np.full(3, 1 / 3), axis=0)[RAYS // 2]):
            ridge, edge = ring
            diameters_px[index] = max(edge * diameters_px[index] - BLUR_PX, BLUR_PX)
            inks[index] = _ink(np.log(paper / rays[:, ridge - 3 : ridge + 4].mean(axis=1)), inks[index])
    return replace(symbols, diameters_px=diameters_px, inks=inks)


def _ring(greys: Floats) -> tuple[int, float] | None:
    """The darkest step of a ring, and how many radii out it is half as dark."""
    ridge = int(np.where(RIDGE, greys, np.inf).argmin())
    paper = greys[ridge:].max()
    if paper - greys[ridge] < FAINTEST_RING:
        return None
    half = (greys[ridge] + paper) / 2
    beyond = ridge + int(np.argmax(greys[ridge:] > half))
    return ridge, float(np.interp(half, greys[beyond - 1 : beyond + 1], STEPS[beyond - 1 : beyond + 1]))


def _arms(densities: Floats) -> Floats:
    """Along the four rays at right angles of which even the palest is dark."""
    quarters = densities.reshape(4, -1, 3)
    arms: Floats = quarters[:, quarters.sum(axis=2).min(axis=0).argmax()]
    return arms


def _ink(densities: Floats, estimate: int) -> int:
    """From the densities of red, green and blue at several places."""
    red, green, blue = densities.T / np.maximum(densities.mean(axis=1), PALEST)
    blueness, redness = np.median([red - blue, green - red], axis=1)
    if redness > CLEAR_RED:
        return Ink.RED
    if blueness < NO_BLUE:
        return Ink.BLACK if redness < NO_RED else estimate
    return Ink.BLUE if blueness - redness > CLEAR_BLUE else estimate
