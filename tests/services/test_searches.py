"""Patches and objects on the cluster, with networks that look for dark ink."""

import math
from dataclasses import asdict

import onnx
import pytest

from bornage.models.card import NETWORK_FILE, Card, version_of
from bornage.objects.inference import CENTRE_STRIDE
from bornage.objects.model import ModelOptions
from cluster.inspection import differences, layers_of
from cluster.samples import HEIGHT_PX, WIDTH_PX

PATCHES = """
    dark (uint8[batch, 32, 32, 3] rgb) => (float[batch, 2] probabilities)
    <float[3, 2] weights = {0, 0, 0.02, -0.02, 0, 0}, float[2] bias = {-4, 4}> {
        levels = Cast <to = 1> (rgb)
        means = ReduceMean <axes = [1, 2], keepdims = 0> (levels)
        logits = Gemm (means, weights, bias)
        probabilities = Softmax (logits)
    }"""
OBJECTS = """
    dark (uint8[batch, rows, columns, 3] rgb) => (float[batch, count, 6] cells)
    <float[6, 3, 1, 1] weights = {0, -0.05, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0},
     float[6] bias = {7, 0, 0, 0, 0, 1}, int64[3] shape = {0, 6, -1}> {
        levels = Cast <to = 1> (rgb)
        planes = Transpose <perm = [0, 3, 1, 2]> (levels)
        means = AveragePool <kernel_shape = [STEP, STEP], strides = [STEP, STEP]> (planes)
        answers = Conv (means, weights, bias)
        flat = Reshape (answers, shape)
        cells = Transpose <perm = [0, 2, 1]> (flat)
    }""".replace("STEP", str(CENTRE_STRIDE))


@pytest.fixture(scope="module")
def own(serve, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    lens, usage = (
        {"size": "100px", "context": 0.1, "view_px": 32},
        ModelOptions(0.1, 1.0, False, 64, 128, 0.5, "none"),
    )
    for task, graph, classes, how in (
        ("patches", PATCHES, ["pale", "dark"], {"options": lens}),
        ("objects", OBJECTS, ["blot"], {"method": "centres", "options": asdict(usage)}),
    ):
        (network := folder / task / NETWORK_FILE).parent.mkdir()
        onnx.save(onnx.parser.parse_model('<ir_version: 8, opset_import: ["" : 17]>' + graph), network)
        Card(task, version_of(network), classes, "", "", "", "", **how).write(folder / task)
    serve(folder)
    return folder


def test_patches(own, remote, batch, tmp_path):
    (tmp_path / "bad.tif").write_bytes(b"II*\0")
    given = (*batch, tmp_path / "bad.tif", "--models", own / "patches", "--size", "64px", "-o")
    remote("patches", "predict", *given, tmp_path / "local.csv", status=3)
    assert "bad.tif" in remote("jobs", "patches", *given, tmp_path / "served.csv", status=3).stderr
    assert (tmp_path / "served.csv").read_text() == (tmp_path / "local.csv").read_text()
    assert (tmp_path / "served.csv").read_text().count("\n") == 1 + 2 * math.ceil(WIDTH_PX / 64) * math.ceil(
        HEIGHT_PX / 64
    )


def test_objects(own, remote, batch, tmp_path):
    given = (*batch, "--models", own / "objects", "--threshold", "0.4", "--merge", "ink=blot", "-o")
    remote("objects", "detect", *given, tmp_path / "local.gpkg")
    remote("jobs", "objects", *given, tmp_path / "served.gpkg")
    served = layers_of(tmp_path / "served.gpkg")
    assert set(served["objects"]["class"]) == {"ink"}
    assert differences(served, layers_of(tmp_path / "local.gpkg")) == []


def test_a_search_needs_its_model(client, batch):
    assert "no usual model for objects" in client.wait(client.submit_objects(batch).job_id).cause
