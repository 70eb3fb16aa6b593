import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity, box

from bornage.legend import Cover
from bornage.storage import encode
from bornage.vectorization import NOTHING, polylines

FIELD = box(60, 60, 260, 260)


def reasons(graph):
    return [item.reason for item in graph.review_items]


@given(st.floats(14, 180), st.floats(14, 180), st.floats(0, 90), st.floats(0, 1))
def test_a_rectangle_has_its_four_true_corners(drawing, width, height, angle, shift):
    house = affinity.rotate(
        box(160 - width / 2, 160 - height / 2, 160 + width / 2 + shift, 160 + height / 2), angle
    )
    (face,) = drawing().ring(house, Cover.BUILDING).graph().faces
    assert len(face.exterior.coords) == 5
    assert face.hausdorff_distance(house) < 1


@given(st.integers(0, 10_000))
def test_any_scribble_gives_a_valid_coverage_with_each_edge_once(drawing, seed):
    rng, sheet = np.random.default_rng(seed), drawing(192, 192)
    for _ in range(rng.integers(0, 25)):
        sheet.line(*rng.uniform(-20, 212, (rng.integers(2, 5), 2)), strength=rng.uniform(0.2, 1))
    graph = sheet.graph()
    assert shapely.is_valid(graph.faces).all()
    assert not len(graph.faces) or shapely.coverage_is_valid(graph.faces)
    sides = (graph.sides != NOTHING).sum(axis=1)
    assert shapely.length(graph.edges) @ sides == pytest.approx(shapely.length(graph.faces).sum())


def test_a_crossing_is_one_node(drawing):
    graph = drawing().ring(FIELD).line((60, 100), (260, 220)).line((130, 60), (190, 260)).graph()
    assert shapely.get_num_coordinates(graph.faces).tolist() == [5] * 4
    assert shapely.intersection_all(graph.faces).distance(shapely.Point(160, 160)) < 0.5


@pytest.mark.parametrize(
    "pieces",
    [[(60, 250)], [(60, 140), (175, 260)], [(72, 247)]],
    ids=["stops short", "broken in the middle", "touches neither side"],
)
def test_gaps_are_closed_in_a_straight_line(drawing, pieces):
    sheet = drawing().ring(FIELD)
    for start, end in pieces:
        sheet.line((start, 150), (end, 150))
    faces = sheet.graph().faces
    assert sorted(shapely.area(faces)) == pytest.approx([200 * 90, 200 * 110], rel=0.01)
    assert shapely.get_num_coordinates(faces).tolist() == [5, 5]


def test_a_missing_corner_is_put_back(drawing):
    (face,) = drawing().line((72, 60), (260, 60), (260, 260), (60, 260), (60, 72)).graph().faces
    assert face.hausdorff_distance(FIELD) < 1


def test_a_line_that_ends_nowhere_divides_nothing_and_is_remembered(drawing):
    graph = drawing().ring(FIELD).line((60, 150), (130, 150)).graph()
    assert len(graph.faces) == 1
    (loose,) = graph.loose
    assert loose.hausdorff_distance(shapely.LineString([(60, 150), (130, 150)])) < 4


def test_specks_and_slivers_are_no_faces(drawing):
    sheet = drawing().ring(FIELD).ring(box(150, 150, 155, 155)).line((100, 60), (130, 63.5), (160, 60))
    assert shapely.area(sheet.graph().faces) == pytest.approx([FIELD.area], rel=0.01)


def test_the_scans_edge_closes_faces(drawing):
    graph = drawing().line((-5, 150), (325, 170)).line((150, -5), (170, 325)).graph()
    assert len(graph.faces) == 4
    assert shapely.union_all(graph.faces).equals(box(0, 0, 320, 320))
    assert (graph.inks == NOTHING).sum() == 4


def test_window_seams_leave_no_trace(drawing):
    house = affinity.rotate(box(900, 960, 1150, 1100), 17)
    (face,) = drawing(1216, 1216).ring(house, Cover.BUILDING).graph().faces
    assert len(face.exterior.coords) == 5
    assert face.hausdorff_distance(house) < 0.7


def test_frame_and_cartouche_are_left_out(drawing):
    sheet = drawing(640, 480).ring(box(20, 20, 620, 460)).ring(box(30, 30, 610, 450))
    sheet.ring(shapely.Point(520, 120).buffer(45)).ring(box(80, 80, 400, 400)).line((80, 200), (400, 260))
    sheet.mapped = box(74, 77, 405, 408)
    graph = sheet.graph()
    assert shapely.union_all(graph.faces).hausdorff_distance(box(80, 80, 400, 400)) < 1


def test_a_scale_bar_is_left_out_but_not_a_block_across_the_road(drawing):
    sheet = (
        drawing(640, 480)
        .ring(box(40, 40, 340, 300))
        .ring(box(370, 40, 450, 200))
        .ring(box(440, 430, 600, 448))
    )
    for step in (1, 2, 3):
        sheet.line((370, 40 + 40 * step), (450, 40 + 40 * step)).line(
            (440 + 40 * step, 430), (440 + 40 * step, 448)
        )
    sheet.mapped = box(40, 40, 340, 300) | box(340, 40, 450, 200)
    assert shapely.total_bounds(sheet.graph().faces) == pytest.approx((40, 40, 450, 300), abs=1)


def test_the_blocks_of_a_town_whose_streets_open_into_the_margin_are_kept(drawing):
    sheet = drawing(640, 480).ring(box(60, 60, 140, 140), Cover.BUILDING)
    for left, top in [(x, y) for x in range(60, 460, 100) for y in range(60, 360, 100)][1:]:
        sheet.ring(box(left, top, left + 80, top + 80))
    assert np.isclose(shapely.area(sheet.graph().faces), 80 * 80, rtol=0.02).sum() == 12


def test_a_map_that_runs_up_to_its_frame_is_kept(drawing):
    graph = (
        drawing().ring(box(20, 20, 300, 300)).line((20, 150), (300, 170)).line((150, 20), (170, 300)).graph()
    )
    assert shapely.area(graph.faces).sum() == pytest.approx(280**2, rel=0.01)


def test_a_road_that_is_open_to_the_margin_is_a_face(drawing):
    sheet = drawing(640, 480).ring(box(100, 100, 540, 220)).ring(box(100, 250, 540, 380))
    road = box(100, 220, 540, 250)
    sheet.cover[220:250, 100:540] = Cover.ROAD
    graph = sheet.graph()
    assert sorted(graph.covers) == [Cover.UNBUILT, Cover.UNBUILT, Cover.ROAD]
    assert graph.faces[graph.covers == Cover.ROAD][0].symmetric_difference(road).area < 0.05 * road.area


@pytest.mark.parametrize("numbered", [False, True])
def test_hatching_with_no_number_raises_an_alarm(drawing, numbered):
    sheet = drawing().number("7", 100, 110) if numbered else drawing()
    for step in range(20, 640, 30):
        sheet.line((step + 9, -9), (-9, step + 9))
    assert ("unclear_sheet" in reasons(sheet.graph())) != numbered


def test_a_strip_that_is_blue_along_one_bank_is_a_river_if_it_looks_so_from_afar(drawing):
    sheet = drawing().line((-9, 100), (329, 100)).line((-9, 160), (329, 160))
    sheet.far = sheet.cover.copy()
    sheet.cover[100:120] = sheet.far[100:150] = Cover.WATER
    graph = sheet.graph()
    assert graph.covers[shapely.contains_xy(graph.faces, 160, 130)].tolist() == [Cover.WATER]


def test_threads_and_batches_change_nothing(drawing, monkeypatch):
    def graph():
        rng, sheet = np.random.default_rng(0), drawing(2112, 160)
        for _ in range(40):
            sheet.line(*rng.uniform((-20, -20), (2132, 180), (3, 2)), strength=rng.uniform(0.6, 1))
        return encode(sheet.graph())

    alone = graph()
    monkeypatch.setattr(polylines, "FEWEST_SHARED", 1)
    monkeypatch.setattr(polylines, "BATCH_POINTS", 2000)
    assert graph() == alone


def test_placing_moves_faces_and_turns_labels(drawing):
    graph = drawing().ring(FIELD).number("7", 100, 120).graph()
    placed = graph.placed(lambda xy: xy[:, ::-1] * 2 + (1000, 0))  # north is to the right of the scan
    assert placed.faces[0].bounds == pytest.approx((1120, 120, 1520, 520), abs=1)
    assert placed.labels[0].place.coords[0] == (1240, 200)
    assert placed.labels[0].readings[0].angle_deg == pytest.approx(90)
