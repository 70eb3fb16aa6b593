"""Adds the folds, gutters, joins, cuts and tears that run across a sheet and are no boundaries."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.generator.canvas import Colour, Strokes, coarsened, overlay, thinned
from bornage.generator.paths import curve, ramp, ribbon
from bornage.generator.sampling import Rng, across, direction

GRIME: tuple[Colour, ...] = ((25, 20, 20), (55, 35, 45), (70, 55, 40), (60, 60, 60), (110, 85, 55))
BACKINGS: tuple[Colour, ...] = (
    (250, 250, 248),
    (215, 205, 180),
    (175, 160, 130),
    (120, 110, 95),
    (35, 33, 30),
)


def damage_paper(rng: Rng, sheet: Bytes, kinds: Sequence[str], pen_px: float) -> tuple[Bytes, list[Floats]]:
    """Return the sheet with each kind of damage, and the course of each fold, join, cut or tear."""
    size, courses = np.array(sheet.shape[1::-1], float), []
    tilt = rng.about(0.008) if rng.odds(0.9) else rng.between(0, np.pi)
    for kind in kinds:
        spot, first = size * rng.uniform(0.08, 0.92, 2), rng.count(0, 3)
        crossed = kind in ("fold", "cards") and rng.odds(0.45)
        for quarter in range(first, first + 1 + crossed):
            way = (
                rng.heading() if kind == "tear" else direction(tilt + quarter * np.pi / 2 + rng.about(0.004))
            )
            sheet, course = DAMAGE[kind](rng, sheet, spot, way, pen_px)
            courses.append(course)
    return sheet, courses


def _line(sheet: Bytes, spot: Floats, way: Floats, step_px: float) -> Floats:
    reach = float(np.hypot(*sheet.shape[:2]))
    return np.asarray(spot + np.outer(np.arange(-reach, reach, step_px), way))


def _noise(rng: Rng, count: int, grain: float) -> Floats:
    return rng.cloud((count, 1), grain)[:, 0]


def _offsets(rng: Rng, sheet: Bytes, spot: Floats, way: Floats, rough_px: float) -> Floats:
    """Return each pixel's signed distance from a line whose course is rough by so many pixels."""
    offsets: Floats = ramp(across(way), sheet.shape) + np.float32((0.5 - spot) @ across(way))
    return offsets + np.float32(rough_px) * rng.cloud(sheet.shape, rng.size(12, 80))


def _lit(sheet: Bytes, light: Floats) -> Bytes:
    lit: Bytes = cv2.multiply(sheet, cv2.merge([light.astype(np.float32)] * 3), dtype=cv2.CV_8U)
    return lit


def _crack(rng: Rng, sheet: Bytes, path: Floats, widths_px: Floats, colour: Colour) -> Bytes:
    """Darken the sheet along a path, except where the width falls to nothing."""
    strokes = Strokes(*sheet.shape[1::-1])
    shown = widths_px > 0.25
    for run in np.split(np.arange(len(path)), np.flatnonzero(np.diff(shown)) + 1):
        if len(run) > 1 and shown[run[0]]:
            outline = ribbon(path[run], widths_px[run])
            strokes.fill(outline + rng.normal(0, 0.07, outline.shape) * widths_px[run].mean(), colour)
    return overlay(sheet, coarsened(strokes.fine))


def _fold(rng: Rng, sheet: Bytes, spot: Floats, way: Floats, pen_px: float) -> tuple[Bytes, Floats]:
    """Draw a fold as dark as ink, which swells, thins and breaks off, and is widest at `spot`."""
    path = _line(sheet, spot, way, 3)
    count, distance = len(path), np.hypot(*(path - spot).T)
    path = path + np.outer(_noise(rng, count, rng.size(4, 40)) * rng.size(0.1, 0.7), across(way))
    swell = 1 + rng.size(0.08, 0.8) * _noise(rng, count, rng.size(10, 60)) + 0.25 * _noise(rng, count, 2)
    widths = pen_px * (
        rng.size(0.6, 1.8) * swell + rng.rate(0.5, 1, 4) * np.exp(-distance / rng.size(25, 120))
    )
    sheet = _crack(rng, sheet, path, widths, thinned(rng.pick(GRIME), min(rng.between(0.5, 1.3), 1)))
    if rng.odds(0.45):
        offsets, band_px = _offsets(rng, sheet, spot, way, 0.5), rng.size(3, 30)
        light = 1 - rng.between(0.03, 0.25) * np.exp(-np.abs(offsets) / band_px) * (
            0.6 + 0.4 * np.sign(offsets)
        )
        sheet = _lit(sheet, light + rng.rate(0.5, 0.04, 0.15) * (np.abs(offsets + 2 * pen_px) < pen_px))
    return sheet, path[::8]


def _gutter(rng: Rng, sheet: Bytes, spot: Floats, way: Floats, pen_px: float) -> tuple[Bytes, Floats]:
    """Shade the two pages of a bound volume towards the dark slit between them."""
    offsets = _offsets(rng, sheet, spot, way, 0.3)
    reach = np.where(offsets > 0, np.float32(rng.size(5, 70)), np.float32(rng.size(3, 40)))
    slit = np.clip(pen_px * rng.size(0.4, 3) + 0.5 - np.abs(offsets), 0, 1) * rng.between(0.4, 0.9)
    light = (1 - rng.between(0.2, 0.7) * np.exp(-np.abs(offsets) / reach)) * (1 - slit)
    return _lit(sheet, light), _line(sheet, spot, way, 24)


def _join(rng: Rng, sheet: Bytes, spot: Floats, way: Floats, pen_px: float) -> tuple[Bytes, Floats]:
    """Paste two papers of unlike tone together, with a thin shadow along the upper one's edge."""
    offsets = _offsets(rng, sheet, spot, way, rng.size(0.1, 1))
    beyond, overlap = np.clip(offsets + 0.5, 0, 1), np.clip(rng.size(8, 50) - offsets, 0, 1)
    shadow = np.exp(-np.abs(offsets) / (pen_px * rng.size(0.4, 1.2))) * rng.between(0.1, 0.55)
    shadow *= np.clip(1 + 0.4 * rng.cloud(sheet.shape, rng.size(10, 80)), 0, 1.6)
    tone = beyond * (rng.between(-0.04, 0.1) + overlap * rng.rate(0.6, 0.02, 0.12))
    light = cv2.merge([1 - shadow - tone * share for share in (0.7, 1, rng.between(1, 1.8))])
    return cv2.multiply(sheet, light, dtype=cv2.CV_8U), _line(sheet, spot, way, 24)


def _tape(rng: Rng, sheet: Bytes, spot: Floats, way: Floats, pen_px: float) -> tuple[Bytes, Floats]:
    """Mend a fold with a strip of grey or yellowed tape, whose edges have gathered dirt."""
    inside = rng.size(6, 40) - np.abs(_offsets(rng, sheet, spot, way, rng.size(0.1, 1.2)))
    depth = (
        np.clip(inside, 0, 1) * rng.between(0.05, 0.25) * (1 + 0.25 * rng.cloud(sheet.shape, rng.size(6, 50)))
    )
    depth += np.exp(-np.abs(inside) / (pen_px * 0.7)) * rng.rate(0.6, 0.05, 0.25)
    light = cv2.merge([1 - depth * share for share in rng.pick(((1, 1, 1), (0.4, 0.9, 2)))])
    return cv2.multiply(sheet, light, dtype=cv2.CV_8U), _line(sheet, spot, way, 24)


def _cards(rng: Rng, sheet: Bytes, spot: Floats, way: Floats, pen_px: float) -> tuple[Bytes, Floats]:
    """Cut the sheet into cards, with a strip of their linen or of the scanner's bed between them."""
    offsets = _offsets(rng, sheet, spot, way, rng.size(0.1, 0.8))
    outside = np.abs(offsets) - rng.size(1.2, 7)
    weave = 1 + rng.rate(0.7, 0.03, 0.1) * rng.cloud(sheet.shape, 1.6)
    backing = _lit(np.full_like(sheet, rng.pick(BACKINGS)), weave)
    card = np.clip(outside + 0.5, 0, 1).astype(np.float32)
    shadow = np.where(offsets > 0, rng.between(0.2, 0.7), rng.between(0, 0.5))
    light = 1 - shadow * np.exp(-np.abs(outside) / (pen_px * rng.size(0.4, 1.2)))
    light -= rng.between(0, 0.15) * np.exp(-np.abs(outside) / 14) + rng.between(0, 0.07) * (offsets > 0)
    return _lit(cv2.blendLinear(sheet, backing, card, 1 - card), light), _line(sheet, spot, way, 24)


def _tear(rng: Rng, sheet: Bytes, spot: Floats, way: Floats, pen_px: float) -> tuple[Bytes, Floats]:
    """Draw a jagged tear that tapers to its ends."""
    count = rng.count(8, 30)
    path = curve(spot + np.cumsum(way * 11 + rng.normal(0, 4.5, (count, 2)), axis=0), 3)
    path += rng.normal(0, 0.6, path.shape)
    taper = np.sin(np.linspace(0.1, 3, len(path))) * (1 + 0.6 * _noise(rng, len(path), 3))
    colour = thinned(rng.pick(GRIME), rng.between(0.4, 0.9))
    return _crack(rng, sheet, path, taper * pen_px * rng.size(0.8, 3), colour), path


DAMAGE: dict[str, Callable[[Rng, Bytes, Floats, Floats, float], tuple[Bytes, Floats]]] = {
    "fold": _fold,
    "gutter": _gutter,
    "join": _join,
    "tape": _tape,
    "cards": _cards,
    "tear": _tear,
}
