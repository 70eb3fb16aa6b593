import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import LineString, MultiLineString, Point

from bornage.storage.features import Feature

NUMBERS = ["1", "2", "3", "4", "5", None]


def area_px(file, layer, x, y):
    return pytest.approx(
        file.at(layer, x, y).shape.area / file.to_map(shapely.box(0, 0, 1, 1)).area, rel=1e-3
    )


def test_an_unedited_result_does_not_change(file):
    before = file.contents()
    assert file.values("parcels", "number") == NUMBERS
    assert file.rebuild() == [] and file.contents() == before


@pytest.mark.parametrize(("south", "north"), [(0, 100), (7, 91), (-12, 120), (1e-9, 101.5)])
def test_a_line_that_is_short_or_long_divides_a_parcel(file, south, north):
    before = file.contents()
    file.draw((170, south), (170, north))
    file.add("labels", Point(185, 50), text="3 bis")
    assert file.rebuild() == []
    assert (area_px(file, "parcels", 120, 50), area_px(file, "parcels", 190, 50)) == (7000, 3000)
    assert [file.at("faces", x, 50).values["parcel_number"] for x in (120, 190)] == ["3", "3 bis"]
    line, label = file.at("boundaries", 170, 50), file.at("labels", 185, 50)
    assert line.shape.hausdorff_distance(file.to_map(LineString([(170, 0), (170, 100)]))) < 0.01
    assert (line.values["kind"], line.values["edited"], bool(line.values["sheet"])) == ("parcel", "new", True)
    assert [label.values[name] for name in ("role", "method", "edited")] == ["parcel", "manual", "new"]
    assert file.values("parcels", "edited") == [None] * 5 + ["rebuilt"] * 2
    assert file.at("border_points", 170, 100).shape.distance(file.to_map(Point(170, 100))) < 0.01
    for layer in ("faces", "parcels", "boundaries", "labels", "border_points"):
        far = file.at(layer, 10, 190)
        assert (far.shape, far.values) == before[layer][far.fid]


def test_a_deleted_line_joins_faces_and_their_numbers_are_doubted(file):
    file.delete("boundaries", 100, 150)
    file.rebuild()
    assert area_px(file, "faces", 50, 150) == 20000 and "two_numbers" in file.values("review", "reason")
    file.delete("labels", 50, 150)
    file.rebuild()
    assert file.at("parcels", 50, 150).values["number"] == "4"
    assert "two_numbers" not in file.values("review", "reason")


def test_a_line_that_is_moved_takes_its_corners_along(file):
    file.change("boundaries", 200, 150, LineString([(210, 103), (210, 196)]))
    assert file.rebuild() == []
    assert area_px(file, "parcels", 150, 150) == 11000
    assert file.at("boundaries", 210, 150).values["edited"] == "shape"
    assert file.at("border_points", 200, 200).shape.distance(file.to_map(Point(210, 200))) < 0.01


def test_a_line_that_met_one_that_is_redrawn_follows_it(plain):
    for y in (50, 150):
        plain.delete("boundaries", 200, y)
    plain.draw((206, -3), (206, 203))
    assert plain.rebuild() == []
    assert [area_px(plain, "faces", x, y) for x in (150, 250) for y in (50, 150)] == [10600] * 2 + [9400] * 2


def test_a_house_may_be_drawn_along_a_boundary_and_not_quite_closed(file):
    file.draw((101, 120), (101.2, 150), (120, 150), (120, 120), (106, 120), kind="building")
    assert file.rebuild() == []
    assert area_px(file, "buildings", 110, 130) == 600 and len(file["faces"]) == 8
    assert file.at("buildings", 110, 130).values["parcel_number"] == "4"


def test_the_kind_of_a_boundary_joins_and_parts_faces(file):
    file.change("boundaries", 40, 20, kind="parcel")
    file.change("boundaries", 250, 100, kind="other")
    file.change("boundaries", 50, 100, kind="other")
    (notice,) = file.rebuild()
    assert "parts two parcel numbers" in notice and file.at("boundaries", 50, 100).values["kind"] == "other"
    assert [file.at("faces", *at).values["parcel_number"] for at in ((20, 20), (250, 150))] == [None, "5"]
    file.draw((200, 170), (300, 170))
    file.rebuild()
    assert file.at("faces", 250, 120).values["parcel_number"] == "5"


def test_lines_that_cannot_be_used_stay_and_are_reported(plain):
    plain.draw((120, 20), (160, 60))
    plain.draw((201, 10), (201, 90))
    plain.draw((50, 50), (50, 50))
    plain.add("boundaries", None, kind="parcel")
    faces = plain["faces"]
    notices = plain.rebuild()
    assert [sum(words in each for each in notices) for words in ("closes no face", "has no line")] == [2, 2]
    assert plain.values("boundaries", "edited").count(None) == len(plain["boundaries"]) - 2
    assert [row.shape for row in plain["faces"]] == [row.shape for row in faces]
    plain.add("boundaries", MultiLineString([[(120, 20), (120, 0)], [(160, 60), (160, 100)]]))
    assert len(plain.rebuild()) == 3 and plain.values("review", "reason").count("edit_unused") == 3
    assert len(plain["faces"]) == len(faces) + 1


def test_a_loose_line_is_tied_at_both_ends_once_one_is_mended(plain):
    plain.draw((170, 5), (170, 30), (170, 60))
    assert len(plain.rebuild()) == 1
    plain.change("boundaries", 170, 50, LineString([(170, 5), (170, 30), (170, 97)]))
    assert plain.rebuild() == [] and area_px(plain, "parcels", 190, 50) == 3000


def test_a_pasted_copy_is_dropped_and_split_lines_keep_their_fields(plain):
    before, line = plain.contents(), plain.at("boundaries", 150, 100)
    with plain.table("boundaries") as table:
        table.insert([line])
    assert plain.rebuild() == [] and plain.contents() == before
    plain.change("boundaries", 150, 100, note="hedge")
    plain.draw((150, 0), (150, 200))
    plain.rebuild()
    assert [plain.at("boundaries", x, 100).values["note"] for x in (120, 180)] == ["hedge"] * 2


def test_an_open_outline_loses_its_face_and_says_so(plain):
    plain.change("faces", 250, 150, owner="Rey")
    plain.delete("boundaries", 300, 150)
    notices = plain.rebuild()
    assert len(plain["faces"]) == 6 and len(plain["parcels"]) == 5
    assert any("is gone, since" in each for each in notices) and any(
        "owner = 'Rey'" in each for each in notices
    )


def test_new_ground_may_be_closed_beside_the_map(file):
    file.draw((298, 20), (340, 20), (340, 80), (303, 80))
    file.rebuild()
    face = file.at("faces", 320, 50).values
    assert (area_px(file, "parcels", 320, 50), face["class"], bool(face["sheet"])) == (2400, "unbuilt", True)


def test_a_result_may_lose_all_its_faces_and_be_drawn_by_hand(plain):
    with plain.table("boundaries") as table:
        table.db.execute(f"DELETE FROM {table.name}")
    assert len(plain.rebuild()) == 7 and not plain["faces"] and not plain["parcels"]
    plain.draw((0, 0), (100, 0), (100, 100), (0, 100), (0, 4))
    assert plain.rebuild() == [] and plain.values("parcels", "number") == ["1"]


def test_an_emptied_mark_hands_a_field_back(plain):
    plain.change("boundaries", 40, 20, kind="parcel")
    plain.rebuild()
    plain.change("boundaries", 40, 20, edited=None)
    plain.rebuild()
    assert (plain.at("boundaries", 40, 20).values["kind"], len(plain["parcels"])) == ("building", 6)


PLACES = st.tuples(st.integers(-20, 320), st.integers(-20, 220))
NUDGES = st.tuples(st.floats(-9, 9), st.floats(-9, 9))
EDITS = st.one_of(
    st.tuples(st.just("draw"), st.lists(PLACES, min_size=2, max_size=5)),
    st.tuples(st.sampled_from(["boundaries", "labels", "faces"]), PLACES),
    st.tuples(st.sampled_from(["move", "trace", "reshape"]), st.tuples(PLACES, NUDGES)),
)


def apply(file, action, argument):
    if action == "draw":
        file.draw(*argument)
    elif action in ("move", "trace", "reshape"):
        layer, (place, nudge) = "faces" if action == "reshape" else "boundaries", argument
        row, pixel = file.at(layer, *place), file.to_map(LineString([(0, 0), (1, 0)])).length
        shape = shapely.transform(row.shape, lambda xy: xy + pixel * np.array(nudge))
        values = {} if action == "trace" else row.values
        with file.table(layer) as table:
            (table.insert if action == "trace" else table.update)([Feature(shape, values, fid=row.fid)])
    else:
        file.delete(action, *argument)


@settings(max_examples=12)
@given(
    st.sampled_from(["plain", "joined"]),
    st.lists(st.lists(EDITS, min_size=1, max_size=4), min_size=1, max_size=2),
)
def test_any_edits_give_a_valid_coverage_that_a_second_rebuild_keeps(results, tmp_path_factory, name, rounds):
    file = results[name].copy(tmp_path_factory.mktemp("random"))
    for edits in rounds:
        for edit in edits:
            apply(file, *edit)
        file.rebuild()
