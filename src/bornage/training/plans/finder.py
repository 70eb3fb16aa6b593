"""Teaches the finder where the numbers of a plan stand, how large they are and how they are turned."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from bornage.arrays import Floats
from bornage.generator import generate_plan
from bornage.generator.sampling import Rng
from bornage.generator.specimens import generate_specimens
from bornage.generator.texts import CaptionKind
from bornage.models.balance import balance
from bornage.ocr.crops import Frame
from bornage.ocr.finder import OUTPUTS, STRIDE, TASK, USUAL_PX
from bornage.training.augmentation import degraded
from bornage.training.plans.generated import GeneratedTask
from bornage.training.plans.heatmaps import PeakNet, finding_losses, known_cells, levelled, turned_crop
from bornage.training.plans.reader import frame_of, is_visible
from bornage.training.plans.spec import Scene, retouch

CLASSES = ["number"]
SCENE_PX = 448
PLAN_SHARE = 0.5
"""The other scenes are pages of specimens, which show far more hands for their cost."""
MIRRORED_SHARE = 0.06
"""The finder also finds mirrored numbers, so that the reader can tell a mirrored scan."""
CROP_PX = 160
CELLS = CROP_PX // STRIDE
SLIMMEST_SPREAD_PX = 2.2
"""Of the bell that marks a centre: a slimmer one could fall between the cells."""


class FinderNet(PeakNet):
    """Gives a number's frame with its centre."""

    def __init__(self) -> None:
        super().__init__((16, 32, 64, 96), (1, 2, 2))
        self.frame = nn.Conv2d(32, 6, 1)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        features = self.features(rgb)
        return self.centre(features), self.frame(features)


class FinderSpec:
    """The finder's network, its generated examples and its loss."""

    name = TASK
    classes = CLASSES
    outputs: tuple[str, ...] = OUTPUTS
    working_resolution = "digits 6 to 45 px high"
    crops = 12
    steps_per_scene = 5.0
    frozen_share = 0.25

    def network(self) -> nn.Module:
        return FinderNet()

    def scene(self, seed: Sequence[int], fonts: tuple[Path, ...]) -> Scene:
        """Return a picture, the frames of its numbers, and where all numbers are known."""
        rng = Rng((*seed, 1))
        if rng.odds(PLAN_SHARE):
            plan = generate_plan(seed, SCENE_PX, SCENE_PX, varied=True, fonts=fonts)
            scan, paper_rgb, captions = plan.rgb, plan.paper_rgb, plan.labels
        else:
            numbers, filled = rng.between(0.3, 0.8), rng.between(0.25, 1)
            scan, paper_rgb, captions = generate_specimens(seed, fonts, numbers=numbers, filled=filled)
        rgb = balance(scan, paper_rgb)
        frames = [frame_of(label) for label in captions if label.kind == CaptionKind.NUMBER]
        visible = np.reshape([each for each in frames if is_visible(rgb, each)], (-1, len(Frame._fields)))
        return rgb, visible, np.ones(rgb.shape[:2], np.uint8)

    def example(self, rng: Rng, scene: Scene) -> tuple[Any, ...]:
        rgb, frames, known = scene
        turn_rad, zoom = rng.rate(0.6, -math.pi, math.pi), rng.size(0.85, 1.5 if rng.odds(0.3) else 1.1)
        view = rng.uniform(0.4 * CROP_PX, len(rgb) - 0.4 * CROP_PX, 2), CROP_PX, turn_rad, zoom
        cut, centres = turned_crop(rgb, frames[:, :2], *view)
        placed = np.column_stack([centres, frames[:, 2] + turn_rad, frames[:, 3:] * zoom])
        near = np.abs(centres - CROP_PX / 2).max(axis=1) < CROP_PX / 2 + 2 * STRIDE
        cells = known_cells(known, *view)
        if rng.odds(MIRRORED_SHARE):
            cut, cells = cv2.flip(cut, 1), cells[:, ::-1]
            placed = placed * (-1, 1, -1, 1, 1) + (CROP_PX, 0, 0, 0, 0)
        return retouch(rng, cut), *_targets(placed[near]), cells

    def loss(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor:
        logits, frames = outputs[0][:, 0].float(), outputs[1].float()
        bells, true_frames, known = truth
        bells = bells * known
        mass = bells.sum() + 10
        finding = (finding_losses(logits, bells) * known).sum() / mass
        framing = functional.smooth_l1_loss(frames, true_frames, reduction="none", beta=0.1)
        shift, turn, size = (part.sum(1) for part in framing.chunk(3, 1))
        return 2 * finding + 0.7 * ((0.3 * shift + 0.7 * turn + size) * bells).sum() / mass


class FinderTask(GeneratedTask):
    """Teaches the finder from generated plans and specimens."""

    gpu_batch = 192
    replays = 10.0

    def augmented(self, batch: Sequence[Tensor], network: nn.Module) -> Sequence[Tensor]:
        rgb = degraded(batch[0].permute(0, 3, 1, 2).float(), blur_px=0.6, least_contrast=0.7)
        return rgb.permute(0, 2, 3, 1).contiguous(), *batch[1:]


def _targets(frames: Floats) -> tuple[Floats, Floats]:
    """Return a bell on each centre, and in each cell the frame whose bell is highest there."""
    if not len(frames):
        return np.zeros((CELLS, CELLS), np.float32), np.zeros((6, CELLS, CELLS), np.float32)
    x, y, angle, height, length = frames.T.astype(np.float32)[..., None, None]
    middles = (np.arange(CELLS, dtype=np.float32) + 0.5) * STRIDE
    right, down = x - middles, y - middles[:, None]
    onwards = (right * np.cos(angle) + down * np.sin(angle)) / np.maximum(0.16 * length, _spread_px(height))
    across = (down * np.cos(angle) - right * np.sin(angle)) / _spread_px(height)
    bells = levelled(np.exp(-np.minimum(onwards**2 + across**2, 40) / 2))
    x, y, angle, height, length = frames.T[:, bells.argmax(axis=0)]
    parts = (
        (x - middles) / STRIDE, (y - middles[:, None]) / STRIDE, np.cos(2 * angle), np.sin(2 * angle),
        np.log(height / USUAL_PX), np.log(length / USUAL_PX),
    )  # fmt: skip
    return bells.max(axis=0), np.array(parts, np.float32)


def _spread_px(height_px: Floats) -> Floats:
    return (0.2 * height_px).clip(SLIMMEST_SPREAD_PX)
