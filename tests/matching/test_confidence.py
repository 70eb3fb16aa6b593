import re
from dataclasses import replace

import numpy as np
import pytest
import shapely

import bornage
from bornage.inputs.register import Register
from bornage.legend import Cover
from bornage.matching.review import ParcelItem, priority
from bornage.ocr import Reading
from bornage.vectorization import ReviewItem
from tests.matching.mosaic.conftest import Land
from tests.matching.test_register_areas import matched, parcels_of, reading

PAGE = (-20, -20, 620, 420)


def fields():
    return Land.fields(6, 4, wobble=10)


def judged(*traced):
    return matched(traced, Register())


def with_lines(graph, name, *points, **more):
    line = shapely.LineString(points)
    return replace(graph, **{name: np.array([Land.on_map(line)])}, **more)


def test_a_clear_sheet_is_sure_and_has_no_items():
    layers = judged(fields().sheet("a", PAGE))
    assert layers["parcels"]["confidence"].min() >= 0.9 and layers["review"].empty


def test_a_seam_costs_no_confidence():
    land = fields()
    layers = judged(land.sheet("w", (-20, -20, 360, 420)), land.sheet("e", (330, -20, 620, 420)))
    assert layers["parcels"]["confidence"].min() >= 0.9 and layers["review"].empty
    assert layers["sheets"]["parcels"].sum() == 24


def test_a_misread_number_says_what_else_it_could_be():
    sheet, graph = fields().sheet("a", PAGE)
    layers = judged((sheet, reading(graph, "10", {"70": 0.985, "10": 0.01})))
    item = layers["review"].iloc[0]
    assert (
        item["chance"] == pytest.approx(1 - parcels_of(layers).loc["70", "confidence"])
        and item["chance"] > 0.3
    )
    assert (item["parcels"], item["options"][:17]) == ("70", "1: Read it as 10.")
    assert "it may be 10" in item["message"]
    [edit] = bornage.fixes_of(item["fixes"])[0].edits
    assert (edit.action, edit.layer, edit.values["text"]) == ("set", "labels", "10")


def test_a_missed_number_is_proposed_from_the_sequence():
    land = fields()
    land.numbers[9] = None
    layers = judged(land.sheet("a", PAGE))
    assert layers["review"]["reason"].tolist() == ["unnumbered_parcel", "sequence_gap"]
    assert layers["review"].loc[0, "options"].startswith("1: Number it 10.")
    assert layers["parcels"]["confidence"][layers["parcels"]["number"].isna()].tolist() == [0]


def test_a_loose_line_that_changes_no_parcel_is_no_item():
    sheet, graph = fields().sheet("a", PAGE)
    old = ReviewItem(Land.on_map(shapely.Point(250, 250)), "loose_line", "This line ends nowhere.", 0.9)
    assert judged((sheet, with_lines(graph, "loose", (240, 250), (265, 250), review_items=(old,))))[
        "review"
    ].empty


def test_a_parcel_a_hundred_times_its_neighbours_is_suspect():
    land = Land([*Land.fields(12, 1).parcels, shapely.box(0, 100, 1200, 1000)])
    layers = judged(land.sheet("a", (-20, -20, 1220, 1020)))
    assert parcels_of(layers).loc["13", "confidence"] < 0.9
    assert layers["review"]["message"].str.startswith(
        "13 is 108 times as large as its neighbours"
    ).tolist() == [True]


def test_a_scrap_is_one_item_for_itself_and_its_parcel():
    land = Land.fields(6, 4, wobble=0)
    scrap = shapely.box(200, 100, 300, 135)
    land = Land([*land.parcels[:9], land.parcels[9] - scrap, *land.parcels[10:], scrap])
    land.numbers[-1] = None
    sheet, graph = land.sheet("a", PAGE)
    false = shapely.dwithin(shapely.centroid(graph.edges), Land.on_map(shapely.Point(250, 135)), 0.1)
    review = judged((sheet, replace(graph, edge_scores=np.where(false, 0.6, 1))))["review"]
    assert review[["reason", "parcels"]].to_numpy().tolist() == [["unnumbered_parcel", "10"]]
    assert review.loc[0, "options"].startswith("1: Join it to 10.")


def test_a_house_between_two_yards_names_the_other():
    house = shapely.box(255, 110, 345, 190)
    land = Land([*(each - house for each in Land.fields(6, 4, wobble=0).parcels), house])
    land.numbers[-1], land.covers[-1] = None, Cover.BUILDING
    review = judged(land.sheet("a", PAGE))["review"]
    assert set(review["reason"]) == {"guessed_parcel"}
    assert any(
        re.search("a house was given to 1[04], and may belong to 1[04]", each) for each in review["message"]
    )


def test_a_sheet_with_no_numbers_is_one_item():
    land = fields()
    land.numbers = [None] * 24
    assert judged(land.sheet("a", PAGE))["review"]["reason"].tolist() == ["unnumbered_sheet"]


def test_items_are_ordered_by_chance_times_consequence():
    place = shapely.Point(0, 0)
    ranked = [
        ReviewItem(place, "no_plan", "", 1),
        ParcelItem(place, "two_numbers", "", 0.9, stake=2),
        ParcelItem(place, "doubtful_reading", "", 0.9),
        ParcelItem(place, "doubtful_reading", "", 0.4),
        ReviewItem(place, "unsure_colour", "", 0.8),
    ]
    assert (np.diff(list(map(priority, ranked))) < 0).all()


def merged(*labels, **more):
    """Return twenty-four fields, of which 10 and 11 are one face that holds some labels."""
    lots = Land.fields(6, 4, wobble=0).parcels
    land = Land([*lots[:9], lots[9] | lots[10], *lots[11:]])
    land.numbers = [str(each) for each in range(1, 25) if each != 11]
    sheet, graph = land.sheet("a", PAGE)
    [old] = [each for each in graph.labels if each.readings[0].text == "10"]
    new = [
        replace(old, place=Land.on_map(lot.centroid), readings=(Reading(text, 0.99),), score=score)
        for lot, (text, score) in zip(lots[9:], labels, strict=False)
    ]
    return sheet, replace(graph, labels=(*(each for each in graph.labels if each is not old), *new), **more)


@pytest.mark.parametrize("score", [0.99, 0.3])
def test_two_numbers_in_one_face_are_parted_along_what_is_left_of_the_line(score):
    stub = np.array([Land.on_map(shapely.LineString([(200, 200), (225, 201), (265, 200)]))])
    item = judged(merged(("10", 0.99), ("11", score), loose=stub))["review"].iloc[0]
    assert item["reason"] == "two_numbers" and re.match(
        "1: Divide it between 1[01] and 1[01]\\.", item["options"]
    )
    line, *labels = bornage.fixes_of(item["fixes"])[0].edits
    assert line.geometry.hausdorff_distance(Land.on_map(shapely.LineString([(200, 200), (300, 200)]))) < 5
    assert [each.values["text"] for each in labels] == ([] if score > 0.5 else ["11"])


def test_a_double_parcel_beside_a_gap_in_the_sequence_is_suspect():
    layers = judged(merged(("10", 0.99)))
    assert layers["review"]["parcels"].dropna().tolist() == ["10"]
    assert parcels_of(layers)["confidence"].idxmin() == "10"


def test_a_number_that_the_sheet_skips_may_be_that_of_a_pond():
    land = fields()
    land.numbers[9], land.covers[9] = None, Cover.WATER
    item = judged(land.sheet("a", PAGE))["review"].iloc[0]
    assert (item["reason"], item["options"]) == ("stray_number", "1: Make it parcel 10.")


def test_numbers_that_restart_are_one_item():
    land = Land.fields(6, 8, wobble=10)
    land.numbers = [str(1 + each % 8) if each // 8 % 2 else str(1 + (each + 4) % 8) for each in range(48)]
    review = judged(land.sheet("a", (-20, -20, 620, 820)))["review"]
    assert review.loc[review["reason"] == "twin_number", "message"].str.contains("restart").tolist() == [True]
    assert len(review) < 5
