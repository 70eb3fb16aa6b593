"""The context-aware classifier: a vector for the patch, one for its context, and a head that joins them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from bornage.errors import ModelError
from bornage.patches.model import InputGeometry
from bornage.training.backbones import Normalised, backbone
from bornage.training.networks import convolution

COARSEST_STRIDE = 16
"""Deeper levels would leave a patch too few cells to tell what lies in it from what lies beside it."""
FEATURES = 128
HIDDEN = 64


@dataclass(frozen=True)
class Backbone:
    """The name of one of timm's networks, and where its first weights come from."""

    name: str
    pretrained: bool = True
    weights: Path | None = None
    """A safetensors file of timm's, in place of the download."""


class Trunk(nn.Module):
    """A backbone that turns square pictures into a map of `FEATURES`, with `cells` a side."""

    def __init__(self, choice: Backbone, side_px: int) -> None:
        super().__init__()
        bare = backbone(choice.name, pretrained=False)
        strides = [level["reduction"] for level in getattr(bare, "feature_info", ())]
        if not strides:
            raise ModelError(f"timm gives no map of the features of {choice.name}: choose another backbone")
        level = max(n for n, stride in enumerate(strides) if stride <= max(COARSEST_STRIDE, strides[0]))
        options: dict[str, Any] = {"features_only": True, "out_indices": (level,)}
        if hasattr(bare, "forward_intermediates"):
            options["feature_cls"] = "getter"  # it drops the deeper levels, and puts channels first
        if choice.weights:
            options["pretrained_cfg_overlay"] = {"file": str(choice.weights)}
        self.normalise = Normalised(bare)
        self.body = backbone(choice.name, pretrained=choice.pretrained, **options)
        self.mix = convolution(self.body.feature_info.channels()[0], FEATURES, 1)
        known = bare.pretrained_cfg
        self._side_px = known["input_size"][-1] if known.get("fixed_input_size") else side_px
        self._resizes = self._side_px != side_px
        with torch.no_grad():
            self.cells = self.eval()(torch.zeros(1, side_px, side_px, 3)).shape[-1]

    def forward(self, rgb: Tensor) -> Tensor:
        """Return the feature map of a batch of pictures."""
        pictures = self.normalise(rgb)
        if self._resizes:
            pictures = functional.interpolate(pictures, self._side_px, mode="bilinear")
        (features,) = self.body(pictures)
        mixed: Tensor = self.mix(features)
        return mixed


class PatchNet(nn.Module):
    """The patch classifier. One backbone sees patch and context, unless the context has its own."""

    shares: Tensor
    """For each cell of the map, the part of the patch that it covers."""

    def __init__(
        self, geometry: InputGeometry, classes: int, first: Backbone, second: Backbone | None = None
    ) -> None:
        super().__init__()
        margin = geometry.context / (1 + 2 * geometry.context)
        self._cut_px = round(margin * geometry.view_px) if second else 0
        try:
            self.around = Trunk(second, geometry.view_px) if second else None
            self.trunk = Trunk(first, geometry.view_px - 2 * self._cut_px)
        except (RuntimeError, AssertionError) as error:
            cause = str(error).splitlines()[0]
            raise ModelError(
                f"the backbone cannot take pictures of {geometry.view_px} px ({cause})"
            ) from error
        start = 0 if second else margin
        covered = torch.linspace(0, 1, self.trunk.cells + 1).clamp(start, 1 - start).diff()
        self.register_buffer("shares", torch.outer(covered, covered).flatten() / covered.sum() ** 2)
        self.evidence = nn.Conv2d(FEATURES, classes, 1)
        self.head = nn.Sequential(nn.Linear(2 * FEATURES, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, classes))

    def forward(self, rgb: Tensor) -> Tensor:
        """Return the class logits of a batch of pictures."""
        cut = self._cut_px
        features = self.trunk(rgb[:, cut:-cut, cut:-cut] if cut else rgb)
        patch = features.flatten(2) @ self.shares
        context = (self.around(rgb) if self.around else features).mean((2, 3))
        # A label says that a thing is somewhere in the patch, so the cells vote by a soft maximum.
        strongest = (self.evidence(features).flatten(2) + (self.shares + 1e-12).log()).logsumexp(2)
        logits: Tensor = strongest + self.head(torch.cat([patch, context], 1))
        return logits


class Probabilities(nn.Module):
    """Wraps a classifier for export, so that it gives probabilities."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, rgb: Tensor) -> tuple[Tensor]:
        """Return the softmax of the classifier's logits."""
        return (self.network(rgb).softmax(1),)
