"""Teaches the segmentation network where boundaries run and what lies between them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from bornage.arrays import Bytes, Floats
from bornage.evaluation.features import UNKNOWN
from bornage.generator import Plan, generate_plan
from bornage.generator.canvas import FINE, Colour, coarsened, fill, trace
from bornage.generator.sampling import Rng, direction
from bornage.legend import Cover, Ink
from bornage.models.balance import PAPER_LEVEL, balance
from bornage.training.networks import LineNet
from bornage.training.plans.spec import Scene, retouch

SCENE_PX = 512
CROP_PX = 192
STRIDE = 4
LINE_WIDTH_PX = 7 / 3
"""Every boundary is taught at one width, whatever its pen: wide enough to trace, narrow enough for walls."""
HOOK_PX = 10
SCANNER_BEDS = ((255, 255, 255), (225, 240, 255), (150, 155, 170), (60, 62, 70), (0, 0, 0))
PALE_WASH = 20
"""In grey levels."""
MISS_COST = 2.0
"""A gap in a line loses two faces, while a false stub loses none."""


class LinesSpec:
    name = "lines"
    classes = [cover.name.lower() for cover in Cover] + [f"{ink.name.lower()} ink" for ink in Ink] + ["hook"]
    outputs: tuple[str, ...] = ("line", "cover")
    working_resolution = "hairlines of 1 to 3.5 px, best near 2 px"
    crops = 8
    steps_per_scene = 5.0
    frozen_share = 0.8

    def __init__(self, design: Callable[[], nn.Module] = LineNet) -> None:
        self._design = design

    def network(self) -> nn.Module:
        return self._design()

    def scene(self, seed: Sequence[int], fonts: tuple[Path, ...]) -> Scene:
        """A picture, then its lines, cover, ink and hooks, and where its lines are known."""
        plan = generate_plan(seed, SCENE_PX, SCENE_PX, varied=True, fonts=fonts)
        cover = np.full((SCENE_PX, SCENE_PX), Cover.MARGIN, np.uint8)
        for face, value in zip(plan.faces, plan.covers, strict=True):
            fill(cover, face, int(value))
        ink = np.full_like(cover, UNKNOWN)
        for path, colour in plan.lines:
            trace(ink, [path], int(colour), 3)
        hook = np.zeros_like(cover)
        trace(hook, [np.array([spot, spot]) for spot in plan.hooks], 1, HOOK_PX)
        line = line_target([path for path, _ in plan.lines], cover.shape)
        paper_rgb = _as_measured(Rng(seed).apart().apart(), plan)
        return balance(plan.rgb, paper_rgb), line, cover, ink, hook, np.ones_like(line)

    def example(self, dice: Rng, scene: Scene) -> tuple[Any, ...]:
        pictures = random_crop(dice, scene, CROP_PX)
        rgb, line, *classes, known = _cut_off(dice, *pictures) if dice.odds(0.12) else pictures
        middles = np.s_[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
        return retouch(dice, rgb), line, *(picture[middles] for picture in classes), known

    def loss(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor:
        logits, classes = outputs[0][:, 0].float(), outputs[1].float()
        line, covers, inks, hooks, known = truth
        line, found = line / 255 * known, logits.sigmoid() * known
        overlap = 2 * (found * line).sum() / (found.square().sum() + line.square().sum() + 1)
        entropy = functional.binary_cross_entropy_with_logits(
            logits, line, known.float(), pos_weight=line.new_tensor(MISS_COST)
        )
        cover, ink = (
            functional.cross_entropy(given, true.long(), ignore_index=UNKNOWN).nan_to_num()
            for given, true in ((classes[:, : len(Cover)], covers), (classes[:, len(Cover) : -1], inks))
        )
        hook = functional.binary_cross_entropy_with_logits(
            classes[:, -1], (hooks == 1).float(), (hooks != UNKNOWN).float()
        )
        return 4 * entropy + (1 - overlap) + 0.3 * cover + 0.03 * ink + 4 * hook


def _as_measured(dice: Rng, plan: Plan) -> Colour:
    """The paper's colour. Where a pale wash covers most of a sheet, the two cannot be told apart."""
    wash = (np.median(plan.rgb[::8, ::8], axis=(0, 1)) - plan.paper_rgb).clip(-PALE_WASH, PALE_WASH)
    red, green, blue = plan.paper_rgb + wash * dice.rate(0.3, 0.3, 1)
    return red, green, blue


def line_target(paths: Sequence[Floats], shape: tuple[int, ...]) -> Bytes:
    line = np.zeros(np.multiply(shape, FINE), np.uint8)
    trace(line, paths, 255, round(LINE_WIDTH_PX * FINE) - 1, FINE)
    return coarsened(line)


def _cut_off(dice: Rng, rgb: Bytes, *truth: Bytes) -> list[Bytes]:
    """Ends the picture at the scan's edge, beyond which ingestion paints paper, or at a ragged one."""
    way = dice.heading() if dice.odds(0.4) else direction(dice.count(0, 3) * np.pi / 2)
    steps = np.arange(CROP_PX) - CROP_PX / 2
    beyond = steps * way[0] + steps[:, None] * way[1] - dice.between(0, 80)
    bed, cover = np.full(3, PAPER_LEVEL), UNKNOWN
    if dice.odds(0.35):
        beyond += dice.size(0.3, 8) * dice.cloud(beyond.shape, dice.size(15, 70))
        shadow = 1 - dice.between(0, 0.5) * np.exp(-np.square(beyond / dice.size(1, 10)))
        rgb = (rgb * shadow[..., None]).astype(np.uint8)
        bed, cover = np.array(dice.pick(SCANNER_BEDS)) * dice.between(0.85, 1), Cover.MARGIN
    outside = beyond > 0
    fills = (0, cover, UNKNOWN, 0, 1)
    cut = [np.where(outside, np.uint8(value), picture) for value, picture in zip(fills, truth, strict=True)]
    return [np.where(outside[..., None], bed.astype(np.uint8), rgb), *cut]


def random_crop(dice: Rng, scene: Scene, size_px: int) -> list[Bytes]:
    """The same square of each picture, flipped or turned."""
    top, left = (dice.count(0, side - size_px) for side in scene[0].shape[:2])
    crops = [picture[top : top + size_px, left : left + size_px] for picture in scene]
    if dice.odds(0.5):
        crops = [cv2.transpose(crop) for crop in crops]
    flip = dice.count(-1, 2)
    return [cv2.flip(crop, flip) for crop in crops] if flip < 2 else crops
