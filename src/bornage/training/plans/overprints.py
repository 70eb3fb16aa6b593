"""Augmentations that cover symbols with washes, stamps and stains. Each changes a picture in place.

A table has a row for each symbol, which begins with its x, y and diameter.
"""

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.generator import drafting
from bornage.generator.canvas import stain, trace
from bornage.generator.sampling import Rng
from bornage.generator.scan_artifacts import RUST
from bornage.generator.styles import BANDS, BLACKS, BLUES, REDS
from bornage.models.balance import PAPER_LEVEL

PRINTED = "0368926890abdegopqDOPQRB &@x+"


def limit_line(rng: Rng, rgb: Bytes, paths: list[Floats]) -> None:
    """Washes a limit line over boundaries. A red one neither strikes out their symbols nor makes them red."""
    depth, width_px = np.zeros(rgb.shape[:2], np.uint8), rng.size(4, 14)
    aside = rng.heading() * rng.rate(0.5, 0.2, 0.6) * width_px
    trace(depth, [path + aside for path in paths], 255, round(width_px))
    blurred = cv2.GaussianBlur(depth, (0, 0), rng.between(0.5, 1.5))
    colour = rng.pick(rng.pick((drafting.RED_BANDS, drafting.RED_BANDS, drafting.YELLOW_BANDS, BANDS)))
    stain(rgb, blurred * np.float32(rng.between(0.45, 1) / 255), colour)


def stamp(rng: Rng, rgb: Bytes, table: Floats) -> None:
    """Prints round letters and figures, as archives' stamps and captions do, clear of the symbols."""
    text, scale = "".join(rng.pick(PRINTED) for _ in range(rng.count(2, 6))), rng.size(0.4, 1.5)
    ink = np.zeros(rgb.shape[:2], np.uint8)
    corner = rng.count(-10, len(rgb) // 2), rng.count(15, len(rgb))
    font, width = rng.count(0, cv2.FONT_HERSHEY_SCRIPT_COMPLEX), round(scale * rng.between(1.3, 3.5))
    cv2.putText(ink, text, corner, font, scale, 255, max(width, 1), cv2.LINE_AA)
    for x, y, diameter in table[:, :3].tolist():
        cv2.circle(ink, (round(x), round(y)), round(0.6 * diameter), 0, cv2.FILLED)
    depth = cv2.GaussianBlur(ink, (0, 0), rng.between(0.4, 1))[..., None] * rng.between(0.6, 1) / 255
    rgb[:] = rgb * (1 - depth) + depth * rng.pick(rng.pick((BLACKS, BLACKS, BLUES, REDS)))


def rust(rng: Rng, rgb: Bytes) -> None:
    """Add a rust stain near the middle of the picture."""
    depth, middle = np.zeros(rgb.shape[:2], np.uint8), rng.normal(len(rgb) / 2, len(rgb) / 5, 2)
    reach_px = rng.size(0.5, 3)
    trace(depth, [middle + np.outer((-1, 1), rng.heading()) * reach_px], 255, round(rng.size(4, 20)))
    blurred = cv2.GaussianBlur(depth, (0, 0), rng.between(0.7, 2.5))
    stain(rgb, blurred * np.float32(rng.between(0.4, 1) / 255), RUST)


def cover(rng: Rng, rgb: Bytes, table: Floats) -> Floats:
    """Hide a strip, or all beyond a scan's edges, and return the rows of the symbols that still show."""
    hidden = np.zeros(rgb.shape[:2], np.uint8)
    if rng.odds(0.5):
        strip = rng.uniform(0, len(rgb), 2) + np.outer((-1, 1), rng.heading()) * 2 * len(rgb)
        trace(hidden, [strip], 1, rng.count(3, 12))
        rgb[hidden > 0] = rng.uniform(0, 255, 3)
    else:
        left, top, right, bottom = rng.integers(0, 34, 4).tolist()
        hidden[:] = 1
        hidden[top : len(rgb) - bottom, left : len(rgb) - right] = 0
        rgb[hidden > 0] = PAPER_LEVEL
    columns, rows = table[:, :2].astype(int).clip(0, len(rgb) - 1).T
    depth = cv2.distanceTransform(hidden, cv2.DIST_L2, 3)[rows, columns]
    return np.asarray(table[depth <= 0.15 * table[:, 2]])
