import json

import numpy as np
import pytest
import shapely
from geopandas import GeoDataFrame
from hypothesis import given
from hypothesis import strategies as st

from bornage.errors import TableError
from bornage.evaluation import read_truth, score_points
from bornage.evaluation.points import pair_nearest

X, Y = 2_570_000, 1_160_000


def points(xs, **fields):
    return GeoDataFrame(fields, geometry=[shapely.Point(X + x, Y + 50) for x in xs], crs=2056)


@pytest.fixture
def truth(tmp_path):
    table = points([10, 11, 50, 150, 900], Code_type_=[1, 2, 3, 5, 5], Couleur=list("bbrnn"))
    table.to_file(tmp_path / "truth.gpkg")
    return tmp_path / "truth.gpkg"


@pytest.fixture
def result():
    pages = [shapely.box(X + x, Y, X + x + 100, Y + 100) for x in (0, 100)]
    sheets = GeoDataFrame(
        {"sheet": ["west", "east"], "scale": 1000, "width_px": 500, "height_px": 500},
        geometry=pages,
        crs=2056,
    )
    found = points(
        [10.2, 53, 150, 170],
        category=["1b", "3r", "5n", "1n"],
        sheet=["west", "west", "east", "east"],
        survey_id=None,
    )
    return {"sheets": sheets, "border_points": found}


@pytest.mark.parametrize("crs", [2056, 4326])
def test_one_found_point_serves_one_true_point_in_reach(result, truth, crs):
    scores = score_points({name: layer.to_crs(crs) for name, layer in result.items()}, read_truth(truth))
    assert scores.pairs["found"].tolist() == ["1b", "undetermined", "undetermined", "5n"]
    assert scores.off_sheets == 1
    assert {name: each.macro.recall for name, each in scores.sheets.items()} == {"east": 1, "west": 1 / 3}


def test_without_a_scale_the_reach_goes_by_pixels(result, truth):
    result["sheets"]["scale"] = None
    assert score_points(result, read_truth(truth)).pairs["found"].tolist() == [
        "1b",
        "undetermined",
        "3r",
        "5n",
    ]


def test_with_a_survey_only_its_points_count(result, truth):
    result["border_points"]["survey_id"] = [None, None, "7", None]
    assert score_points(result, read_truth(truth)).pairs["found"].tolist().count("undetermined") == 3


def test_a_result_without_points_scores_nothing(result, truth):
    result["border_points"] = result["border_points"][:0]
    assert score_points(result, read_truth(truth)).overall.macro.f1 == 0


def test_a_truth_that_misses_every_sheet_is_an_error(result, truth):
    result["sheets"] = result["sheets"].set_geometry(result["sheets"].translate(0, 500))
    with pytest.raises(TableError, match="no true point lies on a sheet"):
        score_points(result, read_truth(truth))


def test_the_command_prints_tables_or_json(bornage, result, truth, tmp_path):
    for name, layer in result.items():
        layer.to_file(tmp_path / "result.gpkg", layer=name)
    command = ("evaluate", tmp_path / "result.gpkg", "--truth", truth)
    assert "macro 0.500 0.500 0.500 4" in " ".join(bornage(*command).stdout.split())
    figures = json.loads(bornage(*command, "--json").stdout)["border_points"]
    assert figures["sheets"]["west"]["confusion"]["2b"] == {"undetermined": 1}
    assert "no GeoPackage of bornage" in bornage("evaluate", truth, "--truth", truth, status=1).stderr


spots = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=15).map(
    lambda xy: shapely.points(np.reshape(xy, (-1, 2)))
)


@given(spots, spots)
def test_pairs_are_exclusive_and_leave_no_two_in_reach(one, other):
    i, j = pair_nearest(one, other, 2)
    assert len(set(i)) == len(set(j)) == len(i)
    assert (shapely.distance(one[i], other[j]) <= 2).all()
    assert (shapely.distance(np.delete(one, i)[:, None], np.delete(other, j)) > 2).all()
