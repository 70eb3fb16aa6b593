"""The record of a training run: its learning curves and its validation scores."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TypeAlias

from bornage.errors import ModelError
from bornage.models.card import Card, read_card

Scores: TypeAlias = dict[str, float]
"""Validation figures by name. The first ranks the models, and higher is better."""
OUTCOME_FILE = "validation.json"
OUTCOME_VERSION = 1


def rank(scores: Scores) -> float:
    """Return the figure by which models are compared, which is the first."""
    return next(iter(scores.values()))


@dataclass(frozen=True)
class Moment:
    """A point of the learning curves."""

    step: int
    seconds: float
    loss: float
    """The mean since the moment before."""
    scores: Scores
    """The validation scores, which are empty where the network was not validated."""


@dataclass(frozen=True)
class Outcome:
    """The result of a training run, which is stored in `validation.json`."""

    card: Card
    before: Scores
    """The scores of the model that was to be beaten, if there was one."""
    after: Scores
    """The scores of the exported model."""
    better: bool | None
    """Whether the new model beats the old one, or None if there is nothing to compare."""
    history: list[Moment]
    kept_step: int
    """The step whose weights the model has."""

    @classmethod
    def read(cls, folder: Path) -> "Outcome | None":
        """Read a model folder's outcome, or return None if it has none in this release's format."""
        try:
            fields = json.loads((folder / OUTCOME_FILE).read_bytes())
            if fields.pop("format_version") != OUTCOME_VERSION:
                return None
            return cls(
                read_card(folder), **fields | {"history": [Moment(**each) for each in fields["history"]]}
            )
        except (OSError, ValueError, TypeError, KeyError, ModelError):
            return None

    def write(self, path: Path) -> None:
        """Write the outcome as JSON, without the card."""
        fields = {"format_version": OUTCOME_VERSION, **asdict(self)}
        del fields["card"]
        path.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")

    def __str__(self) -> str:
        if not self.after:
            return f"The {self.card.task} model was not validated: no ground was held back."
        lines = [f"The {self.card.task} model on held-back ground:"]
        width = max(map(len, self.after))
        for name, after in self.after.items():
            before = f"before {self.before[name]:.3f}  after " if name in self.before else ""
            lines.append(f"  {name:{width}}  {before}{after:.3f}")
        if self.better is False:
            lines.append("The new model is no better than the old one: give it more truth, or more minutes.")
        return "\n".join(lines)
