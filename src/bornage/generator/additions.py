"""Draws what engravers and later hands add: tramways, textures, new buildings, field work and overprints."""

from pathlib import Path

import cv2
import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.boundaries import dashed
from bornage.generator.canvas import WHITE, Canvas, Colour, Pen, fill, stain, thinned
from bornage.generator.clutter import graticule
from bornage.generator.conventions import Variation
from bornage.generator.handwriting import choose_hand
from bornage.generator.layout import Layout
from bornage.generator.lettering import write
from bornage.generator.paths import curve, length_of, paths_of, ramp, ring, walk
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import Style
from bornage.generator.texts import PLACES, Caption, CaptionKind, a_name, as_read
from bornage.generator.topology import Topology
from bornage.generator.washes import hatch
from bornage.legend import Cover, Ink

NARROWEST_TRAM_STREET_PX = 24


def engrave(
    rng: Rng, canvas: Canvas, style: Style, variation: Variation, layout: Layout, topology: Topology
) -> None:
    """Draw the tramways, avenues and textured lawns of a printed town plan."""
    if variation.tramways:
        _tramways(rng, canvas, style, layout, variation.tramways)
    if not layout.carriageway.is_empty and rng.odds(0.7):
        gap_px, pen = rng.between(6, 14), style.pen.times(rng.between(0.9, 1.5))
        for row in paths_of(layout.carriageway.buffer(rng.between(3, 5.5)).boundary):
            dashed(canvas.marks, row, pen, 0.3, gap_px)
    lawns = [
        face for face in topology.faces[topology.covers == Cover.UNBUILT] if rng.odds(variation.textures)
    ]
    for shapes in (layout.beds[::2], layout.beds[1::2], lawns):
        if shapes and rng.odds(0.85):
            inside = np.zeros(canvas.wash.shape[:2], np.uint8)
            for shape in shapes:
                fill(inside, shape, 1)
            stain(canvas.writing, inside * _texture(rng, inside.shape) * style.pen.strength, style.pen.colour)


def ruling(rng: Rng, shape: tuple[int, ...], spacing_px: float, bend_px: float) -> Floats:
    """Return the ink depth of fine parallel strokes, which swell and break off."""
    aside = ramp(rng.heading(), shape) + bend_px * rng.cloud(shape, 220)
    wave = np.sin(aside * (2 * np.pi / spacing_px))
    depth: Floats = np.clip(wave + rng.between(0.1, 0.5) * rng.cloud(shape, rng.size(2, 9)), 0, 1)
    return depth


def _texture(rng: Rng, shape: tuple[int, ...]) -> Floats:
    """Return the ink depth of a stippled or ruled lawn, with or without clumps of shrubs."""
    dots = (rng.random(shape, np.float32) < rng.size(0.006, 0.05)).astype(np.float32)
    stipple = cv2.GaussianBlur(dots, (0, 0), rng.between(0.6, 1)) * 3.5
    lawn = stipple if rng.odds(0.45) else ruling(rng, shape, rng.between(3, 6), 0) * rng.between(0.4, 0.9)
    clumps = np.clip(2 * (rng.cloud(shape, rng.size(8, 25)) - rng.between(-0.3, 1.2)), 0, 1)
    leaves = np.clip(0.45 + 0.5 * rng.cloud(shape, rng.between(1.8, 3)), 0, 1)
    depth: Floats = np.minimum(np.maximum(lawn, clumps * leaves * rng.odds(0.6)), 1)
    return depth


def _tramways(rng: Rng, canvas: Canvas, style: Style, layout: Layout, share: float) -> None:
    """Draw bundles of rails, and the dashed sides of a tunnel, along the wider streets."""
    roads, pen = layout.covered_by(Cover.ROAD), style.pen.times(rng.between(0.45, 0.8))
    for axis, width_px in layout.axes:
        if len(axis) < 2 or width_px < NARROWEST_TRAM_STREET_PX or not rng.odds(share):
            continue
        middle, gauge_px = shapely.LineString(axis), rng.between(2.6, 4.5)
        rails = min(rng.pick((0, 3, 4, 4, 6)), int(width_px / 2 / gauge_px))
        for offset in (np.arange(rails) - (rails - 1) / 2) * gauge_px + rng.normal(0, 0.3, rails):
            canvas.marks.draw(paths_of(middle.offset_curve(offset) & roads), pen)
        if not rails or rng.odds(0.5):
            reach_px, dash_px = max(rails * gauge_px / 2 + 3, rng.between(4, 9)), rng.between(4, 8)
            for side in (-reach_px, reach_px):
                for path in paths_of(middle.offset_curve(side) & roads):
                    dashed(canvas.marks, path, style.pen.times(0.85), dash_px, dash_px / 2 + 1)


def write_names(
    rng: Rng, canvas: Canvas, style: Style, share: float, topology: Topology, fonts: tuple[Path, ...]
) -> tuple[Caption, ...]:
    """Write large names on, against or across a share of the boundaries, and return them."""
    captions, hands = [], [choose_hand(rng, fonts, 0.9) for _ in range(2)]
    colour = thinned(style.pen.colour, max(style.pen.strength, 0.8))
    for edge in topology.edges:
        length = length_of(edge.path)
        if not rng.odds(share * min(length / 150, 2)):
            continue
        (spot,), (along,) = walk(edge.path, np.array([length * rng.between(0.1, 0.9)]))
        text, size_px = (
            rng.pick((a_name(rng), *[rng.pick(PLACES)] * 2)),
            style.digit_px * rng.size(0.8, 1.8),
        )
        spot, along = (
            spot + across(along) * size_px * rng.sign() * rng.size(0.35, 1.8),
            along * rng.sign(),
        )
        along = rng.heading() if rng.odds(0.3) else along
        written = write(canvas.writing, rng, rng.pick(hands), text, spot, along, size_px, colour)
        captions.append(Caption(as_read(text), CaptionKind.WORD, Ink.BLACK, written))
    return tuple(captions)


SLATES: tuple[Colour, ...] = (
    (150, 180, 200),
    (120, 150, 185),
    (140, 150, 165),
    (155, 195, 205),
    (95, 105, 125),
)
OVERPRINTS: tuple[Colour, ...] = ((215, 70, 45), (225, 40, 40), (100, 205, 40), (240, 150, 40), (60, 150, 90))
GRAPHITE: Colour = (75, 75, 78)
SEPIA: Colour = (120, 90, 55)
SAP_GREEN: Colour = (90, 120, 60)


def draw_additions(
    rng: Rng, canvas: Canvas, style: Style, variation: Variation, layout: Layout, topology: Topology
) -> None:
    """Draw a variation's later additions over the washes and boundaries."""
    if style.roof != "hatched":
        for monument in layout.monuments:
            _public_building(rng, canvas, style, monument)
    for house in topology.faces[topology.covers == Cover.BUILDING]:
        if rng.odds(variation.new_houses):
            pen = style.pens[rng.weighted({Ink.RED: 5, Ink.BLACK: 1})].times(0.75, rng.between(0.35, 1))
            fill(canvas.wash, house, WHITE)
            hatch(canvas, house, rng.heading(), pen.width_px + rng.size(2.5, 13), pen)
    sketching = Pen(SAP_GREEN, style.pen.width_px, style.pen.strength * style.faintness * 0.45)
    canvas.marks.draw(paths_of(shapely.boundary(layout.sketches)), sketching)
    if variation.hedgerows:
        _hedgerows(rng, canvas, style, topology, variation.hedgerows)
    if variation.shaded:
        _relief(rng, canvas, style)
    if variation.pencilled:
        _field_work(rng, canvas, style, topology)
    if variation.gridded:
        ink = rng.weighted({Ink.RED: 4, Ink.BLUE: 1})
        pen = style.pens[ink].times(rng.between(0.7, 1.2), rng.between(0.4, 0.8))
        graticule(rng, canvas, direction(rng.about(0.004)), rng.between(300, 600), pen)
    if variation.overprinted:
        _overprint(rng, canvas, layout)


def _public_building(rng: Rng, canvas: Canvas, style: Style, house: shapely.Polygon) -> None:
    """Wash a building in slate or a deeper red, and mark it with a cross if it is a church."""
    inside = np.zeros(canvas.wash.shape[:2], np.uint8)
    fill(inside, house, 1)
    fill(canvas.wash, house, WHITE)
    depth = cv2.blur(inside.astype(np.float32), (2, 2)) * (
        1 + 0.12 * rng.cloud(inside.shape, rng.size(5, 40))
    )
    colour = rng.pick(SLATES) if rng.odds(0.75) else thinned(style.roof_colour, 1.6)
    stain(canvas.wash, depth * rng.between(0.45, 1.1), colour)
    if rng.odds(0.65):
        centre, rim = shapely.get_coordinates(shapely.maximum_inscribed_circle(house, 1))
        arm = rng.heading() * min(np.hypot(*(rim - centre)) * 0.6, rng.between(7, 16))
        flare = rng.between(0.15, 0.45)
        for way in (arm, -arm, across(arm), -across(arm)):
            tips = centre + way + np.outer((-flare, flare), across(way))
            canvas.marks.fill(np.vstack([centre, tips]), style.pen.colour)


def _hedgerows(rng: Rng, canvas: Canvas, style: Style, topology: Topology, share: float) -> None:
    """Draw hedges as long, shallow scallops, which may be darker than the boundary that they follow."""
    colour = rng.pick((style.pen.colour, GRAPHITE, SLATES[-1], SAP_GREEN))
    pen = Pen(colour, style.pen.width_px * rng.between(1, 1.6), style.pen.strength * rng.between(0.5, 1))
    for edge in topology.edges:
        length = length_of(edge.path)
        if length < 40 or Cover.BUILDING in edge.covers or not rng.odds(share):
            continue
        spots, along = walk(edge.path, np.arange(0, length))
        pace = np.exp(0.6 * rng.cloud((len(spots), 1), 15)) * np.pi / rng.size(8, 28)
        phase, drift = np.cumsum(pace, axis=0), rng.cloud(pace.shape, 40)
        height = np.abs(np.sin(phase)) * rng.between(2, 5) + rng.between(2, 7) + drift
        curl = np.sin(2 * phase) * rng.between(0, 3)
        runs = np.array_split(spots + across(along) * height * rng.sign() - along * curl, int(length / 8))
        canvas.marks.draw([run for run in runs if rng.odds(0.88)], pen)


def _relief(rng: Rng, canvas: Canvas, style: Style) -> None:
    """Shade slopes with fine strokes, which may cross, and scribble some rocks."""
    shape, strength = canvas.wash.shape[:2], style.pen.strength * style.faintness
    slope = np.clip(rng.between(0.1, 0.7) + 0.5 * rng.cloud(shape, rng.size(100, 300)), 0, 1)
    strokes = sum(ruling(rng, shape, rng.size(3, 8), rng.between(5, 40)) for _ in range(rng.count(1, 2)))
    stain(
        canvas.wash, slope * (strokes + 0.3) * strength * rng.between(0.2, 0.6), rng.pick((SEPIA, GRAPHITE))
    )
    crag, way = canvas.size * rng.random(2), rng.heading()
    for _ in range(int(rng.rate(0.4, 15, 50))):
        knots = crag + rng.normal(0, 40, 2) + np.outer(np.arange(rng.count(3, 8)), way * 7)
        stroke = curve(knots + rng.normal(0, 2, knots.shape))
        canvas.marks.draw([stroke], Pen(style.pen.colour, rng.size(0.8, 3.5), rng.between(0.4, 0.9)))


def _field_work(rng: Rng, canvas: Canvas, style: Style, topology: Topology) -> None:
    """Pencil a web of sight lines, many through the corners that they fix, and freehand strokes."""
    corners, softness = np.array([edge.path[0] for edge in topology.edges]), rng.between(0.18, 0.4)
    for _ in range(int(rng.between(5, 16) * canvas.size.prod() / 2.6e5)):
        pen = Pen(GRAPHITE, rng.between(0.9, 1.5), softness * rng.between(0.5, 1.15))
        spot = rng.pick(list(corners)) if rng.odds(0.5) else canvas.size * rng.random(2)
        sight = spot + np.outer((-rng.size(10, 300), rng.size(60, 500)), rng.heading())
        canvas.marks.draw([sight, ring(sight[1], rng.between(4, 14))][: rng.count(1, 2)], pen)
    for _ in range(rng.count(0, 5)):
        knots = canvas.size * rng.random(2) + np.outer(np.arange(5), rng.heading() * rng.size(6, 35))
        crayon = Pen(GRAPHITE, rng.between(2, 7), rng.between(0.15, 0.45))
        stroke = curve(knots + rng.normal(0, 5, knots.shape))
        canvas.marks.draw([stroke], rng.pick((crayon, style.pens[Ink.RED].times(1, 0.7))))


def _overprint(rng: Rng, canvas: Canvas, layout: Layout) -> None:
    """Print heavy coloured lines for districts or planned roads, which may hide what they cross."""
    pen = Pen(rng.pick(OVERPRINTS), rng.between(4.5, 10), rng.between(0.7, 1))
    way = rng.pick((rng.heading(), direction(0)))
    paths = [axis for axis, width_px in layout.axes if len(axis) > 1 and width_px > 2.5 * pen.width_px][:2]
    paths += [
        canvas.size * rng.random(2) + np.outer((-1, 1), each) * canvas.size.max()
        for each in (way, across(way))[: rng.count(not paths, 2)]
    ]
    dash_px, opaque = rng.rate(0.5, 15, 50), rng.odds(0.5)
    for path in paths:
        length_px = dash_px or length_of(path)
        dashed(canvas.marks, path, pen, length_px, pen.width_px * 2.5)
        if opaque:
            dashed(canvas.lines, path, Pen(WHITE, pen.width_px), length_px, pen.width_px * 2.5)
