import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from bornage.vectorization import NOTHING
from bornage.vectorization.coverage import COLLINEAR_PX, PRECISION_PX, divide, enclose, noded, sides_of

DICE = st.integers(0, 2**32).map(np.random.default_rng)
OUTLINE = shapely.box(0, 0, 100, 100) - shapely.box(40, 40, 50, 50)


def scribbles(dice):
    """Some bend by a hair, and some are islands."""
    ends = dice.uniform(-20, 120, (dice.integers(1, 9), 2, 2))
    middles = ends.mean(axis=1) + dice.normal(0, 0.4, (len(ends), 2))
    islands = shapely.buffer(
        shapely.points(dice.uniform(0, 100, (3, 2))), dice.uniform(1, 15, 3), quad_segs=1
    )
    return [
        *shapely.linestrings(np.stack([ends[:, 0], middles, ends[:, 1]], axis=1)),
        *shapely.boundary(islands),
    ]


def a_side_of_the_smallest_face(coverage):
    small = np.append(shapely.area(coverage.faces) < 60, False)[coverage.sides].any(axis=1)
    return np.flatnonzero(small & (coverage.sides != NOTHING).all(axis=1))[:1].tolist()


def assert_is_sound(coverage):
    assert shapely.is_valid(coverage.faces).all() and shapely.coverage_is_valid(coverage.faces)
    assert (coverage.sides == sides_of(coverage.edges, coverage.faces)).all()
    assert np.allclose(
        coverage.contact_px(np.ones(len(coverage.faces) + 1, bool)), shapely.length(coverage.faces)
    )
    assert len(shapely.get_parts(shapely.line_merge(shapely.multilinestrings(coverage.edges)))) == len(
        coverage.edges
    )


@given(DICE, st.sampled_from([lambda _: [], a_side_of_the_smallest_face]))
def test_faces_and_edges_agree_after_every_change(dice, false_edges):
    first = enclose(scribbles(dice), OUTLINE, false_edges)
    second = divide(first, scribbles(dice), OUTLINE, false_edges)
    for coverage in (first, second):
        assert_is_sound(coverage)
        assert abs(shapely.area(coverage.faces).sum() - OUTLINE.area) < 5
    assert_is_sound(second.only(np.arange(len(second.faces)) % 3 == 0))


CORNERS = st.tuples(*[st.sampled_from([0, 0.001, 0.01, 1, 2, 2.004, 3, 7, 9])] * 2)


@settings(max_examples=300)
@given(st.lists(st.lists(CORNERS, min_size=2, max_size=4).map(shapely.LineString), max_size=5))
def test_noding_is_that_of_the_overlay(lines):
    wanted = shapely.get_parts(shapely.union_all(lines, grid_size=PRECISION_PX))
    assert set(shapely.normalize(noded(lines))) == set(shapely.normalize(wanted[shapely.length(wanted) > 0]))


@given(DICE)
def test_dividing_gives_the_faces_that_all_lines_enclose(dice):
    first, more = enclose(scribbles(dice), OUTLINE, lambda _: []), scribbles(dice)
    divided = divide(first, more, OUTLINE, lambda _: []).faces
    lines = shapely.union_all([*first.edges, *more], grid_size=PRECISION_PX)
    wanted = shapely.get_parts(shapely.polygonize([lines]))
    wanted = wanted[shapely.contains(OUTLINE, shapely.point_on_surface(wanted))]
    assert len(divided) == len(wanted)
    assert shapely.hausdorff_distance(divided[:, None], wanted).min(axis=0).max() <= COLLINEAR_PX + 1e-9
