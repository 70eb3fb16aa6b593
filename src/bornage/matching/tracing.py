"""Holds all that is decided about a sheet before it meets the others, in its pixels and on the map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.metadata import version

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.ingestion import Sheet
from bornage.inputs.register import RegisterTable
from bornage.matching.confidence.evidence import SheetEvidence
from bornage.matching.numbers.context import Choice
from bornage.matching.numbers.numbering import ChosenReadings, read_sheet
from bornage.matching.precision import pixel_side
from bornage.matching.references import References
from bornage.matching.register.assignment import with_register_areas
from bornage.matching.valid_areas import Area, Areas, AreaSource, area_source, given_area, valid_area
from bornage.settings import RedNumbers, Settings
from bornage.vectorization import PlacedLabel, SheetGraph
from bornage.vectorization.labels import labels_on_map

VERSION = version("bornage")
MOST_HALVINGS = 10
"""A side that was halved so often bulges by a millionth of what it did."""


@dataclass(frozen=True)
class PlacedSheet:
    """A placed sheet is a tracing in map coordinates, as matching takes it."""

    sheet: Sheet
    graph: SheetGraph
    readings: ChosenReadings
    valid: Area
    area_source: AreaSource
    models: str
    version: str
    _evidence: list[tuple[RegisterTable, SheetEvidence]] = field(
        default_factory=list, init=False, compare=False
    )

    def evidence(self, table: RegisterTable) -> SheetEvidence:
        """Return what the sheet says for and against its parcels, given the register of its commune."""
        if not self._evidence or (self._evidence[0][0] is not table and self._evidence[0][0] != table):
            valid = None if self.area_source == "outline" else self.valid
            self._evidence[:] = [(table, SheetEvidence(self.sheet, self.graph, self.readings, valid, table))]
        return self._evidence[0][1]

    @classmethod
    def of(
        cls, sheet: Sheet, graph: SheetGraph, settings: Settings, references: References, models: str
    ) -> "PlacedSheet":
        """Return that of a graph which is on the map already."""
        graph, readings = _read(graph, settings, references.register.table(sheet.commune), pixel_side(sheet))
        areas = references.areas
        valid, source = valid_area(sheet, graph, areas), area_source(sheet, graph, areas)
        return cls(sheet, graph, readings.signed(sheet.name), valid, source, models, VERSION)


@dataclass(frozen=True)
class Tracing:
    """A tracing is what a result stores of a sheet. It is in working pixels, so any georeference fits it."""

    graph: SheetGraph
    readings: ChosenReadings
    """They are stored, so that a later release never changes a number that a person has checked."""
    area: Area | None
    """The valid area that the user gave."""
    models: str
    version: str
    red_numbers: RedNumbers = "auto"
    context: bool = True
    divided: SheetGraph | None = None
    """The graph with the faint lines that the register's areas call for, if any. The readings lie in it."""

    @classmethod
    def of(
        cls, sheet: Sheet, graph: SheetGraph, settings: Settings, references: References, models: str
    ) -> "Tracing":
        """Return that of a graph in working pixels."""
        read, readings = _read(graph, settings, references.register.table(sheet.commune), 1)
        divided = None if read is graph else read
        tracing = cls(graph, readings, None, models, VERSION, settings.red_numbers, settings.context, divided)
        return tracing.with_area(sheet, references.areas)

    def read_again(self, sheet: Sheet, references: References) -> "Tracing":
        """Return it with its numbers chosen anew, as another register calls for."""
        settings = Settings(red_numbers=self.red_numbers, context=self.context)
        read, readings = _read(self.graph, settings, references.register.table(sheet.commune), 1)
        return replace(self, readings=readings, divided=None if read is self.graph else read)

    def with_area(self, sheet: Sheet, areas: Areas) -> "Tracing":
        """Return it with the valid area that the user's file gives the sheet, if it gives one."""
        if not areas.names(sheet.source):
            return self
        return replace(self, area=shapely.transform(given_area(sheet, areas), sheet.from_map))

    def placed(self, sheet: Sheet) -> PlacedSheet:
        """Return it where the sheet's georeference puts it."""
        graph = self.divided or self.graph
        graph = (_densified(graph, sheet) if sheet.georeference.is_curved else graph).placed(sheet.to_map)
        readings = moved_readings(self.readings, sheet.to_map, partial(labels_on_map, to_map=sheet.to_map))
        source: AreaSource = "areas" if self.area else area_source(sheet, graph, Areas())
        valid = shapely.transform(self.area, sheet.to_map) if self.area else valid_area(sheet, graph, Areas())
        return PlacedSheet(
            sheet, graph, readings.signed(sheet.name), valid, source, self.models, self.version
        )


def _densified(graph: SheetGraph, sheet: Sheet) -> SheetGraph:
    """Return the graph with vertices added wherever a side, kept straight on the map, would pass another.

    A curved fit moves a vertex beside a long side differently from that side's ends. All other sides stay
    straight, as they were surveyed.
    """
    for _ in range(MOST_HALVINGS if len(graph.edges) else 0):
        xy, edge = shapely.get_coordinates(graph.edges, return_index=True)
        ends = np.stack([xy[:-1], xy[1:]], axis=1)[edge[:-1] == edge[1:]]
        samples = np.linspace(ends[:, 0], ends[:, 1], 7, axis=1)
        curves = sheet.to_map(samples.reshape(-1, 2)).reshape(samples.shape)
        chords = shapely.linestrings(curves[:, [0, -1]])
        bulges = shapely.distance(chords[:, None], shapely.points(curves[:, 1:-1])).max(axis=1)
        vertices = shapely.points(sheet.to_map(np.unique(xy, axis=0)))
        near = shapely.STRtree(vertices).query(chords, "dwithin", 1.5 * bulges + 1e-6 * pixel_side(sheet))[0]
        middles = ends[np.bincount(near, minlength=len(ends)) > 2].mean(axis=1)  # beside its own two ends
        if not len(middles):
            break
        shapes = np.append(graph.faces, graph.edges)
        shape, point = shapely.STRtree(shapely.points(middles)).query(shapes, "dwithin", 1e-6)
        changed, groups = np.unique(shape, return_inverse=True)
        added = shapely.multipoints(middles[point], indices=groups)
        shapes[changed] = shapely.snap(shapes[changed], added, 1e-6)
        graph = replace(graph, faces=shapes[: len(graph.faces)], edges=shapes[len(graph.faces) :])
    return graph


def _read(
    graph: SheetGraph, settings: Settings, table: RegisterTable, pixel: float
) -> tuple[SheetGraph, ChosenReadings]:
    return with_register_areas(graph, read_sheet(graph, settings, table.numbers), settings, table, pixel)


def moved_readings(
    readings: ChosenReadings,
    transform: Callable[[Floats], Floats],
    move_labels: Callable[[Sequence[PlacedLabel]], Sequence[PlacedLabel]],
) -> ChosenReadings:
    """Return readings in other coordinates, given how points get there and how labels, which also turn."""

    def moved(choices: list[Choice]) -> list[Choice]:
        labels = [replace(each.label, readings=(each.reading, *each.label.readings)) for each in choices]
        return [
            replace(each, label=replace(label, readings=label.readings[1:]), reading=label.readings[0])
            for each, label in zip(choices, move_labels(labels), strict=True)
        ]

    items = [replace(each, place=shapely.transform(each.place, transform)) for each in readings.review_items]
    numbers = {series: moved(own) for series, own in readings.numbers.items()}
    return replace(readings, numbers=numbers, others=moved(readings.others), review_items=items)
