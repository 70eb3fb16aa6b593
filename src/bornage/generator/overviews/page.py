"""A page at low resolution, with its truth, and the ready-made lettering that is stamped on it."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.generator.canvas import Colour, overlay, trace
from bornage.generator.handwriting import choose_hand
from bornage.generator.lettering import write
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.texts import PLACES, a_name, a_word
from bornage.legend import Cover

SUPERSAMPLING = 2
WORD_PX = 28
"""Words are drawn once at this height, and scaled when they are stamped."""
HANDS, WORDS = 40, 12
"""So many hands are kept, with so many words of each kind."""


def bits(*covers: int) -> int:
    """Return the set of covers as a bit mask. Truth is such a set, so that it may be partial."""
    return sum(1 << cover for cover in covers)


MARGIN, BACKING, INSET = bits(Cover.MARGIN), bits(len(Cover)), bits(len(Cover) + 1)
"""Beside the covers, truth knows what lies off the paper, and marks the insets in the margin."""


class Page:
    """Holds washes, pen work and truth. Like a `Canvas`, it is white where light passes."""

    def __init__(self, rng: Rng, width_px: int, height_px: int, fonts: tuple[Path, ...]) -> None:
        self.rng, self.fonts = rng, fonts
        self.size = np.array([width_px, height_px], float)
        self.wash = np.full((height_px, width_px, 3), 255, np.uint8)
        self.ink = np.zeros((height_px * SUPERSAMPLING, width_px * SUPERSAMPLING), np.uint8)
        self.truth = np.full((height_px, width_px), MARGIN, np.uint8)
        self.strength = rng.size(0.22, 1)
        """How dark the pen is. A hairline keeps little of its contrast when a sheet is reduced."""

    def mask(self, polygons: Iterable[Floats] = ()) -> Bytes:
        """Return a picture of the page's size that is 1 inside the polygons."""
        mask = np.zeros(self.truth.shape, np.uint8)
        paint(mask, polygons, 1)
        return mask

    def draw(self, paths: Iterable[Floats], weight: float = 1, thickness: int = 1) -> None:
        """Draw lines that are `weight` times as dark as the page's pen."""
        trace(self.ink, paths, int(255 * min(self.strength * weight, 1)), thickness, SUPERSAMPLING)

    def stamp(
        self, picture: Bytes, centre: Floats, scale: float, angle: float = 0, weight: float = 1
    ) -> None:
        """Add a picture of ink around `centre`."""
        scale *= SUPERSAMPLING
        if scale < 0.6:
            size = np.maximum(np.multiply(picture.shape[::-1], scale), 1).astype(int)
            picture, scale = cv2.resize(picture, size.tolist(), interpolation=cv2.INTER_AREA), 1
        along, half = direction(angle) * scale, np.array(picture.shape[::-1]) / 2
        turn, middle = np.column_stack([along, across(along)]), centre * SUPERSAMPLING
        reach = np.abs(turn) @ half
        (left, top), (right, bottom) = np.clip([middle - reach, middle + reach + 1], 0, None).astype(int)
        if (part := self.ink[top:bottom, left:right]).size:
            placing = np.column_stack([turn, middle - (left, top) - turn @ half])
            warped = cv2.warpAffine(picture, placing, part.shape[::-1])
            np.maximum(
                part, cv2.convertScaleAbs(warped, alpha=min(self.strength * weight * 1.8, 1)), out=part
            )

    def word(self, hand: int, kind: str) -> Bytes:
        """Return a picture of a `number`, `word`, `name`, `title` or `letter`, `WORD_PX` high."""
        return _word(hand % HANDS, kind, self.rng.count(1, WORDS), self.fonts)

    def write(self, hand: int, kind: str, centre: Floats, height_px: float, angle: float = 0) -> None:
        """Stamp a word of some kind."""
        self.stamp(self.word(hand, kind), centre, height_px / WORD_PX, angle)

    def flattened(self, colour: Colour) -> Bytes:
        """Return the washes under pen work of the given colour."""
        depth = cv2.resize(self.ink, self.truth.shape[::-1], interpolation=cv2.INTER_AREA)
        passing = np.linspace(255, np.array(colour), 256).astype(np.uint8)[:, None]
        return overlay(self.wash, cv2.LUT(cv2.merge([depth] * 3), passing))


def paint(picture: Bytes, polygons: Iterable[Floats], value: Sequence[float] | int, scale: int = 1) -> None:
    """Fill polygons, which may overlap."""
    for polygon in polygons:
        cv2.fillPoly(picture, [(polygon * 16 * scale - 8).astype(np.int32)], value, shift=4)


def rectangle(low: Floats, high: Floats) -> Floats:
    """Return the closed outline of an upright rectangle."""
    return np.asarray(low + (high - low) * np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)]))


def rotation(angle: float) -> Floats:
    """Return the matrix that turns rows of coordinates."""
    return np.array([(math.cos(angle), math.sin(angle)), (-math.sin(angle), math.cos(angle))])


def grown(mask: Bytes, radius_px: float) -> Bytes:
    """Return a mask that is dilated by a disc, or eroded if the radius is negative."""
    if radius_px < 0:
        return 1 - grown(1 - mask, -radius_px)
    return np.asarray(cv2.distanceTransform(1 - mask, cv2.DIST_L2, 3) <= radius_px).view(np.uint8)


def outlines(mask: Bytes) -> list[Floats]:
    """Return the closed outlines of a mask."""
    contours = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    simple = (cv2.approxPolyDP(contour, 1, True)[:, 0] + 0.5 for contour in contours)
    return [np.vstack([each, each[:1]]) for each in simple]


@lru_cache(maxsize=4096)
def _word(hand: int, kind: str, index: int, fonts: tuple[Path, ...]) -> Bytes:
    rng = Rng((hand, index))
    text = {
        "number": str(int(rng.size(1, 3000))),
        "word": a_word(rng),
        "name": a_name(rng),
        "title": rng.pick(PLACES).upper(),
        "letter": rng.pick("ABCDEGHKLMNOPRSTV"),
    }[kind]
    paper = np.full((4 * WORD_PX, 2 * WORD_PX * (len(text) + 1), 3), 255, np.uint8)
    centre = np.array(paper.shape[1::-1]) / 2
    write(paper, rng, choose_hand(Rng(hand), fonts, 0.75), text, centre, direction(0), WORD_PX, (0, 0, 0))
    left, top, width, height = cv2.boundingRect(depth := 255 - paper[..., 0])
    return depth[top : top + max(height, 1), left : left + max(width, 1)].copy()
