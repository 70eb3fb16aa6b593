"""Invents plausible parcels whose corners are given points."""

import math
from itertools import combinations

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import Delaunay

from bornage.arrays import Floats, Mask
from bornage.generator.layout import Layout, extent
from bornage.generator.sampling import Rng, across
from bornage.legend import Cover

SHARPEST_DEG = 30
"""Boundaries seldom meet at a sharper angle."""
FLATTEST_DEG = 155
"""A bend that is flatter than this is no corner."""


def lay_out_through(
    rng: Rng, page: shapely.Polygon, nodes: Floats, bare: Mask, survey: Floats, mm_px: float
) -> Layout:
    """Boundaries through all `nodes`, with a corner or junction at the `bare` ones, and some houses."""
    area = page.buffer(25, join_style="mitre")
    rim = shapely.get_coordinates(area.exterior.segmentize(45 * mm_px))[:-1]
    lines = _boundaries(rng, np.vstack([nodes, rim]), np.append(bare, [False] * len(rim)), len(nodes), mm_px)
    layout = Layout(area, [area.boundary, *lines], [(area, Cover.UNBUILT)], repeats_numbers=rng.odds(0.5))
    layout.lots = list(shapely.get_parts(shapely.polygonize([shapely.union_all(layout.cuts)])))
    points = shapely.multipoints(survey)
    for lot in layout.lots:
        centre, rim = shapely.get_coordinates(shapely.maximum_inscribed_circle(lot, 2))
        along = extent(lot)[0] * min(math.dist(centre, rim) * rng.between(0.5, 0.75), 14 * mm_px)
        side = across(along) * rng.between(0.5, 0.8)
        house = shapely.Polygon(centre + np.array([along + side, along - side, -along - side, side - along]))
        if house.area > 15 * mm_px**2 and house.distance(points) > 2 * mm_px and rng.odds(0.5):
            layout.add(house, Cover.BUILDING, lot)
    return layout


def _boundaries(rng: Rng, xy: Floats, bare: Mask, inner: int, mm_px: float) -> list[shapely.LineString]:
    """Joins the triangles between the points into parcels, by taking out the longest sides first."""
    triangles = Delaunay(xy).simplices
    sides: dict[tuple[int, int], list[int]] = {}
    linked: list[set[int]] = [set() for _ in xy]
    for number, corners in enumerate(triangles.tolist()):
        for one, other in combinations(sorted(corners), 2):
            sides.setdefault((one, other), []).append(number)
            linked[one].add(other)
            linked[other].add(one)
    parcels, areas = DisjointSet(range(len(triangles))), shapely.area(shapely.polygons(xy[triangles]))

    def angle_deg(node: int, one: int, other: int) -> float:
        return abs(np.angle(complex(*(xy[one] - xy[node])) / complex(*(xy[other] - xy[node])), deg=True))

    def spares(node: int, other: int) -> bool:
        rest = linked[node] - {other}
        if node >= inner or len(rest) != 2:
            return node >= inner or len(rest) > 2
        return 2 * SHARPEST_DEG < angle_deg(node, *rest) < (FLATTEST_DEG if bare[node] else 181)

    for ends in sorted(sides, key=lambda ends: -math.dist(*xy[list(ends)]) * rng.size(0.85, 1.15)):
        ways, beside = (ends, ends[::-1]), sides[ends]
        if len(beside) == 1 or parcels.connected(*beside) or not all(spares(*way) for way in ways):
            continue
        joined = sum(areas[list(parcels.subset(each))].sum() for each in beside)
        sharp = any(angle_deg(a, b, c) < SHARPEST_DEG for a, b in ways for c in linked[a] - {b})
        if sharp or ends[0] >= inner or joined < (rng.size(25, 70) * mm_px) ** 2:
            parcels.merge(*beside)
            for one, other in ways:
                linked[one].remove(other)
    return [shapely.LineString(xy[[a, b]]) for a, b in sides if b in linked[a] and len(sides[a, b]) == 2]
