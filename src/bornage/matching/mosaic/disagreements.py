"""Where sheets differ by more than their accuracy."""

from collections.abc import Iterator

import numpy as np
import shapely

from bornage.arrays import Ints, Mask
from bornage.legend import Cover
from bornage.matching.mosaic import segments as seg
from bornage.matching.mosaic.origin import Origin
from bornage.matching.mosaic.overlap import Overlap
from bornage.matching.mosaic.pieces import Piece
from bornage.vectorization import NOTHING, ReviewItem, SheetGraph


def in_overlap(overlap: Overlap, kin: Ints, owners: Ints) -> Iterator[tuple[Origin, ReviewItem]]:
    """One doubt for each piece that has lost more than a sliver to another face."""
    cells = overlap.cells
    contested = overlap.twice & (kin[overlap.old] != kin[overlap.new])
    wide = np.flatnonzero(contested & ~cells.thin(np.arange(len(owners)), overlap.reaches, contested))
    losers = overlap.old + overlap.new - owners
    wide = wide[[not _lost_at_the_cut(overlap, cell, losers[cell]) for cell in wide.tolist()]]
    for cell in wide[seg.firsts(losers[wide], cells.areas[wide])]:
        winner, loser = (overlap.pieces[index[cell]].origin for index in (owners, losers))
        message = (
            f"{winner.sheet.name} and {loser.sheet.name} differ here by more than their accuracy. "
            f"The boundaries of {winner.sheet.name} were taken."
        )
        yield winner, ReviewItem(cells.middles[cell], "sheets_disagree", message, 0.7, loser.sheet.name)


def _lost_at_the_cut(overlap: Overlap, cell: int, loser: int) -> bool:
    """The loser only lacks a line that runs into its edge, where tracing often drops one."""
    shape, own, segments = overlap.cells.shapes[cell], overlap.pieces[loser].segments, overlap.segments
    lines, bare = seg.as_lines(own), own["ink"] == NOTHING
    if not shapely.dwithin(lines[bare], shape, overlap.reach * seg.ON_LINE).any():
        return False
    rivals = seg.as_lines(
        segments[(overlap.is_new[segments["face"]] != overlap.is_new[loser]) & (segments["ink"] != NOTHING)]
    )
    agreed = shapely.union_all(rivals[shapely.dwithin(rivals, shape, overlap.reach)])
    drawn = shapely.intersection(lines[~bare], shape.buffer(overlap.reach * seg.ON_LINE))
    return bool(shapely.length(shapely.difference(drawn, agreed.buffer(overlap.reach))).sum() < overlap.reach)


def open_seams(graph: SheetGraph, pieces: list[Piece], finished: Mask) -> list[ReviewItem]:
    """One doubt for each pair of faces that only a seam divides. A road may well end in another."""
    bare = (graph.inks == NOTHING) & (graph.sides != NOTHING).all(axis=1) & finished[graph.sides].any(axis=1)
    edges, sides = graph.edges[bare], graph.sides[bare]
    message = "No line is drawn here, but the faces on both sides of the seam do not continue each other."
    doubts = []
    for index in seg.firsts(sides @ (len(pieces), 1), shapely.length(edges)):
        one, other = (pieces[face] for face in sides[index])
        ways = one.cover == other.cover and one.cover in (Cover.ROAD, Cover.WATER)
        on_seam = len({*one.origins, *other.origins}) > 1
        if on_seam and not ways and edges[index].length > one.origin.accuracy + other.origin.accuracy:
            doubts.append(
                ReviewItem(edges[index].interpolate(0.5, normalized=True), "open_seam", message, 0.7)
            )
    return doubts
