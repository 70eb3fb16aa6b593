"""MapReader's flips, blur and loss of resolution, and what else a sheet of the same series may differ by."""

import cv2
import numpy as np

from bornage.arrays import Bytes
from bornage.generator.sampling import Rng
from bornage.training.patches.examples import SLACK_PX

COARSE_SHARE = 0.5
"""MapReader reduces its patches of about 100 px to 50."""
SHIFT_PX = 3
"""More would often move a labelled thing out of its patch."""
STRETCH = 0.06
LEVELS = np.arange(256)[:, None, None] / 255


def augmented(wide: Bytes, dice: Rng, degrade: float) -> Bytes:
    """A view of a picture with `SLACK_PX` around it. `degrade` is the odds of blur, and of coarsening."""
    side = len(wide) - 2 * SLACK_PX
    reach = min(SLACK_PX - SHIFT_PX, round(side * STRETCH / 2)) * dice.odds(0.5)
    spans = [(dice.count(-SHIFT_PX, SHIFT_PX), dice.count(-reach, reach)) for _ in range(2)]
    rows, columns = (slice(SLACK_PX + by - more, SLACK_PX + by + side + more) for by, more in spans)
    view = cv2.resize(wide[rows, columns], (side, side))
    for turn in (cv2.transpose, lambda rgb: cv2.flip(rgb, 0), lambda rgb: cv2.flip(rgb, 1)):
        view = turn(view) if dice.odds(0.5) else view
    if dice.odds(degrade):
        view = cv2.GaussianBlur(view, (0, 0), dice.between(0.3, 1))
    if dice.odds(degrade):
        coarse = cv2.resize(view, None, fx=COARSE_SHARE, fy=COARSE_SHARE, interpolation=cv2.INTER_AREA)
        view = cv2.resize(coarse, (side, side))
    tint = np.exp(dice.rng.normal(0, 0.03, 3) + dice.about(0.05))
    curve = np.clip(255 * LEVELS ** np.exp(dice.about(0.2)) * tint, 0, 255).astype(np.uint8)
    toned: Bytes = cv2.LUT(view, curve)
    return toned
