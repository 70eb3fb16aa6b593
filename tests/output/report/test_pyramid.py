import io
import tracemalloc

import numpy as np
import pytest
from PIL import Image

from bornage.output.report.pyramid import NO_DATA_GREY, Pyramid
from bornage.tiling import Box


class Ramp:
    """A scan that is red by column and green by row, with no picture left of `first_valid`."""

    def __init__(self, width_px, height_px, first_valid=0):
        self.red, self.green = (np.linspace(0, 255, side).astype(np.uint8) for side in (width_px, height_px))
        self.first_valid = first_valid
        self.rows_read = []

    def windows(self, multiple_px):
        yield Box(0, 0, len(self.red), multiple_px)

    def read(self, box):
        self.rows_read.extend(range(box.top, box.bottom))
        rgb = np.zeros((box.height, box.width, 3), np.uint8)
        rgb[..., 0], rgb[..., 1] = self.red[box.left : box.right], self.green[box.top : box.bottom, None]
        return rgb, np.broadcast_to(np.arange(box.left, box.right) >= self.first_valid, rgb.shape[:2])


def mosaic(tiles, level):
    images = {
        (t.row, t.column): np.asarray(Image.open(io.BytesIO(t.jpeg))) for t in tiles if t.level == level
    }
    rows, columns = max(images)
    return np.vstack([np.hstack([images[r, c] for c in range(columns + 1)]) for r in range(rows + 1)])


@pytest.mark.parametrize(
    ("width", "height", "shrink", "levels"),
    [
        (1, 1, 1, 1),
        (512, 512, 1, 1),
        (513, 1024, 1, 2),
        (700, 1025, 1, 3),
        (3073, 1600, 3, 3),
        (90, 3100, 3, 3),
    ],
)
def test_every_level_is_the_whole_scan_read_once(width, height, shrink, levels):
    scan, pyramid = Ramp(width, height), Pyramid(width, height, shrink)
    tiles = list(pyramid.tiles(scan))
    assert scan.rows_read == list(range(height))
    assert pyramid.levels == levels
    assert [tile.level for tile in tiles].count(levels - 1) == 1
    for level in range(levels):
        step, picture = shrink * 2**level, mosaic(tiles, level).astype(int)
        assert picture.shape == (-(-height // step), -(-width // step), 3)
        assert np.abs(picture[:, 0, 1] - scan.green[::step]).max() < 12
        assert np.abs(picture[0, :, 0] - scan.red[::step]).mean() < 25


@pytest.mark.parametrize(("side", "shrink"), [(5_000, 1), (10_000, 1), (20_000, 2), (30_000, 3)])
def test_a_large_scan_shrinks_to_the_budget(side, shrink):
    assert Pyramid.within(side, side, budget_px=120e6).shrink == shrink


def test_no_data_shows_as_the_background():
    picture = mosaic(list(Pyramid(64, 64, 1).tiles(Ramp(64, 64, first_valid=32))), level=0)
    assert picture[32, 8] == pytest.approx([NO_DATA_GREY] * 3, abs=2)
    assert picture[32, 56] == pytest.approx([227, 130, 0], abs=6)


def test_memory_does_not_grow_with_the_sheet():
    tracemalloc.start()
    count = sum(1 for _ in Pyramid(1024, 16_384, 1).tiles(Ramp(1024, 16_384)))
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 64 + 16 + 8 + 4 + 2 + 1
    assert peak_bytes < 1024 * 16_384 * 3 / 4
