"""What fills the faces: washes, hatching, water lining and woods."""

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats
from bornage.generator.canvas import WHITE, Canvas, Colour, Pen, fill, overlay, stain, thinned, trace
from bornage.generator.layout import extent
from bornage.generator.paths import paths_of, ring, rules
from bornage.generator.sampling import Rng, across
from bornage.generator.styles import BANDS, CROPS, OTHER_ROOFS, Style
from bornage.generator.topology import Topology
from bornage.legend import Cover, Ink


def paint_faces(rng: Rng, canvas: Canvas, style: Style, topology: Topology, *, ribbons: bool = True) -> None:
    hatch_px, slope = style.pen.width_px * 1.5 + rng.size(1.5, style.widest_hatching_px), rng.heading()
    hatch_strength = style.faintness * (1 - style.unevenness) * rng.between(0.55, 1)
    hatch_pen = style.pens[style.building_ink].times(style.hatching_width, hatch_strength)
    odd_roofs, variety = rng.rate(0.5, 0.02, 0.12), rng.between(0, 0.25)
    for face, cover in zip(topology.faces, topology.covers, strict=True):
        small = face.area < (3 * style.digit_px) ** 2
        colour = _colour(rng, style, Cover(cover), odd_roofs * (1 + 2 * small))
        fill(canvas.wash, face, thinned(colour, 1 + rng.between(-variety, variety)))
        if cover == Cover.BUILDING and rng.odds(0.85 if style.roof == "hatched" else 0.015):
            hatch(canvas, face, slope, hatch_px, hatch_pen)
        elif cover == Cover.UNBUILT and rng.odds(style.woods):
            _plant(rng, canvas, style, face)
    paint_water(rng, canvas, style, topology)
    if ribbons:
        paint_bands(rng, canvas, topology)
    brush(rng, canvas)


def brush(rng: Rng, canvas: Canvas) -> None:
    """Mottle the flat washes, soften their edges and shift them a little off the lines."""
    mottle = 1 + rng.between(0, 0.2) * rng.cloud(canvas.wash.shape, rng.size(15, 120))
    mottle += rng.between(0, 0.12) * rng.cloud(canvas.wash.shape, rng.size(2, 8))
    depth = cv2.multiply(255 - canvas.wash, cv2.merge([mottle] * 3), dtype=cv2.CV_8U)
    # A brush does not keep to the line.
    slip = np.array([[1, 0, rng.about(0.6)], [0, 1, rng.about(0.6)]])
    canvas.wash = 255 - cv2.warpAffine(
        cv2.GaussianBlur(depth, (0, 0), rng.between(0.4, 1)), slip, depth.shape[1::-1]
    )


def _colour(rng: Rng, style: Style, cover: Cover, odd_roofs: float) -> Colour:
    if cover == Cover.BUILDING and rng.odds(odd_roofs):
        return thinned(rng.pick(OTHER_ROOFS), rng.between(0.6, 1.1))
    if cover == Cover.BUILDING and style.roof in ("pink", "grey"):
        return style.roof_colour if style.roof == "pink" else thinned((140, 138, 135), 0.4 + style.unevenness)
    if cover == Cover.ROAD and style.road_colour:
        return style.road_colour
    if cover == Cover.UNBUILT and rng.odds(style.crops):
        return thinned(rng.pick(CROPS), rng.between(0.3, style.deepest_crop))
    return style.roof_colour if cover == Cover.WALL and rng.odds(0.4) else WHITE


def hatch(canvas: Canvas, face: shapely.Polygon, along: Floats, spacing_px: float, pen: Pen) -> None:
    reach = shapely.minimum_bounding_radius(face) * 2
    lines = shapely.multilinestrings(rules(np.array(face.centroid.coords[0]), along, reach, spacing_px))
    canvas.marks.draw(paths_of(lines & face), pen)


def _plant(rng: Rng, canvas: Canvas, style: Style, face: shapely.Polygon) -> None:
    """Woods, orchards, vines or meadow."""
    kind, spacing = rng.pick(("trees", "trees", "vines", "stipple")), style.digit_px * rng.between(0.8, 2)
    spacing = max(spacing / (2.5 if kind == "stipple" else 1), (face.area / 500) ** 0.5)
    along, length, _ = extent(face)
    steps = np.arange(-length, length, spacing)
    lattice = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2) @ np.array([along, across(along)])
    spots = (
        face.centroid.coords[0] + lattice + rng.normal(0, spacing * rng.rate(0.7, 0.1, 0.4), lattice.shape)
    )
    spots = spots[shapely.contains_xy(face, *spots.T)]
    radius = spacing * rng.between(0.15, 0.33)
    shape = {"trees": ring(np.zeros(2), radius, 10), "vines": np.outer((-1, 1), along) * radius}.get(
        kind, np.eye(2)
    )
    shapes = spots[:, None] + shape + rng.normal(0, radius * 0.15, (len(spots), *shape.shape))
    canvas.marks.draw(
        shapes, Pen(rng.pick((style.pen.colour, (60, 120, 60))), style.pen.width_px, style.pen.strength)
    )


def paint_water(rng: Rng, canvas: Canvas, style: Style, topology: Topology) -> None:
    """Fill the water with a flat or fading wash, or with lines that follow its banks."""
    water = shapely.union_all(topology.faces[topology.covers == Cover.WATER])
    if water.is_empty:
        return
    if style.water == "lined":
        offset, step = 0.0, style.pen.width_px + rng.between(1.8, 3.5)
        pen = style.pens[rng.pick((Ink.BLACK, Ink.BLUE))].times(0.7, 0.85)
        while not (inner := water.buffer(-(offset := offset + step))).is_empty:
            canvas.marks.draw(paths_of(inner.boundary), pen)
            step *= 1.1
        return
    mask = np.zeros(canvas.wash.shape[:2], np.uint8)
    fill(mask, water, 1)
    depth = mask.astype(np.float32)
    if style.water == "fading":
        bank = np.roll(mask, (int(rng.about(7)), int(rng.about(7))), axis=(0, 1))
        depth *= 0.1 + 1.3 * np.exp(-cv2.distanceTransform(bank, cv2.DIST_L2, 3) / rng.size(6, 35))
    stain(canvas.wash, depth, style.water_colour)


def paint_bands(rng: Rng, canvas: Canvas, topology: Topology) -> None:
    """The ribbons of colour along the limit of a section, and along some boundaries inside it."""
    limit, inner = rng.rate(0.7, 0.8, 1), rng.rate(0.2, 0.02, 0.1)
    colour, width = thinned(rng.pick(BANDS), rng.between(0.35, 1)), rng.count(3, 12)
    bands: Bytes = np.full_like(canvas.wash, 255)
    side = -1 if rng.odds(0.75) else 1
    for edge in topology.edges:
        if rng.odds(limit if edge.covers[1] == Cover.MARGIN else inner):
            trace(
                bands,
                paths_of(shapely.offset_curve(shapely.LineString(edge.path), side * width / 2)),
                colour,
                width,
            )
    canvas.wash = overlay(canvas.wash, bands)
