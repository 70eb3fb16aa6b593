import json
import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("detectron2", reason="detectron2 comes from conda-forge, by `make env`")

import torch
import torchvision
from safetensors.torch import load_file, save_file

from bornage import vectorize
from bornage.detection.maskrcnn import OUTPUTS, WINDOW_PX
from bornage.errors import ModelError, OutputError
from bornage.generator.sampling import Rng
from bornage.models.card import CHECKPOINT_FILE, read_card
from bornage.models.engine import OnnxNetwork
from bornage.training.border_points import rcnn
from bornage.training.border_points.maskrcnn import areas_of, train_maskrcnn

pytestmark = pytest.mark.filterwarnings("ignore:torch.meshgrid", "ignore:__array__ implementation")


@pytest.fixture(scope="module")
def model(archive, tmp_path_factory):
    folder = tmp_path_factory.mktemp("maskrcnn")
    for steps in (2, 4):
        train_maskrcnn(archive.canton, folder, backbone="resnet18", steps=steps)
    return folder


def test_a_run_resumes_and_leaves_a_model_for_vectorize(model, archive):
    card = read_card(model)
    assert (card.method, card.options["steps"], card.classes) == ("maskrcnn", 4, ["1n", "2b", "3r"])
    (plan,) = json.loads((model / "evaluation.json").read_bytes())["sheets"]
    assert plan not in card.training_data.removeprefix("The outlined symbols of the plans ").split(", ")
    layers = vectorize(archive.sheets[0].scan, scale=1000, models=model)
    assert f"maskrcnn {card.version}" in layers["sheets"]["models"].iloc[0]


def test_onnx_gives_the_answers_of_detectron2(model, archive):
    network = rcnn.build(rcnn.ARCHITECTURES["resnet18"], 3, pretrained=False).cpu().eval()
    network.load_state_dict(load_file(model / CHECKPOINT_FILE))
    rgb = areas_of(archive.canton)[0].rgb[:WINDOW_PX, :WINDOW_PX].copy()
    given = OnnxNetwork("symbols", OUTPUTS, model)(rgb[None])
    with torch.no_grad():
        (own,) = network.inference([{"image": torch.from_numpy(rgb).permute(2, 0, 1)}], do_postprocess=False)
    own = own[: len(given["scores"])]
    assert len(own)
    for name, expected in zip(
        OUTPUTS, (own.pred_boxes.tensor, own.pred_classes, own.scores, own.pred_masks), strict=True
    ):
        np.testing.assert_allclose(given[name], expected, atol=0.01)


def test_outlines_stay_on_their_ink_in_a_turned_crop(archive):
    area, rng, redness = areas_of(archive.canton)[0], Rng(0), {"1n": [], "2b": [], "3r": []}
    for rgb, outlines, categories in (area.crop(rng, 96) for _ in range(30)):
        for outline, name in zip(outlines, categories, strict=True):
            (left, top), (right, bottom) = (
                outline.min(axis=0).clip(0).astype(int),
                outline.max(axis=0).astype(int),
            )
            red, _, blue = rgb[top:bottom, left:right].mean(axis=(0, 1))
            redness[name].append(red - blue)
    assert np.median(redness["3r"]) > 5 > -5 > np.median(redness["2b"])


@pytest.mark.parametrize("backbone", rcnn.ARCHITECTURES)
def test_a_resnet_of_torchvision_computes_the_same_as_a_backbone(backbone):
    resnet = getattr(torchvision.models, backbone)().eval()
    network = rcnn.build(rcnn.ARCHITECTURES[backbone], 8, pretrained=True).cpu()
    network.load_state_dict(rcnn.as_detectron(resnet.state_dict()), strict=False)
    picture = torch.rand(1, 3, 64, 64)
    with torch.no_grad():
        expected = torch.nn.Sequential(*list(resnet.children())[:-2])(picture)
        torch.testing.assert_close(
            network.backbone.bottom_up(picture)["res5"], expected, rtol=1e-3, atol=1e-2
        )


def test_weights_and_runs_of_another_network_are_refused(model, archive, tmp_path):
    save_file({"conv1.weight": torch.zeros(3)}, tmp_path / "other.safetensors")
    with pytest.raises(ModelError, match="holds no resnet18"):
        train_maskrcnn(archive.canton, tmp_path, backbone="resnet18", start=tmp_path / "other.safetensors")
    with pytest.raises(OutputError, match="differs in its backbone"):
        train_maskrcnn(archive.canton, model, backbone="resnet50")


def test_without_detectron2_the_message_says_where_it_comes_from(archive, tmp_path):
    script = "import sys; sys.modules['detectron2'] = None; from bornage.cli import main; main()"
    options = [
        "--method",
        "maskrcnn",
        "--scan",
        archive.sheets[0].scan,
        "--truth",
        archive.truth,
        "-o",
        tmp_path,
    ]
    done = subprocess.run(
        [sys.executable, "-c", script, "train", "symbols", *options], capture_output=True, text=True
    )
    assert "conda-forge detectron2" in done.stderr
    assert "Traceback" not in done.stderr
