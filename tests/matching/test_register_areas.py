from dataclasses import replace

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from bornage.inputs.numerals import Numeral
from bornage.inputs.register import Register, RegisterTable
from bornage.layers.quality import gathered
from bornage.matching import References, match
from bornage.matching.face_division import divided
from bornage.ocr import Reading
from bornage.settings import Settings
from bornage.vectorization.coverage import sides_of
from tests.matching.mosaic.conftest import PIXEL_M, Land

WIDTHS = (60, 150, 45, 100, 210, 75, 130, 50, 175, 90, 115, 65, 240, 80, 40, 160)
EDGES = np.cumsum((0, *WIDTHS)).tolist()
STRIPS = [shapely.box(left, 0, left + width, 100) for left, width in zip(EDGES, WIDTHS, strict=False)]
PAGE = (-20, -20, EDGES[-1] + 20, 120)
AREAS_M2 = shapely.area(STRIPS) * PIXEL_M**2


def register(areas=AREAS_M2, headings=("Owner", "Surface m2"), cells=lambda area: [f"{area:.0f}"]):
    rows = tuple((f"{at:03}", *cells(area)) for at, area in enumerate(areas))
    return Register(
        {None: RegisterTable(tuple(Numeral(at + 1, "") for at in range(len(areas))), headings, rows)}
    )


def matched(traced, listed=None):
    sheets, graphs = zip(*traced, strict=True)
    return gathered(
        match(sheets, graphs, Settings(), References(register() if listed is None else listed), "")
    )


def parcels_of(layers):
    return layers["parcels"].set_index("number")


def reading(graph, old, readings):
    new = tuple(Reading(*each) for each in readings.items())
    labels = (replace(each, readings=new) if each.readings[0].text == old else each for each in graph.labels)
    return replace(graph, labels=tuple(labels))


def test_columns_and_areas_come_onto_the_parcels():
    layers = matched([Land(STRIPS).sheet("a", PAGE)], register(headings=("Number", "Surface m2")))
    row = parcels_of(layers).loc["8"]
    assert row[["register_Number", "Surface m2", "register_check"]].tolist() == ["007", "200", "agrees"]
    assert row["register_area_m2"] == 200 and layers["parcels"]["register_decided"].isna().all()
    assert layers["sheets"].loc[0, ["parcels", "sure_share", "agreeing_share", "open_items"]].tolist() == [
        16,
        1,
        1,
        0,
    ]


def test_the_register_gives_areas_to_an_unplaced_sheet():
    layers = matched([Land(STRIPS).sheet("a", PAGE, placed=False)])
    assert parcels_of(layers).loc["5", "area_m2"] == pytest.approx(AREAS_M2[4], rel=0.001)


@pytest.mark.parametrize("headings", [("Owner", "Poses", "Toises"), ("Owner", "Hold", "Öl")])
@pytest.mark.parametrize("placed", [True, False])
def test_a_local_unit_is_measured_on_the_plan(headings, placed):
    listed = register(AREAS_M2 / 0.9, headings, lambda area: map(str, divmod(round(area), 400)))
    parcels = parcels_of(matched([Land(STRIPS).sheet("a", PAGE, placed=placed)], listed))
    assert set(parcels["register_check"]) == {"agrees"}
    assert parcels.loc["13", "register_area_m2"] == pytest.approx(
        AREAS_M2[12] if placed else np.nan, rel=0.01, nan_ok=True
    )


@pytest.mark.parametrize("areas", [(300, 300), (600, 600), (450, 150)], ids=["halves", "owners", "uses"])
def test_rows_are_parts_of_a_parcel_or_repeat_it(areas):
    table = register().table(None)
    rows = (table.rows[0], ("x", str(areas[0])), *table.rows[2:], ("y", str(areas[1])))
    listed = Register({None: replace(table, numerals=(*table.numerals, Numeral(2, "")), rows=rows)})
    row = parcels_of(matched([Land(STRIPS).sheet("a", PAGE)], listed)).loc["2"]
    assert row[["Owner", "register_area_m2", "register_check"]].tolist() == ["x; y", 600, "agrees"]


def test_areas_choose_between_readings():
    sheet, graph = Land(STRIPS).sheet("a", PAGE)
    graph = reading(reading(graph, "3", {"0": 1}), "4", {"3": 0.8, "4": 0.1})
    graph = reading(graph, "0", {"4": 0.8, "3": 0.1})
    parcels = parcels_of(matched([(sheet, graph)]))
    assert set(parcels["register_check"]) == {"agrees"}
    assert sorted(parcels.index[parcels["register_decided"] == "number"]) == ["3", "4"]


def test_a_face_whose_label_was_missed_gets_the_entry_of_its_size():
    land = Land(STRIPS)
    land.numbers[3:5] = None, None
    layers = matched([land.sheet("a", PAGE)])
    assert parcels_of(layers).loc[["4", "5"], "area_m2"].tolist() == pytest.approx(AREAS_M2[3:5])
    inferred = layers["labels"].query("role == 'inferred'")
    assert sorted(inferred["text"]) == ["4", "5"] and set(inferred["method"]) == {"register"}


def test_a_face_of_another_size_gets_no_number():
    land, areas = Land(STRIPS), AREAS_M2.copy()
    land.numbers[3], areas[3] = None, 1.5 * areas[3]
    layers = matched([land.sheet("a", PAGE)], register(areas))
    assert layers["parcels"]["number"].isna().sum() == 1
    assert sorted(layers["review"]["reason"]) == ["not_found", "unnumbered_parcel"]


def test_a_scrap_joins_the_parcel_that_lacks_it():
    scrap = shapely.box(EDGES[4], 70, EDGES[5], 100)
    land = Land([*STRIPS[:4], STRIPS[4] - scrap, *STRIPS[5:], scrap])
    land.numbers[-1] = None
    layers = matched([land.sheet("a", PAGE)])
    assert parcels_of(layers).loc["5", ["register_check", "register_decided"]].tolist() == [
        "agrees",
        "outline",
    ]
    assert (len(layers["parcels"]), len(layers["faces"])) == (16, 17)


@pytest.mark.parametrize(("offset", "parcels"), [(0, 16), (60, 15)], ids=["where the areas say", "elsewhere"])
def test_a_faint_line_is_taken_only_if_it_gives_the_areas(offset, parcels):
    land = Land([*STRIPS[:3], STRIPS[3] | STRIPS[4], *STRIPS[5:]])
    land.numbers = [str(each) for each in range(1, 17) if each != 4]
    sheet, graph = land.sheet("a", PAGE)
    x = EDGES[4] - offset
    line = Land.on_map(shapely.MultiLineString([[(x, -0.3), (x, 100.3)]]))
    layers = matched([(sheet, replace(graph, rejected=np.array([line]), rejected_scores=np.array([0.1])))])
    assert len(layers["parcels"]) == parcels and shapely.coverage_is_valid(layers["faces"].geometry)
    if not offset:
        assert parcels_of(layers).loc[["4", "5"], "register_decided"].tolist() == [
            "number, outline",
            "outline",
        ]


@pytest.mark.parametrize(("offset", "parcels"), [(0, 16), (60, 15)], ids=["where the areas say", "elsewhere"])
def test_a_broken_line_between_two_numbers_is_closed_only_if_it_gives_both_areas(offset, parcels):
    land = Land([*STRIPS[:3], STRIPS[3] | STRIPS[4], *STRIPS[5:]])
    land.numbers = [str(each) for each in range(1, 17) if each != 4]
    sheet, graph = land.sheet("a", PAGE)
    fourth = replace(
        graph.labels[3], place=Land.on_map(shapely.Point(EDGES[3] + 15, 50)), readings=(Reading("4", 0.99),)
    )
    stub = Land.on_map(shapely.LineString([(EDGES[4] - offset, 0), (EDGES[4] - offset, 55)]))
    layers = matched([(sheet, replace(graph, labels=(*graph.labels, fourth), loose=np.array([stub])))])
    assert len(layers["parcels"]) == parcels and shapely.coverage_is_valid(layers["faces"].geometry)


def test_an_error_of_the_register_changes_nothing_and_goes_to_review():
    areas = AREAS_M2.copy()
    areas[[1, 8]] = areas[[8, 1]] * (1.0, 0.7)
    layers = matched([Land(STRIPS).sheet("a", PAGE)], register(areas))
    assert layers["parcels"]["register_decided"].isna().all()
    assert sorted(layers["review"].query("reason == 'area_mismatch'")["message"].str[:28]) == [
        "2 is 14% smaller than in the",
        "9 is 67% larger than in the ",
    ]


@pytest.mark.parametrize("areas", [AREAS_M2[::-1], 4 * AREAS_M2], ids=["another commune", "another scale"])
def test_areas_that_are_not_the_sheets_are_one_item(areas):
    assert matched([Land(STRIPS).sheet("a", PAGE)], register(areas))["review"]["reason"].tolist() == [
        "wrong_areas"
    ]


def test_a_parcel_across_a_seam_is_compared_whole():
    land, middle = Land(STRIPS), EDGES[8] + 70
    west, east = land.sheet("w", (-20, -20, middle + 20, 120)), land.sheet("e", (middle - 20, *PAGE[1:]))
    layers = matched([west, east])
    assert set(layers["parcels"]["register_check"]) == {"agrees"} and layers["review"].empty
    alone = matched([west])
    assert parcels_of(alone).loc["9", "register_check"] == "listed"
    assert "7 entries of the register are taken to lie beyond these sheets: 10 to 16." in set(
        alone["review"]["message"]
    )


@settings(max_examples=25, deadline=None)
@given(st.integers(0, 8), st.floats(0, np.pi), st.floats(-20, 20))
def test_a_divided_graph_is_still_a_coverage(face, angle, shift):
    graph = Land.fields(3, 3).sheet("a", (-9, -9, 309, 309), placed=False)[1]
    middle, way = (
        np.array(graph.faces[face].centroid.coords[0]) + shift,
        np.array([np.cos(angle), np.sin(angle)]),
    )
    line = shapely.LineString([middle - 200 * way, middle + 200 * way]) & graph.faces[face].buffer(0.3)
    new = divided(graph, face, line, 0.2)
    assert len(new.faces) == 10 and shapely.coverage_is_valid(new.faces)
    assert shapely.area(new.faces).sum() == pytest.approx(shapely.area(graph.faces).sum())
    assert (np.sort(new.sides) == np.sort(sides_of(new.edges, new.faces))).all()
    assert all(new.faces[label.face].intersects(label.place) for label in new.labels)
