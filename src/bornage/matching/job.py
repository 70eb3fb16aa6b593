"""Matches the sheets of a series, or some of them."""

from collections.abc import Callable, Iterator, Sequence

from bornage.ingestion import Sheet
from bornage.layers import Layers
from bornage.matching.assembly import Part, assemble, sheet_layer
from bornage.matching.border_points import PointMatcher
from bornage.matching.mosaic import Front, JoinOrder, JoinRules, gaps
from bornage.matching.numbers.index import NumberIndex
from bornage.matching.numbers.numbering import number_faces, with_doubts
from bornage.matching.numbers.review import cut_to_area
from bornage.matching.placement import control_point_layer, georeference_items, unplaced_item
from bornage.matching.references import References
from bornage.matching.review import ReviewList
from bornage.matching.tracing import PlacedSheet
from bornage.settings import Settings
from bornage.vectorization import SheetGraph


def match(
    sheets: Sequence[Sheet],
    graphs: Sequence[SheetGraph],
    settings: Settings,
    references: References,
    models: str,
) -> Iterator[Layers]:
    """Yield the layers of one cadastre, part by part, from graphs that are in map coordinates."""
    graph_of = {sheet.name: graph for sheet, graph in zip(sheets, graphs, strict=True)}

    def load(sheet: Sheet) -> PlacedSheet:
        return PlacedSheet.of(sheet, graph_of[sheet.name], settings, references, models)

    return match_sheets(sheets, load, settings, references)


def match_sheets(
    sheets: Sequence[Sheet],
    load: Callable[[Sheet], PlacedSheet],
    settings: Settings,
    references: References,
    *,
    part_of: JoinRules | None = None,
) -> Iterator[Layers]:
    """Yield the layers of some sheets, part by part. A part may lack layers.

    Each sheet is loaded once, and only what lies near a sheet yet to come stays in memory. With `part_of`,
    they are joined by the rules of a whole series, and the checks that need all its numbers are left out.
    """
    rules, review = part_of or JoinRules.of(sheets), ReviewList()
    waiting = [sheet for sheet in sheets if rules.is_placed and not sheet.georeference.is_placed]
    for sheet in waiting:
        yield {"sheets": sheet_layer(load(sheet), rules.crs)}
        yield from review.layers([(sheet, unplaced_item(sheet))], rules.crs)
    if not (sheets := [sheet for sheet in sheets if sheet.georeference.is_placed == rules.is_placed]):
        return

    order = JoinOrder(sheets, rules)
    front, index = Front(order), NumberIndex([origin.sheet for origin in order.origins], references.register)
    points = PointMatcher(settings, references.survey, references.land_cover)
    for step, origin in enumerate(order.origins):
        sheet, placed = origin.sheet, load(origin.sheet)
        graph, cut = placed.graph, placed.area_source != "outline"
        numbering = number_faces(graph, placed.readings, graph.public)
        points.add(sheet, graph, numbering.parcels.of_face, placed.valid)
        yield {"sheets": sheet_layer(placed, rules.crs)}
        if sheet.georeference.points and not part_of:
            yield {"control_points": control_point_layer(sheet, rules.crs)}

        part: Part | None
        if cut or sheet.georeference.is_placed:
            front.add(step, placed, numbering)
            part, items = front.deliver(step)
        else:
            part = Part.of_sheet(sheet, graph, with_doubts(graph, numbering))
            items = [(sheet, item) for item in graph.doubts]
        items += [(sheet, item) for item in georeference_items(sheet)]
        if cut and order.alone[step]:
            items.append((sheet, cut_to_area(placed.valid, placed.area_source)))
        if part:
            index.add(part.numbering)
            items += part.doubts
            yield assemble(part)
        yield from review.layers(items, rules.crs)
    yield from review.layers(((origin.sheet, item) for origin, item in gaps(front.extents)), rules.crs)
    for sheet, own in () if part_of else index.doubts():
        yield from review.layers(((sheet, item) for item in own), rules.crs)
    yield from points.parts()
