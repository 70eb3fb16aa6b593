"""The pieces that a sheet yet to come may still change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress, starmap
from typing import Any, TypeAlias

import numpy as np
import shapely

from bornage.arrays import Geometries, Mask
from bornage.ingestion import Sheet
from bornage.matching.assembly import Part
from bornage.matching.mosaic.cells import holders
from bornage.matching.mosaic.clipping import clip
from bornage.matching.mosaic.gaps import Extent
from bornage.matching.mosaic.join_order import JoinOrder
from bornage.matching.mosaic.origin import Origin
from bornage.matching.mosaic.part_builder import PartBuilder
from bornage.matching.mosaic.pieces import Piece, PieceLabel, Shown, shapes_of, take_apart
from bornage.matching.mosaic.seam import join
from bornage.matching.mosaic.segments import SEGMENT
from bornage.matching.numbers.context import Choice
from bornage.matching.numbers.numbering import Numbering, Series
from bornage.matching.tracing import PlacedSheet
from bornage.vectorization import NOTHING, ReviewItem

OF_THE_SHEET = frozenset({"no_plan", "unclear_sheet", "mirrored_sheet", "wrong_register", "inset"})
"""The items of these reasons hold wherever they are placed."""
FrontState: TypeAlias = tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]
"""The rows of a front's pieces, and those of its items that have no face."""


@dataclass(frozen=True)
class _Faceless:
    """What has a place but no face."""

    item: ReviewItem | PieceLabel
    origin: Origin
    place: shapely.Point
    last_step: int


class Front:
    """The front holds the joined pieces that a sheet yet to come may still change."""

    def __init__(self, order: JoinOrder) -> None:
        self._order, self._whole_roads = order, order.rules.whole_roads
        self._last_steps: dict[Piece, int] = {}
        """The last step that can change each piece."""
        self._waiting: dict[Piece, int] = {}
        """The step until which a piece waits for the rest of its parcel."""
        self._loose: list[_Faceless] = []
        self._review_items: list[tuple[Origin, ReviewItem]] = []
        self.extents: list[Extent] = []

    @property
    def pieces(self) -> list[Piece]:
        """The pieces that are not in the result yet."""
        return list(self._last_steps)

    def state(self) -> FrontState:
        """Return what is not in the result yet, in values that can be stored, with steps for sheets."""
        steps = {origin: step for step, origin in enumerate(self._order.origins)}

        def plain(item: ReviewItem | PieceLabel) -> object:
            if isinstance(item, ReviewItem):
                return item
            return item.choice, item.series, steps[item.origin], item.firm

        pieces = [
            (
                (each.shape, each.segments, each.cover, each.score, each.public, int(each.shown)),
                [steps[origin] for origin in each.origins],
                list(map(plain, each.labels)),
                (last, self._waiting.get(each)),
            )
            for each, last in self._last_steps.items()
        ]
        return pieces, [
            (plain(each.item), steps[each.origin], each.place, each.last_step) for each in self._loose
        ]

    def resume(self, state: FrontState) -> None:
        """Take over the `state` of a front of the same order, behind all that this one holds."""
        origins, (pieces, loose) = self._order.origins, state

        def label(choice: Choice, series: Series | None, step: int, firm: bool) -> PieceLabel:
            return PieceLabel(choice, series, origins[step], firm)

        for (shape, segments, cover, score, public, shown), steps, labels, (last, waiting) in pieces:
            own, written = tuple(origins[step] for step in steps), list(starmap(label, labels))
            piece = Piece(shape, segments.view(SEGMENT), cover, score, public, Shown(shown), own, written)
            self._last_steps[piece] = last
            if waiting is not None:
                self._waiting[piece] = waiting
        self._loose += [
            _Faceless(item if isinstance(item, ReviewItem) else label(*item), origins[step], place, last)
            for item, step, place, last in loose
        ]

    def add(self, step: int, placed: PlacedSheet, numbering: Numbering) -> None:
        """Join the sheet of one step."""
        graph, valid, cut = placed.graph, placed.valid, placed.area_source != "outline"
        origin, grid = self._order.origins[step], self._order.rules.grid
        shapely.prepare(valid)
        new, strays = take_apart(origin, graph, numbering, valid, grid)
        new = clip(new, valid, origin.accuracy, grid) if cut else new
        if new and origin.sheet.georeference.is_placed:
            limit = valid if placed.area_source == "limit" else shapely.Polygon()
            outlines = shapely.simplify(
                [shapely.coverage_union_all(shapes_of(new)), limit], origin.accuracy / 4
            )
            self.extents.append(Extent(origin, *outlines))
        self._review_items += [
            (origin, item)
            for item in (*graph.review_items, *numbering.review_items)
            if item.reason in OF_THE_SHEET
        ]
        items = [each for each in graph.review_items if each.reason not in OF_THE_SHEET]
        items = [each for each in items if not cut or valid.intersects(each.place)]
        loose = self._faceless_items([(origin, each) for each in items] + [(origin, each) for each in strays])
        # What lies off its own sheet meets no seam of it.
        is_near = self._order.reaches(step, np.array([each.place for each in loose], object))
        loose = [
            each if near else replace(each, last_step=step) for each, near in zip(loose, is_near, strict=True)
        ]

        old = [piece for piece, last in self._last_steps.items() if last >= step]
        reaches = [piece.origin.accuracy + origin.accuracy for piece in old]
        near_old, near_new = shapely.STRtree(shapes_of(new)).query(shapes_of(old), "dwithin", reaches)
        if len(near_old):
            meeting = [old[index] for index in np.unique(near_old)]
            is_near = np.isin(np.arange(len(new)), near_new)
            seam = join(meeting, list(compress(new, is_near)), grid, whole_roads=self._whole_roads)
            for piece in meeting:
                del self._last_steps[piece]
                self._waiting.pop(piece, None)
            new = [*compress(new, ~is_near), *seam.pieces]
            self._loose, loose = _outside(self._loose, seam.lost_by_old), _outside(loose, seam.lost_by_new)
            loose += self._faceless_items(seam.review_items)  # a later seam may find the same again
        self._loose += loose
        self._last_steps.update(zip(new, self._order.last_steps(shapes_of(new)).tolist(), strict=True))

    def deliver(self, step: int) -> tuple[Part | None, list[tuple[Sheet, ReviewItem]]]:
        """Return what no later step can change, and let go of it."""
        loose = [each for each in self._loose if each.last_step <= step]
        self._loose = [each for each in self._loose if each.last_step > step]
        self._review_items += [
            (each.origin, each.item) for each in loose if isinstance(each.item, ReviewItem)
        ]
        items = [(origin.sheet, item) for origin, item in self._review_items]
        self._review_items, strays = [], [each.item for each in loose if isinstance(each.item, PieceLabel)]
        pieces = list(self._last_steps)
        shapes = shapes_of(pieces)
        due = np.array(
            [max(last, self._waiting.get(piece, 0)) <= step for piece, last in self._last_steps.items()], bool
        )
        if not due.any() and not strays:
            return None, items
        around = np.unique(shapely.STRtree(shapes).query(shapes[due])[1])
        pieces = [pieces[index] for index in around]
        builder = PartBuilder(pieces, strays)
        finished = self._finished(pieces, builder, step)
        for piece in compress(pieces, finished):
            del self._last_steps[piece]
            self._waiting.pop(piece, None)
        return builder.build(finished, self._order.origins[step].sheet), items

    def _finished(self, pieces: list[Piece], builder: PartBuilder, step: int) -> Mask:
        """A parcel waits while any face of it, or any that it might yet gain, can change."""
        last = np.array([self._last_steps[piece] for piece in pieces], int)
        until = np.maximum(last, [self._waiting.get(piece, 0) for piece in pieces]).astype(int)
        due, parcel = until <= step, builder.numbering.parcels.of_face
        sides = builder.graph.sides[
            np.array([*(not piece.public for piece in pieces), False])[builder.graph.sides].all(axis=1)
        ]
        np.maximum.at(until, sides.ravel(), last[sides[:, ::-1].ravel()])
        of_parcel = np.zeros(len(pieces) + 1, int)
        np.maximum.at(of_parcel, parcel, until)
        until = np.where(parcel == NOTHING, until, of_parcel[parcel])
        self._waiting.update(zip(compress(pieces, due), until[due].tolist(), strict=True))
        return np.asarray(until <= step)

    def _faceless_items(self, items: Sequence[tuple[Origin, ReviewItem | PieceLabel]]) -> list[_Faceless]:
        places = [
            item.place if isinstance(item, ReviewItem) else item.choice.label.place for _, item in items
        ]
        last_steps = self._order.last_steps(np.array(places, object)).tolist()
        return [
            _Faceless(item, origin, place, last)
            for (origin, item), place, last in zip(items, places, last_steps, strict=True)
        ]


def _outside(loose: list[_Faceless], shapes: Geometries) -> list[_Faceless]:
    return list(compress(loose, holders(np.array([each.place for each in loose], object), shapes) == NOTHING))
