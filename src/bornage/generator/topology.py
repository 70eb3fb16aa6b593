"""Turns a layout into the exact truth of a plan: faces that share their edges."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.generator.layout import Layout
from bornage.legend import Cover

SMALLEST_RADIUS_PX = 2.3
"""A face that holds no circle of this radius would vanish under its own outline."""
OUTSIDE = -1


@dataclass(frozen=True)
class Edge:
    """A line between two faces. The first lies towards `across` of its direction."""

    path: Floats
    faces: tuple[int, int]
    covers: tuple[Cover, Cover]


@dataclass(frozen=True)
class Topology:
    faces: Geometries
    covers: Ints
    edges: tuple[Edge, ...]
    parcels: Ints
    """The parcel of each face, counted along the ground, or `OUTSIDE` for roads and water."""
    numbered: Mask
    """The faces in which their parcel's number belongs."""


def build_topology(layout: Layout) -> Topology:
    lines = shapely.get_parts(shapely.union_all(layout.cuts, grid_size=1 / 256))
    faces = shapely.get_parts(shapely.polygonize(lines))
    patches, patch_covers = zip(*layout.patches, strict=True)
    face, patch = shapely.STRtree(patches).query(shapely.point_on_surface(faces), predicate="within")
    topmost = np.zeros(len(faces), int)
    np.maximum.at(topmost, face, patch)
    faces, covers = _join(faces, np.array(patch_covers)[topmost], layout.carriageway)
    parcels = _parcels(faces, covers, layout)
    by_size = np.argsort(-shapely.area(faces), kind="stable")
    largest = np.isin(np.arange(len(faces)), by_size[np.unique(parcels[by_size], return_index=True)[1]])
    numbered = (parcels != OUTSIDE) & (largest | layout.repeats_numbers)
    return Topology(faces, covers, _edges(faces, covers), parcels, numbered)


def _parcels(faces: Geometries, covers: Ints, layout: Layout) -> Ints:
    owners = len(layout.lots) + np.arange(len(faces))  # a face on no lot is a parcel by itself
    face, lot = shapely.STRtree(layout.lots).query(shapely.point_on_surface(faces), predicate="within")
    owners[face] = lot
    private = ~np.isin(covers, (Cover.ROAD, Cover.WATER))
    parcels = np.full(len(faces), OUTSIDE)
    parcels[private] = np.unique(owners[private], return_inverse=True)[1]
    return parcels


def _join(faces: Geometries, covers: Ints, carriageway: shapely.Geometry) -> tuple[Geometries, Ints]:
    """Gives each sliver to a neighbour, and opens the roads into one another, though not across a kerb."""
    slim = np.flatnonzero(shapely.area(faces) < 3 * shapely.length(faces))
    radii = shapely.length(shapely.maximum_inscribed_circle(faces[slim], 0.2))
    tree, kept = shapely.STRtree(faces.copy()), np.ones(len(faces), bool)
    for sliver in slim[radii < SMALLEST_RADIUS_PX]:
        kept[sliver] = False
        near = tree.query(faces[sliver].buffer(1))
        near = near[kept[near]]
        shared = shapely.length(shapely.intersection(faces[near], faces[sliver]))
        if shared.any():
            faces[near[shared.argmax()]] |= faces[sliver]
    road = kept & (covers == Cover.ROAD)
    driven, others = shapely.contains(carriageway, shapely.point_on_surface(faces)), kept & ~road
    roads = shapely.get_parts([shapely.union_all(faces[road & side]) for side in (driven, ~driven)])
    return np.concatenate([faces[others], roads]), np.append(
        covers[others], [Cover.ROAD] * len(roads)
    ).astype(int)


def _edges(faces: Geometries, covers: Ints) -> tuple[Edge, ...]:
    owner: dict[tuple[tuple[float, ...], tuple[float, ...]], int] = {}
    for outline, face in zip(
        *shapely.get_rings(shapely.orient_polygons(faces), return_index=True), strict=True
    ):
        corners = list(outline.coords)
        owner.update(dict.fromkeys(pairwise(corners), int(face)))
    runs = defaultdict(list)
    for (start, end), face in owner.items():
        other = owner.get((end, start), OUTSIDE)
        if face > other:
            runs[face, other].append((start, end))
    cover = [*map(Cover, covers), Cover.MARGIN]
    return tuple(
        Edge(shapely.get_coordinates(line), sides, (cover[sides[0]], cover[sides[1]]))
        for sides, segments in runs.items()
        for line in shapely.get_parts(shapely.line_merge(shapely.multilinestrings(segments), directed=True))
    )
