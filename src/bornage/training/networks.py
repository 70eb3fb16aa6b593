"""The networks, in the operations that ONNX Runtime runs fastest on a CPU."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from bornage.legend import Cover, Ink, Mark
from bornage.models.balance import PAPER_LEVEL

DARKNESS_STEP = 1 / 64
"""What a grey level is worth to a network."""
NO_MARK = -5.0
"""The logit with which the output for a mark begins."""


def convolution(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


def darkness(rgb: Tensor) -> Tensor:
    """Balanced bytes, channels last, as floats that are 0 on bare paper."""
    return (PAPER_LEVEL - rgb.permute(0, 3, 1, 2).float()) / (1 / DARKNESS_STEP)


class Level(nn.Module):
    """Halves the resolution, then adds what `depth` more convolutions find."""

    def __init__(self, inputs: int, outputs: int, depth: int) -> None:
        super().__init__()
        self.down = convolution(inputs, outputs, stride=2)
        self.more = nn.Sequential(*(convolution(outputs, outputs) for _ in range(depth)))

    def forward(self, features: Tensor) -> Tensor:
        halved: Tensor = self.down(features)
        more: Tensor = self.more(halved)
        return halved + more


class Rise(nn.Module):
    """Doubles the resolution of coarse features and mixes them with finer ones."""

    def __init__(self, coarse: int, fine: int, outputs: int, kernel: int = 3) -> None:
        super().__init__()
        self.narrow = convolution(coarse, fine, 1)
        self.mix = convolution(fine, outputs, kernel)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        mixed: Tensor = self.mix(fine + functional.interpolate(self.narrow(coarse), scale_factor=2))
        return mixed


class LineNet(nn.Module):
    """A U-Net that gives logits of boundaries for each pixel, and of cover, ink and marks by 4 × 4.

    The boundary output sees no further than a tile's halo, so it does not depend on where seams fall.
    Only the cover output takes in the deepest level.
    """

    def __init__(self, widths: Sequence[int] = (16, 48, 64, 128, 160), marks: int = len(Mark)) -> None:
        super().__init__()
        half, quarter, eighth, coarse, deepest = widths
        self.stem = convolution(3, half, 4, 2)
        self.levels = nn.ModuleList(map(Level, widths, widths[1:], (1, 2, 2, 3)))
        self.rises = nn.ModuleList(
            [Rise(coarse, eighth, eighth), Rise(eighth, quarter, quarter), Rise(quarter, half, 16)]
        )
        self.line = nn.Conv2d(16, 4, 3, padding=1)
        self.context = nn.ModuleList(
            [Rise(deepest, coarse, 64, 1), Rise(64, eighth, 48, 1), Rise(48, quarter, 32, 1)]
        )
        self.cover = nn.Conv2d(32, len(Cover) + len(Ink) + marks, 1)
        nn.init.constant_(self.line.get_parameter("bias"), -3)
        nn.init.constant_(self.cover.get_parameter("bias")[-marks:], NO_MARK)

    @classmethod
    def like(cls, weights: Mapping[str, Tensor]) -> "LineNet":
        """Return a network of the size that these weights have, or the usual one if they are another's."""
        names = ["stem.0.weight", *(f"levels.{level}.down.0.weight" for level in range(4)), "cover.weight"]
        if not weights.keys() >= set(names):
            return cls()
        *widths, channels = (len(weights[name]) for name in names)
        return cls(widths, channels - len(Cover) - len(Ink))

    def with_every_mark(self) -> "LineNet":
        """Give the network an output for each mark that it has not learnt, which finds none at first."""
        lacking = len(Cover) + len(Ink) + len(Mark) - self.cover.out_channels
        weight, bias = (self.cover.get_parameter(name).detach() for name in ("weight", "bias"))
        self.cover.weight = nn.Parameter(torch.cat([weight, weight.new_zeros(lacking, *weight.shape[1:])]))
        self.cover.bias = nn.Parameter(torch.cat([bias, bias.new_full((lacking,), NO_MARK)]))
        self.cover.out_channels += lacking
        return self

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        down = [self.stem(darkness(rgb))]
        for level in self.levels:
            down.append(level(down[-1]))
        up = [down[3]]
        for rise, fine in zip(self.rises, down[2::-1], strict=True):
            up.append(rise(up[-1], fine))
        context = down[4]
        for rise, fine in zip(self.context, up, strict=False):
            context = rise(context, fine)
        return torch.pixel_shuffle(self.line(up[-1]), 2), self.cover(context)
