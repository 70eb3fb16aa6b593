"""Defines the output of an object model, and the options in its card."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from bornage.errors import ModelError
from bornage.models.card import Card

TASK = "objects"
OUTPUTS = ("cells",)
"""The network gives a table for each picture, with a row for each cell or anchor. `inference` decodes it."""
POINT_PX = 16
"""A point is learnt and found as a box of this side."""

Method = Literal["centres", "retinanet", "classifier"]


@dataclass(frozen=True)
class ModelOptions:
    """Holds the `options` of an object model's card."""

    pixel_m: float | None
    """The ground resolution that the model was trained at, or None if its images had no CRS."""
    zoom: float
    """The zoom that brought its images to that resolution. It is applied to images with no CRS."""
    points: bool
    """Whether it learnt from points, and so knows no sizes."""
    halo_px: int
    """How far around a tile it must see to hold its largest objects whole."""
    tile_px: int
    """The side of the tiles that get a verdict."""
    threshold: float
    backbone: str
    calibration: Sequence[float] = (1.0, 0.0)
    """The slope and the offset that make the logit of a score that of the chance that the object is right."""

    @classmethod
    def of(cls, card: Card) -> "ModelOptions":
        """Read the options from a card, or raise if it is not that of an object model."""
        if card.task != TASK or card.method not in get_args(Method):
            raise ModelError(f"a {card.method} for {card.task} is no model of `bornage objects train`")
        try:
            return cls(**card.options)
        except TypeError as error:
            raise ModelError(f"the card of the model {card.version} has damaged options: {error}") from error
