"""Blocks that are joined apart give what one run gives, to the last bit and in the same order."""

from dataclasses import replace
from itertools import chain, combinations

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from bornage.georeferencing.transforms import Polynomial
from bornage.inputs.register import Register
from bornage.inputs.survey_files import read_survey
from bornage.layers.quality import gathered
from bornage.matching import PlacedSheet, References, match_sheets
from bornage.matching.border_points import PointMatcher
from bornage.matching.mosaic import JoinOrder, JoinRules
from bornage.matching.steps import join_block
from bornage.settings import Settings
from bornage.storage import decode, encode


@pytest.mark.parametrize(("columns", "rows", "most"), [(5, 4, 4), (7, 1, 1)])
def test_blocks_equal_one_run(land, tmp_path, columns, rows, most):
    fields, rng = land.fields(2 * columns, 2 * rows), np.random.default_rng(0)
    parcels = list(fields.parcels)
    if rows == 1:  # one parcel runs through all sheets, and so through all blocks
        parcels = [shapely.union_all(parcels[::2]), *parcels[1::2]]
    fields = land(parcels)
    corners = np.unique(shapely.get_coordinates(parcels), axis=0)
    geopandas.GeoSeries(land.on_map(shapely.points(corners)), crs=2056).to_file(tmp_path / "survey.gpkg")
    references, settings = References(survey=read_survey(tmp_path / "survey.gpkg")), Settings()
    placed = {}
    for x, y in np.ndindex(columns, rows):
        bounds = 200 * np.array([x, y, x + 1, y + 1]) + (10, 10, 50, 50)
        sheet, graph = fields.sheet(f"{x}-{y}", bounds, off=rng.uniform(-1, 1, 2), scale=1000)
        placed[sheet.name] = PlacedSheet.of(sheet, graph, settings, references, "models")
    sheets = [each.sheet for each in placed.values()]
    order = JoinOrder(sheets, rules := JoinRules.of(sheets))

    def load(sheet):
        return placed[sheet.name]

    blocks, fronts = [], {}
    for index, (steps, after) in enumerate(order.blocks(most)):
        points, taken = PointMatcher(settings, references.survey, None), map(decode, map(fronts.pop, after))
        block, front = join_block(order, steps, taken, load, points, Register())
        blocks.append(block)
        fronts[index] = encode(front)
    assert list(map(decode, fronts.values())) == [([], [])]
    whole, apart = (
        gathered(match_sheets(sheets, load, settings, references, part_of=rules, blocks=each))
        for each in (None, blocks)
    )
    assert len(whole["border_points"]) == len(corners)
    for name, layer in whole.items():
        pd.testing.assert_frame_equal(apart[name].to_wkb(), layer.to_wkb(), check_exact=True)


@pytest.fixture(scope="module")
def order_of(land):
    """Gives the order of sheets of 40 m, which lie at some multiples of 35 m."""
    sheet = land.fields(2, 2).sheet("sheet", (0, 0, 200, 200))[0]

    def at(x, y):
        mapping = Polynomial.from_affine(
            np.array([[0.2, 0, 2_600_000 + 35 * x], [0, -0.2, 1_200_000 + 35 * y]])
        )
        return replace(sheet.georeference, mapping=mapping)

    def order_of(places):
        sheets = [replace(sheet, name=str(index), georeference=at(*xy)) for index, xy in enumerate(places)]
        return JoinOrder(sheets, JoinRules.of(sheets))

    return order_of


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=40), st.integers(1, 8))
def test_blocks_that_do_not_follow_from_each_other_share_no_ground(order_of, places, most):
    order = order_of(places)
    blocks, earlier = order.blocks(most), []
    assert list(chain(*(steps for steps, _ in blocks))) == list(range(len(places)))
    assert all(0 < len(steps) <= most for steps, _ in blocks)
    for _, after in blocks:
        earlier.append(set(after).union(*(earlier[each] for each in after)))
    grounds = [shapely.union_all([order.origins[step].sheet.footprint for step in own]) for own, _ in blocks]
    for one, other in combinations(range(len(blocks)), 2):
        assert one in earlier[other] or grounds[one].disjoint(grounds[other])


def test_most_of_a_large_series_can_be_joined_side_by_side(order_of):
    chains = []
    for steps, after in order_of(list(np.ndindex(32, 32))).blocks(32):
        chains.append(len(steps) + max((chains[each] for each in after), default=0))
    assert max(chains) < 32 * 32 / 4
