"""Teaches the reader what a crop says, whether it is a number at all, and how to frame it better."""

import math
import re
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
from bornage.models.balance import PAPER_LEVEL, balance
from bornage.models.card import CHECKPOINT_FILE
from bornage.ocr.alphabet import BLANK, CHARACTERS, NUMBER, SUFFIXES, encode_text
from bornage.ocr.crops import CROP_COLUMNS, CROP_ROWS, DIGIT_ROWS, Frame, crop
from bornage.ocr.reader import OUTPUTS, TASK, CropKind
from bornage.training.export import read_weights
from bornage.training.networks import Level, convolution, darkness
from bornage.training.plans.generated import GeneratedTask
from bornage.training.plans.spec import Scene, retouch

CLASSES = [sign.strip() for sign in CHARACTERS]
PLAN_PX = 384
PLAN_SHARE = 0.06
"""Plans cost more than specimens, but only they show the hooks, hedges and symbols that look like digits."""
STRAYS = 20
"""Crops of a plan's ink that is no number."""
MOST_SIGNS = 11
DECIMAL = re.compile(r"\d{1,4}[.,]\d{1,2}")
LEAN, BEND_PX = 0.1, 0.45
"""The usual shear of a distorted crop, and how far its pixels stray."""
FAINTEST_LEVELS = 26
UPSIDE_DOWN_SHARE = 0.1
LOOSE_SHARE = 0.2
"""So many crops are framed as badly as the finder ever does, and the rest as well as on a second look."""


class ReaderNet(nn.Module):
    """Gives logits of signs for each fourth column, logits of kind and ink, and a move of the frame."""

    def __init__(self, signs: int = len(CHARACTERS), *, large: bool = True) -> None:
        super().__init__()
        middle, wide, dilations = (128, 256, (1, 2, 1, 2)) if large else (96, 192, (1, 2, 1))
        self.picture = nn.Sequential(
            convolution(3, 32, 4, 2),
            convolution(32, 32),
            Level(32, 64, 3 if large else 2),
            _squat(64, middle, residual=large),
            _columns(middle, wide, CROP_ROWS // 8),
        )
        self.row = nn.ModuleList(_along(wide, dilation) for dilation in dilations)
        self.signs = nn.Conv2d(wide, signs, 1)
        self.narrow = convolution(wide, 32, 1)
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


class _Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        more: Tensor = super().forward(features)  # type: ignore[no-untyped-call]
        return features + more


def _squat(inputs: int, outputs: int, *, residual: bool) -> nn.Sequential:
    """Halve the rows, and keep the columns."""
    more = convolution(outputs, outputs)
    return nn.Sequential(
        _normed(nn.Conv2d(inputs, outputs, 3, (2, 1), 1, bias=False)),
        _Residual(more, convolution(outputs, outputs)) if residual else more,
    )


def _columns(inputs: int, outputs: int, rows: int) -> nn.Sequential:
    return _normed(nn.Conv2d(inputs, outputs, (rows, 1), bias=False))


def _along(channels: int, dilation: int) -> nn.Sequential:
    return _normed(nn.Conv2d(channels, channels, (1, 3), 1, (0, dilation), (1, dilation), bias=False))


def distort(rgb: Tensor) -> Tensor:
    """Return a batch of crops bent, leant and inked anew, so that none is ever seen twice alike.

    It runs on the network's device, where it costs next to nothing. The frames stay nearly true.
    """
    dark = PAPER_LEVEL - rgb.permute(0, 3, 1, 2).float()

    def noise(*shape: int) -> Tensor:
        return torch.randn(len(dark), *shape, device=dark.device)

    def cloud(channels: int, rows: int, columns: int) -> Tensor:
        return functional.interpolate(noise(channels, rows, columns), dark.shape[2:], mode="bilinear")

    lean = torch.eye(2, 3, device=dark.device).repeat(len(dark), 1, 1)
    lean[:, 0, 1] = noise() * LEAN * CROP_ROWS / CROP_COLUMNS
    grid = functional.affine_grid(lean, list(dark.shape), align_corners=False)
    bend = cloud(2, 5, 10) * noise(1, 1, 1).abs().clamp(max=1.5) * 2 * BEND_PX
    grid = grid + torch.stack([bend[:, 0] / CROP_COLUMNS, bend[:, 1] / CROP_ROWS], dim=3)
    dark = functional.grid_sample(dark, grid, padding_mode="border", align_corners=False)
    heavier = functional.max_pool2d(dark, 3, 1, 1)
    softer = functional.avg_pool2d(dark, 3, 1, 1, count_include_pad=False)
    weight, softness = (0.2 * noise(1, 1, 1) - 0.1).clamp(0, 0.5), (0.5 * noise(1, 1, 1) - 0.2).clamp(-1, 1)
    dark = dark + weight * (heavier - dark) + softness * (softer - dark)
    dark = dark * (1 + 0.12 * noise(1, 1, 1) * cloud(1, 6, 14)) + 2.5 * noise(1, 1, 1) * cloud(1, 16, 40)
    return (PAPER_LEVEL - dark).permute(0, 2, 3, 1).contiguous()


class ReaderSpec:
    """The reader's network, its generated examples and its loss."""

    name = TASK
    classes = CLASSES
    outputs: tuple[str, ...] = OUTPUTS
    working_resolution = f"crops of {CROP_COLUMNS} × {CROP_ROWS} px, with digits {DIGIT_ROWS} px high"
    crops = 96
    steps_per_scene = 3.0
    frozen_share = 0.25

    def __init__(self, start: Path | None = None) -> None:
        """A reader that is trained on from the model folder `start` keeps its size and its signs."""
        self._large = True
        if start:
            weights = read_weights(start / CHECKPOINT_FILE)
            self._large = "row.3.0.weight" in weights
            self.classes = CLASSES[: len(weights.get("signs.bias", CLASSES))]

    def network(self) -> nn.Module:
        return ReaderNet(len(self.classes), large=self._large)

    def scene(self, seed: Sequence[int], fonts: tuple[Path, ...]) -> Scene:
        """Return a picture, then for each text its frame, its signs, and its kind and ink."""
        rng = Rng((*seed, 1))
        if rng.odds(PLAN_SHARE):
            plan = generate_plan(seed, PLAN_PX, PLAN_PX, varied=True, fonts=fonts)
            rgb, captions = balance(plan.rgb, plan.paper_rgb), plan.labels
            strays = _strays(rng, rgb, captions)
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
            spelling = encode_text(caption.text)
            legible = {CaptionKind.NUMBER: NUMBER, CaptionKind.MEASURE: DECIMAL}.get(caption.kind)
            if legible and legible.fullmatch(caption.text):
                signs[index, : len(spelling)] = spelling
        return rgb, frames, signs, kinds

    def example(self, rng: Rng, scene: Scene) -> tuple[Any, ...]:
        rgb, frames, signs, kinds = scene
        index = rng.count(0, len(frames) - 1)
        true, (kind, ink) = Frame(*frames[index].tolist()), kinds[index].tolist()
        spelt = [CHARACTERS[sign] for sign in signs[index].tolist() if sign != BLANK]
        if kind == CaptionKind.MEASURE and not spelt:
            kind = CaptionKind.WORD
        affix = 0 if not spelt else 1 if spelt[-1] in SUFFIXES else -1 if spelt[0].isupper() else 0
        frame, weight = _misframed(rng, true, kind, affix)
        shown = CropKind.NUMBER if kind == CaptionKind.NUMBER else CropKind.OTHER
        flipped = rng.odds(UPSIDE_DOWN_SHARE if kind == CaptionKind.NUMBER else 0.35)
        if flipped:
            frame, shown = frame.flipped(), max(shown, CropKind.UPSIDE_DOWN)
        known = signs[index] * (signs[index].max() < len(self.classes))
        weight *= not flipped and known[0] != BLANK
        return retouch(rng, crop(rgb, frame)), known, weight, int(shown), ink, frame.move_to(true)

    def loss(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor:
        logits, verdict, move = (
            outputs[0][:, :, 0].float(),
            *(part.flatten(1).float() for part in outputs[1:]),
        )
        signs, weight, shown, ink, true_move = truth
        reading = functional.ctc_loss(
            logits.permute(2, 0, 1).log_softmax(2),
            signs.long(),
            torch.full((len(signs),), logits.shape[2]),
            (signs != BLANK).sum(1),
            reduction="none",
            zero_infinity=True,
        )
        number = shown != CropKind.OTHER
        inking = functional.cross_entropy(verdict[:, len(CropKind) :], ink, reduction="none")
        framing = functional.smooth_l1_loss(move, true_move.float(), reduction="none", beta=0.05).sum(1)
        seeing = functional.cross_entropy(verdict[:, : len(CropKind)], shown)
        return (0.5 * reading * weight.float() + (0.25 * inking + 0.7 * framing) * number).mean() + seeing


class ReaderTask(GeneratedTask):
    """Teaches the reader from generated writing."""

    gpu_batch = 1024
    replays = 6.0

    def augmented(self, batch: Sequence[Tensor], network: nn.Module) -> Sequence[Tensor]:
        return distort(batch[0]), *batch[1:]


def frame_of(caption: Caption) -> Frame:
    """Return the true frame of a generated text."""
    extent = caption.extent
    x, y = extent.centre.tolist()
    return Frame(x, y, math.atan2(extent.along[1], extent.along[0]), extent.height_px, extent.length_px)


def is_visible(rgb: Bytes, frame: Frame) -> bool:
    """Whether writing stands out enough to be taught. If smudges were, every smudge would be a number."""
    middle = crop(rgb, frame)[CROP_ROWS // 4 : -CROP_ROWS // 4, CROP_COLUMNS // 5 : -CROP_COLUMNS // 5]
    levels = np.sort(cv2.cvtColor(middle, cv2.COLOR_RGB2GRAY), axis=None)
    return int(levels[len(levels) * 2 // 3]) - int(levels[len(levels) // 50]) >= FAINTEST_LEVELS


def _misframed(rng: Rng, true: Frame, kind: int, affix: int) -> tuple[Frame, float]:
    """Return a frame as the finder might give it, and how much a wrong reading of it should cost.

    `affix` is 1 for a number with a suffix, and −1 for one with a prefix.
    """
    if kind == CaptionKind.WORD and rng.odds(0.5):  # the finder takes a part of a word for a number
        length_px = min(true.length_px, true.height_px * rng.between(0.6, 3.5))
        onwards = rng.between(-0.5, 0.5) * (true.length_px - length_px) / true.height_px
        true = true.moved(onwards, 0, 0, 0, 0)._replace(length_px=length_px)
    cut_px = min(true.height_px * rng.between(0.6, 1.5), 0.45 * true.length_px)
    if short := kind == CaptionKind.NUMBER and rng.odds(0.2 if affix else 0.03):  # or misses a number's end
        onwards = (-affix or rng.sign()) * cut_px / true.height_px / 2
        true = true.moved(onwards, 0, 0, 0, 0)._replace(length_px=true.length_px - cut_px)
    loose, slimness = rng.odds(LOOSE_SHARE), true.length_px / true.height_px
    spread: Floats = np.array((0.06 + 0.03 * slimness, 0.07, 0.04 + 0.07 / max(slimness, 1), 0.1, 0.08))
    frame = true.moved(*(rng.standard_normal(5) * spread * (2.5 if loose else 1)).tolist())
    return frame, 0.15 if short else 0.4 if loose else 1.0


def _strays(rng: Rng, rgb: Bytes, captions: Sequence[Caption]) -> list[Frame]:
    """Return frames on corners, hooks and blots, clear of the numbers."""
    corners = cv2.goodFeaturesToTrack(rgb[..., 1].copy(), 400, 0.02, 8, blockSize=7)
    spots = np.vstack([[(PLAN_PX / 2, PLAN_PX / 2)], *([] if corners is None else corners)])
    for caption in captions:
        if caption.kind == CaptionKind.NUMBER:
            reach_px = (caption.extent.length_px + caption.extent.height_px) / 2
            spots = spots[np.hypot(*(spots - caption.extent.centre).T) > reach_px]
    frames = [Frame(-PLAN_PX, 0, 0, 10, 10)]  # bare paper
    for x, y in rng.permutation(spots)[:STRAYS].tolist():
        height_px = rng.size(6, 60)
        frames.append(Frame(x, y, rng.between(0, math.tau), height_px, height_px * rng.size(0.5, 3)))
    return frames
