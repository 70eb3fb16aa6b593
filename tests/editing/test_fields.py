import pytest
import shapely
from shapely import Point, box

from tests.editing.test_lines import area_px


def test_labels_are_retyped_moved_and_given_other_roles(file):
    file.change("labels", 50, 50, text="A12")
    file.change("labels", 150, 150, Point(250, 150))
    file.change("labels", 250, 50, role="other")
    file.add("labels", Point(20, 20), text="77", role="Building ")
    file.add("labels", Point(60, 160), text=" ")
    (notice,) = file.rebuild()
    assert "has no text" in notice
    numbers = [
        file.at("parcels", *at).values["number"] for at in ((50, 50), (150, 150), (250, 150), (250, 50))
    ]
    assert numbers == ["A12", None, "4", None]
    assert [file["buildings"][0].values[name] for name in ("number", "parcel_number")] == ["77", "A12"]
    assert file.values("labels", "edited") == [None, None, "new", "new", "role", "shape", "text"]
    assert file.values("review", "reason").count("unnumbered_parcel") == 2


def test_a_typed_label_beats_a_read_one_and_twins_are_found(plain):
    plain.add("labels", Point(60, 160), text="5")
    plain.rebuild()
    assert plain.at("parcels", 50, 150).values["number"] == "5"
    assert {"two_numbers", "twin_number"} <= set(plain.values("review", "reason"))


def test_a_class_makes_and_unmakes_buildings_and_parcels(file):
    file.change("faces", 250, 150, **{"class": "road"})
    file.change("faces", 150, 50, **{"class": "building"})
    file.change("faces", 50, 150, **{"class": "forest"})
    (notice,) = file.rebuild()
    assert "'forest' was not used" in notice and file.at("faces", 50, 150).values["class"] == "forest"
    assert (len(file["parcels"]), file.values("buildings", "parcel_number")) == (5, ["1", "3"])
    assert "unnumbered_parcel" not in file.values("review", "reason")
    assert file.at("faces", 250, 150).values["edited"] == "class"


def test_numbers_typed_into_polygons_become_labels(file):
    file.change("parcels", 50, 50, number="11")
    file.change("faces", 250, 150, parcel_number="6", second_number="906")
    file.change("buildings", 20, 20, number="7")
    file.change("parcels", 150, 50, number=None)
    assert file.rebuild() == []
    assert file.values("parcels", "number") == ["11", "2", "4", "5", "6", None]
    assert file.at("parcels", 250, 150).values["second_number"] == "906"
    assert [file.at("faces", 20, 20).values[name] for name in ("parcel_number", "building_number")] == [
        "11",
        "7",
    ]
    assert file.values("labels", "text") == ["11", "2", "3", "4", "5", "6", "7", "906"]


def test_a_number_that_a_label_overrules_is_reported(plain):
    plain.change("faces", 20, 20, parcel_number=None)
    assert ["overruled" in each for each in plain.rebuild()] == [True]


def test_a_scale_typed_into_the_sheets_stays_and_is_reported(plain):
    plain.change("sheets", 0, 0, scale=500)
    assert ["scale typed into sheets" in each for each in plain.rebuild()] == [True]
    assert plain.values("sheets", "scale") == [500]


def test_faces_that_are_split_merged_or_reshaped_move_the_boundaries(plain):
    was = plain.at("faces", 150, 50).values
    plain.change("faces", 150, 50, box(100, 0, 170, 100))
    plain.add("faces", box(170, 0, 200, 100), **was)
    plain.delete("faces", 250, 150)
    plain.change("faces", 250, 50, box(200, 0, 300, 200))
    plain.change("faces", 50, 150, box(0, 100, 80, 200))
    assert plain.rebuild() == []
    places = ((120, 50), (190, 50), (250, 150), (50, 150), (150, 150))
    assert [area_px(plain, "parcels", *at) for at in places] == [7000, 3000, 20000, 8000, 12000]


def test_a_deleted_face_stays_deleted_until_it_gets_a_label(plain):
    plain.draw((120, 120), (140, 120), (140, 140), (120, 140), (120, 120))
    plain.rebuild()
    plain.delete("faces", 130, 130)
    plain.delete("faces", 250, 150)
    assert plain.rebuild() == [] and len(plain["faces"]) == 6
    plain.draw((100, 170), (200, 170))
    plain.rebuild()
    assert len(plain["faces"]) == 7
    plain.add("labels", Point(130, 130), text="9")
    plain.rebuild()
    assert area_px(plain, "parcels", 130, 130) == 400


def test_buildings_may_be_drawn_reshaped_and_deleted(plain):
    plain.change("buildings", 20, 20, box(10, 10, 30, 40))
    plain.add("buildings", box(110, 110, 130, 130), number="8")
    assert plain.rebuild() == []
    assert [area_px(plain, "faces", *at) for at in ((20, 20), (70, 70), (120, 120))] == [600, 9400, 400]
    assert plain.values("buildings", "number") == ["8", None]
    plain.delete("buildings", 20, 20)
    plain.rebuild()
    assert plain.at("faces", 20, 20).values["class"] == "unbuilt"


def test_a_reshaped_parcel_stays_and_is_reported(plain):
    plain.change("parcels", 150, 50, shapely.MultiPolygon([box(100, 0, 190, 100)]))
    plain.change("labels", 150, 50, text="33")
    plain.delete("parcels", 250, 150)
    assert len(plain.rebuild()) == 2
    parcel = plain.at("parcels", 150, 50)
    assert (parcel.shape.area, parcel.values["number"], len(plain["parcels"])) == (9000, "33", 5)


@pytest.mark.parametrize("layer", ["faces", "parcels"])
def test_own_fields_go_to_both_halves_and_none_is_dropped_unsaid(plain, layer):
    plain.change(layer, 150, 50, owner="Rey")
    plain.change(layer, 50, 150, owner="Pict")
    plain.change(layer, 150, 150, owner="Naz", note="wet")
    plain.draw((170, 0), (170, 100))
    plain.delete("boundaries", 100, 150)
    (notice,) = plain.rebuild()
    assert [plain.at(layer, x, 50).values["owner"] for x in (120, 190)] == ["Rey", "Rey"]
    merged = plain.at(layer, 50, 150).values
    assert merged["note"] == "wet" and ({"Pict", "Naz"} - {merged["owner"]}).pop() in notice


def test_edited_points_stay_as_the_lines_change(file):
    file.change("border_points", 100, 100, category="1r")
    file.change("border_points", 200, 100, Point(207, 100))
    file.delete("border_points", 100, 200)
    file.add("border_points", Point(150, 150), category="3b")
    count = len(file["border_points"])
    file.rebuild()
    point = file.at("border_points", 100, 100).values
    assert [point[name] for name in ("nature", "colour", "Signe", "edited")] == [
        "marker",
        "red",
        "borne",
        "category",
    ]
    file.draw((100, 170), (200, 170))
    file.rebuild()
    assert len(file["border_points"]) == count + 2
    assert {"category", "new", "shape"} < set(file.values("border_points", "edited"))


def test_a_dismissed_item_stays_so_although_its_face_changes(file):
    file.change("review", 250, 150, status="dismissed")
    file.draw((200, 140), (100, 140))
    file.draw((290, 100), (290, 0))
    file.rebuild()
    face = file.at("faces", 250, 150).shape
    assert [row.values["status"] for row in file["review"] if face.contains(row.shape)] == ["dismissed"]


def test_edits_outlive_an_update_and_the_next_rebuild_mends_the_seam(results, hamlet, tmp_path):
    file = results["west"].copy(tmp_path)
    file.draw((0, 170), (100, 170))
    file.draw((100, 20), (170, 20))
    file.change("labels", 50, 150, text="22")
    file.rebuild()
    file.change("review", 50, 185, status="dismissed")
    file.update(hamlet.sheet("east", (130, -9, 309, 209)))
    file.rebuild()
    assert (area_px(file, "parcels", 50, 150), file.at("parcels", 50, 150).values["number"]) == (7000, "22")
    assert file.at("review", 50, 185).values["status"] == "dismissed"
    assert area_px(file, "parcels", 150, 150) == 10000 and file.at("faces", 250, 50).values["edited"] is None
    file.draw((170, 20), (200, 20))
    assert file.rebuild() == []
    assert (area_px(file, "parcels", 150, 10), area_px(file, "parcels", 150, 50)) == (2000, 8000)


def test_a_dismissed_item_stays_so_when_a_house_is_drawn_around_it(file):
    file.change("review", 250, 150, status="dismissed")
    file.draw((240, 140), (260, 140), (260, 160), (240, 160), (240, 140), kind="building")
    file.rebuild()
    assert file.values("review", "status") == ["dismissed"]


def test_parcels_with_no_number_that_are_joined_keep_one_item(plain):
    plain.draw((200, 120), (300, 120))
    plain.rebuild()
    assert plain.values("review", "reason").count("unnumbered_parcel") == 2
    plain.delete("boundaries", 250, 120)
    plain.rebuild()
    assert plain.values("review", "reason").count("unnumbered_parcel") == 1


@pytest.mark.parametrize(("mark", "number"), [(None, "8"), ("role", None)])
def test_a_reading_that_was_not_used_counts_once_it_is_retyped(plain, mark, number):
    plain.change("labels", 50, 150, role="other")
    plain.rebuild()
    plain.change("labels", 50, 150, edited=mark)
    plain.rebuild()
    plain.change("labels", 50, 150, text="8")
    assert plain.rebuild() == [] and plain.at("parcels", 50, 150).values["number"] == number
