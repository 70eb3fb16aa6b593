import numpy as np
import pytest

from bornage.cropping import crop_matrix, transform_points, warp


@pytest.mark.parametrize("seed", range(20))
def test_a_blot_lies_in_the_crop_where_its_point_does(seed):
    rng, size = np.random.default_rng(seed), (96, 80)
    point = rng.uniform(45, 55, 2)
    rows, columns = np.indices((100, 100)) + 0.5
    image = (255 * np.exp(-((columns - point[0]) ** 2 + (rows - point[1]) ** 2) / 18)).astype(np.uint8)
    steps = rng.uniform(0.6, 1.5, 2) * (rng.choice([-1, 1]), 1)
    matrix = crop_matrix((50, 50), size, rng.uniform(0, 7), steps)
    crop = warp(image, matrix, size, fill=0)
    centre = [np.average(axis + 0.5, weights=crop) for axis in np.indices(crop.shape)[::-1]]
    assert centre == pytest.approx(transform_points(point, matrix), abs=0.05)


@pytest.mark.parametrize(("fill", "expected"), [(None, [7, 7, 7]), (9, [9, 9, 9]), ((1, 2, 3), [1, 2, 3])])
def test_what_lies_outside_is_filled(fill, expected):
    crop = warp(np.full((4, 4, 3), 7, np.uint8), crop_matrix((2, 2), (20, 20)), (20, 20), fill=fill)
    assert crop[0, 0].tolist() == expected
