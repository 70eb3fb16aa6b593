"""Matches all sheets of a job."""

from collections.abc import Iterator, Sequence

import numpy as np

from bornage.ingestion import Sheet
from bornage.layers import Layers
from bornage.matching import checks
from bornage.matching.assembly import assemble
from bornage.matching.numbering import number_sheet
from bornage.matching.points import PointMatcher
from bornage.matching.references import References
from bornage.settings import Settings
from bornage.vectorization import Doubt, SheetGraph


def match(
    sheets: Sequence[Sheet],
    graphs: Sequence[SheetGraph],
    settings: Settings,
    references: References,
    models: str,
) -> Iterator[Layers]:
    """The layers of a result, part by part, from graphs in map coordinates. A part may lack layers."""
    register = references.register
    numberings = [number_sheet(graph, settings, register) for graph in graphs]
    found = {
        numeral: (index, place)
        for index, each in enumerate(numberings)
        for numeral, place in each.places.items()
    }
    doubts = [[*graph.doubts, *each.doubts] for graph, each in zip(graphs, numberings, strict=True)]
    if not register:  # a register knows better which numbers exist
        values = {numeral.value for numeral in found}
        for own, numbering in zip(doubts, numberings, strict=True):
            own += checks.sequence_gaps(numbering.places, values)

    numerals = list(found)
    known = np.array([numeral.value for numeral in numerals])
    for entry, message in checks.missing_entries(register, set(found)):
        # The parcel with the nearest number is the best place to start looking.
        index, place = (
            found[numerals[np.abs(known - entry.value).argmin()]]
            if found
            else (0, sheets[0].footprint.centroid)
        )
        doubts[index].append(Doubt(place, "not_found", message, 0.5, subject=str(entry)))
    points = PointMatcher(settings, references.survey, references.land_cover)
    for sheet, graph, numbering, own in zip(sheets, graphs, numberings, doubts, strict=True):
        points.add(sheet, graph, numbering.parcels.of_face, graph.limit or sheet.footprint)
        yield assemble(sheet, graph, numbering, own, scale=sheet.scale, models=models)
    yield points.layers()
