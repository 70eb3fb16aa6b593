import sqlite3
import sys
from contextlib import closing
from subprocess import PIPE, Popen

import geopandas
import numpy as np
import pyogrio
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import Point, box

from bornage.errors import OutputError
from bornage.layers import SCHEMAS, concat_layers, make_layer
from bornage.output import check_updatable, update_parts, write_parts

ROW = [box(100 * index, 0, 100 * index + 100, 100) for index in range(3)]
GROWN = [*ROW[:2], box(200, 0, 350, 100), box(350, 0, 500, 100)]
"""One more sheet has completed the last face, and added another."""


def result(faces, points=(), review=("r1",), crs="EPSG:2056", sheet="a", ids=None):
    numbers, placing = [str(index + 1) for index in range(len(faces))], "embedded" if crs else "none"
    size = {"width_px": 500, "height_px": 100, "georeference": placing}
    return {
        "faces": make_layer(
            "faces", faces, crs, sheet=sheet, parcel_number=numbers, area_m2=shapely.area(faces)
        ),
        "border_points": make_layer("border_points", points, crs, sheet=sheet, category="1n", survey_id=ids),
        "review": make_layer("review", [Point(5, 5)] * len(review), crs, id=review, status="open", doubt=0.5),
        "sheets": make_layer("sheets", [box(0, 0, 500, 100)], crs, sheet=sheet, **size),
    }


class File:
    def __init__(self, path, layers):
        self.path = path
        write_parts([layers], path, overwrite=True, annex=lambda db: None)

    def __getitem__(self, layer):
        return geopandas.read_file(self.path, layer=layer, fid_as_index=True)

    def __setitem__(self, layer, features):
        """Saves the layer anew, with other ids."""
        features.iloc[::-1].to_file(self.path, layer=layer, index=False)

    def update(self, layers, annex=lambda db: None, **motions):
        return update_parts([layers], self.path, annex, motions=motions)

    @property
    def clashes(self):
        return self["review"]["reason"].dropna().tolist()


@pytest.fixture
def file(tmp_path):
    return File(tmp_path / "l'été #1?.gpkg", result(ROW, [Point(100, 0), Point(200, 0)]))


def test_with_no_edits_the_new_result_stands_and_ids_stay(file):
    changes = file.update(result(GROWN, [Point(100, 0)], ["r2"]))
    assert (changes.added, changes.changed, changes.removed, changes.clashes) == (2, 1, 2, 0)
    assert file["faces"].geometry.to_dict() == dict(enumerate(GROWN, 1))
    assert geopandas.read_file(file.path, layer="faces", bbox=(310, 0, 320, 9))["area_m2"].tolist() == [15000]
    info = pyogrio.read_info(file.path, "faces")
    assert (info["features"], info["total_bounds"]) == (4, (0, 0, 500, 100))
    assert set(pyogrio.list_layers(file.path)[:, 0]) == {*SCHEMAS, "layer_styles"}
    assert list(file.path.parent.iterdir()) == [file.path]


def test_edits_away_from_the_update_stay(file):
    faces = file["faces"].assign(owner=["Rey", None, None]).drop(2)
    faces.loc[1, "geometry"] = box(0, 0, 90, 100)
    faces.loc[9] = {"geometry": box(0, 200, 50, 250), "owner": "Pict"}
    file["faces"], file["notes"] = faces, faces[["geometry"]]
    file["review"] = file["review"].assign(status="dismissed")
    before = file["faces"]
    file.update(result(GROWN, [Point(100, 0), Point(200, 0)]))
    assert file["faces"].loc[[1, 3]].equals(before.loc[[1, 3]])
    assert sorted(file["faces"].area) == [2500, 9000, 15000, 15000]
    assert (len(file["notes"]), file["review"]["status"].tolist()) == (3, ["dismissed"])


def test_edited_fields_go_with_a_feature_that_grows(file):
    file["faces"] = file["faces"].assign(parcel_number=["1", "2", "3 bis"], **{'a "b"': [None, None, "Rey"]})
    file.update(result(GROWN))
    face = file["faces"].loc[1]
    assert (face.geometry, face["parcel_number"], face['a "b"'], face["area_m2"]) == (
        GROWN[2],
        "3 bis",
        "Rey",
        15000,
    )
    assert file.clashes == ["edit_carried"]


def test_a_reshaped_face_stays_and_the_new_ground_is_added_beside_it(file):
    file["faces"] = file["faces"].set_geometry([*ROW[:2], box(200, 0, 320, 100)], crs=2056)
    for _ in range(2):
        file.update(result(GROWN))
        assert sorted(file["faces"].bounds["minx"]) == [0, 100, 200, 320, 350]
        assert file["faces"].area.sum() == file["faces"].union_all().area == 50000
        assert file.clashes == ["edit_kept"]


def test_a_new_scan_brings_back_nothing_that_was_deleted(file):
    file["faces"], file["border_points"] = file["faces"].drop(2), file["border_points"].drop(1)
    moved = shapely.transform([*ROW, Point(100, 0), Point(200, 0)], lambda xy: xy + 1)
    file.update(result(moved[:3], moved[3:]))
    assert set(file["faces"].geometry) == {moved[0], moved[2]}
    assert file["border_points"].geometry.tolist() == [moved[4]]


def test_edits_follow_a_sheet_that_moves(file):
    file["faces"] = file["faces"].drop(2).assign(note=["seen", None])
    file["border_points"] = file["border_points"].drop(1).assign(category="2r")
    moved = shapely.transform([*ROW, Point(100, 0), Point(200, 0)], lambda xy: xy + np.array([70, 9]))
    file.update(result(moved[:3], moved[3:]), a=lambda xy: xy + np.array([69, 9]))
    assert file["faces"].set_index("geometry")["note"].fillna("").to_dict() == {
        moved[0]: "seen",
        moved[2]: "",
    }
    assert file["border_points"][["geometry", "category"]].to_numpy().tolist() == [[moved[4], "2r"]]


def test_a_deleted_face_leaves_no_sliver_although_the_motion_is_unknown(file):
    file["faces"] = file["faces"].drop(2)
    moved = shapely.transform(ROW, lambda xy: xy + 9)
    file.update(result(moved), a=np.asarray)
    assert set(file["faces"].geometry) == {moved[0], moved[2]}


@pytest.mark.parametrize("east", [2, 40])
def test_survey_points_are_known_by_their_ids(tmp_path, east):
    ids, x = ["1", "2", "3", "1"], np.array([100, 103, 106, 290])
    file = File(tmp_path / "a.gpkg", result(ROW, shapely.points(x, 0), ids=ids))
    file["border_points"] = file["border_points"].assign(note=list("abcd")).drop(3)
    file.update(result(ROW, shapely.points(x + east, 0), ids=ids))
    points = file["border_points"].sort_values("note")
    assert (points["survey_id"].tolist(), points["note"].tolist()) == (["1", "2", "1"], list("abd"))
    assert points.geometry.x.tolist() == [100 + east, 103 + east, 290 + east]
    assert file.clashes == ["edit_kept"]


def test_an_edited_feature_is_never_removed(file):
    file["border_points"] = file["border_points"].assign(category=["2n", "1n"])
    file.update(result(ROW))
    assert (file["border_points"]["category"].tolist(), file.clashes) == (["2n"], ["edit_kept"])


def test_new_faces_share_their_corners_with_one_that_is_kept_for_a_note(file):
    file["faces"] = file["faces"].assign(note=[None, None, "seen"])
    thirds = shapely.polygons(
        [[(200, y), (400, y * 1.1), (400, (y + 33) * 1.1), (200, y + 33)] for y in (0, 33, 66)]
    )
    file.update(result([ROW[0], box(100, 0, 190, 100), *thirds]))
    faces = file["faces"]
    assert shapely.hausdorff_distance(faces[faces["note"] == "seen"].geometry.item(), ROW[2]) < 1e-9
    assert len(faces) == 6 and shapely.coverage_is_valid(faces.geometry.to_numpy())


def test_an_edit_on_one_unplaced_scan_is_nothing_to_another(tmp_path):
    file = File(tmp_path / "a.gpkg", result(ROW, crs=None))
    with pytest.warns(UserWarning, match="'crs' was not provided"):
        file["faces"] = file["faces"].set_geometry([*ROW[:2], box(200, 0, 320, 100)])
    file.update(concat_layers([result(ROW, crs=None), result(ROW, review=(), crs=None, sheet="b")]))
    assert file["faces"].dissolve("sheet").area.to_dict() == {"a": 32000, "b": 30000}


@settings(max_examples=8)
@given(st.lists(st.sets(st.integers(1, 9).map(lambda x: 50 * x)), min_size=2, max_size=2), st.integers(0, 9))
def test_any_update_keeps_a_note_and_covers_the_ground_once(tmp_path_factory, cuts, noted):
    old, new = (shapely.box(x[:-1], 0, x[1:], 100) for x in ([0, *sorted(each), 500] for each in cuts))
    file = File(tmp_path_factory.mktemp("update") / "a.gpkg", result(old))
    file["faces"] = file["faces"].assign(
        note=["n" if at == noted % len(old) else None for at in range(len(old))]
    )
    file.update(result(new))
    faces = file["faces"]
    assert faces["note"].count() == 1
    assert shapely.coverage_is_valid(faces.geometry.to_numpy())
    assert faces.area.sum() == faces.union_all().area == 50000


def test_a_failure_leaves_the_file_as_it_was(file):
    with closing(sqlite3.connect(file.path)) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON review BEGIN SELECT RAISE(ABORT, 'no room'); END")
    before = file.path.read_bytes()
    with pytest.raises(OutputError, match="which is as it was: no room"):
        file.update(result(GROWN, review=["r2"]))
    assert file.path.read_bytes() == before


def test_edits_in_the_log_of_an_open_file_count(file):
    editor = (
        "import sqlite3, sys; db = sqlite3.connect(sys.argv[1]);"
        "db.executescript('PRAGMA journal_mode = WAL; DELETE FROM faces WHERE fid = 1'); input('saved\\n');"
        "print(*db.execute('SELECT group_concat(parcel_number) FROM faces').fetchone())"
    )
    with Popen([sys.executable, "-c", editor, file.path], stdin=PIPE, stdout=PIPE, text=True) as gis:
        assert gis.stdout.readline() == "saved\n"
        check_updatable(file.path)
        file.update(result(GROWN))
        assert gis.communicate("\n")[0] == "2,3,4\n"


def test_a_reprojected_layer_is_refused(file):
    file["faces"] = file["faces"].to_crs(4326)
    with pytest.raises(OutputError, match="faces was given another CRS"):
        file.update(result(GROWN))


@pytest.mark.parametrize(
    ("name", "cause"), [("b.gpkg", "no such file"), ("a.shp", "only a .gpkg"), ("a.gpkg", "not a database")]
)
def test_what_cannot_be_updated(tmp_path, name, cause):
    (tmp_path / "a.gpkg").write_text("notes " * 99)
    with pytest.raises(OutputError, match=cause):
        check_updatable(tmp_path / name)
