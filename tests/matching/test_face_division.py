import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from bornage.matching.face_division import cut_between

FIELD = shapely.box(0, 0, 400, 200)
WEST, EAST = shapely.Point(30, 100), shapely.Point(370, 100)


@given(st.integers(0, 10_000), st.sampled_from([0.05, 1, 3]))
def test_a_cut_parts_its_labels_and_loses_no_ground(seed, pixel):
    rng = np.random.default_rng(seed)
    lines = shapely.linestrings(
        rng.uniform(0, (400, 200), (rng.integers(0, 5), 1, 2)) + rng.normal(0, 25, (3, 2))
    )
    one, other = shapely.points(rng.uniform((5, 5), (150, 195), (2, 2)) + np.array([(0, 0), (245, 0)]))
    face, one, other, *lines = shapely.transform([FIELD, one, other, *lines], lambda xy: xy * pixel + 2.5e6)
    if cut := cut_between(face, np.array(lines, object), one, [other], pixel):
        assert cut.part.contains(one) and cut.rest.contains(other)
        assert cut.part.area + cut.rest.area == pytest.approx(face.area)
    assert cut or lines


def test_a_cut_follows_a_broken_line_far_from_the_middle():
    pieces = shapely.linestrings([[(100, 0), (110, 80)], [(112, 110), (120, 190)]])
    cut = cut_between(FIELD, pieces, WEST, [EAST], 1)
    assert cut.part.area == pytest.approx(110 * 200, rel=0.03) and cut.undrawn == pytest.approx(35, abs=10)


def test_with_no_line_a_cut_runs_midway_and_is_all_undrawn():
    cut = cut_between(FIELD, np.empty(0, object), WEST, [EAST], 1)
    assert cut.part.area == pytest.approx(200 * 200, rel=0.05) and cut.undrawn == cut.line.length
