"""Adds to a layout what has round or intricate outlines: pavements, monuments, ponds and gardens."""

import numpy as np
import shapely
from shapely import LineString, Polygon

from bornage.generator.conventions import Variation
from bornage.generator.layout import THINNEST_PX, Layout, extent, polygons_of
from bornage.generator.paths import curve, ring, walk
from bornage.generator.sampling import Rng, across
from bornage.legend import Cover

SMALLEST_PLOT_PX = 45
"""The side of the smallest plot that takes a monument, a pond or a garden."""


def add_town_features(rng: Rng, layout: Layout, variation: Variation) -> None:
    """Add the variation's pavements, monuments, ponds and gardens to a layout."""
    if variation.squares:
        _open_squares(rng, layout, variation.squares)
    if variation.pavement_px:
        _pave(rng, layout, variation.pavement_px)
    if not (variation.monuments or variation.ponds or variation.gardens or variation.sketched_gardens):
        return
    taken = shapely.union_all([patch for patch, cover in layout.patches if cover != Cover.UNBUILT])
    for plot in polygons_of(shapely.difference(layout.lots, taken)):
        if plot.area < SMALLEST_PLOT_PX**2:
            continue
        if rng.odds(variation.monuments):
            for house in _fitted(_monument(rng, plot), plot):
                layout.monuments.append(layout.add(house, Cover.BUILDING, plot))
                plot -= house
        elif rng.odds(variation.ponds):
            for pond in _fitted(_pond(rng, plot), plot):
                plot -= layout.add(pond, Cover.WATER, plot)
        if rng.odds(variation.gardens):
            layout.beds += [layout.add(bed, Cover.UNBUILT, plot) for bed in _beds(rng, plot)]
        elif rng.odds(variation.sketched_gardens):
            layout.sketches += _beds(rng, plot)


def _open_squares(rng: Rng, layout: Layout, share: float) -> None:
    """Turn some of the lots along the roads into public squares, which are road and bear a name."""
    roads, kept = layout.covered_by(Cover.ROAD), []
    for lot in layout.lots:
        if not (rng.odds(share) and lot.area > SMALLEST_PLOT_PX**2 and (lot.buffer(1) & roads).area > 25):
            kept.append(lot)
            continue
        along, length, breadth = extent(lot)
        layout.patches.append((lot, Cover.ROAD))
        layout.axes.append((lot.centroid.coords[0] + np.outer((-0.4, 0.4), along) * length, min(breadth, 23)))
    layout.lots = kept


def _opened(shape: shapely.Geometry, radius_px: float) -> shapely.Geometry:
    """Return a shape with round corners, and without the parts that are narrower than they."""
    return shape.buffer(-radius_px, quad_segs=4).buffer(radius_px, quad_segs=4)


def _fitted(shape: shapely.Geometry, plot: Polygon) -> list[Polygon]:
    inside = shape & plot.buffer(-THINNEST_PX - 1, join_style="mitre")
    return [part for part in polygons_of(inside) if part.area > THINNEST_PX * part.length / 1.5]


def _pave(rng: Rng, layout: Layout, width_px: float) -> None:
    """Add pavements along the blocks, and islands in the broadest streets."""
    roads = layout.covered_by(Cover.ROAD)
    carriageway = _opened(roads.buffer(-width_px, quad_segs=6), rng.between(4, 9))
    if carriageway.is_empty:
        return
    middles = shapely.MultiLineString([LineString(axis) for axis, _ in layout.axes if len(axis) > 1])
    gaps = shapely.multipoints(shapely.get_coordinates(middles.segmentize(rng.between(70, 200))))
    islands = (middles.buffer(rng.between(4, 10)) - gaps.buffer(9)) & carriageway.buffer(-8)
    layout.carriageway = carriageway - _opened(islands, 3.5) if rng.odds(0.6) else carriageway
    layout.cuts.append(layout.carriageway.boundary)


def _monument(rng: Rng, plot: Polygon) -> shapely.Geometry:
    """Return a nave or a range, with wings, courts, buttresses and an apse."""
    along, length, breadth = extent(plot)
    half = np.minimum((length, breadth), rng.between(70, 220)) * rng.uniform(0.18, 0.48, 2)
    half = np.maximum(half, 9)
    body = shapely.box(*-half, *half)
    for _ in range(rng.count(1, 5)):
        middle, reach = half * rng.uniform(-1, 1, 2), half * rng.uniform(0.15, 0.5, 2) + 3
        body |= shapely.box(*(middle - reach), *(middle + reach))
    if rng.odds(0.4):
        body |= Polygon(ring(half * (1, 0), half[1] * rng.between(0.5, 1), rng.pick((8, 24))))
    if rng.odds(0.5):
        outline, size = max(polygons_of(body), key=lambda part: part.area).exterior, rng.between(2, 4.5)
        steps = np.arange(0, outline.length, size * rng.between(5, 12))
        spots = shapely.points(walk(shapely.get_coordinates(outline), steps)[0])
        body |= shapely.union_all(shapely.buffer(spots, size, cap_style="square"))
    for _ in range(rng.count(0, int(half.min() / 9))):
        middle, reach = half * rng.uniform(-0.7, 0.7, 2), rng.size(4, half.min() / 2 + 4)
        reach *= rng.uniform(0.7, 1.5, 2)
        court = shapely.box(*(middle - reach), *(middle + reach))
        if body.contains(court.buffer(THINNEST_PX + 1)):
            body -= court
    axes, centre = np.array([along, across(along)]), shapely.get_coordinates(plot.point_on_surface())
    return shapely.transform(body, lambda xy: xy @ axes + centre)


def _pond(rng: Rng, plot: Polygon) -> shapely.Geometry:
    along, length, breadth = extent(plot)
    half = np.minimum((length, breadth), 160) * rng.uniform(0.12, 0.4, 2)
    corners = rng.pick((np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]), ring(np.zeros(2), 1, 7)[:-1]))
    corners = corners * half * rng.uniform(0.85, 1.15, (len(corners), 1))
    pond = Polygon(corners @ np.array([along, across(along)]) + plot.point_on_surface().coords[0])
    return _opened(pond, half.min() * rng.rate(0.6, 0.3, 0.7))


def _beds(rng: Rng, plot: shapely.Geometry) -> list[Polygon]:
    """Return the beds that the winding or straight walks of a garden leave."""
    if plot.is_empty:
        return []
    along, length, _ = extent(plot.convex_hull)
    centre, walk_px, winding = np.array(plot.centroid.coords[0]), rng.between(5.5, 11), rng.odds(0.65)
    walks = []
    for _ in range(min(int(length / rng.between(22, 60)) + 1, 12)):
        way = rng.heading() if winding else rng.pick((along, across(along)))
        knots = (
            centre
            + across(way) * length * rng.between(-0.4, 0.4)
            + np.outer(np.arange(-3, 4), way * length / 4)
        )
        walks.append(LineString(curve(knots + winding * rng.normal(0, length / 12, knots.shape), 6)))
    beds = plot.buffer(-walk_px) - shapely.union_all(shapely.buffer(walks, walk_px / 2, quad_segs=2))
    return polygons_of(_opened(beds, rng.between(3.5, 8 if winding else 4.5)))
