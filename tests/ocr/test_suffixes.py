import math

import pytest

from bornage.legend import Ink
from bornage.ocr import Label, Reading
from bornage.ocr.suffixes import with_suffixes


def texts(angle_deg, onwards_px, height_px):
    x, y = onwards_px * math.cos(math.radians(angle_deg)), -onwards_px * math.sin(math.radians(angle_deg))
    number = Label(0, 0, angle_deg, 24, 48, Ink.BLACK, (Reading("48", 0.9),), 0.9)
    other = Label(x, y, angle_deg, height_px, 20, Ink.BLACK, (Reading("615", 0.5),), 0.6)
    return [label.readings[0].text for label in with_suffixes([number, other])]


@pytest.mark.parametrize("angle_deg", [0, 70, -130])
def test_only_a_small_615_right_behind_a_number_is_its_bis(angle_deg):
    assert texts(angle_deg, 37, 10) == ["48 bis"]
    for onwards_px, height_px in ((37, 22), (-37, 10), (80, 10)):
        assert texts(angle_deg, onwards_px, height_px) == ["48", "615"]
