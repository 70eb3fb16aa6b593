"""All that is decided about a sheet before it meets the others."""

from dataclasses import dataclass
from importlib.metadata import version

from bornage.ingestion import Sheet
from bornage.matching.numbers.numbering import ChosenReadings, read_sheet
from bornage.matching.references import References
from bornage.matching.valid_areas import Area, AreaSource, area_source, valid_area
from bornage.settings import Settings
from bornage.vectorization import SheetGraph

VERSION = version("bornage")


@dataclass(frozen=True)
class Prepared:
    """A result keeps this of each sheet, so that an update leaves it as it is, whatever its options."""

    sheet: Sheet
    graph: SheetGraph
    writing: ChosenReadings
    valid: Area
    area_source: AreaSource
    models: str
    version: str


def prepare(
    sheet: Sheet, graph: SheetGraph, settings: Settings, references: References, models: str
) -> Prepared:
    writing = read_sheet(graph, settings, references.register.of(sheet.commune)).signed(sheet.name)
    valid, source = valid_area(sheet, graph, references.areas), area_source(sheet, graph, references.areas)
    return Prepared(sheet, graph, writing, valid, source, models, VERSION)
