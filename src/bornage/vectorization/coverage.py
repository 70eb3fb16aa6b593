"""Closes lines into faces that share their edges exactly."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.vectorization.edges import NOTHING, merged, sides_of, straightened
from bornage.vectorization.noding import noded

NEAR_PX = 0.5
"""An edge that keeps farther from new lines is not moved by their rounding."""


@dataclass(frozen=True)
class Coverage:
    """Each edge runs from junction to junction, and `sides` holds the two faces beside it."""

    faces: Geometries
    edges: Geometries
    sides: Ints

    def only(self, kept: Mask) -> "Coverage":
        """Some of the faces, in their order, with their edges joined across junctions that are gone."""
        own = np.append(kept, False)[self.sides].any(axis=1)
        return Coverage(self.faces[kept], *merged(self.edges[own], _renumbered(self.sides[own], kept)))

    @property
    def rim_px(self) -> Floats:
        """The length along which each face lies on the edge of the coverage."""
        return self.contact_px(np.append(np.zeros(len(self.faces), bool), True))

    def contact_px(self, others: Mask) -> Floats:
        """The length along which each face touches `others`, whose last entry stands for `NOTHING`."""
        lengths = others[self.sides[:, ::-1]] * shapely.length(self.edges)[:, None]
        return np.bincount(self.sides.ravel() + 1, lengths.ravel(), len(self.faces) + 1)[1:].astype(float)


FalseEdges: TypeAlias = Callable[[Coverage], list[int]]


def enclose(
    lines: Sequence[shapely.Geometry] | Geometries, outline: shapely.Geometry, false_edges: FalseEdges
) -> Coverage:
    """The faces into which lines divide an outline, once `false_edges` finds none to remove."""
    edges = noded([*lines, outline.boundary])
    faces = _faces(edges, outline)
    return _cleaned(Coverage(faces, edges, sides_of(edges, faces)), outline, false_edges)


def divide(
    coverage: Coverage, lines: Sequence[shapely.Geometry], outline: shapely.Geometry, false_edges: FalseEdges
) -> Coverage:
    """`enclose` with more lines. Only the faces that they touch are made anew."""
    tree, crossed = shapely.STRtree(lines), np.zeros(len(coverage.edges), bool)
    crossed[tree.query(coverage.edges, "dwithin", NEAR_PX)[0]] = True
    touched = tree.query(coverage.faces, "intersects")[0]
    new = noded([*coverage.edges[crossed], *lines])
    return _cleaned(_redrawn(coverage, crossed, new, touched, outline), outline, false_edges)


def pieces(neighbours: Ints, among: Mask) -> Ints:
    """Numbers the groups that pairs of neighbours link. What is not `among` them gets `NOTHING`."""
    pairs = neighbours[np.append(among, False)[neighbours].all(axis=1)]
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(among), len(among)))
    return np.where(among, connected_components(links, directed=False)[1], NOTHING)


def _cleaned(coverage: Coverage, outline: shapely.Geometry, false_edges: FalseEdges) -> Coverage:
    while True:
        dividing = coverage.sides[:, 0] != coverage.sides[:, 1]
        coverage = Coverage(coverage.faces, coverage.edges[dividing], coverage.sides[dividing])
        false = np.isin(np.arange(len(coverage.edges)), false_edges(coverage))
        if not false.any():
            break
        coverage = _redrawn(coverage, false, np.empty(0, object), np.empty(0, int), outline)
        coverage = Coverage(coverage.faces, *merged(coverage.edges, coverage.sides))
    edges, sides = merged(coverage.edges, coverage.sides)
    edges, faces = straightened(edges, sides, coverage.faces)
    return Coverage(faces, edges, sides)


def _redrawn(
    coverage: Coverage, gone: Mask, new: Geometries, touched: Ints, outline: shapely.Geometry
) -> Coverage:
    """Without some edges, and with `new` ones in their place or in the `touched` faces."""
    kept = ~np.isin(np.arange(len(coverage.faces)), np.append(coverage.sides[gone], touched))
    edges = np.append(coverage.edges[~gone], new)
    sides = np.vstack([_renumbered(coverage.sides[~gone], kept), np.full((len(new), 2), NOTHING)])
    open_sides = np.vstack([np.append(~kept, False)[coverage.sides[~gone]], np.ones((len(new), 2), bool)])
    around = open_sides.any(axis=1)
    faces = _faces(edges[around], outline)
    found = sides_of(edges[around], faces)
    # Those edges also go round islands of faces that are kept.
    real = ~np.isin(np.arange(len(faces)), found[~open_sides[around]])
    found = _renumbered(found, real)
    sides[around] = np.where(found == NOTHING, sides[around], found + kept.sum())
    return Coverage(np.append(coverage.faces[kept], faces[real]), edges, sides)


def _renumbered(sides: Ints, kept: Mask) -> Ints:
    renumbered: Ints = np.append(np.where(kept, kept.cumsum() - 1, NOTHING), NOTHING)[sides]
    return renumbered


def _faces(edges: Geometries, outline: shapely.Geometry) -> Geometries:
    shapely.prepare(outline)
    faces: Geometries = shapely.get_parts(shapely.polygonize(edges))
    inside: Mask = shapely.contains(outline, shapely.point_on_surface(faces))
    return faces[inside]
