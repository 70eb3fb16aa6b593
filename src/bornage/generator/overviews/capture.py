"""Composes an overview: a map and its margin on worn paper, which is scanned or photographed."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats
from bornage.generator.canvas import Colour, overlay, thinned, trace
from bornage.generator.layout import irregular_outline
from bornage.generator.overviews.marginalia import draw_frame, fill_margin
from bornage.generator.overviews.page import BACKING, MARGIN, Page, grown, paint, rectangle, rotation
from bornage.generator.overviews.terrain import a_wash, draw_limit, draw_map
from bornage.generator.paths import ramp
from bornage.generator.sampling import Rng
from bornage.generator.scan_artifacts import PAPERS
from bornage.generator.styles import BLACKS

OVERVIEW_PX = 896
BACKINGS: tuple[Colour, ...] = (
    (0, 0, 0), (22, 22, 25), (255, 255, 255), (235, 238, 242), (120, 120, 120), (175, 175, 178), (60, 60, 62),
    (140, 95, 55), (60, 90, 70), (205, 190, 160),
)  # fmt: skip


class Overview(NamedTuple):
    """A picture of a whole sheet, and for each pixel the `bits` of the covers that it may show."""

    rgb: Bytes
    truth: Bytes


def compose_overview(
    seed: int | Sequence[int],
    fonts: tuple[Path, ...] = (),
    *,
    map_from: Overview | None = None,
    margin_from: Overview | None = None,
) -> Overview:
    """Return a generated sheet. Its map, or its paper and margin, may be taken from a real one."""
    rng = Rng(seed)
    if margin_from:
        return _in_real_margin(rng, margin_from, fonts)
    aspect = math.sqrt(rng.size(0.7, 1.6))
    page = Page(rng, int(OVERVIEW_PX * aspect), int(OVERVIEW_PX / aspect), fonts)
    extent = rng.weighted({"island": 0.5, "corner": 0.27, "frame": 0.11, "page": 0.12})
    border = page.size.min() * rng.size(0.015, 0.16) * rng.uniform(0.7, 1.3, (2, 2))
    border *= extent != "page" and (extent != "corner" or rng.odds(0.65))
    low, high = border[0], page.size - border[1]
    region = page.mask([rectangle(low, high)])
    within = region.copy()
    if extent in ("island", "corner"):
        region &= _island(page, low, high, whole=extent == "island")
    if map_from:
        mapped = _paste_map(page, map_from, region)
    else:
        mapped = draw_map(page, region, clipped=extent in ("page", "frame") and rng.odds(0.75))
    if border.any() and rng.odds(0.7):  # what crosses the frame is cut off
        outside = 1 - within
        page.wash[outside > 0], page.truth[outside > 0], mapped = 255, MARGIN, mapped & within
        page.ink *= cv2.resize(within, page.ink.shape[::-1])
    if extent in ("island", "corner"):
        draw_limit(page, mapped)
    if border.any() and rng.odds(0.8):
        draw_frame(page, low, high, float(border.min()))
    fill_margin(page, 1 - grown(mapped, 5), (low, high))
    sheet = Overview(_on_paper(page, page.flattened(rng.pick(BLACKS))), page.truth)
    return captured(rng, sheet, fonts)


def captured(rng: Rng, sheet: Overview, fonts: tuple[Path, ...]) -> Overview:
    """Return a sheet as an archive or a GIS gives it: perhaps cut into cards, on a backing or in a collar."""
    if rng.odds(0.08):
        sheet = _dissected(rng, sheet)
    setting = rng.weighted({"alone": 0.38, "backing": 0.42, "collar": 0.2})
    if setting == "backing":
        sheet = _on_backing(rng, sheet, fonts)
    sheet = Overview(_lit(rng, sheet.rgb, fonts), sheet.truth)
    return _in_collar(rng, sheet) if setting == "collar" else sheet


def _island(page: Page, low: Floats, high: Floats, *, whole: bool) -> Bytes:
    """Return the mask of a section that lies within the frame, or that runs over some of its sides."""
    rng, size, shapes = page.rng, high - low, []
    for part in range(rng.pick((1, 1, 1, 2, 2, 3))):
        if whole:
            half = (
                size
                / 2
                * rng.size(0.45, 1.1)
                * rng.pick(((1, 1), (1, 1), (0.5, 1), (1, 0.6)))
                * 0.6 ** bool(part)
            )
            centre = low + half + np.abs(size - 2 * half) * rng.beta(2, 2, 2)
        else:
            half = size * rng.between(0.45, 0.95) * 0.5 ** bool(part)
            centre = low + size / 2 + rng.heading() * size * rng.between(0.1, 0.5)
        shapes.append(shapely.get_coordinates(irregular_outline(rng, (*(centre - half), *(centre + half)))))
    return page.mask(shapes)


def _paste_map(page: Page, real: Overview, region: Bytes) -> Bytes:
    """Lay the part of a real map that falls in a region on the page, without its paper's colour."""
    rng, size, (left, top, width, height) = page.rng, page.truth.shape[::-1], cv2.boundingRect(region)
    x, y, across, down = cv2.boundingRect((real.truth & (MARGIN | BACKING) == 0).view(np.uint8))
    turn = (
        rotation(rng.between(0, math.tau))
        * max(width, height, 50)
        / max(across, down, 50)
        * rng.size(0.9, 1.7)
    )
    shift = np.array([left + width / 2, top + height / 2]) - turn @ (x + across / 2, y + down / 2)
    placing = np.column_stack([turn, shift])
    truth = cv2.warpAffine(real.truth, placing, size, flags=cv2.INTER_NEAREST, borderValue=MARGIN)
    mapped: Bytes = region & (truth & (MARGIN | BACKING) == 0)
    paper = cv2.resize(
        cv2.medianBlur(cv2.dilate(real.rgb[::8, ::8], np.ones((5, 5))), 31), real.truth.shape[::-1]
    )
    cv2.copyTo(cv2.warpAffine(cv2.divide(real.rgb, paper, scale=260), placing, size), mapped, page.wash)
    cv2.copyTo(truth, mapped, page.truth)
    return mapped


def _in_real_margin(rng: Rng, real: Overview, fonts: tuple[Path, ...]) -> Overview:
    """Rub the map off a real sheet, and draw another in its place."""
    page = Page(rng, real.truth.shape[1], real.truth.shape[0], fonts)
    old = (real.truth & ~np.uint8(MARGIN | BACKING) > 0).view(np.uint8)
    small = cv2.medianBlur(cv2.dilate(real.rgb[::4, ::4], np.ones((2, 2))), 21)
    paper = cv2.resize(small, old.shape[::-1], interpolation=cv2.INTER_CUBIC)
    share = cv2.blur(grown(old, 8).astype(np.float32), (9, 9))
    page.truth[old == 0] = real.truth[old == 0]
    blank = cv2.blendLinear(paper, real.rgb, share, 1 - share)
    region = old & _island(page, np.zeros(2), page.size, whole=False) if rng.odds(0.5) else old
    draw_limit(page, draw_map(page, region, clipped=rng.odds(0.3), within=old))
    return Overview(overlay(blank, page.flattened(rng.pick(BLACKS))), page.truth)


def _on_paper(page: Page, drawing: Bytes) -> Bytes:
    """Return a drawing on stained and folded paper."""
    rng, shape = page.rng, page.truth.shape
    half = (shape[0] // 2, shape[1] // 2)
    tan = np.abs(rng.cloud(half, rng.size(30, 250))) * rng.size(0.01, 0.09)
    tan += rng.cloud(half, rng.size(1, 6)) * rng.size(0.002, 0.025)
    if rng.odds(0.4):  # damp
        damp = rng.cloud(half, rng.size(20, 140)) + 0.15 * rng.cloud(half, 5) - rng.between(0.6, 2)
        tan += np.clip(damp * rng.size(1, 15), 0, 1) * rng.size(0.04, 0.3)
    for _ in range(rng.pick((0, 0, 0, 1, 3))):  # patches and joins of other paper
        corners = rng.uniform(-0.4, 1.4, (2, 2)) * half[::-1]
        tan += cv2.fillPoly(
            np.zeros(half, np.float32), [rectangle(*corners).astype(np.int32)], rng.about(0.06)
        )
    colour = np.array(rng.pick(PAPERS)) * rng.between(0.85, 1.03) + rng.normal(0, 4, 3)
    paper = cv2.merge(
        [
            cv2.convertScaleAbs((1 - tan * share).clip(0), alpha=part)
            for part, share in zip(colour, (0.5, 0.7, 1), strict=True)
        ]
    )
    marks = np.full_like(drawing, 255)
    for axis in (0, 1):
        folds = rng.pick((0, 0, 0, 1, 1, 2, 3))
        dirt = thinned((70, 60, 45), rng.size(0.1, 1))
        for fold in range(1, folds + 1):
            along = np.linspace(0, page.size[1 - axis], 40)
            at = page.size[axis] * (fold / (folds + 1) + rng.about(0.02)) + np.cumsum(rng.normal(0, 0.4, 40))
            path = np.column_stack([at, along][:: 1 - 2 * axis])
            trace(marks, [path], thinned(dirt, 0.2), rng.count(2, 9))
            trace(marks, [path], dirt, rng.pick((1, 1, 2)))
    for _ in range(int(rng.size(1, 60))):  # specks, and a few cracks
        steps = rng.normal(0, 1, (3, 2)) if rng.odds(0.96) else rng.normal(rng.heading() * 7, 4, (25, 2))
        crack = rng.random(2) * page.size + np.cumsum(steps, axis=0)
        trace(marks, [crack], thinned((120, 90, 50), rng.size(0.1, 0.8)), rng.pick((1, 1, 2)))
    return overlay(overlay(drawing, cv2.blur(marks, (2, 2))), cv2.resize(paper, shape[::-1]))


def _dissected(rng: Rng, sheet: Overview) -> Overview:
    """Return a sheet that is cut into cards, with gaps between them."""
    (rgb, truth), colour, gap = sheet, rng.pick(BACKINGS), int(rng.size(3, 28))
    for axis, cards in enumerate(rng.permutation([rng.count(1, 2), rng.count(2, 4)])):
        cuts = np.repeat(np.arange(1, cards) * truth.shape[axis] // cards, gap)
        rgb, truth = np.insert(rgb, cuts, colour, axis), np.insert(truth, cuts, BACKING, axis)
    return Overview(rgb, truth)


def _in_collar(rng: Rng, sheet: Overview) -> Overview:
    """Return a sheet as a GIS exports it: turned or cut out, in a flat colour."""
    size = np.array(sheet.truth.shape[::-1])
    kept, mapped = np.zeros_like(sheet.truth), (sheet.truth & (MARGIN | BACKING) == 0).view(np.uint8)
    if rng.odds(0.35) and 0.1 < mapped.mean() < 0.9:
        kept = grown(mapped, rng.size(3, 60))
    else:
        corners = rectangle(-size / 2, size / 2) * rng.between(0.65, 1.2) @ rotation(rng.between(0, math.tau))
        paint(kept, [corners + size * rng.uniform(0.35, 0.65, 2)], 1)
    colour = rng.pick(
        (
            (0, 0, 0),
            (255, 255, 255),
            (0, 0, 0),
            (255, 255, 255),
            rng.pick(BACKINGS),
            sheet.rgb.mean(axis=(0, 1)),
        )
    )
    rgb = cv2.copyTo(sheet.rgb, kept, np.full(sheet.rgb.shape, colour, np.uint8))
    return Overview(rgb, np.where(kept, sheet.truth, np.uint8(BACKING)))


def _on_backing(rng: Rng, sheet: Overview, fonts: tuple[Path, ...]) -> Overview:
    """Return a sheet that lies on a table or a scanner's bed, perhaps beside a colour chart and a ruler."""
    size = np.array(sheet.truth.shape[::-1])
    room = size.min() * rng.size(0.008, 0.12) * rng.uniform(0.2, 1.8, (2, 2))
    chart = rng.odds(0.35)
    room[1, 1] += chart * rng.between(40, 110)
    width, height = (size + room.sum(axis=0)).astype(int).tolist()
    table = Page(rng, width, height, fonts)
    table.wash[:] = rng.pick(BACKINGS) if rng.odds(0.85) else a_wash(rng, (0, 360), (0.1, 0.8))
    if rng.odds(0.4):  # wood or cloth
        grain = cv2.resize(rng.cloud((height // rng.pick((1, 20)), width), rng.size(2, 20)), (width, height))
        table.wash = cv2.add(table.wash, cv2.merge([grain * rng.size(3, 20)] * 3), dtype=cv2.CV_8U)
    outline = rectangle(np.zeros(2), size)[:4]
    placed = outline + room[0] + rng.normal(0, rng.size(1, 30) if rng.odds(0.4) else 0.5, (4, 2))
    for leaf in range(rng.pick((0, 0, 0, 1, 4)), 0, -1):  # the other leaves of a book
        paint(
            table.wash,
            [placed + leaf * rng.normal(0, 5, 2)],
            np.multiply(rng.pick(PAPERS), rng.between(0.7, 1)).tolist(),
        )
    matrix = cv2.getPerspectiveTransform(outline.astype(np.float32), placed.astype(np.float32))
    truth = sheet.truth.copy()
    if rng.odds(0.3):  # torn edges
        inward = np.minimum.outer(
            *(np.minimum(np.arange(side), np.arange(side)[::-1]) for side in truth.shape)
        )
        truth[inward < (rng.cloud(truth.shape, 60) + 0.3 * rng.cloud(truth.shape, 8)) * rng.size(2, 14)] = 0
    truth = cv2.warpPerspective(truth, matrix, (width, height), flags=cv2.INTER_NEAREST)
    if chart:
        _colour_chart(
            table, np.array([width * rng.between(0, 0.5), height - room[1, 1] * 0.85]), room[1, 1] * 0.7
        )
    rgb = cv2.copyTo(
        cv2.warpPerspective(sheet.rgb, matrix, (width, height)), truth, table.flattened((0, 0, 0))
    )
    return Overview(rgb, np.where(truth, truth, np.uint8(BACKING)))


def _colour_chart(table: Page, corner: Floats, height_px: float) -> None:
    rng, rows, columns = table.rng, table.rng.count(1, 3), table.rng.count(6, 18)
    cell = np.array([rng.size(14, 40), height_px / (rows + 1)])
    length = cell[0] * columns * rng.pick((1, 1, 2))
    paint(
        table.wash,
        [rectangle(corner, corner + np.array([length, cell[1]]))],
        rng.pick(((245, 245, 240), (230, 200, 90))),
    )
    table.strength, greys = 1, rng.odds(0.25)
    ticks = enumerate(np.arange(0, length, rng.size(2.5, 8)))
    table.draw(
        [corner + np.array([(x, 0), (x, cell[1] * (0.3 if index % 5 else 0.6))]) for index, x in ticks]
    )
    for row, column in np.ndindex(rows, columns):
        patch = rectangle(corner + cell * (column, row + 1), corner + cell * (column + 1, row + 2))
        grey = (255 * column / columns,) * 3
        paint(table.wash, [patch], grey if greys or rng.odds(0.2) else a_wash(rng, (0, 360), (0.2, 1)))
        table.draw([patch], 1, 2)


def _lit(rng: Rng, rgb: Bytes, fonts: tuple[Path, ...]) -> Bytes:
    """Return a picture under uneven light, perhaps with a book's gutter and an archive's watermark."""
    shape = (rgb.shape[0] // 2, rgb.shape[1] // 2)
    light = 1 - np.abs(rng.cloud(shape, rng.size(150, 500))) * rng.rate(0.4, 0.02, 0.2)
    if rng.odds(0.15):
        way = np.eye(2)[rng.count(0, 1)] + rng.normal(0, 0.01, 2)
        aside = np.abs(ramp(way, shape) - np.float32(way @ shape[::-1] * rng.between(0.4, 0.6)))
        light *= 1 - np.exp(-aside / rng.size(1.5, 15)) * rng.between(0.25, 0.85)
    if rng.odds(0.12):
        mark = Page(rng, shape[1] // 2, shape[0] // 2, fonts)
        word, angle, size = mark.word(rng.count(0, 999), "title"), rng.pick((0, 0, -0.6)), rng.size(0.15, 0.9)
        for row, column in np.ndindex(*[rng.count(1, 4)] * 2):
            mark.stamp(word, mark.size * (column + 0.5, row + 0.5) / 3.5, size, angle, 9)
        light *= 1 + cv2.resize(mark.ink, shape[::-1]) * np.float32(rng.sign() * rng.size(0.05, 0.25) / 255)
    shade = cv2.resize(cv2.convertScaleAbs(light.clip(0), alpha=200), rgb.shape[1::-1])
    lit: Bytes = cv2.multiply(rgb, cv2.merge([shade] * 3), scale=1 / 200)
    return lit
