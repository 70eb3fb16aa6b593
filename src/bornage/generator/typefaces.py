"""Writes in a typeface."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bornage.arrays import Bytes
from bornage.generator.handwriting import MASTER_PX, UNIT_PX, Handwriting, Master, Place
from bornage.generator.sampling import Rng

FONT_FILES = (
    "EBGaramond12-Italic.otf", "EBGaramond12-Regular.otf", "EBGaramond12-Bold.otf", "Cardoi99.ttf",
    "Cardob101.ttf", "Fanwood-Italic.otf", "LindenHill-Italic.otf", "Joscelyn-Regular.otf",
    "DancingScript-Regular.otf", "DancingScript-Bold.otf", "Kristi.ttf", "KaushanScript-Regular.otf",
    "Ecolier-court.ttf", "Havana-Regular.otf", "JunicodeTwoBeta-BoldItalic.otf", "Breip.ttf",
    "JunicodeTwoBeta-Regular.otf", "BecauseWeBuild-Regular.otf", "BecauseWeLearn-Regular.otf",
)  # fmt: skip
"""Period and script faces under the Open Font Licence."""
_MARGIN_PX = 4


def installed_fonts(folder: Path = Path("/usr/share/fonts")) -> tuple[Path, ...]:
    """Those of the generator's typefaces that are found under a folder."""
    found = {path.name: path for path in folder.rglob("*.?tf")}
    return tuple(found[name] for name in FONT_FILES if name in found)


def typeset(dice: Rng, hand: Handwriting, font: Path, places: list[Place]) -> Master:
    sorts, boxes, cursor = [], [], 0.0
    for character, size, rise, shift in places:
        sort, left, top, advance = _sort(font, character)
        if size != 1:
            sort = cv2.resize(sort, np.ceil(np.multiply(sort.shape[::-1], size)).astype(int))
        cursor += shift * UNIT_PX
        left, top = cursor + left * size, top * size - rise * UNIT_PX + dice.about(hand.haste)
        sorts.append(sort)
        boxes.append((left, top, left + sort.shape[1], top + len(sort)))
        cursor += (advance + character.isdigit() * (hand.spacing - 1) * UNIT_PX * 0.7) * size
    edges = np.array(boxes)
    edges -= np.tile(edges[:, :2].min(axis=0) - _MARGIN_PX, 2)
    depth = np.zeros((edges[:, 2:].max(axis=0) + _MARGIN_PX).astype(int)[::-1], np.uint8)
    for sort, (left, top) in zip(sorts, edges[:, :2].astype(int).tolist(), strict=True):
        part = depth[top : top + len(sort), left : left + sort.shape[1]]
        np.maximum(part, sort, out=part)
    if hand.downstroke > 0.16:
        depth = cv2.dilate(depth, np.ones((3, 3), np.uint8))
    marks = np.array([place.character not in " .," for place in places])
    marks |= not marks.any()
    top, bottom = edges[marks & [place.size == 1 for place in places], 1::2].mean(axis=0)
    left, right = edges[marks, 0].min(), edges[marks, 2].max()
    return Master(depth, (left + right) / 2, (top + bottom) / 2, right - left, bottom - top)


@cache
def _font(path: Path) -> ImageFont.FreeTypeFont:
    probe = ImageFont.truetype(path, 100).getbbox("8")
    return ImageFont.truetype(path, 100 * MASTER_PX / (probe[3] - probe[1]))


@cache
def _sort(path: Path, character: str) -> tuple[Bytes, float, float, float]:
    """A character's picture, its corner as seen from the baseline, and how far it moves the pen."""
    left, top, right, bottom = _font(path).getbbox(character, anchor="ls")
    image = Image.new("L", (int(right - left) + 1, int(bottom - top) + 1))
    ImageDraw.Draw(image).text((-left, -top), character, 255, _font(path), anchor="ls")
    return np.asarray(image), left, top, _font(path).getlength(character)
