"""A network part of the way through its training, in one file."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from bornage.errors import ModelError, OutputError
from bornage.output.atomic import staged
from bornage.training.optimiser import Optimiser
from bornage.training.outcome import Moment, Scores, rank

RUN_VERSION = 1


@dataclass
class Run:
    network: nn.Module
    optimiser: Optimiser
    identity: Mapping[str, object]
    step: int = 0
    seconds: float = 0.0
    before: Scores = field(default_factory=dict)
    history: list[Moment] = field(default_factory=list)
    best: dict[str, Tensor] = field(default_factory=dict)
    """The weights of the best moment."""
    first: dict[str, Tensor] = field(default_factory=dict)
    """The weights that it began with, if the model is to be mixed with them."""

    @property
    def best_moment(self) -> Moment | None:
        validated = [moment for moment in self.history if moment.scores]
        return max(reversed(validated), key=lambda moment: rank(moment.scores), default=None)

    def note(self, moment: Moment) -> None:
        self.history.append(moment)
        if moment is self.best_moment:
            self.best = self.weights()

    def weights(self) -> dict[str, Tensor]:
        return {name: each.to("cpu", copy=True) for name, each in self.network.state_dict().items()}

    def save(self, path: Path) -> None:
        parts = {"network": self.network.state_dict(), "optimiser": self.optimiser.state()}
        parts |= {"best": self.best, "first": self.first}
        tensors = {f"{part}:{name}": each for part, values in parts.items() for name, each in values.items()}
        tensors |= {"step": torch.tensor(self.step), "seconds": torch.tensor(self.seconds)}
        notes = {
            "format_version": RUN_VERSION,
            "identity": dict(self.identity),
            "before": self.before,
            "history": [asdict(moment) for moment in self.history],
        }
        with staged(path, [path], overwrite=True) as draft:
            contiguous = {name: each.contiguous() for name, each in tensors.items()}
            draft.write_bytes(save(contiguous, {"run": json.dumps(notes)}))

    def restore(self, path: Path) -> None:
        def part(prefix: str) -> dict[str, Tensor]:
            return {name.removeprefix(prefix): tensors[name] for name in tensors if name.startswith(prefix)}

        try:
            with safe_open(path, "pt") as file:
                notes = json.loads((file.metadata() or {}).get("run", "{}"))
            self._check(notes, path)
            tensors = load_file(path)
            self.network.load_state_dict(part("network:"))
            self.optimiser.restore(part("optimiser:"))
            self.step, self.seconds = int(tensors["step"]), float(tensors["seconds"])
        except (RuntimeError, SafetensorError, LookupError, ValueError) as error:
            raise ModelError(f"{path} is damaged, or belongs to another task") from error
        self.best, self.first, self.before = part("best:"), part("first:"), notes.get("before", {})
        self.history = [Moment(**moment) for moment in notes.get("history", ())]

    def _check(self, notes: Mapping[str, Any], path: Path) -> None:
        if notes.get("format_version", 0) > RUN_VERSION:
            raise ModelError(f"{path} was made by a later release of bornage: upgrade to resume it")
        now = json.loads(json.dumps(dict(self.identity)))
        then = notes.get("identity", now)
        if changed := [name for name in {**then, **now} if then.get(name) != now.get(name)]:
            raise OutputError(
                f"{path.parent} holds a run that differs in its {changed[0]}: train into another folder"
            )
