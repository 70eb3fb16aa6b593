"""Adds what time, a binding, daylight and the scanner do to a drawing."""

import cv2
import numpy as np
from PIL import Image

from bornage.arrays import Bytes, Floats, Mask
from bornage.generator.canvas import Canvas, Colour, overlay, stain, trace
from bornage.generator.conventions import Manner
from bornage.generator.paths import curve, ramp
from bornage.generator.sampling import Rng, direction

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
        stain(drawing, _fold(rng, shape), rng.pick(((110, 100, 85), (170, 125, 60))))


def _fold(rng: Rng, shape: tuple[int, ...]) -> Floats:
    """A crease or tear: a ragged thread in a soft band of dirt."""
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


def handle(rng: Rng, scan: Bytes, manner: Manner) -> Bytes:
    shape = scan.shape[:2]
    if manner.creased:
        scan = _creased(rng, scan)
    if manner.yellowed:
        tan = rng.size(0.01, 0.05) * rng.cloud(shape, rng.size(80, 400))
        scan = cv2.multiply(scan, cv2.merge([1 - tan * share for share in (0.2, 0.45, 1)]), dtype=cv2.CV_8U)
    if manner.grainy:
        # Sharpened, and resampled to the nearest pixel: hairlines come out as strings of beads.
        beads = np.sin(ramp(rng.heading(), shape) * rng.between(0.7, 2.5)) * rng.rate(0.6, 0.3, 0.7)
        detail = cv2.subtract(scan, cv2.GaussianBlur(scan, (0, 0), rng.between(1.5, 3)), dtype=cv2.CV_32F)
        grain = rng.cloud(shape, rng.between(1, 2)) * rng.between(4, 13)
        grain += rng.cloud((len(scan), 1), rng.between(2, 6)) * rng.rate(0.5, 2, 6)  # laid lines
        harshness = detail * (rng.between(0.2, 0.8) + beads)[..., None] + grain[..., None]
        scan = cv2.add(scan, harshness, dtype=cv2.CV_8U)
    return scan


def _creased(rng: Rng, scan: Bytes) -> Bytes:
    """A dark furrow beside a pale ridge, from which the ink may be rubbed, perhaps under a strip of tape."""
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
