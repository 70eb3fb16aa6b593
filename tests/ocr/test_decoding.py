import itertools
from collections import Counter

import numpy as np
import pytest

from bornage.ocr.alphabet import CHARACTERS, encode_text
from bornage.ocr.decoding import likeliest_numbers, with_broken_fours


def columns(*chances):
    return np.array([[column.get(sign, 0.0) for sign in CHARACTERS] for column in chances])


def test_sums_every_alignment_of_a_number():
    odds = columns({"1": 0.7, "": 0.3}, {"1": 0.5, "": 0.4, "7": 0.1}, {"1": 0.6, "7": 0.2, "": 0.2})
    expected = Counter()
    for path in itertools.product(range(len(CHARACTERS)), repeat=3):
        text = "".join(CHARACTERS[sign] for sign, _ in itertools.groupby(path))
        expected[text] += odds[range(3), path].prod()
    del expected[""]
    assert likeliest_numbers(odds) == pytest.approx(dict(+expected))


def test_two_ones_may_be_a_four():
    shared = with_broken_fours({"116": 0.8, "46": 0.1, "161": 0.1})
    assert shared == pytest.approx({"116": 0.72, "46": 0.18, "161": 0.1})


def test_a_measure_or_a_bare_suffix_is_no_number():
    assert likeliest_numbers(columns({"4": 1}, {".": 0.9, "": 0.1}, {"6": 1})) == pytest.approx({"46": 0.1})
    assert likeliest_numbers(columns({" bis": 1})) == {}


@pytest.mark.parametrize(
    ("text", "count"), [("0712", 4), ("217 bis", 4), ("12 b", 3), ("9 1/2", 2), ("48/3", 4)]
)
def test_a_suffix_is_one_sign(text, count):
    signs = encode_text(text)
    assert (len(signs), "".join(CHARACTERS[sign] for sign in signs)) == (count, text)
