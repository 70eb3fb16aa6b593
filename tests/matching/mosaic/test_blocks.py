"""Blocks that are joined apart give what one run gives, to the last bit and in the same order."""

import geopandas
import numpy as np
import pandas as pd
import pytest
import shapely

from bornage.inputs.register import Register
from bornage.inputs.survey_files import read_survey
from bornage.matching import PlacedSheet, References, match_sheets
from bornage.matching.border_points import PointMatcher
from bornage.matching.mosaic import JoinOrder, JoinRules
from bornage.matching.steps import blocks_of, first_misfit, join_block
from bornage.output.parts import gathered
from bornage.settings import Settings


@pytest.mark.parametrize(("columns", "rows", "count"), [(5, 4, 3), (7, 1, 7)])
def test_blocks_equal_one_run(land, tmp_path, columns, rows, count):
    fields, rng = land.fields(2 * columns, 2 * rows), np.random.default_rng(0)
    parcels = list(fields.parcels)
    if rows == 1:  # one parcel runs through all sheets, and so beyond a block's neighbours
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

    def new_points():
        return PointMatcher(settings, references.survey, None)

    joined = [join_block(order, steps, load, new_points, Register()) for steps in blocks_of(order, count)]
    blocks, seams = zip(*joined, strict=True)
    assert [first_misfit(each) for each in (seams, seams[1:], seams[:-1])] == [None, 0, count - 1]
    whole, apart = (
        gathered(match_sheets(sheets, load, settings, references, part_of=rules, blocks=each))
        for each in (None, blocks)
    )
    assert len(whole["border_points"]) == len(corners)
    for name, layer in whole.items():
        pd.testing.assert_frame_equal(apart[name].to_wkb(), layer.to_wkb(), check_exact=True)
