from dataclasses import replace

import cv2
import numpy as np
import pillow_avif  # noqa: F401
import pytest
from PIL import ExifTags, Image

import bornage
from bornage.generator import generate_plan
from bornage.ingestion import Tile, open_sheet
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


@pytest.mark.parametrize(("orientation", "turns", "suffix"), [(3, 2, "jpg"), (6, 3, "jpg"), (8, 1, "avif")])
def test_a_photograph_is_read_upright_and_keeps_its_stored_pixels(tmp_path, orientation, turns, suffix):
    rgb, exif, engine = generate_plan(3, 640, 512, wear=0.2).rgb, Image.Exif(), load_engine()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(np.rot90(rgb, -turns)).save(path := tmp_path / f"photo.{suffix}", exif=exif, quality=95)
    with open_sheet(path, zoom=1) as reader:
        sheet, page = reader.sheet, Box(0, 0, reader.sheet.width_px, reader.sheet.height_px)
        tile = reader.tile(page, 32)
    assert (sheet.quarter_turns, page.width) == (turns, 512 if turns % 2 else 640)
    shown = engine.read(Tile(Box(0, 0, 640, 512), 32, np.rot90(tile.rgb, turns).copy()), sheet.paper_rgb)
    found = read_labels(engine, tile, sheet)
    assert len(found) == len(shown) > 3
    for one, other in zip(found, shown, strict=True):
        step = complex(other.x - 320, other.y - 256) * 1j**turns
        assert (one.x, one.y) == pytest.approx(
            (page.width / 2 + step.real, page.height / 2 + step.imag), abs=0.01
        )
        assert one.readings[0].text == other.readings[0].text
        assert np.cos(np.radians(other.angle_deg - one.angle_deg - 90 * turns)) == pytest.approx(1)
