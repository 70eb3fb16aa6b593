"""Matches the sheets of a series, or some of them."""

from collections.abc import Callable, Iterable, Iterator, Sequence

from bornage.ingestion import Sheet
from bornage.layers import Layers
from bornage.matching.assembly import sheet_layer
from bornage.matching.border_points import PointMatcher
from bornage.matching.mosaic import JoinOrder, JoinRules, gaps
from bornage.matching.numbers.index import NumberIndex
from bornage.matching.placement import unplaced_item
from bornage.matching.references import References
from bornage.matching.review import ReviewList
from bornage.matching.steps import JoinedBlock, StepMatcher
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
    blocks: Iterable[JoinedBlock] | None = None,
) -> Iterator[Layers]:
    """Yield the layers of some sheets, part by part. A part may lack layers.

    Only what lies near a sheet yet to come stays in memory. With `part_of`, they are joined by the rules
    of a whole series, and the checks that need all its numbers are left out. Their `blocks` may then be
    given, if these were joined beforehand.
    """
    rules, review = part_of or JoinRules.of(sheets), ReviewList()
    waiting = [sheet for sheet in sheets if rules.is_placed and not sheet.georeference.is_placed]
    for sheet in waiting:
        yield {"sheets": sheet_layer(load(sheet), rules.crs)}
        yield from review.layers([(sheet, unplaced_item(sheet))], rules.crs)
    if not (sheets := [sheet for sheet in sheets if sheet.georeference.is_placed == rules.is_placed]):
        return

    order, points = JoinOrder(sheets, rules), PointMatcher(settings, references.survey, references.land_cover)
    index = None if part_of else NumberIndex([origin.sheet for origin in order.origins], references.register)
    matcher = StepMatcher(order, load, points, review, references.register, index)
    if blocks is None:
        for step in range(len(sheets)):
            yield from matcher.match(step)
    else:
        yield from map(matcher.take, blocks)
    yield from review.layers(
        ((origin.sheet, item) for origin, item in gaps(matcher.front.extents)), rules.crs
    )
    yield from review.layers(index.items() if index else (), rules.crs)
    yield from points.parts()
