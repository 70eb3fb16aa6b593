"""The cells into which the lines of several sheets divide the plane."""

from dataclasses import dataclass

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.matching.mosaic import segments as seg
from bornage.vectorization import NOTHING
from bornage.vectorization.coverage import pieces


@dataclass(frozen=True)
class Cells:
    """Cells are the polygons of an overlay of lines, with their sides and neighbours."""

    shapes: Geometries
    areas: Floats
    middles: Geometries
    segments: seg.Segments
    across: Ints
    """For each segment, the cell on its right."""

    @classmethod
    def between(cls, lines: Geometries, grid: float) -> "Cells":
        """Return the cells between some lines, with their corners on a grid."""
        shapes = shapely.get_parts(shapely.polygonize([shapely.union_all(lines, grid_size=grid)]))
        segments = seg.around(shapes)
        across = seg.faces_at(seg.find(seg.turned(segments), segments), segments)
        return cls(shapes, shapely.area(shapes), shapely.point_on_surface(shapes), segments, across)

    def sides(self, labels: Ints) -> tuple[Ints, Ints]:
        """Return the labels of the cells on the left and on the right of each segment."""
        return labels[self.segments["face"]], np.append(labels, NOTHING)[self.across]

    def regions(self, labels: Ints) -> Ints:
        """Return a number, from 0, for each connected set of cells that have one label."""
        left, right = self.sides(labels)
        found = pieces(
            np.column_stack([self.segments["face"], self.across])[left == right], labels != NOTHING
        )
        return np.unique(np.append(found, NOTHING), return_inverse=True)[1][:-1] - 1

    def thin(self, regions: Ints, widths: Floats | float, among: Mask) -> Mask:
        """Return for each cell whether it is `among` some and no disc of its width fits into its region."""
        widths, (left, right) = np.broadcast_to(widths, len(regions)), self.sides(regions)
        count = regions.max(initial=0) + 2
        areas = np.bincount(regions + 1, self.areas, count)[regions + 1]
        perimeters = np.bincount(left + 1, seg.lengths(self.segments) * (left != right), count)[regions + 1]
        thin: Mask = among & (regions != NOTHING) & (areas <= widths * perimeters / 2)
        for region in np.unique(regions[thin & (areas > np.pi * widths**2 / 4)]):
            own = regions == region
            shape = shapely.union_all(self.shapes[own]) if own.sum() > 1 else self.shapes[own][0]
            thin[own] &= shape.buffer(-widths[own].max() / 2, quad_segs=2).is_empty
        return thin

    def longest_contact(self, wanted: Mask, offered: Mask) -> Ints:
        """Return for each wanted cell the offered one that it touches most, or `NOTHING`."""
        touching = wanted[self.segments["face"]] & np.append(offered, False)[self.across]
        keys, pair = np.unique(
            self.segments["face"][touching] * len(wanted) + self.across[touching], return_inverse=True
        )
        cell, other = np.divmod(keys, len(wanted))
        best = seg.firsts(cell, np.bincount(pair, seg.lengths(self.segments[touching])).astype(float))
        found = np.full(len(wanted), NOTHING)
        found[cell[best]] = other[best]
        return found

    def spread(self, labels: Ints, into: Mask) -> Ints:
        """Give some cells the label of the neighbour that they touch most. With none, they keep theirs."""
        labels, into = labels.copy(), into.copy()
        while (
            reached := (found := self.longest_contact(into, ~into & (labels != NOTHING))) != NOTHING
        ).any():
            labels[reached] = labels[found[reached]]
            into &= ~reached
        return labels


def holders(points: Geometries, shapes: Geometries) -> Ints:
    """Return for each point one of the shapes that hold it, or `NOTHING`."""
    found = np.full(len(points), NOTHING)
    shape, point = shapely.STRtree(points).query(shapes, "intersects")
    found[point] = shape
    return found
