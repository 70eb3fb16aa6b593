"""Measures on the picture what the network only estimates: a ring's diameter, and the colour of the ink."""

from dataclasses import replace

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.detection.symbols import Symbols
from bornage.legend import Ink, SymbolKind

RAYS = 64
STEP_PX = 0.5
RIDGE = (0.5, 1.3)
ARMS = (0.45, 0.9)
"""Where the ink of a ring and of a cross is sought, in estimated radii."""
FARTHEST_EDGE = 1.5
"""Ink that ends farther out is not the ring's alone."""
FAINTEST_RING = 12
"""A ring must be this many grey levels darker than the paper, or it keeps the network's estimates."""
EVEN_ARMS = 0.2
"""If one arm is no darker than this share of another, what was found is not the cross."""
BLUR_PX = 1.0
"""How much wider a scan shows a ring at half its depth."""
BLEED_PX = 3.0
"""JPEG spreads the colour of a thin stroke this far, so it is gathered from there."""
PALEST = 0.05
"""The hue of anything less dense is mostly noise."""
BLUE_WEIGHT, RED_WEIGHT = 6.0, 2.5
"""These weights turn an ink's measured blueness and redness into log-odds."""
COLOUR_PRIOR = 1.5
"""Red and blue get these extra log-odds, since colours fade while black seldom gains one."""
CONTRADICTED_PRIOR = -3.0
"""This replaces `COLOUR_PRIOR` for a colour that the measured hue contradicts."""
NO_RED = 0.1
HUES = (-0.4, 1.0)
"""Hues are clipped to this range, since larger values mostly come from something other than the ink."""
UNSURE_ODDS = 1.5
RED_WASH, WASHED_SHARE = 0.2, 0.08
"""No hue counts where this share of the way round is so much redder: a limit line tints what it covers."""
_DIRECTIONS = np.exp(2j * np.pi * np.arange(RAYS) / RAYS)


def measure_symbols(symbols: Symbols, rgb: Bytes, ink_odds: Floats) -> Symbols:
    """Return the symbols with the diameters and inks that are measured on a balanced picture.

    `ink_odds` are the network's log-odds of each ink, which the measured hue adds to.

    Medians around a symbol ignore the lines and letters across it.
    """
    diameters_px, odds = symbols.diameters_px.copy(), ink_odds.copy()
    is_washed = np.zeros(len(symbols), bool)
    for index in np.flatnonzero(np.isin(symbols.signs, (SymbolKind.RING, SymbolKind.CROSS))):
        radius_px = diameters_px[index] / 2
        steps_px = np.arange(0, RIDGE[1] * radius_px + 2 * BLEED_PX, STEP_PX)
        rays = _rays(rgb, symbols.xy[index], steps_px)
        paper = _median(rays[:, -1])
        is_washed[index] = washed = (
            np.log(rays[:, -1, 0] / rays[:, -1, 1] * paper[1] / paper[0]) > RED_WASH
        ).mean() > WASHED_SHARE
        if symbols.signs[index] == SymbolKind.CROSS:
            arms = _arms(rays[:, _steps(ARMS, radius_px)], radius_px)
            depths = (paper - arms).sum(axis=1)
            if depths.min() > EVEN_ARMS * depths.max() and not washed:
                odds[index] += _ink_odds(arms, paper)
        elif ring := _ring(_median(rays @ np.full(3, 1 / 3)), _steps(RIDGE, radius_px)):
            ridge_px, edge_px = ring
            if edge_px < FARTHEST_EDGE * radius_px:
                diameters_px[index] = max(2 * edge_px - BLUR_PX, BLUR_PX)
            if not washed:
                colours = rays[:, abs(steps_px - ridge_px) <= BLEED_PX].mean(axis=1)
                odds[index] += _ink_odds(colours, paper)
    unsure = np.diff(np.sort(odds))[:, -1] < UNSURE_ODDS
    unsure |= is_washed & (odds.argmax(axis=1) == Ink.RED)  # the red may be the wash's
    return replace(symbols, diameters_px=diameters_px, inks=odds.argmax(axis=1), unsure_ink=unsure)


def _rays(rgb: Bytes, centre: Floats, steps_px: Floats) -> Floats:
    """Sample the colours along rays from a centre, plus 1 so that none is 0."""
    places = np.outer(_DIRECTIONS, steps_px) + complex(*(centre - 0.5))
    x, y = places.real.astype(np.float32), places.imag.astype(np.float32)
    return np.asarray(cv2.remap(rgb, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) + 1.0, float)


def _steps(radii: tuple[float, float], radius_px: float) -> slice:
    return slice(int(radii[0] * radius_px / STEP_PX), int(radii[1] * radius_px / STEP_PX) + 1)


def _median(rows: Floats) -> Floats:
    """Return the median of each column, several times faster than NumPy does for so few numbers."""
    ranked = np.sort(rows, axis=0)
    middle: Floats = (ranked[len(rows) // 2] + ranked[(len(rows) - 1) // 2]) / 2
    return middle


def _ring(greys: Floats, sought: slice) -> tuple[float, float] | None:
    """Return the radius at which a ring is darkest, and the outer radius at which it is half as dark."""
    # A ring has paper on both sides, which a blot at its centre has not. Of two, the outer one counts.
    depths = np.minimum(np.maximum.accumulate(greys), np.maximum.accumulate(greys[::-1])[::-1]) - greys
    ridge = sought.start + int((depths * np.arange(len(greys)))[sought].argmax())
    outwards = greys[ridge : ridge + len(greys) // 2]
    if min(depths[ridge], outwards.max() - outwards[0]) < FAINTEST_RING:
        return None
    half = (outwards[0] + outwards.max()) / 2
    beyond = int(np.argmax(outwards > half))
    edge = ridge + beyond - float(np.interp(half, outwards[beyond - 1 : beyond + 1], (1, 0)))
    return ridge * STEP_PX, edge * STEP_PX


def _arms(rays: Floats, radius_px: float) -> Floats:
    """Return the colours of a cross's arms: the four perpendicular rays whose palest is darkest."""
    colours = rays.mean(axis=1)
    first = colours.sum(axis=1).reshape(4, -1).max(axis=0).argmin()
    aside = min(int(BLEED_PX / radius_px * RAYS / (2 * np.pi)), RAYS // 12)
    arms = np.add.outer(first + np.arange(4) * RAYS // 4, np.arange(-aside, aside + 1))
    means: Floats = colours[arms % RAYS].mean(axis=1)
    return means


def _ink_odds(colours: Floats, paper: Floats) -> Floats:
    """Return the log-odds that the measured hue gives each ink."""
    densities = np.log(paper / colours)
    red, green, blue = densities.T / np.maximum(densities.mean(axis=1), PALEST)
    blueness, redness = _median(np.column_stack([red - blue, green - red])).clip(*HUES)
    odds = np.zeros(len(Ink))
    odds[Ink.RED] = RED_WEIGHT * redness + (COLOUR_PRIOR if redness > NO_RED else CONTRADICTED_PRIOR)
    # Blue ink holds back more red than green. The colour fringes of a sharpened scan do not.
    odds[Ink.BLUE] = BLUE_WEIGHT * blueness + (COLOUR_PRIOR if redness < 0 else CONTRADICTED_PRIOR)
    return odds
