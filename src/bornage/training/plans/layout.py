"""Teaches the layout network, on generated overviews and on real sheets with masks of their covers."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bornage.generator import generate_plan
from bornage.generator.overviews import INSET, MARGIN, Overview, bits, captured, compose_overview
from bornage.generator.sampling import Rng
from bornage.legend import Cover
from bornage.models.card import Card
from bornage.segmentation.layout import CLASSES, METHOD, OUTPUTS, OVERVIEW_PX, TASK
from bornage.training.batches import TRAINING_SEED
from bornage.training.optimiser import Optimiser
from bornage.training.plans.layout_network import (
    ALL_BLOCKS,
    BLOCKS,
    PRETRAINED,
    WIDTH,
    LayoutNet,
    Transformer,
    write_layout_network,
)
from bornage.training.plans.masks import mask_of
from bornage.training.task import Task

SHAPES = (
    (896, 896),
    (784, 1008),
    (784, 1008),
    (1008, 784),
    (616, 1288),
    (616, 728),
    (504, 560),
    (504, 560),
    (280, 336),
)
"""The rows and columns of a batch. Small sheets are seen small."""
GENERATED = {"overview": 0.5, "plan": 0.25}
REAL = {"whole": 0.05, "part": 0.07, "map": 0.06, "margin": 0.07}
"""The shares of the examples: real sheets, parts of them, and their maps or margins on generated ones."""
ENCODER_RATE, DECODER_RATE, LAYER_DECAY = 2.2e-4, 3e-3, 0.78
IMITATION_WEIGHT, IMITATED = 0.3, 3
"""Imitating all of DINOv2, on a few pictures of a batch, keeps features that carry over to other archives."""
CLASS_WEIGHTS = {Cover.BUILDING: 1.5, Cover.ROAD: 2.0, Cover.WATER: 1.5}


class LayoutTask(Task):
    """Fine-tunes DINOv2 to tell map from margin, and the covers of the map."""

    outputs = OUTPUTS
    gpu_batch, replays = 16, 10.0
    frozen_share = 0.15

    def __init__(self, real: Sequence[Overview], fonts: tuple[Path, ...]) -> None:
        self._real, self._fonts = real, fonts
        self.identity = {"real sheets": len(real)}
        own = f", and {len(real)} real sheets with masks of their covers" if real else ""
        self.card = Card(
            task=TASK,
            version="",
            classes=list(CLASSES),
            working_resolution=f"a whole sheet in up to {OVERVIEW_PX} x {OVERVIEW_PX} px",
            training_data=f"Fine-tuned from {PRETRAINED} (Apache-2.0) on generated sheets{own}",
            licence="Apache-2.0",
            command="",
            method=METHOD,
        )

    def network(self) -> nn.Module:
        network = LayoutNet()
        network.encoder.pretrained()
        return network

    def optimiser(self, network: nn.Module) -> Optimiser:
        def rate(name: str) -> float:
            depth = int(name.split(".")[2]) + 1 if name.startswith("encoder.blocks") else 0
            return (
                ENCODER_RATE * LAYER_DECAY ** (BLOCKS - depth) if name.startswith("encoder") else DECODER_RATE
            )

        weights = list(network.named_parameters())
        groups = [
            {"params": [weight for name, weight in weights if rate(name) == own], "lr": own}
            for own in sorted({rate(name) for name, _ in weights})
        ]
        return Optimiser(torch.optim.AdamW(groups, weight_decay=0.01))

    def batch(self, rng: Rng) -> Sequence[Tensor]:
        size, sheets = (OVERVIEW_PX, OVERVIEW_PX), [self._overview(rng) for _ in range(2)]
        rgb = [cv2.resize(sheet.rgb, size, interpolation=cv2.INTER_LINEAR) for sheet in sheets]
        truth = [cv2.resize(sheet.truth, size, interpolation=cv2.INTER_NEAREST_EXACT) for sheet in sheets]
        return torch.from_numpy(np.array(rgb)), torch.from_numpy(np.array(truth))

    def _overview(self, rng: Rng) -> Overview:
        kind, seed = (
            rng.weighted(GENERATED | REAL if self._real else GENERATED),
            (TRAINING_SEED, rng.count(1, 2**40)),
        )
        if kind == "overview":
            return compose_overview(seed, self._fonts)
        if kind == "plan":
            side = rng.pick((512, 640, 896, 1152))
            plan = generate_plan(
                seed, side, side, whole_sheet=side > 800 and rng.odds(0.6), varied=True, fonts=self._fonts
            )
            sheet = Overview(plan.rgb, mask_of(plan))
            return captured(rng, sheet, self._fonts) if rng.odds(0.5) else sheet
        real = _part_of(rng, rng.pick(self._real), rng.size(0.3, 0.9) if kind == "part" else 1)
        if kind == "map":
            return compose_overview(seed, self._fonts, map_from=real)
        if kind == "margin" and (real.truth == MARGIN).any():
            return compose_overview(seed, self._fonts, margin_from=real)
        return captured(rng, real, self._fonts) if rng.odds(0.35) else real

    def augmented(self, batch: Sequence[Any], network: nn.Module) -> Sequence[Any]:
        rgb, truth = batch
        rng = Rng(int(torch.randint(2**62, ())))
        rows, columns = rng.pick(SHAPES)
        crops = torch.from_numpy(np.array([_crop(rng, rows, columns) for _ in range(len(rgb))], np.float32))
        crops = crops.to(rgb.device, non_blocking=True)

        def warped(pictures: Tensor, stride: int, mode: str) -> Tensor:
            grid = functional.affine_grid(crops, [len(rgb), 1, rows // stride, columns // stride], False)
            return functional.grid_sample(pictures.float(), grid, mode, "border", False)

        picture = _recoloured(warped(rgb.permute(0, 3, 1, 2), 1, "bilinear") / 255)
        sets = warped(truth[:, None], 4, "nearest").long()
        # An inset can be told only beside a larger map.
        inset, mapped = (sets & INSET > 0), (sets & bits(*list(Cover)[1:]) > 0)
        alone = inset.sum((2, 3), keepdim=True) > 0.8 * mapped.sum((2, 3), keepdim=True)
        return (picture * 255).byte().permute(0, 2, 3, 1), sets.masked_fill(inset & alone, bits(*Cover))

    @cached_property
    def _teacher(self) -> nn.Module:
        return Transformer(ALL_BLOCKS).pretrained().eval()

    def forward(self, network: Any, inputs: Tensor) -> tuple[Tensor, Tensor]:
        picture = network.prepared(inputs)
        stages = network.encoder(picture)
        with torch.no_grad():
            taught = functional.layer_norm(self._teacher.to(picture.device)(picture[:IMITATED])[-1], (WIDTH,))
        learnt = network.imitation(functional.layer_norm(stages[-1][:IMITATED], (WIDTH,)))
        return network.decoded(picture, stages), 1 - functional.cosine_similarity(learnt, taught, -1).mean()

    def loss(self, outputs: Any, truth: Sequence[Tensor]) -> Tensor:
        """Return the negative log of the probability of the covers that the truth allows, and more."""
        (logits, imitation), (sets,) = outputs, truth
        allowed = sets >> torch.arange(len(CLASSES), device=sets.device).view(-1, 1, 1) & 1
        likely = (logits.float().softmax(1) * allowed).sum(1, keepdim=True)
        weights = 1 + sum((weight - 1) * (sets == bits(cover)) for cover, weight in CLASS_WEIGHTS.items())
        total: Tensor = -(weights * (likely + 1e-4).log()).mean() + IMITATION_WEIGHT * imitation
        return total

    def export(self, network: nn.Module, path: Path) -> None:
        write_layout_network(network, torch.zeros((1, *SHAPES[-1], 3), dtype=torch.uint8), self.outputs, path)


def _part_of(rng: Rng, sheet: Overview, share: float) -> Overview:
    """Return a random window on a sheet, with a `share` of its sides, at the size of an overview."""
    size = np.array(sheet.truth.shape)
    window = np.minimum(size, math.sqrt(size.prod()) * share).astype(int) if share < 1 else size
    top, left = rng.integers(size - window + 1)
    rgb, truth = (each[top : top + window[0], left : left + window[1]] for each in sheet)
    wanted = (window[::-1] * OVERVIEW_PX / math.sqrt(window.prod())).astype(int).tolist()
    return Overview(
        cv2.resize(rgb, wanted, interpolation=cv2.INTER_AREA),
        cv2.resize(truth, wanted, interpolation=cv2.INTER_NEAREST_EXACT),
    )


def _crop(rng: Rng, rows: int, columns: int) -> Any:
    """Return the affine map from a batch's picture into an example, both from -1 to 1."""
    nearness = math.sqrt(rows * columns) / OVERVIEW_PX
    share = min(nearness * rng.size(0.8, 1.6), 1) * (rng.size(0.5, 1) if rng.odds(0.3) else 1)
    stretch = (columns / rows) ** rng.between(0, 0.5)
    half = np.minimum(share * np.array([stretch, 1 / stretch]), 1)
    half *= (rng.sign(), rng.sign()) if rng.odds(0.35) else 1
    crop = np.column_stack([np.diag(half), rng.uniform(-1, 1, 2) * (1 - np.abs(half))])
    return crop[::-1] if rng.odds(0.2) else crop


def _recoloured(pictures: Tensor) -> Tensor:
    """Return pictures from 0 to 1 with another sharpness, saturation, contrast, exposure, cast and grain."""

    def between(low: float, high: float, channels: int = 1) -> Tensor:
        return torch.empty(len(pictures), channels, 1, 1, device=pictures.device).uniform_(low, high)

    pictures = pictures.lerp(
        functional.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False), between(-1, 0.8)
    )
    pictures = pictures.mean(1, keepdim=True).lerp(pictures, between(0.55, 1.35) * (between(0, 1) > 0.06))
    pictures = pictures.mean((2, 3), keepdim=True).lerp(pictures, between(0.6, 1.35))
    pictures = pictures * (1.15 - 0.5 * between(0, 1) ** 2) * between(0.94, 1.06, 3)
    return (pictures + torch.randn_like(pictures[:, :1]) * 0.015 * between(0, 1) ** 2).clamp(0, 1)
