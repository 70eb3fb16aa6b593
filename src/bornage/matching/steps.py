"""Joins the sheets of a series one after another, in one run or in blocks that can be joined side by side.

A block is a stretch of the join order. It joins its earlier neighbours again, to find the seams as the blocks
before it leave them, so it needs nothing from those and yields just what one run would yield for its sheets.
"""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bornage.ingestion import Sheet
from bornage.inputs.register import Register
from bornage.layers import Layers
from bornage.matching.assembly import Part, sheet_layer
from bornage.matching.border_points import PointMatcher
from bornage.matching.border_points.matcher import SheetPoints
from bornage.matching.confidence.assessment import assessed, traced_items
from bornage.matching.confidence.evidence import SheetEvidence
from bornage.matching.mosaic import Front, JoinOrder
from bornage.matching.mosaic.gaps import Extent
from bornage.matching.mosaic.pieces import Piece, shapes_of
from bornage.matching.numbers.index import NumberIndex, written_numbers
from bornage.matching.numbers.numbering import with_review_items
from bornage.matching.numbers.review import cut_to_area
from bornage.matching.placement import control_point_layer, georeference_items
from bornage.matching.review import ReviewList
from bornage.matching.tracing import PlacedSheet

HALO_RINGS = 2
"""A face that a block changes lies on a neighbour, and may reach from there to that one's neighbours."""


@dataclass(frozen=True)
class JoinedBlock:
    """A joined block holds the layers of some sheets, and what the whole series' checks need of them."""

    layers: Layers
    points: list[SheetPoints]
    extents: list[Extent]


@dataclass(frozen=True)
class BlockSeam:
    """A block's seam holds digests of the faces that it took from earlier blocks, and left to later ones."""

    taken: frozenset[str]
    left: frozenset[str]


class StepMatcher:
    """Joins sheets in their order. With an `index`, it is the whole series, whose numbers are noted there."""

    def __init__(
        self,
        order: JoinOrder,
        points: PointMatcher,
        review: ReviewList,
        register: Register,
        index: NumberIndex | None = None,
    ) -> None:
        self.front, self._order = Front(order), order
        self._points, self._review, self._index = points, review, index
        self._register, self._evidence = register, dict[str, SheetEvidence]()

    def match(self, step: int, placed: PlacedSheet) -> Iterator[Layers]:
        """Join the sheet of one step, and yield the layers of all that no later sheet can change."""
        sheet, crs = self._order.origins[step].sheet, self._order.rules.crs
        graph, cut = placed.graph, placed.area_source != "outline"
        evidence = self._keep_evidence(placed)
        numbering = evidence.numbering
        self._points.add(sheet, graph, numbering.parcels.of_face, placed.valid)
        yield {"sheets": sheet_layer(placed, crs)}
        if sheet.georeference.points and self._index:
            yield {"control_points": control_point_layer(sheet, crs)}

        part: Part | None
        if cut or sheet.georeference.is_placed:
            self.front.add(step, placed, numbering)
            part, items = self.front.deliver(step)
        else:
            part = Part.of_sheet(sheet, graph, with_review_items(graph, numbering))
            items = [(sheet, item) for item in graph.review_items]
        items = [
            *traced_items(items),
            *((sheet, item) for item in (*georeference_items(sheet), *evidence.sheet_items())),
        ]
        if cut and self._order.alone[step]:
            items.append((sheet, cut_to_area(placed.valid, placed.area_source)))
        if part:
            layers, own = assessed(part, self._evidence.__getitem__)
            if self._index:
                self._index.add(written_numbers(part.numbering, layers["parcels"]["confidence"].to_numpy()))
            items += own
            yield layers
        yield from self._review.layers(items, crs)

    def _keep_evidence(self, placed: PlacedSheet) -> SheetEvidence:
        """Return a sheet's evidence, and forget that of the sheets whose faces are all in the result."""
        waiting = {origin.sheet.name for piece in self.front.pieces for origin in piece.origins}
        evidence = placed.evidence(self._register.table(placed.sheet.commune))
        self._evidence = {name: self._evidence[name] for name in waiting} | {placed.sheet.name: evidence}
        return evidence

    def take(self, block: JoinedBlock) -> Layers:
        """Return a block's layers in place of joining its sheets. Blocks must come in their order."""
        self.front.extents += block.extents
        for each in block.points:
            self._points.keep(each)
        return {
            name: self._review.unseen(own) if name == "review" else own for name, own in block.layers.items()
        }

    def replay(self, steps: Collection[int], load: Callable[[Sheet], PlacedSheet], until: int) -> None:
        """Join some of the sheets before a step, only for the faces that they leave open."""
        for step in sorted(steps):
            placed = load(self._order.origins[step].sheet)
            self.front.deliver(step - 1)  # what the steps that are skipped would have finished
            self.front.add(step, placed, self._keep_evidence(placed).numbering)
            self.front.deliver(step)
        self.front.deliver(until - 1)
        self.front.extents.clear()


def join_block(
    order: JoinOrder,
    steps: range,
    load: Callable[[Sheet], PlacedSheet],
    new_points: Callable[[], PointMatcher],
    register: Register,
    rings: int = HALO_RINGS,
) -> tuple[JoinedBlock, BlockSeam]:
    """Join a stretch of placed sheets, after at least so many rings of its earlier neighbours."""
    step_of, halo = {origin: step for step, origin in enumerate(order.origins)}, set[int]()
    needed = set(steps)
    for _ in range(rings):
        needed |= {step for step in order.neighbours(needed) if step < steps.start}
    needed -= set(steps)
    while True:
        halo |= needed
        matcher = StepMatcher(order, points := new_points(), ReviewList(), register)
        matcher.replay(halo, load, steps.start)
        # A face is as one run leaves it only with all sheets that reach it, or any that it is made of.
        met = [piece for piece in matcher.front.pieces if matcher.front.is_met(piece, steps)]
        needed = order.steps_at(shapes_of(met))
        needed |= order.neighbours({step_of[origin] for piece in met for origin in piece.origins})
        if (needed := {step for step in needed if step < steps.start}) <= halo:
            break
        needed |= {step for step in order.neighbours(needed - halo) if step < steps.start}  # for fewer rounds
    before, parts = set(matcher.front.pieces), defaultdict(list)
    for step in steps:
        for part in matcher.match(step, load(order.origins[step].sheet)):
            for name, layer in part.items():
                parts[name].append(layer)
    after = set(matcher.front.pieces)
    layers = {name: pd.concat(own, ignore_index=True) for name, own in parts.items()}
    block = JoinedBlock(layers, points.kept(), matcher.front.extents)
    return block, BlockSeam(_digests(before - after), _digests(after - before))


def blocks_of(order: JoinOrder, count: int) -> list[range]:
    """Return the steps of so many blocks of about one size."""
    bounds = np.linspace(0, len(order.origins), count + 1).round().astype(int).tolist()
    return list(map(range, bounds[:-1], bounds[1:]))


def first_misfit(seams: Sequence[BlockSeam]) -> int | None:
    """Return the first block that took a face which no earlier one left, or None if all seams agree.

    If a face is left in the end, no block can be blamed, and their count is returned.
    """
    left: set[str] = set()
    for index, seam in enumerate(seams):
        if not seam.taken <= left:
            return index
        left -= seam.taken
        left |= seam.left
    return len(seams) if left else None


def _digests(pieces: Iterable[Piece]) -> frozenset[str]:
    def digest(piece: Piece) -> str:
        labels = [
            (label.origin.sheet.name, label.choice.reading.text, label.choice.score) for label in piece.labels
        ]
        facts = (
            piece.cover,
            piece.score,
            piece.public,
            [origin.sheet.name for origin in piece.origins],
            labels,
        )
        return hashlib.blake2b(piece.shape.wkb + repr(facts).encode(), digest_size=10).hexdigest()

    return frozenset(map(digest, pieces))
