import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bornage.models.balance import PAPER_LEVEL
from bornage.ocr.crops import CROP_COLUMNS, CROP_ROWS, Frame, crop


def test_a_move_leads_from_one_frame_to_another():
    start, end = Frame(40, 50, 0.7, 12, 30), Frame(43, 48, 0.9, 15, 26)
    assert start.moved(*start.move_to(end)) == pytest.approx(end)
    assert start.flipped().moved(*start.flipped().move_to(end)) == pytest.approx(end.flipped())


@pytest.mark.parametrize("height_px", [8, 20, 70])
def test_a_crop_is_centred_and_upright(height_px):
    rgb = np.full((400, 400, 3), PAPER_LEVEL, np.uint8)
    rgb[200:, 200:] = 30
    cut = crop(rgb, Frame(200, 200, math.pi / 2, height_px, 3 * height_px))[..., 0]
    expected = np.zeros((CROP_ROWS, CROP_COLUMNS), bool)
    expected[: CROP_ROWS // 2, CROP_COLUMNS // 2 :] = True
    assert ((cut < 110) & ~expected).sum() == 0
    assert ((cut > 150) & expected).sum() <= 1


def test_a_hairline_survives_shrinking():
    for column in range(200, 204):
        rgb = np.full((400, 400, 3), PAPER_LEVEL, np.uint8)
        rgb[:, column] = 0
        assert crop(rgb, Frame(200, 200, 0, 70, 200)).min() < PAPER_LEVEL - 20


NOISE = np.random.default_rng(0).integers(0, 255, (1500, 1500, 3), np.uint8)


@given(st.integers(0, 1200), st.integers(0, 1200), st.integers(0, 63), st.floats(0, 6), st.floats(6, 30))
def test_a_crop_is_the_same_in_whichever_tile_its_frame_lies(left, top, part, angle_rad, height_px):
    frame = Frame(1350 + part / 64, 1340 + part / 64, angle_rad, height_px, 3 * height_px)
    in_tile = frame._replace(x=frame.x - left, y=frame.y - top)
    assert np.array_equal(crop(NOISE[top:, left:], in_tile), crop(NOISE, frame))
