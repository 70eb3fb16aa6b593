import numpy as np
import pytest
from PIL import Image, ImageOps

import bornage


@pytest.fixture(scope="module")
def grey(sample):
    return Image.open(sample).crop((400, 300, 1000, 800)).convert("L")


def numbers(picture, path):
    picture.save(path)
    return set(bornage.vectorize(path)["parcels"]["number"].dropna())


@pytest.mark.parametrize("ground", ["black", "#1a3a90"])
def test_a_negative_or_a_blueprint_reads_as_its_positive(grey, tmp_path, ground):
    positive = numbers(grey, tmp_path / "positive.png")
    negative = numbers(ImageOps.colorize(grey, "white", ground), tmp_path / "negative.png")
    assert len(positive) > 8
    assert len(positive & negative) >= 0.85 * len(positive | negative)


def test_a_dim_photograph_on_a_black_table_is_no_negative(grey, tmp_path):
    dim = ImageOps.expand(Image.fromarray((np.asarray(grey) * 0.5).astype(np.uint8)), 300, 0)
    assert len(numbers(dim, tmp_path / "dim.png")) > 8
