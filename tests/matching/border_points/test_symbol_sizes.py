"""Markers, plugs and the sizes that depend on the scale."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bornage.detection import Symbols
from bornage.legend import Ink
from bornage.matching.border_points.symbol_sizes import Tolerances, unseen_symbols


@pytest.fixture
def ringed(matched):
    """The categories of a row of rings, and the reasons for review that concern their size."""

    def judge(sheet, sizes_mm, ink=Ink.BLUE, **told):
        for index, size_mm in enumerate(sizes_mm):
            sheet.symbol(10 + 15 * index, 50, ink=ink, mm=size_mm)
        sheet.sheet = replace(sheet.sheet, **told)
        layers = matched(sheet)
        reasons = set(layers["review"]["reason"]) - {"stray_symbol"}
        return "".join(layers["border_points"]["category"].str[0]), reasons

    return judge


@pytest.mark.parametrize(
    ("scale", "row"),
    [
        (500, (0.1, 4.5, 0.3, 2.4)),
        (1000, (0.2, 17, 0.563, 4.5)),
        (2000, (1.3, 53, 0.85, 6.8)),
        (4000, (5, 190, 2.163, 17.3)),
    ],
)
def test_the_study_s_table_holds_at_its_scales(scale, row):
    assert astuple(Tolerances.at(scale))[:4] == pytest.approx(row)


@given(st.integers(100, 20_000))
def test_tolerances_grow_with_the_scale_and_never_jump(scale):
    here, next_up = (np.array(astuple(Tolerances.at(each))[:4]) for each in (scale, scale * 1.01))
    assert ((here < next_up) & (next_up < 1.04 * here)).all()


@pytest.mark.parametrize(("scale", "nature"), [(500, "2"), (4000, "1")])
def test_the_cut_on_paper_goes_by_the_scale(plot, ringed, scale, nature):
    assert ringed(plot(scale=scale), [1.6]) == (nature, set())


def test_the_cut_follows_a_draughtsman_s_own_two_sizes(plot, ringed):
    assert ringed(plot(), [1.4, 1.5, 1.5, 1.5, 1.58, *[2.3] * 7])[0] == "22222" + "1" * 7


def test_a_black_ring_must_be_smaller_to_be_a_plug(plot, ringed):
    assert ringed(plot(), [1.0, 1.4], Ink.BLACK) == ("21", set())


def test_a_ring_at_the_cut_goes_to_review(plot, ringed):
    assert ringed(plot(), [1.53])[1] == {"marker_or_plug"}


@pytest.mark.parametrize(("sizes_mm", "natures"), [([1.3] * 3 + [2] * 3, "222111"), ([1.3] * 6, "111111")])
def test_with_no_scale_only_two_clear_sizes_make_plugs_and_review_says_so(plot, ringed, sizes_mm, natures):
    assert ringed(plot(scale=None), sizes_mm) == (natures, {"unknown_scale"})


@pytest.mark.parametrize("scale", [250, 4000])
def test_a_wrong_scale_loses_no_symbol_and_goes_to_review(plot, ringed, scale):
    assert ringed(plot(), [1.3] * 3 + [2] * 3, scale=scale) == ("222111", {"wrong_scale"})


@pytest.mark.parametrize(("sizes_mm", "natures"), [([0.85, 1.3, 2], "21"), ([0.85, 0.9, 1.1], "222")])
def test_a_tiny_ring_is_a_dot_unless_all_are_small(plot, ringed, sizes_mm, natures):
    assert ringed(plot(), sizes_mm)[0] == natures


@pytest.mark.parametrize(("pixel_mm", "count"), [(0.1, 0), (0.3, 1)])
def test_symbols_at_the_detector_s_limit_go_to_review(plot, pixel_mm, count):
    sheet = plot().symbol(10, 50, mm=0.7 if count else 2)
    coarse = replace(sheet.sheet, scale=round(100 / pixel_mm))
    items = list(unseen_symbols(coarse, sheet.symbols[0], surveyed=False))
    assert ["5 px wide" in item.message for item in items] == [True] * count


@pytest.mark.parametrize("surveyed", [False, True])
def test_a_surveyed_sheet_with_no_symbol_goes_to_review(plot, surveyed):
    items = unseen_symbols(plot().sheet, Symbols(), surveyed=surveyed)
    assert [item.reason for item in items] == ["unseen_symbols"] * surveyed


@pytest.mark.parametrize("surveyed", [False, True])
def test_a_sheet_of_which_only_samples_were_searched_goes_to_review(plot, surveyed):
    (item,) = unseen_symbols(replace(plot().sheet, has_symbols=False), Symbols(), surveyed=surveyed)
    assert item.reason == "unseen_symbols" and "the rest was not searched" in item.message
