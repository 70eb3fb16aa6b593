import numpy as np
import pytest
from shapely import box

from bornage.evaluation import match_faces


def test_only_close_pairs_match():
    truth = np.array([box(0, 0, 10, 10), box(20, 0, 30, 10)])
    matches = match_faces(truth, np.array([box(24, 0, 34, 10), box(0, 0, 10, 9)]))
    assert (matches.true.tolist(), matches.found.tolist()) == ([0], [1])
    assert (matches.iou[0], matches.hausdorff[0]) == pytest.approx((0.9, 1))
