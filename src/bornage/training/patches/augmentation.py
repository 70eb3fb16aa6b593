"""MapReader's flips, blur and loss of resolution, and what else a sheet of the same series may differ by."""

import math

import cv2
import numpy as np

from bornage.arrays import Bytes
from bornage.cropping import crop_matrix, warp
from bornage.generator.sampling import Rng
from bornage.training.patches.examples import SLACK_PX

COARSE_SHARE = 0.5
"""MapReader reduces its patches of about 100 px to 50."""
SHIFT_PX = 3
"""More would often move a labelled thing out of its patch."""
STRETCH, TILT_RAD = 0.06, 0.12
LEVELS = np.arange(256)[:, None, None] / 255


def augmented(wide: Bytes, dice: Rng, degrade: float) -> Bytes:
    """A view of a picture with `SLACK_PX` around it. `degrade` is the odds of blur, and of coarsening."""
    side = len(wide) - 2 * SLACK_PX
    centre = len(wide) / 2 + dice.integers(-SHIFT_PX, SHIFT_PX + 1, 2)
    angle_rad, steps_px = dice.count(0, 3) * math.pi / 2, np.array([dice.sign(), 1.0])
    if dice.odds(0.5):
        angle_rad += dice.between(-TILT_RAD, TILT_RAD)
        steps_px *= 1 + dice.uniform(-STRETCH, STRETCH, 2)
    view = warp(wide, crop_matrix(centre, (side, side), angle_rad, steps_px), (side, side), fill=None)
    if dice.odds(degrade):
        view = cv2.GaussianBlur(view, (0, 0), dice.between(0.3, 1))
    if dice.odds(degrade):
        coarse = cv2.resize(view, None, fx=COARSE_SHARE, fy=COARSE_SHARE, interpolation=cv2.INTER_AREA)
        view = cv2.resize(coarse, (side, side))
    tint = np.exp(dice.rng.normal(0, 0.03, 3) + dice.about(0.05))
    curve = np.clip(255 * LEVELS ** np.exp(dice.about(0.2)) * tint, 0, 255).astype(np.uint8)
    toned: Bytes = cv2.LUT(view, curve)
    return toned
