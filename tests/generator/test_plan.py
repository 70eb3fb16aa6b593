import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from bornage.generator import generate_plan


def test_a_seed_gives_one_plan():
    first, again, other = (generate_plan(seed, 300, 200).rgb for seed in (5, 5, 6))
    assert first.shape == (200, 300, 3)
    assert (first == again).all()
    assert (first != other).mean() > 0.5


@settings(max_examples=15)
@given(st.integers(0, 10**6))
def test_true_faces_never_overlap(seed):
    faces = generate_plan(seed, 320, 320).faces
    assert shapely.is_valid(faces).all()
    assert shapely.union_all(faces).area == pytest.approx(shapely.area(faces).sum())


@pytest.mark.parametrize("seed", range(4))
def test_the_truth_lies_on_the_ink(seed):
    plan = generate_plan(seed, 512, 512, wear=0)
    grey = cv2.cvtColor(plan.rgb, cv2.COLOR_RGB2GRAY)
    lines = shapely.MultiLineString([path for path, _ in plan.lines]).segmentize(2)
    points = shapely.get_coordinates(lines)
    points = points[((points > 5) & (points < 507)).all(axis=1)]
    moves = [(0, 0), (2, 0), (-2, 0), (0, 2), (0, -2)]
    tones = [grey[*(points + move).astype(int).T[::-1]].mean() for move in moves]
    assert np.argmin(tones) == 0


def test_a_whole_sheet_keeps_its_map_inside_the_frame():
    plan = generate_plan(2, 700, 500, whole_sheet=True)
    assert shapely.Polygon(plan.lines[-1][0]).contains(shapely.union_all(plan.faces))
