"""The shift between plan and survey, in millimetres on paper."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bornage.matching.border_points.shift import estimate_shift


def estimated(points, marks):
    return estimate_shift(points, marks, np.ones(len(marks)))


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_a_smooth_shift_is_found_through_missing_and_false_marks(seed):
    rng = np.random.default_rng(seed)
    points = rng.uniform(0, 300, (400, 2))
    shift = rng.uniform(-2, 2, 2) + 2 * np.sin(points[:, ::-1] / 80 + rng.uniform(0, 7, 2))
    marks = np.vstack([(points + shift + rng.normal(0, 0.25, (400, 2)))[80:], rng.uniform(0, 300, (150, 2))])
    assert np.quantile(np.hypot(*(estimated(points, marks) - shift).T), 0.95) < 0.6


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_marks_that_have_nothing_to_do_with_the_survey_make_no_large_shift(seed):
    points, marks = np.random.default_rng(seed).uniform(0, 300, (2, 200, 2))
    assert np.median(np.hypot(*estimated(points, marks).T)) < 0.6


def test_one_point_cannot_drag_a_shift_to_a_far_mark():
    assert not estimated(np.array([(10.0, 10)]), np.array([(15.0, 10)])).any()


def test_an_evenly_spaced_row_takes_the_least_shift():
    points = np.column_stack([np.arange(40) * 6.0, np.zeros(40)])
    assert estimated(points, points + np.array([2, 1])) == pytest.approx(np.tile([2, 1], (40, 1)), abs=0.2)
