"""Matches all sheets of a job."""

from collections.abc import Iterable, Iterator, Sequence

from bornage.ingestion import Sheet
from bornage.layers import Layers
from bornage.matching import checks
from bornage.matching.assembly import Part, assemble, sheet_layer
from bornage.matching.join import Front, Itinerary, gaps
from bornage.matching.ledger import Ledger
from bornage.matching.numbering import number_sheet
from bornage.matching.points import PointMatcher
from bornage.matching.references import References
from bornage.matching.review import review_layers
from bornage.matching.valid import area_source, valid_area
from bornage.settings import Settings
from bornage.vectorization import Doubt, SheetGraph


def match(
    sheets: Sequence[Sheet],
    graphs: Sequence[SheetGraph],
    settings: Settings,
    references: References,
    models: str,
) -> Iterator[Layers]:
    """The layers of one cadastre, part by part, from graphs in map coordinates. A part may lack layers.

    Each graph is asked for once, and only what lies near a sheet yet to come is kept in memory.
    """
    itinerary = Itinerary(sheets)
    front = Front(itinerary, len(sheets))
    ledger = Ledger([origin.sheet for origin in itinerary.origins], references.register)
    points = PointMatcher(settings, references.survey, references.land_cover)

    def layers(part: Part | None, doubts: Iterable[tuple[Sheet, Doubt]]) -> Iterator[Layers]:
        if part:
            ledger.add(part.numbering)
            yield assemble(part)
        yield from review_layers([*doubts, *(part.doubts if part else ())])

    for step, index in enumerate(itinerary.order):
        sheet, graph, alone = sheets[index], graphs[index], itinerary.alone[step]
        valid, source = (
            valid_area(sheet, graph, references.areas),
            area_source(sheet, graph, references.areas),
        )
        numbering = number_sheet(graph, settings, references.register.of(sheet.commune))
        points.add(sheet, graph, numbering.parcels.of_face, valid)
        yield {"sheets": sheet_layer(sheet, source, models)}
        if alone and source == "outline":
            yield from layers(
                Part.of_sheet(sheet, graph, numbering), ((sheet, each) for each in graph.doubts)
            )
            continue
        front.add(step, graph, numbering, valid, cut=source != "outline")
        part, doubts = front.deliver(step)
        notice = [(sheet, checks.cut_to_area(valid, source))] if alone else []
        yield from layers(part, [*notice, *((origin.sheet, doubt) for origin, doubt in doubts)])
    yield from review_layers((origin.sheet, doubt) for origin, doubt in gaps(front.mapped))
    for sheet, own in ledger.doubts():
        yield from review_layers((sheet, doubt) for doubt in own)
    yield points.layers()
