"""Tells the colour of the ink from the pixels, for an engine that does not see it."""

import numpy as np

from bornage.arrays import Bytes
from bornage.legend import Ink
from bornage.ocr.crops import CROP_COLUMNS, CROP_ROWS, DIGIT_ROWS, Frame, crop

RED_RATIO = 0.62
"""Red ink takes less than this much red light for the green it takes. Rusty brown takes about 0.75."""
BLUE_RATIO = 0.85
"""Blue ink takes less than this much blue light for the green it takes."""
FULL_VOTE = 0.15
"""No column counts for more than one darkened by this share, or a black line would outvote pale red."""


def ink_of(rgb: Bytes, frame: Frame) -> Ink:
    """Return the ink for which the columns of the writing vote, by the light that they absorb."""
    rows = round((CROP_ROWS - 0.7 * DIGIT_ROWS) / 2)
    columns = min(round(CROP_COLUMNS * (1 - frame.length_px / frame.view_px) / 2), CROP_COLUMNS // 2 - 2)
    body = crop(rgb, frame)[rows:-rows, columns : CROP_COLUMNS - columns]
    pixels = body.reshape(-1, 3)
    ground = pixels[np.argsort(pixels[:, 1])[len(pixels) * 6 // 10 : len(pixels) * 9 // 10]].mean(axis=0)
    red, green, blue = (1 - body.mean(axis=0) / (ground + 1)).T
    inks = np.select([red < RED_RATIO * green, blue < BLUE_RATIO * green], [Ink.RED, Ink.BLUE], Ink.BLACK)
    return Ink(int(np.bincount(inks, green.clip(0, FULL_VOTE) ** 2, len(Ink)).argmax()))
