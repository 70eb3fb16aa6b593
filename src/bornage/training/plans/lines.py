"""Teaches the segmentation network where boundaries run and what lies between them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bornage.arrays import Bytes, Floats
from bornage.evaluation.features import UNKNOWN
from bornage.generator import Plan, generate_plan
from bornage.generator.canvas import FINE, coarsened, fill, trace
from bornage.generator.sampling import Rng, direction
from bornage.legend import Cover, Ink, Mark
from bornage.models.balance import PAPER_LEVEL, balance
from bornage.segmentation.segment import FIRST_MARK
from bornage.training.networks import LineNet
from bornage.training.plans.spec import Scene, retouch

SCENE_PX = 512
CROP_PX = 192
STRIDE = 4
LINE_WIDTH_PX = 7 / 3
"""Every boundary is taught at one width, whatever its pen: wide enough to trace, narrow enough for walls."""
MARK_WIDTHS_PX = {Mark.HOOK: 10, Mark.ARROW: 6, Mark.ARROW_HEAD: 10}
SCANNER_BEDS = ((255, 255, 255), (225, 240, 255), (150, 155, 170), (60, 62, 70), (0, 0, 0))
PALE_WASH = 20
"""In grey levels."""
RARE_COVER_COST = 1.5
"""Buildings and water cover little ground, and would otherwise be called unbuilt whenever in doubt."""
MISS_COST = 2.0
"""A gap in a line loses two faces, while a false stub loses none."""


class LinesSpec:
    name = "lines"
    classes = (
        [cover.name.lower() for cover in Cover]
        + [f"{ink.name.lower()} ink" for ink in Ink]
        + [mark.name.lower().replace("_", " ") for mark in Mark]
    )
    outputs: tuple[str, ...] = ("line", "cover")
    working_resolution = "pen strokes of 0.8 to 7 px, best near 2 px"
    crops = 8
    steps_per_scene = 5.0
    frozen_share = 0.8

    def __init__(self, design: Callable[[], nn.Module] = LineNet) -> None:
        self._design = design

    def network(self) -> nn.Module:
        return self._design()

    def scene(self, seed: Sequence[int], fonts: tuple[Path, ...]) -> Scene:
        """Return a picture, then its lines, cover, ink and marks, and where its lines are known."""
        plan = generate_plan(seed, SCENE_PX, SCENE_PX, varied=True, fonts=fonts)
        line = line_target([path for path, _ in plan.lines], plan.rgb.shape[:2])
        return as_balanced(Rng(seed).apart().apart(), plan), line, *class_planes(plan), np.ones_like(line)

    def example(self, rng: Rng, scene: Scene) -> tuple[Any, ...]:
        *pictures, known = random_crop(rng, scene, CROP_PX)
        rgb, line, *classes = cut_off(rng, *pictures) if rng.odds(0.12) else pictures
        middles = np.s_[STRIDE // 2 :: STRIDE, STRIDE // 2 :: STRIDE]
        return retouch(rng, rgb), line, *(picture[middles] for picture in classes), known

    def loss(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor:
        logits, classes = outputs[0][:, 0].float(), outputs[1].float()
        line, covers, inks, marks, known = truth
        line, found = line / 255 * known, logits.sigmoid() * known
        overlap = 2 * (found * line).sum() / (found.square().sum() + line.square().sum() + 1)
        entropy = functional.binary_cross_entropy_with_logits(
            logits, line, known.float(), pos_weight=line.new_full((), MISS_COST)
        )
        rare = (covers == Cover.BUILDING) | (covers == Cover.WATER)
        cover = _mean_entropy(classes[:, : len(Cover)], covers, 1 + RARE_COVER_COST * rare)
        ink = _mean_entropy(classes[:, len(Cover) : FIRST_MARK], inks, 1)
        given = classes[:, FIRST_MARK:]
        bits = torch.arange(given.shape[1], device=marks.device)[:, None, None]
        mark = functional.binary_cross_entropy_with_logits(
            given, (marks[:, None] >> bits & 1).float(), (marks != UNKNOWN)[:, None].float()
        )
        return 4 * entropy + (1 - overlap) + 0.3 * cover + 0.03 * ink + 4 * len(bits) * mark


def _mean_entropy(logits: Tensor, truth: Tensor, weights: Tensor | float) -> Tensor:
    entropy = functional.cross_entropy(logits, truth.long(), ignore_index=UNKNOWN, reduction="none")
    return (entropy * weights).sum() / (truth != UNKNOWN).sum().clamp(min=1)


def as_balanced(rng: Rng, plan: Plan) -> Bytes:
    """Return the balanced picture. Where a pale wash covers most of a sheet, it is measured as paper."""
    wash = (np.median(plan.rgb[::8, ::8], axis=(0, 1)) - plan.paper_rgb).clip(-PALE_WASH, PALE_WASH)
    red, green, blue = plan.paper_rgb + wash * rng.rate(0.3, 0.3, 1)
    return balance(plan.rgb, (red, green, blue))


def class_planes(plan: Plan) -> tuple[Bytes, Bytes, Bytes]:
    """Return each pixel's `Cover`, the `Ink` of a boundary on it, and a bit for each `Mark` that it shows."""
    cover = np.full(plan.rgb.shape[:2], Cover.MARGIN, np.uint8)
    for face, value in zip(plan.faces, plan.covers, strict=True):
        fill(cover, face, int(value))
    ink = np.full_like(cover, UNKNOWN)
    for path, colour in plan.lines:
        trace(ink, [path], int(colour), 3)
    arrows = [arrow.path for arrow in plan.arrows]
    paths = {
        Mark.HOOK: [np.array([spot, spot]) for spot in plan.hooks],
        Mark.ARROW: arrows,
        Mark.ARROW_HEAD: [path[[-1, -1]] for path in arrows],
    }
    marks = np.zeros_like(cover)
    for mark, own in paths.items():
        trace(plane := np.zeros_like(cover), own, 1 << mark, MARK_WIDTHS_PX[mark])
        marks |= plane
    return cover, ink, marks


def line_target(paths: Sequence[Floats], shape: tuple[int, ...]) -> Bytes:
    line = np.zeros(np.multiply(shape, FINE), np.uint8)
    trace(line, paths, 255, round(LINE_WIDTH_PX * FINE) - 1, FINE)
    return coarsened(line)


def cut_off(rng: Rng, rgb: Bytes, *truth: Bytes, no_line: int = 0) -> list[Bytes]:
    """End the picture at the scan's edge, beyond which ingestion paints paper, or at a ragged one."""
    way = rng.heading() if rng.odds(0.4) else direction(rng.count(0, 3) * np.pi / 2)
    steps = np.arange(len(rgb)) - len(rgb) / 2
    beyond = steps * way[0] + steps[:, None] * way[1] - rng.between(0, 0.4 * len(rgb))
    bed, cover = np.full(3, PAPER_LEVEL), UNKNOWN
    if rng.odds(0.35):
        beyond += rng.size(0.3, 8) * rng.cloud(beyond.shape, rng.size(15, 70))
        shadow = 1 - rng.between(0, 0.5) * np.exp(-np.square(beyond / rng.size(1, 10)))
        rgb = (rgb * shadow[..., None]).astype(np.uint8)
        bed, cover = np.array(rng.pick(SCANNER_BEDS)) * rng.between(0.85, 1), Cover.MARGIN
    outside = beyond > 0
    fills = (no_line, cover, UNKNOWN, 0)
    cut = [np.where(outside, np.uint8(value), picture) for value, picture in zip(fills, truth, strict=True)]
    return [np.where(outside[..., None], bed.astype(np.uint8), rgb), *cut]


def random_crop(rng: Rng, scene: Scene, size_px: int) -> list[Bytes]:
    """The same square of each picture, flipped or turned."""
    top, left = (rng.count(0, side - size_px) for side in scene[0].shape[:2])
    crops = [picture[top : top + size_px, left : left + size_px] for picture in scene]
    if rng.odds(0.5):
        crops = [cv2.transpose(crop) for crop in crops]
    flip = rng.count(-1, 2)
    return [cv2.flip(crop, flip) for crop in crops] if flip < 2 else crops
