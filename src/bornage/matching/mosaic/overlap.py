"""Lays the pieces along a seam over each other."""

from dataclasses import dataclass

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.matching.mosaic import segments as seg
from bornage.matching.mosaic.cells import Cells, holders
from bornage.matching.mosaic.pieces import Piece, segments_of, shapes_of
from bornage.vectorization import NOTHING
from bornage.vectorization.polylines import as_xy

FRAGMENT_CUT = 0.15
"""A wall that a seam cuts across is narrow too, but less than this of its outline is the cut."""


@dataclass(frozen=True)
class Overlap:
    """An overlap is the overlay of the pieces on the two sides of a seam."""

    pieces: list[Piece]
    """Those that were joined before, and then those of the new sheet."""
    shapes: Geometries
    segments: seg.Segments
    across: Ints
    """For each segment, the piece on its right."""
    is_new: Mask
    cells: Cells
    old: Ints
    new: Ints
    """The old piece and the new one that cover each cell, or `NOTHING`."""
    reaches: Floats
    """For each cell, how far the sheets around it may differ."""
    cracks: Mask
    """The cells that no piece covers, and that are narrow enough to be a flaw of the georeference."""
    fragments: Mask
    """The pieces that a cut has left too narrow to be placed."""

    @classmethod
    def of(cls, old: list[Piece], new: list[Piece], grid: float) -> "Overlap":
        """Return the overlay of joined pieces with those of one more sheet."""
        pieces = old + new
        shapes, segments, is_new = shapes_of(pieces), segments_of(pieces), np.arange(len(pieces)) >= len(old)
        own = [segments[~is_new[segments["face"]]], segments[is_new[segments["face"]]]]
        across = np.concatenate([seg.faces_at(seg.find(seg.turned(each), each), each) for each in own])
        old_reaches = np.array([piece.origin.accuracy for piece in old]) + new[0].origin.accuracy
        rim = segments[(across == NOTHING) & ~segments["delivered"]]
        ties = _crack_links(rim, shapes, is_new, old_reaches)
        lines = seg.as_lines(segments[segments["face"] > across])
        cells = Cells.between(np.append(shapely.line_merge(shapely.multilinestrings(lines)), ties), grid)

        in_old, in_new = holders(cells.middles, shapes[~is_new]), holders(cells.middles, shapes[is_new])
        nearest, outside = in_old.copy(), in_old == NOTHING
        nearest[outside] = shapely.STRtree(shapes[~is_new]).nearest(cells.middles[outside])
        reaches, cracks = old_reaches[nearest], outside & (in_new == NOTHING)
        for side in (shapes[~is_new], shapes[is_new]):
            bare = np.flatnonzero(cracks)
            cracks[bare] = np.isin(
                bare, bare[shapely.STRtree(side).query(cells.middles[bare], "dwithin", reaches[bare])[0]]
            )
        cracks = cells.thin(np.arange(len(cracks)), reaches, cracks)
        in_new = np.where(in_new == NOTHING, NOTHING, in_new + len(old))
        fragments = _fragments(shapes, segments, old_reaches.max())
        return cls(
            pieces, shapes, segments, across, is_new, cells, in_old, in_new, reaches, cracks, fragments
        )

    @property
    def reach(self) -> float:
        """The most by which the sheets of this seam may differ."""
        return float(self.reaches.max())

    @property
    def twice(self) -> Mask:
        """The cells that both sides cover."""
        return np.asarray((self.old != NOTHING) & (self.new != NOTHING))


def _fragments(shapes: Geometries, segments: seg.Segments, reach: float) -> Mask:
    bare = np.bincount(segments["face"], seg.lengths(segments) * (segments["ink"] == NOTHING))
    fragments: Mask = bare > FRAGMENT_CUT * shapely.length(shapes)
    fragments[fragments] = shapely.is_empty(shapely.buffer(shapes[fragments], -reach / 2, quad_segs=2))
    return fragments


def _crack_links(rim: seg.Segments, shapes: Geometries, is_new: Mask, old_reaches: Floats) -> Geometries:
    """Short lines from the corners of each side's rim to the other's, which close a crack into cells."""
    ties = []
    for side in (False, True):
        own, other = rim[is_new[rim["face"]] == side], rim[is_new[rim["face"]] != side]
        corners, lines = shapely.points(as_xy(own["a"])), seg.as_lines(other)
        free = np.flatnonzero(holders(corners, shapes[is_new != side]) == NOTHING)
        corner, line = shapely.STRtree(lines).query(corners[free], "dwithin", old_reaches.max())
        found = shapely.shortest_line(corners[free[corner]], lines[line])
        reaches = old_reaches[other["face"][line] if side else own["face"][free[corner]]]
        best = seg.firsts(corner, -shapely.length(found))
        ties.append(found[best][shapely.length(found[best]) <= reaches[best]])
    return np.concatenate(ties)
