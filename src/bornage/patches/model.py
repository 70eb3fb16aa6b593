"""What a patch classifier takes and gives."""

from dataclasses import dataclass
from pathlib import Path

from bornage.errors import ModelError
from bornage.models.card import SHIPPED, Card, find_model
from bornage.models.engine import LocalModels, OnnxNetwork
from bornage.patches.lengths import Length
from bornage.settings import Device

TASK = "patches"
OUTPUTS = ("probabilities",)
"""A row for each picture, with a column for each of the card's classes."""
BATCH = 32


@dataclass(frozen=True)
class Lens:
    """How a model sees a patch. Its card's options hold it."""

    size: Length
    """Of the patches that it has learnt from."""
    context: float
    """The share of a patch's side that is seen all around it."""
    view_px: int
    """The side of the picture of both."""

    @classmethod
    def of(cls, card: Card) -> "Lens":
        try:
            size, context, view_px = (card.options[name] for name in ("size", "context", "view_px"))
            return cls(Length.parse(size, "px"), float(context), int(view_px))
        except (KeyError, TypeError, ValueError) as error:
            raise ModelError(f"the card of model {card.version} does not say how patches are cut") from error

    def options(self) -> dict[str, object]:
        return {"size": str(self.size), "context": self.context, "view_px": self.view_px}


def open_classifier(models: Path, device: Device = "cpu") -> OnnxNetwork:
    if find_model(TASK, models) == SHIPPED / TASK:
        raise ModelError(f"{models} holds no model for patches: make one with `bornage patches train`")
    return OnnxNetwork(TASK, OUTPUTS, LocalModels(models, device))
