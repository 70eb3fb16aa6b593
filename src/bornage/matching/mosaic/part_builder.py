"""Groups pieces into parcels, and makes a part of the result of those that are finished."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import shapely

from bornage.arrays import Ints, Mask
from bornage.ingestion import Sheet
from bornage.matching.assembly import Part
from bornage.matching.mosaic import segments as seg
from bornage.matching.mosaic.conflicts import open_seams
from bornage.matching.mosaic.pieces import Piece, PieceLabel, by_face, segments_of, shapes_of
from bornage.matching.numbers.context import Choice
from bornage.matching.numbers.numbering import (
    SERIES,
    ChosenReadings,
    Numbering,
    Series,
    number_faces,
    with_review_items,
)
from bornage.vectorization import NOTHING, SheetGraph


class PartBuilder:
    """A part builder numbers the pieces that may be finished, with all that touch them."""

    def __init__(self, pieces: list[Piece], strays: Sequence[PieceLabel]) -> None:
        self._pieces, self._segments = pieces, segments_of(pieces)
        self._across = seg.find(seg.turned(self._segments), self._segments)
        self.graph = _graph(pieces, self._segments, self._across)
        self._numbered_by = [piece.numbered_by or piece.origin for piece in pieces]
        labels = [(face, label) for face, piece in enumerate(pieces) for label in piece.labels]
        choices: dict[Series | None, list[Choice]] = {series: [] for series in (*SERIES, None)}
        for face, label in labels + [(NOTHING, label) for label in strays]:
            choices[label.series].append(replace(label.choice, label=replace(label.choice.label, face=face)))
        communes = np.array([*(origin.commune for origin in self._numbered_by), ""])[self.graph.sides]
        self.numbering = number_faces(
            self.graph.parted(communes[:, 0] != communes[:, 1]),
            ChosenReadings({series: choices[series] for series in SERIES}, choices[None], []),
            np.array([piece.public for piece in pieces], bool),
        )

    def build(self, finished: Mask, home: Sheet) -> Part:
        """Return the finished pieces as a part. The others record which of their sides went with it."""
        pieces, segments = self._pieces, self._segments
        segments["delivered"] |= np.append(finished, False)[seg.faces_at(self._across, segments)]
        for piece, own in zip(pieces, by_face(segments, len(pieces)), strict=True):
            piece.segments = own
        numbering = replace(
            _only(self.numbering, finished), review_items=open_seams(self.graph, pieces, finished)
        )
        return Part(
            self.graph,
            with_review_items(self.graph, numbering),
            self.numbering.parcels,
            finished,
            [tuple(origin.sheet for origin in piece.origins) for piece in pieces],
            [origin.sheet.commune for origin in self._numbered_by],
            home,
        )


def _graph(pieces: list[Piece], segments: seg.Segments, across: Ints) -> SheetGraph:
    """Its edges are those that are not in the result yet. One is drawn if either side says so."""
    right, once = seg.faces_at(across, segments), segments.copy()
    seg.take_ink(once, segments, np.where(segments["ink"] == NOTHING, across, NOTHING))
    chosen = (segments["face"] > right) & ~segments["delivered"]
    once, right = once[chosen], right[chosen]
    keys = 2 * (once["face"] * (len(pieces) + 1) + right + 1) + (once["ink"] != NOTHING)
    order = np.argsort(keys, kind="stable")
    bundles = shapely.multilinestrings(
        seg.as_lines(once[order]), indices=np.unique(keys[order], return_inverse=True)[1]
    )
    edges = shapely.get_parts(shapely.line_merge(bundles, directed=True))

    steps = seg.along(edges)
    edge, source, weights = steps["face"], seg.find(steps, once), seg.lengths(steps)
    longest, surest_hook = (source[seg.firsts(edge, merits)] for merits in (weights, once["hook"][source]))
    return SheetGraph(
        shapes_of(pieces),
        np.array([piece.cover for piece in pieces], int),
        np.array([piece.score for piece in pieces]),
        edges,
        np.column_stack([once["face"][longest], right[longest]]),
        once["ink"][longest],
        np.bincount(edge, weights * once["score"][source]) / np.bincount(edge, weights),
        once["hook"][surest_hook],
        (),
    )


def _only(numbering: Numbering, finished: Mask) -> Numbering:
    goes, parcels = np.append(finished, True), numbering.parcels
    kept = np.setdiff1d(parcels.of_face[finished], [NOTHING])
    return Numbering(
        {
            series: [each for each in own if goes[each.label.face]]
            for series, own in numbering.numbers.items()
        },
        [each for each in numbering.others if goes[each.label.face]],
        {
            series: [each if done else None for each, done in zip(own, finished, strict=True)]
            for series, own in numbering.of_face.items()
        },
        replace(
            parcels,
            of_face=np.where(np.isin(parcels.of_face, kept), np.searchsorted(kept, parcels.of_face), NOTHING),
            numbers=tuple(parcels.numbers[index] for index in kept),
            second_numbers=tuple(parcels.second_numbers[index] for index in kept),
            guessed=tuple(face for face in parcels.guessed if finished[face]),
        ),
        [],
    )
