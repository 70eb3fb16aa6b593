"""Writes the numbers, land-use letters, street names and measures of the mapped area."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.canvas import Canvas, Colour, Pen, thinned, trace
from bornage.generator.conventions import Labelling
from bornage.generator.handwriting import Handwriting, choose_hand
from bornage.generator.layout import Layout, extent
from bornage.generator.lettering import Extent, write
from bornage.generator.paths import length_of, ring, walk
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import BLUES, REDS, Style
from bornage.generator.texts import (
    INITIALS,
    LAND_USES,
    PLACES,
    Caption,
    CaptionKind,
    a_measure,
    a_name,
    a_word,
    as_read,
    dressed,
)
from bornage.generator.topology import Topology
from bornage.legend import Cover, Ink

GREENS: tuple[Colour, ...] = ((20, 110, 60), (50, 120, 70), (25, 85, 60))
FADED_REDS: tuple[Colour, ...] = ((185, 85, 90), (165, 70, 70), (190, 80, 115), (180, 85, 65))
RUSTS: tuple[Colour, ...] = ((110, 60, 10), (85, 65, 20))
"""Iron-gall ink turns these colours. They count as black, and so does green."""
SMALLEST_DIGIT_PX = 6.5


class Writer:
    """Writes on a canvas, though seldom over earlier writing, and keeps a list of what it wrote."""

    def __init__(self, rng: Rng, canvas: Canvas, style: Style, topology: Topology) -> None:
        self.rng, self.canvas = rng, canvas
        self.black = thinned(style.pen.colour, min(max(style.pen.strength * rng.between(0.9, 1.8), 0.55), 1))
        self.upright = direction(0)
        self.circles = shapely.get_coordinates(shapely.maximum_inscribed_circle(topology.faces, 2)).reshape(
            -1, 2, 2
        )
        """The centre of the largest circle in each face, and a point on its rim."""
        self.captions: list[Caption] = []
        self.other_numbers: list[Caption] = []
        """The captions that are numbers of houses, policies or fixed points, and name no parcel."""
        self._taken = np.zeros(canvas.writing.shape[:2], np.uint8)

    def write_other_number(
        self,
        hand: Handwriting,
        text: str,
        spot: Floats,
        along: Floats,
        size_px: float,
        ink: tuple[Ink, Colour],
    ) -> bool:
        """Write a number that names no parcel, and return whether there was room."""
        if written := self.write(hand, text, CaptionKind.NUMBER, spot, along, size_px, ink):
            self.other_numbers.append(self.captions[-1])
        return written

    def write(
        self,
        hand: Handwriting,
        text: str,
        kind: CaptionKind,
        spot: Floats,
        along: Floats,
        size_px: float,
        ink: tuple[Ink, Colour],
    ) -> bool:
        """Write a text around `spot`, and return whether there was room."""
        reach = along * max(hand.length(text) - 0.5, 0) * size_px / 2
        axis = np.linspace(spot - reach, spot + reach, 7).astype(int)
        columns, rows = axis[((axis >= 0) & (axis < self.canvas.size)).all(axis=1)].T
        if self._taken[rows, columns].any() and not (kind == CaptionKind.WORD and self.rng.odds(0.3)):
            return False
        trace(self._taken, [axis[[0, -1]] + 0.5], 1, round(1.6 * size_px))
        written = write(self.canvas.writing, self.rng, hand, text, spot, along, size_px, ink[1])
        self.captions.append(Caption(as_read(text), kind, ink[0], written))
        if kind == CaptionKind.STRUCK_OUT:
            strike_out(self.rng, self.canvas, written, ink[1])
        return True


def write_captions(
    rng: Rng,
    canvas: Canvas,
    style: Style,
    layout: Layout,
    topology: Topology,
    fonts: tuple[Path, ...],
    labelling: Labelling | None = None,
) -> Writer:
    """Write the numbers, street names, measures and stray words, and return the writer that lists them."""
    writer, choose = (
        Writer(rng, canvas, style, topology),
        partial(choose_hand, rng, fonts, varied=bool(labelling)),
    )
    labelling = labelling or Labelling()
    black = writer.black
    figures, letters = choose(labelling.typeset), choose(0.55)
    hands = figures, choose(labelling.typeset)
    _numbers(writer, style, labelling, topology, hands, labelling.ink or number_ink(rng, black, 0.15))
    _street_names(writer, style, layout, letters, black)
    for edge in topology.edges:
        if rng.odds(style.measures) and length_of(edge.path) > 3 * style.digit_px:
            (spot,), (along,) = walk(edge.path, np.array([length_of(edge.path) * rng.between(0.3, 0.7)]))
            spot, ink = spot + across(along) * style.digit_px * rng.between(0.3, 0.7), rng.pick(list(Ink))
            size_px = style.digit_px * rng.between(0.6, 0.9)
            writer.write(
                figures,
                a_measure(rng),
                CaptionKind.MEASURE,
                spot,
                along,
                size_px,
                (ink, style.pens[ink].colour),
            )
    for _ in range(int(rng.rate(0.8, 2, 10) * canvas.size.prod() / 6e5)):
        text = rng.pick((a_word(rng), a_word(rng), rng.pick(PLACES).upper(), a_name(rng)))
        spot, size_px = canvas.size * rng.random(2), style.digit_px * rng.size(0.9, 3)
        hand = choose(0.6)
        writer.write(hand, text, CaptionKind.WORD, spot, rng.heading(), size_px, number_ink(rng, black, 0.2))
    return writer


def number_ink(rng: Rng, black: Colour, coloured: float) -> tuple[Ink, Colour]:
    """Return the given black, or at the given odds another ink, with its class."""
    if not rng.odds(coloured):
        return Ink.BLACK, black
    ink, colours = rng.weighted(
        {
            (Ink.RED, REDS): 4,
            (Ink.RED, FADED_REDS): 2.5,
            (Ink.BLUE, BLUES): 1.5,
            (Ink.BLACK, GREENS): 1.2,
            (Ink.BLACK, RUSTS): 1.3,
        }
    )
    return ink, rng.pick(colours)


def strike_out(rng: Rng, canvas: Canvas, written: Extent, colour: Colour) -> None:
    """Cancel a number with strokes that, unlike boundaries, end where it ends."""
    pen = Pen(rng.pick((colour, rng.pick(REDS))), written.height_px * rng.between(0.07, 0.14))
    tilt, reach = rng.between(-0.2, 0.55), 0.5 + rng.between(0, 0.4) * written.height_px / written.length_px
    ends = rng.pick(
        (
            [((-reach, tilt), (reach, -tilt))],
            [((-reach, 0.4), (reach, -0.4)), ((-reach, -0.4), (reach, 0.4))],
            [((-reach, level), (reach, level - 0.1)) for level in (-0.1, 0.2)],
            [((place - 0.15, 0.6), (place + 0.15, -0.6)) for place in (-0.33, 0, 0.33)],
        )
    )
    canvas.marks.draw([np.array([written.at(*start), written.at(*end)]) for start, end in ends], pen)


def _numbers(
    writer: Writer,
    style: Style,
    labelling: Labelling,
    topology: Topology,
    hands: tuple[Handwriting, Handwriting],
    ink: tuple[Ink, Colour],
) -> None:
    rng = writer.rng
    first, upright, turning = int(rng.size(1, 9000)), direction(rng.rate(0.4, -3, 3)), rng.between(0.4, 1)
    first = first if rng.odds(0.5) else rng.count(100, 3000)
    red_numbers, land_uses, stop = rng.odds(0.4), rng.rate(0.45, 0.3, 0.9), rng.odds(0.35)
    red = Ink.RED, thinned(style.pens[Ink.RED].colour, rng.between(0.55, 1))
    suffixes, struck, growth = rng.size(0.01, 0.15), rng.rate(0.25, 0.03, 0.15), rng.rate(0.3, 0.1, 0.6)
    writer.upright = upright = direction(0) if labelling.upright else upright
    if labelling.digit_px:  # the second line of a face is the annotations'
        red_numbers, land_uses = (
            red_numbers and ink[0] != Ink.RED and rng.odds(0.4),
            land_uses * (not (labelling.owners or labelling.acreages or labelling.house_numbers)),
        )
    first, cycle = (0, rng.count(8, 60)) if labelling.restarts else (first, 10**6)
    smallest_px = min(SMALLEST_DIGIT_PX, style.digit_px * 0.93)
    names = [
        dressed(rng, f"{labelling.prefix}{first + parcel % cycle + labelling.restarts}", suffixes, False)
        for parcel in range(topology.parcels.max() + 1)
    ]
    for index in np.flatnonzero(topology.numbered & (topology.covers != Cover.WALL)):
        if rng.odds(1 - labelling.numbers):
            continue
        face, cover, (centre, rim) = topology.faces[index], topology.covers[index], writer.circles[index]
        room = float(np.hypot(*(rim - centre)))
        text = names[topology.parcels[index]]
        text += "." * (stop and text.isdigit() and rng.odds(0.8))
        along: Floats = direction(np.arctan2(*upright[::-1]) + rng.about(0.06))
        length, width = 2.4 * room, hands[0].length(text)
        if length < width * style.digit_px and rng.odds(turning):
            along, length, _ = extent(face)
            along = along if along @ upright > 0 else -along
        size = min(style.digit_px * rng.between(0.85, 1.15 + growth), room * 1.6, length / width)
        if labelling.overflowing and rng.odds(labelling.overflowing):
            size = max(size, style.digit_px * 0.8, smallest_px)
        if size < max(style.digit_px * 0.45, smallest_px):
            continue
        lines = [
            (hands[0], text, CaptionKind.STRUCK_OUT if rng.odds(struck) else CaptionKind.NUMBER, size, ink)
        ]
        if red_numbers and (cover == Cover.BUILDING or rng.odds(0.15)):
            text = dressed(rng, str(int(rng.size(5, 999))), 0.15, False)
            fitting = min(size * rng.between(0.8, 1.1), 1.1 * length / hands[1].length(text))
            lines.append((hands[1], text, CaptionKind.NUMBER, max(fitting, SMALLEST_DIGIT_PX), red))
        elif rng.odds(land_uses):
            letters = replace(hands[0], stretch=1.1)
            lines.append(
                (
                    letters,
                    rng.pick(rng.pick((INITIALS, LAND_USES))),
                    CaptionKind.WORD,
                    size * rng.between(0.6, 1),
                    ink,
                )
            )
        lines = lines[: 1 + (room > 0.9 * size)]
        centre, leading = centre + rng.normal(0, 0.1 * room + 0.5, 2), size * rng.between(1.15, 1.7)
        for row, (hand, text, kind, size_px, colour) in enumerate(lines):
            spot = (
                centre + across(along) * leading * (row - (len(lines) - 1) / 2) + along * rng.about(size / 5)
            )
            if not writer.write(hand, text, kind, spot, along, size_px, colour):
                continue
            if row and kind == CaptionKind.NUMBER:
                writer.other_numbers.append(writer.captions[-1])
            elif not row and labelling.ringed and rng.odds(labelling.ringed):
                radii = np.array([writer.captions[-1].extent.length_px / 2 + size_px * 0.45, size_px * 0.95])
                outline = spot + ring(np.zeros(2), radii, 20) @ np.array([along, across(along)])
                writer.canvas.marks.draw([outline], Pen(colour[1], size_px / 13, 0.8))


def _street_names(writer: Writer, style: Style, layout: Layout, hand: Handwriting, black: Colour) -> None:
    rng = writer.rng
    named, size = rng.between(0.4, 1), style.digit_px * rng.between(0.9, 1.7)
    for axis, width_px in layout.axes:
        if len(axis) < 2 or not rng.odds(named):
            continue
        axis = axis[:: rng.sign()]
        words = [*a_name(rng).split()[:-1], a_word(rng)]
        spread = min(length_of(axis), size * rng.between(10, 30))
        distances = np.linspace(0.15, 0.85, len(words)) * spread + rng.between(0, length_of(axis) - spread)
        for word, spot, along in zip(words, *walk(axis, distances), strict=True):
            spot = spot + across(along) * rng.about(0.12 * width_px)
            writer.write(
                hand, word, CaptionKind.WORD, spot, along, min(size, width_px * 1.2), (Ink.BLACK, black)
            )
