"""Where lines turn or meet, in pixels."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from bornage.detection import SURE
from bornage.matching.border_points.corners import find_corners


def clear(*lines):
    xy, scores = find_corners(np.array(lines, object))
    return xy[scores >= SURE]


@given(st.integers(3, 8), st.floats(0, 7), st.floats(30, 500))
def test_a_polygon_has_its_corners_wherever_its_outline_starts(count, turn, radius_px):
    corners = radius_px * np.exp(1j * (turn + np.arange(count) * 2 * np.pi / count))
    outline = np.array([corners[[0, -1]].mean(), *corners])
    found = clear(shapely.LineString(np.column_stack([outline.real, outline.imag])[[*range(count + 1), 0]]))
    assert len(found) == count
    assert np.abs((found @ (1, 1j))[:, None] - corners).min(axis=0).max() < 1e-6


@pytest.mark.parametrize("radius_px", [30, 100, 600])
def test_a_curve_has_no_clear_corner(radius_px):
    assert not len(clear(shapely.LineString(shapely.Point(0, 0).buffer(radius_px, 32).exterior.coords[:80])))


@pytest.mark.parametrize(("side_px", "count"), [(30, 0), (100, 1)])
def test_a_slight_bend_is_a_corner_between_long_sides(side_px, count):
    assert len(clear(shapely.LineString(side_px * np.array([(-1, 0), (0, 0), (1, 0.2)])))) == count


def test_a_junction_is_a_corner_and_an_end_is_none():
    arms = [shapely.LineString([(0, 0), end]) for end in ((50, 0), (-50, 0), (0, 50))]
    assert clear(*arms).tolist() == [[0, 0]]
    assert not len(clear(*arms[:2]))


def test_a_line_that_closes_no_parcel_has_corners_only_under_survey_points(plot, matched, places):
    sheet = plot().parcel(shapely.box(20, 20, 80, 80))
    sheet.loose = [shapely.LineString([(50, 20), (50, 40), (70, 50)])]
    assert len(matched(sheet)["border_points"]) == 4
    survey = {"junction": (50, 20), "bend": (50, 40), "side": (60, 45), "end": (70, 50)}
    layers = matched(sheet, survey=survey)
    assert list(places(layers["border_points"]).values()) == ["5n", "5n", "undetermined", "5n"]
    assert layers["review"]["reason"].tolist() == ["undetermined_point", *["faint_corner"] * 3]
