from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image

import bornage
from bornage.ingestion import open_sheet
from bornage.ingestion.zoom import Preview
from bornage.ocr import FOUND_SCORE, load_engine
from bornage.pipeline.zoom_trial import ZoomTrial, read_labels
from bornage.tiling import Box


@pytest.fixture(scope="module")
def crop(sample):
    return Image.open(sample).crop((400, 300, 1040, 812))


def numbers(picture, path):
    picture.save(path)
    return set(bornage.vectorize(path)["parcels"]["number"].dropna())


def test_an_enlarged_and_blurred_scan_reads_as_the_sharp_one(crop, tmp_path):
    sharp = numbers(crop, tmp_path / "sharp.png")
    large = np.asarray(crop.resize((crop.width * 3, crop.height * 3), Image.Resampling.BICUBIC))
    blurred = numbers(Image.fromarray(cv2.GaussianBlur(large, (0, 0), 2)), tmp_path / "blurred.png")
    assert len(sharp) > 10
    assert len(sharp & blurred) >= 0.75 * len(sharp)


def test_the_trial_corrects_a_zoom_at_which_lines_are_lost(crop):
    rgb = np.pad(np.asarray(crop), ((0, 1200), (0, 1200), (0, 0)), mode="wrap")
    paper = tuple(np.median(rgb, axis=(0, 1)).astype(int).tolist())
    patches = [Box(x, 0, x + 256, 256) for x in range(0, 600, 25)]
    preview = Preview(lambda box: rgb[box.top : box.bottom, box.left : box.right], patches, paper, 0.25)
    assert ZoomTrial(None)(preview).working > 0.25


def test_labels_read_at_another_zoom_lie_in_working_pixels(crop, tmp_path):
    crop.save(tmp_path / "a.png")
    with open_sheet(tmp_path / "a.png", zoom=1) as reader:
        tile, engine = reader.tile(Box(128, 128, 512, 384), 96), load_engine()
        plain, enlarged = (
            {
                label.readings[0].text: (label.x, label.y, label.height_px)
                for label in read_labels(engine, tile, replace(reader.sheet, text_zoom=zoom))
                if label.score > FOUND_SCORE
            }
            for zoom in (1.0, 1.5)
        )
    both = sorted(plain.keys() & enlarged.keys())
    assert len(both) >= 3
    assert np.median(np.abs(np.subtract([*map(plain.get, both)], [*map(enlarged.get, both)]))) < 1.5
