"""All that is decided about a sheet before it meets the others, in its pixels and on the map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version

import shapely

from bornage.arrays import Floats
from bornage.ingestion import Sheet
from bornage.matching.numbers.context import Choice
from bornage.matching.numbers.numbering import ChosenReadings, read_sheet
from bornage.matching.references import References
from bornage.matching.valid_areas import Area, Areas, AreaSource, area_source, given_area, valid_area
from bornage.settings import RedNumbers, Settings
from bornage.vectorization import PlacedLabel, SheetGraph
from bornage.vectorization.labels import labels_on_map

VERSION = version("bornage")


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

    @classmethod
    def of(
        cls, sheet: Sheet, graph: SheetGraph, settings: Settings, references: References, models: str
    ) -> "PlacedSheet":
        """Return that of a graph which is on the map already."""
        readings = read_sheet(graph, settings, references.register.of(sheet.commune)).signed(sheet.name)
        areas = references.areas
        valid, source = valid_area(sheet, graph, areas), area_source(sheet, graph, areas)
        return cls(sheet, graph, readings, valid, source, models, VERSION)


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

    @classmethod
    def of(
        cls, sheet: Sheet, graph: SheetGraph, settings: Settings, references: References, models: str
    ) -> "Tracing":
        """Return that of a graph in working pixels."""
        readings = read_sheet(graph, settings, references.register.of(sheet.commune))
        tracing = cls(graph, readings, None, models, VERSION, settings.red_numbers, settings.context)
        return tracing.with_area(sheet, references.areas)

    def read_again(self, sheet: Sheet, references: References) -> "Tracing":
        """Return it with its numbers chosen anew, as another register calls for."""
        settings = Settings(red_numbers=self.red_numbers, context=self.context)
        return replace(self, readings=read_sheet(self.graph, settings, references.register.of(sheet.commune)))

    def with_area(self, sheet: Sheet, areas: Areas) -> "Tracing":
        """Return it with the valid area that the user's file gives the sheet, if it gives one."""
        if not areas.names(sheet.source):
            return self
        return replace(self, area=shapely.transform(given_area(sheet, areas), sheet.from_map))

    def placed(self, sheet: Sheet) -> PlacedSheet:
        """Return it where the sheet's georeference puts it."""
        graph = self.graph.placed(sheet.to_map)
        readings = moved_readings(self.readings, sheet.to_map, partial(labels_on_map, to_map=sheet.to_map))
        source: AreaSource = "areas" if self.area else area_source(sheet, graph, Areas())
        valid = shapely.transform(self.area, sheet.to_map) if self.area else valid_area(sheet, graph, Areas())
        return PlacedSheet(
            sheet, graph, readings.signed(sheet.name), valid, source, self.models, self.version
        )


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

    items = [replace(each, place=shapely.transform(each.place, transform)) for each in readings.doubts]
    numbers = {series: moved(own) for series, own in readings.numbers.items()}
    return replace(readings, numbers=numbers, others=moved(readings.others), doubts=items)
