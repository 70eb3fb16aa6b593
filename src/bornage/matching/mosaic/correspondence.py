"""Decides which pieces on the two sides of a seam are one face, and which of them counts."""

from collections import defaultdict
from itertools import product, starmap

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from bornage.arrays import Floats, Ints, Mask
from bornage.matching.mosaic import segments as seg
from bornage.matching.mosaic.origin import Origin
from bornage.matching.mosaic.overlap import Overlap
from bornage.matching.mosaic.pieces import Shown
from bornage.vectorization import NOTHING

SAME_SHARE = 0.5
"""Twins share more than this of what each has in the overlap."""
INSIDE_SHARE = 0.75
"""A piece that holds this much of a whole face of the other sheet, other than its twin, has lost a line."""
LIKE_AREAS = 0.6
"""Twins that are too narrow to overlap much are at least this alike in area."""
EDGE_REACHES = 4
"""Tracing is unsure within this many times the accuracy of two sheets from the edge of a scan."""


class Correspondence:
    """A correspondence groups the pieces on both sides of a seam into faces."""

    def __init__(self, overlap: Overlap) -> None:
        self._overlap, count = overlap, len(overlap.pieces)
        self._groups = DisjointSet(range(count))
        self._linked = np.zeros(count, bool)
        self._divided_from: dict[int, set[int]] = defaultdict(set)
        inked = (overlap.across != NOTHING) & (overlap.segments["ink"] != NOTHING)
        for one, other in np.column_stack([overlap.segments["face"], overlap.across])[inked].tolist():
            self._divided_from[one].add(other)
        self.refused: list[tuple[int, int]] = []
        """Pairs that seem to be one face, but one of which is linked to a neighbour of the other."""
        self._shown = np.array([piece.shown for piece in overlap.pieces], int)
        self.outranked = np.zeros(count, bool)
        """For each piece, whether another sheet shows its face better."""
        twins = [pair for pair in self._overlapping_twins() if self._link(*pair)]
        twins += [
            pair for pair in self._like_twins() if not self._linked[list(pair)].any() and self._link(*pair)
        ]
        self._demote_leaks()
        for one, other in twins:
            self.outranked[max(one, other, key=lambda each: not self.beats(each, one + other - each))] = True

    @property
    def groups(self) -> Ints:
        """The index, for each piece, of the one that stands for all pieces of its face."""
        return np.array([self._groups[index] for index in range(len(self.outranked))])

    def beats(self, one: int, other: int, at: shapely.Point | None = None) -> bool:
        """Return whether one piece counts for more than another.

        The finer scale wins, then the sheet that shows more, then the one whose edge is not near. Between
        two faces that are cut, that is judged `at` the place. In the end the first name wins.
        """
        first, second = (self._overlap.pieces[index].origin for index in (one, other))
        if first.finer_than(second) or second.finer_than(first):
            return first.finer_than(second)
        cut = max(self._shown[[one, other]]) <= Shown.PART
        if at and cut and not self._groups.connected(one, other):
            depths = self._depth(first, at), self._depth(second, at)
            if min(depths) < max(depths) == 1:
                return depths[0] == 1
        if self.outranked[one] != self.outranked[other]:
            return bool(self.outranked[other])
        if self._shown[one] != self._shown[other] and not self.outranked[one]:
            return bool(self._shown[one] > self._shown[other])
        shapes = self._overlap.shapes
        depths = (0, 0) if cut else (self._depth(first, shapes[one]), self._depth(second, shapes[other]))
        return (-depths[0], first.sheet.name) < (-depths[1], second.sheet.name)

    def _depth(self, origin: Origin, shape: shapely.Geometry) -> float:
        """From 0 at the edge of the picture to 1 well inside it."""
        return min(float(origin.edge.distance(shape)) / (self._overlap.reach * EDGE_REACHES), 1)

    def link_across(self, owners: Ints) -> None:
        """Link pieces that touch where neither sheet shows a line, the longest contacts first."""
        overlap, (left, right) = self._overlap, self._overlap.cells.sides(owners)
        meeting = (left != NOTHING) & (right != NOTHING) & ~overlap.is_new[left] & overlap.is_new[right]
        contacts, left, right = overlap.cells.segments[meeting], left[meeting], right[meeting]
        reach, back = overlap.reach, seg.turned(contacts)
        contacts["face"], back["face"] = left, right
        drawn = self._drawn(contacts, right) | self._drawn(back, left)
        pairs, pair = np.unique(np.column_stack([left, right]), axis=0, return_inverse=True)
        bare, lined = (
            np.bincount(pair, seg.lengths(contacts) * mask, len(pairs)) for mask in (~drawn, drawn)
        )
        for index in np.argsort(-bare, kind="stable")[: np.count_nonzero(bare)]:
            one, other = (overlap.pieces[each] for each in pairs[index])
            first, second = one.numbered_by, other.numbered_by
            if first and second and first.commune != second.commune:
                continue
            is_fragment = (overlap.fragments & ~self._linked)[pairs[index]].any()
            narrow = (
                one.cover == other.cover
                and not self._linked[pairs[index]].any()
                and bare[index] > lined[index]
            )
            if is_fragment or narrow or bare[index] > max(reach, min(lined[index], 3 * reach)):
                self._link(*pairs[index].tolist())

    def _drawn(self, contacts: seg.Segments, across: Ints) -> Mask:
        """Whether a piece has a line beside each contact, other than one that bounds the piece across too."""
        segments, reach = self._overlap.segments, self._overlap.reach
        source = seg.drawn_beside(contacts, segments, reach)
        drawn: Mask = source != NOTHING
        middles, lines = seg.middles(contacts[drawn]), segments[source[drawn]]
        feet = seg.feet(middles, lines)
        lines = seg.centred(lines, feet)
        lines["face"] = across[drawn]
        on_line = np.abs(feet - middles) < reach * seg.ON_LINE
        drawn[drawn] = on_line | (seg.drawn_beside(lines, segments, reach) == NOTHING)
        return drawn

    def _link(self, one: int, other: int) -> bool:
        if not self._groups.connected(one, other):
            if any(starmap(self._differ, product(self._groups.subset(one), self._groups.subset(other)))):
                self.refused.append((one, other))
                return False
            self._groups.merge(one, other)
        self._linked[[one, other]] = True
        return True

    def _differ(self, one: int, other: int) -> bool:
        """One side of the seam shows them as two faces, by a line between them or by their numbers."""
        numbers = {self._overlap.pieces[index].number for index in (one, other)} - {None}
        same_side = self._overlap.is_new[one] == self._overlap.is_new[other]
        return other in self._divided_from[one] or bool(same_side and len(numbers) > 1)

    def _common(self) -> tuple[Ints, Ints, Floats]:
        """The pairs of an old and a new piece that overlap, the pair of each such cell, and their areas."""
        overlap = self._overlap
        both = np.column_stack([overlap.old, overlap.new])[overlap.twice]
        pairs, pair = np.unique(both, axis=0, return_inverse=True)
        return pairs, pair, np.bincount(pair, overlap.cells.areas[overlap.twice]).astype(float)

    def _overlapping_twins(self) -> list[tuple[int, int]]:
        overlap, (pairs, pair, common) = self._overlap, self._common()
        covered = np.bincount(pairs.ravel(), common.repeat(2), len(overlap.pieces))
        mostly = common[:, None] > SAME_SHARE * covered[pairs]
        likely: Mask = mostly.all(axis=1) | (mostly & (self._shown[pairs] == Shown.PART)).any(axis=1)
        alike = common > SAME_SHARE * shapely.area(overlap.shapes)[pairs].max(axis=1, initial=0)
        regions = np.full(len(overlap.old), NOTHING)
        regions[overlap.twice] = np.where((likely & ~alike)[pair], pair, NOTHING)
        likely[regions[overlap.cells.thin(regions, overlap.reaches, regions != NOTHING)]] = False
        return [(one, other) for one, other in pairs[likely][np.argsort(-common[likely])].tolist()]

    def _like_twins(self) -> list[tuple[int, int]]:
        shapes, reach = self._overlap.shapes, self._overlap.reach
        old, new = (np.flatnonzero(~self._linked & (self._overlap.is_new == side)) for side in (False, True))
        found = shapely.STRtree(shapes[new]).query(shapes[old], "dwithin", reach)
        pairs = np.column_stack([old[found[0]], new[found[1]]])
        areas, bounds = shapely.area(shapes)[pairs], shapely.bounds(shapes)[pairs]
        near = (np.abs(bounds[:, 0] - bounds[:, 1]) <= reach).all(axis=1)
        pairs = pairs[near & (areas.min(axis=1) > LIKE_AREAS * areas.max(axis=1))]
        apart = shapely.hausdorff_distance(*shapes[pairs.T])
        return [(one, other) for one, other in pairs[np.argsort(apart)][np.sort(apart) <= reach].tolist()]

    def _demote_leaks(self) -> None:
        pairs, _, common = self._common()
        areas, whole = shapely.area(self._overlap.shapes), (self._shown > 0) & ~self._linked
        for inner, outer in (pairs.T, pairs.T[::-1]):
            held = whole[inner] & (common > INSIDE_SHARE * areas[inner]) & (common > self._overlap.reach**2)
            self._shown[outer[held]] = -1
