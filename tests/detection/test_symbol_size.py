import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bornage.detection import Symbols
from bornage.detection.symbol_size import measure_symbols
from bornage.legend import Ink, SymbolKind

INKS = {Ink.BLACK: (40, 40, 40), Ink.RED: (200, 50, 60), Ink.BLUE: (50, 90, 170)}
CENTRE = np.array([40.3, 39.6])
FINE = 4


def scanned(sign, ink, diameter_px):
    """A symbol with a black line through it."""
    x, y = (np.indices((80 * FINE,) * 2)[::-1] + 0.5) / FINE - CENTRE[:, None, None]
    inked = (
        np.hypot(x, y) > diameter_px / 2 - 2 if sign == SymbolKind.RING else np.minimum(abs(x), abs(y)) < 1
    )
    rgb = np.full((*x.shape, 3), 230, np.uint8)
    rgb[inked & (np.hypot(x, y) < diameter_px / 2)] = INKS[ink]
    rgb[abs(x + 2 * y) < 2] = INKS[Ink.BLACK]
    return cv2.GaussianBlur(cv2.resize(rgb, (80, 80), interpolation=cv2.INTER_AREA), (0, 0), 1)


def estimated(sign, ink, diameter_px):
    return Symbols(*(np.array([each]) for each in (CENTRE + 0.4, sign, ink, float(diameter_px), 0.9)))


def gauged_from(symbols, rgb, lead=2.0):
    return measure_symbols(symbols, rgb, lead * np.eye(len(Ink))[symbols.inks])


@given(st.floats(12, 36), st.floats(0.85, 1.25))
def test_a_ring_is_measured_to_a_pixel_whatever_the_estimate(diameter_px, error):
    rgb = scanned(SymbolKind.RING, Ink.BLUE, diameter_px)
    found = gauged_from(estimated(SymbolKind.RING, Ink.BLUE, diameter_px * error), rgb)
    assert found.diameters_px[0] == pytest.approx(diameter_px, abs=1)


@pytest.mark.parametrize("sign", [SymbolKind.RING, SymbolKind.CROSS])
@pytest.mark.parametrize("ink", Ink)
def test_a_clear_colour_overrules_the_estimate(sign, ink):
    assert gauged_from(estimated(sign, (ink + 1) % len(Ink), 20), scanned(sign, ink, 20)).inks[0] == ink


def test_a_ring_that_is_not_to_be_seen_keeps_its_estimates():
    found = gauged_from(estimated(SymbolKind.RING, Ink.RED, 20), np.full((80, 80, 3), 230, np.uint8))
    assert (found.diameters_px[0], found.inks[0]) == (20, Ink.RED)


def test_a_filled_centre_is_not_taken_for_the_ring():
    rgb = cv2.circle(scanned(SymbolKind.RING, Ink.BLUE, 24), (40, 39), 6, (0, 0, 0), -1)
    assert gauged_from(estimated(SymbolKind.RING, Ink.BLUE, 20), rgb).diameters_px[0] == pytest.approx(
        24, abs=1
    )


def test_a_red_limit_line_does_not_make_a_ring_red():
    rgb = scanned(SymbolKind.RING, Ink.BLACK, 14)
    rgb[:, 34:47] = rgb[:, 34:47] * np.array([0.95, 0.35, 0.35])
    assert gauged_from(estimated(SymbolKind.RING, Ink.BLACK, 14), rgb).inks[0] == Ink.BLACK


def test_a_faded_blue_is_blue_but_unsure_and_a_purple_fringe_is_not(monkeypatch):
    found = []
    for colour in ((150, 154, 160), (158, 146, 170)):
        monkeypatch.setitem(INKS, Ink.BLUE, colour)
        found.append(
            gauged_from(estimated(SymbolKind.RING, Ink.BLACK, 20), scanned(SymbolKind.RING, Ink.BLUE, 20))
        )
    assert [each.inks[0] for each in found] == [Ink.BLUE, Ink.BLACK]
    assert found[0].unsure_ink[0]
