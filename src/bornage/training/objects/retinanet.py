"""The paper's detector: RetinaNet, on detectron2."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import shapely
import torch
from detectron2.structures import Boxes, Instances
from torch import Tensor, nn

from bornage.errors import SettingsError
from bornage.generator.sampling import Rng
from bornage.objects.inference import ANCHOR_ASPECTS, ANCHOR_SIZES
from bornage.training.backbones import backbone
from bornage.training.border_points import rcnn
from bornage.training.objects.crops import Crop
from bornage.training.objects.task import ObjectTask

STAGES = ["res3", "res4", "res5"]
SETTINGS = {
    "META_ARCHITECTURE": "RetinaNet",
    "MASK_ON": False,
    "RESNETS.OUT_FEATURES": STAGES,
    "FPN.IN_FEATURES": STAGES,
    # The resolution is chosen to suit the objects, so the two coarsest levels would have nothing to find.
    "RETINANET.IN_FEATURES": ["p3", "p4", "p5"],
    "ANCHOR_GENERATOR.SIZES": [list(sizes) for sizes in ANCHOR_SIZES],
    "ANCHOR_GENERATOR.ASPECT_RATIOS": [list(ANCHOR_ASPECTS)],
    "ANCHOR_GENERATOR.OFFSET": 0.5,
    "RETINANET.SMOOTH_L1_LOSS_BETA": 0.0,
}
DEPTHS: dict[str, dict[str, object]] = {
    "resnet18": {
        "RESNETS.DEPTH": 18,
        "RESNETS.RES2_OUT_CHANNELS": 64,
        "FPN.OUT_CHANNELS": 64,
        "RETINANET.NUM_CONVS": 2,
    },
    "resnet50": {},
}
"""One that is light enough to learn on a CPU, and the original."""


class _Tables(nn.Module):
    """The head's answers for every anchor, without detectron2's choice among them."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> tuple[Tensor]:
        """Return a row of box offsets and class logits for each anchor."""
        network = self.network
        features = network.backbone(
            (rgb.permute(0, 3, 1, 2).float() - network.pixel_mean) / network.pixel_std
        )
        logits, moves = network.head([features[name] for name in network.head_in_features])

        def table(levels: list[Tensor], columns: int) -> Tensor:
            return torch.cat(
                [each.permute(0, 2, 3, 1).reshape(each.shape[0], -1, columns) for each in levels], 1
            )

        return (torch.cat([table(moves, 4), table(logits, network.num_classes)], 2),)


class RetinaNet(rcnn.DetectronTask, ObjectTask):
    """The task of training detectron2's RetinaNet."""

    usual_backbone = "resnet18.tv_in1k"
    backbone_prefix = rcnn.BACKBONE
    backbone_rate = 1e-4
    """This is lower than for the other methods, since detectron2 freezes the batch statistics."""

    def network(self) -> nn.Module:
        """Return a RetinaNet on a ResNet-18 or a ResNet-50."""
        name, pretrained = self.model_options.backbone, self.recipe.pretrained
        if (depth := DEPTHS.get(name.partition(".")[0])) is None:
            raise SettingsError(f"RetinaNet's --backbone is a {' or a '.join(DEPTHS)}, not {name}")
        classes = len(self.card.classes)
        design = rcnn.Architecture(
            self.crop_px, self.crops, {**SETTINGS, **depth, "RETINANET.NUM_CLASSES": classes}
        )
        network = rcnn.build(design, classes, pretrained=pretrained)
        if pretrained:
            network.load_state_dict(
                rcnn.as_detectron(backbone(name, pretrained=True).state_dict()), strict=False
            )
        return network

    def batch(self, rng: Rng) -> Sequence[Any]:
        """Return random crops in detectron2's format."""
        return ([_example(self.cropper.crop(rng, self.crop_px)) for _ in range(self.crops)],)

    def deployed(self, network: nn.Module) -> nn.Module:
        """Return the network without detectron2's post-processing."""
        return _Tables(network)

    def examples(self) -> Iterator[Tensor]:
        """Yield one blank batch for tracing."""
        yield torch.zeros((2, self.crop_px, self.crop_px, 3), dtype=torch.uint8)


def _example(crop: Crop) -> dict[str, Any]:
    boxes = Boxes(torch.from_numpy(shapely.bounds(crop.shapes).astype(np.float32)))
    instances = Instances(crop.rgb.shape[:2], gt_boxes=boxes, gt_classes=torch.from_numpy(crop.classes))
    return {"image": torch.from_numpy(crop.rgb).permute(2, 0, 1), "instances": instances}
