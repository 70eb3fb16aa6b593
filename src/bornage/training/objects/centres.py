"""The small detector, which predicts a heatmap of centres and the distances to each box's sides."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise

import cv2
import numpy as np
import shapely
import torch
from torch import Tensor, nn
from torch.nn import functional

from bornage.arrays import Floats
from bornage.generator.sampling import Rng
from bornage.objects.inference import CENTRE_STRIDE, USUAL_REACH_PX, WIDEST_LOG, cell_centres
from bornage.training.backbones import Normalised
from bornage.training.networks import Rise, convolution
from bornage.training.objects.crops import Crop
from bornage.training.objects.task import ObjectTask, pyramid
from bornage.training.plans.heatmaps import finding_losses, levelled

WIDTHS = (96, 64, 48, 32)
"""The pyramid has these numbers of channels, from a stride of 32 to one of 4."""
SPREAD, SLIMMEST_SPREAD_PX = 0.16, 2.4
"""A Gaussian's deviation is this share of its object's width and height, and at least so many pixels."""
FALSE_ALARM = 0.15


class CentreNet(nn.Module):
    """A backbone with a feature pyramid, and a head that answers for every square of 4 × 4 pixels."""

    def __init__(self, name: str, classes: int, *, pretrained: bool) -> None:
        super().__init__()
        self.backbone = pyramid(name, pretrained=pretrained)
        self.normalised = Normalised(self.backbone)
        channels = self.backbone.feature_info.channels()[::-1]
        self.sides = nn.ModuleList(convolution(*pair, 1) for pair in zip(channels, WIDTHS, strict=True))
        self.rises = nn.ModuleList(Rise(coarse, fine, fine) for coarse, fine in pairwise(WIDTHS))
        self.head = nn.Sequential(convolution(WIDTHS[-1], WIDTHS[-1]), nn.Conv2d(WIDTHS[-1], 5 + classes, 1))
        self.drawing = nn.Conv2d(WIDTHS[-1], 8, 1)
        nn.init.constant_(self.head[1].get_parameter("bias")[:1], -4)

    def forward(self, rgb: Tensor) -> tuple[Tensor, ...]:
        """Return the table of cells.

        In training it also segments the objects, which teaches more than boxes.
        """
        levels = self.backbone(self.normalised(rgb))[::-1]
        features, *finer = (side(level) for side, level in zip(self.sides, levels, strict=True))
        for rise, fine in zip(self.rises, finer, strict=True):
            features = rise(features, fine)
        cells = self.head(features).flatten(2).transpose(1, 2)
        return (cells, torch.pixel_shuffle(self.drawing(features), 2)) if self.training else (cells,)


class Centres(ObjectTask):
    """The task of training the small detector."""

    _crops: list[Crop]
    """The crops of the last batch."""

    @cached_property
    def _cells(self) -> Floats:
        return cell_centres(self.crop_px, self.crop_px, CENTRE_STRIDE).astype(np.float32)

    def network(self) -> nn.Module:
        """Return the detector on the recipe's backbone."""
        return CentreNet(
            self.model_options.backbone, len(self.card.classes), pretrained=self.recipe.pretrained
        )

    def batch(self, rng: Rng) -> tuple[Tensor, ...]:
        """Return random crops with their heatmaps, boxes, classes and masks."""
        self._crops = [self.cropper.crop(rng, self.crop_px) for _ in range(self.crops)]
        rows = [(crop.rgb, *self._targets(crop), self._drawn(crop)) for crop in self._crops]
        return tuple(torch.from_numpy(np.stack(part)) for part in zip(*rows, strict=True))

    def loss(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor:
        """Return the losses of heatmap, boxes, classes and masks, and record the false alarms."""
        cells, drawing = (output.float() for output in outputs)
        heatmap, weights, reaches, classes, drawn = truth
        self._mine_hard_negatives(cells[..., 0].detach().sigmoid() * (heatmap < 0.02))
        near = weights > 0
        found, true = USUAL_REACH_PX * cells[near][:, 1:5].clamp(max=WIDEST_LOG).exp(), reaches[near]
        common, hull = _area(torch.minimum(found, true)), _area(torch.maximum(found, true))
        union = _area(found) + _area(true) - common
        box_loss = 2 - common / union - union / hull
        class_loss = functional.cross_entropy(cells[near][:, 5:], classes[near], reduction="none")
        loss = (weights[near] * (3 * box_loss + class_loss)).sum() / (weights.sum() + 2)
        # A centre is worth only as much as its box is right, so the score tells of both.
        quality = torch.ones_like(heatmap).index_put((near,), (common / union).detach())
        loss += 4 * finding_losses(cells[..., 0], heatmap * quality).sum() / (heatmap.sum() + 10)
        return loss + self.cropper.outlined * 3 * functional.binary_cross_entropy_with_logits(drawing, drawn)

    def _mine_hard_negatives(self, alarms: Tensor) -> None:
        scores, cells = alarms.max(dim=1)
        for crop, score, cell in zip(self._crops, scores.tolist(), cells.tolist(), strict=True):
            if score > FALSE_ALARM:
                self.cropper.add_hard_negative(crop, self._cells[cell])

    def _targets(self, crop: Crop) -> tuple[Floats, ...]:
        """Return for each cell the highest Gaussian, its weight in the box loss, its box and its class."""
        nowhere = (-1000, -1000, -990, -990)
        bounds = np.vstack([nowhere, shapely.bounds(crop.shapes)]).astype(np.float32)
        centres, sides = (bounds[:, :2] + bounds[:, 2:]) / 2, bounds[:, 2:] - bounds[:, :2]
        steps = self._cells[: self.crop_px // CENTRE_STRIDE, 0]
        spreads = (SPREAD * sides).clip(SLIMMEST_SPREAD_PX)
        curves = np.exp(-np.minimum(((steps - centres[..., None]) / spreads[..., None]) ** 2, 40) / 2)
        heatmap = levelled(curves[:, 1, :, None] * curves[:, 0, None]).reshape(len(bounds), -1)
        owners, highest = heatmap.argmax(axis=0), heatmap.max(axis=0)
        reaches = (bounds[owners] - np.tile(self._cells, 2)) * np.array([-1, -1, 1, 1], np.float32)
        weights = highest * (highest > 0.1)
        weights /= (
            np.bincount(owners, weights).clip(1)[owners] ** 0.7
        )  # a large object counts only a little more
        return highest, weights, reaches.clip(0.5), np.append(0, crop.classes)[owners]

    def _drawn(self, crop: Crop) -> Floats:
        """The objects, and their rims, at half the resolution."""
        filled, rims = np.zeros((2, self.crop_px // 2, self.crop_px // 2), np.uint8)
        for part in shapely.get_parts(crop.shapes) if self.cropper.outlined else ():
            rings = [
                np.rint(shapely.get_coordinates(ring) * 8 - 8).astype(np.int32)
                for ring in shapely.get_rings(part)
            ]
            cv2.fillPoly(filled, rings, 255, shift=4)
            cv2.polylines(rims, rings, True, 255, 1, cv2.LINE_AA, shift=4)
        return np.asarray(np.stack([filled, rims]) / np.float32(255))


def _area(reaches: Tensor) -> Tensor:
    return (reaches[:, 0] + reaches[:, 2]) * (reaches[:, 1] + reaches[:, 3])
