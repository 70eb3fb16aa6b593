from contextlib import closing

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from bornage.ingestion import open_sheet
from bornage.ingestion.blank import DrawingSearch, drawn_boxes
from bornage.ingestion.paper import WHITE
from bornage.ingestion.store import PixelStore
from bornage.tiling import Box, Grid


def drawing(path):
    with open_sheet(path, zoom=1) as reader:
        return reader.drawing.repeat(32, axis=0).repeat(32, axis=1)


@pytest.mark.parametrize("grain", [0, 3, 8])
def test_grain_and_soft_stains_are_blank(write, paper, grain):
    y, x = np.mgrid[:640, :800]
    stain = 30 * np.exp(-((x - 300) ** 2 + (y - 300) ** 2) / (2 * 70**2))[..., None]
    assert not drawing(write((paper(800, 640, grain=grain) - stain).astype(np.uint8), "a.jpg")).any()


@pytest.mark.parametrize("end", [(760, 40), (760, 180), (600, 600), (250, 600)])
@pytest.mark.parametrize(("depth", "grain", "dash_px"), [(16, 2, 999), (35, 7, 999), (50, 3, 6)])
def test_a_faint_hairline_is_drawing(write, paper, end, depth, grain, dash_px):
    line = cv2.line(np.zeros((640, 800), np.uint8), (40, 40), end, 1)
    line[:, np.arange(800) // dash_px % 2 == 1] = 0
    found = drawing(write(paper(800, 640, grain=grain) - line[..., None] * depth, "a.jpg"))
    assert found[line > 0].all() and found.mean() < 0.3


def test_a_flat_wash_without_outline_is_drawing(write, paper):
    rgb = paper(1024, 800)
    rgb[100:500, 200:700] -= np.array([0, 18, 4], np.uint8)
    found = drawing(write(rgb))
    assert found[100:500, 200:700].all() and not found[600:].any()


def test_a_lone_number_is_drawing(write, paper):
    seven = np.array([(300, 240), (307, 240), (302, 250)])
    rgb = cv2.polylines(paper(), [seven], False, (120, 110, 100), 1, cv2.LINE_AA)
    assert drawing(write(rgb))[245, 304]


def test_hatching_all_over_is_drawing(write, paper):
    rgb = paper()
    rgb[::4] = 90
    rgb[1::4] = 90
    assert drawing(write(rgb)).all()


@given(arrays(bool, st.tuples(st.integers(1, 24), st.integers(1, 24))), st.integers(1, 16), st.integers(0, 9))
def test_boxes_cover_the_drawing_once(cells, size, shift):
    covered = np.zeros(cells.shape, int)
    for box in drawn_boxes(cells, Grid(size * 32, 32, shift * 32)):
        assert not any(side % 32 for side in box) and max(box.width, box.height) <= size * 32
        covered[box.top // 32 : box.bottom // 32, box.left // 32 : box.right // 32] += 1
    assert covered.max() <= 1 and covered[cells].all()


def test_a_tile_is_split_between_distant_marks():
    cells = np.zeros((32, 32), bool)
    cells[:3, :3] = cells[-2:, -4:] = True
    assert drawn_boxes(cells, Grid()) == [Box(0, 0, 96, 96), Box(896, 960, 1024, 1024)]


def test_what_is_measured_while_decoding_changes_nothing(plan):
    with closing(PixelStore(2560, 1440, WHITE)) as pixels, closing(PixelStore(2560, 1440, (0,))) as painted:
        rgb = np.full((1440, 2560, 3), 255, np.uint8)
        rgb[700:1180, 800:1440] = rgb[:480, 1920:] = plan()
        pixels.write(pixels.box, rgb)
        early = DrawingSearch()
        assert not early.advance(pixels, 1024)
        assert [early.advance(pixels, 1280) for _ in range(4)] == [True, True, True, False]
        corner = Box(2304, 0, 2560, 256)
        pixels.write(corner, np.full((256, 256, 3), 255, np.uint8))
        painted.write(corner, np.ones((256, 256), np.uint8))
        drawing = early.finish(pixels, painted, WHITE)
        assert np.array_equal(drawing, DrawingSearch().finish(pixels, painted, WHITE))
        assert drawing[30, 35] and not drawing[2, 77]
