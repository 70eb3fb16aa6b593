import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pandas as pd
import pytest

from bornage.errors import ModelError
from bornage.ingestion import Tile, open_sheet
from bornage.legend import Ink
from bornage.models.engine import OnnxNetwork
from bornage.ocr import NativeEngine, finder, load_engine, reader
from bornage.ocr.native import TRIAL_FRAMES
from bornage.pipeline.zoom_trial import ZoomTrial, read_labels
from bornage.tiling import Box, Grid


def texts(labels):
    return [label.readings[0].text for label in labels]


@pytest.mark.parametrize("angle_deg", [0, 37, 90, 145, 180, -60])
def test_reads_at_any_angle(engine, page, angle_deg):
    extent = page.write("2754", angle_deg=angle_deg)
    (label,) = page.found(engine)
    assert label.readings[0].text == "2754"
    assert math.dist((label.x, label.y), (190, 200)) < 3
    assert abs(math.remainder(label.angle_deg - angle_deg, 360)) < 8
    assert label.height_px == pytest.approx(extent.height_px, rel=0.15)
    assert label.length_px == pytest.approx(extent.length_px, rel=0.15)


@pytest.mark.parametrize("height_px", [8, 12, 25, 38, 45, 52, 60, 80])
def test_reads_at_any_size(engine, page, height_px):
    page.write("352", height_px=height_px)
    assert texts(page.found(engine)) == ["352"]


@pytest.mark.parametrize(
    "written", ["4", "0712", "500", "83.", "217^bis", "45^ter", "12^a", "2683^1/2", "48/3", "3388", "HG7689"]
)
def test_reads_zeros_lone_digits_and_suffixes(engine, page, written):
    page.write(written, height_px=22)
    assert texts(page.found(engine)) == [written.replace("^", " ").rstrip(".")]


@pytest.mark.parametrize(
    ("colour", "ink"),
    [
        ((205, 40, 50), Ink.RED),
        ((30, 65, 150), Ink.BLUE),
        ((20, 110, 60), Ink.BLACK),
        ((70, 45, 25), Ink.BLACK),
    ],
)
def test_tells_the_ink(engine, page, colour, ink):
    page.write("427", colour=colour)
    assert [(label.readings[0].text, label.ink) for label in page.found(engine)] == [("427", ink)]


@pytest.mark.parametrize("written", ["", "Chemin", "pré", "T", "12.45"])
def test_other_writing_is_no_number(engine, page, written):
    page.write(written)
    assert page.found(engine) == []


def test_reads_stacked_numbers_that_a_line_crosses(engine, page):
    page.write("126", y=190)
    page.write("355", y=214, colour=(205, 40, 50))
    page.rgb[:, 200] = 70
    assert sorted(texts(page.found(engine))) == ["126", "355"]


def test_offers_the_reading_upside_down(engine, page):
    page.write("66", angle_deg=90)
    (label,) = page.found(engine)
    angles = {reading.text: reading.angle_deg for reading in label.readings}
    assert (angles["66"], angles["99"]) == pytest.approx((90, -90), abs=12)
    scores = [reading.score for reading in label.readings]
    assert scores == sorted(scores, reverse=True)
    assert 0.8 < sum(scores) <= 1.001


@pytest.mark.parametrize("x", [170, 191, 192, 193, 210])
def test_a_number_on_a_seam_is_read_once(engine, page, x):
    page.write("7342", x=x)
    halves = page.found(engine, Box(0, 0, 192, 384)) + page.found(engine, Box(192, 0, 384, 384))
    (whole,) = page.found(engine)
    assert texts(halves) == ["7342"]
    assert (halves[0].x, halves[0].y) == pytest.approx((whole.x, whole.y), abs=0.3)


def test_threads_share_an_engine(engine, page):
    page.write("538")
    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(lambda _: page.found(engine), range(6))) == [page.found(engine)] * 6


def test_the_default_engine_needs_no_torch():
    script = "import sys, bornage.ocr; bornage.ocr.load_engine(); sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_unknown_engine_is_refused():
    with pytest.raises(ModelError, match="'tesseract': choose bornage or easyocr"):
        load_engine("tesseract")


@pytest.mark.parametrize(
    ("name", "least"), [("venice", 0.95), ("blajan", 0.87), ("geneva-urban", 0.86), ("geneva-town", 0.82)]
)
def test_reads_real_sheets(engine, shared, name, least):
    folder = shared / "plans" / name
    with open_sheet(next(folder.glob("scan.[jpt]??")), choose_zooms=ZoomTrial(None)) as scan:
        sheet = scan.sheet
        tiles = (scan.tile(box, Grid().halo_px) for box in scan.boxes(Grid()))
        labels = [label for tile in tiles for label in read_labels(engine, tile, sheet) if label.score >= 0.5]
    truth = pd.read_csv(folder / "numbers.csv", dtype={"text": str}).query("legible == 1")
    centres = sheet.to_scan(np.array([(label.x, label.y) for label in labels]))
    near = np.linalg.norm(truth[["x", "y"]].to_numpy()[:, None] - centres, axis=2) <= 25
    hits = near & (truth["text"].to_numpy(object)[:, None] == np.array(texts(labels), object))
    assert hits.any(axis=1).mean() >= least
    assert near.any(axis=0).mean() >= 0.85


def counting():
    """An engine, and the list of the crops that its reader is shown."""
    crops, network = [], OnnxNetwork(reader.TASK, reader.OUTPUTS)

    def watched(rgb):
        crops.extend(rgb)
        return network(rgb)

    watched.card = network.card
    return NativeEngine(OnnxNetwork(finder.TASK, finder.OUTPUTS), watched), crops


def test_a_plain_number_costs_the_reader_two_views_at_most(page):
    engine, crops = counting()
    page.write("2754")
    assert texts(page.found(engine)) == ["2754"]
    assert 1 <= len(crops) <= 2


def test_a_tile_of_noise_is_given_up_but_for_its_plain_number(page):
    specks = np.random.default_rng(0).random((544, 544)) > 0.3
    rgb = np.repeat(np.kron(specks, np.ones((2, 2), np.uint8))[..., None] * 230, 3, axis=2)
    page.write("2754")
    rgb[400:500, 400:560] = page.rgb[150:250, 110:270]
    engine, crops = counting()
    labels = engine.read(Tile(Box(0, 0, 1024, 1024), 32, cv2.GaussianBlur(rgb, (3, 3), 0)), (230, 230, 230))
    assert TRIAL_FRAMES < len(crops) < 4 * TRIAL_FRAMES
    assert "2754" in texts(labels)


def test_a_lone_eight_is_one_reading_either_way_up(engine, page):
    page.write("8", height_px=20)
    (label,) = page.found(engine)
    spelt = [reading.text for reading in label.readings]
    assert spelt[0] == "8" and len(set(spelt)) == len(spelt)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_mirrored_scan_is_read_in_a_mirror(engine, page, mirrored):
    written = {str(2754 + index): (90 + 190 * (index % 2), 60 + 80 * (index // 2)) for index in range(8)}
    for text, (x, y) in written.items():
        page.write(text, x, y)
    page.rgb = page.rgb[:, ::-1] if mirrored else page.rgb
    labels = page.found(engine)
    assert sorted(texts(labels)) == sorted(written)
    for label in labels:
        x, y = written[label.readings[0].text]
        assert math.dist((label.x, label.y), (page.side_px - x if mirrored else x, y)) < 3
        assert label.readings[0].mirrored == mirrored
