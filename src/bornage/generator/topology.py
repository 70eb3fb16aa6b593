"""Turns a layout into the exact truth of a plan: faces that share their edges."""

from collections import defaultdict
from dataclasses import dataclass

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
    stream: bool = False


@dataclass(frozen=True)
class Topology:
    """A topology holds the faces of a plan, with their covers and parcels, and the edges between them."""

    faces: Geometries
    covers: Ints
    edges: tuple[Edge, ...]
    parcels: Ints
    """The parcel of each face, counted across the land, or `OUTSIDE` for roads and water."""
    numbered: Mask
    """The faces in which their parcel's number belongs."""


def build_topology(layout: Layout, vertex_spacing_px: float = 0) -> Topology:
    """Node a layout's cuts into faces and edges. A vertex spacing prepares them for being bent."""
    lines = shapely.get_parts(shapely.union_all(layout.cuts, grid_size=1 / 256))
    if vertex_spacing_px:
        lines = shapely.segmentize(lines, vertex_spacing_px)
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
    return Topology(faces, covers, _edges(faces, covers, layout.streams), parcels, numbered)


def _parcels(faces: Geometries, covers: Ints, layout: Layout) -> Ints:
    owners = len(layout.lots) + np.arange(len(faces))  # a face on no lot is a parcel by itself
    face, lot = shapely.STRtree(layout.lots).query(shapely.point_on_surface(faces), predicate="within")
    owners[face] = lot
    private = ~np.isin(covers, (Cover.ROAD, Cover.WATER))
    parcels = np.full(len(faces), OUTSIDE)
    parcels[private] = np.unique(owners[private], return_inverse=True)[1]
    return parcels


def _join(faces: Geometries, covers: Ints, carriageway: shapely.Geometry) -> tuple[Geometries, Ints]:
    """Give each sliver to a neighbour, and open the roads into one another, though not across a kerb."""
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


def _edges(faces: Geometries, covers: Ints, streams: list[shapely.LineString]) -> tuple[Edge, ...]:
    rings, ring_faces = shapely.get_rings(shapely.orient_polygons(faces), return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    inner = ring[:-1] == ring[1:]
    segments = map(tuple, np.hstack([xy[:-1], xy[1:]])[inner].tolist())
    owner = dict(zip(segments, ring_faces[ring[:-1][inner]].tolist(), strict=True))
    runs = defaultdict(list)
    for segment, face in owner.items():
        other = owner.get(segment[2:] + segment[:2], OUTSIDE)
        if face > other:
            runs[face, other].append(segment)
    if not runs:
        return ()
    pieces = shapely.linestrings(np.concatenate(list(runs.values())).reshape(-1, 2, 2))
    groups = np.repeat(np.arange(len(runs)), [len(run) for run in runs.values()])
    merged = shapely.line_merge(shapely.multilinestrings(pieces, indices=groups), directed=True)
    lines, group = shapely.get_parts(merged, return_index=True)
    paths = np.split(shapely.get_coordinates(lines), np.cumsum(shapely.get_num_coordinates(lines))[:-1])
    middles = shapely.line_interpolate_point(lines, 0.5, normalized=True)
    wet = shapely.dwithin(shapely.MultiLineString(streams), middles, 0.1).tolist()
    cover, sides = [*map(Cover, covers), Cover.MARGIN], list(runs)
    return tuple(
        Edge(path, sides[run], (cover[sides[run][0]], cover[sides[run][1]]), stream)
        for path, run, stream in zip(paths, group, wet, strict=True)
    )
