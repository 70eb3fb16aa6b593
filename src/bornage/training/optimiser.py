"""Muon for the inner convolutions and AdamW for the rest, with a state that needs no pickling."""

import torch
from torch import Tensor, nn

PEAK_RATE = 3e-3
WEIGHT_DECAY = 0.05
SMALLEST_MATRIX = 16
"""Muon evens out the directions of a matrix, which does not suit an output layer's few rows."""


class Optimiser:
    def __init__(self, network: nn.Module) -> None:
        weights = list(network.parameters())
        inner = [weight for weight in weights if weight.ndim > 1 and min(weight.shape[:2]) >= SMALLEST_MATRIX]
        # Muon takes matrices only, so it gets views that share the kernels' memory.
        self._views = {weight: nn.Parameter(_as_matrix(weight.detach())) for weight in inner}
        self._parts: tuple[torch.optim.Optimizer, ...] = (
            torch.optim.Muon(
                list(self._views.values()), weight_decay=WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"
            ),
            torch.optim.AdamW(
                [weight for weight in weights if weight not in self._views], weight_decay=0, fused=True
            ),
        )

    def step(self, share_of_peak: float) -> None:
        for weight, view in self._views.items():
            assert weight.grad is not None
            view.grad, weight.grad = _as_matrix(weight.grad), None
        for part in self._parts:
            part.param_groups[0]["lr"] = PEAK_RATE * share_of_peak
            part.step()
            part.zero_grad()

    def state(self) -> dict[str, Tensor]:
        return {
            f"{number}/{index}/{name}": value
            for number, part in enumerate(self._parts)
            for index, values in part.state_dict()["state"].items()
            for name, value in values.items()
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        saved = [part.state_dict() for part in self._parts]
        for key, value in state.items():
            number, index, name = key.split("/")
            saved[int(number)]["state"].setdefault(int(index), {})[name] = value
        for part, values in zip(self._parts, saved, strict=True):
            part.load_state_dict(values)


def _as_matrix(weight: Tensor) -> Tensor:
    """A view of a channels-last kernel with one row for each output."""
    return weight.movedim(1, -1).view(len(weight), -1)
