import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import affinity, box

from bornage.legend import Cover
from bornage.segmentation import Layout
from bornage.vectorization.coverage import divide, enclose
from bornage.vectorization.evidence import grid_means
from bornage.vectorization.map_edge import closing_lines
from bornage.vectorization.mapped import map_edge

BLOCKS = box(100, 100, 540, 220), box(100, 250, 540, 380)


@given(st.floats(0, 90), st.floats(-5, 6))
def test_a_street_is_closed_straight_across_its_mouths_however_rough_the_layout(drawing, angle, error_px):
    north, south, street = (
        affinity.rotate(affinity.translate(each, 0, 80), angle, (320, 320))
        for each in (*BLOCKS, box(100, 220, 540, 250))
    )
    sheet = drawing(640, 640).ring(north).ring(south).paint(street, Cover.ROAD)
    sheet.mapped = shapely.union_all([north, south, street]).convex_hull.buffer(error_px)
    graph = sheet.graph()
    assert sorted(graph.covers) == [Cover.UNBUILT, Cover.UNBUILT, Cover.ROAD]
    assert graph.faces[graph.covers == Cover.ROAD][0].symmetric_difference(street).area < 0.06 * street.area
    assert shapely.coverage_is_valid(graph.faces)


def test_a_field_that_lacks_its_outer_side_is_kept(drawing):
    sheet = drawing(640, 480).ring(BLOCKS[0]).line((100, 220), (100, 380)).line((540, 220), (540, 380))
    graph = sheet.number("7", 300, 300).graph()
    assert sorted(shapely.area(graph.faces)) == pytest.approx([440 * 120, 440 * 160], rel=0.04)
    (item,) = graph.review_items
    assert (item.reason, item.place.y) == ("estimated_edge", pytest.approx(380, abs=10))
    assert "beside 7," in item.message


def test_a_field_that_the_scan_cuts_has_no_estimated_edge(drawing):
    sheet = drawing(640, 380).ring(BLOCKS[0]).line((100, 220), (100, 380)).line((540, 220), (540, 380))
    graph = sheet.number("7", 300, 300).graph()
    assert graph.review_items == ()


def test_a_legend_is_left_out_though_it_holds_numbers(drawing):
    sheet = drawing(640, 480).ring(BLOCKS[0]).ring(box(400, 330, 600, 440)).number("1", 450, 380)
    sheet.mapped = BLOCKS[0]
    (face,) = sheet.number("2", 200, 150).graph().faces
    assert face.hausdorff_distance(BLOCKS[0]) < 1


def test_without_a_layout_nothing_is_taken_for_margin(drawing):
    sheet = drawing(640, 480).ring(BLOCKS[0], Cover.BUILDING).number("1", 50, 50)
    assert sorted(sheet.graph(layout=False).covers) == [Cover.UNBUILT, Cover.BUILDING]


@given(st.floats(0, 90), st.floats(0, 90), st.floats(0.1, 40))
def test_every_face_gets_the_value_of_the_cells_that_it_lies_on(x, y, side):
    picture = np.zeros((20, 50, 1), np.uint8)
    picture[:, 25:] = 200
    faces = np.array([box(x, y, x + side, y + side), box(x + 150, y, x + 150 + side, y + side)])
    assert grid_means(faces, picture, np.array([6.0, 7.0])).ravel().tolist() == [0, 200]


@pytest.mark.parametrize("margin", [140, 175, 210])
def test_a_face_that_is_left_out_with_some_doubt_goes_to_review(drawing, margin):
    sheet = drawing(640, 480).ring(BLOCKS[0]).ring(box(400, 330, 600, 440)).number("2", 200, 150)
    sheet.mapped = BLOCKS[0]
    layout = sheet.layout()
    layout.cover[41:55, 50:75, [Cover.MARGIN, Cover.UNBUILT]] = margin, 255 - margin
    sheet.layout = lambda: layout
    graph = sheet.graph()
    assert len(graph.faces) == 1
    assert [item.reason for item in graph.review_items if box(400, 330, 600, 440).contains(item.place)] == [
        "left_out"
    ]


def town(rng):
    """Ragged blocks and thin walls, between streets that open to the margin."""
    blocks = []
    for x, y in np.mgrid[300:900:100, 300:900:100].reshape(2, -1).T:
        blocks.append(
            shapely.multipoints(rng.uniform((x + 10, y + 10), (x + 90, y + 90), (12, 2))).convex_hull
        )
        if rng.random() < 0.6:
            wall = box(x + 50, y + 50, x + 115, y + 50 + rng.uniform(3, 6))
            blocks.append(affinity.rotate(wall, rng.uniform(0, 360), (x + 50, y + 50)))
    return shapely.union_all(blocks)


@pytest.mark.parametrize("seed", range(20))
def test_the_streets_of_any_town_are_closed_against_the_margin(seed):
    sheet, cover = box(0, 0, 1200, 1200), np.zeros((60, 60, len(Cover)), np.uint8)
    cover[..., Cover.MARGIN] = 255
    cover[16:44, 16:44, Cover.MARGIN] = 0
    drawn = enclose([town(np.random.default_rng(seed)).boundary], sheet)
    open_face = max(drawn.faces, key=shapely.area)
    lines = closing_lines(open_face, np.empty(0, object), Layout(cover, (1200, 1200)))
    margin = max(divide(drawn, lines, sheet).faces, key=shapely.area)
    assert margin.intersection(box(400, 400, 800, 800)).area == 0


@pytest.mark.parametrize(("margin", "is_cut"), [(0.55, False), (0.75, True)])
def test_a_stretch_that_is_likely_margin_is_cut_off_its_face(margin, is_cut):
    cover = np.zeros((60, 60, len(Cover)), np.uint8)
    cover[30:, :, Cover.MARGIN] = round(255 * margin)
    lines = map_edge(np.array([box(0, 0, 1200, 1200)]), [], Layout(cover, (1200, 1200)))
    assert bool(len(lines)) == is_cut
    assert shapely.get_coordinates(lines)[:, 1] == pytest.approx(600, abs=45)
