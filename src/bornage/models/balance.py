"""The one preprocessing step that training and inference share."""

import cv2
import numpy as np

from bornage.arrays import Bytes

PAPER_LEVEL = 230
"""Bare paper is brought to this grey, which leaves room for paper that is lighter than most."""
DARKEST_PAPER = 60
"""Anything darker is no paper, and dividing by it would only blow up the noise."""


def balance(rgb: Bytes, paper_rgb: tuple[float, float, float]) -> Bytes:
    """The picture as it would be on neutral paper, so that yellowed paper is not taken for a wash."""
    balanced: Bytes = cv2.transform(rgb, np.diag(PAPER_LEVEL / np.maximum(paper_rgb, DARKEST_PAPER)))
    return balanced
