"""Writes with a pen: no two characters alike, and strokes that swell with the pressure."""

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats, Mask
from bornage.generator.glyphs import Glyph, variants
from bornage.generator.handwriting import MASTER_PX, OLD_STYLE, UNIT_PX, Handwriting, Master, Place
from bornage.generator.sampling import Rng

BODY = (-3, 13)
"""What lies below or above these heights is a tail, and does not count in the size of a text."""
PALEST_HAIRLINE = (0.5, 0.85)
"""A hairline loses at most this share of its ink, in a plain hand and in a varied one."""
_MARGIN_PX = 12
_FRACTION_BITS = 3


def pen(rng: Rng, hand: Handwriting, places: list[Place], height_px: float) -> Master:
    """Write the characters with a pen, for digits that will be `height_px` high."""
    points, lifts, sizes, spans, cursor, end = [], [], [], [], 0.0, 1.0
    for character, size, rise, shift in places:
        ways = variants(character, hand.varied)
        if not ways:
            cursor += 3
            continue
        glyph = ways[hand.habit // ord(character) % len(ways)] if rng.odds(0.75) else rng.pick(ways)
        path = np.einsum("ij,jk->ik", glyph.spline, _knots(rng, hand, character, glyph)) * size
        (left, foot), (right, head) = path.min(axis=0).tolist(), path.max(axis=0).tolist()
        if character.isdigit():  # tails pass under the neighbours
            left = max(left, -0.3)
        points.append(path + np.array([cursor + shift - left, rise]))
        lifts.append(glyph.lifts.copy())
        sizes.append(np.full(len(path), size**0.7))
        cursor += shift + right - left
        if character not in ".,":
            end = max(end, cursor)
            if size == 1:
                spans.append((max(foot, BODY[0]), min(head, BODY[1])))
        joined = character.islower() if hand.varied else character.isalpha()
        cursor += 0 if joined else size * (hand.spacing + rng.about(0.45))
        if character in "0245689" and rng.odds(0.03 * hand.haste):  # the pen runs on to the next digit
            lifts[-1][-1] = False
    if not points:
        return Master(np.zeros((MASTER_PX, MASTER_PX), np.uint8), 1, 1, 1, MASTER_PX)
    spots = np.concatenate(points) * (UNIT_PX, -UNIT_PX)
    corner = spots.min(axis=0) - _MARGIN_PX
    nib = MASTER_PX * min(1.2, (18 / height_px) ** 0.3)  # large letters are not written with a larger pen
    lifted = np.concatenate(lifts)
    widths = _widths(rng, hand, spots, lifted) * np.concatenate(sizes)[:-1] * nib
    foot, head = np.mean(spans or [(0, 10)], axis=0) * UNIT_PX
    return Master(
        _inked(rng, spots - corner, lifted, widths, PALEST_HAIRLINE[hand.varied]),
        end * UNIT_PX / 2 - corner[0],
        -(foot + head) / 2 - corner[1],
        end * UNIT_PX,
        max(head - foot, 0.6 * MASTER_PX),
    )


def _knots(rng: Rng, hand: Handwriting, character: str, glyph: Glyph) -> Floats:
    """The knots of a glyph, bent and stretched as it is written this once."""
    chance = (rng.standard_normal(12) * hand.haste).tolist()
    x, y = glyph.knots.T
    if character in ".,":
        return np.column_stack([x, y + 0.7 * chance[0]])
    across, up = x - 2.5, np.clip(y / 5 - 1, -1, 1)
    bow = 1 - up * up
    # Smooth changes keep corners and crossings together, which noise on each knot would not.
    x = x + across * (0.1 * chance[0] + 0.11 * chance[1] * up) + 0.5 * chance[2] * up + 0.3 * chance[3] * bow
    y = y + 0.6 * chance[4] * bow + across * (0.1 * chance[5] + 0.08 * chance[6] * up)
    y = y + np.minimum(y, 0) * 0.35 * chance[7]
    foot, head = OLD_STYLE.get(character, (0, 10))
    if hand.varied and character in "345" and hand.habit % 3 == 0:  # these descend in the English manner
        foot, head = -4, 7
    if character in OLD_STYLE:
        share = hand.old_style * rng.between(0.3, 1.2) + (character == "0") * rng.rate(0.25, 0, 0.4)
        foot, head = foot * share, 10 + (head - 10) * share
    foot, head = foot + 0.45 * chance[8] + 0.4 * chance[11], head + 0.6 * chance[9] + 0.4 * chance[11]
    if character == "0":  # a small nought is narrow too
        x = x * min(0.25 + (head - foot) / 11, 1)
    knots = np.column_stack([x, foot + y * (head - foot) / 10])
    wave = np.sin(glyph.knots[:, ::-1] * (0.9, 1.4) + chance[10] * 9) * 0.17
    moved: Floats = knots + (wave + rng.normal(0, 0.14, knots.shape)) * hand.haste
    return moved


def _widths(rng: Rng, hand: Handwriting, spots: Floats, lifts: Mask) -> Floats:
    """The width of the line from each point to the next, as a share of a digit's height."""
    steps = np.diff(spots, axis=0)
    heading = np.arctan2(steps[:, 1], steps[:, 0])
    if hand.nib_angle is None:
        pressure = np.maximum(np.sin(heading), 0) ** rng.between(0.7, 2.5)
    else:
        pressure = np.abs(np.sin(heading + hand.nib_angle)) ** 1.5
    pressure = np.convolve(pressure * ~lifts[:-1], (0.25, 0.5, 0.25), "same")
    pressure *= 1 + 0.3 * np.sin(np.arange(len(steps)) * rng.between(0.1, 0.5) + rng.between(0, 6))
    # Ink gathers where the pen comes down or stops.
    rests = lifts[1:] | np.roll(lifts, 1)[:-1]
    blots = rests * (rng.random(len(steps)) < rng.rate(0.6, 0.1, 0.5)) * rng.between(0.9, 1.4)
    widths: Floats = np.maximum(
        hand.hairline + (hand.downstroke - hand.hairline) * pressure, blots * hand.downstroke
    )
    return widths


def _inked(rng: Rng, spots: Floats, lifts: Mask, widths_px: Floats, palest: float) -> Bytes:
    depth = np.zeros((spots.max(axis=0) + _MARGIN_PX).astype(int)[::-1], np.uint8)
    fixed = (spots * 2**_FRACTION_BITS).astype(np.int32)
    pieces = np.stack([fixed[:-1], fixed[1:]], axis=1)[~lifts[:-1]]
    # OpenCV draws odd widths only, and makes an even one the next one up.
    halves = (widths_px[~lifts[:-1]] / 2).astype(int)
    paleness = rng.rate(0.6, 0, palest)
    levels = np.unique(halves).tolist()
    for half in levels:
        strength = 255 * (1 - paleness * (1 - (half + 1) / (levels[-1] + 1)))
        cv2.polylines(depth, pieces[halves == half], False, strength, max(2 * half, 1), shift=_FRACTION_BITS)
    return depth
