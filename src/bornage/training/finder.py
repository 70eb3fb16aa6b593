"""Teaches the finder where the numbers of a plan stand, how large they are and how they are turned."""

import math
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bornage.arrays import Floats
from bornage.generator import generate_plan
from bornage.generator.chance import Dice
from bornage.generator.wording import Kind
from bornage.models.balance import PAPER_LEVEL, balance
from bornage.ocr.crops import Frame
from bornage.ocr.finder import OUTPUTS, STRIDE, TASK, USUAL_PX
from bornage.training.lines import retouch
from bornage.training.networks import Level, Rise, convolution, darkness
from bornage.training.reader import frame_of, is_visible
from bornage.training.task import Scene

CLASSES = ["number"]
SCENE_PX = 448
CROP_PX = 160
CROPS = 12
CELLS = CROP_PX // STRIDE
SLIMMEST_SPREAD_PX = 2.2
"""Of the bell that marks a centre: a slimmer one could fall between the cells."""


class FinderNet(nn.Module):
    """Gives, for each square of 4 × 4 pixels, the logit of a number's centre and that number's frame."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = convolution(3, 16, 4, 2)
        self.levels = nn.ModuleList([Level(16, 32, 1), Level(32, 64, 2), Level(64, 96, 2)])
        self.rises = nn.ModuleList([Rise(96, 64, 64), Rise(64, 32, 32)])
        self.centre = nn.Conv2d(32, 1, 1)
        self.frame = nn.Conv2d(32, 6, 1)
        nn.init.constant_(self.centre.get_parameter("bias"), -4)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        down = [self.stem(darkness(rgb))]
        for level in self.levels:
            down.append(level(down[-1]))
        features = down[3]
        for rise, fine in zip(self.rises, down[2:0:-1], strict=True):
            features = rise(features, fine)
        return self.centre(features), self.frame(features)


class FinderTask:
    name = TASK
    classes = CLASSES
    outputs: tuple[str, ...] = OUTPUTS
    working_resolution = "digits 7 to 45 px high"
    steps_per_scene = 5.0
    frozen_share = 0.25

    def network(self) -> nn.Module:
        return FinderNet()

    def scene(self, seed: Sequence[int], fonts: tuple[Path, ...]) -> Scene:
        plan = generate_plan(seed, SCENE_PX, SCENE_PX, fonts=fonts)
        rgb = balance(plan.rgb, plan.paper_rgb)
        frames = [frame_of(label) for label in plan.labels if label.kind == Kind.NUMBER]
        return rgb, np.reshape([each for each in frames if is_visible(rgb, each)], (-1, len(Frame._fields)))

    def batch(self, dice: Dice, scenes: Sequence[Scene]) -> tuple[Tensor, ...]:
        crops = []
        for _ in range(CROPS):
            rgb, frames = dice.pick(scenes)
            # Writing cannot be mirrored, but it can be turned and enlarged.
            turn_rad, zoom = dice.rate(0.6, -math.pi, math.pi), dice.size(0.9, 1.5 if dice.odds(0.3) else 1.1)
            middle = dice.rng.uniform(0.4 * CROP_PX, SCENE_PX - 0.4 * CROP_PX, 2)
            placing = cv2.getRotationMatrix2D((0, 0), -math.degrees(turn_rad), zoom)
            placing[:, 2] = (CROP_PX - 1) / 2 - placing[:, :2] @ middle
            cut = cv2.warpAffine(
                rgb, placing, (CROP_PX,) * 2, None, cv2.INTER_CUBIC, borderValue=(PAPER_LEVEL,) * 3
            )
            centres = (frames[:, :2] - 0.5) @ placing[:, :2].T + placing[:, 2] + 0.5
            placed = np.column_stack([centres, frames[:, 2] + turn_rad, frames[:, 3:] * zoom])
            near = np.abs(centres - CROP_PX / 2).max(axis=1) < CROP_PX / 2 + 2 * STRIDE
            crops.append((retouch(dice, cut), *_targets(placed[near])))
        return tuple(torch.from_numpy(np.stack(part)) for part in zip(*crops, strict=True))

    def loss(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor:
        logits, frames = outputs[0][:, 0].float(), outputs[1].float()
        bells, true_frames = truth
        mass = bells.sum() + 10
        entropy = functional.binary_cross_entropy_with_logits(logits, bells, reduction="none")
        # Bare paper is soon learnt, and must not outweigh the few cells that are in doubt.
        finding = (entropy * (logits.sigmoid() - bells).abs()).sum() / mass
        framing = functional.smooth_l1_loss(frames, true_frames, reduction="none", beta=0.1)
        weights = torch.tensor((0.3, 0.3, 0.7, 0.7, 1, 1), device=frames.device)[:, None, None]
        return 2 * finding + 0.7 * ((framing * weights).sum(1) * bells).sum() / mass


def _targets(frames: Floats) -> tuple[Floats, Floats]:
    """A bell on each centre, and in each cell the frame whose bell is highest there."""
    if not len(frames):
        return np.zeros((CELLS, CELLS), np.float32), np.zeros((6, CELLS, CELLS), np.float32)
    x, y, angle, height, length = frames.T.astype(np.float32)[..., None, None]
    middles = (np.arange(CELLS, dtype=np.float32) + 0.5) * STRIDE
    right, down = x - middles, y - middles[:, None]
    onwards = (right * np.cos(angle) + down * np.sin(angle)) / np.maximum(0.16 * length, _spread_px(height))
    across = (down * np.cos(angle) - right * np.sin(angle)) / _spread_px(height)
    bells = np.exp(-np.minimum(onwards**2 + across**2, 40) / 2)
    # Within the crop the nearest cell gets 1, so that a peak's height is a probability.
    bells /= np.maximum(bells.max(axis=(1, 2), keepdims=True), 0.4)
    x, y, angle, height, length = frames.T[:, bells.argmax(axis=0)]
    parts = (
        (x - middles) / STRIDE, (y - middles[:, None]) / STRIDE, np.cos(2 * angle), np.sin(2 * angle),
        np.log(height / USUAL_PX), np.log(length / USUAL_PX),
    )  # fmt: skip
    return bells.max(axis=0), np.array(parts, np.float32)


def _spread_px(height_px: Floats) -> Floats:
    return (0.2 * height_px).clip(SLIMMEST_SPREAD_PX)
