"""Writes what stands beside the parcel numbers: owners, acreages, other scripts and other numbers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.canvas import WHITE, Colour, Pen
from bornage.generator.captions import Writer, number_ink
from bornage.generator.conventions import Labelling
from bornage.generator.handwriting import Handwriting, choose_hand
from bornage.generator.layout import extent
from bornage.generator.paths import curve, length_of, ring, walk
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import Style
from bornage.generator.texts import PLACES, CaptionKind, a_word, an_acreage
from bornage.generator.topology import Topology
from bornage.legend import Cover, Ink

FIELD_WORDS = (
    "Close",
    "Field",
    "Mead",
    "Ground",
    "Piece",
    "Acre",
    "Esq.",
    "Glebe",
    "Wiese",
    "Acker",
    "Veuve",
)
ROOF_WORDS = ("Dwg", "Shed", "Store", "Sal.", "Vac.", "Gro.", "Office", "D", "S")
IDEOGRAPHS = (
    "0,5 10,5", "2,3 8,3|0,8 10,8", "1,1 9,1|2,5 8,5|0,9 10,9", "0,2 0,9 10,9 10,2 0,2|4,2 3,7|6,2 6,6 9,6",
    "1,1 9,1|5,1 3,9|2,5 8,5 7,9|0,9 10,9", "5,0 5,2|0,3 10,3|4,5 1,9|6,5 9,9", "0,5 10,3|4,0 4,8 5,9 9,9",
    "4,2 3,6 0,9|6,1 7,6 10,9", "4,0 4,5 1,9|0,3 7,3 7,9 10,9", "0,5 10,5|5,0 5,10",
    "3,2 7,2 9,5 7,8 3,8 1,5 3,2", "1,1 1,9 9,9 9,1 1,1|5,1 5,9|1,5 9,5",
)  # fmt: skip
"""The strokes of the Chinese numerals and of the sign for a field, on a grid of ten by ten."""


@dataclass(frozen=True)
class _Space:
    """The room in a face: a reading direction, and the length and height that writing may take."""

    centre: Floats
    along: Floats
    length_px: float
    height_px: float


class _Annotator:
    """Writes the notes of one plan in the same hands and inks."""

    def __init__(self, writer: Writer, style: Style, fonts: tuple[Path, ...], typeset: float) -> None:
        self.writer, self.rng, self.style = writer, writer.rng, style
        self.letters, self.figures = (
            choose_hand(self.rng, fonts, odds, varied=True) for odds in (0.6, typeset)
        )
        self.ink: tuple[Ink, Colour] = Ink.BLACK, writer.black
        self.cursive, self.acreage_form = self.rng.odds(0.4), self.rng.count(0, 4)
        self.flourishes = self.rng.rate(0.5, 0.4, 1)
        self.size_px = max(style.digit_px * self.rng.between(0.7, 1.1), 5.5)
        self.pen = Pen(writer.black, max(self.size_px * self.rng.between(0.06, 0.11), 0.7))

    def line(
        self, hand: Handwriting, text: str, kind: CaptionKind, space: _Space, row: float
    ) -> Floats | None:
        """Write a line so many rows below the number, smaller if need be, and return its centre."""
        size_px = min(self.size_px, space.length_px / max(hand.length(text), 1))
        spot = self.place(space, row, hand.length(text) * size_px)
        if size_px < max(self.size_px * 0.55, 5) or spot is None:
            return None
        return spot if self.writer.write(hand, text, kind, spot, space.along, size_px, self.ink) else None

    def place(self, space: _Space, row: float, length_px: float) -> Floats | None:
        """Return the centre of a row, which in a narrow strip lies beside the number."""
        step_px = self.style.digit_px * 1.75 * row
        if abs(step_px) < space.height_px / 2:
            aside = space.along * self.rng.about(self.size_px / 2)
            return np.asarray(space.centre + across(space.along) * step_px + aside)
        shift_px = length_px / 2 + self.style.digit_px * 2.5
        fits = abs(row) == 1 and shift_px + length_px / 2 < space.length_px * 0.6
        return space.centre + space.along * shift_px * row if fits else None

    def owner(self, space: _Space, row: float) -> None:
        """Write the name of an owner or a field."""
        rng = self.rng
        words = [a_word(rng).title() for _ in range(rng.count(1, 2))] + [rng.pick(FIELD_WORDS)] * rng.odds(
            0.5
        )
        if not self.cursive:
            self.line(self.letters, " ".join(words), CaptionKind.WORD, space, row)
            return
        length_px = min(space.length_px * 0.8, self.size_px * rng.between(5, 14))
        if (spot := self.place(space, row, length_px)) is not None:
            axes = np.array([space.along, across(space.along)]) * self.size_px
            strokes = _running_hand(rng, length_px / self.size_px)
            self.writer.canvas.marks.draw([spot + stroke @ axes for stroke in strokes], self.pen)

    def acreage(self, space: _Space, row: float) -> None:
        """Write an area in acres, roods and perches, or as a decimal."""
        rng, form = self.rng, self.acreage_form
        text = an_acreage(rng) if form < 3 else f"{rng.size(0.1, 90):.{form - 1}f}".removeprefix("0")
        spot = self.line(self.figures, text, CaptionKind.MEASURE, space, row)
        if spot is None:
            return
        half = space.along * self.figures.length(text) * self.size_px / 2
        if form < 3 and rng.odds(0.3):
            above = spot - across(space.along) * self.size_px * 1.3
            self.writer.write(
                self.letters, "a   r   p", CaptionKind.WORD, above, space.along, self.size_px * 0.7, self.ink
            )
        self.flourish(spot + half, space.along)

    def flourish(self, start: Floats, along: Floats) -> None:
        """Run the pen on from the end of a text, in a wave that ends in a hook."""
        rng = self.rng
        if rng.odds(self.flourishes):
            reach = np.array([0.2, 0.4, 0.7, 0.95, 1]) * rng.size(1.5, 5)
            knots = np.column_stack([reach, rng.normal((0.2, 0.3, 0, 0, 0.4), 0.12)]) * self.size_px
            path = curve(start + knots @ np.array([along, across(along)]))
            self.writer.canvas.marks.draw([path], self.pen.times(rng.between(0.9, 1.5)))

    def ideographs(self, space: _Space, vertical: bool) -> None:
        """Write a number and a land use in Chinese characters, which hold no Arabic number."""
        rng = self.rng
        signs = [_strokes(rng.pick(IDEOGRAPHS)) for _ in range(rng.count(1, 4))]
        signs.append(_strokes(IDEOGRAPHS[-1]) if rng.odds(0.5) else _dense_ideograph(rng))
        size_px = min(self.size_px * 1.3, space.height_px * 0.8, space.length_px / len(signs))
        if size_px < 6:
            return
        upright = vertical and space.height_px > size_px * len(signs)
        down = direction(np.pi / 2 + rng.about(0.05)) if upright else space.along
        axes = np.array([-across(down), down * 0.8]) * size_px / 10
        for index, sign in enumerate(signs):
            spot = space.centre + down * (index - (len(signs) - 1) / 2) * size_px * 0.95
            strokes = [spot + (stroke - 5 + rng.normal(0, 0.3, stroke.shape)) @ axes for stroke in sign]
            self.writer.canvas.marks.draw(strokes, self.pen.times(rng.between(1, 1.6)))


def _strokes(sign: str) -> list[Floats]:
    return [np.array([knot.split(",") for knot in stroke.split()], float) for stroke in sign.split("|")]


def _dense_ideograph(rng: Rng) -> list[Floats]:
    level = [np.array([(rng.between(0, 4), y), (rng.between(6, 10), y)]) for y in rng.uniform(0, 10, 4)]
    return level + [np.array([(x, rng.between(0, 4)), (x + rng.about(2), 10)]) for x in rng.uniform(1, 9, 3)]


def _running_hand(rng: Rng, length: float) -> list[Floats]:
    """Return words of slanting zigzags and loops, in heights of a digit, to stand for any script."""
    count = max(int(length / 0.17), 8)
    y = np.where(np.arange(count) % 2, -0.15, 0.3) + rng.normal(0, 0.06, count)
    y += rng.choice([0, -0.8, 0.8], count, p=[0.8, 0.14, 0.06])
    x = np.linspace(-length / 2, length / 2, count) + rng.normal(0, 0.1, count) - y * 0.6
    words = np.array_split(np.column_stack([x, y]), max(count // rng.count(12, 22), 1))
    return [curve(word[:-3], 3) for word in words]


def write_annotations(
    writer: Writer, style: Style, labelling: Labelling, topology: Topology, fonts: tuple[Path, ...]
) -> None:
    """Write the labelling's notes around the parcel numbers, which are on the canvas already."""
    rng = writer.rng
    notes = _Annotator(writer, style, fonts, labelling.typeset)
    if labelling.owners or labelling.acreages or labelling.ideographs:
        vertical = rng.odds(0.7)
        for number in writer.captions:
            if number.kind == CaptionKind.NUMBER and rng.odds(0.4):
                notes.flourish(number.extent.at(0.55, 0), number.extent.along)
        for index in np.flatnonzero(topology.numbered & (topology.covers == Cover.UNBUILT)):
            space, rows = _space(writer, topology.faces[index], int(index)), [1, -1, 2]
            if rng.odds(labelling.ideographs):
                notes.ideographs(space, vertical)
            for write, share in ((notes.owner, labelling.owners), (notes.acreage, labelling.acreages)):
                if rng.odds(share):
                    write(space, rows.pop(0) if rows[0] == 1 or rng.odds(0.5) else 2)
            if rng.odds(labelling.owners / 3):
                notes.owner(space, -2)
    for index in np.flatnonzero(topology.covers == Cover.BUILDING) if labelling.roof_words else ():
        if rng.odds(labelling.roof_words):
            space = _space(writer, topology.faces[index], int(index))
            notes.line(notes.letters, rng.pick((*ROOF_WORDS, a_word(rng))), CaptionKind.WORD, space, 0)
    _house_numbers(notes, labelling, topology)
    if labelling.fixed_points:
        _fixed_points(notes, topology)
    if labelling.place_names:
        _place_names(writer, style, fonts)


def _space(writer: Writer, face: shapely.Polygon, index: int) -> _Space:
    centre, rim = writer.circles[index]
    room_px = float(np.hypot(*(rim - centre)))
    along, length_px, _ = extent(face)
    if length_px < 5 * room_px and room_px > 25:
        return _Space(centre, writer.upright, 2.2 * room_px, 2 * room_px)
    return _Space(centre, along if along @ writer.upright > 0 else -along, length_px * 0.8, 2 * room_px)


def _house_numbers(notes: _Annotator, labelling: Labelling, topology: Topology) -> None:
    """Write small numbers along the street fronts, and underlined insurance numbers on the roofs."""
    rng, writer = notes.rng, notes.writer
    size_px, side = max(notes.style.digit_px * rng.between(0.55, 0.8), 5.5), rng.sign()
    number, turned = rng.count(1, 120), rng.odds(0.3)
    for edge in topology.edges if labelling.house_numbers else ():
        length_px = length_of(edge.path)
        if Cover.ROAD in edge.covers and length_px > 1.8 * size_px and rng.odds(labelling.house_numbers):
            (spot,), (along,) = walk(edge.path, np.array([length_px / 2]))
            spot = spot + across(along) * size_px * (1 + turned / 2) * side * (
                edge.covers[0] == Cover.ROAD or -1
            )
            along, number = across(along) if turned else along, number % 150 + 2
            along = along if along @ writer.upright > 0 else -along
            writer.write_other_number(notes.figures, str(number), spot, along, size_px, notes.ink)
    underlined, ink = rng.odds(0.5), number_ink(rng, writer.black, 0.25)
    for index in np.flatnonzero(topology.covers == Cover.BUILDING) if labelling.insurance_numbers else ():
        space, text = _space(writer, topology.faces[index], int(index)), str(int(rng.size(10, 4000)))
        half = space.along * notes.figures.length(text) * size_px / 2
        if space.height_px > 1.6 * size_px and rng.odds(labelling.insurance_numbers):
            spot = space.centre + across(space.along) * space.height_px * 0.25 * topology.numbered[index]
            if writer.write_other_number(notes.figures, text, spot, space.along, size_px, ink) and underlined:
                below = spot + across(space.along) * size_px * 0.75
                writer.canvas.marks.draw([np.array([below - half, below + half])], Pen(ink[1], size_px / 11))


def _fixed_points(notes: _Annotator, topology: Topology) -> None:
    """Draw the double rings of a control network, which are no border points, with their numbers."""
    rng, canvas, style = notes.rng, notes.writer.canvas, notes.style
    radius, pen = (
        max(style.digit_px * rng.between(0.4, 0.6), 3.2 * style.pen.width_px),
        style.pen.times(0.8, 1.5),
    )
    for _ in range(int(rng.between(1, 5) * canvas.size.prod() / 2.6e5) + 1):
        path = rng.pick(topology.edges).path
        (spot,), (along,) = walk(path, np.array([length_of(path) * rng.between(0.3, 0.7)]))
        spot = spot + across(along) * radius * rng.rate(0.8, 1.3, 4) * rng.sign()
        canvas.lines.fill(ring(spot, radius), WHITE)
        canvas.marks.draw([ring(spot, radius, 24), ring(spot, radius * 0.5)], pen)
        if rng.odds(0.4):
            canvas.marks.fill(ring(spot, radius * 0.5), pen.colour)
        text, upright = str(rng.count(1, 4000)), notes.writer.upright
        spot = spot + upright * rng.sign() * (radius * 1.5 + notes.figures.length(text) * notes.size_px / 2)
        notes.writer.write_other_number(notes.figures, text, spot, upright, notes.size_px * 0.8, notes.ink)


def _place_names(writer: Writer, style: Style, fonts: tuple[Path, ...]) -> None:
    """Write a large name across the fields, in one word or in widely spaced capitals."""
    rng, size = writer.rng, writer.canvas.size
    for _ in range(rng.count(1, 2)):
        hand, ink = choose_hand(rng, fonts, 0.9, varied=True), number_ink(rng, style.pen.colour, 0.12)
        name, size_px = (
            rng.pick((rng.pick(PLACES), a_word(rng).title())),
            min(style.digit_px * rng.size(1.4, 4), 70),
        )
        spot, along = size * rng.random(2), writer.upright if rng.odds(0.5) else rng.heading()
        parts, pitch_px = (
            (name.upper().replace(" ", "").replace(".", ""), size_px * rng.size(1.2, 5))
            if rng.odds(0.55)
            else ((name,), 0)
        )
        for index, part in enumerate(parts):
            at = spot + along * pitch_px * (index - (len(parts) - 1) / 2)
            writer.write(hand, part, CaptionKind.WORD, at, along, size_px, ink)
