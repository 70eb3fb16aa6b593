"""Draws the lines that are no boundaries: grids, pencil work, relief, paths and later notes."""

from collections.abc import Callable

import cv2
import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.boundaries import dashed
from bornage.generator.canvas import WHITE, Canvas, Pen, stain, trace
from bornage.generator.layout import Layout, extent
from bornage.generator.paths import curve, length_of, paths_of, ring, rules, walk
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import REDS, Style
from bornage.generator.topology import Topology
from bornage.legend import Cover, Ink


def draw_clutter(rng: Rng, canvas: Canvas, style: Style, layout: Layout, topology: Topology) -> None:
    """Draw, each at its own odds, a pale grid, pencil rays, traverses, hachures and cancelled lines."""
    if rng.odds(0.2):
        _pale_graticule(rng, canvas, style)
    if rng.odds(0.3):
        _pencil(rng, canvas, style)
    if rng.odds(0.35):
        _traverse(rng, canvas, style, layout)
    if rng.odds(0.08):
        _hachures(rng, canvas, style)
    if rng.odds(0.12):
        _stamp(rng, canvas, style)
    struck = rng.rate(0.2, 0.03, 0.12)
    for face in topology.faces[topology.covers == Cover.UNBUILT]:
        if rng.odds(struck):
            _struck_out(rng, canvas, style, face)


def _pale_graticule(rng: Rng, canvas: Canvas, style: Style) -> None:
    along = direction(rng.about(0.01) if rng.odds(0.6) else rng.between(0, 3))
    spacing_px = rng.between(220, 600)
    ink = rng.weighted({Ink.RED: 5, Ink.BLUE: 1.5, Ink.BLACK: 2.5})
    pen = style.pens[ink].times(rng.between(0.6, 1), rng.between(0.2, 0.5) * style.faintness)
    graticule(rng, canvas, along, spacing_px, pen)


def graticule(rng: Rng, canvas: Canvas, along: Floats, spacing_px: float, pen: Pen) -> None:
    """Rule a square grid across the whole canvas."""
    reach = float(np.hypot(*canvas.size))
    for way in (along, across(along)):
        canvas.marks.draw(rules(np.zeros(2), way, reach, spacing_px, rng.between(0, spacing_px)), pen)


def _pencil(rng: Rng, canvas: Canvas, style: Style) -> None:
    """Draw the rays that the plane table left, from stations marked by a ring."""
    pen = Pen(
        (70, 70, 75),
        min(style.pen.width_px, 1.3),
        style.pen.strength * style.faintness * rng.between(0.12, 0.35),
    )
    for _ in range(int(rng.between(1, 5) * canvas.size.prod() / 6e5) + 1):
        station = canvas.size * rng.random(2)
        reaches = [(-rng.between(0, 300), rng.between(100, 700)) for _ in range(rng.count(1, 4))]
        canvas.marks.draw([station + np.outer(reach, rng.heading()) for reach in reaches], pen)
        canvas.marks.draw([ring(station, style.digit_px * 0.5)], pen.times(1, 2))


def _stamp(rng: Rng, canvas: Canvas, style: Style) -> None:
    """Draw the worn ring of an archive's stamp, or a pencilled ring around a number."""
    outline = ring(canvas.size * rng.random(2), rng.size(25, 110) * np.array([1, rng.between(0.7, 1)]), 48)
    pen = Pen(
        rng.pick(((80, 60, 140), (70, 70, 75))),
        rng.between(1, 2.5),
        style.faintness * rng.between(0.15, 0.45),
    )
    canvas.marks.draw([arc for arc in np.array_split(outline, 8) if rng.odds(0.8)], pen)


def _traverse(rng: Rng, canvas: Canvas, style: Style, layout: Layout) -> None:
    """Draw dashed measuring lines along the roads and across the land."""
    pen = style.pens[rng.weighted({Ink.RED: 3, Ink.BLUE: 1, Ink.BLACK: 1.5})].times(
        0.85, rng.between(0.4, 0.9) * style.faintness
    )
    dash_px = rng.size(2, 8)
    paths = [axis + rng.normal(0, width / 8, axis.shape) for axis, width in layout.axes if 1 < len(axis) < 12]
    paths += [
        canvas.size * rng.random(2) + np.outer((-1, 1), rng.heading()) * rng.between(100, 400)
        for _ in range(3)
    ]
    for path in paths:
        if rng.odds(0.5):
            dashed(
                canvas.marks,
                path,
                pen,
                dash_px,
                dash_px * rng.between(0.7, 1.3) + pen.width_px,
                rng.odds(0.2),
            )


def _struck_out(rng: Rng, canvas: Canvas, style: Style, face: shapely.Polygon) -> None:
    """Draw a former boundary across a face, cancelled by small crosses or strokes."""
    along, length, _ = extent(face)
    former = shapely.LineString(face.centroid.coords[0] + np.outer((-1, 1), across(along)) * length) & face
    if former.geom_type != "LineString" or former.length < 3 * style.digit_px:
        return
    path, size = shapely.get_coordinates(former), style.digit_px * rng.between(0.25, 0.4)
    canvas.marks.draw([path], style.pen.times(1, style.faintness))
    spots, way = walk(path, np.arange(size * 2, length_of(path) - size, size * rng.between(2.5, 5)))
    pen = style.pens[Ink.RED if rng.odds(0.75) else Ink.BLACK].times(1.2, 1.4)
    for tilt in (1, -1)[: rng.count(1, 2)]:
        arm = (way * tilt * 0.8 + across(way)) * size
        canvas.marks.draw(np.stack([spots - arm, spots + arm], axis=1), pen)


def _hachures(rng: Rng, canvas: Canvas, style: Style) -> None:
    """Shade a slope with one row of long strokes."""
    crest = curve(canvas.size * rng.random((4, 2)), 12)
    spots, along = walk(crest, np.arange(0, length_of(crest), rng.between(1.5, 4)))
    ends = rng.uniform((0, 25), (15, rng.between(40, 90)), (len(spots), 2))
    pen = Pen(style.pen.colour, min(style.pen.width_px, 1), style.pen.strength * rng.between(0.2, 0.6))
    canvas.marks.draw(spots[:, None] + across(along)[:, None] * ends[..., None], pen)
    stain(canvas.wash, np.clip(rng.cloud(canvas.wash.shape, 120) - 0.5, 0, 1), (200, 195, 180))


RELIEF_INKS = ((110, 90, 60), (80, 78, 70), (125, 115, 90), (50, 45, 40))


def _course(rng: Rng, canvas: Canvas, bend_px: float) -> Floats:
    """Return a smooth path that runs right across the canvas."""
    knots = canvas.size * rng.random(2) + np.outer(np.linspace(-1, 1, 9), rng.heading()) * canvas.size.max()
    return curve(knots + rng.normal(0, bend_px, knots.shape), 10)


def _hachured_slopes(rng: Rng, canvas: Canvas, style: Style, *_: object) -> None:
    """Shade banks and knolls with tiers of close strokes, darkest at the crest."""
    depth, shade = (np.zeros(canvas.wash.shape[:2], np.uint8) for _ in range(2))
    spacing_px, stroke_px = style.pen.width_px * rng.between(0.8, 1.6) + 1.3, rng.size(8, 50)
    spacing_px, crossed = spacing_px * rng.pick((1, 1, 2)), rng.odds(0.4)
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
        if crossed:  # strokes that follow the contour, over those that run down the slope
            for drop_px in np.arange(0, stroke_px * tiers, spacing_px * 1.3):
                runs = np.array_split(spots + across(along) * drop_px, len(spots) // 12 + 1)
                trace(depth, [run for run in runs if rng.odds(0.6)], rng.count(70, 150), 1)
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
    pencil = Pen((80, 80, 88), style.pen.width_px * rng.size(0.9, 3), rng.between(0.15, 0.55))
    for spot in canvas.size * rng.random((rng.count(5, 18), 2)):
        way = rng.heading() * style.digit_px * rng.size(1, 7)
        ticks = [spot + across(way) * 0.25 * step + np.array([-way, way]) for step in range(rng.count(1, 4))]
        scrawl = curve(spot + rng.normal(0, style.digit_px, (5, 2)))
        zigzag = spot + np.outer(np.resize((-1, 1), 5), way) + np.outer(np.arange(5), across(way) * 0.12)
        cross = [
            curve(spot + np.outer((-1, 0, 1), arm) + rng.normal(0, 2, (3, 2)))
            for arm in (way, rng.heading() * np.hypot(*way))
        ]
        loop = ring(spot, style.digit_px * rng.size(1, 3.5) * rng.uniform(0.85, 1.15, (9, 1)), 8)
        marks = rng.pick((ticks, [scrawl], [zigzag], cross, [curve(loop)]))
        canvas.marks.draw(marks, pencil.times(rng.size(0.7, 1.3), rng.between(0.6, 1.2)))
    red = Pen(
        rng.pick(REDS),
        style.pen.width_px * 0.7,
        style.pen.strength * style.faintness * rng.between(0.25, 0.8),
    )
    for spot in canvas.size * rng.random((rng.count(0, 4), 2)):
        way = rng.heading() * rng.size(60, 450)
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
