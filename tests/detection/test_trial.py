from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image

from bornage.detection import load_detector, trial
from bornage.generator import generate_plan
from bornage.ingestion import open_sheet
from bornage.tiling import Box


@pytest.fixture
def small_sample(monkeypatch):
    monkeypatch.setattr(trial, "SAMPLED_WINDOWS", 4)
    monkeypatch.setattr(trial, "FEWEST_WINDOWS", 8)


@pytest.fixture(scope="module")
def with_symbols():
    return generate_plan(1, 512, 384, wear=0.3, restyle=partial(replace, symbols=0.5)).rgb


def bare_lines(side_px):
    rgb = np.full((side_px, side_px, 3), 230, np.uint8)
    rgb[::90] = rgb[1::90] = rgb[:, ::120] = rgb[:, 1::120] = 60
    return rgb


def verdict(rgb, folder):
    Image.fromarray(rgb).save(folder / "plan.png")
    with open_sheet(folder / "plan.png", zoom=1) as reader:
        return trial.has_symbols(reader, load_detector())


def test_a_large_sheet_is_searched_only_if_a_sample_shows_symbols(small_sample, with_symbols, tmp_path):
    assert verdict(np.tile(with_symbols, (3, 3, 1)), tmp_path)
    assert not verdict(bare_lines(1152), tmp_path)


def test_a_small_sheet_is_always_searched(tmp_path):
    assert verdict(bare_lines(1152), tmp_path)


def test_a_sheet_without_symbols_is_spared_the_network(with_symbols, tmp_path):
    Image.fromarray(with_symbols).save(tmp_path / "plan.png")
    with open_sheet(tmp_path / "plan.png", zoom=1) as reader:
        detect = partial(load_detector().detect, reader.tile(Box(0, 0, 512, 384), 0), survey_px=None)
        assert len(detect(reader.sheet)) and not len(detect(replace(reader.sheet, has_symbols=False)))
