"""Each shortcut gives what the plain way gives."""

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from skimage.measure import label

from bornage.tiling import Box
from bornage.vectorization import polylines
from bornage.vectorization.line_fitting import TOLERANCE_PX, straight_runs, straight_sides
from bornage.vectorization.polylines import chained
from bornage.vectorization.scanlines import Crossings
from bornage.vectorization.tracing import thin

DICE = st.integers(0, 2**32).map(np.random.default_rng)


def wanderings(rng):
    return [
        rng.uniform(0, 80, 3) + rng.normal(rng.normal(size=3), 0.7, (count, 3)).cumsum(axis=0)
        for count in rng.integers(2, 70, rng.integers(1, 12))
    ]


@given(DICE, st.floats(0, 1))
def test_thinning_opens_and_closes_no_face(rng, share):
    inked = rng.random(rng.integers(1, 60, 2)) < share
    thinned = thin(inked)
    assert (thinned <= inked).all() and (thin(thinned) == thinned).all()
    before, after = (label(~np.pad(each, 1), connectivity=1).max() for each in (inked, thinned))
    assert before == after


@pytest.mark.parametrize("angle_deg", range(0, 180, 15))
@pytest.mark.parametrize("width_px", [1.5, 3, 6])
def test_a_stroke_is_thinned_to_its_middle_and_keeps_its_length(angle_deg, width_px):
    rows, columns = np.mgrid[-40:40, -40:40] + 0.3
    turned = (columns + 1j * rows) * np.exp(1j * np.radians(angle_deg))
    left = turned[thin((abs(turned.real) < 30) & (abs(turned.imag) < width_px / 2))]
    assert np.ptp(left.real) > 57 - width_px
    assert abs(left[abs(left.real) < 25].imag).max() < 1.3


@given(st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12))))
def test_chains_take_each_link_once_and_stop_only_at_junctions(pairs):
    links = np.array(pairs, int).reshape(-1, 2)
    through = np.bincount(links.ravel(), minlength=13) == 2
    entries, starts = chained(links, through)
    assert sorted(entries // 2) == list(range(len(links)))
    for chain in np.split(entries, np.flatnonzero(starts))[1:]:
        entered, left = links.take(chain), links.take(chain ^ 1)
        assert (entered[1:] == left[:-1]).all() and through[entered[1:]].all()
        assert entered[0] == left[-1] or not through[[entered[0], left[-1]]].any()


@given(DICE, st.sampled_from([1, 4]))
def test_a_cell_is_inside_if_its_centre_is(rng, cell_px):
    blots = shapely.union_all(shapely.buffer(shapely.points(rng.uniform(0, 80, (9, 2))), 15, quad_segs=2))
    blots -= shapely.Point(rng.uniform(0, 80, 2)).buffer(9)
    cells = Box(3, 5, 70 // cell_px, 60 // cell_px)
    y, x = (np.mgrid[cells.top : cells.bottom, cells.left : cells.right] + 0.5) * cell_px
    inside = Crossings.of(shapely.get_parts(blots), cell_px).inside(cells)
    assert (inside == shapely.contains_xy(blots, x, y)).all()


@given(DICE)
def test_strokes_near_a_point_are_found_in_any_batch(rng):
    strokes, xy, reaches = wanderings(rng), rng.uniform(0, 80, (30, 2)), rng.uniform(1, 9, 30)
    lines = [shapely.LineString(stroke[:, :2]) for stroke in strokes]
    wanted = np.argwhere(shapely.distance(shapely.points(xy)[:, None], lines) <= reaches[:, None])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(polylines, "BATCH_POINTS", 40)
        assert list(polylines.lines_of(strokes)) == lines
        assert polylines.strokes_near(xy, reaches, strokes).tolist() == wanted.tolist()


@given(DICE)
def test_straight_runs_keep_near_their_points(rng):
    places, starts, ends = polylines.concatenated(wanderings(rng))
    firsts, lasts = straight_runs(places, starts, ends)
    assert (lasts - firsts).sum() == (ends - starts).sum()
    for first, last in zip(firsts, lasts, strict=True):
        if abs(chord := places[last] - places[first]) > 2:
            assert np.abs(((places[first:last] - places[first]) / np.sign(chord)).imag).max() <= TOLERANCE_PX


@given(DICE)
def test_the_sides_of_a_stroke_do_not_depend_on_the_others(rng):
    strokes = wanderings(rng)
    for stroke, sides in zip(strokes, straight_sides(strokes), strict=True):
        assert np.allclose(sides, straight_sides([stroke])[0])
        assert (sides[0].first, sides[-1].last) == (0, len(stroke) - 1)
