import numpy as np
import pytest
from PIL import Image, ImageOps

import bornage
from bornage.ingestion import open_sheet
from bornage.models.balance import balance
from bornage.tiling import Box


@pytest.fixture(scope="module")
def grey(sample):
    return Image.open(sample).crop((400, 300, 1000, 800)).convert("L")


def numbers(picture, path):
    picture.save(path)
    return set(bornage.vectorize(path)["parcels"]["number"].dropna())


def balanced(path):
    with open_sheet(path, zoom=1) as reader:
        return balance(reader.tile(Box(0, 0, 600, 500), 0).rgb, reader.sheet.paper_rgb).astype(int)


@pytest.mark.parametrize("ground", ["black", "#1a3a90"])
def test_a_negative_or_a_blueprint_reads_as_its_positive(grey, tmp_path, ground):
    grey.save(tmp_path / "positive.png")
    assert len(numbers(ImageOps.colorize(grey, "white", ground), tmp_path / "negative.png")) > 8
    positive, negative = (balanced(tmp_path / f"{name}.png") for name in ("positive", "negative"))
    assert np.abs(positive - negative).max() <= 3


def test_a_dim_photograph_on_a_black_table_is_no_negative(grey, tmp_path):
    dim = ImageOps.expand(Image.fromarray((np.asarray(grey) * 0.5).astype(np.uint8)), 300, 0)
    assert len(numbers(dim, tmp_path / "dim.png")) > 8
