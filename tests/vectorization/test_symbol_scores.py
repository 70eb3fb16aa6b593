import numpy as np
import pytest

from bornage.detection import SURE, Symbols
from bornage.legend import Ink, SymbolKind
from bornage.ocr import Label, Reading
from bornage.vectorization.symbol_scores import rescore_symbols

LINES = [np.array([(0, y, 1), (500, y, 1)], float) for y in range(0, 20_000, 50)]


def symbols(spots, score, sign=SymbolKind.RING):
    count = len(spots)
    return Symbols(np.array(spots, float), *(np.full(count, each) for each in (sign, Ink.BLACK, 12.0, score)))


def test_a_ring_on_a_line_stays_sure_and_one_in_the_open_does_not():
    on, off = rescore_symbols(symbols([(100, 1), (100, 25)], 0.7), [], LINES[:2]).scores
    assert on == pytest.approx(0.7, abs=0.03)
    assert off < SURE


@pytest.mark.parametrize(("angle_deg", "loop"), [(0, (115, 0)), (60, (107, -12)), (-60, (107, 12))])
def test_the_loop_of_a_digit_is_no_ring(angle_deg, loop):
    number = Label(100, 0, angle_deg, 16, 50, Ink.BLACK, (Reading("108", 0.9),), 0.9)
    through = [np.array([(*loop, 1), (300, 0, 1)], float)]
    assert list(rescore_symbols(symbols([loop, (300, 0)], 0.8), [number], through).scores >= SURE) == [
        False,
        True,
    ]


def test_a_doubtful_ring_counts_only_on_a_sheet_that_has_clear_ones():
    doubtful, others = symbols([(100, 0)], 0.7), [(300, y) for y in range(0, 2000, 50)]

    def believed(*company):
        return rescore_symbols(Symbols.joined([doubtful, *company]), [], LINES).scores[0] >= SURE

    assert believed(symbols(others, 0.95, SymbolKind.CROSS))
    assert not believed()
    assert not believed(symbols(others, 0.95, SymbolKind.DOT))


def test_a_clear_ring_counts_though_it_is_the_only_one():
    assert rescore_symbols(symbols([(100, 0)], 0.95), [], LINES).scores[0] >= SURE
