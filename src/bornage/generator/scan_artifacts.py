"""Ages a drawing's paper, and takes its picture as archives do: by scanner, camera or microfilm."""

from functools import cache

import cv2
import numpy as np
from PIL import Image

from bornage.arrays import Bytes, Floats, Mask
from bornage.generator.canvas import Canvas, Colour, overlay, stain, trace
from bornage.generator.conventions import Capture, Variation
from bornage.generator.paths import curve, ramp, ring
from bornage.generator.sampling import Rng, direction
from bornage.generator.styles import Style

PAPERS: tuple[Colour, ...] = (
    (250, 246, 238), (236, 226, 208), (246, 216, 164), (222, 208, 178), (250, 236, 170), (205, 203, 185),
    (196, 176, 128), (232, 230, 228), (254, 254, 252),
)  # fmt: skip
RUST: Colour = (225, 160, 70)


def age(rng: Rng, canvas: Canvas, wear: float) -> tuple[Bytes, Colour]:
    """Return the scan of a drawing, and the colour of its paper. `wear` runs from 0, as new, to 1."""
    sheet, bare = put_on_paper(rng, canvas, wear)
    scan = _scan(rng, sheet, wear)
    return scan, paper_colour(scan, bare)


def paper_colour(scan: Bytes, bare: Mask) -> Colour:
    """Return the colour of a scan at the bare pixels that `put_on_paper` found."""
    red, green, blue = np.median(scan[::4, ::4][bare], axis=0)
    return red, green, blue


def put_on_paper(rng: Rng, canvas: Canvas, wear: float, tone: Colour | None = None) -> tuple[Bytes, Mask]:
    """Return a drawing on aged paper, and which of every fourth row's and column's pixels are bare."""
    ink = canvas.ink()
    fading = 1 - rng.between(0, 0.25) * wear * np.abs(rng.cloud(ink.shape, rng.size(12, 150)))
    fading += rng.between(0, 0.22) * wear * rng.cloud(ink.shape, rng.size(1.5, 4))
    ink = 255 - cv2.multiply(255 - ink, cv2.merge([fading] * 3), dtype=cv2.CV_8U)
    drawing = overlay(ink, canvas.wash)
    if rng.odds(0.2 * wear):
        verso = cv2.GaussianBlur(255 - ink[::-1, :, 1], (0, 0), rng.between(1.2, 3))
        stain(drawing, verso * np.float32(rng.between(0.08, 0.25) / 255), (60, 45, 30))
    _blemish(rng, drawing, wear)
    red, green, blue = np.minimum(
        np.array(tone or rng.pick(PAPERS)) * rng.between(0.9, 1.03) + rng.normal(0, 3, 3), 255
    )
    light = 1 + rng.between(0, 0.03) * rng.cloud(ink.shape, rng.size(100, 500))
    light += rng.size(0.003, 0.035) * wear * rng.cloud(ink.shape, rng.size(1.2, 4))
    light += rng.rate(0.3, 0, 0.015) * rng.cloud((len(ink), 1), rng.between(2, 4))  # laid lines
    paper = cv2.merge([light * np.float32(part / 255) for part in (red, green, blue)])
    darkest = np.minimum.reduce(cv2.split(drawing[::4, ::4]))
    return cv2.multiply(drawing, paper, dtype=cv2.CV_8U), darkest >= np.quantile(darkest, 0.98)


def _blemish(rng: Rng, drawing: Bytes, wear: float) -> None:
    shape, size = drawing.shape[:2], np.array(drawing.shape[1::-1])
    if rng.odds(0.6 * wear):  # damp stains, with or without a tide line
        damp = rng.cloud(shape, rng.size(30, 200)) + 0.2 * rng.cloud(shape, 9) - rng.between(1.2, 2.3)
        depth = np.clip(damp * rng.size(1, 8), 0, 1) + rng.rate(0.4, 0.3, 1) * np.exp(-np.square(damp * 12))
        stain(drawing, depth * rng.between(0.1, 0.7), rng.pick((RUST, RUST, (170, 160, 140))))
    specks = np.full_like(drawing, 255)
    for _ in range(int(rng.size(1, 150) * wear * size.prod() / 6e5)):
        speck = size * rng.random(2) + rng.normal(0, rng.size(0.3, 3), (3, 2))
        trace(specks, [speck], rng.pick((RUST, (90, 70, 50), (170, 160, 150))), rng.pick((1, 1, 1, 2, 3)))
    drawing[:] = overlay(drawing, cv2.GaussianBlur(specks, (0, 0), 0.7))
    for _ in range(rng.count(1, 2) if rng.odds(0.3 * wear) else 0):
        stain(drawing, _dirty_crease(rng, shape), rng.pick(((110, 100, 85), (170, 125, 60))))


def _dirty_crease(rng: Rng, shape: tuple[int, ...]) -> Floats:
    """Return the depth of a crease that is a ragged thread in a soft band of dirt."""
    size = np.array(shape[::-1])
    way = rng.pick((np.array([1.0, 0]), np.array([0, 1.0]), rng.heading()))
    knots = size * rng.random(2) + np.outer(np.linspace(-1, 1, 60), way) * size.max()
    crease = np.zeros(shape, np.uint8)
    trace(crease, [curve(knots + rng.normal(0, rng.size(0.3, 4), knots.shape), 3)], 255, rng.count(1, 3))
    thread = crease * np.clip(0.6 + 0.5 * rng.cloud(shape, 14), 0, 1) / 255
    band = cv2.blur(thread, (rng.count(7, 25),) * 2) * rng.between(0.5, 3)
    depth: Floats = (cv2.GaussianBlur(thread, (0, 0), rng.between(1, 2)) + band) * rng.between(0.15, 0.6)
    return depth


def _scan(rng: Rng, sheet: Bytes, wear: float) -> Bytes:
    sheet = cv2.GaussianBlur(sheet, (0, 0), 0.3 + wear * rng.size(0.05, 0.8))
    if rng.odds(0.35):
        sheet = sharpen(rng, sheet)
    noise = rng.standard_normal(sheet.shape, dtype=np.float32) * rng.size(0.5, 5) * wear
    return store(rng, cv2.add(sheet, noise, dtype=cv2.CV_8U), wear)


def sharpen(rng: Rng, sheet: Bytes) -> Bytes:
    """Return a picture with the unsharp mask that scanners and cameras apply."""
    amount = rng.between(0.3, 1.3)
    blurred = cv2.GaussianBlur(sheet, (0, 0), rng.between(1, 2.5))
    sharp: Bytes = cv2.addWeighted(sheet, 1 + amount, blurred, -amount, 0)
    return sharp


def as_jpeg(sheet: Bytes, quality: int) -> Bytes:
    """Return a picture as it is after being saved as a JPEG."""
    encoded = cv2.imencode(
        ".jpg", cv2.cvtColor(sheet, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, quality]
    )[1]
    decoded: Bytes = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
    return decoded


def store(rng: Rng, sheet: Bytes, wear: float) -> Bytes:
    """Return a picture as it is after being saved, in a format that may lose colour or detail."""
    storage = rng.weighted(
        {"jpeg": 0.6, "plain": 0.25, "palette": 0.07 * wear, "grey": 0.04 * wear, "bits": 0.015 * wear}
    )
    if storage == "jpeg":
        sheet = as_jpeg(sheet, rng.count(int(90 - 50 * wear), 95))
    elif storage == "palette":
        sheet = np.array(
            Image.fromarray(sheet).quantize(rng.count(24, 128), Image.Quantize.FASTOCTREE).convert("RGB")
        )
    elif storage != "plain":
        grey = cv2.cvtColor(sheet, cv2.COLOR_RGB2GRAY)
        if storage == "bits":
            grey = cv2.adaptiveThreshold(grey, 255, cv2.ADAPTIVE_THRESH_MEAN_C, cv2.THRESH_BINARY, 21, 11)
        sheet = cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB)
    return sheet


def add_creases_and_grain(rng: Rng, scan: Bytes, variation: Variation) -> Bytes:
    """Return a scan with the crease, yellowing and grain that the variation asks for."""
    shape = scan.shape[:2]
    if variation.creased:
        scan = _creased(rng, scan)
    if variation.yellowed:
        tan = rng.size(0.01, 0.05) * rng.cloud(shape, rng.size(80, 400))
        scan = cv2.multiply(scan, cv2.merge([1 - tan * share for share in (0.2, 0.45, 1)]), dtype=cv2.CV_8U)
    if variation.grainy:
        # Sharpened, and resampled to the nearest pixel: hairlines come out as strings of beads.
        beads = np.sin(ramp(rng.heading(), shape) * rng.between(0.7, 2.5)) * rng.rate(0.6, 0.3, 0.7)
        detail = cv2.subtract(scan, cv2.GaussianBlur(scan, (0, 0), rng.between(1.5, 3)), dtype=cv2.CV_32F)
        grain = rng.cloud(shape, rng.between(1, 2)) * rng.between(4, 13)
        grain += rng.cloud((len(scan), 1), rng.between(2, 6)) * rng.rate(0.5, 2, 6)  # laid lines
        harshness = detail * (rng.between(0.2, 0.8) + beads)[..., None] + grain[..., None]
        scan = cv2.add(scan, harshness, dtype=cv2.CV_8U)
    return scan


def _creased(rng: Rng, scan: Bytes) -> Bytes:
    """Add a dark furrow beside a pale ridge, from which the ink may be rubbed, perhaps under tape."""
    shape = scan.shape[:2]
    way = direction(rng.count(0, 3) * np.pi / 2 + rng.about(0.01))
    aside = ramp(way, shape) - np.float32(way @ (shape[::-1] * rng.random(2)))
    aside += rng.between(0.3, 1.5) * rng.cloud(shape, rng.size(20, 90))
    width_px, unevenness = rng.size(1.8, 7), 1 + 0.3 * rng.cloud(shape, rng.size(6, 40))
    furrow, ridge, shade = (
        np.exp(-np.square((aside - at * width_px) / (wide * width_px)).clip(max=20))
        for at, wide in ((0, 1), (1.8, 0.8), (-4, 8))
    )
    tape = np.clip(rng.between(15, 60) - np.abs(aside), 0, 1) * rng.rate(0.25, 0.03, 0.1)
    light = rng.between(0, 0.15) * ridge - rng.between(0.1, 0.4) * furrow - rng.between(0, 0.12) * shade
    rubbed = (np.minimum(furrow + ridge, 1) * rng.rate(0.6, 0.7, 1.5)).clip(max=1).astype(np.float32)
    scan = cv2.blendLinear(cv2.morphologyEx(scan, cv2.MORPH_CLOSE, np.ones((5, 5))), scan, rubbed, 1 - rubbed)
    lit: Bytes = cv2.multiply(scan, cv2.merge([1 + light * unevenness - tape] * 3), dtype=cv2.CV_8U)
    return lit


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
    if medium == "photo" and rng.odds(0.4):  # the far side is out of focus
        far = ramp(rng.heading(), sheet.shape)
        far = (far - far.min()) / np.ptp(far)
        sheet = cv2.blendLinear(
            cv2.GaussianBlur(sheet, (0, 0), 0.1 + wear * detail_px / 2), sheet, far, 1 - far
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
