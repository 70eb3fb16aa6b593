"""Fills the faces with washes, hatching and water lining, by their class and land use."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats
from bornage.generator.boundaries import dashed
from bornage.generator.canvas import WHITE, Canvas, Colour, Pen, fill, overlay, stain, thinned, trace
from bornage.generator.conventions import Colouring, LandUse, Variation
from bornage.generator.layout import extent
from bornage.generator.paths import paths_of, ramp, ring, rules
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import BANDS, CROPS, OTHER_ROOFS, Style
from bornage.generator.topology import OUTSIDE, Topology
from bornage.legend import Cover, Ink


def paint_faces(rng: Rng, canvas: Canvas, style: Style, topology: Topology, *, ribbons: bool = True) -> None:
    """Wash or hatch each face in the style's colours. `ribbons` allows bands along the limit."""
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
    """Fill a face with parallel lines."""
    reach = shapely.minimum_bounding_radius(face) * 2
    lines = shapely.multilinestrings(rules(np.array(face.centroid.coords[0]), along, reach, spacing_px))
    canvas.marks.draw(paths_of(lines & face), pen)


def _plant(rng: Rng, canvas: Canvas, style: Style, face: shapely.Polygon) -> None:
    """Scatter the simple symbols of a wood, an orchard, a vineyard or a meadow over a face."""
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
    """Paint bands of colour along the limit of a section, and along some boundaries inside it."""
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


GARDEN_PX = 60
"""A face that is smaller than a square of this side is more often a garden than a field."""


def choose_land_uses(rng: Rng, variation: Variation, topology: Topology) -> list[LandUse | None]:
    """Return the land use of each face, or None for a face that is built on, road or water."""
    fields = {
        LandUse.ARABLE: rng.between(0.2, 0.7),
        LandUse.MEADOW: rng.between(0.1, 0.4),
        LandUse.PASTURE: rng.between(0.03, 0.2),
        LandUse.WOOD: variation.planting.wooded,
        LandUse.GARDEN: 0.04,
        LandUse.VINEYARD: rng.rate(0.25, 0.05, 0.4),
    }
    yards = fields | {LandUse.GARDEN: 0.5}
    small = shapely.area(topology.faces) < (GARDEN_PX * variation.zoom) ** 2
    balks = {LandUse.MEADOW: 2.0, LandUse.PASTURE: 2.0, LandUse.ARABLE: 1.0}
    narrow = shapely.area(topology.faces) < 5 * variation.zoom * shapely.length(topology.faces)
    return [
        rng.weighted(balks if is_narrow else yards if is_small else fields)
        if cover == Cover.UNBUILT
        else None
        for cover, is_small, is_narrow in zip(topology.covers, small, narrow, strict=True)
    ]


def paint_land_uses(
    rng: Rng,
    canvas: Canvas,
    style: Style,
    variation: Variation,
    topology: Topology,
    uses: Sequence[LandUse | None],
) -> None:
    """Wash the fields, roads, buildings and water in the variation's colouring."""
    colouring, variety = variation.colouring, rng.between(0, 0.25)
    washes, by_owner = colouring.fields or {}, colouring.band_px and rng.odds(0.5)
    for face, use in zip(topology.faces, uses, strict=True):
        if use and use in washes:
            colour = rng.pick(BANDS) if by_owner else washes[use]
            fill(canvas.wash, face, thinned(colour, 1 + rng.between(-variety, variety)))
    if colouring.band_px:
        _keep_to_edges(rng, canvas, topology, colouring.band_px * variation.zoom)
    for face, use in zip(topology.faces, uses, strict=True):
        if use == LandUse.ARABLE and rng.odds(colouring.furrows):
            _furrows(rng, canvas, style, face, washes.get(use, (215, 190, 150)))
    for road in topology.faces[topology.covers == Cover.ROAD]:
        if colouring.road and rng.odds(0.85):
            fill(canvas.wash, road, colouring.road)
    _roofs(rng, canvas, style, colouring, topology)
    paint_water(rng, canvas, style, topology)
    if not variation.linework.printed or rng.odds(0.3):
        paint_bands(rng, canvas, topology)
    brush(rng, canvas)
    if rng.odds(0.4):
        _blotch(rng, canvas)
    grey, dulled = (
        cv2.cvtColor(cv2.cvtColor(canvas.wash, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB),
        rng.between(0, 0.45),
    )
    canvas.wash = cv2.addWeighted(canvas.wash, 1 - dulled, grey, dulled, 0)


def _blotch(rng: Rng, canvas: Canvas) -> None:
    """Make the washes uneven, with grains, brush streaks and pools that dried with an edge."""
    shape = canvas.wash.shape[:2]
    pools = np.clip((rng.cloud(shape, rng.size(12, 70)) + 0.25 * rng.cloud(shape, 5)) * rng.size(1, 8), -1, 1)
    streaks = cv2.resize(rng.cloud((shape[0], shape[1] // 6), rng.between(2, 6)), shape[::-1])
    depth = 1 + pools * rng.between(0, 0.12) + streaks * rng.rate(0.4, 0.02, 0.08)
    depth += rng.cloud(shape, rng.size(2.5, 9)) * rng.between(0.02, 0.1)
    canvas.wash = ~cv2.multiply(~canvas.wash, cv2.merge([depth] * 3), dtype=cv2.CV_8U)


def _keep_to_edges(rng: Rng, canvas: Canvas, topology: Topology, band_px: float) -> None:
    """Fade the washes towards the middle of each face, sharply or gradually."""
    clear = np.ones(canvas.wash.shape[:2], np.uint8)
    trace(clear, [edge.path for edge in topology.edges], 0, 1)
    distance = np.minimum(cv2.distanceTransform(clear, cv2.DIST_L2, 3), 10 * band_px)
    band = np.clip(band_px - distance, 0, 1) if rng.odds(0.55) else np.exp(-distance / band_px)
    depth = rng.rate(0.5, 0.15, 0.5) + band * rng.between(0.8, 1.5)
    canvas.wash = ~cv2.multiply(~canvas.wash, cv2.merge([depth] * 3), dtype=cv2.CV_8U)


def _furrows(rng: Rng, canvas: Canvas, style: Style, face: shapely.Polygon, colour: Colour) -> None:
    """Stripe a field with a brush or a pale pen, as ploughland was shown."""
    width_px = style.pen.width_px * rng.size(0.7, 2.5)
    pen = Pen(thinned(colour, 1.8), width_px, rng.between(0.25, 0.6))
    pen = pen if rng.odds(0.7) else style.pen.times(0.6, style.faintness * rng.between(0.15, 0.35))
    hatch(canvas, face, extent(face)[0], width_px + style.pen.width_px * rng.between(1.5, 4) + 1, pen)


def _roofs(rng: Rng, canvas: Canvas, style: Style, colouring: Colouring, topology: Topology) -> None:
    built = topology.covers == Cover.BUILDING
    joined = {
        face
        for edge in topology.edges
        if edge.faces[1] != OUTSIDE and built[list(edge.faces)].all()
        for face in edge.faces
    }
    slope, spacing_px = rng.heading(), style.pen.width_px * rng.between(1.3, 2.4) + rng.between(0.8, 2)
    pen, others = style.pen.times(rng.between(0.4, 0.8), style.faintness), rng.between(0.1, 0.6)
    screen = np.zeros(canvas.wash.shape[:2], np.uint8)
    for index in np.flatnonzero(built):
        house, roofs = topology.faces[index], colouring.roofs or (WHITE,)
        colour = rng.pick(roofs) if rng.odds(others) else roofs[0]
        if colouring.roof_fill == "solid":  # a party wall must still show
            colour = thinned(style.pen.colour, 0.5 if index in joined else rng.between(0.75, 1))
        elif colouring.roof_fill != "wash":
            colour = thinned(colour, 0.3)
        fill(canvas.wash, house, thinned(colour, rng.between(0.9, 1.1)))
        if colouring.roof_fill == "halftone":
            fill(screen, house, 1)
        elif "hatched" in colouring.roof_fill:
            for along in (slope, across(slope))[: 1 + (colouring.roof_fill == "crosshatched")]:
                hatch(canvas, house, along, spacing_px, pen)
        elif rng.odds(colouring.roof_marks):
            _roof_marks(rng, canvas, style, house)
    if screen.any():
        way = direction(np.pi / 4) * np.pi * 2 / max(spacing_px, 2.6)
        dots = np.sin(ramp(way, screen.shape)) * np.sin(ramp(across(way), screen.shape))
        stain(canvas.writing, screen * np.clip(dots, 0, 1) * rng.between(0.4, 1.3), style.pen.colour)


def _roof_marks(rng: Rng, canvas: Canvas, style: Style, house: shapely.Polygon) -> None:
    """Mark a roof with the diagonals of a stable, or with the small signs of an insurance plan."""
    corners = shapely.get_coordinates(house.simplify(2))
    pen, size = style.pen.times(0.7, style.faintness), style.digit_px * 0.22
    if len(corners) == 5 and rng.odds(0.3):
        for diagonal in (corners[[0, 2]], corners[[1, 3]]):
            dashed(canvas.marks, diagonal, pen, rng.pick((1e4, 1e4, 3 * size)), 2 * size)
        return
    for corner in corners[rng.integers(0, len(corners), rng.count(1, 3))]:
        inwards = np.array(house.centroid.coords[0]) - corner
        spot, arm = corner + inwards * min(4 * size / max(np.hypot(*inwards), 1), 0.6), rng.heading() * size
        cross = [spot + np.array([-way, way]) for way in (arm, across(arm))]
        canvas.marks.draw(rng.pick((cross, [ring(spot, size, 10)], [ring(spot, size / 3, 6)])), pen)
