"""The shipped detector on symbols of the generator's."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from bornage.detection import SURE, load_detector
from bornage.generator import generate_plan
from bornage.ingestion import open_sheet
from bornage.legend import Sign
from bornage.tiling import Grid


@pytest.fixture(scope="module", params=[11, 12])
def plan(request):
    return generate_plan(request.param, 640, 512, wear=0.3, restyle=partial(replace, symbols=0.5))


def detect(plan, folder, grid):
    Image.fromarray(plan.rgb).save(folder / "plan.png")
    detector = load_detector()
    with open_sheet(folder / "plan.png", zoom=1) as reader:
        tiles = [reader.tile(box, grid.halo_px) for box in reader.boxes(grid)]
        return detector.gathered(detector.detect(tile, reader.sheet, np.empty((0, 2))) for tile in tiles)


def test_it_gives_the_centre_sign_ink_and_diameter(plan, tmp_path):
    found, truth = detect(plan, tmp_path, Grid()), plan.symbols[plan.symbols.signs != Sign.DOT]
    found = found[found.scores >= SURE]
    apart_px, nearest = KDTree(found.xy).query(truth.xy)
    assert len(truth) > 15
    assert (apart_px < 2).mean() > 0.8
    found, truth = found[nearest[apart_px < 2]], truth[apart_px < 2]
    assert (found.signs == truth.signs).mean() > 0.85
    assert (found.inks == truth.inks).mean() > 0.8
    assert np.median(np.abs(found.diameters_px / truth.diameters_px - 1)) < 0.08


def test_seams_neither_double_nor_lose_a_symbol(plan, tmp_path):
    whole, cut = (detect(plan, tmp_path, grid) for grid in (Grid(), Grid(128, shift_px=32)))
    assert not KDTree(cut.xy).query_pairs(2)
    for one, other in ((whole, cut), (cut, whole)):
        assert KDTree(other.xy).query(one.xy[one.scores >= SURE])[0].max() < 0.5
