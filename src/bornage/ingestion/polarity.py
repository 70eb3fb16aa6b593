"""Recognises negatives and blueprints, whose strokes are lighter than their ground."""

from functools import reduce

import cv2
import numpy as np

from bornage.arrays import Bytes
from bornage.ingestion.samples import MIN_DEPTH, WIDEST_STROKE_PX, spread_boxes
from bornage.ingestion.store import PixelStore

WINDOWS = 30
WINDOW_PX = 128
CLEAR_MAJORITY = 4
"""Light strokes must outweigh dark ones so many times. Grain and the gaps of hatching give both alike."""
DARKEST_POSITIVE = 150
"""A ground lighter than this grey is paper, whatever glints on it."""


def is_negative(pixels: PixelStore) -> bool:
    """Return whether a decoded scan shows light strokes on a dark ground."""
    light = dark = 0
    for box in spread_boxes(pixels.box, WINDOW_PX, WINDOWS):
        grey = cv2.cvtColor(pixels.read(box), cv2.COLOR_RGB2GRAY)
        ground = cv2.medianBlur(grey, WIDEST_STROKE_PX)
        if np.quantile(grey, 0.7) < DARKEST_POSITIVE:
            light += int(cv2.subtract(cv2.subtract(grey, ground), MIN_DEPTH).sum())
        dark += int(cv2.subtract(cv2.subtract(ground, grey), MIN_DEPTH).sum())
    return light > CLEAR_MAJORITY * dark


def as_positive(rgb: Bytes) -> Bytes:
    """Return a negative as dark strokes on grey paper. The colour of a blueprint means nothing."""
    grey = reduce(cv2.min, cv2.split(rgb))  # the channel in which a coloured ground is darkest
    return np.asarray(cv2.cvtColor(255 - grey, cv2.COLOR_GRAY2RGB))
