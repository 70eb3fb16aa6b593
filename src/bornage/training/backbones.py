"""Loads the backbones of timm, pretrained on ImageNet or not."""

import logging
from typing import Any

import timm
import torch
from torch import Tensor, nn

from bornage.errors import ModelError


def backbone(name: str, *, pretrained: bool, **options: Any) -> Any:
    """Create one of timm's networks with its `options`. Pretrained weights are downloaded once."""
    if not timm.is_model(name):
        raise ModelError(f"timm has no backbone {name!r}: see `timm.list_models(pretrained=True)`")
    # It warns of the classifier's weights whenever only features are wanted.
    logging.getLogger("timm.models._builder").setLevel(logging.ERROR)
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:  # those of timm, the hub and its client share no base class
        cause = " ".join(str(error).split())[:200]
        hint = "; --no-pretrained needs no download" if pretrained else ""
        raise ModelError(f"cannot load the backbone {name} ({cause}){hint}") from error


class Normalised(nn.Module):
    """Turns pictures of bytes, channels last, into the normalised input of a backbone."""

    mean: Tensor
    spread: Tensor

    def __init__(self, model: Any) -> None:
        super().__init__()
        for own, theirs in (("mean", "mean"), ("spread", "std")):
            self.register_buffer(own, 255 * torch.tensor(model.pretrained_cfg[theirs]).view(3, 1, 1))

    def forward(self, rgb: Tensor) -> Tensor:
        """Return the pictures with channels first, in the backbone's mean and deviation."""
        return (rgb.permute(0, 3, 1, 2).float() - self.mean) / self.spread
