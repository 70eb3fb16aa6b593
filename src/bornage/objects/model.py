"""What a model of objects is: its one output, and what its card says of its use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from bornage.errors import ModelError
from bornage.models.card import Card

TASK = "objects"
OUTPUTS = ("cells",)
"""For each picture a table, with a row for each cell or anchor. `decoding` knows its columns."""
POINT_PX = 16
"""A point is learnt and found as a box of this side."""

Method = Literal["centres", "retinanet", "classifier"]


@dataclass(frozen=True)
class ModelOptions:
    """The `options` of the card."""

    pixel_m: float | None
    """The ground resolution that it was trained at, unless its images had no CRS."""
    zoom: float
    """What brought its images to that resolution. It serves for an image with no CRS."""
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
        if card.task != TASK or card.method not in get_args(Method):
            raise ModelError(f"a {card.method} for {card.task} is no model of `bornage objects train`")
        try:
            return cls(**card.options)
        except TypeError as error:
            raise ModelError(f"the card of the model {card.version} has damaged options: {error}") from error
