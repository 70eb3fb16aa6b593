import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import rasterio
import timm
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from bornage.errors import BornageError
from bornage.generator.sampling import Rng
from bornage.patches import evaluate, predict
from bornage.patches.labels import LabelWarning
from bornage.patches.model import InputGeometry
from bornage.patches.options import Length
from bornage.tiling import Box
from bornage.training import trainer
from bornage.training.export import write_weights
from bornage.training.patches import train_patches
from bornage.training.patches.examples import Example, gather_examples, held_back, labels_by_sheet
from bornage.training.patches.network import Backbone, PatchNet
from bornage.training.patches.task import PatchTask, Recipe

TINY = "test_resnet"
LENS = InputGeometry(Length(50, "px"), 1 / 6, 64)


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    """Four sheets on which one patch in five has a blue pond, and their labels."""
    folder, rng, rows = tmp_path_factory.mktemp("series"), np.random.default_rng(0), ["image_id,label"]
    for name in "abcd":
        picture = Image.fromarray(rng.integers(200, 240, (250, 280, 3), np.uint8))
        for index in range(30):
            left, top, is_pond = index % 6 * 50, index // 6 * 50, index % 5 == 0
            if is_pond:
                ImageDraw.Draw(picture).ellipse((left + 3, top + 5, left + 45, top + 45), "blue")
            bounds = f"{left}-{top}-{min(left + 50, 280)}-{top + 50}"
            rows.append(f"patch-{bounds}-#{name}.png#.png,{'pond' if is_pond else 'no'}")
        picture.save(folder / f"{name}.png")
    (folder / "labels.csv").write_text("\n".join(rows))
    return folder


def test_a_model_is_trained_and_finds_what_it_was_shown(series, tmp_path, monkeypatch):
    # By steps, not by the clock, so that a busy machine learns as much as an idle one.
    monkeypatch.setattr(trainer, "train", partial(trainer.train, steps=40))
    write_weights(timm.create_model(TINY), weights := tmp_path / "start.safetensors")
    options = {"backbone": TINY, "weights": weights, "context": 0, "hold_back": 0.25, "last_rate": 0.01}
    outcome = train_patches(series, series / "labels.csv", model := tmp_path / "model", **options)
    assert outcome.after["F1 of pond"] == 1
    assert (outcome.card.classes, outcome.card.options["size"]) == (["no", "pond"], "50px")
    assert len(outcome.card.options["held_back"]) == 1
    assert str(tmp_path) not in (model / "card.json").read_text()
    assert json.loads((model / "validation.json").read_text())["history"]
    with Image.open(model / "curves.png") as curves:
        assert curves.size == (1000, 400)
    predict(series, model, tmp_path / "out.csv")
    assert evaluate(tmp_path / "out.csv", series / "labels.csv")["macro F1"] == 1


def test_batches_are_balanced_and_rates_rise_by_layer(series):
    examples = [Example(series / "a.png", Box(0, 0, 50, 50), "no" if n else "pond") for n in range(50)]
    recipe = Recipe(Backbone(TINY, pretrained=False), None, 1e-9, 1e-2, 0.25)
    task = PatchTask(examples, np.zeros(50, bool), LENS, recipe)
    batches = [task.batch(Rng(seed)) for seed in range(10)]
    assert torch.cat([labels for _, labels, _ in batches]).float().mean() == pytest.approx(0.5, abs=0.08)
    network = task.network()
    weights = list(network.parameters())
    before = [weight.detach().clone() for weight in weights]
    task.loss(network(batches[0][0]), batches[0][1:]).backward()
    task.optimiser(network).step(1)
    assert (weights[0] - before[0]).abs().max() < 1e-6
    assert (weights[-1] - before[-1]).abs().max().item() == pytest.approx(1e-2, rel=0.01)


@pytest.mark.parametrize("name", ["test_vit", "test_efficientnet", "test_convnext"])
def test_with_two_backbones_only_the_second_sees_the_context(name):
    network = PatchNet(LENS, 3, Backbone(name, pretrained=False), Backbone(TINY, pretrained=False)).eval()
    seen = []
    network.trunk.register_forward_hook(lambda _, inputs, features: seen.append(features))
    pictures = torch.full((2, 64, 64, 3), 200, dtype=torch.uint8)
    pictures[1, :8] = 0
    logits = network(pictures)
    assert logits.shape == (2, 3)
    assert torch.allclose(*seen[0], atol=1e-5)
    assert not torch.equal(*logits)


@given(st.lists(st.tuples(st.integers(0, 7), st.sampled_from("abc")), min_size=1), st.floats(0, 0.5))
def test_sheets_are_held_back_whole_and_no_label_is_lost(patches, share):
    examples = [
        Example(Path(str(sheet)), Box(0, n, 1, n + 1), label) for n, (sheet, label) in enumerate(patches)
    ]
    held = held_back(examples, share)
    sides = [
        {each.sheet for each, side in zip(examples, held, strict=True) if side == kind} for kind in (0, 1)
    ]
    assert len(sides[0] | sides[1]) < 3 or not sides[0] & sides[1]
    assert {examples[n].label for n in np.flatnonzero(~held)} == {label for _, label in patches}


def test_labels_cut_by_metres_give_a_model_in_metres(tmp_path):
    labels = {}
    for name, pixel_m in (("a", 1), ("b", 2)):
        placing = {"crs": 2056, "transform": rasterio.Affine(pixel_m, 0, 2_600_000, 0, -pixel_m, 1_200_000)}
        rasterio.open(
            tmp_path / f"{name}.tif", "w", width=130, height=130, count=1, dtype="uint8", **placing
        ).close()
        side = 100 // pixel_m
        labels |= {
            (f"{name}.png", Box(0, 0, side, side)): "no",
            (f"{name}.png", Box(100, 0, 130, side)): "rail",
        }
    with pytest.warns(LabelWarning, match="1 labels of c.png"):
        matched = labels_by_sheet(labels | {("c.png", Box(0, 0, 9, 9)): "no"}, sorted(tmp_path.iterdir()))
    examples, size, _ = gather_examples(matched, None, None, None)
    assert size == Length(100, "m")
    assert [example.box.width for example in examples] == [100, 100, 50, 50]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["0-0-50-50-#z.png#.png,no"], {}, "not among --sheets: z.png"),
        (["0-0-50-50-#a.png#.png,no"], {}, "these have 1"),
        (["900-0-950-50-#a.png#.png,no"], {}, "does not fit the 280 × 250 px"),
        (["0-0-50-50-#a.png#.png,no", "0-0-90-90-#b.png#.png,pond"], {}, "say with --size"),
        (["0-0-50-50-#a.png#.png,no", "0-0-50-50-#b.png#.png,pond"], {"backbone": "nonet"}, "no backbone"),
        ([], {"weights": "weights.pth"}, "safetensors"),
        ([], {"hold_back": 0.9}, "--hold-back"),
    ],
)
def test_faults_are_named(series, tmp_path, rows, options, message):
    (tmp_path / "labels.csv").write_text("\n".join(["image_id,label", *(f"patch-{row}" for row in rows)]))
    with pytest.raises(BornageError, match=message):
        train_patches(series, tmp_path / "labels.csv", tmp_path / "model", pretrained=False, **options)
    assert not (tmp_path / "model").exists()


def test_a_masked_patch_is_not_learnt_as_paper(tmp_path):
    rgba = np.full((50, 150, 4), (200, 180, 160, 255), np.uint8)
    rgba[:, :50] = 0
    Image.fromarray(rgba).save(sheet := tmp_path / "a.png")
    examples = [
        Example(sheet, Box(left, 0, left + 50, 50), label)
        for left, label in ((0, "pond"), (50, "no"), (100, "pond"))
    ]
    recipe = Recipe(Backbone(TINY, pretrained=False), None, 1e-9, 1e-2, 0)
    with pytest.warns(LabelWarning, match="wholly masked: 1 labels"):
        pictures, labels, _ = PatchTask(examples, np.zeros(3, bool), LENS, recipe).batch(Rng(0))
    assert set(labels.tolist()) == {0, 1}
    assert pictures[:, 32, 32, 2].max() < 230
    with pytest.raises(BornageError, match="every patch of 'pond'"):
        PatchTask(examples[:2], np.zeros(2, bool), LENS, recipe)
