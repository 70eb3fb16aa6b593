"""Pages crowded with numbers in many hands: far cheaper than plans for learning to read."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from bornage.arrays import Bytes
from bornage.generator.boundaries import dashed
from bornage.generator.canvas import Canvas, Colour, Pen, thinned
from bornage.generator.captions import number_ink, strike_out
from bornage.generator.handwriting import choose_hand
from bornage.generator.lettering import Extent, write
from bornage.generator.paths import rules
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.scan_artifacts import age
from bornage.generator.styles import BANDS, BLACKS, CROPS, OTHER_ROOFS, PINKS, REDS, WATERS
from bornage.generator.texts import Caption, CaptionKind, a_measure, a_word, as_read, dressed

KINDS = {
    CaptionKind.NUMBER: 0.76,
    CaptionKind.WORD: 0.17,
    CaptionKind.MEASURE: 0.04,
    CaptionKind.STRUCK_OUT: 0.03,
}
DIGIT_COUNTS = {1: 0.08, 2: 0.2, 3: 0.42, 4: 0.27, 5: 0.03}
PAGE_HEIGHTS = 24
"""The side of a page, in heights of its digits."""


def generate_specimens(
    seed: int | Sequence[int], fonts: tuple[Path, ...] = ()
) -> tuple[Bytes, Colour, tuple[Caption, ...]]:
    """A scanned page, the colour of its paper, and what is written on it."""
    dice = Rng(seed)
    digit_px = dice.size(7.5, 13) if dice.odds(0.55) else dice.size(11, 21)
    side_px = int(PAGE_HEIGHTS * digit_px)
    canvas, captions = Canvas(side_px, side_px), []
    _washes(dice, canvas)
    crowding, strength = dice.between(0.03, 0.38), dice.between(0.65, 1.15)
    pen = Pen(dice.pick(BLACKS), digit_px * dice.size(0.04, 0.13), strength * dice.between(0.4, 0.9))
    y = 1.3 * digit_px
    while y < side_px - 1.2 * digit_px:
        x = dice.between(0.7, 2.5) * digit_px
        while True:
            kind = dice.weighted(KINDS)
            text, hand = (
                _text(dice, kind),
                choose_hand(dice, fonts, 0.5 if kind == CaptionKind.WORD else 0.14),
            )
            size_px = digit_px * dice.between(0.85, 1.15)
            length_px = hand.length(text) * size_px
            if x + length_px > side_px - 0.6 * digit_px:
                break
            ink, colour = number_ink(dice, dice.pick(BLACKS), 0.35)
            centre = np.array([x + length_px / 2, y + dice.about(0.08 * digit_px)])
            colour = thinned(colour, min(strength * dice.between(0.8, 1.2), 1))
            extent = write(
                canvas.writing, dice, hand, text, centre, direction(dice.about(0.04)), size_px, colour
            )
            captions.append(Caption(as_read(text), kind, ink, extent))
            if kind == CaptionKind.STRUCK_OUT:
                strike_out(dice, canvas, extent, colour)
            if dice.odds(crowding):
                _boundaries(dice, canvas, extent, pen)
            if dice.odds(0.05):
                _arrow(dice, canvas, extent, pen.times(1.1, 1.3))
            x += max(length_px, extent.length_px) + dice.between(1.3, 3) * digit_px
        y += digit_px * (dice.between(1.25, 1.7) if dice.odds(0.35) else dice.between(1.9, 2.8))
    if dice.odds(0.08):
        _hatching(dice, canvas, pen, digit_px)
    if dice.odds(0.4):  # the ink has run, or the lens was soft
        canvas.writing = cv2.GaussianBlur(canvas.writing, (0, 0), digit_px * dice.between(0.04, 0.07))
    return *age(dice, canvas, min(dice.between(0.3, 0.9) * digit_px / 10, 1)), tuple(captions)


def _text(dice: Rng, kind: CaptionKind) -> str:
    if kind == CaptionKind.WORD:
        return a_word(dice)
    if kind == CaptionKind.MEASURE:
        return a_measure(dice)
    count = dice.weighted(DIGIT_COUNTS)
    number = dice.count(1 if dice.odds(0.02) else 10 ** (count - 1), 10**count - 1)
    return dressed(dice, f"{number:0{count}}", 0.13 * (count < 5), dice.odds(0.3))


def _washes(dice: Rng, canvas: Canvas) -> None:
    for _ in range(dice.count(0, 6)):
        colours = dice.pick((PINKS, PINKS, PINKS, OTHER_ROOFS, WATERS, CROPS, BANDS))
        corners = canvas.size * (dice.rng.random(2) + dice.rng.normal(0, 0.3, (3, 2)))
        cv2.fillPoly(canvas.wash, [corners.astype(np.int32)], thinned(dice.pick(colours), dice.size(0.25, 1)))


def _boundaries(dice: Rng, canvas: Canvas, extent: Extent, pen: Pen) -> None:
    """The lines of a parcel that is too small for its number."""
    if dice.odds(0.15):  # a strip no wider than the digits
        tilt = dice.about(0.2)
        for level in (-dice.between(0.45, 0.75), dice.between(0.45, 0.75)):
            path = np.array([extent.at(-0.9, level - tilt), extent.at(0.9, level + tilt)])
            canvas.lines.draw([path], pen.times(dice.size(1, 1.8), 1.4))
    for _ in range(dice.count(1, 2)):
        side = dice.weighted({"along": 0.45, "end": 0.35, "through": 0.2})
        if side == "along":
            spot, way = extent.at(0, dice.sign() * dice.between(0.52, 1.1)), direction(dice.about(0.12))
        elif side == "end":
            spot = extent.at(
                dice.sign() * (0.5 + dice.between(0, 0.7) * extent.height_px / extent.length_px), 0
            )
            way = direction(np.pi / 2 + dice.about(0.45))
        else:
            spot, way = extent.at(dice.between(-0.5, 0.5), dice.about(0.4)), dice.heading()
        reach_px = extent.height_px * 1.3 + abs(way[0]) * extent.length_px * 0.7
        path = spot + np.outer((-dice.between(1, 1.4), dice.between(1, 1.4)), way) * reach_px
        drawn = pen if dice.odds(0.75) else Pen(dice.pick(REDS), pen.width_px, pen.strength)
        if dice.odds(0.12):
            dash_px = extent.height_px * dice.size(0.1, 0.5)
            dashed(
                canvas.marks, path, drawn.times(1.2, 1.3), dash_px, dash_px + drawn.width_px, dice.odds(0.2)
            )
        elif side != "through" and dice.odds(0.2):  # a shadow line
            canvas.lines.draw([path + 0.15 * (spot - extent.centre)], drawn.times(dice.between(2, 3.5), 2))
        else:
            canvas.lines.draw([path], drawn)
    if dice.odds(0.25):  # a bush, a blot or a slip of the pen
        spot = extent.at(dice.about(0.5), dice.about(0.7))
        canvas.marks.draw([spot + dice.rng.normal(0, 0.1 * extent.height_px, (4, 2))], pen.times(1.2, 1.3))


def _arrow(dice: Rng, canvas: Canvas, extent: Extent, pen: Pen) -> None:
    """The head of the dotted arrow that ties another face to a number. It is easily taken for a suffix."""
    end, size_px = dice.sign(), extent.height_px
    tip = extent.at(end * (0.5 + dice.between(0.1, 0.6) * size_px / extent.length_px), dice.about(0.3))
    back = direction(dice.about(0.7)) * end * size_px
    barbs = tip + (back + np.outer((1, -1), across(back)) * dice.between(0.4, 1)) * dice.between(0.2, 0.4)
    canvas.marks.draw([np.array([barbs[0], tip, barbs[1]]), np.array([tip, tip + back * 0.4])], pen)
    path = np.array([tip, tip + back * 0.7, tip + back * 1.2 + across(back) * dice.about(0.7)])
    dashed(canvas.marks, path, pen, 0.08 * size_px, 0.25 * size_px, False)


def _hatching(dice: Rng, canvas: Canvas, pen: Pen, digit_px: float) -> None:
    lines = rules(canvas.size / 2, dice.heading(), canvas.size[0], digit_px * dice.size(0.25, 0.7))
    faint = Pen(dice.pick((pen.colour, REDS[0])), pen.width_px * 0.7, pen.strength * dice.between(0.3, 0.7))
    canvas.marks.draw(lines, faint)
