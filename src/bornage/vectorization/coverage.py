"""Nodes lines, and closes them into a polygonal coverage: faces that share their edges exactly."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from bornage.arrays import Floats, Geometries, Ints, Mask, Places
from bornage.vectorization.polylines import as_lines, as_places, as_xy, chained, spans, vertices_of

PRECISION_PX = 1 / 128
CLEAR_PX = 4 * PRECISION_PX
"""No rounding brings segments together that keep this far apart."""


def rounded(xy: Floats) -> Floats:
    """Returns coordinates on the grid that noding uses."""
    return np.asarray(np.floor(xy.astype(float) / PRECISION_PX + 0.5) * PRECISION_PX)


def noded(shapes: Sequence[shapely.Geometry]) -> Geometries:
    """Returns the lines cut where they meet. Those that meet only end to end are spared the slow overlay."""
    lines = shapely.get_parts(np.array(shapes, object))
    corners, firsts, lasts = vertices_of(lines := lines[~shapely.is_empty(lines)])
    corners = rounded(corners.view(float)).view(complex)
    tangled = np.isin(np.arange(len(lines)), _tangled(corners, firsts, lasts))
    cut = shapely.get_parts(shapely.union_all(lines[tangled], grid_size=PRECISION_PX))
    return np.append(as_lines(corners, firsts)[~tangled], cut[~shapely.is_empty(cut)])


def _tangled(corners: Places, firsts: Ints, lasts: Ints) -> Ints:
    """The lines that may cross or touch any, but end to end."""
    starts, _ = spans(firsts, lasts - firsts)
    line = np.repeat(np.arange(len(firsts)), lasts - firsts)
    ends = as_xy(corners[starts]), as_xy(corners[starts + 1])
    boxes = shapely.linestrings(
        np.stack([np.minimum(*ends) - CLEAR_PX, np.maximum(*ends) + CLEAR_PX], axis=1)
    )
    pairs = shapely.STRtree(boxes).query(boxes)
    pairs = pairs.compress(pairs[0] < pairs[1], axis=1)
    one, other = starts[pairs]
    # Where two segments share a corner, they are turned to start there.
    one = one + ((corners[one + 1] == corners[other]) | (corners[one + 1] == corners[other + 1]))
    other = other + (corners[other + 1] == corners[one])
    (a, c), (b, d) = corners[[one, other]], corners[2 * starts[pairs] + 1 - [one, other]]
    is_end = np.isin(np.arange(len(corners)), np.append(firsts, lasts))
    linked = (a == c) & ((one == other) | (is_end[one] & is_end[other]))
    turns = (b - a) * (d - c).conj()
    parting = (turns.real < 0) | (np.abs(turns.imag) > CLEAR_PX * np.maximum(np.abs(b - a), np.abs(d - c)))
    clear = (linked & parting) | _on_one_side(a, b, c, d) | _on_one_side(c, d, a, b)
    return np.append(line[pairs[:, ~clear]], line[corners[starts] == corners[starts + 1]])


def _on_one_side(a: Places, b: Places, c: Places, d: Places) -> Mask:
    """Whether `c` and `d` are, and clear of the line through `a` and `b`."""
    back = np.sign(b - a).conj()
    one, other = ((c - a) * back).imag, ((d - a) * back).imag
    return (np.minimum(one, other) > CLEAR_PX) | (np.maximum(one, other) < -CLEAR_PX)


NOTHING = -1
"""In place of a face, beyond the edge of a coverage."""
COLLINEAR_PX = 0.4
"""A vertex this near to the line between its neighbours is left over from a junction that is gone."""


def sides_of(edges: Geometries, faces: Geometries) -> Ints:
    """Returns the faces on the left and right of each edge, by finding its first segment in their rings."""
    rings, face_of_ring = shapely.get_rings(shapely.orient_polygons(faces), return_index=True)
    corners, firsts, lasts = vertices_of(rings)
    starts, _ = spans(firsts, lasts - firsts)
    marks = _marks(corners[starts], corners[starts + 1])
    order = np.argsort(marks)
    marks = np.append(marks[order], np.inf)
    owners = np.append(np.repeat(face_of_ring, lasts - firsts)[order], NOTHING)
    corners, firsts, _ = vertices_of(edges)
    ends = corners[firsts[:, None] + (0, 1)]
    sought = _marks(ends, ends[:, ::-1])
    found = np.searchsorted(marks, sought)
    return np.where(marks[found] == sought, owners[found], NOTHING)


def merged(edges: Geometries, sides: Ints) -> tuple[Geometries, Ints]:
    """Returns the edges joined wherever just two meet, and the sides of those."""
    corners, firsts, lasts = vertices_of(edges)
    ends = corners[np.column_stack([firsts, lasts]).ravel()]
    _, nodes, arms = np.unique(ends, return_inverse=True, return_counts=True)
    entries, starts = chained(nodes.reshape(-1, 2), arms == 2)
    alone = starts & np.roll(starts, -1)
    whole, (edge, backwards), starts = entries[alone] // 2, np.divmod(entries[~alone], 2), starts[~alone]
    counts = (lasts - firsts)[edge] + starts
    along, offsets = spans(1 - starts, counts)
    each = np.repeat(edge, counts)
    index = np.where(np.repeat(backwards, counts), lasts[each] - along, firsts[each] + along)
    joined_sides = sides[edge[starts, None], backwards[starts, None] ^ (0, 1)]
    return np.append(edges[whole], as_lines(corners[index], offsets[starts])), np.vstack(
        [sides[whole], joined_sides]
    )


def straightened(edges: Geometries, sides: Ints, faces: Geometries) -> tuple[Geometries, Geometries]:
    """Returns the edges and faces without their all but collinear vertices, unless a face would fold."""
    counts = shapely.get_num_coordinates(edges)
    bent = np.flatnonzero(counts > 2)
    plain = shapely.simplify(edges[bent], COLLINEAR_PX, preserve_topology=False)
    bent = bent[shapely.get_num_coordinates(plain) < counts[bent]]
    straight = shapely.simplify(edges[bent], COLLINEAR_PX)
    beside = np.setdiff1d(sides[bent], [NOTHING])
    while True:
        dropped = np.setdiff1d(vertices_of(edges[bent])[0], vertices_of(straight)[0])
        changed = _without(faces[beside], dropped)
        folded = np.isin(sides[bent], beside[~shapely.is_valid(changed)]).any(axis=1)
        if not folded.any():
            break
        bent, straight = bent[~folded], straight[~folded]
    edges, faces = edges.copy(), faces.copy()
    edges[bent], faces[beside] = straight, changed
    return edges, faces


def _without(faces: Geometries, vertices: Places) -> Geometries:
    """A ring that loses too many of them comes back flat, and so invalid."""
    rings, face_of_ring = shapely.get_rings(faces, return_index=True)
    xy, ring = shapely.get_coordinates(rings, return_index=True)
    kept = ~np.isin(corners := as_places(xy), vertices)
    copies = kept * np.where(np.bincount(ring, kept, len(rings)) < 3, 3, 1)[ring]
    rings = shapely.linearrings(as_xy(np.repeat(corners, copies)), indices=np.repeat(ring, copies))
    changed: Geometries = shapely.polygons(rings, indices=face_of_ring)
    return changed


def _marks(starts: Places, ends: Places) -> Places:
    """A point a quarter of the way along each segment. No other segment has it, nor the way back."""
    return starts + (ends - starts) / 4


SLIVER_WIDTH_PX = 2.5
"""A face thinner on average lies within the ink of one line."""
SPECK_AREA_PX = 30.0
"""A smaller face is the inside of a symbol or of a letter."""
NEAR_PX = 0.5
"""An edge that keeps farther from new lines is not moved by their rounding."""


@dataclass(frozen=True)
class Coverage:
    """Faces and their edges. Each edge runs from junction to junction, between the two faces of `sides`."""

    faces: Geometries
    edges: Geometries
    sides: Ints

    def only(self, kept: Mask) -> "Coverage":
        """Returns some of the faces, in order, with their edges joined across junctions that are gone."""
        own = np.append(kept, False)[self.sides].any(axis=1)
        return Coverage(self.faces[kept], *merged(self.edges[own], _renumbered(self.sides[own], kept)))

    @property
    def rim_px(self) -> Floats:
        """The length along which each face lies on the edge of the coverage."""
        return self.contact_px(np.append(np.zeros(len(self.faces), bool), True))

    def contact_px(self, others: Mask) -> Floats:
        """Returns the length along which each face touches `others`, whose last entry is for `NOTHING`."""
        lengths = others[self.sides[:, ::-1]] * shapely.length(self.edges)[:, None]
        return np.bincount(self.sides.ravel() + 1, lengths.ravel(), len(self.faces) + 1)[1:].astype(float)


def polygonized(lines: Sequence[shapely.Geometry] | Geometries, outline: shapely.Geometry) -> Coverage:
    """Returns the faces into which lines divide an outline, with every edge as noding leaves it."""
    edges = noded([*lines, outline.boundary])
    faces = _faces(edges, outline)
    return Coverage(faces, edges, sides_of(edges, faces))


def enclose(lines: Sequence[shapely.Geometry] | Geometries, outline: shapely.Geometry) -> Coverage:
    """Returns the faces into which lines divide an outline, with no slivers and no loose edges."""
    return _cleaned(polygonized(lines, outline), outline)


def divide(coverage: Coverage, lines: Sequence[shapely.Geometry], outline: shapely.Geometry) -> Coverage:
    """Returns the coverage with more lines in it. Only the faces that they touch are made anew."""
    tree, crossed = shapely.STRtree(lines), np.zeros(len(coverage.edges), bool)
    crossed[tree.query(coverage.edges, "dwithin", NEAR_PX)[0]] = True
    touched = tree.query(coverage.faces, "intersects")[0]
    new = noded([*coverage.edges[crossed], *lines])
    return _cleaned(_redrawn(coverage, crossed, new, touched, outline), outline)


def pieces(neighbours: Ints, among: Mask) -> Ints:
    """Numbers the groups that pairs of neighbours link. What is not `among` them gets `NOTHING`."""
    pairs = neighbours[np.append(among, False)[neighbours].all(axis=1)]
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(among), len(among)))
    return np.where(among, connected_components(links, directed=False)[1], NOTHING)


def _cleaned(coverage: Coverage, outline: shapely.Geometry) -> Coverage:
    while True:
        dividing = coverage.sides[:, 0] != coverage.sides[:, 1]
        coverage = Coverage(coverage.faces, coverage.edges[dividing], coverage.sides[dividing])
        false = np.isin(np.arange(len(coverage.edges)), _sliver_edges(coverage))
        if not false.any():
            break
        coverage = _redrawn(coverage, false, np.empty(0, object), np.empty(0, int), outline)
        coverage = Coverage(coverage.faces, *merged(coverage.edges, coverage.sides))
    edges, sides = merged(coverage.edges, coverage.sides)
    edges, faces = straightened(edges, sides, coverage.faces)
    return Coverage(faces, edges, sides)


def _sliver_edges(coverage: Coverage) -> list[int]:
    """Returns the longest inner edge of each face that is too small or too thin to have been drawn."""
    area, perimeter = shapely.area(coverage.faces), shapely.length(coverage.faces)
    sliver = np.append((area < SPECK_AREA_PX) | (2 * area < SLIVER_WIDTH_PX * perimeter), False)
    edges = np.flatnonzero(sliver[coverage.sides].any(axis=1) & (coverage.sides != NOTHING).all(axis=1))
    opened, changed = [], set[int]()
    for edge in edges[np.argsort(-shapely.length(coverage.edges[edges]), kind="stable")].tolist():
        slivers = {face for face in coverage.sides[edge].tolist() if sliver[face]}
        if not slivers & changed:  # else two real faces could flow together through one sliver
            opened.append(edge)
            changed |= slivers
    return opened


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
