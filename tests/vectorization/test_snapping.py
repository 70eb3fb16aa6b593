import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from bornage.detection import Symbols
from bornage.legend import Ink, SymbolKind
from bornage.vectorization.coverage import enclose
from bornage.vectorization.snapping import snap_vertices

FIELD = shapely.box(20, 20, 300, 300)


def rings(spots, diameter_px=16.0, score=0.9):
    spots, count = np.reshape(spots, (-1, 2)).astype(float), len(spots)
    return Symbols(
        spots, *(np.full(count, each) for each in (SymbolKind.RING, Ink.BLACK, diameter_px, score))
    )


def vertices(shapes):
    return set(map(tuple, shapely.get_coordinates(shapes).tolist()))


def three_lines_to(sheet, centre, gap_px):
    for tip in np.array([(160, 0), (0, 300), (320, 260)]):
        sheet.line(tip, centre + (tip - centre) / np.hypot(*(tip - centre)) * gap_px)
    return sheet


@pytest.mark.parametrize("ring_is_traced", [False, True])
def test_lines_that_stop_at_a_ring_meet_in_its_centre(drawing, ring_is_traced):
    centre = np.array([150.25, 170.5])
    sheet = three_lines_to(drawing(), centre, 14)
    if ring_is_traced:
        sheet.ring(shapely.Point(centre).buffer(14))
    sheet.symbols.append(rings([centre], 30))
    graph = sheet.graph()
    assert len(graph.faces) == 3
    assert all(tuple(centre) in vertices(face) for face in graph.faces)
    assert shapely.coverage_is_valid(graph.faces)


def test_a_ring_on_a_straight_boundary_is_a_vertex_and_a_faint_one_is_not(drawing):
    sheet = drawing().ring(FIELD).line((20, 100), (300, 100))
    sheet.symbols += [rings([(90, 100.75)]), rings([(200, 100.75)], score=0.2)]
    inner = {spot for spot in vertices(sheet.graph().edges) if 30 < spot[0] < 290}
    assert inner == {(90, 100.75)}


def test_a_line_that_grazes_a_ring_stays_straight(drawing):
    sheet = drawing().ring(FIELD).line((20, 100), (300, 100)).line((20, 109), (300, 109))
    sheet.symbols.append(rings([(160, 100)], 18))
    graph = sheet.graph()
    assert shapely.dwithin(graph.edges, shapely.Point(160, 109), 0.5).any()
    assert not [spot for spot in vertices(graph.edges) if 30 < spot[0] < 290 and 103 < spot[1] < 115]


def test_two_rings_that_touch_are_two_vertices(drawing):
    sheet = drawing().ring(FIELD).line((20, 100), (150, 100), (158, 110), (300, 110))
    sheet.symbols.append(rings([(150, 100), (158, 110)], 14))
    graph = sheet.graph()
    assert sum({(150, 100), (158, 110)} <= vertices(face) for face in graph.faces) == 2


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(0, 10_000))
def test_pinning_anywhere_leaves_a_coverage_whose_edges_are_its_faces_outlines(seed):
    rng = np.random.default_rng(seed)
    lines = shapely.linestrings(rng.uniform(-30, 130, (9, 2, 2)))
    coverage = enclose(lines, shapely.box(0, 0, 100, 100))
    pinned = snap_vertices(coverage, rings(rng.uniform(0, 100, (25, 2))))
    assert shapely.is_valid(pinned.faces).all()
    assert shapely.coverage_is_valid(pinned.faces)
    assert shapely.union_all(shapely.boundary(pinned.faces)).equals(shapely.union_all(pinned.edges))
    assert shapely.hausdorff_distance(pinned.faces, coverage.faces).max() <= 6
