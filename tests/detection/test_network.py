"""The shipped detector on symbols of the generator's."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image
from scipy.spatial import KDTree

from bornage.detection import SURE, Symbols, load_detector, merge_tiles
from bornage.generator import generate_plan
from bornage.ingestion import open_sheet
from bornage.legend import SymbolKind
from bornage.tiling import Grid


@pytest.fixture(scope="module")
def plans():
    restyle = partial(replace, symbols=0.5)
    return [generate_plan(seed, 512, 384, wear=0.3, restyle=restyle) for seed in range(10)]


def detect(plan, folder, grid):
    Image.fromarray(plan.rgb).save(folder / "plan.png")
    detector = load_detector()
    with open_sheet(folder / "plan.png", zoom=1) as reader:
        tiles = [reader.tile(box, grid.halo_px) for box in reader.boxes(grid)]
        return merge_tiles(detector.detect(tile, reader.sheet, np.empty((0, 2))) for tile in tiles)


def test_it_gives_the_centre_sign_ink_and_diameter(plans, tmp_path):
    def side_by_side(parts):
        return Symbols.joined(part.placed(partial(np.add, (1000 * at, 0))) for at, part in enumerate(parts))

    found = side_by_side(detect(plan, tmp_path, Grid()) for plan in plans)
    truth = side_by_side(plan.symbols for plan in plans)
    found, truth = found[found.scores >= SURE], truth[truth.signs != SymbolKind.DOT]
    apart_px, nearest = KDTree(found.xy).query(truth.xy)
    assert len(truth) > 150
    assert (apart_px < 2).mean() > 0.8
    found, truth = found[nearest[apart_px < 2]], truth[apart_px < 2]
    assert (found.signs == truth.signs).mean() > 0.85
    assert (found.inks == truth.inks).mean() > 0.8
    assert np.median(np.abs(found.diameters_px / truth.diameters_px - 1)) < 0.08


@pytest.mark.parametrize("index", range(3))
def test_seams_neither_double_nor_lose_a_symbol(plans, tmp_path, index):
    whole, cut = (detect(plans[index], tmp_path, grid) for grid in (Grid(), Grid(128, shift_px=32)))
    assert not KDTree(cut.xy).query_pairs(2)
    for one, other in ((whole, cut), (cut, whole)):
        assert KDTree(other.xy).query(one.xy[one.scores >= SURE])[0].max() < 0.5


def test_a_struck_symbol_is_seen_as_such_or_doubted(plans, tmp_path):
    verdicts = []
    for plan in plans:
        found, struck = (
            detect(plan, tmp_path, Grid()),
            plan.symbols[plan.symbols.signs == SymbolKind.OUTDATED],
        )
        found = found[found.scores >= SURE]
        there = found[KDTree(struck.xy).query(found.xy)[0] < 2]
        verdicts += ((there.signs == SymbolKind.OUTDATED) | there.maybe_struck).tolist()
    assert len(verdicts) > 20 and np.mean(verdicts) > 0.95
