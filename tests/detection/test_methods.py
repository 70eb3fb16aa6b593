from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.spatial import KDTree

from bornage.detection import Symbols, load_detector, merge_tiles
from bornage.detection.hog import HogSettings, _combine, colour_features
from bornage.detection.maskrcnn import MaskDetector
from bornage.detection.symbols import _deduplicate, near_tile, symbols_from_categories
from bornage.errors import ModelError, SettingsError
from bornage.ingestion import open_sheet
from bornage.models.card import SHIPPED, read_card
from bornage.tiling import Box, Grid

CENTRES = np.mgrid[32:640:32, 32:480:32].reshape(2, -1).T
"""On every seam that a grid can have."""


class Blots:
    """A network that outlines whatever is dark."""

    card = replace(read_card(SHIPPED / "symbols"), classes=["2b"])

    def __call__(self, rgb):
        _, labels, stats, _ = cv2.connectedComponentsWithStats((rgb[0, ..., 0] < 130).astype(np.uint8))
        boxes = np.hstack([stats[1:, :2], stats[1:, :2] + stats[1:, 2:4]])
        masks = [cv2.resize(np.float32(labels[y0:y1, x0:x1] > 0), (28, 28)) for x0, y0, x1, y1 in boxes]
        count = len(boxes)
        return {
            "boxes": boxes,
            "classes": np.zeros(count),
            "scores": np.ones(count),
            "masks": np.reshape(masks, (-1, 1, 28, 28)),
        }


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    rows, columns = np.mgrid[:480, :640] + 0.5
    apart = KDTree(CENTRES).query(np.dstack([columns, rows]))[0]
    path = tmp_path_factory.mktemp("blots") / "blots.png"
    Image.fromarray(np.where(apart < 8, 30, 230).astype(np.uint8)).save(path)
    with open_sheet(path, zoom=1) as opened:
        yield opened


@pytest.mark.parametrize("dpi", [150, 300])
def test_mask_rcnn_gives_each_symbol_once_across_windows_and_tiles(reader, dpi):
    detector, sheet = MaskDetector(Blots()), replace(reader.sheet, dpi=dpi)
    for grid in (Grid(), Grid(256), Grid(160, shift_px=64)):
        tiles = (reader.tile(box, grid.halo_px) for box in reader.boxes(grid))
        found = merge_tiles(detector.detect(tile, sheet, np.empty((0, 2))) for tile in tiles)
        assert len(found) == len(CENTRES)
        assert KDTree(found.xy).query(CENTRES)[0].max() < 0.8
        assert found.diameters_px == pytest.approx(16, abs=1)


def test_without_a_size_on_paper_the_message_asks_for_the_scale(reader):
    with pytest.raises(SettingsError, match="--scale"):
        MaskDetector(Blots()).detect(reader.tile(Box(0, 0, 64, 64), 32), reader.sheet, np.empty((0, 2)))


@given(st.floats(90, 110), st.floats(-1.4, 1.4))
def test_two_tiles_that_disagree_a_little_give_one_symbol_in_either_order(x, error):
    parts = []
    for box, seen in (Box(0, 0, 100, 100), x + error), (Box(100, 0, 200, 100), x - error):
        found = symbols_from_categories(np.array([(seen, 50)]), ["1n"], np.array([14]), np.ones(1))
        parts.append(found[near_tile(found, box)])
    (one,), (other,) = (_deduplicate(Symbols.joined(each)).xy.tolist() for each in (parts, parts[::-1]))
    assert one == other


def test_of_two_names_for_a_symbol_the_surer_stays_and_so_does_its_neighbour():
    xy, scores = np.array([(50, 50), (54, 50), (58, 50)]), np.array([0.9, 0.8, 0.7])
    assert _deduplicate(symbols_from_categories(xy, ["1b", "2b", "1b"], np.full(3, 14), scores)).xy[
        :, 0
    ].tolist() == [50, 58]
    assert not len(_deduplicate(Symbols()))


def test_a_tiny_dot_with_two_peaks_is_one():
    dots = symbols_from_categories(
        np.array([(50, 50), (52, 50)]), ["5n", "5n"], np.full(2, 3.5), np.array([0.9, 0.8])
    )
    assert len(_deduplicate(dots)) == 1


@pytest.mark.parametrize(
    ("shape", "colour", "category"),
    [
        ("5", "undetermined", "undetermined"),
        ("undetermined", "b", "undetermined"),
        ("5", "b", "5n"),
        ("5", None, "5n"),
        ("1", None, "undetermined"),
        ("2", "r", "5n"),
        ("2", "n", "1n"),
        ("3", "b", "3b"),
        ("3", "n", "undetermined"),
    ],
)
def test_shape_and_colour_merge_as_in_the_study(shape, colour, category):
    assert _combine(shape, colour, ("1n", "3b", "5n")) == category


def test_gradients_are_named_for_the_cell_that_they_describe():
    gradients, window = HogSettings(98, 17, 3, 4), np.full((98, 98, 3), 255, np.uint8)
    window[22:28, 56:62] = 0
    (features,) = gradients.describe([window])
    named = {name for name, value in zip(gradients.names, features, strict=True) if value}
    assert named == {"gradients in row 2, column 4"}


def test_colour_is_measured_on_the_ink_alone():
    bare = np.full((20, 20, 3), (252, 250, 245), np.uint8)
    blue = cv2.circle(bare.copy(), (10, 10), 6, (30, 60, 160))
    features, inked = colour_features([bare, blue])
    assert inked.tolist() == [False, True]
    assert features[1].tolist() == [30, 30, 0, 60, 160, 160, 160]


@pytest.mark.parametrize(
    ("method", "cause"), [("sorcery", "needs the method 'sorcery'"), ("hog", "lacks the options")]
)
def test_a_card_that_cannot_be_used_is_refused(tmp_path, method, cause):
    replace(read_card(SHIPPED / "symbols"), method=method).write(tmp_path)
    with pytest.raises(ModelError, match=cause):
        load_detector(tmp_path, surveyed=True)
