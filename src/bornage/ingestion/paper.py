"""Estimates the colour of the bare paper where the drawing is."""

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats, Mask
from bornage.ingestion.bands import Rgb
from bornage.ingestion.morphology import dilated
from bornage.ingestion.samples import Patch, sample_drawing
from bornage.tiling import Box

WHITE = (255, 255, 255)
STEP_PX = 4
"""Colours are means over squares of this side, which evens out grain and dithering."""
BETWEEN_INK_PX = 128
"""Paper counts where strokes lie within this distance on opposite sides, unlike on a scanner's bed."""
MIN_COLOURS = 50
"""With fewer colours from between strokes there is no drawing to speak of, and all the picture counts."""
MAX_COLOURS = 3000
TONE_RADIUS = 8.0
"""Colours this close in RGB are one tone. The palest washes lie about twice as far from their paper."""
MAX_TONES = 12
MIN_SHARE = 0.03
"""The streets of a town that is washed all over still make this share of it."""
MAIN_TONE_BONUS = 12.0
"""In grey levels, for a tone that covers everything: it is not beaten by a slightly lighter patch."""
PINK_PENALTY = 3.0
"""Paper yellows and never turns pink, so a thin carmine wash loses even where it is as light."""
LUMA = np.array([0.299, 0.587, 0.114])


def paper_colour(rgb: Bytes) -> Rgb:
    """Return the colour of the bare paper of a picture held in memory."""
    height, width = rgb.shape[:2]

    def read(box: Box) -> tuple[Bytes, Mask]:
        return rgb[box.within(Box(0, 0, width, height))], np.ones((box.height, box.width), bool)

    return paper_of(sample_drawing(read, width, height))


def paper_of(patches: list[Patch]) -> Rgb:
    """Return the lightest common tone between the strokes, since a wash can only darken paper."""
    if not patches:
        return WHITE
    backgrounds = [_background(patch) for patch in patches]
    colours = np.concatenate([colours[enclosed] for colours, enclosed in backgrounds])
    if len(colours) < MIN_COLOURS:
        colours = np.concatenate([colours for colours, _ in backgrounds])
    if not len(colours):
        return WHITE
    tones = _tones(colours[:: 1 + len(colours) // MAX_COLOURS])
    least = min(MIN_SHARE, max(share for _, share in tones))
    paper, _ = max(
        (tone for tone in tones if tone[1] >= least),
        key=_paper_score,
    )
    red, green, blue = (round(value) for value in paper.tolist())
    return red, green, blue


def _paper_score(tone: tuple[Floats, float]) -> float:
    colour, share = tone
    red, green, blue = colour
    pinkness = max(0.0, min(red, blue) - green)
    return float(colour @ LUMA + MAIN_TONE_BONUS * share - PINK_PENALTY * pinkness)


def _background(patch: Patch) -> tuple[Floats, Mask]:
    """Return the colours of a patch away from its ink, and which of them lie between strokes."""
    colours = cv2.blur(patch.rgb, (STEP_PX, STEP_PX))[::STEP_PX, ::STEP_PX]
    valid = ~dilated(~patch.valid, STEP_PX // 2)[::STEP_PX, ::STEP_PX]
    inked = dilated(patch.ink, STEP_PX // 2 + 1)[::STEP_PX, ::STEP_PX].astype(np.uint8)
    ray = np.ones((1, BETWEEN_INK_PX // STEP_PX), np.uint8)
    right, left = (cv2.dilate(inked, ray, anchor=(end, 0)) for end in (0, ray.size - 1))
    below, above = (cv2.dilate(inked, ray.T, anchor=(0, end)) for end in (0, ray.size - 1))
    bare = valid & (inked == 0)
    chosen = bare if bare.any() else valid
    return colours[chosen].astype(float), (left & right | above & below)[chosen] > 0


def _tones(colours: Floats) -> list[tuple[Floats, float]]:
    """Return the commonest tones and their shares, by mean shift from the fullest bin of what is left."""
    tones: list[tuple[Floats, float]] = []
    left = colours
    while len(left) and len(tones) < MAX_TONES:
        bins = (left // TONE_RADIUS).astype(int) @ (1, 32, 1024)
        start = left[bins == np.bincount(bins).argmax()].mean(axis=0)
        centre = start
        for _ in range(5):
            near = ((colours - centre) ** 2).sum(axis=1) <= TONE_RADIUS**2
            centre = colours[near].mean(axis=0)
        tones.append((centre, float(near.mean())))
        for taken in (start, centre):
            left = left[((left - taken) ** 2).sum(axis=1) > (1.5 * TONE_RADIUS) ** 2]
    return tones
