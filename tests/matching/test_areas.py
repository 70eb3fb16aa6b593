import numpy as np
import pyproj
import pytest
from shapely import box

from bornage.matching.areas import areas_m2


@pytest.mark.parametrize(
    ("crs", "corner", "side", "area_m2", "tolerance"),
    [
        ("EPSG:2056", (2_570_000, 1_180_000), 100, 10_000, 1e-9),
        ("EPSG:2263", (1_000_000, 200_000), 100, 929.03, 1e-4),  # in feet
        ("EPSG:3857", (0, 8_399_738), 100, 2_508, 0.005),  # at 60° north
        ("EPSG:4326", (0, 0), 0.001, 12_309, 0.001),
        ('LOCAL_CS["Geneva",UNIT["metre",1]]', (0, 0), 100, 10_000, 1e-9),
    ],
)
def test_areas_are_those_on_the_ground(crs, corner, side, area_m2, tolerance):
    square = np.array([box(*corner, corner[0] + side, corner[1] + side)])
    assert areas_m2(square, pyproj.CRS(crs)) == pytest.approx([area_m2], rel=tolerance)


def test_pixels_have_an_area_only_if_their_size_is_known():
    square = np.array([box(0, 0, 10, 10)])
    assert np.isnan(areas_m2(square, None)).all()
    assert areas_m2(square, None, 0.5) == pytest.approx([25])
