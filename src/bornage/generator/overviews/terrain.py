"""Draws the mapped area of an overview: some lots of a large terrain, in one of many styles."""

import colorsys
import math
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Floats, Ints, Mask
from bornage.generator.canvas import WHITE, Colour, overlay, thinned, trace
from bornage.generator.layout import Layout, cut_corridor, lay_out, polygons_of
from bornage.generator.overviews.page import (
    SUPERSAMPLING,
    Page,
    bits,
    grown,
    outlines,
    paint,
    rotation,
)
from bornage.generator.paths import walk
from bornage.generator.sampling import Rng
from bornage.legend import Cover

TERRAIN_SIDES_PX = (2600, 2600, 4800)
TERRAINS = 54
"""So many are laid out and kept. Each is turned, bent and cut differently whenever it is drawn."""
HOUSE_PX = 30
COUNTRY = {"fields": 0.5, "strips": 0.3, "village": 0.2}
TOWN = {"town": 0.3, "street": 0.4, "village": 0.3}


@dataclass(frozen=True)
class Shapes:
    """Polygons as one array of corners, so that all are moved at once."""

    corners: Floats
    starts: Ints
    covers: Ints
    centres: Floats
    areas: Floats

    @classmethod
    def of(cls, patches: list[tuple[shapely.Polygon, Cover]]) -> "Shapes":
        """Return the outer rings of polygons, with corners close enough to be bent."""
        parts = [(part, cover) for patch, cover in patches for part in polygons_of(patch)]
        polygons = np.array([part for part, _ in parts], object)
        rings = shapely.segmentize(shapely.get_exterior_ring(polygons), 40)
        return cls(
            shapely.get_coordinates(rings),
            np.cumsum([0, *shapely.get_num_coordinates(rings)]),
            np.array([cover for _, cover in parts], int),
            shapely.get_coordinates(shapely.point_on_surface(polygons)),
            shapely.area(polygons),
        )

    def seen(self, view: "View") -> "Shapes":
        """Return the shapes in a page's pixels."""
        return Shapes(
            view(self.corners), self.starts, self.covers, view(self.centres), self.areas * view.scale**2
        )

    def __getitem__(self, chosen: Mask) -> list[Floats]:
        return [self.corners[self.starts[each] : self.starts[each + 1]] for each in np.flatnonzero(chosen)]

    def near(self, size: Floats) -> Mask:
        """Return which shapes may reach onto a page of that size."""
        low, high = (each.reduceat(self.corners, self.starts[:-1]) for each in (np.minimum, np.maximum))
        return np.asarray(((high > 0) & (low < size)).all(axis=1))

    def on(self, mask: Bytes) -> Mask:
        """Return which shapes have their centre on a mask, which is continued beyond its edges."""
        columns, rows = np.clip(self.centres, 0, np.array(mask.shape[::-1]) - 1).astype(int).T
        return np.asarray(mask[rows, columns] > 0)


class View:
    """Maps a terrain onto a page, with a turn and with waves that bend its straight lines."""

    def __init__(self, rng: Rng, centre: Floats, extent_px: float, side_px: int) -> None:
        closeness = rng.size(1.05, 2.2) if rng.odds(0.7) else rng.size(2, 7)
        self.scale = extent_px / side_px * closeness
        self._centre, self._shift = centre, rng.uniform(-1, 1, 2) * side_px * (1 - 1 / closeness) * 0.3
        angle = rng.about(0.02) + rng.count(0, 3) * math.pi / 2 if rng.odds(0.4) else rng.between(0, math.tau)
        self._turn = rotation(angle) * (1, rng.sign()) * self.scale
        lengths = np.array([rng.size(40, 600) for _ in range(6)])
        self._waves, self._phases = rng.normal(0, 1, (2, 6)) / lengths, rng.uniform(0, math.tau, 6)
        self._heights = rng.normal(0, rng.rate(0.55, 0.01, 0.08), (6, 2)) * lengths[:, None]

    def __call__(self, xy: Floats) -> Floats:
        bent = xy + np.sin(xy @ self._waves + self._phases) @ self._heights
        return np.asarray((bent - self._shift) @ self._turn + self._centre)


@lru_cache(maxsize=TERRAINS)
def _terrain(seed: int, side_px: int) -> tuple[Shapes, Shapes, Shapes, list[tuple[Floats, float]]]:
    """Return the lots, what stands on them, the roads and rivers, and the axes of those."""
    rng, half = Rng((seed, side_px)), side_px / 2
    whole = Layout(area := shapely.box(-half, -half, half, half))
    land = (
        cut_corridor(rng, whole, area, Cover.WATER, rng.size(10, 220), True, False)
        if rng.odds(0.7)
        else [area]
    )
    layouts, town_px = [whole], rng.pick((0, 0, 400, 600, 900, 4000))
    if seed % 7 == 0:
        land, layouts = [], [whole, _street_grid(rng, land, half)]
    while land:
        district = land.pop()
        if district.area > rng.size(600, 1300) ** 2:
            land += cut_corridor(rng, whole, district, Cover.ROAD, rng.size(9, 40), rng.odds(0.6), False)
        elif math.hypot(*district.centroid.coords[0]) < town_px:
            layouts.append(lay_out(rng, district, rng.weighted(TOWN), HOUSE_PX * rng.size(0.9, 1.8)))
        elif rng.odds(0.15):  # one great wood or common
            whole.lots.append(district)
        else:
            layouts.append(lay_out(rng, district, rng.weighted(COUNTRY), rng.size(28, 75)))
    patches = [each for layout in layouts for each in layout.patches if each[0] is not layout.area]
    ways = [cover == Cover.ROAD or (cover == Cover.WATER and shape.length > 500) for shape, cover in patches]
    return (
        Shapes.of([(lot, Cover.UNBUILT) for layout in layouts for lot in layout.lots]),
        Shapes.of([patch for patch, way in zip(patches, ways, strict=True) if not way]),
        Shapes.of([patch for patch, way in zip(patches, ways, strict=True) if way]),
        [axis for layout in layouts for axis in layout.axes if len(axis[0]) > 1],
    )


def _street_grid(rng: Rng, land: list[shapely.Polygon], half_px: float) -> Layout:
    """Return a planned town, with rectangular blocks between wide streets."""
    grid, step, street = Layout(shapely.union_all(land)), rng.uniform(220, 480, 2), rng.size(22, 80)
    grid.patches += [(bank, Cover.ROAD) for bank in land]
    settlement, undivided = rng.weighted(TOWN), rng.rate(0.5, 0.3, 1)
    for x in np.arange(-half_px, half_px, step[0]):
        for y in np.arange(-half_px, half_px, step[1]):
            for block in polygons_of(shapely.box(x, y, *(step - street + (x, y))) & grid.area):
                own = lay_out(rng, block, settlement, rng.size(36, 55))
                own.patches = [each for each in own.patches[1:] if each[1] in (Cover.BUILDING, Cover.UNBUILT)]
                grid.lots += [block] if rng.odds(undivided) else [block, *own.lots]
                grid.patches += own.patches
        grid.axes.append((np.array([(x - street / 2, -half_px), (x - street / 2, half_px)]), street))
    return grid


def a_wash(rng: Rng, hues: tuple[float, float], depths: tuple[float, float] = (0.08, 0.45)) -> Colour:
    """Return a watercolour whose hue, in degrees, and whose saturation lie in the given ranges."""
    depth = rng.size(*depths)
    red, green, blue = colorsys.hsv_to_rgb(
        rng.between(*hues) / 360 % 1, depth, 1 - depth * rng.between(0, 0.55)
    )
    return 255 * red, 255 * green, 255 * blue


def draw_map(page: Page, region: Bytes, *, clipped: bool, within: Bytes | None = None) -> Bytes:
    """Draw the lots that lie in a region, and return the mask of the mapped area.

    A `clipped` map ends at the region's edge, and another with its last whole lots.
    No map leaves the mask `within`.
    """
    rng, (left, top, width, height) = page.rng, cv2.boundingRect(region)
    seed = rng.count(1, TERRAINS)
    side_px = TERRAIN_SIDES_PX[seed % len(TERRAIN_SIDES_PX)]
    view = View(rng, np.array([left + width / 2, top + height / 2]), max(width, height, 50) * 1.15, side_px)
    *shapes, axes = _terrain(seed, side_px)
    lots, patches, ways = (each.seen(view) for each in shapes)
    house_px = HOUSE_PX * view.scale
    drawn = np.ones(len(lots.areas), bool) if clipped else lots.on(region)
    drawn &= lots.near(page.size)
    owned = page.mask(lots[drawn])
    water, road = (page.mask(ways[ways.covers == cover]) for cover in (Cover.WATER, Cover.ROAD))
    reach = house_px * 1.5 + 2
    mapped = grown(grown(owned, reach), -reach) & (owned | water | road | grown(owned, 1.5))
    edged = rng.odds(0.4)  # whether the roads around the map are drawn with their far side
    if edged:
        mapped |= grown(owned, reach * 1.5) & (water | road)
    mapped |= grown(owned, reach * rng.size(1, 5)) & water * rng.odds(0.6)
    mapped |= grown(grown(owned, reach * 4), -reach * 4) & water
    if clipped:
        mapped = (mapped | water | road) & region
    if within is not None:
        mapped &= within
    water &= mapped
    road &= mapped & (1 - owned) & (1 - water)

    own = Page(rng, page.truth.shape[1], page.truth.shape[0], page.fonts)
    own.strength = page.strength
    own.truth[:] = bits(Cover.UNBUILT)
    own.truth[road > 0], own.truth[water > 0] = bits(Cover.ROAD), bits(Cover.WATER)
    _wash_fields(own, lots, drawn, house_px)
    water_colour = _wash_ways(own, road, water, house_px)
    _draw_houses(
        own,
        patches,
        patches.on(owned)
        & patches.near(page.size)
        & (rng.random(len(patches.areas)) < 1 - rng.rate(0.25, 0.5, 1)),
        water_colour,
    )
    thickness = 2 if rng.odds(0.2 + 0.3 * view.scale) else 1
    own.draw(lots[drawn] + ways[ways.covers == Cover.WATER], 1, thickness)
    _write_on_lots(own, lots, drawn, house_px)
    _name_ways(own, [(view(axis), width * view.scale) for axis, width in axes])

    inside = cv2.resize(
        cv2.dilate(mapped, np.ones((3, 3))), page.ink.shape[::-1], interpolation=cv2.INTER_NEAREST
    )
    page.ink = cv2.max(page.ink, own.ink * inside)
    cv2.copyTo(overlay(page.wash, own.wash), mapped, page.wash)
    cv2.copyTo(own.truth, mapped, page.truth)
    if edged or within is not None or rng.odds(0.3):
        page.draw(_off_the_edge(page, outlines(mapped)), rng.size(0.7, 2.5), thickness)
    if not clipped and rng.odds(0.2):  # the neighbours' boundaries are begun, and left open
        own.ink[:] = 0
        own.draw(lots[~drawn])
        near = grown(mapped, rng.size(4, 18)) - mapped
        page.ink = cv2.max(page.ink, own.ink * cv2.resize(near, page.ink.shape[::-1]))
    return mapped


def _wash_fields(page: Page, lots: Shapes, drawn: Mask, house_px: float) -> None:
    rng = page.rng
    if rng.odds(0.25):
        paint(page.wash, lots[drawn], a_wash(rng, (-15, 110), (0.05, 0.3)))
    share = rng.rate(0.55, 0.1, 1)
    palette = [
        a_wash(rng, rng.pick(((25, 70), (70, 185), (70, 140), (-20, 30)))) for _ in range(rng.count(1, 5))
    ]
    wood = thinned(
        rng.pick(((95, 95, 90), (90, 130, 95), (130, 115, 90), WHITE, WHITE)), rng.between(0.4, 1.1)
    )
    woods, spacing = rng.rate(0.55, 0.03, 0.3), max(house_px * rng.size(0.25, 0.8), 3)
    for lot, area in zip(lots[drawn], lots.areas[drawn], strict=True):
        if area > 6 * house_px**2 and rng.odds(woods):
            paint(page.wash, [lot], wood)
            spots = rng.uniform(lot.min(axis=0), lot.max(axis=0), (min(int(area / spacing**2), 1500), 2))
            spots = spots[shapely.contains_xy(shapely.Polygon(lot), *spots.T)]
            trees = spots[:, None] + rng.normal(0, spacing / 6, (len(spots), 3, 2))
            page.draw(trees, 1.2, rng.count(1, 3))
        elif rng.odds(share):
            paint(page.wash, [lot], thinned(rng.pick(palette), rng.between(0.7, 1.2)))


def _wash_ways(page: Page, road: Bytes, water: Bytes, house_px: float) -> Colour:
    """Wash the roads and the water, and return the colour of the latter."""
    rng = page.rng
    page.wash[road > 0] = a_wash(rng, rng.pick(((25, 55), (25, 55), (0, 30)))) if rng.odds(0.45) else WHITE
    colour = a_wash(rng, (170, 225), (0.15, 0.65))
    bank = cv2.distanceTransform(water, cv2.DIST_L2, 3)[water > 0]
    kind = rng.weighted({"flat": 0.4, "fading": 0.27, "lined": 0.28, "bare": 0.05})
    depth = np.exp(-bank / (house_px * rng.size(0.2, 1.5))) * 1.2 if kind != "flat" else np.ones_like(bank)
    if kind == "lined":
        ripples = np.sin(bank ** rng.between(0.7, 1) * rng.between(1.5, 3.5)) * rng.between(0.1, 0.45) + 0.55
        depth, colour = (
            np.maximum(depth, rng.rate(0.6, 0.3, 1)) * ripples,
            rng.pick((colour, (110, 110, 110))),
        )
    page.wash[water > 0] = (255 - np.outer(depth * (kind != "bare"), 255 - np.array(colour))).clip(0)
    return colour


def _draw_houses(page: Page, patches: Shapes, drawn: Mask, water: Colour) -> None:
    rng = page.rng
    pink, yellow = a_wash(rng, (-25, 15), (0.1, 0.55)), a_wash(rng, (28, 58), (0.13, 0.55))
    grey, black = thinned((140, 138, 135), rng.between(0.4, 1.2)), thinned((50, 45, 45), rng.between(0.7, 1))
    roofs: list[Colour] = rng.pick(
        ([pink], [pink], [pink] * 9 + [grey], [pink, yellow], [yellow] * 5 + [pink], [grey], [pink, grey],
         [black], [pink, black], [yellow] * 9 + [pink, pink, water], [WHITE])
    )  # fmt: skip
    for patch, cover in zip(patches[drawn], patches.covers[drawn].tolist(), strict=True):
        colour = water if cover == Cover.WATER else WHITE if cover == Cover.UNBUILT else rng.pick(roofs)
        paint(page.wash, [patch], thinned(colour, rng.between(0.85, 1.15)))
        paint(page.truth, [patch], bits(cover))
    page.draw(patches[drawn], rng.size(0.8, 1.6))


def _write_on_lots(page: Page, lots: Shapes, drawn: Mask, house_px: float) -> None:
    rng, hand = page.rng, page.rng.count(0, 999)
    height_px = float(np.clip(house_px * rng.size(0.2, 0.6), 1.8, 14))
    numbers, names, tilt = rng.rate(0.85, 0.7, 1), rng.rate(0.45, 0.2, 1), rng.rate(0.5, 0.1, 1)
    seen = drawn & ((lots.centres > 0) & (lots.centres < page.size)).all(axis=1)
    for centre, area in zip(lots.centres[seen], lots.areas[seen], strict=True):
        angle = rng.about(tilt)
        if area > 8 * height_px**2 and rng.odds(numbers):
            page.write(hand, "number", centre, height_px, angle)
        for row in range(1, rng.count(2, 4) if area > 120 * height_px**2 and rng.odds(names) else 0):
            page.write(
                hand,
                rng.pick(("name", "word")),
                centre + np.array([0, 2 * row * height_px]),
                height_px,
                angle,
            )
    for centre in rng.permutation(lots.centres[seen])[: rng.pick((0, 0, 1, 2, 5))]:
        page.write(hand + 1, rng.pick(("name", "title")), centre, rng.size(5, 18), rng.about(0.4))


def _name_ways(page: Page, axes: list[tuple[Floats, float]]) -> None:
    rng, hand, kind = page.rng, page.rng.count(0, 999), page.rng.pick(("name", "title"))
    share = rng.rate(0.7, 0.3, 1)
    for axis, width_px in axes:
        length = float(np.hypot(*np.diff(axis, axis=0).T).sum())
        for _ in range(min(int(length / width_px / 12), 3) if width_px > 4 and rng.odds(share) else 0):
            (spot,), (along,) = walk(axis, np.array([length * rng.between(0.1, 0.9)]))
            page.write(
                hand, kind, spot, min(width_px * rng.between(0.25, 0.5), 22), math.atan2(along[1], along[0])
            )


def draw_limit(page: Page, mapped: Bytes) -> None:
    """Draw what runs around a map: a band of colour, and the names of the neighbours."""
    rng, hand = page.rng, page.rng.count(0, 999)
    if rng.odds(0.35):
        band = np.full_like(page.wash, 255)
        trace(
            band, _off_the_edge(page, outlines(mapped)), a_wash(rng, (-30, 230), (0.2, 0.7)), rng.count(1, 5)
        )
        page.wash = overlay(page.wash, band)
    height_px = rng.size(4, 18)
    kind, step = rng.pick((("letter", 3), ("letter", 6), ("word", 9), ("name", 22)))
    for path in (
        _off_the_edge(page, outlines(grown(mapped, height_px * rng.size(1, 3)))) if rng.odds(0.6) else ()
    ):
        length = float(np.hypot(*np.diff(path, axis=0).T).sum())
        spots, ways = walk(path, np.arange(0, length, height_px * step))
        for index, (spot, way) in enumerate(zip(spots, ways, strict=True)):
            if index % 11 < 8:
                page.write(hand, kind, spot, height_px, math.atan2(way[1], way[0]))
    if rng.odds(0.1):  # hills are shaded, on the map and beside it
        slope = rng.cloud(mapped.shape, rng.size(40, 150))
        shade = np.exp(-np.square(slope * rng.size(2, 7))) * (rng.cloud(mapped.shape, 200) > 0)
        shade = cv2.blur(shade * grown(mapped, rng.size(2, 50)), (9, 9)) * rng.between(30, 110)
        page.ink = cv2.add(
            page.ink, cv2.resize(shade.astype(np.uint8), None, fx=SUPERSAMPLING, fy=SUPERSAMPLING)
        )


def _off_the_edge(page: Page, paths: list[Floats]) -> list[Floats]:
    """Return the parts of paths that do not run along the page's edge."""
    inner = shapely.clip_by_rect([shapely.LineString(path) for path in paths], 2, 2, *(page.size - 2))
    return [shapely.get_coordinates(part) for part in shapely.get_parts(inner) if part.length > 10]
