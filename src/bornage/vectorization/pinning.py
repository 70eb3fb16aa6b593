"""Makes boundaries run through the centres of the symbols on them."""

from bornage.detection import Symbols
from bornage.vectorization.coverage import Coverage
from bornage.vectorization.strokes import StrokeGraph


def tie_to_symbols(strokes: StrokeGraph, symbols: Symbols) -> None:
    pass


def pin(coverage: Coverage, symbols: Symbols) -> tuple[Coverage, Symbols]:
    return coverage, symbols
