"""UperNet and SegFormer, the networks of the Geneva study, with the ends of our own network for lines."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn
from torch.nn import functional

from bornage.errors import ModelError
from bornage.legend import Cover, Ink
from bornage.segmentation import COVER_STRIDE
from bornage.training.export import read_weights

MODELS = {"upernet": (smp.UPerNet, "tu-convnext_tiny"), "segformer": (smp.Segformer, "mit_b0")}
"""Each with its usual encoder."""
IMAGENET = (123.675, 116.28, 103.53), (58.395, 57.12, 57.375)
"""The mean and the spread that pretrained encoders expect."""


@dataclass(frozen=True)
class Architecture:
    name: str
    encoder: str
    weights: Path | None = None
    """A safetensors file for the encoder."""

    def __call__(self) -> nn.Module:
        try:
            model = MODELS[self.name][0](self.encoder, encoder_weights=None)
        except (KeyError, RuntimeError, ValueError) as error:
            raise ModelError(
                f"segmentation-models-pytorch has no encoder {self.encoder!r} for {self.name}"
            ) from error
        if self.weights:
            self._pretrain(model.encoder, self.weights)
        return _Lines(model)

    def _pretrain(self, encoder: nn.Module, path: Path) -> None:
        def plain(name: str) -> str:
            """timm flattens the names of a network that gives features."""
            return name.removeprefix("model.").replace(".", "_")

        given = {plain(name): each for name, each in read_weights(path).items()}
        own = encoder.state_dict()
        fitting = {name: given[plain(name)] for name in own if plain(name) in given}
        lacking = dict(encoder.named_parameters()).keys() - fitting
        if lacking or any(each.shape != own[name].shape for name, each in fitting.items()):
            raise ModelError(f"{path} holds no {self.encoder}: choose its own with --encoder")
        encoder.load_state_dict(own | fitting)


class _Pooling(nn.Module):
    """Adaptive pooling, which ONNX knows only for a picture of a fixed size."""

    def __init__(self, side: int) -> None:
        super().__init__()
        self._side = side

    def forward(self, features: Tensor) -> Tensor:
        even = functional.interpolate(features, (6 * self._side, 6 * self._side), mode="bilinear")
        return functional.avg_pool2d(even, 6)


class _Lines(nn.Module):
    """Both decode to a quarter of the resolution. Enlarging that would blur a wall's two lines into one."""

    mean: Tensor
    spread: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder, self.decoder = model.encoder, model.decoder
        for parent in list(self.decoder.modules()):
            for name, layer in list(parent.named_children()):
                if isinstance(layer, nn.AdaptiveAvgPool2d):
                    setattr(parent, name, _Pooling(int(torch.tensor(layer.output_size).max())))
        channels = model.segmentation_head[0].in_channels
        self.line = nn.Conv2d(channels, COVER_STRIDE**2, 1)
        self.cover = nn.Conv2d(channels, len(Cover) + len(Ink) + 1, 1)
        nn.init.constant_(self.line.get_parameter("bias"), -3)
        for name, values in zip(("mean", "spread"), IMAGENET, strict=True):
            self.register_buffer(name, torch.tensor(values).view(3, 1, 1))

    def forward(self, rgb: Tensor) -> tuple[Tensor, Tensor]:
        features = self.decoder(self.encoder((rgb.permute(0, 3, 1, 2).float() - self.mean) / self.spread))
        return torch.pixel_shuffle(self.line(features), COVER_STRIDE), self.cover(features)
