"""The base of the three tasks for objects: their data, their validation split and their card."""

import hashlib
import math
from dataclasses import asdict
from typing import Any

import numpy as np
import shapely
import torch
from torch import nn

from bornage.errors import SettingsError
from bornage.models.card import Card
from bornage.models.engine import Network
from bornage.objects.model import OUTPUTS, TASK, ModelOptions
from bornage.objects.options import Recipe
from bornage.tiling import ALIGNMENT_PX
from bornage.training.backbones import backbone
from bornage.training.objects.crops import Cropper
from bornage.training.objects.samples import LabelledImages, held_back, with_overlaps
from bornage.training.objects.validation import ValidationArea, validate_detector
from bornage.training.optimiser import SMALLEST_MATRIX, WEIGHT_DECAY, Muon, Optimiser
from bornage.training.outcome import Scores
from bornage.training.task import Task

TILE_PX = 256
"""At the paper's resolution this cuts its frames into its 3 × 3 tiles."""
TILE_LIMITS_PX = (32, 1024)
MOST_HELD_MEGAPIXELS = 30
"""Validating on more would take too much of the time for learning."""
MOST_HALO_PX = 256
BATCH_PX = 2**17
HEAD_RATE = 3e-3
STRIDES = [4, 8, 16, 32]


class ObjectTask(Task):
    """Prepares the crops, the validation areas and the card of an object model."""

    outputs = OUTPUTS
    quantised = False
    warm_up_steps = 40
    least_gain = 0.04
    """A hundred objects measure no finer."""
    threshold = 0.4
    """This threshold serves where nothing is held back to choose one."""
    calibrated_options: ModelOptions | None = None
    """The options with the calibration and threshold of the last validation, if it could choose them."""
    backbone_prefix = "backbone."
    backbone_rate = 1e-3
    usual_backbone = "efficientnet_lite0.ra_in1k"

    def __init__(self, data: LabelledImages, recipe: Recipe) -> None:
        self.recipe, samples = recipe, data.samples
        share = min(recipe.hold_back, MOST_HELD_MEGAPIXELS * 1e6 / sum(each.area.area for each in samples))
        held = held_back(samples, share)
        self.validation_areas = [
            ValidationArea(*pair) for pair in zip(samples, held, strict=True) if pair[1].area
        ]
        learnt = [
            sample.without(area) for sample, area in zip(samples, with_overlaps(samples, held), strict=True)
        ]
        if not any(len(sample.shapes) for sample in learnt):
            raise SettingsError("every label lies on the ground that is held back: lower --hold-back")
        self.cropper = Cropper(learnt, points=data.points)
        large_px, largest_px = np.quantile(data.sizes_px, (0.9, 0.99))
        self.crop_px = _aligned(1.5 * large_px, 64 if data.points else 128, 512)
        self.model_options = ModelOptions(
            pixel_m=data.pixel_m,
            zoom=data.zoom,
            points=data.points,
            halo_px=_aligned(largest_px / 2 + 16, ALIGNMENT_PX, MOST_HALO_PX),
            tile_px=_tile_px(recipe.tile_m, data.pixel_m),
            threshold=self.threshold,
            backbone=recipe.backbone or self.usual_backbone,
        )
        self.card = Card(
            task=TASK,
            version="",
            classes=data.classes,
            working_resolution=(
                f"{data.pixel_m:g} m to a pixel" if data.pixel_m else f"the image's own times {data.zoom:.3g}"
            ),
            training_data=f"{len(data.sizes_px)} labels on {len(samples)} images of its maker's",
            licence="That of the images, the labels and any pretrained weights",
            command="",
            method=recipe.method,
            options=asdict(self.model_options),
        )
        shapes = shapely.to_wkb(np.concatenate([sample.shapes for sample in learnt]))
        classes = np.concatenate([sample.classes for sample in learnt]).astype(np.uint8)
        self.identity = {
            "method": recipe.method,
            "classes": data.classes,
            "settings": {**self.card.options, "pretrained": recipe.pretrained},
            "labels": hashlib.sha256(b"".join(shapes) + classes.tobytes()).hexdigest(),
            "images": hashlib.sha256(b"".join(each.area.wkb for each in learnt)).hexdigest(),
        }

    @property
    def crops(self) -> int:
        """The number of crops in a batch."""
        return max(BATCH_PX // self.crop_px**2, 4)

    def optimiser(self, network: nn.Module) -> Optimiser:
        """Return AdamW at a low rate for the backbone, which is too wide for Muon, and Muon for the rest."""
        old, inner, rest = (list[nn.Parameter]() for _ in range(3))
        for name, weight in network.named_parameters():
            is_inner = weight.ndim > 1 and min(weight.shape[:2]) >= SMALLEST_MATRIX
            (old if name.startswith(self.backbone_prefix) else inner if is_inner else rest).append(weight)
        groups: list[dict[str, Any]] = [
            {"params": old, "lr": self.backbone_rate, "weight_decay": WEIGHT_DECAY},
            {"params": rest},
        ]
        adam = torch.optim.AdamW(groups, HEAD_RATE, weight_decay=0, fused=True)
        return Optimiser(adam, *([Muon([{"params": inner, "lr": HEAD_RATE}], WEIGHT_DECAY)] if inner else []))

    def validate(self, model: Network) -> Scores:
        """Score the held-back areas, and keep the calibration and the threshold that they give."""
        scores, self.calibrated_options = validate_detector(self.validation_areas, model)
        return scores


def pyramid(name: str, *, pretrained: bool) -> Any:
    """Return a backbone that gives features at each of the `STRIDES`.

    Pretrained layers up to the first stay as they are: they suit any picture, and are the dearest to train.
    """
    network = backbone(name, pretrained=pretrained, features_only=True, out_indices=(-4, -3, -2, -1))
    if network.feature_info.reduction() != STRIDES or network.pretrained_cfg.get("fixed_input_size"):
        raise SettingsError(
            f"the backbone {name} has no pyramid for pictures of any size: choose a convolutional one"
        )
    if pretrained:
        network.eval()(torch.zeros(1, 3, ALIGNMENT_PX, ALIGNMENT_PX))[0].sum().backward()
        for weight in network.parameters():
            weight.requires_grad_(weight.grad is None).grad = None
    return network


def _aligned(length_px: float, least_px: int, most_px: int) -> int:
    return min(max(math.ceil(length_px / ALIGNMENT_PX) * ALIGNMENT_PX, least_px), most_px)


def _tile_px(tile_m: float | None, pixel_m: float | None) -> int:
    if tile_m is None:
        return TILE_PX
    if pixel_m is None:
        raise SettingsError("--tile-size needs images with a CRS")
    low_m, high_m = (limit * pixel_m for limit in TILE_LIMITS_PX)
    if not low_m <= tile_m <= high_m:
        raise SettingsError(f"at {pixel_m:g} m a pixel, --tile-size must be {low_m:g} to {high_m:g} m")
    return round(tile_m / pixel_m)
