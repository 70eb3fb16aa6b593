"""Optimisers that follow the trainer's schedule, with a state that needs no pickling."""

import math
from collections import defaultdict
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

PEAK_RATE = 3e-3
WEIGHT_DECAY = 0.05
SMALLEST_MATRIX = 16
"""Muon evens out the directions of a matrix, which does not suit an output layer's few rows."""
MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.775, 2.0315)
"""Five rounds of this odd polynomial bring every singular value near 1."""


@cache
def has_bfloat16(device: torch.device) -> bool:
    """Return whether a device computes in bfloat16 itself. Emulated, it is far slower than plain floats."""
    return torch.cuda.is_bf16_supported() if device.type == "cuda" else torch.cpu._is_avx512_bf16_supported()


class Optimiser:
    """Torch's optimisers as one. The rate that a parameter group comes with is its peak."""

    def __init__(self, *parts: torch.optim.Optimizer) -> None:
        self._parts = parts
        self._peaks = [[group["lr"] for group in part.param_groups] for part in parts]

    def step(self, share_of_peak: float) -> None:
        for part, peaks in zip(self._parts, self._peaks, strict=True):
            for group, peak in zip(part.param_groups, peaks, strict=True):
                group["lr"] = peak * share_of_peak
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
            weights = [each for group in self._parts[int(number)].param_groups for each in group["params"]]
            if value.shape == (weight := weights[int(index)]).shape:
                # Fused steps walk through memory, so a state must be laid out as its kernel is.
                value = torch.empty_like(weight).copy_(value)
            saved[int(number)]["state"].setdefault(int(index), {})[name] = value
        for part, values in zip(self._parts, saved, strict=True):
            part.load_state_dict(values)


class Muon(torch.optim.Optimizer):
    """Torch's own takes no kernels, and always works in bfloat16, which most processors only emulate."""

    def __init__(self, groups: list[dict[str, Any]], decay: float) -> None:
        super().__init__(groups, {"weight_decay": decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group, weight in [(each, own) for each in self.param_groups for own in each["params"]]:
            if weight.grad is None:
                continue
            last = weight.grad.movedim(1, -1)
            slope = last.reshape(len(weight), -1)
            momentum = self.state[weight].setdefault("momentum_buffer", torch.zeros_like(slope))
            update = _evened(slope.lerp(momentum.lerp_(slope, 1 - MOMENTUM), MOMENTUM))
            rate = group["lr"] * 0.2 * math.sqrt(max(slope.shape))  # as long a step as AdamW's
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            weight.sub_(update.reshape(last.shape).movedim(-1, 1), alpha=rate)


def muon(
    network: nn.Module,
    rate: float = PEAK_RATE,
    decay: float = WEIGHT_DECAY,
    *,
    first_rate: float | None = None,
) -> Optimiser:
    """Muon for the inner layers, and AdamW for the rest. From `first_rate`, the rate rises layer by layer."""
    weights = list(network.parameters())
    rates = np.linspace(rate if first_rate is None else first_rate, rate, len(weights)).tolist()
    inner, rest = defaultdict[float, list[Tensor]](list), defaultdict[float, list[Tensor]](list)
    for weight, own in zip(weights, rates, strict=True):
        (inner if weight.ndim > 1 and min(weight.shape[:2]) >= SMALLEST_MATRIX else rest)[own].append(weight)
    matrices, others = ([{"params": each, "lr": own} for own, each in part.items()] for part in (inner, rest))
    return Optimiser(Muon(matrices, decay), torch.optim.AdamW(others, weight_decay=0, fused=True))


def _evened(matrix: Tensor) -> Tensor:
    if len(matrix) > matrix.shape[1]:
        return _evened(matrix.T).T
    linear, cubic, quintic = NEWTON_SCHULZ
    matrix = matrix / matrix.norm().clamp(min=1e-7)
    if has_bfloat16(matrix.device):
        matrix = matrix.bfloat16()
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), matrix, beta=linear)
    return matrix
