"""Draws what is not map on an overview: frames, titles, notes, legends, tables, ornaments and insets."""

import math
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats
from bornage.generator.canvas import Canvas
from bornage.generator.furniture import draw_furniture
from bornage.generator.overviews.page import INSET, MARGIN, WORD_PX, Page, paint, rectangle
from bornage.generator.overviews.terrain import a_wash, draw_map
from bornage.generator.paths import ring
from bornage.generator.sampling import Rng
from bornage.generator.styles import choose_style

ORNAMENTS, ORNAMENT_PX = 60, 300


def draw_frame(page: Page, low: Floats, high: Floats, room_px: float) -> None:
    """Draw up to three rules around a rectangle, no farther out than `room_px`, and perhaps a grid in it."""
    rng, offset = page.rng, 0.0
    for rule in range(rng.count(1, 3)):
        heavy = rng.odds(0.5 if rule else 0.25)
        page.draw(
            [rectangle(low - offset, high + offset)],
            rng.size(2, 6) if heavy else rng.size(0.5, 1.5),
            rng.count(2, 8) if heavy else 1,
        )
        offset += rng.size(2, max(room_px * 0.6, 3))
    if rng.odds(0.15):
        step, weight = rng.size(50, 250), rng.size(0.3, 1)
        page.draw([np.array([(x, low[1]), (x, high[1])]) for x in np.arange(low[0], high[0], step)], weight)
        page.draw([np.array([(low[0], y), (high[0], y)]) for y in np.arange(low[1], high[1], step)], weight)


def fill_margin(page: Page, free: Bytes, frame: tuple[Floats, Floats]) -> None:
    """Put pieces of furniture where the mask `free` has room for them."""
    rng, step = page.rng, 4
    for _ in range(rng.pick((0, 0, 1, 2))):  # a meridian, or a line that the surveyor sighted along
        line = rng.random(2) * page.size + np.outer((-1, 1), rng.heading()) * rng.size(40, 300)
        page.draw([line], rng.size(0.6, 2))
    room = cv2.copyMakeBorder(free[::step, ::step], 1, 1, 1, 1, cv2.BORDER_CONSTANT)
    pieces = {_text: 4.0, _ornament: 3, _legend: 1.2, _table: 0.8, _inset: 1, _seal: 0.6, _scale_bar: 1.2}
    for _ in range(rng.pick((0, 1, 2, 3, 5, 8, 12))):
        piece, shape = rng.weighted(pieces), rng.size(0.7, 2.2)
        squeezed = cv2.resize(room, None, fx=1 / shape, fy=1, interpolation=cv2.INTER_NEAREST)
        reach = cv2.distanceTransform(squeezed, cv2.DIST_C, 3)
        radius = min(float(reach.max()) - 1, rng.size(10, 40)) * rng.between(0.6, 1)
        if radius < 1.2:
            return
        spots = np.argwhere(reach >= radius)[:, ::-1] * (shape, 1) * step - step / 2
        half = np.array([shape, 1]) * radius * step
        centre = spots[rng.count(0, len(spots) - 1)]
        if piece in (_inset, _legend, _table) and rng.odds(
            0.7
        ):  # as far into a corner of the frame as it goes
            corner = np.where(rng.random(2) < 0.5, frame[0] + half, frame[1] - half)
            centre = spots[np.abs(spots - corner).sum(axis=1).argmin()]
        piece(page, centre - half, centre + half)
        paint(room, [rectangle(centre - half, centre + half) / step + 1], 0)


def _line_of_text(
    page: Page, hand: int, kind: str, start: Floats, length_px: float, height_px: float
) -> None:
    done = 0.0
    while True:
        word = page.word(hand, kind)
        scale = min(height_px / WORD_PX, length_px / word.shape[1])
        width = word.shape[1] * scale
        if done and done + width > length_px:
            return
        page.stamp(word, start + np.array([done + width / 2, 0]), scale, weight=1.3)
        done += width + height_px * 0.7


def _text(page: Page, low: Floats, high: Floats) -> None:
    """Write a title, with centred lines in several hands, or a paragraph."""
    rng, (width, height) = page.rng, high - low
    title, hand, size, y = rng.odds(0.6), rng.count(0, 999), min(rng.size(3.5, 10), height / 2), low[1]
    if rng.odds(0.15):
        page.draw([rectangle(low, high)], rng.size(1, 4), rng.count(1, 4))
    while (y := y + (own := min(rng.size(5, 40), height / 2) if title else size)) < high[1]:
        share = rng.between(0.3, 1) if title else 1
        start = np.array([low[0] + width * (1 - share) / 2, y])
        kind = rng.pick(("title", "name", "word")) if title else "name"
        _line_of_text(page, rng.count(0, 999) if title else hand, kind, start, width * share, own)
        y += own * 0.9


def _legend(page: Page, low: Floats, high: Floats) -> None:
    rng, hand = page.rng, page.rng.count(0, 999)
    size, coloured = rng.size(4, 11), rng.odds(0.6)
    if rng.odds(0.5):
        page.draw([rectangle(low, high)], rng.size(1, 4), rng.count(1, 3))
    for y in np.arange(low[1] + size * 1.5, high[1] - size, size * rng.between(1.6, 2.4)):
        key = np.array([low[0] + 2 * size, y])
        if coloured:
            patch = rectangle(key - (size * 1.3, size * 0.6), key + np.array([size * 1.3, size * 0.6]))
            paint(page.wash, [patch], a_wash(rng, (-30, 230), (0.2, 0.7)))
            page.draw([patch])
        else:
            page.write(hand, "letter", key, size)
        length = max(high[0] - key[0] - 3 * size, size) * rng.between(0.5, 1)
        _line_of_text(page, hand, "name", key + np.array([2 * size, 0]), length, size * 0.8)


def _table(page: Page, low: Floats, high: Floats) -> None:
    rng, hand, size = page.rng, page.rng.count(0, 999), page.rng.size(3, 7)
    columns = np.array([low[0], *np.sort(rng.uniform(low[0], high[0], rng.count(2, 6))), high[0]])
    rows = np.arange(low[1], high[1], size * 2)
    page.draw(
        [rectangle(low, high), *(np.array([(x, low[1]), (x, high[1])]) for x in columns)], rng.size(0.7, 2)
    )
    page.draw([np.array([(low[0], y), (high[0], y)]) for y in (rows if rng.odds(0.6) else rows[:2])])
    for x, width in zip(columns, np.diff(columns), strict=False):
        for y in rows[:-1] if width > 2 * size else ():
            page.write(
                hand, "word" if width > 7 * size else "number", np.array([x + width / 2, y + size]), size
            )


def _inset(page: Page, low: Floats, high: Floats) -> None:
    """Draw a small map in a box, if the main map is large enough to be told from it."""
    width, height = (high - low).astype(int)
    left, top = np.maximum(low, 0).astype(int)
    wash = page.wash[top : top + height, left : left + width]
    mapped_px = np.count_nonzero(page.truth & MARGIN == 0)
    if min(wash.shape[:2]) < 40 or width * height > 0.8 * mapped_px:
        return _text(page, low, high)
    small = Page(page.rng, wash.shape[1], wash.shape[0], page.fonts)
    page.truth[top : top + height, left : left + width] = MARGIN | INSET
    small.strength = page.strength
    if page.rng.odds(0.5):
        draw_map(small, 1 - small.mask(), clipped=True)
    else:  # coasts and roads, with the names of places
        for _ in range(page.rng.count(1, 3)):
            relief = page.rng.cloud(wash.shape, page.rng.size(25, 70)) + 0.15 * page.rng.cloud(wash.shape, 6)
            coasts = cv2.findContours((relief > 0.3).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[
                0
            ]
            small.draw([coast[:, 0] + 0.5 for coast in coasts], 1.3)
        for spot in page.rng.random((page.rng.count(3, 20), 2)) * small.size:
            small.write(0, "word", spot, page.rng.size(2.5, 6), page.rng.about(0.5))
    if page.rng.odds(0.5):
        wash[:] = small.wash
    page.stamp(small.ink, np.array([left, top]) + small.size / 2, 0.5, weight=9)
    return page.draw([rectangle(low, high)], page.rng.size(1, 4), page.rng.count(1, 3))


def _seal(page: Page, low: Floats, high: Floats) -> None:
    rng, centre = page.rng, (low + high) / 2
    half = np.minimum((high - low) / 2, rng.size(12, 40))
    if rng.odds(0.3):  # a pasted label
        paint(page.wash, [rectangle(centre - half, centre + half)], a_wash(rng, (0, 360), (0.05, 0.6)))
    else:
        page.draw(
            [ring(centre, half * share, 40) for share in (1, rng.between(0.6, 0.95))], 2, rng.count(1, 3)
        )
    _text(page, centre - half * 0.65, centre + half * 0.65)


def _scale_bar(page: Page, low: Floats, high: Floats) -> None:
    rng, y, height = page.rng, (low[1] + high[1]) / 2, page.rng.size(1.5, 7)
    ticks = np.linspace(low[0], high[0], rng.count(5, 14))
    boxes = [rectangle(np.array([x, y]), np.array([x + ticks[1] - ticks[0], y + height])) for x in ticks[:-1]]
    page.draw(boxes, 1.5)
    paint(page.wash, boxes[::2] if rng.odds(0.5) else [], (70, 65, 60))
    page.write(rng.count(0, 999), "name", np.array([ticks.mean(), y - 9]), rng.size(3, 7))


def _ornament(page: Page, low: Floats, high: Floats) -> None:
    rng = page.rng
    picture = _ornament_picture(rng.count(1, ORNAMENTS), page.fonts)
    angle = rng.between(0, math.tau) * rng.odds(0.15)
    page.stamp(picture, (low + high) / 2, float((high - low).min()) / ORNAMENT_PX, angle, rng.size(1, 3))


@lru_cache(maxsize=ORNAMENTS)
def _ornament_picture(seed: int, fonts: tuple[Path, ...]) -> Bytes:
    """Return the ink of a cartouche, a compass rose or a scale."""
    rng, canvas = Rng((seed, ORNAMENT_PX)), Canvas(ORNAMENT_PX, ORNAMENT_PX)
    disc = shapely.Point(canvas.size / 2).buffer(ORNAMENT_PX / 2)
    draw_furniture(rng, canvas, choose_style(rng, 60), disc, fonts)
    depth: Bytes = cv2.convertScaleAbs(255 - canvas.ink()[..., 1], alpha=1.5)
    return depth
