import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely.ops import substring

from bornage.generator.canvas import overlay, trace
from bornage.vectorization import NOTHING

YELLOW, RED, PALE, BLACK = (245, 235, 110), (240, 100, 100), (250, 248, 215), (70, 70, 70)
SIDE = 640
LIMIT = shapely.box(50, 50, 590, 590)
RULES = (100, 210, 320, 430, 540)


def paint(sheet, line, colour, width_px=8):
    layer = np.full_like(sheet.rgb, 255)
    trace(layer, [shapely.get_coordinates(part) for part in shapely.get_parts(line)], colour, width_px)
    sheet.rgb = overlay(sheet.rgb, layer)
    return sheet


def ink(sheet, line):
    return paint(sheet, line, BLACK, 1).line(*line.coords)


@pytest.fixture(scope="module")
def fields(drawing):
    def new(start=0, stop=SIDE):
        """Six by six numbered fields, whose lines run from `start` to `stop`."""
        sheet = drawing(SIDE, SIDE)
        for at in RULES:
            ink(sheet, shapely.LineString([(at, start), (at, stop)]))
            ink(sheet, shapely.LineString([(start, at), (stop, at)]))
        for number, (x, y) in enumerate((x + 55, y + 55) for x in RULES[:-1] for y in RULES[:-1]):
            sheet.number(str(number + 1), x, y)
        return sheet

    return new


def reasons(graph):
    return {item.reason for item in graph.review_items if "limit" in item.reason}


def off_by(graph, area=LIMIT):
    return shapely.hausdorff_distance(graph.limit, area)


@pytest.mark.parametrize(("colour", "width_px"), [(YELLOW, 8), (RED, 4), (PALE, 10), (YELLOW, 28)])
def test_a_ribbon_around_the_map_is_its_limit(fields, colour, width_px):
    graph = paint(fields(), LIMIT.exterior, colour, width_px).graph()
    assert off_by(graph) < 5
    assert len(graph.faces) == 36
    assert not reasons(graph)


@settings(max_examples=10)
@given(st.floats(-0.1, 0.1), st.floats(0, 2100), st.floats(0, 50))
def test_a_gap_anywhere_is_closed(fields, turn, start, gap_px):
    area = shapely.affinity.rotate(LIMIT, turn, use_radians=True)
    line = shapely.MultiLineString(
        [substring(area.exterior, *ends) for ends in ((0, start + 1), (start + 1 + gap_px, area.length))]
    )
    graph = paint(fields(), line, YELLOW).graph()
    assert (graph.limit ^ area).area < 0.02 * area.area


def test_a_long_gap_goes_to_review(fields):
    graph = paint(fields(), LIMIT.exterior - shapely.box(250, 0, 390, 99), RED).graph()
    (item,) = (each for each in graph.review_items if each.reason == "limit_gap")
    assert off_by(graph) < 5
    assert graph.limit.contains(item.place)
    assert item.place.distance(shapely.Point(320, 50)) < 20


def test_the_edge_of_the_scan_closes_a_limit_that_runs_off_it(fields):
    area = shapely.box(50, 50, 900, 590)
    assert off_by(paint(fields(), area.exterior, YELLOW).graph(), area & shapely.box(0, 0, SIDE, SIDE)) < 5


def test_a_ribbon_taken_for_a_line_divides_no_parcel_but_a_boundary_under_it_stays(fields):
    sheet = paint(fields(), LIMIT.exterior, RED).ring(LIMIT)
    assert len(sheet.graph().faces) == 36
    assert len(ink(sheet, shapely.LineString([(210, 50), (320, 50)])).graph().faces) == 37


def test_a_limit_beside_a_boundary_lies_on_it(fields):
    sheet = paint(ink(fields(), LIMIT.exterior), LIMIT.buffer(8, join_style="mitre").exterior, YELLOW, 14)
    assert off_by(sheet.graph()) < 1


@pytest.mark.parametrize("past_px", [0, 25])
def test_parcels_whose_sides_stop_at_the_limit_are_closed_by_no_boundary(fields, past_px):
    graph = paint(fields(50 - past_px, 590 + past_px), LIMIT.exterior, YELLOW).graph()
    inside = shapely.intersection(graph.faces, graph.limit)
    assert (shapely.area(inside) > 1000).sum() == 36
    assert shapely.area(inside).sum() == pytest.approx(graph.limit.area)
    assert shapely.coverage_is_valid(graph.faces)
    assert (graph.inks[shapely.disjoint(graph.edges, LIMIT)] == NOTHING).all()


def test_blank_paper_inside_a_limit_is_no_face(drawing):
    sheet = drawing(SIDE, SIDE)
    for index, left in enumerate((150, 260, 370)):
        sheet.ring(shapely.box(left, 200, left + 110, 400)).number(str(index + 1), left + 55, 300)
    graph = paint(sheet, LIMIT.exterior, YELLOW).graph()
    assert off_by(graph) < 5
    assert len(graph.faces) == 3


@pytest.mark.parametrize(
    "line",
    [
        shapely.LineString([(0, 40), (600, 640)]),
        shapely.LineString([(50, 0), (50, 590), (640, 590)]),
        shapely.LineString([(50, 350), (50, 50), (590, 50), (590, 350)]),
        shapely.box(40, 170, 600, 450).exterior,
    ],
    ids=["across", "two sides", "open side", "around half"],
)
def test_a_doubtful_ribbon_changes_nothing_and_goes_to_review(fields, line):
    graph = paint(fields(), line, RED).graph()
    assert graph.limit is None
    assert reasons(graph) == {"doubtful_limit"}
    assert shapely.equals(graph.faces, fields().graph().faces).all()


def test_a_ring_is_no_limit_if_parcels_lie_far_outside_it(drawing):
    sheet = drawing(960, SIDE)
    for index, left in enumerate((100, 210, 320, 430, 780)):
        sheet.ring(shapely.box(left, 200, left + 110, 400)).number(str(index + 1), left + 55, 300)
    graph = paint(sheet, LIMIT.exterior, YELLOW).graph()
    assert graph.limit is None
    assert reasons(graph) == {"doubtful_limit"}


def test_a_yellow_ring_road_is_no_limit(fields):
    sheet = paint(fields(), LIMIT.exterior, YELLOW, 18)
    for side_px in (-10, 10):
        ink(sheet, LIMIT.buffer(side_px, join_style="mitre").exterior)
    assert sheet.graph().limit is None


def test_washed_boundaries_are_no_limit(fields):
    inner = shapely.multilinestrings([[(at, 50), (at, 590)] for at in RULES])
    assert paint(paint(fields(), LIMIT.exterior, RED), inner, RED).graph().limit is None


@pytest.mark.parametrize(
    ("colour", "width_px"), [(RED, 1), ((120, 10, 25), 6), ((120, 170, 240), 8), ((150, 210, 140), 8)]
)
def test_red_ink_and_other_colours_are_no_limit(fields, colour, width_px):
    graph = paint(fields(), LIMIT.exterior, colour, width_px).ring(LIMIT).graph()
    assert graph.limit is None
    assert len(graph.faces) > 36
