"""Washes each face by its land use, and fills and marks the roofs of buildings."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from bornage.generator.boundaries import dashed
from bornage.generator.canvas import WHITE, Canvas, Colour, Pen, fill, stain, thinned, trace
from bornage.generator.conventions import Colouring, LandUse, Manner
from bornage.generator.layout import extent
from bornage.generator.paths import ramp, ring
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.styles import BANDS, Style
from bornage.generator.topology import OUTSIDE, Topology
from bornage.generator.washes import brush, hatch, paint_bands, paint_water
from bornage.legend import Cover

GARDEN_PX = 60
"""A face that is smaller than a square of this side is more often a garden than a field."""


def choose_land_uses(rng: Rng, manner: Manner, topology: Topology) -> list[LandUse | None]:
    """Return the land use of each face, or None for a face that is built on, road or water."""
    fields = {
        LandUse.ARABLE: rng.between(0.2, 0.7),
        LandUse.MEADOW: rng.between(0.1, 0.4),
        LandUse.PASTURE: rng.between(0.03, 0.2),
        LandUse.WOOD: manner.planting.wooded,
        LandUse.GARDEN: 0.04,
        LandUse.VINEYARD: rng.rate(0.25, 0.05, 0.4),
    }
    yards = fields | {LandUse.GARDEN: 0.5}
    small = shapely.area(topology.faces) < (GARDEN_PX * manner.zoom) ** 2
    return [
        rng.weighted(yards if is_small else fields) if cover == Cover.UNBUILT else None
        for cover, is_small in zip(topology.covers, small, strict=True)
    ]


def paint_land_uses(
    rng: Rng, canvas: Canvas, style: Style, manner: Manner, topology: Topology, uses: Sequence[LandUse | None]
) -> None:
    """Wash the fields, roads, buildings and water in the manner's colouring."""
    colouring, variety = manner.colouring, rng.between(0, 0.25)
    washes, by_owner = colouring.fields or {}, colouring.band_px and rng.odds(0.5)
    for face, use in zip(topology.faces, uses, strict=True):
        if use and use in washes:
            colour = rng.pick(BANDS) if by_owner else washes[use]
            fill(canvas.wash, face, thinned(colour, 1 + rng.between(-variety, variety)))
    if colouring.band_px:
        _keep_to_edges(rng, canvas, topology, colouring.band_px * manner.zoom)
    for face, use in zip(topology.faces, uses, strict=True):
        if use == LandUse.ARABLE and rng.odds(colouring.furrows):
            _furrows(rng, canvas, style, face, washes.get(use, (215, 190, 150)))
    for road in topology.faces[topology.covers == Cover.ROAD]:
        if colouring.road and rng.odds(0.85):
            fill(canvas.wash, road, colouring.road)
    _roofs(rng, canvas, style, colouring, topology)
    paint_water(rng, canvas, style, topology)
    if not manner.linework.printed or rng.odds(0.3):
        paint_bands(rng, canvas, topology)
    brush(rng, canvas)
    grey, dulled = (
        cv2.cvtColor(cv2.cvtColor(canvas.wash, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB),
        rng.between(0, 0.45),
    )
    canvas.wash = cv2.addWeighted(canvas.wash, 1 - dulled, grey, dulled, 0)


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
