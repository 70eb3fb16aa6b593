"""Lays out the farmland of two communes, and divides it into the valid areas of a series.

Lengths are pixels of the sheets at the smaller scale, rows downwards.
"""

import math
from dataclasses import dataclass
from itertools import product

import numpy as np
import shapely
from scipy.spatial import KDTree
from shapely import LineString, Polygon

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.generator.layout import Layout, cut_corridor, extent, place, polygons_of, split
from bornage.generator.sampling import Rng, direction
from bornage.generator.topology import Topology, build_topology
from bornage.legend import Cover

COMMUNES = ("Avully", "Bernex")
"""The first has the western column of sheets."""
CELL_PX = 880
FIELD_PX = 66
"""No field is cut narrower: an error of 3 px in a georeference would alone take a tenth of it."""
BLOCK_PX = 620
HOUSE_PX = 30
SCRAP_PX = 5
"""A seam that would cut off a piece with no room for a circle of this radius goes around it."""
SYMBOL_ROOM_PX = 16
CATEGORIES = {"1n": 5.0, "1b": 1.0, "1r": 1.0, "3n": 0.7, "5n": 1.0, "": 4.0}
"""How often a border point has each symbol, or none."""


@dataclass(frozen=True)
class Territory:
    """A territory is the land of a whole series, with its parcels, valid areas and border points."""

    topology: Topology
    parcels: Geometries
    numbers: Ints
    communes: Ints
    areas: Geometries
    """The valid area of each sheet, row by row."""
    area_communes: Ints
    points: Floats
    categories: tuple[str, ...]

    @property
    def crossing(self) -> Mask:
        """Return which parcels lie in more than one valid area."""
        shares = shapely.area(shapely.intersection(self.parcels[:, None], self.areas))
        crossing: Mask = (shares > 1).sum(axis=1) > 1
        return crossing


def lay_out_territory(rng: Rng, rows: int, columns: int) -> Territory:
    # A knot at each corner of a cell, and one in the middle of each side.
    """Lay out the farmland of so many rows and columns of sheets."""
    knots = np.stack(np.meshgrid(np.arange(2 * columns + 1), np.arange(2 * rows + 1)), axis=-1) * CELL_PX / 2
    knots = np.rint(knots + rng.uniform(-40, 40, knots.shape))
    around = np.array([(0, 0, 0, 1, 2, 2, 2, 1), (0, 1, 2, 2, 2, 1, 0, 0)])
    places = np.array(list(product(range(rows), range(columns))))
    cells = shapely.polygons([knots[*(around + 2 * each[:, None])] for each in places])
    area_communes = (places[:, 1] > 0).astype(int)
    west = shapely.union_all(cells[area_communes == 0])
    topology = build_topology(_farmland(rng, shapely.union_all(cells), west, knots[:, 2]))
    parcels = np.array(
        [
            shapely.union_all(topology.faces[topology.parcels == each])
            for each in range(topology.parcels.max() + 1)
        ]
    )
    communes = (~shapely.contains(west, shapely.point_on_surface(parcels))).astype(int)
    numbers = np.where(communes, np.cumsum(communes), np.cumsum(1 - communes))
    areas = _valid_areas(rng, cells, parcels)
    return Territory(
        topology, parcels, numbers, communes, areas, area_communes, *_border_points(rng, parcels)
    )


def _farmland(rng: Rng, area: Polygon, west: Polygon, border: Floats) -> Layout:
    layout = Layout(area, [area.boundary, LineString(border)], [(area, Cover.UNBUILT)])
    east = area - west
    lane = layout.add(LineString(border[:3]).buffer(22, join_style="mitre"), Cover.ROAD, east)
    land = [west, *polygons_of(east - lane.buffer(1e-4, join_style="mitre"))]
    while land:
        block = land.pop()
        if block.area > (BLOCK_PX * rng.between(0.9, 1.4)) ** 2:
            land += cut_corridor(
                rng, layout, block, Cover.ROAD, rng.between(18, 26), winding=False, spans=False
            )
            continue
        for lot in _fields(rng, layout, block):
            layout.lots.append(lot)
            if rng.odds(0.15) and lot.area > FIELD_PX**2:
                place(rng, layout, lot, Cover.BUILDING, HOUSE_PX, 1)
    return layout


def _fields(rng: Rng, layout: Layout, land: Polygon) -> list[Polygon]:
    along, _, _ = extent(land)
    for _ in range(4 if land.area > 2.4 * FIELD_PX**2 else 0):
        trial, way = Layout(land), direction(math.atan2(along[1], along[0]) + rng.about(0.06))
        pieces = split(rng, trial, land, way, rng.odds(0.1))
        if len(pieces) > 1 and _room_px(np.array(pieces)).min() > FIELD_PX / 2:
            layout.cuts += trial.cuts
            return [lot for piece in pieces for lot in _fields(rng, layout, piece)]
    return [land]


def _room_px(shapes: Geometries) -> Floats:
    radii: Floats = shapely.length(shapely.maximum_inscribed_circle(shapes, 1))
    return radii


def _valid_areas(rng: Rng, cells: Geometries, parcels: Geometries) -> Geometries:
    """Return the cells, with some stretches of their seams going around the parcels."""
    areas, phase = cells.copy(), rng.between(0, math.tau)
    for parcel in parcels:
        pieces = shapely.intersection(cells, parcel)
        shares = shapely.area(pieces)
        if (shares > 1).sum() > 1:
            wave = math.sin((parcel.centroid.x + parcel.centroid.y) / CELL_PX * 5 + phase)
            if wave > 0.85 or _room_px(pieces[shares > 1]).min() < SCRAP_PX:
                areas[shares > 1] = shapely.difference(areas[shares > 1], parcel)
                areas[shares.argmax()] |= parcel
    # Rounding leaves hairs where a parcel's side runs along a seam.
    closed = shapely.buffer(shapely.buffer(areas, 0.05, join_style="mitre"), -0.1, join_style="mitre")
    return np.array(
        [
            max(polygons_of(area), key=shapely.area).buffer(0.05, join_style="mitre").simplify(0.01)
            for area in closed
        ]
    )


def _border_points(rng: Rng, parcels: Geometries) -> tuple[Floats, tuple[str, ...]]:
    """Return every corner of a parcel, and the category of its symbol."""
    corners = np.unique(shapely.get_coordinates(shapely.simplify(parcels, 0.1)), axis=0)
    corners = np.delete(corners, KDTree(corners).query_pairs(0.5, output_type="ndarray")[:, 1], axis=0)
    crowded = set(KDTree(corners).query_pairs(SYMBOL_ROOM_PX, output_type="ndarray")[:, 1].tolist())
    return corners, tuple("" if row in crowded else rng.weighted(CATEGORIES) for row in range(len(corners)))
