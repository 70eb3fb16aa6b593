import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bornage.objects import scoring
from bornage.objects.boxes import SAME_IOU, Boxes, fuse_boxes, iou
from bornage.objects.tiles import score_tiles


def boxes(*rows, classes=None):
    table = np.array(rows, float).reshape(-1, 5)
    return Boxes(table[:, :4], np.array(classes or [0] * len(table), int), table[:, 4])


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(0, 700))
def test_boxes_are_settled_as_one_by_one_would(seed, count):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 200, (count, 2))
    bounds = np.hstack([corners, corners + rng.uniform(5, 60, (count, 2))])
    given = Boxes(bounds, np.zeros(count, int), np.linspace(1, 0.1, count))
    kept = []
    for row in range(count):
        if not (iou(bounds[kept], bounds[row]) > SAME_IOU).any():
            kept.append(row)
    assert fuse_boxes([given[rng.permutation(count)]]).scores.tolist() == given.scores[kept].tolist()


def test_views_share_the_score_and_the_sides():
    both = fuse_boxes([boxes((0, 0, 20, 20, 0.8), (50, 0, 70, 20, 0.9)), boxes((2, 0, 22, 20, 0.8))])
    assert both.scores.tolist() == [0.8, 0.45]
    assert both.bounds[0] == pytest.approx([1, 0, 21, 20])


def test_a_true_object_is_matched_once_and_only_in_its_class():
    true = boxes((0, 0, 10, 10, 1), (20, 0, 30, 10, 1), (40, 0, 50, 10, 1))
    found = boxes(
        (0, 0, 10, 10, 0.5), (1, 0, 11, 10, 0.9), (24, 0, 34, 10, 1), (40, 0, 50, 10, 1), classes=[0, 0, 0, 1]
    )
    assert scoring.match_boxes(found, true).tolist() == [-1, 0, -1, -1]
    assert scoring.match_boxes(found, true, reach=4).tolist() == [-1, 0, 1, -1]


def test_the_threshold_lies_well_inside_the_gap():
    scores, right = np.array([0.9, 0.8, 0.7, 0.3, 0.2]), np.array([True, True, True, False, False])
    assert scoring.best_threshold(scores, right, 3) == pytest.approx(0.5, abs=0.05)
    assert scoring.average_precision(scores, right, 4) == 0.75


def test_calibrated_scores_are_the_chance_of_being_right():
    rng = np.random.default_rng(0)
    found = Boxes(np.zeros((4000, 4)), np.zeros(4000, int), rng.uniform(0.05, 0.95, 4000))
    right = rng.random(4000) < scoring.calibrated(found, (3, -2)).scores
    assert scoring.fit_calibration(found.scores, right) == pytest.approx((3, -2), abs=0.25)


def test_a_tile_takes_the_best_box_that_it_really_shows():
    tiles = np.array([(0, 0, 100, 100), (100, 0, 200, 100), (200, 0, 300, 100)], float)
    verdicts = score_tiles(tiles, boxes((82, 0, 102, 20, 0.9), (190, 0, 210, 20, 0.3), classes=[0, 1]))
    assert verdicts.scores.tolist() == [0.9, 0.3, 0.3]
    assert verdicts.classes.tolist() == [0, 1, 1]
