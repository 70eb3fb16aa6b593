import numpy as np
import onnx
import pytest
import rasterio
from PIL import Image

from bornage.models.card import Card

PAPER, RED = (240, 230, 200), (200, 0, 0)
RED_PATCHES = [(0, 0), (1, 0), (4, 2)]
"""Columns and rows."""


@pytest.fixture(scope="session")
def make_sheet():
    """A sheet of 530 × 300 px, in which the `RED_PATCHES` of 100 px are red."""

    def make(path, crs="EPSG:2056", transform=(2, 0, 2_600_000, 0, -2, 1_200_000), hidden=None, **tags):
        rgba = np.full((300, 530, 4), (*PAPER, 255), np.uint8)
        for column, row in RED_PATCHES:
            rgba[row * 100 : row * 100 + 100, column * 100 : column * 100 + 100, :3] = RED
        if hidden:
            rgba[hidden] = 0
        if path.suffix == ".png":
            Image.fromarray(rgba).save(path)
            return path
        placing = {"crs": crs, "transform": rasterio.Affine(*transform), "photometric": "RGB", "alpha": "YES"}
        with rasterio.open(path, "w", width=530, height=300, count=4, dtype="uint8", **placing) as sheet:
            sheet.write(rgba.transpose(2, 0, 1))
            sheet.update_tags(**tags)
        return path

    return make


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """A real model folder, whose network says "red" where a patch and its context have little green."""
    folder = tmp_path_factory.mktemp("model")
    network = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        red (uint8[batch, 32, 32, 3] rgb) => (float[batch, 2] probabilities)
        <float[3, 2] weights = {0, 0, 0.02, -0.02, 0, 0}, float[2] bias = {-3, 3}> {
            levels = Cast <to = 1> (rgb)
            means = ReduceMean <axes = [1, 2], keepdims = 0> (levels)
            logits = Gemm (means, weights, bias)
            probabilities = Softmax (logits)
        }""")
    onnx.save(network, folder / "model.onnx")
    options = {"size": "100px", "context": 0.1, "view_px": 32}
    Card("patches", "0", ["no", "red"], "", "", "", "", options=options).write(folder)
    return folder
