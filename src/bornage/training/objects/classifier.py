"""The paper's tile classifier, which is told only whether a tile shows an object, and never where."""

from collections.abc import Sequence

import numpy as np
import shapely
import torch
from torch import Tensor, nn
from torch.nn import functional

from bornage.arrays import Bytes, Floats
from bornage.errors import SettingsError
from bornage.generator.sampling import Rng
from bornage.models.engine import Network
from bornage.objects.tiles import SHOWN_SHARE, input_side_px
from bornage.training.backbones import Normalised
from bornage.training.objects.task import ObjectTask, pyramid
from bornage.training.objects.validation import validate_classifier
from bornage.training.outcome import Scores

TILES = 8
"""A batch holds this many tiles. Each gives the network a single answer to learn from."""
MOST_TRIES = 10
"""This many crops are drawn at most to find a tile that shows nothing."""


class TileNet(nn.Module):
    """Gives a logit for each class and cell. Their mean is what global average pooling would give."""

    def __init__(self, name: str, classes: int, *, pretrained: bool) -> None:
        super().__init__()
        self.backbone = pyramid(name, pretrained=pretrained)
        self.normalised = Normalised(self.backbone)
        self.head = nn.Conv2d(self.backbone.feature_info.channels()[-1], classes, 1)

    def forward(self, rgb: Tensor) -> tuple[Tensor]:
        """Return the table of cells for each tile."""
        return (self.head(self.backbone(self.normalised(rgb))[-1]).flatten(2).transpose(1, 2),)


class Classifier(ObjectTask):
    """The task of training the tile classifier."""

    warm_up_steps = 15
    backbone_rate = 3e-4

    def network(self) -> nn.Module:
        """Return the classifier, or raise if no tile is empty."""
        if all(self._tile(Rng(seed), empty=True)[1].any() for seed in range(MOST_TRIES)):
            raise SettingsError(
                "every tile shows an object, so the classifier has nothing to tell apart: "
                "add images with none, or give a smaller --tile-size"
            )
        return TileNet(self.model_options.backbone, len(self.card.classes), pretrained=self.recipe.pretrained)

    def batch(self, rng: Rng) -> tuple[Tensor, ...]:
        """Return as many tiles with an object as without, and the classes that each shows."""
        rows = [self._tile(rng, empty=bool(index % 2)) for index in range(TILES)]
        return tuple(torch.from_numpy(np.stack(part)) for part in zip(*rows, strict=True))

    def loss(self, outputs: tuple[Tensor, ...], truth: Sequence[Tensor]) -> Tensor:
        """Return the cross-entropy of each tile's mean logits."""
        return functional.binary_cross_entropy_with_logits(outputs[0].float().mean(dim=1), truth[0])

    def validate(self, model: Network) -> Scores:
        """Score the held-back tiles."""
        return validate_classifier(self.validation_areas, model)

    def _tile(self, rng: Rng, *, empty: bool) -> tuple[Bytes, Floats]:
        """A tile, and which classes it shows."""
        size_px = input_side_px(self.model_options.tile_px)
        for _ in range(MOST_TRIES):
            crop = self.cropper.crop(rng, size_px, positive_share=0 if empty else 1)
            shown = (crop.shares >= SHOWN_SHARE) | (shapely.area(crop.shapes) >= SHOWN_SHARE * size_px**2)
            if shown.any() != empty:
                break
        return crop.rgb, np.isin(np.arange(len(self.card.classes)), crop.classes[shown]).astype(np.float32)
