"""Teaches the reader what a crop says, whether it is a number at all, and how to frame it better."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bornage.arrays import Bytes, Floats
from bornage.generator import generate_plan
from bornage.generator.sampling import Rng
from bornage.generator.specimens import generate_specimens
from bornage.generator.texts import Caption, CaptionKind
from bornage.legend import Ink
from bornage.models.balance import balance
from bornage.ocr.alphabet import BLANK, CHARACTERS, SUFFIXES, encode_text
from bornage.ocr.crops import CROP_COLUMNS, CROP_ROWS, DIGIT_ROWS, Frame, crop
from bornage.ocr.reader import OUTPUTS, TASK, CropKind
from bornage.training.networks import Level, convolution, darkness
from bornage.training.plans.spec import Scene, retouch

CLASSES = [sign.strip() for sign in CHARACTERS]
PLAN_PX = 384
PLAN_SHARE = 0.1
"""Plans cost more than specimens, but only they show the hooks, hedges and symbols that look like digits."""
STRAYS = 20
"""Crops of a plan's ink that is no number."""
MOST_SIGNS = 8
FIRST_SUFFIX = CHARACTERS.index(SUFFIXES[0])
FAINTEST_LEVELS = 26
UPSIDE_DOWN_SHARE = 0.1
LOOSE_SHARE = 0.2
"""So many crops are framed as badly as the finder ever does, and the rest as well as on a second look."""


class ReaderNet(nn.Module):
    """Gives logits of signs for each fourth column, logits of sight and ink, and a move of the frame."""

    def __init__(self) -> None:
        super().__init__()
        self.picture = nn.Sequential(
            convolution(3, 32, 4, 2),
            convolution(32, 32),
            Level(32, 64, 2),
            _squat(64, 96),
            _columns(96, 192, CROP_ROWS // 8),
        )
        self.row = nn.ModuleList(_along(192, dilation) for dilation in (1, 2, 1))
        self.signs = nn.Conv2d(192, len(CHARACTERS), 1)
        self.narrow = convolution(192, 32, 1)
        # Reading has no use for colour and soon forgets it, so the ink gets a path of its own.
        self.tint = nn.Sequential(convolution(3, 16, 4, 4), _columns(16, 32, CROP_ROWS // 4))
        self.gist = _normed(nn.Conv2d(32, 160, (1, CROP_COLUMNS // 4), bias=False))
        self.verdict = nn.Conv2d(160, len(CropKind) + len(Ink), 1)
        self.move = nn.Conv2d(160, 5, 1)

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        dark = darkness(rgb)
        columns = self.picture(dark)
        for layer in self.row:
            columns = columns + layer(columns)
        gist = self.gist(self.narrow(columns) + self.tint(dark))
        return self.signs(columns), self.verdict(gist), self.move(gist)


def _normed(layer: nn.Conv2d) -> nn.Sequential:
    return nn.Sequential(layer, nn.BatchNorm2d(layer.out_channels), nn.ReLU(inplace=True))


def _squat(inputs: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        _normed(nn.Conv2d(inputs, outputs, 3, (2, 1), 1, bias=False)), convolution(outputs, outputs)
    )


def _columns(inputs: int, outputs: int, rows: int) -> nn.Sequential:
    return _normed(nn.Conv2d(inputs, outputs, (rows, 1), bias=False))


def _along(channels: int, dilation: int) -> nn.Sequential:
    return _normed(nn.Conv2d(channels, channels, (1, 3), 1, (0, dilation), (1, dilation), bias=False))


class ReaderSpec:
    name = TASK
    classes = CLASSES
    outputs: tuple[str, ...] = OUTPUTS
    working_resolution = f"crops of {CROP_COLUMNS} × {CROP_ROWS} px, with digits {DIGIT_ROWS} px high"
    crops = 96
    steps_per_scene = 3.0
    frozen_share = 0.25

    def network(self) -> nn.Module:
        return ReaderNet()

    def scene(self, seed: Sequence[int], fonts: tuple[Path, ...]) -> Scene:
        """A picture, then for each text its frame, its signs, and its kind and ink."""
        dice = Rng((*seed, 1))
        if dice.odds(PLAN_SHARE):
            plan = generate_plan(seed, PLAN_PX, PLAN_PX, fonts=fonts)
            rgb, captions = balance(plan.rgb, plan.paper_rgb), plan.labels
            strays = _strays(dice, rgb, captions)
        else:
            scan, paper_rgb, captions = generate_specimens(seed, fonts)
            rgb, strays = balance(scan, paper_rgb), []
        frames = np.array([*map(frame_of, captions), *strays])
        signs = np.full((len(frames), MOST_SIGNS), BLANK, np.uint8)
        kinds = np.full((len(frames), 2), (CaptionKind.WORD, Ink.BLACK), np.uint8)
        for index, caption in enumerate(captions):
            if not is_visible(rgb, frame_of(caption)):
                continue
            kinds[index] = caption.kind, caption.ink
            if caption.kind in (CaptionKind.NUMBER, CaptionKind.MEASURE):
                spelling = encode_text(caption.text)
                signs[index, : len(spelling)] = spelling
        return rgb, frames, signs, kinds

    def example(self, dice: Rng, scene: Scene) -> tuple[Any, ...]:
        rgb, frames, signs, kinds = scene
        index = dice.count(0, len(frames) - 1)
        true, (kind, ink) = Frame(*frames[index].tolist()), kinds[index].tolist()
        frame, weight = _misframed(dice, true, kind, suffixed=signs[index].max() >= FIRST_SUFFIX)
        sight = CropKind.NUMBER if kind == CaptionKind.NUMBER else CropKind.OTHER
        flipped = dice.odds(UPSIDE_DOWN_SHARE if kind == CaptionKind.NUMBER else 0.35)
        if flipped:
            frame, sight = frame.flipped(), max(sight, CropKind.UPSIDE_DOWN)
        weight *= not flipped and signs[index, 0] != BLANK
        return retouch(dice, crop(rgb, frame)), signs[index], weight, int(sight), ink, frame.move_to(true)

    def loss(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor:
        logits, verdict, move = (
            outputs[0][:, :, 0].float(),
            *(part.flatten(1).float() for part in outputs[1:]),
        )
        signs, weight, sight, ink, true_move = truth
        reading = functional.ctc_loss(
            logits.permute(2, 0, 1).log_softmax(2),
            signs.long(),
            torch.full((len(signs),), logits.shape[2]),
            (signs != BLANK).sum(1),
            reduction="none",
            zero_infinity=True,
        )
        number = sight != CropKind.OTHER
        inking = functional.cross_entropy(verdict[:, len(CropKind) :], ink, reduction="none")
        framing = functional.smooth_l1_loss(move, true_move.float(), reduction="none", beta=0.05).sum(1)
        seeing = functional.cross_entropy(verdict[:, : len(CropKind)], sight)
        return (0.5 * reading * weight.float() + (0.25 * inking + 0.7 * framing) * number).mean() + seeing


def frame_of(caption: Caption) -> Frame:
    extent = caption.extent
    x, y = extent.centre.tolist()
    return Frame(x, y, math.atan2(extent.along[1], extent.along[0]), extent.height_px, extent.length_px)


def is_visible(rgb: Bytes, frame: Frame) -> bool:
    """Writing that has faded to a smudge must not be taught as a number, or every smudge will be one."""
    middle = crop(rgb, frame)[CROP_ROWS // 4 : -CROP_ROWS // 4, CROP_COLUMNS // 5 : -CROP_COLUMNS // 5]
    levels = np.sort(cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY), axis=None)
    return int(levels[len(levels) * 2 // 3]) - int(levels[len(levels) // 50]) >= FAINTEST_LEVELS


def _misframed(dice: Rng, true: Frame, kind: int, *, suffixed: bool) -> tuple[Frame, float]:
    """A frame as the finder might give it, and how much a wrong reading of it should cost."""
    if kind == CaptionKind.WORD and dice.odds(0.5):  # the finder takes a part of a word for a number
        length_px = min(true.length_px, true.height_px * dice.between(0.6, 3.5))
        onwards = dice.between(-0.5, 0.5) * (true.length_px - length_px) / true.height_px
        true = true.moved(onwards, 0, 0, 0, 0)._replace(length_px=length_px)
    cut_px = min(true.height_px * dice.between(0.6, 1.5), 0.45 * true.length_px)
    if short := kind == CaptionKind.NUMBER and dice.odds(
        0.2 if suffixed else 0.03
    ):  # or misses a number's end
        onwards = (-1 if suffixed else dice.sign()) * cut_px / true.height_px / 2
        true = true.moved(onwards, 0, 0, 0, 0)._replace(length_px=true.length_px - cut_px)
    loose, slimness = dice.odds(LOOSE_SHARE), true.length_px / true.height_px
    spread: Floats = np.array((0.06 + 0.03 * slimness, 0.07, 0.04 + 0.07 / max(slimness, 1), 0.1, 0.08))
    frame = true.moved(*(dice.rng.standard_normal(5) * spread * (2.5 if loose else 1)).tolist())
    return frame, 0.15 if short else 0.4 if loose else 1.0


def _strays(dice: Rng, rgb: Bytes, captions: Sequence[Caption]) -> list[Frame]:
    """Frames on corners, hooks and blots, clear of the numbers."""
    corners = cv2.goodFeaturesToTrack(rgb[..., 1].copy(), 400, 0.02, 8, blockSize=7)
    spots = np.vstack([[(PLAN_PX / 2, PLAN_PX / 2)], *([] if corners is None else corners)])
    for caption in captions:
        if caption.kind == CaptionKind.NUMBER:
            reach_px = (caption.extent.length_px + caption.extent.height_px) / 2
            spots = spots[np.hypot(*(spots - caption.extent.centre).T) > reach_px]
    frames = [Frame(-PLAN_PX, 0, 0, 10, 10)]  # bare paper
    for x, y in dice.rng.permutation(spots)[:STRAYS].tolist():
        height_px = dice.size(6, 60)
        frames.append(Frame(x, y, dice.between(0, math.tau), height_px, height_px * dice.size(0.5, 3)))
    return frames
