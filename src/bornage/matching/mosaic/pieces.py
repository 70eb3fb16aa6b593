"""Faces and labels on their way from a sheet to the result."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.inputs.numerals import Numeral
from bornage.matching.mosaic import segments as seg
from bornage.matching.mosaic.origin import Origin
from bornage.matching.numbers.context import Choice
from bornage.matching.numbers.numbering import Numbering, Series
from bornage.matching.numbers.review import SURE_READING
from bornage.vectorization import NOTHING, SheetGraph
from bornage.vectorization.polylines import as_xy

CUT_LABEL_HEIGHTS = 2.0
"""A number whose centre is nearer to the edge of the picture may have lost digits there."""


class Shown(IntEnum):
    """Each value says how much of a face its sheet shows."""

    PART = 0
    FACE = 1
    PARCEL = 2


@dataclass(frozen=True)
class PieceLabel:
    """A piece's label is a chosen reading, with its series and the sheet that it is written on."""

    choice: Choice
    series: Series | None
    """None for writing that is no number."""
    origin: Origin
    firm: bool
    """It lies well inside the picture, and in the valid area."""


@dataclass(eq=False)
class Piece:
    """A piece is a face, or what some sheets show of one, while sheets are joined."""

    shape: shapely.Polygon
    segments: seg.Segments
    cover: int
    score: float
    public: bool
    shown: Shown
    origins: tuple[Origin, ...]
    """The sheets that it is made of. The first has the say."""
    labels: list[PieceLabel] = field(default_factory=list)

    @property
    def origin(self) -> Origin:
        """The sheet that has the say."""
        return self.origins[0]

    @property
    def number(self) -> Numeral | None:
        """The number of its parcel, if it is written in the piece and clearly read."""
        sure = (label for label in self.labels if label.firm and label.choice.score >= SURE_READING)
        return next((label.choice.numeral for label in sure if label.series == "parcel"), None)

    @property
    def numbered_by(self) -> Origin | None:
        """The sheet on which its parcel number is written, if it has one."""
        return next((label.origin for label in self.labels if label.series == "parcel"), None)


def shapes_of(pieces: Sequence[Piece]) -> Geometries:
    """Return the polygons of some pieces."""
    return np.array([piece.shape for piece in pieces], object)


def segments_of(pieces: Sequence[Piece]) -> seg.Segments:
    """Return the sides of some pieces, with the index of their piece for a `face`."""
    segments = np.frombuffer(bytearray().join(piece.segments.tobytes() for piece in pieces), seg.SEGMENT)
    segments["face"] = np.repeat(np.arange(len(pieces)), [len(piece.segments) for piece in pieces])
    return segments


def by_face(segments: seg.Segments, count: int) -> list[seg.Segments]:
    """Return copies of each face's segments, so that one piece does not keep those of all in memory."""
    bounds = np.searchsorted(segments["face"], np.arange(count + 1)).tolist()
    return [segments[bounds[face] : bounds[face + 1]].copy() for face in range(count)]


def take_apart(
    origin: Origin, graph: SheetGraph, numbering: Numbering, valid: shapely.Geometry, grid: float
) -> tuple[list[Piece], list[PieceLabel]]:
    """Return the faces of a sheet with their corners on the grid, and the labels that lie in none."""
    faces, edges = (
        shapely.transform(shapes, lambda xy: np.round(xy / grid) * grid)
        for shapes in (graph.faces, graph.edges)
    )
    segments, drawn = seg.around(faces), seg.along(edges)
    drawn["ink"], drawn["score"], drawn["hook"] = (
        values[drawn["face"]] for values in (graph.inks, graph.edge_scores, graph.hooks)
    )
    # An edge has one ink, even if it leaves its line and goes on along the edge of the picture.
    rim = np.flatnonzero((graph.sides[drawn["face"]] == NOTHING).any(axis=1))
    places = shapely.points(as_xy(np.stack([drawn["a"][rim], seg.middles(drawn[rim]), drawn["b"][rim]])))
    drawn["ink"][rim[shapely.dwithin(origin.edge, places, origin.pixel).all(axis=0)]] = NOTHING
    drawn = np.concatenate([drawn, seg.turned(drawn)])
    seg.take_ink(segments, drawn, seg.find(segments, drawn))

    cut = np.isin(np.arange(len(faces)), segments["face"][segments["ink"] == NOTHING])
    parcel = numbering.parcels.of_face
    shown = np.select([cut, np.isin(parcel, parcel[cut])], [Shown.PART, Shown.FACE], Shown.PARCEL)
    columns = (graph.covers.tolist(), graph.face_scores.tolist(), graph.public.tolist(), shown.tolist())
    pieces = [
        Piece(face, own, cover, score, public, Shown(how), (origin,))
        for face, own, cover, score, public, how in zip(
            faces, by_face(segments, len(faces)), *columns, strict=True
        )
    ]
    strays = []
    for label in _labels(origin, numbering, valid):
        if (face := label.choice.label.face) != NOTHING:
            pieces[face].labels.append(label)
        elif valid.intersects(label.choice.label.place):
            strays.append(label)
    return pieces, strays


def _labels(origin: Origin, numbering: Numbering, valid: shapely.Geometry) -> list[PieceLabel]:
    named: list[tuple[Choice, Series | None]] = [
        (choice, series) for series, choices in numbering.numbers.items() for choice in choices
    ]
    named += [(choice, None) for choice in numbering.others]
    places = np.array([choice.label.place for choice, _ in named], object)
    heights = np.array([choice.label.height_px for choice, _ in named]) * origin.pixel
    firm = shapely.distance(places, origin.edge) > CUT_LABEL_HEIGHTS * heights
    firm &= shapely.intersects(valid, places)
    return [PieceLabel(*pair, origin, sure) for pair, sure in zip(named, firm.tolist(), strict=True)]
