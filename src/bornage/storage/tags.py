"""The tags under which formats 1 and 2 store classes. A tag stays as it is when its class moves."""

from functools import cache


@cache
def stored_classes() -> dict[str, type]:
    """Return each stored class by its tag."""
    from bornage.detection.symbols import Symbols
    from bornage.georeferencing.georeference import Georeference, Polynomial
    from bornage.ingestion.sheet import Sheet
    from bornage.inputs.numerals import Numeral
    from bornage.legend import Ink
    from bornage.matching.numbers.context import Choice
    from bornage.matching.numbers.numbering import ChosenReadings
    from bornage.matching.prepared import Prepared
    from bornage.ocr.labels import Reading
    from bornage.storage.archive import Kept
    from bornage.storage.sources import KeptSurvey, Points, Sources
    from bornage.vectorization.graph import ReviewItem, SheetGraph
    from bornage.vectorization.labels import PlacedLabel

    return {
        "detection.symbols:Symbols": Symbols,
        "ingestion.georeference:Georeference": Georeference,
        "ingestion.georeference:Polynomial": Polynomial,
        "ingestion.sheet:Sheet": Sheet,
        "legend:Ink": Ink,
        "matching.context:Choice": Choice,
        "matching.numbering:Writing": ChosenReadings,
        "matching.numerals:Numeral": Numeral,
        "matching.prepared:Prepared": Prepared,
        "ocr.labels:Reading": Reading,
        "spool.archive:Kept": Kept,
        "spool.sources:KeptSurvey": KeptSurvey,
        "spool.sources:Points": Points,
        "spool.sources:Sources": Sources,
        "vectorization.graph:Doubt": ReviewItem,
        "vectorization.graph:SheetGraph": SheetGraph,
        "vectorization.labels:PlacedLabel": PlacedLabel,
    }
