import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from shapely import Point

from bornage.errors import BornageError
from tests.editing.conftest import File
from tests.matching.mosaic.conftest import CORNER, Land
from tests.test_stored import stored


def control_points(path, sources, targets, crs="EPSG:2056"):
    rows = [f"{x},{y},{u},{v},1" for (u, v), (x, y) in zip(sources.tolist(), targets.tolist(), strict=True)]
    path.write_text("\n".join([f"#CRS: {crs}", "mapX,mapY,sourceX,sourceY,enable", *rows]))
    return path


@pytest.fixture
def place(plain, tmp_path):
    """Georeferences the hamlet where the land lies, or some metres east of it."""

    def run(east_m=0, **options):
        land = np.array([(0, 0), (300, 0), (300, 200), (0, 200)])
        gcps = control_points(
            tmp_path / "a.points", land + np.array([9, -209]), land * 0.2 + CORNER + (east_m, 0)
        )
        plain.to_map = lambda shape: shapely.affinity.translate(Land.on_map(shape), east_m)
        return plain.rebuild(gcps=gcps, **options)

    return run


@pytest.fixture
def survey(tmp_path):
    places = Land.on_map(shapely.points([(101, 101), (171, 101), (201, 1), (250, 50), (201, 201)]))
    geopandas.GeoDataFrame({"id": list("abcde"), "height": 431.5}, geometry=places, crs=2056).to_file(
        tmp_path / "s.gpkg"
    )
    return tmp_path / "s.gpkg"


def test_a_result_is_placed_with_its_edits_and_takes_a_neighbour(plain, place, hamlet):
    plain.draw((70, 100), (70, 200))
    plain.change("review", 250, 150, status="dismissed")
    plain.delete("border_points", 0, 0)
    count = len(plain["border_points"]) + 2
    assert place() == []
    assert {pyogrio.read_info(plain.path, name)["crs"] for name in plain.contents()} == {"EPSG:2056"}
    assert plain.values("parcels", "area_m2") == pytest.approx([120, 280, *[400] * 5])
    assert len(geopandas.read_file(plain.path, layer="faces", bbox=plain.to_map(Point(250, 50)).bounds)) == 1
    assert (
        plain.at("review", 250, 150).values["status"] == "dismissed" and len(plain["border_points"]) == count
    )
    (sheet,) = plain["sheets"]
    assert sheet.values["georeference"] == "affine control points" and sheet.values["rmse_px"] < 0.01

    before = plain.contents()
    plain.update(Land([shapely.box(300, 0, 400, 100)]).sheet("b", (291, -9, 409, 109)))
    assert plain.rebuild() == [] and len(plain["faces"]) == 9
    assert "edit_kept" not in plain.values("review", "reason")
    for layer in ("faces", "parcels", "boundaries"):
        row = plain.at(layer, 72, 150)
        assert (row.shape, row.values) == before[layer][row.fid]


def test_placing_keeps_the_corners_that_rebuilds_made_unless_they_were_deleted(plain, place):
    plain.change("boundaries", 200, 150, shapely.LineString([(203, 100), (203, 200)]))
    plain.draw((70, 100), (70, 200))
    plain.rebuild()
    plain.delete("border_points", 70, 200)
    plain.rebuild()
    before = plain.contents()["border_points"].keys()
    place()
    assert plain.contents()["border_points"].keys() == before
    assert plain.at("border_points", 203, 200).shape.distance(plain.to_map(Point(203, 200))) < 0.01


def test_a_first_survey_meets_the_edited_lines_and_points_and_is_never_moved(plain, place, survey):
    plain.draw((170, 0), (170, 100))
    plain.change("border_points", 100, 100, category="1r", note="seen")
    with pytest.raises(BornageError, match="needs the scale"):
        place(survey=survey)
    place(survey=survey, scale=2000)
    points = {row.values["survey_id"]: row for row in plain["border_points"]}
    assert [points[name].values["category"] for name in "abcde"] == ["1r", "5n", "5n", "undetermined", "5n"]
    assert (len(points), points["a"].values["note"], points["a"].values["height"]) == (5, "seen", 431.5)
    assert [points[name].shape for name in "abcde"] == list(geopandas.read_file(survey).geometry)

    plain.change("review", 250, 50, status="dismissed")
    plain.delete("border_points", 200, 200)
    place(east_m=-8)
    moved = {row.values["survey_id"]: row for row in plain["border_points"]}
    assert {name: (row.fid, row.shape) for name, row in moved.items()} == {
        name: (points[name].fid, points[name].shape) for name in "abcd"
    }
    assert moved["a"].values["category"] == "1r" and moved["c"].values != points["c"].values
    items = [row.values["status"] for row in plain["review"] if row.shape == points["d"].shape]
    assert items == ["dismissed"]


def test_a_survey_point_is_judged_again_when_a_line_reaches_it(results, survey, tmp_path):
    file = results["joined"].copy(tmp_path)
    file.rebuild(survey=survey, scale=2000)
    assert file.values("review", "reason").count("undetermined_point") == 2
    file.draw((170, 0), (170, 100))
    file.rebuild()
    point = file.at("border_points", 170, 100).values
    assert [point[name] for name in ("survey_id", "category", "edited")] == ["b", "5n", "rebuilt"]
    assert file.values("review", "reason").count("undetermined_point") == 1


def test_a_stored_result_is_placed_anew_by_points_in_its_old_coordinates(tmp_path):
    file = File(tmp_path / "a.gpkg")
    file.path.write_bytes(stored(1))
    before, corners = file.contents(), shapely.get_coordinates(file["sheets"][0].shape)[:4]
    file.rebuild(gcps=control_points(tmp_path / "a.points", corners, corners + np.array([0.2, 0]), crs=""))
    after = file.contents()
    for fid, (shape, values) in before["faces"].items():
        assert shapely.affinity.translate(shape, 0.2).equals_exact(after["faces"][fid][0], 1e-4)
        assert after["faces"][fid][1] == values | {"area_m2": pytest.approx(values["area_m2"])}
    kept = ("survey_id", "quality", "height", "checked")
    old, new = (
        {
            fid: (shape, *map(values.get, kept))
            for fid, (shape, values) in each["border_points"].items()
            if values["survey_id"]
        }
        for each in (before, after)
    )
    assert old == new and before["border_points"] != after["border_points"]


def test_items_that_were_deleted_do_not_return(plain, place, survey):
    plain.draw((120, 20), (160, 60))
    place(survey=survey, scale=2000)
    assert {"edit_unused", "undetermined_point"} <= set(plain.values("review", "reason"))
    with plain.table("review") as table:
        table.db.execute("DELETE FROM review")
    plain.change("labels", 50, 50, text="01")
    assert plain.rebuild() == [] and not plain["review"]
    assert place(east_m=0.5) == [] and not plain["review"]
    plain.change("labels", 50, 50, text="1")
    assert plain.rebuild() == [] and not plain["review"]
