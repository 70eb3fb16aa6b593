import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from bornage.vectorization.coverage import (
    COLLINEAR_PX,
    PRECISION_PX,
    SLIVER_WIDTH_PX,
    SPECK_AREA_PX,
    divide,
    enclose,
    noded,
    sides_of,
)

RNGS = st.integers(0, 2**32).map(np.random.default_rng)
OUTLINE = shapely.box(0, 0, 100, 100) - shapely.box(40, 40, 50, 50)


def scribbles(rng):
    """Some bend by a hair, and some are islands."""
    ends = rng.uniform(-20, 120, (rng.integers(1, 9), 2, 2))
    middles = ends.mean(axis=1) + rng.normal(0, 0.4, (len(ends), 2))
    islands = shapely.buffer(shapely.points(rng.uniform(0, 100, (3, 2))), rng.uniform(1, 15, 3), quad_segs=1)
    return [
        *shapely.linestrings(np.stack([ends[:, 0], middles, ends[:, 1]], axis=1)),
        *shapely.boundary(islands),
    ]


def assert_is_sound(coverage):
    assert shapely.is_valid(coverage.faces).all() and shapely.coverage_is_valid(coverage.faces)
    assert (coverage.sides == sides_of(coverage.edges, coverage.faces)).all()
    assert np.allclose(
        coverage.contact_px(np.ones(len(coverage.faces) + 1, bool)), shapely.length(coverage.faces)
    )
    assert len(shapely.get_parts(shapely.line_merge(shapely.multilinestrings(coverage.edges)))) == len(
        coverage.edges
    )


@given(RNGS)
def test_faces_and_edges_agree_after_every_change(rng):
    first = enclose(scribbles(rng), OUTLINE)
    second = divide(first, scribbles(rng), OUTLINE)
    for coverage in (first, second):
        assert_is_sound(coverage)
        assert abs(shapely.area(coverage.faces).sum() - OUTLINE.area) < COLLINEAR_PX * 100
    assert_is_sound(second.only(np.arange(len(second.faces)) % 3 == 0))


CORNERS = st.tuples(*[st.sampled_from([0, 0.001, 0.01, 1, 2, 2.004, 3, 7, 9])] * 2)


@settings(max_examples=300)
@given(st.lists(st.lists(CORNERS, min_size=2, max_size=4).map(shapely.LineString), max_size=5))
def test_noding_is_that_of_the_overlay(lines):
    wanted = shapely.get_parts(shapely.union_all(lines, grid_size=PRECISION_PX))
    assert set(shapely.normalize(noded(lines))) == set(shapely.normalize(wanted[shapely.length(wanted) > 0]))


@given(RNGS)
def test_dividing_gives_the_faces_that_all_lines_enclose(rng):
    first, more = enclose(scribbles(rng), OUTLINE), scribbles(rng)
    divided = divide(first, more, OUTLINE).faces
    lines = shapely.union_all([*first.edges, *more], grid_size=PRECISION_PX)
    wanted = shapely.get_parts(shapely.polygonize([lines]))
    wanted = wanted[shapely.contains(OUTLINE, shapely.point_on_surface(wanted))]
    slivers = (shapely.area(wanted) < SPECK_AREA_PX) | (
        2 * shapely.area(wanted) < SLIVER_WIDTH_PX * shapely.length(wanted)
    )
    assert (~slivers).sum() <= len(divided) <= len(wanted)
    untouched = wanted[~shapely.intersects(wanted, shapely.union_all(wanted[slivers]))]
    assert (shapely.hausdorff_distance(divided[:, None], untouched).min(axis=0) <= COLLINEAR_PX + 1e-9).all()
