"""Draws what stands in the margin: frame, titles, cartouche, compass rose and scale bar."""

import math
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.canvas import Canvas, thinned
from bornage.generator.handwriting import choose_hand
from bornage.generator.lettering import write
from bornage.generator.paths import ring
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import Style
from bornage.generator.texts import PLACES, a_name

EAST = np.array([1.0, 0.0])


def draw_frame(rng: Rng, canvas: Canvas, style: Style, frame: shapely.Polygon) -> Floats:
    """Draw one to three rules, and return the innermost, which closes the faces that reach it."""
    offset = 0.0
    for rule in range(rng.count(1, 3)):
        pen = style.pen.times(rng.size(1, 4 if rule else 1.8), 1.4)
        offset += (rng.size(3, 14) + pen.width_px) * (rule > 0)
        canvas.lines.draw([shapely.get_coordinates(frame.buffer(offset, join_style="mitre"))], pen)
    inner: Floats = shapely.get_coordinates(frame)
    return inner


def draw_furniture(
    rng: Rng, canvas: Canvas, style: Style, margin: shapely.Geometry, fonts: tuple[Path, ...]
) -> None:
    """Draw a cartouche, a rose, a scale bar and titles wherever the margin has room."""
    pieces = (_cartouche, _rose, _scale_bar, _title, _title, _title, _title)
    for index in (*rng.permutation(4), 4, 5, 6):
        if margin.area < 100:
            return
        centre, rim = shapely.get_coordinates(shapely.maximum_inscribed_circle(margin, 4))
        radius = min(float(np.hypot(*(rim - centre))) * 0.88, rng.between(120, 330))
        if radius < 25:
            return
        pieces[index](rng, canvas, style, centre, radius, fonts)
        margin = margin - shapely.Point(centre).buffer(radius * 1.05)


def _title(
    rng: Rng, canvas: Canvas, style: Style, centre: Floats, radius: float, fonts: tuple[Path, ...]
) -> None:
    text = rng.pick(("Section", "Feuille", "Commune", "de la", rng.pick(PLACES), rng.pick(PLACES).upper()))
    size = min(2.6 * radius / len(text), 110)
    write(
        canvas.writing,
        rng,
        choose_hand(rng, fonts, 0.6),
        text,
        centre,
        rng.heading(),
        size,
        style.pen.colour,
    )


def _cartouche(
    rng: Rng, canvas: Canvas, style: Style, centre: Floats, radius: float, fonts: tuple[Path, ...]
) -> None:
    half = np.array([1, rng.between(0.55, 0.8)]) * radius
    oval = rng.odds(0.65)
    outline = (
        ring(centre, half, 72)
        if oval
        else centre + half * 0.8 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)])
    )
    swell = rng.rate(0.6, 2, 9)
    for start, end in pairwise(outline):
        flat = abs(end[0] - start[0]) / np.hypot(*(end - start))
        canvas.marks.draw(
            [np.array([start, end])], style.pen.times(1 + swell * flat**6 / style.pen.width_px, 1.5)
        )
    rows = rng.count(3, 6)
    for row in np.linspace(-0.6, 0.6, rows):
        text, hand = a_name(rng), choose_hand(rng, fonts, 0.7)
        size = min(half[1] / rows, 2.6 * radius / len(text))
        write(
            canvas.writing,
            rng,
            hand,
            text,
            centre + np.array([0, row * half[1]]),
            EAST,
            size,
            style.pen.colour,
        )


def _rose(
    rng: Rng, canvas: Canvas, style: Style, centre: Floats, radius: float, fonts: tuple[Path, ...]
) -> None:
    points, north, waist = (
        rng.pick((4, 8, 8, 16)),
        rng.between(0, math.tau),
        rng.between(0.12, 0.25) * radius,
    )
    shade = thinned(style.pen.colour, rng.pick((0, 0.15, 0.3, 0.9)))
    for point in range(points):
        angle = north + point * math.tau / points
        tip = centre + direction(angle) * radius * (0.75 if point % 2 == 0 else 0.6)
        left, right = (centre + direction(angle + side * math.pi / points) * waist for side in (-1, 1))
        canvas.lines.fill(np.array([centre, tip, left]), shade)
        canvas.marks.draw([np.array([centre, left, tip, right]), np.array([centre, tip])], style.pen)
    canvas.marks.draw([centre + np.outer((-1, 1), direction(north)) * radius], style.pen)
    if rng.odds(0.3):
        canvas.marks.draw([ring(centre, radius * rng.between(0.3, 0.6), 48)], style.pen)
    spot, hand = centre + direction(north) * radius * 0.9, choose_hand(rng, fonts, 0.5)
    write(canvas.writing, rng, hand, "Nord", spot, across(direction(north)), radius / 8, style.pen.colour)


def _scale_bar(
    rng: Rng, canvas: Canvas, style: Style, centre: Floats, radius: float, fonts: tuple[Path, ...]
) -> None:
    height, hand = rng.between(6, 22), choose_hand(rng, fonts, 0.4)
    rules = [centre + np.array([(-radius, y), (radius, y)]) for y in np.linspace(0, height, rng.count(2, 4))]
    canvas.marks.draw(rules, style.pen)
    for step, x in enumerate(np.linspace(-radius, radius, rng.count(4, 11))):
        tick = centre + np.array([(x, -2), (x, height + 2)])
        canvas.marks.draw([tick], style.pen)
        write(canvas.writing, rng, hand, str(10 * step), tick[1] + (0, 12), EAST, 11, style.pen.colour)
    write(
        canvas.writing,
        rng,
        hand,
        "Echelle de 1 a 1000",
        centre - (0, radius / 5),
        EAST,
        radius / 8,
        style.pen.colour,
    )
