"""Lays out settlements: rivers and roads, blocks, parcels, and what stands on them."""

import math
from dataclasses import dataclass, field

import numpy as np
import shapely
from shapely import LineString, Polygon

from bornage.arrays import Floats, Geometries
from bornage.generator.paths import curve
from bornage.generator.sampling import Rng, across, direction
from bornage.legend import Cover

SETTLEMENTS = {"town": 0.22, "street": 0.23, "village": 0.33, "strips": 0.1, "fields": 0.12}
BLOCKS_AND_STREETS = {"town": ((3.5, 8), (0.3, 0.8)), "city": ((4.5, 9), (0.6, 2.2))}
"""The ranges of their widths, in houses. A city is drawn with its bare blocks and public buildings only."""
OVERSHOOT_PX = 0.05
"""Cuts end this far past the line that they meet, so that rounding leaves no gap."""
THINNEST_PX = 5.0
"""No house or yard is drawn narrower: its two sides would run into one stroke."""


@dataclass
class Layout:
    """A layout holds the lines that divide the land, and patches of cover, later ones on top."""

    area: Polygon
    cuts: list[shapely.Geometry] = field(default_factory=list)
    patches: list[tuple[Polygon, Cover]] = field(default_factory=list)
    axes: list[tuple[Floats, float]] = field(default_factory=list)
    """The centre line and the width of each road and river."""
    lots: list[Polygon] = field(default_factory=list)
    """The land of each parcel, with all that stands on it."""
    repeats_numbers: bool = False
    """Whether a parcel's number is written in each of its faces, or once, with hooks to the others."""
    carriageway: shapely.Geometry = field(default_factory=Polygon)
    """The part of the roads that kerbs divide from the pavements."""
    monuments: list[Polygon] = field(default_factory=list)
    beds: list[Polygon] = field(default_factory=list)
    sketches: list[Polygon] = field(default_factory=list)
    """Garden beds that are only hinted at, and are no faces."""
    streams: list[LineString] = field(default_factory=list)
    """The cuts that are streams too narrow to be faces."""

    def covered_by(self, cover: Cover) -> shapely.Geometry:
        """Return all that a cover was laid on, without the seams between its patches."""
        patches = [patch for patch, own in self.patches if own == cover]
        return shapely.union_all(shapely.buffer(patches, OVERSHOOT_PX, join_style="mitre"))

    def add(self, patch: Polygon, cover: Cover, inside: Polygon) -> Polygon:
        """Add the part of a patch that lies inside another polygon, and return that part."""
        self.cuts.append(patch.boundary & inside.buffer(OVERSHOOT_PX, join_style="mitre"))
        clipped = patch & inside
        self.patches.append((clipped, cover))
        return clipped


def lay_out(rng: Rng, area: Polygon, settlement: str, unit_px: float) -> Layout:
    """Fill `area` with a settlement whose typical house is `unit_px` across."""
    layout = Layout(area, [area.boundary], [(area, Cover.UNBUILT)], repeats_numbers=rng.odds(0.5))
    land = [area]
    if rng.odds(0.4):
        width = unit_px * rng.size(0.2, 3.5)
        land = cut_corridor(rng, layout, area, Cover.WATER, width, winding=settlement != "town")
    blocks, streets = BLOCKS_AND_STREETS.get(settlement, ((6, 14), (0.4, 1.6)))
    block_px, street_px = unit_px * rng.between(*blocks), unit_px * rng.size(*streets)
    while land:
        block = land.pop()
        if block.area > (block_px * rng.between(0.8, 1.3)) ** 2:
            width = max(street_px * rng.size(0.6, 1.5), 8)
            land += cut_corridor(rng, layout, block, Cover.ROAD, width, winding=rng.odds(0.15))
        else:
            kind = settlement if rng.odds(0.8) else rng.weighted(SETTLEMENTS)
            _settle(rng, layout, block, kind, unit_px)
    return layout


def irregular_outline(rng: Rng, bounds: tuple[float, float, float, float]) -> Polygon:
    """Return the irregular outline of a section that fills most of `bounds`."""
    corners = rng.count(9, 22)
    angles = (np.arange(corners) + rng.uniform(-0.4, 0.4, corners)) * math.tau / corners
    radii = rng.uniform(0.75, 1, corners)[:, None]
    low, high = np.array(bounds[:2]), np.array(bounds[2:])
    return Polygon(
        (low + high) / 2 + np.column_stack([np.cos(angles), np.sin(angles)]) * radii * (high - low) / 2
    )


def polygons_of(shape: shapely.Geometry | Geometries) -> list[Polygon]:
    """Return the polygons of more than a square pixel among the parts of a geometry."""
    return [part for part in shapely.get_parts(shape) if isinstance(part, Polygon) and part.area > 1]


def extent(shape: Polygon) -> tuple[Floats, float, float]:
    """Return the direction, length and breadth of the smallest rectangle around a shape."""
    corners = shapely.get_coordinates(shapely.oriented_envelope(shape))
    long, short = sorted((corners[1] - corners[0], corners[2] - corners[1]), key=lambda side: -side @ side)
    return long / np.hypot(*long), float(np.hypot(*long)), float(np.hypot(*short))


def cut_corridor(
    rng: Rng, layout: Layout, block: Polygon, cover: Cover, width: float, winding: bool, spans: bool = True
) -> list[Polygon]:
    """Run a road or river across a block, and return the land that is left."""
    along, length, _ = extent(block)
    course = direction(math.atan2(along[1], along[0]) + math.pi / 2 + rng.about(0.3))
    centre = np.array(block.centroid.coords[0]) + along * length * rng.between(-0.2, 0.2)
    knots = rng.count(5, 11)
    axis = centre + np.linspace(-length, length, knots)[:, None] * course
    axis += rng.normal(0, length * rng.size(0.005, 0.05), (knots, 1)) * across(course)
    if winding:
        axis = curve(axis, 8)
    widths = np.interp(np.linspace(0, 1, len(axis)), np.linspace(0, 1, 6), rng.uniform(0.8, 1.25, 6))
    sides = widths[:, None] * width / 2 * across(course)
    layout.add(Polygon(np.vstack([axis + sides, (axis - sides)[::-1]])), cover, block)
    layout.axes += [
        (shapely.get_coordinates(part), width) for part in shapely.get_parts(LineString(axis) & block)
    ]
    way = layout.patches[-1][0]
    for _ in range(
        rng.pick((0, 0, 1, 2)) if spans and way.area and (width < 45 or cover == Cover.WATER) else 0
    ):
        # A bridge over a river; a house or a private passage across a lane.
        spot = np.array(way.centroid.coords[0]) + course * way.length * rng.between(-0.22, 0.22)
        spot = np.array(shapely.shortest_line(LineString(axis), shapely.Point(spot)).coords[0])
        span = LineString(spot + np.outer((-1, 1), across(course)) * width).buffer(
            rng.size(6, 25), cap_style="flat"
        )
        if span.intersects(way) and not _is_sliver(span & way):
            over = (
                Cover.ROAD
                if cover == Cover.WATER
                else rng.pick((Cover.BUILDING, Cover.BUILDING, Cover.UNBUILT))
            )
            layout.add(span, over, way)
    return polygons_of(block - way.buffer(1e-4, join_style="mitre"))


def split(rng: Rng, layout: Layout, land: Polygon, along: Floats, stepped: bool) -> list[Polygon]:
    """Cut land in two across `along`, and return the pieces. It stays whole if one would be a sliver."""
    reach = shapely.get_coordinates(land) @ along
    span = land.length
    centre = np.array(land.centroid.coords[0]) + along * np.ptp(reach) * rng.between(-0.17, 0.17)
    side = across(along)
    step = along * rng.sign() * max(np.ptp(reach) * rng.between(0.05, 0.2), 6) * stepped
    bend = along * span * rng.about(0.15) * rng.odds(0.2)
    cut = [centre - side * span, centre, centre + step, centre + step + side * span + bend]
    half = Polygon([*cut, cut[-1] + along * 3 * span, cut[0] + along * 3 * span])
    pieces = polygons_of(land & half) + polygons_of(land - half)
    if any(_is_sliver(piece) for piece in pieces):
        return [land]
    layout.cuts.append(LineString(cut) & land.buffer(OVERSHOOT_PX, join_style="mitre"))
    return pieces


def _is_sliver(shape: Polygon) -> bool:
    return bool(shape.area < THINNEST_PX * 0.75 * shape.length)


def divide(
    rng: Rng, layout: Layout, land: Polygon, area_px: float, slimness: float, steps: float
) -> list[Polygon]:
    """Split land into lots of about `area_px`, up to `slimness` times as long as wide."""
    waiting = [land]
    lots: list[Polygon] = []
    while waiting:
        lot = waiting.pop()
        pieces = [lot]
        if lot.area > area_px * rng.size(0.6, 3):
            along, length, breadth = extent(lot)
            if 2 * length / breadth < slimness:
                along = across(along)
            along = direction(math.atan2(along[1], along[0]) + rng.about(0.05 / slimness))
            pieces = split(rng, layout, lot, along, rng.odds(steps))
        (lots if len(pieces) == 1 else waiting).extend(pieces)
    return lots


def _settle(rng: Rng, layout: Layout, block: Polygon, kind: str, unit_px: float) -> None:
    houses, slimness, steps = {
        "town": (2.5, rng.between(1, 3), 0.25),
        "street": (4, rng.between(1, 6), 0.25),
        "village": (6, rng.between(1, 4), 0.2),
        "strips": (9, rng.between(8, 30), 0),
        "city": (25, 1.5, 0.3),
        "fields": (30, rng.between(1, 4), 0.15),
    }[kind]
    for lot in divide(rng, layout, block, houses * unit_px**2, slimness, steps):
        if _is_sliver(lot):
            continue
        layout.lots.append(lot)
        if kind == "town" and rng.odds(0.9):
            layout.patches.append((lot, Cover.BUILDING))
            place(rng, layout, lot, Cover.UNBUILT, unit_px * 0.55, rng.pick((0, 0, 1, 1, 2)))
        elif kind in ("street", "village", "town"):
            free = place(rng, layout, lot, Cover.BUILDING, unit_px, rng.count(kind == "street", 3))
            if rng.odds(0.15):
                _wall(rng, layout, free, unit_px)
        elif rng.odds(0.15):
            place(rng, layout, lot, rng.pick((Cover.BUILDING, Cover.BUILDING, Cover.WATER)), unit_px, 1)


def _side(rng: Rng, lot: Polygon) -> tuple[Floats, Floats]:
    """Return a side of a lot as its start and its run, with the lot towards `across` of the run."""
    corners = shapely.get_coordinates(shapely.orient_polygons(lot).exterior)
    runs = np.diff(corners, axis=0)
    chosen = rng.weighted(dict(enumerate((runs**2).sum(axis=1))))
    return corners[chosen], runs[chosen]


def place(rng: Rng, layout: Layout, lot: Polygon, cover: Cover, size_px: float, count: int) -> Polygon:
    """Stand houses, yards or ponds in a lot, mostly against its sides, and return what is still free."""
    for _ in range(count):
        start, run = _side(rng, lot)
        along = run / np.hypot(*run)
        width, depth = (max(size_px * rng.size(0.4, most), 9) for most in (2.4, 1.4))
        setback = -1.0 if rng.odds(0.7) else rng.between(7, 7 + size_px)
        outline = [(0.0, 0.0), (1, 0), (1, 1), (0, 1)]
        if min(width, depth) > 16 and rng.odds(0.45):
            x, y = rng.between(0.3, 0.7), rng.pick((rng.between(0.35, 0.8), rng.between(1.2, 1.8)))
            outline[2:3] = [(1, y), (x, y), (x, 1)]
        local = (np.array(outline) - (0.5, 0)) * (width * rng.sign(), depth) + (0, setback)
        house = Polygon(start + run * rng.between(0.1, 0.9) + local @ np.array([along, across(along)]))
        built, rest = polygons_of(house & lot), lot - house
        narrow = (
            rest.area
            - rest.buffer(-THINNEST_PX / 2, join_style="mitre")
            .buffer(THINNEST_PX / 2, join_style="mitre")
            .area
        )
        if len(built) != 1 or _is_sliver(built[0]) or narrow > 8 or rest.area < 100:
            continue
        layout.add(house, cover, lot)
        if cover == Cover.BUILDING and rng.odds(0.4):
            divide(rng, layout, built[0], size_px**2 * 0.5, 1, 0.15)
        lot = max(polygons_of(rest), key=lambda part: part.area)
    return lot


def _wall(rng: Rng, layout: Layout, lot: Polygon, unit_px: float) -> None:
    start, run = _side(rng, lot)
    if np.hypot(*run) > unit_px:
        strip = LineString([start, start + run]).buffer(rng.between(5.2, 9), cap_style="square")
        if len(polygons_of(lot - strip)) == 1 and not _is_sliver(lot - strip):
            layout.add(strip, Cover.WALL, lot)
