from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import Point, box

from bornage.inputs.numerals import Numeral
from bornage.legend import Cover, Ink
from bornage.matching.numbers.numbering import number_faces, read_sheet, with_review_items
from bornage.matching.numbers.review import missing_runs, sequence_gaps
from bornage.settings import Settings


def number(sheet, register=(), **settings):
    graph, listed = sheet.graph, frozenset(Numeral(value, "") for value in register)
    writing = read_sheet(graph, Settings(**settings), listed)
    return with_review_items(graph, number_faces(graph, writing, graph.public))


def texts(numbering, series="parcel"):
    return [each and each.reading.text for each in numbering.of_face[series]]


def reasons(numbering):
    return sorted(item.reason for item in numbering.review_items)


def run_with(middle):
    return [*map(str, range(570, 580)), middle, *map(str, range(581, 590))]


def test_neighbours_settle_a_doubtful_reading(street):
    row = street(run_with({"530": 0.7, "580": 0.2}))
    chosen = number(row).of_face["parcel"][10]
    assert (chosen.reading.text, chosen.method) == ("580", "context")
    assert texts(number(row, context=False))[10] == "530"


def test_a_number_that_another_parcel_has_loses(street):
    assert texts(number(street(run_with({"583": 0.6, "580": 0.3}))))[10] == "580"


def test_a_clear_reading_stands_and_is_surprising(street):
    numbering = number(street(run_with({"1930": 0.985, "580": 0.01})))
    assert texts(numbering)[10] == "1930"
    assert numbering.of_face["parcel"][10].surprising


@given(st.integers(0, 10_000))
def test_numbers_in_no_sequence_are_left_as_read(street, seed):
    best, second = np.random.default_rng(seed).choice(np.arange(1000, 9999), (2, 40), replace=False)
    row = street([{str(one): 0.8, str(other): 0.1} for one, other in zip(best, second, strict=True)])
    assert np.mean(np.array(texts(number(row))) == best.astype(str)) >= 0.97


def test_a_weak_candidate_fills_a_gap_but_nothing_is_invented(street):
    row = street(run_with(None))
    assert texts(number(row))[10] is None
    row.write(10, {"580": 0.8}, score=0.2)
    row.write(3, {"590": 0.8}, score=0.2)
    numbering = number(row)
    assert texts(numbering) == run_with("580")
    assert [each.reading.text for each in numbering.numbers["parcel"] if each.method == "context"] == ["580"]


def test_a_letter_taken_for_a_digit_is_no_number(street):
    row = street(run_with("580"))
    row.write(4, {"3": 0.6}, score=0.7)
    numbering = number(row)
    assert [each.reading.text for each in numbering.others] == ["3"]
    assert reasons(numbering) == []


def test_the_register_chooses(street):
    chosen = number(street([{"17": 0.6, "77": 0.35}]), register=[77, 78]).of_face["parcel"][0]
    assert (chosen.reading.text, chosen.method) == ("77", "register")


@pytest.mark.parametrize(
    ("cover", "setting", "series"),
    [
        (Cover.BUILDING, "auto", "building"),
        (Cover.UNBUILT, "auto", "second"),
        (Cover.BUILDING, "parcel", "second"),
        (Cover.UNBUILT, "building", "building"),
    ],
)
def test_the_role_of_red_numbers(street, cover, setting, series):
    row = street(["1", "2", "3"])
    row.covers[:] = cover
    for face in range(3):
        row.write(face, str(200 + face), ink=Ink.RED)
    numbering = number(row, red_numbers=setting)
    assert texts(numbering) == ["1", "2", "3"]
    assert texts(numbering, series) == ["200", "201", "202"]


def test_an_estate_keeps_its_one_number(street):
    row = street(["80", *[None] * 5])
    row.covers[1:] = Cover.BUILDING
    for face in range(1, 6):
        row.write(face, str(200 + face), ink=Ink.RED)
    assert texts(number(row), "building") == [None, "201", "202", "203", "204", "205"]


def test_another_communes_register_is_not_used(street):
    numbering = number(street(run_with({"580": 0.6, "5": 0.3})), register=range(1, 100))
    assert texts(numbering) == run_with("580")
    assert reasons(numbering) == ["wrong_register"]


def test_an_enclave_with_no_number_is_a_guess(village):
    enclave = box(10, 10, 30, 30)
    field = village([box(0, 0, 60, 60) - enclave, enclave])
    field.write(0, "12")
    assert number(field).parcels.guessed == (1,)


def test_a_sheet_numbered_in_red_alone(street):
    row = street([None, None])
    row.covers[:] = Cover.BUILDING
    row.write(0, "8", ink=Ink.RED)
    row.write(1, "9", ink=Ink.RED)
    assert number(row).parcels.numbers == ("8", "9")


def test_namesakes_join_only_if_they_touch(street):
    numbering = number(street(["80", "080", "81", "80"]))
    assert numbering.parcels.of_face.tolist() == [0, 0, 1, 2]
    assert reasons(numbering) == []  # twins are found over the whole commune


def test_hooks_are_followed_but_never_between_two_numbers(street):
    row = street(["5", None, "6", "7"])
    row.hook(1, 2)
    row.hook(2, 3)
    assert number(row).parcels.of_face.tolist() == [0, 1, 1, 2]


def test_a_house_makes_no_hole_in_its_yard(village):
    house, yard = box(10, 10, 30, 30), box(0, 0, 60, 60)
    farm = village([yard - house, house])
    farm.covers[1] = Cover.BUILDING
    farm.write(0, "12")
    parcels = number(farm).parcels
    assert parcels.numbers == ("12",)
    assert parcels.shapes[0].equals(yard)


def test_a_house_between_two_yards_is_a_guess(street):
    row = street(["5", None, "6"])
    row.covers[1] = Cover.BUILDING
    assert number(row).parcels.guessed == (1,)


def test_a_public_road_takes_no_number(village):
    town = village([box(0, 60, 90, 400), *(box(x, 0, x + 30, 60) for x in (0, 30, 60))])
    town.covers[0] = Cover.ROAD
    for face, text in enumerate(("24", "21", "22", "23")):
        town.write(face, text)
    numbering = number(town)
    assert numbering.parcels.numbers == ("21", "22", "23")
    assert reasons(numbering) == ["stray_number"]


def test_gaps_in_the_sequence_unless_another_sheet_fills_them(street):
    places = {value: Point(value, 0) for value in (1, 2, 3, 4, 7, 8, 9, 10, 90)}
    assert [item.message for item in sequence_gaps(places, {6})] == ["The sequence skips 5."]


def test_every_missing_register_entry_is_reported_in_runs():
    register = frozenset(Numeral(value, "") for value in range(1, 101))
    found = {Numeral(value, "") for value in (50, 51, 53, *range(54, 101))}
    assert [(run[0].value, len(run)) for run in missing_runs(register, found)] == [(1, 49), (52, 1)]


def test_context_never_gives_two_neighbours_one_number(street):
    row = street([*map(str, range(110, 118)), {"119": 0.5, "117": 0.4}, "118", "120", "121"])
    numbering = number(row)
    assert texts(numbering)[7:9] == ["117", "119"]
    assert len(numbering.parcels.numbers) == 12


def test_a_doubtful_repeat_of_the_neighbour_gives_way_to_the_sequence(street):
    assert texts(number(street(run_with({"579": 0.6, "580": 0.3}))))[10] == "580"


def test_numbers_may_restart_in_each_street(street):
    odd = [str(value) for value in range(1, 24, 2)]
    row = street([*odd, *odd[:6], {"18": 0.55, "13": 0.4}, *odd[7:], *odd])
    assert texts(number(row)) == odd * 3


def test_the_sheets_prefix_settles_a_doubtful_one(street):
    zurich = [f"HG{value}" for value in (7689, 120, 5512, 4830, 901, 7012)]
    row = street([*zurich, {"HC3307": 0.5, "463307": 0.2, "HG3307": 0.2}])
    assert texts(number(row)) == [*zurich, "HG3307"]
    assert "wrong_register" not in reasons(number(row, register=[7689, 120, 5512, 4830, 901, 7012, 3307]))


def test_a_stray_prefix_loses_where_numbers_have_none(street):
    assert texts(number(street(run_with({"S580": 0.7, "580": 0.2}))))[10] == "580"


def test_red_numbers_are_the_parcels_if_they_name_most_of_them_once(street):
    row = street([None] * 20)
    for face in range(20):
        row.write(face, str(200 + face), ink=Ink.RED)
    for face in range(14):  # the owners' house numbers
        row.write(face, str(8 + face % 3))
    assert texts(number(row)) == [str(200 + face) for face in range(20)]


def test_a_faded_red_number_stays_in_its_series(street):
    row = street([None] * 30)
    for face in range(30):
        row.write(face, str(200 + face), ink=Ink.BLACK if face == 12 else Ink.RED)
    assert texts(number(row))[12] == "212"


def test_smaller_house_numbers_in_the_same_ink_are_a_series_of_their_own(street):
    row = street([None] * 20)
    for face in range(20):
        row.write(face, {str(950 + face): 0.8}, score=0.9, height_px=16 + face % 3)
        row.write(face, str(2 * face + 1), height_px=11 + face % 2)
    numbering = number(row)
    assert texts(numbering) == [str(950 + face) for face in range(20)]
    assert texts(numbering, "building") == [str(2 * face + 1) for face in range(20)]


def test_houses_that_continue_their_yards_sequence_are_parcels(street):
    row = street([None] * 40)
    row.covers[1::2] = Cover.BUILDING
    for face in range(40):
        row.write(face, str(1 + face), height_px=9 if face % 2 else 13)
    assert texts(number(row)) == [str(1 + face) for face in range(40)]


def test_an_acreage_does_not_name_its_field(street):
    row = street([{"41": 0.9}, "42", "43"])
    for x, text in ((4, "6"), (14, "1"), (25, "30")):
        row.write(0, text)
        row.labels[-1] = replace(row.labels[-1], place=Point(x, 50))
    numbering = number(row)
    assert [each.reading.text for each in numbering.numbers["parcel"]] == ["41", "42", "43"]


def test_a_sheet_that_reads_in_a_mirror_says_so(street):
    row = street(["41", "42", "43"])
    row.labels = [replace(each, readings=(replace(*each.readings, mirrored=True),)) for each in row.labels]
    assert reasons(number(row)) == ["mirrored_sheet"]


def test_a_clear_acreage_does_not_outdo_a_less_clear_number(street):
    row = street([*map(str, range(40, 59)), {"69": 0.66, "59": 0.25}, *map(str, range(60, 66))])
    row.write(19, "10")
    assert texts(number(row))[19] == "59"


def test_the_one_gap_in_a_full_sequence_outweighs_a_stray_reading(street):
    assert texts(number(street(run_with({"880": 0.9, "580": 0.02}))))[10] == "580"
