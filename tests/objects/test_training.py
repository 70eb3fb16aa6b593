import json
import shutil

import geopandas
import numpy as np
import pytest
import shapely
import torch

from bornage.errors import ModelError, OutputError, SettingsError, SkippedScanWarning
from bornage.generator.sampling import Rng
from bornage.ingestion.photos import VOID_RGB
from bornage.models.card import SHIPPED
from bornage.models.engine import OnnxNetwork
from bornage.objects import detect, inference
from bornage.objects.job import run
from bornage.objects.model import OUTPUTS, TASK
from bornage.objects.options import Options, Recipe
from bornage.training import trainer
from bornage.training.objects import task as object_task
from bornage.training.objects import train
from bornage.training.objects.centres import Centres
from bornage.training.objects.classifier import Classifier
from bornage.training.objects.samples import read_labelled_images

TINY = {"backbone": "test_resnet", "pretrained": False}


def prepared(kind, ground, folder, truth=None, windows=(None,), **options):
    (ground.truth if truth is None else truth).to_file(folder / "labels.gpkg")
    images = [ground.save(folder / f"{index}.tif", window) for index, window in enumerate(windows)]
    recipe = Recipe(**{**TINY, **options})
    return kind(read_labelled_images(images, [folder / "labels.gpkg"], recipe), recipe)


@pytest.fixture(scope="module")
def model(field, tmp_path_factory):
    folder = tmp_path_factory.mktemp("centres")
    task = prepared(Centres, field.scattered(0, 640, 320), folder)
    task.crop_px = 64
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(object_task, "BATCH_PX", 8 * 64**2)
        outcome = trainer.train(task, folder / "model", minutes=10, steps=150)
    assert outcome.after["F1"] > 0.8
    return folder / "model"


def test_the_command_finds_what_was_taught_at_another_resolution(bornage, field, model, tmp_path):
    ground, out = field.scattered(1), tmp_path / "out.gpkg"
    ground.save(tmp_path / "new.tif", zoom=2)
    (tmp_path / "torn.tif").write_bytes(b"II*\0")
    assert "torn.tif" in bornage("objects", "detect", tmp_path, "--models", model, "-o", out, status=3).stderr
    objects = geopandas.read_file(out, layer="objects")
    pairs = ground.truth.overlay(objects)
    right = pairs[(pairs["class_1"] == pairs["class_2"]) & (pairs.area > 200)]
    assert len(right) >= 17
    assert len(objects) <= 22


def test_detection_from_python(field, model, tmp_path):
    image = field.scattered(1).save(tmp_path / "new.tif")
    with pytest.warns(SkippedScanWarning, match="gone.tif"):
        layers = detect([image, tmp_path / "gone.tif"], model, tmp_path / "out.geojson", merge="village")
    assert set(layers["objects"]["class"]) == {"village"}
    assert len(geopandas.read_file(tmp_path / "out_objects.geojson")) == len(layers["objects"])
    with pytest.raises(ModelError, match="none is shipped"):
        detect(image, SHIPPED)


def test_a_run_goes_on_only_with_its_own_labels_and_images(field, model, tmp_path, caplog):
    folder, ground = shutil.copytree(model, tmp_path / "model"), field.scattered(0, 640, 320)
    image, labels = model.parent / "0.tif", model.parent / "labels.gpkg"
    assert train(image, labels, folder, minutes=0.001, **TINY).after["F1"] > 0.8
    assert "found little" not in caplog.text
    ground.truth.assign(**{"class": ground.truth["class"].to_numpy()[::-1]}).to_file(tmp_path / "a.gpkg")
    with pytest.raises(OutputError, match="differs in its labels"):
        train(image, tmp_path / "a.gpkg", folder, minutes=0.001, **TINY)
    bare = field(99, 99, []).save(tmp_path / "bare.tif", shift=(5000, 0))
    with pytest.raises(OutputError, match="differs in its images"):
        train([image, bare], labels, folder, minutes=0.001, **TINY)


def test_the_network_takes_any_batch_and_size(model):
    cells = OnnxNetwork(TASK, OUTPUTS, model)(np.zeros((3, 32, 96, 3), np.uint8))["cells"]
    assert cells.shape == (3, 8 * 24, 7)


def test_the_command_trains_on_lists_of_files(bornage, field, tmp_path):
    ground = field.scattered(0)
    images = [ground.save(tmp_path / f"{x}.tif", (x, 0, x + 160, 256)) for x in (0, 160)]
    labels = [tmp_path / "a.gpkg", tmp_path / "b.shp"]
    for half, path in enumerate(labels):
        ground.truth.centroid[half::2].to_file(path)
    tiny = ("--backbone", "test_resnet", "--no-pretrained", "--minutes", 0.01, "--hold-back", 0.4)
    done = bornage("objects", "train", "--images", *images, "--labels", *labels, "-o", tmp_path / "m", *tiny)
    assert "Labels: object 20" in done.stderr
    assert "found little" in done.stderr
    card = json.loads((tmp_path / "m" / "card.json").read_text())
    assert card["options"]["points"]
    assert "--images 0.tif 160.tif --labels a.gpkg b.shp" in card["command"]
    assert "--no-pretrained" in card["command"]


def test_crops_show_their_labels_and_no_held_ground(field, tmp_path):
    ground = field.scattered(2)
    task = prepared(Centres, ground, tmp_path, windows=[(0, 0, 320, 256), (130, 0, 320, 128)], hold_back=0.4)
    assert len(task.validation_areas) == 2
    held = shapely.union_all(
        [shapely.transform(each.area, each.sample.sheet.to_map) for each in task.validation_areas]
    )
    for seed in range(40):
        crop = task.cropper.crop(Rng(seed), 96)
        sheet = task.validation_areas[crop.sample].sample.sheet
        for shape, kind in zip(crop.shapes, crop.classes, strict=True):
            if not (inner := shape.buffer(-2)).is_empty:
                x, y = shapely.get_coordinates(inner).astype(int).T
                assert (crop.rgb[y, x].argmax(axis=1) == 2 * kind).all()
        shown = np.argwhere((crop.rgb != VOID_RGB).any(axis=2))[:, ::-1] + 0.5
        places = np.linalg.solve(crop.matrix[:, :2], (shown - crop.matrix[:, 2]).T).T
        assert not shapely.contains_xy(held.buffer(-3), sheet.to_map(places)).any()


def test_the_classifiers_activation_lies_on_what_it_was_never_shown(field, tmp_path):
    ground = field.scattered(0, 1024, 512, step=256)
    task = prepared(
        Classifier, ground, tmp_path, method="classifier", tile_m=96, merge="village", hold_back=0
    )
    trainer.train(task, tmp_path / "model", minutes=10, steps=80)
    other = field(384, 96, [("Historical", 100, 4, 126, 30)])
    layers = detect(other.save(tmp_path / "new.tif"), tmp_path / "model")
    assert layers["tiles"]["verdict"].tolist() == ["absent", "present", "absent", "absent"]
    cells = layers["activation"]
    assert cells.geometry[cells["activation"].idxmax()].intersects(other.truth.geometry[0].buffer(8))
    assert layers["objects"].empty
    assert "verdicts only" in run([tmp_path / "new.tif"], tmp_path / "model", Options()).summary[0]
    with pytest.raises(SettingsError, match="give --verdict"):
        detect(tmp_path / "new.tif", tmp_path / "model", threshold=0.8)


def test_a_classifier_needs_tiles_that_show_nothing(field, tmp_path):
    with pytest.raises(SettingsError, match="every tile shows an object"):
        prepared(Classifier, field.scattered(0), tmp_path, method="classifier").network()


def test_retinanet_is_decoded_as_detectron2_does(field, tmp_path):
    pytest.importorskip("detectron2")
    from bornage.training.objects.retinanet import RetinaNet

    ground = field.scattered(0, 192, 128)
    task = prepared(RetinaNet, ground, tmp_path, method="retinanet", backbone=None, hold_back=0)
    torch.manual_seed(0)
    network = task.network()
    assert task.loss(task.forward(network, task.batch(Rng(0))[0][:1]), ()).isfinite()
    for head in (network.head.cls_score, network.head.bbox_pred):
        torch.nn.init.normal_(head.weight, std=0.1)
    torch.nn.init.zeros_(network.head.cls_score.bias)
    task.export(network.eval(), tmp_path / "model.onnx")
    task.card.write(tmp_path)
    cells = OnnxNetwork(TASK, OUTPUTS, tmp_path)(np.stack([ground.rgb] * 2))["cells"]
    ours = inference.from_anchors(cells[1], 128, 192)
    with torch.no_grad():
        theirs = network([{"image": torch.from_numpy(ground.rgb).permute(2, 0, 1)}])[0]["instances"][0]
    assert ours.scores[0] == pytest.approx(theirs.scores.item(), abs=1e-3)
    assert ours.classes[0] == theirs.pred_classes.item()
    assert ours.bounds[0].clip(0, (192, 128) * 2) == pytest.approx(
        theirs.pred_boxes.tensor[0].tolist(), abs=0.1
    )


@pytest.mark.parametrize(
    ("name", "cause"), [("nonesuch", "timm has no backbone"), ("test_vit", "no pyramid|cannot load")]
)
def test_an_unfit_backbone_is_explained(field, tmp_path, name, cause):
    ground = field.scattered(0)
    ground.truth.to_file(tmp_path / "a.gpkg")
    with pytest.raises((ModelError, SettingsError), match=cause):
        train(
            ground.save(tmp_path / "a.tif"),
            tmp_path / "a.gpkg",
            tmp_path / "m",
            backbone=name,
            pretrained=False,
        )
    assert not (tmp_path / "m").exists()
