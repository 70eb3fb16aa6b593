import numpy as np
import pytest
import shapely
from shapely import box

FIELD = box(60, 60, 260, 260)


def faces_under(graph, *points):
    return len({int(np.flatnonzero(shapely.contains_xy(graph.faces, *point))[0]) for point in points})


def parish(drawing):
    """Nine numbered fields, whose boundaries run askew and stop on each other."""
    sheet = drawing(960, 960).ring(shapely.Polygon([(60, 130), (820, 50), (900, 830), (140, 910)]))
    sheet.mapped = shapely.Polygon(sheet.points)
    sheet.line((313, 103), (393, 883)).line((567, 77), (647, 857))
    for column, (x, y) in enumerate([(60, 130), (313, 103), (567, 77)]):
        for down in (240 + 45 * column, 560 - 40 * column):
            sheet.line((x + down * 0.1026, y + down), (x + 253 + down * 0.1026, y + down - 27))
        for row in range(3):
            sheet.number(str(10 + 3 * column + row), x + 140 + 26 * row, y + 110 + 260 * row)
    return sheet


def test_a_faint_line_counts_for_more_between_two_numbers(drawing):
    def probability(second):
        sheet = drawing().ring(FIELD).line((60, 150), (200, 150), strength=0.3).number("12", 150, 100)
        graph = (sheet.number(second, 150, 200) if second else sheet).graph()
        return max([0, *graph.rejected_scores, *graph.edge_scores[(graph.sides >= 0).all(axis=1)]])

    assert probability("13") > max(0.5, probability(None) + 0.1)


def test_no_line_is_invented_between_two_numbers(drawing):
    assert len(drawing().ring(FIELD).number("12", 150, 100).number("13", 150, 200).graph().faces) == 1


def test_a_gap_beside_a_tree_does_not_drop_a_clear_line(drawing):
    sheet = drawing(480, 320).ring(box(40, 40, 440, 280)).line((40, 150), (340, 165))
    sheet.line(*shapely.Point(352, 166).buffer(11).exterior.coords, strength=0.5)
    graph = sheet.number("12", 150, 100).number("13", 150, 220).graph()
    assert faces_under(graph, (150, 100), (150, 220)) == 2


@pytest.mark.parametrize("strength", [0.6, 0.95])
def test_folds_leave_no_scraps(drawing, strength):
    sheet = parish(drawing).line((-5, 478), (965, 482), strength=strength)
    graph = sheet.line((476, -5), (480, 965), strength=strength).graph()
    assert len(graph.faces) == len(parish(drawing).graph().faces) == 9


@pytest.mark.parametrize("numbered", [False, True])
def test_a_chequerboard_of_lots_is_no_graticule(drawing, numbered):
    sheet = drawing(640, 640)
    for step in range(128, 640, 128):
        sheet.line((step, -5), (step, 645)).line((-5, step), (645, step))
    for number in range(25 * numbered):
        sheet.number(str(number), 64 + 128 * (number % 5), 64 + 128 * (number // 5))
    assert len(sheet.graph().faces) == 25


def test_a_rejected_line_is_kept_with_its_probability_and_would_divide_its_face(drawing):
    graphs = [
        drawing().ring(FIELD).line((60, 150), (end, 150), strength=0.6).number("7", 99, 99).graph()
        for end in range(130, 200, 15)
    ]
    doubted = [graph for graph in graphs if len(graph.rejected)]
    assert doubted
    for graph in doubted:
        (face,), (line,), (score,) = graph.faces, graph.rejected, graph.rejected_scores
        assert 0 < score < 0.5
        assert len(shapely.polygonize(shapely.get_parts(face.boundary | line)).geoms) == 2
