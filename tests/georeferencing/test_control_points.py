from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import CRS, Transformer

from bornage.errors import GeoreferenceError
from bornage.georeferencing.control_points import ControlPoints, fit_control_points
from bornage.storage.codec import decode, encode

LATTICE = np.array([(x, y) for x in np.linspace(50, 950, 5) for y in np.linspace(50, 750, 5)])
CORNERS = np.array([[0.0, 0], [1000, 800], [0, 800]])
LV95 = CRS(2056)
TO_DEGREES = Transformer.from_crs(LV95, 4326, always_xy=True)


def swiss(xy):
    return xy * (0.5, -0.5) + (2600000, 1200000)


def degrees(xy):
    return np.column_stack(TO_DEGREES.transform(*xy.T))


def bent(xy):
    return xy + ((xy[:, ::-1] - 450) / 450) ** 2 * 8


def photographed(xy):
    return xy / (1 + xy @ (1e-4, 3e-4))[:, None]


def crumpled(xy):
    return xy + 14 * np.exp(-(((xy - (300, 400)) / 200) ** 2).sum(axis=1))[:, None] * np.sin(xy / 110)


def fit(scan_xy, map_xy, transform="auto", **about):
    points = ControlPoints(scan_xy, map_xy, ("",) * len(scan_xy), "test", **about)
    return fit_control_points(points, 1000, 800, transform=transform)


@given(
    st.floats(0, 6.3),
    st.floats(-6, 2),
    st.floats(0.5, 2),
    st.sampled_from([(np.copy, "affine"), (bent, "polynomial2"), (photographed, "projective")]),
)
def test_a_fit_and_its_inverse_recover_the_truth(angle, log_scale, stretch, distortion):
    turn = np.array([[np.cos(angle), np.sin(angle)], [np.sin(angle), -np.cos(angle)]])

    def truth(xy):
        return (distortion[0](xy) * (1, stretch) @ turn + 5e6) * 10**log_scale

    georeference = fit(LATTICE, truth(LATTICE))
    assert georeference.fit == distortion[1]
    assert georeference.to_scan(truth(CORNERS)) == pytest.approx(CORNERS, abs=1e-3)
    assert georeference.rmse_px < 1e-3


@given(st.integers(0, 1000))
def test_noise_alone_does_not_bend_the_sheet(seed):
    scan_xy = LATTICE + np.random.default_rng(seed).normal(0, 1, LATTICE.shape)
    georeference = fit(scan_xy, swiss(LATTICE), is_exact=True, crs=LV95)
    assert not georeference.is_curved
    assert 0.8 < georeference.rmse_px < 2
    assert georeference.residuals_m == pytest.approx(np.array(georeference.residuals_px) / 2, rel=0.01)


def test_a_polynomial_is_not_stretched_far_beyond_its_points():
    cluster = LATTICE / 10 + 450
    assert not fit(cluster, swiss(cluster + (bent(LATTICE) - LATTICE) / 5)).is_curved


@pytest.mark.parametrize("chosen", [[0, 24], [0, 6, 12, 24]])
def test_points_on_a_line_give_a_similarity_in_metres_or_degrees(chosen):
    xy = LATTICE[chosen]
    assert fit(xy, swiss(xy)).to_map(CORNERS) == pytest.approx(swiss(CORNERS), abs=1e-6)
    georeference = fit(xy, degrees(swiss(xy)), crs=CRS(4326))
    assert georeference.fit == "similarity"
    assert georeference.to_scan(degrees(swiss(CORNERS))) == pytest.approx(CORNERS, abs=0.1)


def test_a_similarity_allows_for_oblong_pixels():
    xy = LATTICE[[0, 24]]
    georeference = fit(xy, swiss(xy * (2, 1)), pixel_aspect=2)
    assert georeference.to_map(CORNERS) == pytest.approx(swiss(CORNERS * (2, 1)), abs=1e-6)


def test_a_spline_is_chosen_where_it_predicts_better():
    xy = np.mgrid[20:1000:96, 20:800:95].reshape(2, -1).T.astype(float)
    georeference = fit(xy, swiss(crumpled(xy)))
    assert georeference.fit == "spline" and georeference.rmse_px < 1e-6
    assert georeference.to_scan(swiss(crumpled(LATTICE))) == pytest.approx(LATTICE, abs=0.5)


def test_a_source_that_reports_no_residuals_for_rough_points_used_a_spline():
    map_xy = swiss(LATTICE + np.random.default_rng(0).uniform(-8, 8, LATTICE.shape))
    assert not fit(LATTICE, map_xy).is_curved
    assert fit(LATTICE, map_xy, is_exact=True).to_map(LATTICE) == pytest.approx(map_xy, abs=1e-6)


@pytest.mark.parametrize(
    "kind", ["similarity", "affine", "projective", "polynomial2", "polynomial3", "spline"]
)
def test_a_named_fit_is_stored_reprojected_and_the_same_in_any_batch(kind):
    georeference = fit(LATTICE, swiss(bent(LATTICE)), kind, crs=LV95)
    assert georeference.fit == kind and decode(encode(georeference)) == georeference
    xy = np.random.default_rng(0).uniform(0, 800, (99, 2))
    assert (georeference.to_map(xy)[40:43] == georeference.to_map(xy[40:43])).all()
    moved = georeference.in_crs(CRS(4326), (1000, 800), degrees)
    assert moved.to_scan(degrees(georeference.to_map(xy))) == pytest.approx(xy, abs=0.06)
    assert moved.residuals_m == pytest.approx(georeference.residuals_m, abs=0.03)
    assert np.isnan(replace(georeference, crs=None).residuals_m).all()


@pytest.mark.parametrize(
    ("scan_xy", "map_xy", "kind", "cause"),
    [
        (LATTICE[:1], swiss(LATTICE[:1]), "auto", "at least 2"),
        (LATTICE[[0, 4, 24]], swiss(LATTICE[[0, 4, 24]]), "projective", "at least 4"),
        (LATTICE[::6], swiss(LATTICE[::6]), "affine", "collinear"),
        (LATTICE[:10], swiss(LATTICE[:10]), "polynomial2", "do not fix it"),
        (LATTICE, swiss(LATTICE[[1, 0, *range(2, 25)]]), "spline", "folds"),
    ],
)
def test_points_that_cannot_give_the_fit_are_refused(scan_xy, map_xy, kind, cause):
    with pytest.raises(GeoreferenceError, match=cause):
        fit(scan_xy, map_xy, kind)


@given(st.integers(0, 300), st.integers(5, 12))
def test_no_flexible_fit_swallows_a_wrong_point(seed, count):
    rng = np.random.default_rng(seed)
    xy = LATTICE[[0, 4, 20, 24, *rng.choice([6, 7, 8, 11, 12, 13, 16, 17, 18], count - 4, replace=False)]]
    wrong = xy + rng.normal(0, 1, xy.shape)
    wrong[rng.integers(4, count)] += 150
    with pytest.raises(GeoreferenceError, match="contradict"):
        fit(xy, swiss(wrong))
