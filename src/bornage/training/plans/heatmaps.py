"""The shared parts of the networks that mark each find by a Gaussian peak in a heatmap."""

from collections.abc import Sequence

import cv2
import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from bornage.arrays import Bytes, Floats
from bornage.cropping import crop_matrix, transform_points, warp
from bornage.models.balance import PAPER_LEVEL
from bornage.training.networks import Level, Rise, convolution, darkness


class PeakNet(nn.Module):
    """A small U-Net that gives features for each square of 4 × 4 pixels, and the logit of a centre."""

    def __init__(self, widths: tuple[int, int, int, int], depths: Sequence[int]) -> None:
        super().__init__()
        _, fine, middle, coarse = widths
        self.stem = convolution(3, widths[0], 4, 2)
        self.levels = nn.ModuleList(map(Level, widths, widths[1:], depths))
        self.rises = nn.ModuleList([Rise(coarse, middle, middle), Rise(middle, fine, fine)])
        self.centre = nn.Conv2d(fine, 1, 1)
        nn.init.constant_(self.centre.get_parameter("bias"), -4)

    def features(self, rgb: Tensor) -> Tensor:
        """Return the feature map, at a quarter of the pictures' resolution."""
        down: list[Tensor] = [self.stem(darkness(rgb))]
        for level in self.levels:
            down.append(level(down[-1]))
        features = down[3]
        for rise, fine in zip(self.rises, down[2:0:-1], strict=True):
            features = rise(features, fine)
        return features


def turned_crop(
    rgb: Bytes,
    spots: Floats,
    middle: Floats,
    size_px: int,
    turn_rad: float,
    zoom: float,
    interpolation: int = cv2.INTER_CUBIC,
) -> tuple[Bytes, Floats]:
    """Cut a rotated square around the pixel `middle`, and return it with the places of `spots` in it."""
    size = size_px, size_px
    matrix = crop_matrix(np.add(middle, 0.5), size, -turn_rad, 1 / zoom)
    return warp(rgb, matrix, size, fill=PAPER_LEVEL, interpolation=interpolation), transform_points(
        spots, matrix
    )


def known_cells(known: Bytes, middle: Floats, size_px: int, turn_rad: float, zoom: float) -> Floats:
    """Return 1 for each cell of a `turned_crop` whose truth is known. Outside a scene is known paper."""
    cut, _ = turned_crop(known, np.empty((0, 2)), middle, size_px, turn_rad, zoom, cv2.INTER_NEAREST)
    return (cut[2::4, 2::4] > 0).astype(np.float32)


def levelled(heatmap: Floats) -> Floats:
    """Scale each Gaussian so that its highest cell is 1, which makes a peak's height a probability."""
    return np.asarray(heatmap / np.maximum(heatmap.max(axis=(1, 2), keepdims=True), 0.4))


def finding_losses(logits: Tensor, heatmap: Tensor) -> Tensor:
    """Return a focal loss for each cell, so that bare paper does not outweigh the few hard cells."""
    entropy = functional.binary_cross_entropy_with_logits(logits, heatmap, reduction="none")
    return entropy * (logits.sigmoid() - heatmap).abs()
