import numpy as np
import pytest
import rasterio

from bornage.errors import ScanError
from bornage.ingestion import describe_photo, open_photo
from bornage.ingestion.photos import VOID_RGB


def saved(path, rgb, crs="EPSG:2056", placing=(0.5, 0, 2_600_000, 0, -0.5, 1_200_000)):
    with rasterio.open(
        path, "w", "GTiff", *rgb.shape[1::-1], rgb.shape[2], crs, rasterio.Affine(*placing), rgb.dtype
    ) as file:
        file.write(rgb.transpose(2, 0, 1))
    return path


def test_black_is_collar_but_dark_water_is_picture(tmp_path):
    rgb = np.full((200, 400, 3), 120, np.uint8)
    rgb[:, :100], rgb[:, 300:] = 0, (8, 14, 20)
    with open_photo(saved(tmp_path / "a.tif", rgb), pixel_m=1) as (sheet, pixels):
        assert sheet.outline.bounds == pytest.approx((50, 0, 200, 100), abs=1.5)
        assert pixels.read(pixels.box)[50, [20, 180]].tolist() == [list(VOID_RGB), [8, 14, 20]]


@pytest.mark.parametrize("gain", [1, 4.1, 8.1, 16, 40, 130, 257])
def test_sixteen_bits_are_as_bright_as_eight_however_many_are_used(tmp_path, gain):
    rgb = np.tile(np.arange(20, 256)[None, :, None], (64, 1, 3))
    with open_photo(saved(tmp_path / "a.tif", (rgb * gain).astype(np.uint16))) as (_, pixels):
        assert np.abs(pixels.read(pixels.box) - rgb).max() <= 1


def test_an_infrared_band_hides_nothing(tmp_path):
    bands = np.full((200, 400, 4), 150, np.uint8)
    bands[:, :100, 3], bands[:, 300:, 3] = 0, 12
    with open_photo(saved(tmp_path / "a.tif", bands), pixel_m=1) as (sheet, pixels):
        assert sheet.outline.bounds == pytest.approx((50, 0, 200, 100), abs=1.5)
        assert pixels.read(pixels.box)[50, [20, 180]].tolist() == [list(VOID_RGB), [150] * 3]


@pytest.mark.parametrize(
    ("crs", "placing"),
    [("EPSG:3857", (1, 0, 0, 0, -1, 8_400_000)), ("EPSG:4326", (1e-5, 0, 10, 0, -1e-5, 60))],
)
def test_the_resolution_is_that_on_the_ground(tmp_path, crs, placing):
    path = saved(tmp_path / "a.tif", np.full((400, 400, 3), 99, np.uint8), crs, placing)
    sheet = describe_photo(path, pixel_m=2)
    assert sheet.pixel_m == pytest.approx(2, rel=0.01)
    assert sheet.width_px == pytest.approx(100 if crs == "EPSG:3857" else 111, abs=1)
    with pytest.raises(ScanError, match="too far from"):
        describe_photo(path, pixel_m=0.01)
