"""Extends a boundary across a seam, where the other sheet's tracing has lost it."""

from dataclasses import replace

import numpy as np
import shapely

from bornage.matching.mosaic import segments as seg
from bornage.matching.mosaic.correspondence import Correspondence
from bornage.matching.mosaic.origin import Origin
from bornage.matching.mosaic.overlap import Overlap
from bornage.matching.mosaic.pieces import Piece, by_face
from bornage.vectorization import NOTHING, ReviewItem

LONGEST = 25
"""In accuracies of the two sheets. Farther on, a line would meet some corner by chance."""


def extend_lines(
    overlap: Overlap, correspondence: Correspondence, grid: float
) -> tuple[dict[Piece, list[Piece]], list[tuple[Origin, ReviewItem]]]:
    """Divide each piece that continues two faces, if the line between those points at one of its corners."""
    face_groups, segments, halves, items = correspondence.groups, overlap.segments, {}, []
    for pair in correspondence.refused:
        for leak, other in (pair, pair[::-1]):
            piece, beside = (
                overlap.pieces[leak],
                np.append(face_groups, NOTHING)[overlap.across] == face_groups[leak],
            )
            lines = segments[(segments["face"] == other) & beside & (segments["ink"] != NOTHING)]
            cut = segments[
                (segments["face"] == leak) & (segments["ink"] == NOTHING) & (overlap.across == NOTHING)
            ]
            for line in lines[seg.lengths(lines) > overlap.reach]:
                if piece not in halves and (found := _divided(piece, line, cut, overlap.reach, grid)):
                    halves[piece], place = found
                    message = (
                        f"A boundary of {overlap.pieces[other].origin.sheet.name} was carried on to here."
                    )
                    items.append((piece.origin, ReviewItem(place, "carried_line", message, 0.6)))
    return halves, items


def _divided(
    piece: Piece, line: np.void, cut: seg.Segments, reach: float, grid: float
) -> tuple[list[Piece], shapely.Point] | None:
    """The halves, and the middle of the line between them."""
    way = (line["b"] - line["a"]) / abs(line["b"] - line["a"])
    start, end = ((cut[tip] - line["a"]) / way for tip in "ab")
    crossed = np.flatnonzero((start.imag * end.imag < 0) & ~cut["delivered"])
    along = (start[crossed] * end[crossed].imag - end[crossed] * start[crossed].imag).real
    along /= (end - start)[crossed].imag
    near = np.flatnonzero((along > -reach) & (along < abs(line["b"] - line["a"]) + reach))
    if len(near) != 1:
        return None
    side, entry = cut[crossed[near]], np.round((line["a"] + way * along[near[0]]) / grid) * grid
    corners = piece.segments["a"][piece.segments["ink"] != NOTHING]
    ahead = (corners - entry) / (way * np.sign(start[crossed[near[0]]].imag))
    fitting = np.flatnonzero((ahead.real > 0) & (ahead.real < LONGEST * reach) & (np.abs(ahead.imag) < reach))
    if not len(fitting):
        return None

    added = np.concatenate([side, side, np.array([line])])
    added["b"][0], added["a"][1:] = entry, entry
    added["b"][2], added["score"][2], added["hook"][2] = (
        corners[fitting[np.abs(ahead[fitting]).argmin()]],
        0,
        0,
    )
    sides = np.concatenate([piece.segments[seg.find(piece.segments, side) == NOTHING], added])
    if not shapely.multilinestrings(seg.as_lines(sides)).is_simple:
        return None
    shapes = shapely.get_parts(shapely.polygonize(seg.as_lines(sides)))
    shapes = shapes[shapely.contains(piece.shape, shapely.point_on_surface(shapes))]
    if len(shapes) != 2 or shapely.is_empty(shapely.buffer(shapes, -reach / 2)).any():
        return None
    rings, sides = seg.around(shapes), np.concatenate([sides, seg.turned(added[2:])])
    seg.take_ink(rings, sides, seg.find(rings, sides))
    homes = [shapely.distance(shapes, label.choice.label.place).argmin() for label in piece.labels]
    halves = [
        replace(
            piece,
            shape=shapes[index],
            segments=own,
            labels=[label for label, home in zip(piece.labels, homes, strict=True) if home == index],
        )
        for index, own in enumerate(by_face(rings, 2))
    ]
    return halves, seg.as_lines(added[2:])[0].centroid
