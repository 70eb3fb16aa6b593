from dataclasses import replace

import numpy as np
import pytest
import shapely

from bornage.georeferencing.georeference import Georeference
from bornage.georeferencing.transforms import Spline
from bornage.matching import References, Tracing
from bornage.settings import Settings
from tests.sturdiness.inputs import SHEET


@pytest.mark.parametrize("seed", range(8))
def test_a_spline_folds_no_face_beside_a_long_side(village, seed):
    sliver = shapely.Polygon([(0, 400), (1000, 400), (700, 460), (300, 402), (200, 440)])
    island, far = shapely.box(470, 388, 490, 398), shapely.box(0, 0, 1000, 100)
    below = shapely.box(0, 400, 1000, 800) - sliver
    graph = village([far, shapely.box(0, 100, 1000, 400) - island, island, sliver, below]).graph
    knots = np.mgrid[0:1001:250, 0:801:200].reshape(2, -1).T.astype(float)
    targets = knots * (1, -1) + np.random.default_rng(seed).normal(0, 6, knots.shape)
    sheet = replace(SHEET, georeference=Georeference(None, "spline", Spline.fitted(knots, targets)))

    placed = Tracing.of(sheet, graph, Settings(), References(), "").placed(sheet).graph
    assert shapely.is_valid(placed.faces).all()
    assert shapely.coverage_is_valid(placed.faces)
    assert shapely.union_all(placed.edges).equals(shapely.union_all(shapely.boundary(placed.faces)))
    assert shapely.get_num_coordinates(placed.faces[0]) == 5  # with nothing near, a side stays straight
