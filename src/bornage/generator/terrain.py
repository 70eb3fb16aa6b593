"""Lays out farmland and planned towns, and bends a finished topology so that its lines curve."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import shapely
from shapely import LineString, Polygon

from bornage.arrays import Floats, Geometries
from bornage.generator.conventions import Terrain
from bornage.generator.layout import (
    OVERSHOOT_PX,
    Layout,
    cut_corridor,
    divide,
    extent,
    place,
    polygons_of,
    split,
)
from bornage.generator.sampling import Rng, across, direction
from bornage.generator.topology import Topology
from bornage.legend import Cover

NARROWEST_PX = 6.5
"""No strip or lane is laid out narrower, since its two sides would run into one stroke."""


def lay_out_terrain(rng: Rng, area: Polygon, terrain: Terrain) -> Layout:
    """Fill `area` with lots of the terrain's pattern, and with its roads, water and houses."""
    layout = Layout(area, [area.boundary], [(area, Cover.UNBUILT)], repeats_numbers=rng.odds(0.25))
    land = [area]
    if terrain.stream:
        land = _stream(rng, layout, area)
    elif rng.odds(0.22):
        land = cut_corridor(rng, layout, area, Cover.WATER, rng.size(9, 130), winding=rng.odds(0.7))
    if terrain.pattern in ("grid", "sections"):
        blocks = _grid(rng, layout, land, terrain)
    else:
        blocks = _between_roads(rng, layout, land, terrain)
    for block in blocks:
        mixed = terrain.pattern in FARMLAND and rng.odds(0.2)
        lots = PATTERNS[rng.pick(FARMLAND) if mixed else terrain.pattern](rng, layout, block, terrain)
        if terrain.pattern in ("plots", "grid") and rng.odds(terrain.terraces):
            _terrace(rng, layout, block, lots, terrain)
            continue
        for lot in lots:
            _build_on(rng, layout, lot, terrain)
    return layout


def _between_roads(rng: Rng, layout: Layout, land: list[Polygon], terrain: Terrain) -> list[Polygon]:
    rural = terrain.pattern in FARMLAND
    block_px, blocks = max(terrain.lot_px * rng.between(2.5, 6), rng.between(250, 450) if rural else 140), []
    while land:
        block = land.pop()
        if block.area > (block_px * rng.between(0.6, 1.3)) ** 2:
            width_px = max(terrain.road_px * rng.size(0.6, 1.5), NARROWEST_PX)
            land += cut_corridor(rng, layout, block, Cover.ROAD, width_px, rng.odds(0.5), spans=False)
        else:
            blocks.append(block)
    if rural:  # few lanes are named
        layout.axes = [axis for axis in layout.axes if rng.odds(0.4)]
    return blocks


def _stream(rng: Rng, layout: Layout, area: Polygon) -> list[Polygon]:
    """Run a meandering stream across the area, as one line or as a narrow face, and return its banks."""
    reach, width_px = area.length / 2.5, rng.rate(0.35, 5.5, 13)
    wavelength = max(rng.size(32, 240), 8 * width_px)
    per_wave = max(wavelength / 9, 14)
    step = wavelength / per_wave
    shape = (int(2 * reach / step) + 4, 1)
    phase = np.cumsum(np.exp(0.4 * rng.cloud(shape, per_wave * 0.6))) * math.tau / per_wave
    swing = np.clip(rng.between(0.4, 1.3) + 0.5 * rng.cloud(shape, per_wave)[:, 0], 0.05, 1.65)
    angles = rng.between(0, math.tau) + swing * np.sin(phase) + 0.25 * rng.cloud(shape, per_wave * 3)[:, 0]
    path = np.cumsum(np.column_stack([np.cos(angles), np.sin(angles)]) * step, axis=0)
    line = LineString(path - path[len(path) // 2] + area.centroid.coords[0] + rng.normal(0, reach / 9, 2))
    if not (line.is_simple and line.intersects(area)):
        return [area]
    if width_px:
        water = layout.add(line.buffer(width_px / 2, quad_segs=2), Cover.WATER, area)
        return polygons_of(area - water.buffer(1e-4, join_style="mitre"))
    layout.cuts.append(line & area.buffer(OVERSHOOT_PX, join_style="mitre"))
    layout.streams.append(line)
    return polygons_of(area - line.buffer(1e-4, join_style="mitre"))


def _grid(rng: Rng, layout: Layout, land: list[Polygon], terrain: Terrain) -> list[Polygon]:
    """Lay straight streets at right angles, or bare section lines, and return the blocks between them."""
    along = direction(rng.about(0.01)) if rng.odds(0.3) else rng.heading()
    axes, reach = np.array([along, across(along)]), layout.area.length / 4
    streets = terrain.pattern == "grid"
    size = terrain.lot_px * (rng.uniform((2.2, 1.6), (4.5, 3)) if streets else np.full(2, 3.0))
    gap = terrain.road_px * rng.uniform(0.7, 1.2, 2) * streets
    xs, ys = (np.arange(-reach, reach, pitch) + rng.between(0, pitch) for pitch in size + gap)
    x, y = (each.ravel() for each in np.meshgrid(xs, ys))
    origin = np.array(layout.area.centroid.coords[0])
    boxes = shapely.transform(shapely.box(x, y, x + size[0], y + size[1]), lambda xy: xy @ axes + origin)
    blocks = []
    for bank in land:
        if not streets:
            lines = [[(at, -reach), (at, reach)] for at in xs] + [[(-reach, at), (reach, at)] for at in ys]
            _cut(layout, bank, shapely.multilinestrings(np.array(lines) @ axes + origin))
            blocks += polygons_of(shapely.intersection(boxes, bank))
            continue
        layout.patches.append((bank, Cover.ROAD))
        for box in boxes[shapely.intersects(boxes, bank)]:
            blocks += polygons_of(layout.add(box, Cover.UNBUILT, bank))
    for at in (ys - gap[1] / 2) if streets else ():
        street = LineString(np.array([(-reach, at), (reach, at)]) @ axes + origin) & layout.area
        layout.axes += [(shapely.get_coordinates(part), gap[1]) for part in shapely.get_parts(street)]
    return blocks


def _cut(layout: Layout, land: Polygon, lines: shapely.Geometry) -> None:
    layout.cuts.append(lines & land.buffer(OVERSHOOT_PX, join_style="mitre"))


def _enclosures(rng: Rng, layout: Layout, block: Polygon, terrain: Terrain) -> list[Polygon]:
    """Divide a block into compact fields, whose boundaries meet at any angle."""
    waiting, skew = [block], rng.between(0.05, 0.3)
    lots: list[Polygon] = []
    while waiting:
        pieces = [lot := waiting.pop()]
        if lot.area > terrain.lot_px**2 * rng.size(0.5, 4):
            along = extent(lot)[0]
            pieces = split(rng, layout, lot, along + across(along) * rng.about(skew), rng.odds(0.2))
        (lots if len(pieces) == 1 else waiting).extend(pieces)
    return lots


def _cells(rng: Rng, layout: Layout, block: Polygon, terrain: Terrain) -> list[Polygon]:
    """Divide a block into many-sided fields, such as paddies and old clearings."""
    count = min(int(block.envelope.area / terrain.lot_px**2), 150)
    if count < 3:
        return [block]
    seeds = shapely.multipoints(rng.uniform(block.bounds[:2], block.bounds[2:], (count, 2)))
    _cut(layout, block, shapely.voronoi_polygons(seeds, extend_to=block, only_edges=True))
    cells = shapely.get_parts(shapely.voronoi_polygons(seeds, extend_to=block))
    return polygons_of(shapely.intersection(cells, block))


def _slices(
    rng: Rng, layout: Layout, land: Polygon, along: Floats, width_px: float, spread: float
) -> list[Polygon]:
    """Cut land into parallel strips that run `along`, some of them as narrow as a balk."""
    axes = np.array([across(along), along])
    corners = shapely.get_coordinates(land) @ axes.T
    (left, top), (right, bottom) = corners.min(axis=0) - 1, corners.max(axis=0) + 1
    widths = width_px * np.exp(rng.normal(0, spread, int(2 * (right - left) / width_px) + 1))
    widths[rng.random(len(widths)) < rng.rate(spread, 0.1, 0.4)] = 0
    steps = left + np.cumsum(np.maximum(widths, NARROWEST_PX))
    steps = np.array([left, *steps[steps < right - max(width_px / 2, NARROWEST_PX)], right])
    if len(steps) == 2:
        return [land]
    lines = np.array([[(at, top), (at, bottom)] for at in steps[1:-1]]) @ axes
    _cut(layout, land, shapely.multilinestrings(lines))
    boxes = shapely.transform(shapely.box(steps[:-1], top, steps[1:], bottom), lambda xy: xy @ axes)
    return polygons_of(shapely.intersection(boxes, land))


def _strips(rng: Rng, layout: Layout, block: Polygon, terrain: Terrain) -> list[Polygon]:
    """Divide a block into furlongs, and each furlong into long strips."""
    lots = []
    for furlong in _enclosures(rng, layout, block, replace(terrain, lot_px=terrain.lot_px * 3.2)):
        along = extent(furlong)[0]
        along = along if rng.odds(0.6) else across(along)
        lots += _slices(rng, layout, furlong, along, terrain.lot_px * rng.size(0.18, 0.6), 0.45)
    return lots


def _plots(rng: Rng, layout: Layout, block: Polygon, terrain: Terrain) -> list[Polygon]:
    """Divide a town block into two rows of plots that stand back to back."""
    along, _, breadth = extent(block)
    rows = split(rng, layout, block, across(along), False) if breadth > 1.3 * terrain.lot_px else [block]
    spread = rng.pick((0, 0.3)) if terrain.pattern == "grid" else 0.35
    width_px = terrain.lot_px * rng.size(0.35, 1)
    return [lot for row in rows for lot in _slices(rng, layout, row, across(along), width_px, spread)]


def _quarters(rng: Rng, layout: Layout, block: Polygon, terrain: Terrain) -> list[Polygon]:
    """Halve a surveyed section, and some of its halves again."""
    if block.area < terrain.lot_px**2 * rng.size(0.8, 6):
        return [block]
    along, length, _ = extent(block)
    halves = _slices(rng, layout, block, across(along), length / 2 + 1, 0)
    if len(halves) == 1:
        return halves
    return [lot for half in halves for lot in _quarters(rng, layout, half, terrain)]


def _terrace(rng: Rng, layout: Layout, block: Polygon, lots: list[Polygon], terrain: Terrain) -> None:
    """Record a block's lots, and build up their street fronts from side to side, to unequal depths."""
    depths = np.maximum(terrain.house_px, 14) * np.array([1, 1.4, 1.9])
    backs = shapely.buffer(block, -depths, join_style="mitre")
    layout.lots += lots
    for lot in lots:
        if rng.odds(0.92):
            layout.patches.append((lot, Cover.BUILDING))
            if (back := backs[rng.count(0, 2)]).intersects(lot):
                layout.add(back, Cover.UNBUILT, lot)


def _build_on(rng: Rng, layout: Layout, lot: Polygon, terrain: Terrain) -> None:
    """Record a lot, or the crofts of a hamlet in its place, and stand houses or a pond on it."""
    crofts, houses = [lot], terrain.houses
    croft_px = max(terrain.house_px * 3.2, 40)
    if 2 * croft_px**2 < lot.area < 25 * croft_px**2 and rng.odds(terrain.hamlets):
        crofts, houses = divide(rng, layout, lot, croft_px**2, 2, 0.2), 0.8
    for croft in crofts:
        layout.lots.append(croft)
        if croft.area < 300:
            continue
        if rng.odds(houses):
            place(rng, layout, croft, Cover.BUILDING, terrain.house_px, rng.count(1, 3))
        elif rng.odds(0.02):
            place(rng, layout, croft, Cover.WATER, terrain.house_px * 1.5, 1)


PATTERNS: dict[str, Callable[[Rng, Layout, Polygon, Terrain], list[Polygon]]] = {
    "enclosures": _enclosures,
    "cells": _cells,
    "strips": _strips,
    "plots": _plots,
    "grid": _plots,
    "sections": _quarters,
}
FARMLAND = ("enclosures", "enclosures", "cells", "strips")


def vertex_spacing(terrain: Terrain) -> float:
    """Return the longest segment that still follows the terrain's curves, or 0 if its lines are straight."""
    return 9 if terrain.wobble_px else 24 if terrain.bend_px else 0


def warp(
    rng: Rng, layout: Layout, topology: Topology, terrain: Terrain, zoom: float
) -> tuple[Layout, Topology]:
    """Enlarge a layout and its topology by `zoom`, and bend both by one smooth displacement.

    Shared vertices move alike, so the faces still share their edges exactly.
    """
    if zoom == 1 and not (vertex_spacing(terrain) or terrain.keystone):
        return layout, topology
    lengths = np.array([rng.size(450, 1100) for _ in range(3)] + [rng.size(40, 130) for _ in range(4)])
    waves = np.array([rng.heading() for _ in lengths]) * math.tau / lengths[:, None]
    sizes = np.repeat([terrain.bend_px / 2, terrain.wobble_px / 2], [3, 4])
    shifts = across(waves) * (lengths / math.tau * sizes)[:, None]
    phases = rng.uniform(0, math.tau, len(lengths))
    centre = np.array(layout.area.centroid.coords[0])
    tilt = rng.heading() * terrain.keystone / (layout.area.length / 8)

    def move(xy: Floats) -> Floats:
        # Summed term by term: a matrix product may round one point differently in two arrays.
        xy = centre + (xy - centre) / (1 + ((xy - centre) * tilt).sum(axis=1, keepdims=True))
        swings = np.sin(xy[:, :1] * waves[:, 0] + xy[:, 1:] * waves[:, 1] + phases)
        moved: Floats = (xy + (swings[..., None] * shifts).sum(axis=1)) * zoom
        return moved

    def moved(shapes: list[shapely.Geometry]) -> list[shapely.Geometry]:
        bent = shapely.transform(shapely.segmentize(np.array(shapes, object), 24), move)
        return list(shapely.make_valid(bent, method="structure", keep_collapsed=False))

    faces: Geometries = shapely.transform(topology.faces, move)
    if not shapely.is_valid(faces).all():  # two lines ran closer than the chords of their curves
        return warp(rng, layout, topology, Terrain(), zoom)
    area, carriageway = moved([layout.area, layout.carriageway])
    bent = Layout(
        area,
        patches=[(face, Cover.ROAD) for face in faces[topology.covers == Cover.ROAD]],
        axes=[(move(axis), width_px * zoom) for axis, width_px in layout.axes],
        carriageway=carriageway,
        monuments=moved(layout.monuments),
        beds=moved(layout.beds),
        sketches=moved(layout.sketches),
    )
    edges = tuple(replace(edge, path=move(edge.path)) for edge in topology.edges)
    return bent, replace(topology, faces=faces, edges=edges)
