import cv2
import numpy as np
import pytest
import torch
from PIL import Image

from bornage.errors import SettingsError
from bornage.generator import generate_plan
from bornage.generator.overviews import INSET, MARGIN, bits
from bornage.legend import Cover
from bornage.models.card import read_card
from bornage.models.engine import OnnxNetwork
from bornage.segmentation.layout import CLASSES, OUTPUTS, TASK
from bornage.training.plans.layout import LayoutTask
from bornage.training.plans.layout_api import train_faces, train_layout
from bornage.training.plans.layout_network import LayoutNet
from bornage.training.plans.masks import mask_of


def test_the_exported_network_answers_as_the_trained_one_at_any_size(tmp_path):
    torch.manual_seed(0)
    task, network = LayoutTask([], ()), LayoutNet().eval()
    task.export(network, tmp_path / "model.onnx")
    task.card.write(tmp_path)
    rgb = torch.randint(100, 255, (1, 112, 224, 3), dtype=torch.uint8)
    exported = OnnxNetwork(TASK, OUTPUTS, tmp_path)(rgb.numpy())["cover"]
    assert exported.shape == (1, len(CLASSES), 28, 56)
    assert exported == pytest.approx(network(rgb)[0].detach().numpy(), abs=0.02)
    assert (tmp_path / "model.onnx").stat().st_size < 14e6


def test_any_cover_that_a_mask_allows_is_right():
    logits = torch.zeros(1, len(CLASSES), 2, 2)
    logits[:, Cover.ROAD] = 20

    def loss(*covers):
        return LayoutTask([], ()).loss((logits, 0), [torch.full((1, 1, 2, 2), bits(*covers))]).item()

    assert loss(Cover.ROAD, Cover.UNBUILT) == pytest.approx(0, abs=1e-3)
    assert loss(Cover.MARGIN, Cover.UNBUILT) > 5


def test_a_crop_that_shows_only_an_inset_does_not_teach_that_it_is_margin():
    batch = torch.zeros((2, 64, 64, 3), dtype=torch.uint8), torch.full((2, 64, 64), MARGIN | INSET)
    assert (LayoutTask([], ()).augmented(batch, None)[1] == bits(*Cover)).all()


@pytest.mark.parametrize("mask", [None, np.zeros((9, 9), np.uint8), np.ones((9, 9, 3), np.uint8)])
def test_a_missing_or_wrong_mask_is_named(tmp_path, sample, mask):
    if mask is not None:
        cv2.imwrite(str(tmp_path / "sample.png"), mask)
    with pytest.raises(SettingsError, match=r"sample\.png must be a grey PNG"):
        train_layout(tmp_path / "model", scan=[sample], truth=[tmp_path])


def test_the_face_classifier_is_fitted_to_a_masked_scan(tmp_path):
    plan, masks = generate_plan(29, 1100, 800, whole_sheet=True), tmp_path / "masks"
    mask = mask_of(plan)
    for row, cover in enumerate((Cover.WALL, Cover.WATER, Cover.ROAD)):  # so that every class is shown
        mask[150 * row + 100 : 150 * row + 250, 150:500] = bits(cover)
    masks.mkdir()
    Image.fromarray(plan.rgb).save(scan := tmp_path / "plan.png")
    Image.fromarray(mask).save(masks / "plan.png")
    card = train_faces(tmp_path / "faces", scan=[scan], truth=[masks], plans=1)
    assert card == read_card(tmp_path / "faces")
    assert card.classes == [cover.name.lower() for cover in Cover]
    assert "1 real" in card.training_data
