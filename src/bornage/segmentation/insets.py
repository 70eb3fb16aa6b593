"""Finds the insets that show parcels, which are left out with the margin and so must go to review.

The layout network calls an inset margin for its frame and its size. Shown only a window inside one, it sees
a map, and the line network sees faces there. A title or an ornament may pass the first test, and a table the
second, but seldom both.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from scipy.special import softmax

from bornage.arrays import Bytes, Floats
from bornage.ingestion import SheetReader
from bornage.ingestion.morphology import dilated
from bornage.legend import Cover
from bornage.models.engine import Network
from bornage.tiling import ALIGNMENT_PX, Box

WINDOW_PX, MOST_WINDOWS = 100, 10
"""So many windows of this side on the overview are tried, the most densely drawn first."""
STROKE_DEPTH, STROKE_REACH_PX, LEAST_DRAWN = 12, 4, 0.5
"""At least this share of a window lies so near to a stroke that is so many grey levels deep."""
VIEW_PX, LEAST_MAP = 224, 0.6
"""A window is enlarged to this side, and the layout network must take this share of it for map."""
LINES_PX, FEWEST_FACES, FACE_PX = 640, 4, 15
"""The line network sees at most this much of a window, and must find so many faces that are so wide."""


def find_insets(
    reader: SheetReader, overview: Bytes, margin: Floats, layout: Network, lines: Network
) -> Iterator[tuple[float, float]]:
    """Yield a place on each inset, in working pixels. `margin` is the probability of margin on the paper."""
    grey, page = (
        cv2.cvtColor(overview, cv2.COLOR_RGB2GRAY),
        Box(0, 0, reader.sheet.width_px, reader.sheet.height_px),
    )
    strokes = cv2.morphologyEx(grey, cv2.MORPH_BLACKHAT, np.ones((5, 5), np.uint8)) > STROKE_DEPTH
    drawn, outside = (
        cv2.blur(cv2.resize(each.astype(np.float32), grey.shape[::-1]), (WINDOW_PX,) * 2, borderType=0)
        for each in (dilated(strokes, STROKE_REACH_PX), margin > 0.5)
    )
    drawn *= outside > 0.9
    steps = np.divide(page[2:], grey.shape[::-1])
    for _ in range(MOST_WINDOWS):
        _, share, _, (column, row) = cv2.minMaxLoc(drawn)
        if share < LEAST_DRAWN:
            return
        x, y = np.multiply((column, row), steps).astype(int).tolist()
        window = Box(x, y, x, y).grown(int(WINDOW_PX * steps.min() / 2)).overlap(page)
        is_inset = window and _is_map(reader, window, layout) and _has_faces(reader, window, lines)
        if is_inset:
            yield float(x), float(y)
        reach = WINDOW_PX * (2 if is_inset else 1)  # one place is enough for an inset
        drawn[max(row - reach, 0) : row + reach, max(column - reach, 0) : column + reach] = 0


def _is_map(reader: SheetReader, window: Box, network: Network) -> bool:
    odds = softmax(network(reader.overview(window, VIEW_PX, VIEW_PX)[None])["cover"][0], axis=0)
    return bool(odds[Cover.MARGIN + 1 : len(Cover)].sum(axis=0).mean() > LEAST_MAP)


def _has_faces(reader: SheetReader, window: Box, network: Network) -> bool:
    seen = Box.around(window.grown(min(0, (LINES_PX - window.width) // 2)))
    rgb = reader.tile(seen, ALIGNMENT_PX).balanced(reader.sheet.paper_rgb)
    is_line = dilated(network(rgb[None])["line"][0, 0] > 0, 1)
    _, faces = cv2.connectedComponents((~is_line).view(np.uint8), connectivity=4)
    return len(np.unique(faces[~dilated(is_line, FACE_PX // 2)])) >= FEWEST_FACES
