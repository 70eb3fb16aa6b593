"""Joins the sheets of a series one after another, in one run or in blocks that can be joined side by side."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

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
from bornage.matching.mosaic.front import FrontState
from bornage.matching.mosaic.gaps import Extent
from bornage.matching.numbers.index import NumberIndex, written_numbers
from bornage.matching.numbers.numbering import with_review_items
from bornage.matching.numbers.review import cut_to_area
from bornage.matching.placement import control_point_layer, georeference_items
from bornage.matching.review import ReviewList
from bornage.matching.tracing import PlacedSheet

KEPT_SHEETS = 64
"""The evidence of at most so many sheets waits in memory for their last faces. Others are loaded again."""


@dataclass(frozen=True)
class JoinedBlock:
    """A joined block holds the layers of some sheets, and what the whole series' checks need of them."""

    layers: Layers
    points: list[SheetPoints]
    extents: list[Extent]
    tracings: dict[str, bytes] = field(default_factory=dict)
    """Each sheet's tracing as a result stores it."""


class StepMatcher:
    """Joins sheets in their order. With an `index`, it is the whole series, whose numbers are noted there."""

    def __init__(
        self,
        order: JoinOrder,
        load: Callable[[Sheet], PlacedSheet],
        points: PointMatcher,
        review: ReviewList,
        register: Register,
        index: NumberIndex | None = None,
    ) -> None:
        self.front, self._order, self._load = Front(order), order, load
        self._sheets = {origin.sheet.name: origin.sheet for origin in order.origins}
        self._points, self._review, self._index = points, review, index
        self._register, self._evidence = register, dict[str, SheetEvidence]()

    def match(self, step: int) -> Iterator[Layers]:
        """Join the sheet of one step, and yield the layers of all that no later sheet can change."""
        sheet, crs = self._order.origins[step].sheet, self._order.rules.crs
        placed = self._load(sheet)
        graph, cut = placed.graph, placed.area_source != "outline"
        self._forget_evidence()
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
            layers, own = assessed(part, self._evidence_of)
            if self._index:
                self._index.add(written_numbers(part.numbering, layers["parcels"]["confidence"].to_numpy()))
            items += own
            yield layers
        yield from self._review.layers(items, crs)

    def _keep_evidence(self, placed: PlacedSheet) -> SheetEvidence:
        self._evidence[placed.sheet.name] = placed.evidence(self._register.table(placed.sheet.commune))
        return self._evidence[placed.sheet.name]

    def _evidence_of(self, name: str) -> SheetEvidence:
        return self._evidence.get(name) or self._keep_evidence(self._load(self._sheets[name]))

    def _forget_evidence(self) -> None:
        """Forget the sheets whose faces are all in the result, and the oldest if too many are left."""
        waiting = {origin.sheet.name for piece in self.front.pieces for origin in piece.origins}
        self._evidence = dict([each for each in self._evidence.items() if each[0] in waiting][-KEPT_SHEETS:])

    def take(self, block: JoinedBlock) -> Layers:
        """Return a block's layers in place of joining its sheets. Blocks must come in their order."""
        self.front.extents += block.extents
        for each in block.points:
            self._points.keep(each)
        return {
            name: self._review.unseen(own) if name == "review" else own for name, own in block.layers.items()
        }


def join_block(
    order: JoinOrder,
    steps: range,
    fronts: Iterable[FrontState],
    load: Callable[[Sheet], PlacedSheet],
    points: PointMatcher,
    register: Register,
) -> tuple[JoinedBlock, FrontState]:
    """Join a block of placed sheets to the `fronts` that it takes over, and return it with its own front.

    It holds just what one run yields for these steps.
    """
    matcher, parts = StepMatcher(order, load, points, ReviewList(), register), defaultdict(list)
    for state in fronts:
        matcher.front.resume(state)
    for step in steps:
        for part in matcher.match(step):
            for name, layer in part.items():
                parts[name].append(layer)
    layers = {name: pd.concat(own, ignore_index=True) for name, own in parts.items()}
    return JoinedBlock(layers, points.kept(), matcher.front.extents), matcher.front.state()
