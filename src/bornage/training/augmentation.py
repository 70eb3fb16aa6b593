"""Augments whole batches of balanced pictures on the device that trains.

Pictures are floats with their channels first, in grey levels.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

from bornage.models.balance import PAPER_LEVEL

BLUR_REACH_PX = 6


class RandomCrop:
    """A square in each picture of a batch, turned, mirrored and zoomed at random, that lies wholly inside."""

    def __init__(self, scenes: Tensor, size_px: int, zooms: tuple[float, float]) -> None:
        count, side_px = len(scenes), scenes.shape[-1]
        self.zoom = _chance(scenes, 0.7, _uniform(scenes, *map(math.log, zooms))).exp()
        angle = torch.where(
            _uniform(scenes) < 0.4,
            _uniform(scenes, 0, math.tau),
            _uniform(scenes, 0, 4).floor() * math.pi / 2,
        )
        reach = size_px / side_px / self.zoom
        cos, sin = angle.cos() * reach, angle.sin() * reach
        mirror = torch.where(_uniform(scenes) < 0.25, -1, 1)
        # Whole pixels of shift keep an unturned crop at zoom 1 as sharp as its scan.
        room = (1 - cos.abs() - sin.abs()).clamp(min=0) * side_px / 2
        x, y = ((_uniform(scenes, -1, 1) * room).trunc() * 2 / side_px for _ in range(2))
        matrix = torch.stack([cos * mirror, -sin, x, sin * mirror, cos, y], 1).view(count, 2, 3)
        self._grid = functional.affine_grid(matrix, [count, 1, size_px, size_px], align_corners=False)

    def __call__(self, pictures: Tensor, mode: str = "bilinear") -> Tensor:
        """Return the crops of these pictures."""
        return functional.grid_sample(pictures.float(), self._grid, mode, "reflection", align_corners=False)


def degraded(rgb: Tensor, *, blur_px: float = 1.6, least_contrast: float = 0.45) -> Tensor:
    """Return the pictures as other inks, lamps and scanners might have given them."""
    depth = PAPER_LEVEL - rgb
    grey = depth.mean(1, keepdim=True)
    colour = depth - grey
    turn = _chance(rgb, 0.5, _uniform(rgb, -0.3, 0.3))[:, None, None, None]
    colour = colour * turn.cos() + (colour.roll(1, 1) - colour.roll(-1, 1)) / math.sqrt(3) * turn.sin()
    colour = _blurred(colour, _chance(rgb, 0.4, _uniform(rgb, 0.5, 2)))  # as JPEG stores colour
    saturation = _uniform(rgb, -0.6, 0.45).exp() * (_uniform(rgb) > 0.05)
    depth = grey + colour * saturation[:, None, None, None]

    soft = _blurred(depth, _chance(rgb, 0.45, _uniform(rgb, 0.4, blur_px)))
    depth = soft + _chance(rgb, 0.15, _uniform(rgb, 0.3, 1.5))[:, None, None, None] * (
        soft - _blurred(soft, _uniform(rgb, 0.8, 2))
    )
    contrast = _chance(rgb, 0.7, _uniform(rgb, math.log(least_contrast), 0.45))[:, None, None, None]
    rgb = PAPER_LEVEL - depth * (contrast + _field(rgb, 5, 0.3, 0.25)).exp()

    cast = torch.randn(len(rgb), 3, 1, 1, device=rgb.device) * _uniform(rgb, 0, 0.03)[:, None, None, None]
    shade = _chance(rgb, 0.3, _uniform(rgb, -0.3, 0.08))[:, None, None, None]
    rgb = rgb * (cast + shade + _field(rgb, 3, 0.5, 0.08) + _field(rgb, 12, 0.2, 0.025)).exp()
    grain = _blurred(torch.randn_like(grey), _uniform(rgb, 0, 0.9))
    return (rgb + grain * _chance(rgb, 0.4, _uniform(rgb, 0, 9))[:, None, None, None]).clamp(0, 255)


def _uniform(batch: Tensor, low: float = 0, high: float = 1) -> Tensor:
    return torch.empty(len(batch), device=batch.device).uniform_(low, high)


def _chance(batch: Tensor, share: float, values: Tensor) -> Tensor:
    """The values for a share of the batch, and 0 for the rest."""
    return values * (_uniform(batch) < share)


def _field(batch: Tensor, cells: int, share: float, spread: float) -> Tensor:
    """Smooth noise over a share of the pictures."""
    coarse = torch.randn(len(batch), 1, cells, cells, device=batch.device)
    coarse = coarse * _chance(batch, share, _uniform(batch, 0, spread))[:, None, None, None]
    smooth: Tensor = functional.interpolate(coarse, batch.shape[2:], mode="bilinear")
    return smooth


def _blurred(pictures: Tensor, sigma_px: Tensor) -> Tensor:
    """Return the pictures under a Gaussian blur that has its own width for each."""
    steps = torch.arange(-BLUR_REACH_PX, BLUR_REACH_PX + 1, device=pictures.device)
    weights = (-(steps / sigma_px.clamp(min=0.1)[:, None]).square() / 2).clamp(min=-20).softmax(1)
    kernels = weights.repeat_interleave(pictures.shape[1], 0)[:, None, None]
    planes = functional.pad(pictures, (BLUR_REACH_PX,) * 4, "replicate").flatten(0, 1)[None]
    for kernel in (kernels, kernels.transpose(2, 3)):
        planes = functional.conv2d(planes, kernel, groups=len(kernels))
    return planes.view(pictures.shape)
