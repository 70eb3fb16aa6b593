"""What a binding, daylight or a harsh scanner does to a sheet that has aged already."""

import cv2
import numpy as np

from bornage.arrays import Bytes
from bornage.generator.chance import Dice, direction
from bornage.generator.manners import Manner
from bornage.generator.paths import ramp


def handle(dice: Dice, scan: Bytes, manner: Manner) -> Bytes:
    shape = scan.shape[:2]
    if manner.creased:
        scan = _creased(dice, scan)
    if manner.yellowed:
        tan = dice.size(0.01, 0.05) * dice.cloud(shape, dice.size(80, 400))
        scan = cv2.multiply(scan, cv2.merge([1 - tan * share for share in (0.2, 0.45, 1)]), dtype=cv2.CV_8U)
    if manner.grainy:
        # Sharpened, and resampled to the nearest pixel: hairlines come out as strings of beads.
        beads = np.sin(ramp(dice.heading(), shape) * dice.between(0.7, 2.5)) * dice.rate(0.6, 0.3, 0.7)
        detail = cv2.subtract(scan, cv2.GaussianBlur(scan, (0, 0), dice.between(1.5, 3)), dtype=cv2.CV_32F)
        grain = dice.cloud(shape, dice.between(1, 2)) * dice.between(4, 13)
        grain += dice.cloud((len(scan), 1), dice.between(2, 6)) * dice.rate(0.5, 2, 6)  # laid lines
        harshness = detail * (dice.between(0.2, 0.8) + beads)[..., None] + grain[..., None]
        scan = cv2.add(scan, harshness, dtype=cv2.CV_8U)
    return scan


def _creased(dice: Dice, scan: Bytes) -> Bytes:
    """A dark furrow beside a pale ridge, from which the ink may be rubbed, perhaps under a strip of tape."""
    shape = scan.shape[:2]
    way = direction(dice.count(0, 3) * np.pi / 2 + dice.about(0.01))
    aside = ramp(way, shape) - np.float32(way @ (shape[::-1] * dice.rng.random(2)))
    aside += dice.between(0.3, 1.5) * dice.cloud(shape, dice.size(20, 90))
    width_px, unevenness = dice.size(1.8, 7), 1 + 0.3 * dice.cloud(shape, dice.size(6, 40))
    furrow, ridge, shade = (
        np.exp(-np.square((aside - at * width_px) / (wide * width_px)).clip(max=20))
        for at, wide in ((0, 1), (1.8, 0.8), (-4, 8))
    )
    tape = np.clip(dice.between(15, 60) - np.abs(aside), 0, 1) * dice.rate(0.25, 0.03, 0.1)
    light = dice.between(0, 0.15) * ridge - dice.between(0.1, 0.4) * furrow - dice.between(0, 0.12) * shade
    rubbed = (np.minimum(furrow + ridge, 1) * dice.rate(0.6, 0.7, 1.5)).clip(max=1).astype(np.float32)
    scan = cv2.blendLinear(cv2.morphologyEx(scan, cv2.MORPH_CLOSE, np.ones((5, 5))), scan, rubbed, 1 - rubbed)
    lit: Bytes = cv2.multiply(scan, cv2.merge([1 + light * unevenness - tape] * 3), dtype=cv2.CV_8U)
    return lit
