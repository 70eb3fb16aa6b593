"""Draws pages crowded with numbers in many hands: far cheaper than plans for learning to read."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.generator.boundaries import dashed
from bornage.generator.canvas import Canvas, Colour, Pen, thinned
from bornage.generator.captions import number_ink, strike_out
from bornage.generator.glyphs import TREE
from bornage.generator.handwriting import SUFFIX, Handwriting, choose_hand
from bornage.generator.lettering import Extent, write
from bornage.generator.paths import rules
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.scan_artifacts import age
from bornage.generator.styles import BANDS, BLACKS, CROPS, OTHER_ROOFS, PINKS, REDS, WATERS
from bornage.generator.texts import (
    Caption,
    CaptionKind,
    a_foreign_word,
    a_measure,
    a_prefix,
    a_word,
    an_acreage,
    as_read,
    dressed,
)
from bornage.legend import Ink

OTHER_KINDS = {CaptionKind.WORD: 0.62, CaptionKind.MEASURE: 0.31, CaptionKind.STRUCK_OUT: 0.07}
DIGIT_COUNTS = {1: 0.11, 2: 0.27, 3: 0.37, 4: 0.22, 5: 0.03}
DARK_WASHES: tuple[Colour, ...] = (
    (150, 200, 175), (120, 125, 135), (215, 115, 125), (140, 160, 110), (240, 165, 90), (165, 135, 105),
)  # fmt: skip
PAGE_HEIGHTS = 24
"""The side of a page, in heights of its digits."""
TINY_PX = 8.5
TYPESET = 0.38
"""The share of numbers that are in a typeface."""


def generate_specimens(
    seed: int | Sequence[int], fonts: tuple[Path, ...] = (), *, numbers: float = 0.8, filled: float = 1.0
) -> tuple[Bytes, Colour, tuple[Caption, ...]]:
    """Return a scanned page, the colour of its paper, and what is written on it.

    A share `filled` of the page's places hold a text, and a share `numbers` of those a number.
    """
    rng = Rng(seed)
    digit_px = rng.size(*rng.weighted({(6, TINY_PX): 0.24, (TINY_PX, 13): 0.42, (12, 22): 0.34}))
    side_px = int(PAGE_HEIGHTS * digit_px)
    strength = rng.between(0.55, 1.25) if digit_px > TINY_PX else rng.between(0.8, 1.3)
    pen = Pen(rng.pick(BLACKS), digit_px * rng.size(0.04, 0.14), min(strength * rng.between(0.4, 1.1), 1))
    page = _Page(rng, Canvas(side_px, side_px), fonts, pen, strength, crowding=rng.size(0.03, 0.35))
    _washes(rng, page.canvas)
    y = 1.3 * digit_px
    while y < side_px - 1.2 * digit_px:
        page.write_row(y, digit_px, numbers, filled)
        y += digit_px * (rng.between(1.25, 1.7) if rng.odds(0.3) else rng.between(1.9, 2.9))
    if digit_px > TINY_PX and rng.odds(0.08):
        _hatching(rng, page.canvas, pen, digit_px)
    if digit_px > TINY_PX and rng.odds(0.2):  # the ink has run
        page.canvas.writing = cv2.GaussianBlur(
            page.canvas.writing, (0, 0), digit_px * rng.between(0.03, 0.06)
        )
    scan, paper_rgb = age(rng, page.canvas, min(rng.between(0.3, 1) * digit_px / 11, 1))
    return _degraded(rng, scan, digit_px), paper_rgb, tuple(page.captions)


@dataclass
class _Page:
    """A page while it is written."""

    rng: Rng
    canvas: Canvas
    fonts: tuple[Path, ...]
    pen: Pen
    strength: float
    crowding: float
    """The share of texts that lines come near."""
    captions: list[Caption] = field(default_factory=list)

    def write_row(self, y: float, digit_px: float, numbers: float, filled: float) -> None:
        rng = self.rng
        x, cells, row_hand = rng.between(0.7, 2.5) * digit_px, rng.odds(0.15), self._hand(TYPESET)
        row_ink, tilt = self._ink(), rng.rate(0.4, -0.5, 0.5)
        beside = False
        while True:
            kind = CaptionKind.NUMBER if rng.odds(numbers) else rng.weighted(OTHER_KINDS)
            text, size_px = _text(rng, kind), digit_px * rng.between(0.88, 1.15)
            if beside:
                size_px *= rng.between(0.6, 0.8)
            hand = row_hand if cells else self._hand(0.6 if kind == CaptionKind.WORD else TYPESET)
            length_px = hand.length(text) * size_px * (1.2 if hand.font or not text[0].isdigit() else 1)
            if x + length_px > self.canvas.size[0] - 0.6 * digit_px:
                return
            if rng.odds(filled):
                centre = np.array([x + length_px / 2, y + rng.about(0.08 * digit_px)])
                ink = row_ink if cells else self._ink()
                extent = self._write(hand, text, kind, centre, rng.about(0.04), size_px, ink)
                self._surround(extent, kind, ink, walled=cells)
                length_px = (length_px + max(length_px, extent.length_px)) / 2
            gap_px = (rng.between(0.7, 1.5) if cells else rng.between(1.5, 3)) * digit_px
            beside = not (cells or beside) and digit_px > TINY_PX and rng.odds(0.07)
            if beside:  # a smaller house number or word follows closely
                gap_px = rng.between(0.35, 0.9) * digit_px
            if cells:  # narrow parcels side by side, each just wide enough for its number
                wall = np.outer((-1, 1), (tilt, 1)) * digit_px * rng.between(0.8, 1.3)
                self.canvas.lines.draw([wall + np.array([x + length_px + gap_px / 2, y])], self.pen)
            x += length_px + gap_px

    def _hand(self, typeset: float) -> Handwriting:
        hand = choose_hand(self.rng, self.fonts, typeset, varied=True)
        if self.canvas.size[0] < PAGE_HEIGHTS * TINY_PX:  # narrow and heavy digits would be mere blots
            return replace(
                hand,
                stretch=max(hand.stretch, 1),
                downstroke=min(hand.downstroke, 0.15),
                haste=min(hand.haste, 1),
            )
        return hand

    def _ink(self) -> tuple[Ink, Colour]:
        ink, colour = number_ink(self.rng, self.rng.pick(BLACKS), 0.38)
        return ink, thinned(colour, min(self.strength * self.rng.between(0.8, 1.2), 1))

    def _write(
        self,
        hand: Handwriting,
        text: str,
        kind: CaptionKind,
        centre: Floats,
        angle_rad: float,
        size_px: float,
        ink: tuple[Ink, Colour],
    ) -> Extent:
        extent = write(
            self.canvas.writing, self.rng, hand, text, centre, direction(angle_rad), size_px, ink[1]
        )
        self.captions.append(Caption(as_read(text), kind, ink[0], extent))
        return extent

    def _surround(self, extent: Extent, kind: CaptionKind, ink: tuple[Ink, Colour], *, walled: bool) -> None:
        """Add what crowds a text on a plan: lines, a frame, an arrow or other writing."""
        rng, canvas = self.rng, self.canvas
        if kind == CaptionKind.STRUCK_OUT:
            strike_out(rng, canvas, extent, ink[1])
        # A writer takes less care to keep coloured numbers clear of black lines and names.
        coloured = ink[0] != Ink.BLACK
        if rng.odds(self.crowding * (1 + coloured / 2)):
            _boundaries(rng, canvas, extent, self.pen)
        elif not walled and rng.odds(0.08):
            _enclosure(rng, canvas, extent, self.pen)
        if rng.odds(0.04):
            _arrow(rng, canvas, extent, self.pen.times(1.1, 1.3))
        if kind == CaptionKind.NUMBER and rng.odds(self.crowding * (1 if coloured else 0.25)):
            clear = rng.between(0, 1) if coloured else rng.between(0.8, 1.1)
            spot, size_px = (
                extent.at(rng.about(0.4), rng.sign() * clear),
                extent.height_px * rng.size(0.6, 1.1),
            )
            black = thinned(rng.pick(BLACKS), min(self.strength, 1))
            write(
                canvas.writing,
                rng,
                self._hand(0.5),
                a_word(rng),
                spot,
                direction(rng.about(0.2)),
                size_px,
                black,
            )


def _text(rng: Rng, kind: CaptionKind) -> str:
    if kind == CaptionKind.WORD:
        return a_word(rng) if rng.odds(0.75) else rng.pick((a_foreign_word(rng), TREE * rng.count(1, 2)))
    if kind == CaptionKind.MEASURE:
        return a_measure(rng) if rng.odds(0.45) else an_acreage(rng)
    count = rng.weighted(DIGIT_COUNTS)
    number = f"{rng.count(1 if rng.odds(0.02) else 10 ** (count - 1), 10**count - 1):0{count}}"
    if 1 < count < 5 and rng.odds(0.09):
        return a_prefix(rng) + number
    if count < 5 and rng.odds(0.025):
        return number + SUFFIX + rng.pick((f"/{int(rng.size(1, 20))}", rng.pick("AABBCD")))
    if count < 5 and rng.odds(0.05):  # these two look alike, and plans have too few of the second
        return number + SUFFIX + rng.pick(("bis", "ter", "ter"))
    return dressed(rng, number, 0.11 * (count < 5), rng.odds(0.35))


def _washes(rng: Rng, canvas: Canvas) -> None:
    if rng.odds(0.2):
        canvas.wash[:] = thinned(rng.pick(DARK_WASHES), rng.between(0.4, 1.05))
    for _ in range(rng.count(0, 7)):
        colours = rng.pick((PINKS, PINKS, DARK_WASHES, OTHER_ROOFS, WATERS, CROPS, BANDS))
        corners = canvas.size * (rng.random(2) + rng.normal(0, 0.3, (3, 2)))
        cv2.fillPoly(canvas.wash, [corners.astype(np.int32)], thinned(rng.pick(colours), rng.size(0.25, 1)))


def _degraded(rng: Rng, scan: Bytes, digit_px: float) -> Bytes:
    """Return the scan as an archive's website may serve it: soft, reduced, or compressed once more."""
    if rng.odds(0.2):
        scan = cv2.GaussianBlur(scan, (0, 0), digit_px * rng.between(0.03, 0.07))
    elif digit_px > TINY_PX and rng.odds(0.1):
        shrink = rng.between(7, TINY_PX) / digit_px
        small = cv2.resize(scan, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        scan = cv2.resize(
            small, scan.shape[1::-1], interpolation=rng.pick((cv2.INTER_CUBIC, cv2.INTER_LINEAR))
        )
    if rng.odds(0.15):
        quality = rng.count(40, 80) if digit_px > TINY_PX else rng.count(65, 90)
        encoded = cv2.imencode(".jpg", scan[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
        scan = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB)
    return scan


def _enclosure(rng: Rng, canvas: Canvas, extent: Extent, pen: Pen) -> None:
    """Draw a ring around a text, a rule under it, or the outline of a house that it just fits into."""
    half = np.array([extent.length_px, extent.height_px]) / 2 + extent.height_px * rng.uniform(0.15, 0.55, 2)
    shape = rng.weighted({"house": 0.6, "ring": 0.2, "rule": 0.2})
    if shape == "ring":
        turns = np.linspace(0, 2 * np.pi, 20)
        outline = 1.15 * np.column_stack([np.cos(turns), np.sin(turns)])
    else:
        outline = np.array([(-1, 1), (1, 1), (1, -1), (-1, -1), (-1, 1)])[: 2 if shape == "rule" else None]
    along = direction(rng.about(0.15 if shape == "house" else 0.03))
    canvas.lines.draw([extent.centre + (outline * half) @ np.array([along, across(along)])], pen)


def _boundaries(rng: Rng, canvas: Canvas, extent: Extent, pen: Pen) -> None:
    """Draw the lines of a parcel that is too small for its number."""
    if rng.odds(0.15):  # a strip no wider than the digits
        tilt = rng.about(0.2)
        for level in (-rng.between(0.45, 0.75), rng.between(0.45, 0.75)):
            path = np.array([extent.at(-0.9, level - tilt), extent.at(0.9, level + tilt)])
            canvas.lines.draw([path], pen.times(rng.size(1, 1.8), 1.4))
    for _ in range(rng.count(1, 2)):
        side = rng.weighted({"along": 0.45, "end": 0.35, "through": 0.2})
        if side == "along":
            spot, way = extent.at(0, rng.sign() * rng.between(0.52, 1.1)), direction(rng.about(0.12))
        elif side == "end":
            spot = extent.at(
                rng.sign() * (0.5 + rng.between(0, 0.7) * extent.height_px / extent.length_px), 0
            )
            way = direction(np.pi / 2 + rng.about(0.45))
        else:
            spot, way = extent.at(rng.between(-0.5, 0.5), rng.about(0.4)), rng.heading()
        reach_px = extent.height_px * 1.3 + abs(way[0]) * extent.length_px * 0.7
        path = spot + np.outer((-rng.between(1, 1.4), rng.between(1, 1.4)), way) * reach_px
        drawn = pen if rng.odds(0.75) else Pen(rng.pick(REDS), pen.width_px, pen.strength)
        if rng.odds(0.12):
            dash_px = extent.height_px * rng.size(0.1, 0.5)
            dashed(
                canvas.marks, path, drawn.times(1.2, 1.3), dash_px, dash_px + drawn.width_px, rng.odds(0.2)
            )
        elif side != "through" and rng.odds(0.2):  # a shadow line
            canvas.lines.draw([path + 0.15 * (spot - extent.centre)], drawn.times(rng.between(2, 3.5), 2))
        else:
            canvas.lines.draw([path], drawn)
    if rng.odds(0.25):  # a bush, a blot or a slip of the pen
        spot = extent.at(rng.about(0.5), rng.about(0.7))
        canvas.marks.draw([spot + rng.normal(0, 0.1 * extent.height_px, (4, 2))], pen.times(1.2, 1.3))


def _arrow(rng: Rng, canvas: Canvas, extent: Extent, pen: Pen) -> None:
    """Draw the head of the dotted arrow that ties another face to a number. It looks like a suffix."""
    end, size_px = rng.sign(), extent.height_px
    tip = extent.at(end * (0.5 + rng.between(0.1, 0.6) * size_px / extent.length_px), rng.about(0.3))
    back = direction(rng.about(0.7)) * end * size_px
    barbs = tip + (back + np.outer((1, -1), across(back)) * rng.between(0.4, 1)) * rng.between(0.2, 0.4)
    canvas.marks.draw([np.array([barbs[0], tip, barbs[1]]), np.array([tip, tip + back * 0.4])], pen)
    path = np.array([tip, tip + back * 0.7, tip + back * 1.2 + across(back) * rng.about(0.7)])
    dashed(canvas.marks, path, pen, 0.08 * size_px, 0.25 * size_px, False)


def _hatching(rng: Rng, canvas: Canvas, pen: Pen, digit_px: float) -> None:
    lines = rules(canvas.size / 2, rng.heading(), canvas.size[0], digit_px * rng.size(0.25, 0.7))
    faint = Pen(rng.pick((pen.colour, REDS[0])), pen.width_px * 0.7, pen.strength * rng.between(0.3, 0.7))
    canvas.marks.draw(lines, faint)
