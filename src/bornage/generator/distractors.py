"""Draws marks of other surveys that look like boundaries and are none: relief, paths and later notes."""

from collections.abc import Callable

import cv2
import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.boundaries import dashed
from bornage.generator.canvas import WHITE, Canvas, Pen, stain, trace
from bornage.generator.clutter import graticule
from bornage.generator.layout import Layout
from bornage.generator.paths import curve, length_of, paths_of, ring, walk
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import REDS, Style
from bornage.generator.topology import Topology
from bornage.legend import Cover

RELIEF_INKS = ((110, 90, 60), (80, 78, 70), (125, 115, 90), (50, 45, 40))


def _course(rng: Rng, canvas: Canvas, bend_px: float) -> Floats:
    """Return a smooth path that runs right across the canvas."""
    knots = canvas.size * rng.random(2) + np.outer(np.linspace(-1, 1, 9), rng.heading()) * canvas.size.max()
    return curve(knots + rng.normal(0, bend_px, knots.shape), 10)


def _hachured_slopes(rng: Rng, canvas: Canvas, style: Style, *_: object) -> None:
    """Shade banks and knolls with tiers of close strokes, darkest at the crest."""
    depth, shade = (np.zeros(canvas.wash.shape[:2], np.uint8) for _ in range(2))
    spacing_px, stroke_px = style.pen.width_px * rng.between(0.8, 1.6) + 1.3, rng.size(8, 40)
    for _slope in range(rng.count(1, 3)):
        knoll = ring(canvas.size * rng.random(2), rng.size(20, 90) * rng.uniform(0.7, 1.3, (9, 1)), 8)[::-1]
        crest = curve(knoll, 6) if rng.odds(0.35) else _course(rng, canvas, 45)[rng.count(0, 35) :]
        tiers = rng.count(1, 4)
        for tier in reversed(range(tiers)):
            spots, along = walk(crest, np.arange(rng.between(0, 2), length_of(crest), spacing_px))
            reach = (
                tier + rng.normal((0, 1.1), (0.04 + 0.1 * (tier > 0), 0.15), (len(spots), 2))
            ) * stroke_px
            strokes = spots[:, None] + across(along)[:, None] * reach[..., None]
            level = int(255 * (1 - tier / (tiers + 0.3)))
            cv2.polylines(depth, np.rint(strokes * 16).astype(np.int32), False, level, 1, cv2.LINE_AA, 4)
        trace(shade, [spots + across(along) * stroke_px * tiers / 3], 255, int(stroke_px * tiers / 2) + 1)
    soft = cv2.blur(cv2.blur(shade, (int(stroke_px),) * 2), (9, 9)) * np.float32(rng.rate(0.7, 0.1, 0.5))
    strength = style.pen.strength * style.faintness**0.5 * rng.between(0.3, 0.9)
    stain(canvas.wash, (depth * np.float32(strength) + soft) / 255, rng.pick(RELIEF_INKS))


def _contours(rng: Rng, canvas: Canvas, style: Style, *_: object) -> None:
    """Draw contour lines in brown or orange, which cross boundaries and never end on one."""
    line, step_px = shapely.LineString(_course(rng, canvas, 50)), rng.size(14, 70)
    pen = Pen(rng.pick(((190, 120, 60), (160, 110, 70), (215, 140, 80))), style.pen.width_px * 0.7, 0.7)
    for offset in np.cumsum(rng.uniform(0.6, 1.4, rng.count(3, 9))) * step_px - 3 * step_px:
        canvas.marks.draw(paths_of(line.offset_curve(offset)), pen.times(1, style.faintness))


def _footpaths(rng: Rng, canvas: Canvas, style: Style, *_: object) -> None:
    """Draw a path as two rows of short dashes, across whatever fields lie in its way."""
    line = shapely.LineString(_course(rng, canvas, 25))
    pen, dash_px = style.pen.times(0.75, style.faintness), style.pen.width_px * rng.size(0.5, 3.5)
    half_px = style.pen.width_px * rng.between(0.8, 1.5) + 0.7
    for path in paths_of(shapely.offset_curve(line, np.array([-half_px, half_px]))):
        dashed(canvas.marks, path, pen, dash_px, dash_px * 0.6 + 1.6 * pen.width_px)


def _district_limit(rng: Rng, canvas: Canvas, style: Style, _: Layout, topology: Topology) -> None:
    """Follow a run of boundaries with the heavy dashes and dots of a parish or district."""
    side = shapely.Point(canvas.size / 2 + rng.heading() * canvas.size.max()).buffer(canvas.size.max())
    district = shapely.union_all(topology.faces[shapely.within(shapely.centroid(topology.faces), side)])
    pen = style.pen.times(rng.between(1.3, 2.4), 1.3)
    offset_px, dash_px = rng.rate(0.65, 1.2, 2.2) * pen.width_px, pen.width_px * rng.pick((0.1, 3, 5))
    for path in paths_of(district.buffer(offset_px, join_style="mitre").boundary) if district.area else ():
        dashed(canvas.marks, path, pen, dash_px, pen.width_px * 2.2, dash_px > pen.width_px)


def _survey_notes(rng: Rng, canvas: Canvas, style: Style, *_: object) -> None:
    """Add a reviser's pencil ticks, rings and scrawls, and fine red measuring lines."""
    pencil = Pen((80, 80, 88), style.pen.width_px * rng.between(1, 2.5), rng.between(0.15, 0.4))
    for spot in canvas.size * rng.random((rng.count(3, 12), 2)):
        way = rng.heading() * style.digit_px * rng.size(1, 4)
        ticks = [spot + across(way) * 0.25 * step + np.array([-way, way]) for step in range(rng.count(1, 4))]
        scrawl = curve(spot + rng.normal(0, style.digit_px, (5, 2)))
        canvas.marks.draw(rng.pick((ticks, [scrawl], [ring(spot, style.digit_px * 1.6)])), pencil)
    red = Pen(rng.pick(REDS), style.pen.width_px * 0.7, style.pen.strength * style.faintness * 0.4)
    for spot in canvas.size * rng.random((rng.count(0, 3), 2)):
        way = rng.heading() * rng.size(40, 200)
        canvas.marks.draw([spot + np.array([-way, way]), spot + np.outer((0, 0.5), across(way))], red)


def _stubs(rng: Rng, canvas: Canvas, style: Style, _: Layout, topology: Topology) -> None:
    """Begin the boundaries of the neighbouring land, which end in the blank margin."""
    pen = style.pen.times(1, style.faintness)
    for edge in topology.edges:
        if edge.covers[1] == Cover.MARGIN and rng.odds(0.6):
            spots, along = walk(edge.path, length_of(edge.path) * rng.random(rng.count(1, 2)))
            out = (along * rng.about(0.3) - across(along)) * style.digit_px * rng.size(0.8, 4)
            canvas.marks.draw(np.stack([spots, spots + out], axis=1), pen)


def _road_lines(rng: Rng, canvas: Canvas, style: Style, layout: Layout, _: Topology) -> None:
    """Run a stripe of colour, or the track of a railway, down the middle of the roads."""
    railway, stripe = rng.odds(0.3), rng.pick(((175, 85, 50), (200, 60, 60), (150, 110, 70)))
    for axis, width_px in layout.axes[: 1 if railway else None]:
        if len(axis) < 2 or width_px < 7 * style.pen.width_px:
            continue
        if not railway:
            canvas.marks.draw([axis], Pen(stripe, min(width_px * 0.3, 6), rng.between(0.6, 1)))
            continue
        gauge_px = min(width_px * 0.3, 3.5 * style.pen.width_px)
        canvas.marks.draw([axis], style.pen.times(gauge_px / style.pen.width_px))
        dashed(canvas.marks, axis, Pen(WHITE, gauge_px / 2), rng.pick((2, 5)) * gauge_px, 3 * gauge_px)


def _black_grid(rng: Rng, canvas: Canvas, style: Style, *_: object) -> None:
    """Rule a map grid in the ink of the boundaries, with a finer pen."""
    pen = style.pen.times(rng.between(0.5, 0.85), style.faintness * rng.between(0.5, 0.9))
    graticule(rng, canvas, direction(rng.about(0.006)), rng.between(200, 520), pen)


DISTRACTORS: dict[str, Callable[[Rng, Canvas, Style, Layout, Topology], None]] = {
    "hachures": _hachured_slopes,
    "contours": _contours,
    "footpaths": _footpaths,
    "district": _district_limit,
    "notes": _survey_notes,
    "stubs": _stubs,
    "road lines": _road_lines,
    "grid": _black_grid,
}
