"""Joins the pieces of one more sheet to those that lie near it."""

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
import shapely

from bornage.arrays import Geometries, Ints, Mask
from bornage.matching.mosaic import conflicts
from bornage.matching.mosaic.cells import holders
from bornage.matching.mosaic.conflicts import distinct_labels
from bornage.matching.mosaic.correspondence import Correspondence
from bornage.matching.mosaic.line_extension import extend_lines
from bornage.matching.mosaic.origin import Origin
from bornage.matching.mosaic.outlines import inked_rings, outline_regions
from bornage.matching.mosaic.overlap import Overlap
from bornage.matching.mosaic.pieces import Piece, PieceLabel, Shown, by_face
from bornage.vectorization import NOTHING, ReviewItem

MOST_SHEETS = 16
"""A face stays divided at a seam, if it would lie on more sheets. So does any road of a longer series."""


@dataclass(frozen=True)
class Seam:
    """A seam holds the pieces that come of joining one more sheet, and the review items about it."""

    pieces: list[Piece]
    review_items: list[tuple[Origin, ReviewItem]]
    lost_by_old: Geometries
    lost_by_new: Geometries
    """The places that the other side shows in the result."""


def join(old: list[Piece], new: list[Piece], grid: float, *, whole_roads: bool) -> Seam:
    """Join the pieces of one more sheet to those that lie near it."""
    overlap, correspondence, owners = _compared(old, new, grid)
    halves, carried = extend_lines(overlap, correspondence, grid)
    if halves:
        old, new = ([half for piece in side for half in halves.get(piece, [piece])] for side in (old, new))
        overlap, correspondence, owners = _compared(old, new, grid)
    cells, face_groups = overlap.cells, correspondence.groups
    groups = _within_limits(overlap, face_groups, whole_roads)
    labels = np.append(groups, NOTHING)[owners]
    labels = cells.spread(labels, _slivers(overlap, owners, cells.regions(labels), correspondence.outranked))
    regions = cells.regions(labels)

    group_of = np.empty(regions.max() + 1, int)
    group_of[regions[regions != NOTHING]] = labels[regions != NOTHING]
    shapes = outline_regions(cells, regions, overlap.segments, overlap.reach, grid)
    sources = overlap.segments.copy()
    sources["face"] = face_groups[sources["face"]]
    rings = inked_rings(shapes, face_groups[group_of], sources, overlap.reach, 4 * grid)
    members: dict[int, list[int]] = defaultdict(list)
    for index, group in enumerate(groups.tolist()):
        members[group].append(index)
    pieces = [
        replace(_merged(overlap, correspondence, members[group]), shape=shape, segments=segments, labels=[])
        for shape, segments, group in zip(shapes, by_face(rings, len(shapes)), group_of.tolist(), strict=True)
    ]
    written, items = distinct_labels(_placed_labels(overlap, face_groups, face_groups[group_of], shapes))
    for face, label in written:
        pieces[face].labels.append(label)
    items += conflicts.in_overlap(overlap, face_groups, owners)
    lost = [cells.shapes[(owners != NOTHING) & (overlap.is_new[owners] == side)] for side in (True, False)]
    return Seam(pieces, items + carried, *lost)


def _compared(old: list[Piece], new: list[Piece], grid: float) -> tuple[Overlap, Correspondence, Ints]:
    overlap = Overlap.of(old, new, grid)
    correspondence = Correspondence(overlap)
    owners = _owners(overlap, correspondence)
    correspondence.link_across(owners)
    return overlap, correspondence, owners


def _owners(overlap: Overlap, correspondence: Correspondence) -> Ints:
    """The piece that gets each cell. A crack goes to the side that counts less: the other keeps its shape."""
    owners, cells = np.maximum(overlap.old, overlap.new), overlap.cells
    for cell in np.flatnonzero(overlap.twice):
        if correspondence.beats(overlap.old[cell], overlap.new[cell], cells.middles[cell]):
            owners[cell] = overlap.old[cell]
    old, new = (
        np.append(owners, NOTHING)[
            cells.longest_contact(overlap.cracks, (owners != NOTHING) & (overlap.is_new[owners] == side))
        ]
        for side in (False, True)
    )
    for cell in np.flatnonzero((old != NOTHING) & (new != NOTHING)):
        owners[cell] = new[cell] if correspondence.beats(old[cell], new[cell]) else old[cell]
    return cells.spread(owners, overlap.cracks & (owners == NOTHING))


def _within_limits(overlap: Overlap, face_groups: Ints, whole_roads: bool) -> Ints:
    """Parts the groups again that would grow with the series."""
    groups = face_groups.copy()
    for group in np.flatnonzero(np.bincount(face_groups) > 1):
        members = np.flatnonzero(face_groups == group)
        pieces = [overlap.pieces[index] for index in members]
        road = all(piece.shown == Shown.PART for piece in pieces) and any(piece.public for piece in pieces)
        if (road and not whole_roads) or len(
            {each for piece in pieces for each in piece.origins}
        ) > MOST_SHEETS:
            groups[members] = members
    return groups


def _slivers(overlap: Overlap, owners: Ints, regions: Ints, outranked: Mask) -> Mask:
    """The cells of thin remnants. A face that is thin on its own sheet is none."""
    covered = (owners != NOTHING) & ~overlap.cracks
    pairs, pair = np.unique(np.column_stack([regions, owners])[covered], axis=0, return_inverse=True)
    region, piece = pairs.T
    left, right = overlap.cells.sides(owners)
    enclosed = ~np.isin(np.arange(len(outranked)), left[right == NOTHING])
    lasting = ~(outranked | (overlap.fragments & enclosed))[piece] & (
        2 * np.bincount(pair, overlap.cells.areas[covered]) > shapely.area(overlap.shapes[piece])
    )
    return overlap.cells.thin(regions, overlap.reaches, ~np.isin(regions, region[lasting]))


def _merged(overlap: Overlap, correspondence: Correspondence, members: list[int]) -> Piece:
    """A face is what its whole piece is, if that counts, and else what its largest is."""
    if len(members) == 1:
        return overlap.pieces[members[0]]
    ranked = sorted((overlap.pieces[index] for index in members), key=lambda piece: -piece.shape.area)
    counting = [overlap.pieces[index] for index in members if not correspondence.outranked[index]]
    if len(counting) == 1 and counting[0].shown:
        return counting[0]
    origins = dict.fromkeys(origin for piece in ranked for origin in piece.origins)
    finest = [origin for origin in origins if not any(other.finer_than(origin) for other in origins)]
    public = any(piece.public for piece in ranked if piece.cover == ranked[0].cover)
    return replace(
        ranked[0], origins=tuple(dict.fromkeys([*finest, *origins])), public=public, shown=Shown.PART
    )


def _placed_labels(
    overlap: Overlap, face_groups: Ints, group_of_face: Ints, shapes: Geometries
) -> list[tuple[int, PieceLabel]]:
    """A label stays with its face, unless another sheet has put a different one under it."""
    written = [(index, label) for index, piece in enumerate(overlap.pieces) for label in piece.labels]
    under = holders(np.array([label.choice.label.place for _, label in written], object), shapes)
    placed = []
    for (piece, label), face in zip(written, under.tolist(), strict=True):
        if face == NOTHING or group_of_face[face] != face_groups[piece]:
            own, place = np.flatnonzero(group_of_face == face_groups[piece]), label.choice.label.place
            apart = shapely.distance(shapes[own], place)
            if len(own) and (
                face == NOTHING or apart.min() <= overlap.reach + overlap.shapes[piece].distance(place)
            ):
                face = int(own[apart.argmin()])
        if face != NOTHING:
            placed.append((face, label))
    return placed
