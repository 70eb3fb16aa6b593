"""Defines the input and the output of a patch classifier."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bornage.arrays import Bytes, Floats
from bornage.errors import ModelError
from bornage.models.card import SHIPPED, Card, find_model
from bornage.models.engine import LocalModels, Network, OnnxNetwork
from bornage.patches.options import Length
from bornage.settings import Device

TASK = "patches"
OUTPUTS = ("probabilities",)
"""A row for each picture, with a column for each of the card's classes."""
BATCH = 32
SURE = 0.8
"""A patch whose best label is less likely than this is also classified in its three other rotations."""


@dataclass(frozen=True)
class InputGeometry:
    """Holds the size of a model's patches and of their context, as its card stores them."""

    size: Length
    """The size of the patches that it has learnt from."""
    context: float
    """The share of a patch's side that is seen all around it."""
    view_px: int
    """The side of the network's input, which shows both patch and context."""

    @classmethod
    def of(cls, card: Card) -> "InputGeometry":
        """Read the geometry from a model's card."""
        try:
            size, context, view_px = (card.options[name] for name in ("size", "context", "view_px"))
            return cls(Length.parse(size, "px"), float(context), int(view_px))
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"the card of model {card.version} does not say how patches are cut") from error

    def options(self) -> dict[str, object]:
        """Return the geometry as the options of a card."""
        return {"size": str(self.size), "context": self.context, "view_px": self.view_px}


def classify(network: Network, views: Bytes) -> Floats:
    """Return the class probabilities of square pictures. Unsure ones are averaged over four rotations."""
    probabilities = network(views)[OUTPUTS[0]]
    if (unsure := probabilities.max(axis=1) < SURE).any():
        turned = np.concatenate([np.rot90(views[unsure], turns, (1, 2)) for turns in (1, 2, 3)])
        others = network(np.ascontiguousarray(turned))[OUTPUTS[0]].reshape(3, unsure.sum(), -1)
        probabilities[unsure] = (probabilities[unsure] + others.sum(axis=0)) / 4
    return probabilities


def open_classifier(models: Path, device: Device = "cpu") -> OnnxNetwork:
    """Load the patch classifier in a model folder, or raise if it holds none."""
    if find_model(TASK, models) == SHIPPED / TASK:
        raise ModelError(f"{models} holds no model for patches: make one with `bornage patches train`")
    return OnnxNetwork(TASK, OUTPUTS, LocalModels(models, device))
