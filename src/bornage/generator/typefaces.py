"""Finds the generator's typefaces, and writes in them."""

from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from bornage.arrays import Bytes
from bornage.generator.handwriting import MASTER_PX, OLD_STYLE, UNIT_PX, Handwriting, Master, Place
from bornage.generator.sampling import Rng

FONT_FILES = (
    "EBGaramond12-Italic.otf", "EBGaramond12-Regular.otf", "EBGaramond12-Bold.otf", "Cardoi99.ttf",
    "Cardob101.ttf", "Fanwood-Italic.otf", "LindenHill-Italic.otf", "Joscelyn-Regular.otf",
    "DancingScript-Regular.otf", "DancingScript-Bold.otf", "Kristi.ttf", "KaushanScript-Regular.otf",
    "Ecolier-court.ttf", "Havana-Regular.otf", "JunicodeTwoBeta-BoldItalic.otf", "Breip.ttf",
    "JunicodeTwoBeta-Regular.otf", "BecauseWeBuild-Regular.otf", "BecauseWeLearn-Regular.otf",
)  # fmt: skip
"""Period and script faces under the Open Font Licence."""
WEB_FONTS = Path("~/.local/share/bornage/fonts")
"""Where `make fonts` puts the typefaces that Debian lacks."""
_MARGIN_PX = 8


def installed_fonts(folder: Path = Path("/usr/share/fonts")) -> tuple[Path, ...]:
    """Return those of the generator's typefaces that are found under a folder, or in `WEB_FONTS`."""
    found = {path.name: path for path in folder.rglob("*.?tf")}
    return *(found[name] for name in FONT_FILES if name in found), *sorted(
        WEB_FONTS.expanduser().glob("*.woff")
    )


def typeset(rng: Rng, hand: Handwriting, font: Path, places: list[Place]) -> Master:
    """Set the characters in a typeface."""
    sorts, boxes, cursor = [], [], 0.0
    drawn = hand.varied and hand.haste > 0.8  # lettered by hand after the typeface, and not printed
    for character, size, rise, shift in places:
        sort, left, top, advance = _sort(font, character)
        tall = size
        if drawn and character in OLD_STYLE and size == 1:
            foot, head = np.subtract(OLD_STYLE[character], (0, 10)) * hand.old_style * rng.between(0, 0.8)
            tall, rise = 1 + (head - foot) / 10 + rng.about(0.06), rise + foot
        if tall != 1:
            sort = cv2.resize(sort, np.ceil(np.multiply(sort.shape[::-1], (size, tall))).astype(int))
        cursor += shift * UNIT_PX
        left, top = cursor + left * size, top * tall - rise * UNIT_PX + rng.about(hand.haste)
        sorts.append(sort)
        boxes.append((left, top, left + sort.shape[1], top + len(sort)))
        cursor += (advance + character.isdigit() * (hand.spacing - 1) * UNIT_PX * 0.7) * size
    edges = np.array(boxes)
    edges -= np.tile(edges[:, :2].min(axis=0) - _MARGIN_PX, 2)
    depth = np.zeros((edges[:, 2:].max(axis=0) + _MARGIN_PX).astype(int)[::-1], np.uint8)
    for sort, (left, top) in zip(sorts, edges[:, :2].astype(int).tolist(), strict=True):
        part = depth[top : top + len(sort), left : left + sort.shape[1]]
        np.maximum(part, sort, out=part)
    if hand.varied:
        depth = _thickened(rng, depth, hand.downstroke * MASTER_PX)
    elif hand.downstroke > 0.16:
        depth = cv2.dilate(depth, np.ones((3, 3), np.uint8))
    marks = np.array([place.character not in " .," for place in places])
    marks |= not marks.any()
    top, bottom = edges[marks & [place.size == 1 for place in places], 1::2].mean(axis=0)
    left, right = edges[marks, 0].min(), edges[marks, 2].max()
    return Master(depth, (left + right) / 2, (top + bottom) / 2, right - left, bottom - top)


def _thickened(rng: Rng, depth: Bytes, downstroke_px: float) -> Bytes:
    """Bring a light face near to the weight of the hand's downstrokes, with a round or a broad nib."""
    inked = depth > 127
    stroke_px = int(inked.sum()) / max(int((inked[:, 1:] & ~inked[:, :-1]).sum()), 1)
    wider = int(np.clip(0.8 * downstroke_px - stroke_px + rng.between(0, 2), 0, 6))
    thickened: Bytes = cv2.dilate(depth, np.ones((1 + int(wider * rng.between(0.2, 1)), 1 + wider), np.uint8))
    return thickened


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
