"""Builds detectron2's Mask R-CNN, gives it starting weights, and exports it."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from detectron2.config import get_cfg
from detectron2.modeling import build_model
from detectron2.structures import Boxes
from detectron2.utils.events import EventStorage
from torch import Tensor, nn

from bornage.detection.maskrcnn import MIN_SCORE, OUTPUTS, WINDOW_PX
from bornage.models.balance import PAPER_LEVEL
from bornage.training.export import write_onnx
from bornage.training.task import Task

BACKBONE = "backbone.bottom_up."


@dataclass(frozen=True)
class Architecture:
    """The size of a network's crops and batches, and its settings for detectron2."""

    crop_px: int
    crops: int
    """The number of crops in a batch."""
    settings: dict[str, object]
    """Keys under MODEL in detectron2's configuration."""


ARCHITECTURES = {
    "resnet50": Architecture(
        WINDOW_PX,
        2,
        {
            "RPN.PRE_NMS_TOPK_TRAIN": 2000,
            "RPN.POST_NMS_TOPK_TRAIN": 1000,
            "RPN.PRE_NMS_TOPK_TEST": 1000,
            "ROI_HEADS.BATCH_SIZE_PER_IMAGE": 1024,
            "ROI_MASK_HEAD.NUM_CONV": 4,
        },
    ),
    "resnet18": Architecture(
        96,
        6,
        {
            "RESNETS.DEPTH": 18,
            "RESNETS.RES2_OUT_CHANNELS": 64,
            "FPN.OUT_CHANNELS": 64,
            "RPN.BATCH_SIZE_PER_IMAGE": 64,
            "RPN.PRE_NMS_TOPK_TRAIN": 100,
            "RPN.POST_NMS_TOPK_TRAIN": 60,
            "RPN.PRE_NMS_TOPK_TEST": 200,
            "RPN.POST_NMS_TOPK_TEST": 100,
            "ROI_HEADS.BATCH_SIZE_PER_IMAGE": 32,
            "ROI_BOX_HEAD.FC_DIM": 256,
            "ROI_MASK_HEAD.NUM_CONV": 1,
            "ROI_MASK_HEAD.CONV_DIM": 32,
        },
    ),
}
"""The study's network, and one that is light enough to learn on a CPU."""


class DetectronTask(Task):
    """The base of the tasks whose network comes from detectron2, and computes its own losses."""

    longest_gradient = 5.0
    bfloat16 = False

    def forward(self, network: nn.Module, inputs: Any) -> Any:
        """Return detectron2's losses for a batch."""
        # detectron2 calls meshgrid in a way that torch means to drop.
        with EventStorage(), warnings.catch_warnings(action="ignore", category=UserWarning):
            return network(inputs)

    def loss(self, outputs: dict[str, Tensor], truth: Sequence[Any]) -> Tensor:
        """Return the sum of detectron2's losses."""
        return torch.stack(list(outputs.values())).sum()


def build(design: Architecture, classes: int, *, pretrained: bool) -> nn.Module:
    """Build the network. Pretrained weights keep frozen batch statistics, and others use group norm."""
    stages, levels = ([f"{name}{number}" for number in range(2, 6)] for name in ("res", "p"))
    settings = {
        "DEVICE": "cuda" if torch.cuda.is_available() else "cpu",
        "MASK_ON": True,
        "BACKBONE.NAME": "build_resnet_fpn_backbone",
        "RESNETS.OUT_FEATURES": stages,
        "FPN.IN_FEATURES": stages,
        "RPN.IN_FEATURES": [*levels, "p6"],
        "ROI_HEADS.NAME": "StandardROIHeads",
        "ROI_HEADS.IN_FEATURES": levels,
        "ROI_BOX_HEAD.NAME": "FastRCNNConvFCHead",
        "ROI_BOX_HEAD.NUM_FC": 2,
        "ROI_BOX_HEAD.POOLER_RESOLUTION": 7,
        # ImageNet's statistics and strides, as torchvision and timm have them.
        "PIXEL_MEAN": [123.675, 116.28, 103.53],
        "PIXEL_STD": [58.395, 57.12, 57.375],
        "RESNETS.STRIDE_IN_1X1": False,
        "RESNETS.NORM": "FrozenBN" if pretrained else "GN",
        "BACKBONE.FREEZE_AT": 2 if pretrained else 0,
        # Symbols are round, and 5 to 30 px across.
        "ANCHOR_GENERATOR.SIZES": [[6, 11, 16], [16, 22, 30], [32, 44, 60], [64, 88, 120], [128, 176, 240]],
        "ANCHOR_GENERATOR.ASPECT_RATIOS": [[1.0]],
        "ROI_HEADS.NUM_CLASSES": classes,
        "ROI_MASK_HEAD.CLS_AGNOSTIC_MASK": True,
        "ROI_HEADS.NMS_THRESH_TEST": 0.3,
        "ROI_HEADS.SCORE_THRESH_TEST": 0.0,
        **design.settings,
    }
    config = get_cfg()
    config.MODEL.merge_from_list([part for pair in settings.items() for part in pair])
    network: nn.Module = build_model(config)
    return network


def as_detectron(weights: dict[str, Tensor]) -> dict[str, Tensor]:
    """Rename the weights of a torchvision or timm ResNet for detectron2. Other weights stay as they are."""
    if "conv1.weight" not in weights:
        return weights

    def renamed(name: str) -> str:
        name = re.sub(r"^layer(\d)", lambda layer: f"res{int(layer[1]) + 1}", name)
        name = re.sub(r"bn(\d)", r"conv\1.norm", name)
        name = name.replace("downsample.0", "shortcut").replace("downsample.1", "shortcut.norm")
        return BACKBONE + (name if name.startswith("res") else f"stem.{name}")

    return {renamed(name): value for name, value in weights.items()}


class _OneWindow(nn.Module):
    """Spells out the inference of detectron2, whose own would fix the number of masks when traced."""

    def __init__(self, network: Any) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        """Return the boxes, classes, scores and masks of one window."""
        images = self.network.preprocess_image([{"image": rgb[0].permute(2, 0, 1)}])
        heads = self.network.roi_heads
        features = self.network.backbone(images.tensor)
        (found,) = heads._forward_box(features, self.network.proposal_generator(images, features)[0])
        # The best is kept whatever its score, so that no step has an empty input.
        kept = found.scores >= found.scores.max().clamp(max=MIN_SCORE)
        boxes, classes = found.pred_boxes.tensor[kept], found.pred_classes[kept]
        pooled = heads.mask_pooler([features[name] for name in heads.mask_in_features], [Boxes(boxes)])
        return boxes, classes, found.scores[kept], heads.mask_head.layers(pooled).sigmoid()


def export(network: Any, path: Path) -> None:
    """Writes the network for one window, which then runs without detectron2."""
    example = torch.full((1, WINDOW_PX, WINDOW_PX, 3), PAPER_LEVEL, dtype=torch.uint8)
    free_axes = {name: {0: "symbols"} for name in OUTPUTS}
    write_onnx(_OneWindow(network.cpu()), example, OUTPUTS, path, free_axes)
