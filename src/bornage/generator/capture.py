"""Takes the picture of a sheet as archives do: by scanner, camera or microfilm, and with a watermark."""

from functools import cache

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.generator.canvas import trace
from bornage.generator.conventions import Capture
from bornage.generator.paths import ramp, ring
from bornage.generator.sampling import Rng
from bornage.generator.scan_artifacts import as_jpeg, sharpen, store
from bornage.generator.styles import Style

WATERMARKS = ("ARCHIVES", "(c) Archiv", "COPY", "State Archive", "www.archive", "KOPIA", "Archivio di Stato")
NOISE_TILE_PX = 1024
FIRM_STRENGTH = 0.65
"""Lines that are paler than this get less blur, or they would vanish."""


def capture_sheet(rng: Rng, sheet: Bytes, capture: Capture, style: Style, wear: float) -> Bytes:
    """Return the picture of a sheet. Its blur is bounded by what the style's pen and digits can bear."""
    size, medium = sheet.shape[1::-1], capture.medium
    contrast = min(style.pen.strength * style.faintness / FIRM_STRENGTH, 1)
    detail_px = min(style.digit_px / 7, style.pen.width_px * 1.1 + 0.3) * contrast
    if medium in ("photo", "microfilm") or rng.odds(0.1):
        sheet = _light_unevenly(rng, sheet)
    blur_px = detail_px * (rng.between(0.3, 0.7) if rng.odds(0.35) else rng.between(0.05, 0.35))
    sheet = cv2.GaussianBlur(
        sheet, (0, 0), 0.3 + wear * blur_px * (0.35 if medium in ("bitonal", "blocky", "enlarged") else 1)
    )
    if medium in ("blocky", "enlarged"):
        shrink = 1 / max(detail_px * rng.between(0.75, 1.05), 1.1)
        sheet = cv2.resize(sheet, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
    if rng.odds(0.7 if medium == "photo" else 0.3):
        sheet = sharpen(rng, sheet)
    sheet = cv2.addWeighted(
        sheet, 1, _noise(rng, sheet.shape), rng.size(0.5, 6) * wear / 32, 0, dtype=cv2.CV_8U
    )
    if medium == "microfilm":
        sheet = _microfilm(rng, sheet)
    elif medium == "bitonal":
        sheet = _bitonal(rng, sheet)
    elif medium == "photo" and rng.odds(0.5):  # a phone smooths the paper and breaks up fine strokes
        sheet = cv2.bilateralFilter(sheet, 5, rng.between(15, 45) * contrast**2, 3)
    if capture.watermark:
        sheet = _watermark(rng, sheet)
    if medium == "blocky":
        sheet = as_jpeg(sheet, rng.count(25, 55))
    elif medium != "bitonal" or rng.odds(0.5):
        sheet = store(rng, sheet, wear)
    blocks = medium == "blocky" and rng.odds(0.6)
    return np.asarray(
        cv2.resize(sheet, size, interpolation=cv2.INTER_NEAREST_EXACT if blocks else cv2.INTER_CUBIC)
    )


@cache
def _noise_tile() -> Floats:
    """Return normal noise with a spread of 32. Cutting from it is far cheaper than drawing noise anew."""
    noise = np.random.default_rng(0).standard_normal((NOISE_TILE_PX, NOISE_TILE_PX, 3), np.float32)
    return noise * 32


def _noise(rng: Rng, shape: tuple[int, ...]) -> Floats:
    repeats = [side // NOISE_TILE_PX + 1 for side in shape[:2]]
    tile = _noise_tile() if max(repeats) == 1 else np.tile(_noise_tile(), (*repeats, 1))
    top, left = (rng.count(0, tile.shape[axis] - shape[axis]) for axis in (0, 1))
    return tile[top : top + shape[0], left : left + shape[1]]


def _light_unevenly(rng: Rng, sheet: Bytes) -> Bytes:
    """Add a fall of light, a colour cast, the shading of cockled paper and perhaps a shadow's edge."""
    shape = sheet.shape[:2]
    slope = ramp(rng.heading(), shape) / np.float32(max(shape))
    slope -= slope.mean()
    light = rng.between(0.8, 1) + slope * rng.between(0, 0.35)
    light += rng.size(0.01, 0.06) * rng.cloud(shape, rng.size(40, 250))
    light -= rng.rate(0.4, 0.03, 0.12) * np.abs(rng.cloud(shape, rng.size(60, 200))).clip(max=0.6)
    light *= 1 - rng.rate(0.25, 0.1, 0.35) * np.clip((slope - rng.about(0.2)) * rng.size(6, 80), 0, 1)
    cast = [light * np.float32(1 + rng.about(0.025)) + slope * rng.about(0.04) for _ in range(3)]
    lit: Bytes = cv2.multiply(sheet, cv2.merge(cast), dtype=cv2.CV_8U)
    return lit


def _microfilm(rng: Rng, sheet: Bytes) -> Bytes:
    """Copy the sheet to grey film of hard contrast, with grain and the scratches of its reader."""
    grey = cv2.cvtColor(sheet, cv2.COLOR_RGB2GRAY)
    paper, level, gain = np.median(grey[::8, ::8]), rng.between(150, 240), rng.between(1, 1.8)
    film = (grey - np.float32(paper)) * np.float32(gain) + np.float32(level)
    film += rng.size(2, 9) * rng.cloud(grey.shape, rng.between(1.2, 2.5))
    scratches, upright = np.zeros_like(grey), rng.odds(0.5)
    for at in rng.random(rng.count(0, 5)):
        ends = np.array([(rng.between(-1, 0.5), at), (rng.between(0.6, 2), at + rng.about(0.003))])
        trace(scratches, [(ends[:, ::-1] if upright else ends) * grey.shape[::-1]], rng.count(12, 50), 1)
    film += scratches * np.float32(rng.sign())
    return np.dstack([film.clip(0, 255).astype(np.uint8)] * 3)


def _bitonal(rng: Rng, sheet: Bytes) -> Bytes:
    grey = cv2.cvtColor(sheet, cv2.COLOR_RGB2GRAY)
    grey = cv2.adaptiveThreshold(
        grey, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 31, rng.count(14, 34)
    )
    if rng.odds(0.4):  # it was reduced afterwards
        grey = cv2.GaussianBlur(grey, (0, 0), rng.between(0.4, 0.7))
    return np.dstack([grey] * 3)


def _watermark(rng: Rng, sheet: Bytes) -> Bytes:
    """Lay an archive's translucent name or emblem over the picture, once and large, or tiled."""
    side = int(np.hypot(*sheet.shape[:2]))
    mask, scale, text = np.zeros((side, side), np.uint8), rng.size(0.6, 5), rng.pick(WATERMARKS)
    font, thickness = rng.count(0, 4), max(int(scale * rng.between(1, 4)), 1)
    (length, height), _ = cv2.getTextSize(text, font, scale, thickness)
    emblem, pitch = rng.odds(0.3), np.array([length + height * 2, height * 3]) * rng.between(1, 2.2)
    for y in np.arange(rng.between(0, pitch[1]), side, pitch[1]):
        for x in np.arange(-rng.between(0, pitch[0]), side, pitch[0]):
            cv2.putText(mask, text, (int(x), int(y)), font, scale, 255, thickness)
            if emblem:
                trace(
                    mask, [ring(np.array([x + length / 2, y - height / 2]), length * 0.6, 48)], 255, thickness
                )
    turn = cv2.getRotationMatrix2D((side / 2, side / 2), rng.pick((0, 0, 30, 45, -30)), 1)
    turn[:, 2] -= (side - np.array(sheet.shape[1::-1])) / 2
    mask = cv2.blur(cv2.warpAffine(mask, turn, sheet.shape[1::-1]), (2, 2))
    opacity = mask * np.float32(rng.between(0.1, 0.4) / 255)
    colour = rng.pick(((255, 255, 255), (255, 255, 255), (120, 120, 120), (60, 60, 60), (90, 110, 170)))
    marked: Bytes = cv2.blendLinear(np.full_like(sheet, colour), sheet, opacity, 1 - opacity)
    return marked
