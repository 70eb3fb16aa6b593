"""Points that several sheets show."""

from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
import shapely
from geopandas.testing import assert_geodataframe_equal
from hypothesis import given
from hypothesis import strategies as st

from bornage.legend import Ink, SymbolKind
from bornage.matching.border_points import series
from bornage.matching.border_points.series import group_marks

SQUARE = shapely.box(120, 20, 180, 80)
SURVEY = {"a": (120, 20), "b": (180, 20), "c": (180, 80), "d": (120, 80)}


@pytest.fixture
def overlapping(plot):
    fine = (
        plot("fine", 500)
        .parcel(SQUARE)
        .symbol(120, 20, SymbolKind.CROSS, Ink.RED)
        .symbol(120, 80, SymbolKind.OUTDATED)
    )
    coarse = plot("coarse", 2000, left=100, off=(0.4, 0.4)).parcel(SQUARE).symbol(120, 20).symbol(180, 20)
    return fine, coarse, plot("third", left=50, off=(-0.2, 0.2)).parcel(SQUARE)


@pytest.mark.parametrize("survey", [None, SURVEY])
def test_a_symbol_beats_a_corner_and_then_the_finer_scale_wins(overlapping, matched, survey):
    layers = matched(*overlapping, survey=survey)
    points = layers["border_points"].query("category != 'undetermined'").sort_values("category")
    assert points[["category", "sheet"]].to_numpy().tolist() == [
        ["1n", "coarse"],
        ["3r", "fine"],
        ["5n", "fine"],
    ]
    conflicts = layers["review"].query("reason == 'point_conflict'")
    assert conflicts["message"].tolist() == [
        "The sheets disagree on this border point: 3r on fine, 1n on coarse."
    ]


@pytest.mark.parametrize("survey", [None, SURVEY])
def test_the_order_of_sheets_and_rows_does_not_matter(overlapping, matched, survey):
    first = matched(*overlapping, survey=survey)
    for order in list(permutations(overlapping))[3:]:
        for name, layer in matched(*order, survey=survey and dict(reversed(survey.items()))).items():
            assert_geodataframe_equal(layer, first[name])


@pytest.mark.parametrize("survey", [None, {"a": (149.5, 50), "b": (170, 50)}])
def test_margins_do_not_vote_and_a_point_on_the_limit_stays(plot, matched, survey):
    west = (
        plot("west", 500, off=(0.15, 0))
        .symbol(150, 50)
        .symbol(170, 50, SymbolKind.CROSS)
        .valid_in(0, 0, 150, 200)
    )
    east = plot("east", left=100, off=(-0.3, 0)).symbol(150, 50).symbol(170, 50).valid_in(150, 0, 300, 200)
    layers = matched(west, east, survey=survey)
    assert sorted(layers["border_points"][["category", "sheet"]].to_numpy().tolist()) == [
        ["1n", "east"],
        ["1n", "west"],
    ]
    assert "point_conflict" not in set(layers["review"]["reason"])


def test_a_spare_symbol_comes_out_once(plot, matched):
    sheets = plot().symbol(152, 50), plot("B", left=100, off=(0.2, 0)).symbol(152, 50)
    assert len(matched(*sheets, survey={"a": (149, 50)})["border_points"]) == 2


def test_scans_with_no_georeference_are_never_merged(plot, matched):
    sheets = (plot(name, placed=False).symbol(50, 50) for name in "AB")
    assert matched(*sheets)["border_points"]["sheet"].tolist() == ["A", "B"]


def test_close_points_keep_their_own_twins_through_an_offset():
    xy = np.array([(0, 0), (10, 0), (6, 0), (16, 0)], float)
    assert group_marks(xy, np.array([0, 0, 1, 1]), np.full(4, 4.0)).tolist() == [0, 1, 0, 1]


@given(
    st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12), st.integers(0, 3)), min_size=1, max_size=30)
)
def test_no_point_holds_two_marks_of_one_sheet(rows):
    table = np.array(rows)
    groups = group_marks(table[:, :2].astype(float), table[:, 2], 1.0 + table[:, 2])
    assert len(set(zip(groups, table[:, 2], strict=True))) == len(rows)


@pytest.mark.parametrize("survey", [None, {"a": (150, 50)}])
def test_a_point_that_any_sheet_strikes_out_is_not_valid(plot, matched, survey):
    fine, coarse = (
        plot("fine", 500).symbol(150, 50),
        plot("coarse", left=100).symbol(150, 50, SymbolKind.OUTDATED),
    )
    layers = matched(fine, coarse, survey=survey)
    assert set(layers["border_points"]["category"]) <= {"undetermined"}
    assert {"point_conflict", "outdated_point" if survey else "struck_out"} <= set(layers["review"]["reason"])


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (3, 0, 2, 1)])
def test_merging_lot_by_lot_changes_nothing(overlapping, plot, matched, monkeypatch, order):
    sheets = (*overlapping, plot("far", left=500).symbol(550, 50))
    whole = matched(*sheets)
    monkeypatch.setattr(series, "MARKS_PER_BATCH", 1)
    in_lots = matched(*(sheets[index] for index in order))
    for name in ("border_points", "review"):
        assert len(whole[name]) > 1
        assert sorted(in_lots[name].to_wkt().to_csv(index=False).splitlines()) == sorted(
            whole[name].to_wkt().to_csv(index=False).splitlines()
        )


def test_a_third_sheet_with_no_scale_does_not_change_which_of_two_is_finer(plot, matched):
    fine, coarse = plot("fine", 500).symbol(150, 50, score=0.6), plot("coarse", 500, left=100).symbol(150, 50)
    coarse.sheet = replace(coarse.sheet, scale=600)
    layers = matched(fine, coarse, plot("far", None, left=500))
    assert layers["border_points"]["sheet"].tolist() == ["fine"]
