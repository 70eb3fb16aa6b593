import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import box

from bornage.evaluation import match_faces
from bornage.inputs.numerals import Numeral
from bornage.inputs.register import Register, RegisterTable
from bornage.legend import Cover
from bornage.matching import References, match
from bornage.settings import Settings

SEAM_REASONS = {"sheets_disagree", "open_seam", "carried_line", "number_conflict", "gap"}
WEST, EAST = (-20, -20, 260, 320), (140, -20, 420, 320)


def reasons(layers):
    return set(layers["review"]["reason"]) & SEAM_REASONS


def quarters(land, x, y, overlap, offs, limits=False):
    cells = [(-50, -50, x, y), (x, -50, 450, y), (-50, y, x, 350), (x, y, 450, 350)]
    return [
        land.sheet(
            name,
            np.add(cell, (-overlap, -overlap, overlap, overlap)),
            off=off,
            limit=box(*cell) & box(0, 0, 400, 300) if limits else None,
        )
        for name, cell, off in zip("cadb", cells, offs, strict=True)
    ]


def errors(most):
    return st.lists(st.tuples(*[st.floats(-most, most)] * 2), min_size=4, max_size=4)


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(110, 290), st.integers(110, 190), st.integers(0, 60), errors(2))
def test_any_four_pieces_give_each_parcel_once(land, joined, seed, x, y, overlap, offs):
    fields = land.fields(4, 3, seed)
    layers = joined(*quarters(fields, x, y, overlap, offs))
    found = match_faces(fields.on_map(fields.parcels), layers["parcels"].geometry.to_numpy(), 0.85)
    assert len(found.true) == len(layers["faces"]) == 12
    assert layers["faces"].union_all().interiors[:] == []
    assert layers["labels"]["text"].is_unique
    for true, number in zip(found.true, layers["parcels"]["number"].fillna("")[found.found], strict=True):
        assert number in (fields.numbers[true], "")


@settings(max_examples=15)
@given(st.integers(0, 999), st.integers(110, 290), st.integers(0, 60), errors(30), st.booleans())
def test_sheets_that_fit_badly_still_give_a_coverage(land, joined, seed, x, overlap, offs, limits):
    sheets = quarters(land.fields(4, 3, seed), x, 150, overlap, offs, limits)
    shown = shapely.union_all([shapely.union_all(g.faces) & (g.limit or s.footprint) for s, g in sheets])
    assert joined(*sheets)["faces"].union_all().buffer(2.5).contains(shown)


def test_a_boundary_runs_straight_across_a_seam_and_a_limit_is_none(land, joined):
    fields = land.fields(4, 3)
    layers = joined(*quarters(fields, 150, 150, 30, [(0, 0)] * 4, limits=True))
    assert shapely.get_num_coordinates(layers["faces"].simplify(1e-3)).tolist() == [5] * 12
    assert layers["boundaries"]["colour"].notna().all()
    assert set(layers["sheets"]["valid_area"]) == {"limit"}
    assert "a; b; c; d" in set(layers["parcels"]["sheets"])
    assert len(layers["border_points"]) == 20
    assert not reasons(layers)


def test_the_order_of_the_scans_does_not_matter(land, joined):
    sheets = quarters(land.fields(4, 3), 170, 160, 40, [(2, 0), (0, -2), (1, 1), (0, 0)])
    one, other = joined(*sheets), joined(*sheets[::-1])
    assert all(one[name].equals(other[name]) for name in one)


@pytest.mark.parametrize(("scales", "winner"), [((500, 1000), "west"), ((1000, 500), "east")])
def test_the_finer_scale_wins(land, joined, scales, winner):
    fields = land.fields(4, 3, wobble=0)
    sheets = {
        "west": fields.sheet("west", (-20, -20, 340, 320), scale=scales[0]),
        "east": fields.sheet("east", (60, -20, 420, 320), scale=scales[1], off=(2, 2)),
    }
    parcel = joined(*sheets.values())["parcels"].set_index("number").loc["5"]
    assert parcel["sheets"] == winner
    assert shapely.hausdorff_distance(parcel.geometry, sheets[winner][1].faces).min() < 1e-4


def test_at_one_scale_the_sheet_with_the_whole_parcel_wins(land, joined):
    fields = land.fields(4, 3, wobble=0)
    parcels = joined(fields.sheet("a", WEST), fields.sheet("b", EAST, off=(2, 2)))["parcels"]
    assert parcels.set_index("number")["sheets"][["5", "8"]].tolist() == ["a", "b"]


@pytest.mark.parametrize(
    ("east", "off", "reason"),
    [(EAST, (20, 0), "sheets_disagree"), ((260, -20, 420, 320), (0, 25), "open_seam"),
     ((280, -20, 420, 320), (0, 0), "gap")],
)  # fmt: skip
def test_what_does_not_fit_is_reported_and_not_bent(land, joined, east, off, reason):
    fields = land.fields(4, 3)
    sheets = fields.sheet("a", WEST), fields.sheet("b", east, off=off)
    layers = joined(*sheets)
    assert reason in reasons(layers)
    drawn = shapely.union_all([edge for _, graph in sheets for edge in graph.edges])
    assert drawn.buffer(1.6).contains(layers["boundaries"].union_all())


def test_a_line_that_one_sheet_lost_is_carried_on(land, joined):
    whole = land([box(0, 0, 300, 100), box(0, 100, 300, 200), box(300, 0, 400, 100), box(300, 100, 400, 200)])
    leaky = land([whole.parcels[0] | whole.parcels[1], *whole.parcels[2:]])
    leaky.numbers = [None, "3", "4"]
    layers = joined(whole.sheet("a", (-20, -20, 200, 220)), leaky.sheet("b", (200, -20, 420, 220)))
    assert (
        len(match_faces(whole.on_map(whole.parcels), layers["parcels"].geometry.to_numpy(), 0.99).true) == 4
    )
    assert reasons(layers) == {"carried_line"}


def test_the_edge_of_a_scan_is_no_line_even_if_its_graph_says_so(land, joined):
    fields = land.fields(4, 3)
    west, east = fields.sheet("a", (-20, -20, 250, 320)), fields.sheet("b", (250, -20, 420, 320))
    west[1].inks[:] = 0
    assert len(joined(west, east)["faces"]) == 12


def test_two_readings_of_one_parcel_go_to_review(land, joined):
    fields = land.fields(4, 3, wobble=0)
    west = fields.sheet("a", (-20, -20, 340, 320))
    fields.numbers[4] = "55"
    layers = joined(west, fields.sheet("b", (60, -20, 420, 320)))
    assert (len(layers["parcels"]), reasons(layers)) == (12, {"number_conflict"})


def test_scans_with_no_georeference_are_not_joined(land, joined):
    fields = land.fields(4, 3)
    sheets = fields.sheet("a", WEST, placed=False), fields.sheet("b", WEST, placed=False)
    layers = joined(*sheets)
    assert len(layers["faces"]) == 2 * len(sheets[0][1].faces)
    assert not set(layers["review"]["reason"]) & {*SEAM_REASONS, "twin_number"}


@pytest.mark.parametrize(
    ("communes", "parcels", "twins"), [(("Gy", "GY"), 3, 1), (("Gy", "Onex"), 4, 0), (("Gy", None), 4, 0)]
)
def test_numbers_hold_within_a_commune(land, joined, communes, parcels, twins):
    row = land.fields(4, 1)
    row.numbers = ["1", "2", "2", "1"]
    west = row.sheet("a", (-20, -20, 200, 120), commune=communes[0])
    layers = joined(west, row.sheet("b", (200, -20, 420, 120), commune=communes[1]))
    assert (len(layers["parcels"]), (layers["review"]["reason"] == "twin_number").sum()) == (parcels, twins)


def test_each_commune_has_its_own_register(land, joined):
    row = land.fields(4, 1)
    register = Register(
        {"Gy": RegisterTable(tuple(Numeral(n, "") for n in (1, 2, 3))), "Onex": RegisterTable()}
    )
    west = row.sheet("a", (-20, -20, 200, 120), commune="Gy")
    review = joined(west, row.sheet("b", (200, -20, 420, 120), commune="Onex"), register=register)["review"]
    assert review[review["reason"] == "not_found"]["message"].tolist() == [
        "In the register but not found: 3."
    ]


def test_a_long_series_is_given_out_as_it_goes(land):
    strip = land.fields(40, 2)
    strip.covers[1::2] = Cover.ROAD
    strip.numbers[1::2] = [None] * 40
    traced = [strip.sheet(f"{n:02}", (200 * n - 70, -20, 200 * n + 170, 220)) for n in range(21)]
    done = waiting = sheets = 0
    for part in match(*zip(*traced, strict=True), Settings(), References(), ""):
        sheets, done = sheets + len(part.get("sheets", ())), done + len(part.get("parcels", ()))
        waiting = max(waiting, 2 * sheets - done)
    assert done == 40
    assert waiting <= 10


def test_one_more_sheet_changes_nothing_far_from_it(land, joined):
    sheets = quarters(land.fields(4, 3), 150, 150, 20, [(2, 0), (0, -2), (1, 1), (0, 0)])
    after = joined(*sheets)
    for before in (joined(*sheets[:3]), joined(sheets[0])):
        for name in ("faces", "boundaries", "labels"):
            far = before[name][before[name].within(land.on_map(box(-5, -5, 125, 125)))]
            assert len(far)
            assert set(far.normalize().to_wkb()) <= set(after[name].normalize().to_wkb())
