"""Matches all sheets of a job."""

from collections.abc import Callable, Iterator, Sequence

from bornage.ingestion import Sheet
from bornage.layers import Layers
from bornage.matching.assembly import Part, assemble, sheet_layer
from bornage.matching.border_points import PointMatcher
from bornage.matching.mosaic import Front, JoinOrder, gaps
from bornage.matching.numbers.index import NumberIndex
from bornage.matching.numbers.numbering import number_faces, with_doubts
from bornage.matching.numbers.review import cut_to_area
from bornage.matching.prepared import Prepared, prepare
from bornage.matching.references import References
from bornage.matching.review import ReviewList
from bornage.settings import Settings
from bornage.vectorization import SheetGraph


def match(
    sheets: Sequence[Sheet],
    graphs: Sequence[SheetGraph | Prepared],
    settings: Settings,
    references: References,
    models: str,
    keep: Callable[[Prepared], None] = lambda _: None,
) -> Iterator[Layers]:
    """The layers of one cadastre, part by part, from graphs in map coordinates. A part may lack layers.

    Each graph is asked for once, and only what lies near a sheet yet to come stays in memory.
    What `keep` is given may stand for the sheet's graph in a later job.
    """
    itinerary = JoinOrder(sheets)
    front, review = Front(itinerary), ReviewList()
    ledger = NumberIndex([origin.sheet for origin in itinerary.origins], references.register)
    points = PointMatcher(settings, references.survey, references.land_cover)
    for step, index in enumerate(itinerary.order):
        sheet, prepared = sheets[index], graphs[index]
        if isinstance(prepared, SheetGraph):
            keep(prepared := prepare(sheet, prepared, settings, references, models))
        graph, cut = prepared.graph, prepared.area_source != "outline"
        numbering = number_faces(graph, prepared.writing, graph.public)
        points.add(sheet, graph, numbering.parcels.of_face, prepared.valid)
        yield {"sheets": sheet_layer(prepared)}

        part: Part | None
        if cut or sheet.georeference.is_placed:
            front.add(step, prepared, numbering)
            part, doubts = front.deliver(step)
        else:
            part = Part.of_sheet(sheet, graph, with_doubts(graph, numbering))
            doubts = [(sheet, doubt) for doubt in graph.doubts]
        if cut and itinerary.alone[step]:
            doubts.append((sheet, cut_to_area(prepared.valid, prepared.area_source)))
        if part:
            ledger.add(part.numbering)
            doubts += part.doubts
            yield assemble(part)
        yield from review.layers(doubts)
    yield from review.layers((origin.sheet, doubt) for origin, doubt in gaps(front.extents))
    for sheet, own in ledger.doubts():
        yield from review.layers((sheet, doubt) for doubt in own)
    yield from points.parts()
