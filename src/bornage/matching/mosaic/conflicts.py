"""Settles and reports where sheets differ by more than their accuracy, in their lines or their labels."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely

from bornage.arrays import Ints, Mask
from bornage.legend import Cover
from bornage.matching.mosaic import segments as seg
from bornage.matching.mosaic.origin import Origin
from bornage.matching.mosaic.overlap import Overlap
from bornage.matching.mosaic.pieces import Piece, PieceLabel
from bornage.matching.numbers.review import SURE_READING
from bornage.vectorization import NOTHING, ReviewItem, SheetGraph


def in_overlap(overlap: Overlap, face_groups: Ints, owners: Ints) -> Iterator[tuple[Origin, ReviewItem]]:
    """Yield a review item for each piece that has lost more than a sliver to another face."""
    cells = overlap.cells
    contested = overlap.twice & (face_groups[overlap.old] != face_groups[overlap.new])
    wide = np.flatnonzero(contested & ~cells.thin(np.arange(len(owners)), overlap.reaches, contested))
    losers = overlap.old + overlap.new - owners
    wide = wide[[not _lacks_line_at_edge(overlap, cell, losers[cell]) for cell in wide.tolist()]]
    for cell in wide[seg.firsts(losers[wide], cells.areas[wide])]:
        winner, loser = (overlap.pieces[index[cell]].origin for index in (owners, losers))
        message = (
            f"{winner.sheet.name} and {loser.sheet.name} differ here by more than their accuracy. "
            f"The boundaries of {winner.sheet.name} were taken."
        )
        yield winner, ReviewItem(cells.middles[cell], "sheets_disagree", message, 0.7, loser.sheet.name)


def _lacks_line_at_edge(overlap: Overlap, cell: int, loser: int) -> bool:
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
    """Return an item for each pair of faces that only a seam divides. A road may well end in another."""
    bare = (graph.inks == NOTHING) & (graph.sides != NOTHING).all(axis=1) & finished[graph.sides].any(axis=1)
    edges, sides = graph.edges[bare], graph.sides[bare]
    message = "No line is drawn here, but the faces on both sides of the seam do not continue each other."
    items = []
    for index in seg.firsts(sides @ (len(pieces), 1), shapely.length(edges)):
        one, other = (pieces[face] for face in sides[index])
        ways = one.cover == other.cover and one.cover in (Cover.ROAD, Cover.WATER)
        on_seam = len({*one.origins, *other.origins}) > 1
        if on_seam and not ways and edges[index].length > one.origin.accuracy + other.origin.accuracy:
            items.append(
                ReviewItem(edges[index].interpolate(0.5, normalized=True), "open_seam", message, 0.7)
            )
    return items


SAME_PLACE_HEIGHTS = 0.5
"""Two sheets put the centre of one label this far apart at most, beyond their accuracy."""


def distinct_labels(
    placed: list[tuple[int, PieceLabel]],
) -> tuple[list[tuple[int, PieceLabel]], list[tuple[Origin, ReviewItem]]]:
    """Return the labels that stay with their faces, the most trusted first, and their conflicts."""
    placed = sorted(placed, key=lambda each: _label_rank(each[1]))
    places = np.array([label.choice.label.place for _, label in placed], object)
    reaches = [
        2 * label.origin.accuracy + SAME_PLACE_HEIGHTS * label.choice.label.height_px * label.origin.pixel
        for _, label in placed
    ]
    near = defaultdict(list)
    for one, other in shapely.STRtree(places).query(places, "dwithin", reaches).T.tolist():
        near[one].append(other)
    kept: dict[int, tuple[int, PieceLabel]] = {}
    in_face: dict[int, list[PieceLabel]] = defaultdict(list)
    items = []
    for index, (face, label) in enumerate(placed):
        copies = [
            kept[each][1] for each in near[index] if each in kept and kept[each][1].origin != label.origin
        ]
        rivals = [
            each for each in in_face[face] if each.origin != label.origin and each.series == label.series
        ]
        if any(each.choice.numeral == label.choice.numeral for each in copies + rivals):
            continue
        if label.series and label.firm and (winner := next(iter(copies + rivals), None)):
            items.append((label.origin, _conflict(winner, label)))
            if copies or winner.origin.commune != label.origin.commune:
                continue
            score = min(label.choice.score, winner.choice.score) / 2
            label = replace(label, choice=replace(label.choice, score=score))
        elif copies or (label.series and rivals):
            continue
        kept[index] = face, label
        in_face[face].append(label)
    return list(kept.values()), items


def _label_rank(label: PieceLabel) -> tuple[bool, bool, bool, int, float, str]:
    sheet, score = label.origin.sheet, label.choice.score
    return not label.series, not label.firm, score < SURE_READING, sheet.scale or 0, -score, sheet.name


def _conflict(winner: PieceLabel, loser: PieceLabel) -> ReviewItem:
    first, second = (
        f"{label.origin.sheet.name} has {label.choice.reading.text}" for label in (winner, loser)
    )
    message = f"The sheets differ on this number: {first}, which was taken, and {second}."
    return ReviewItem(loser.choice.label.place, "number_conflict", message, 0.4 + loser.choice.score / 2)
