"""The distillation loss that keeps a fine-tuned network near its starting answers."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional


class Drift(NamedTuple):
    """Some channels of one output that are held to the starting model: a softmax, or a single logit."""

    output: int
    channels: slice
    weight: float

    def cost(self, new: Sequence[Tensor], old: Sequence[Tensor]) -> Tensor:
        """Return the weighted Kullback-Leibler divergence of the new outputs from the old ones."""
        apart = functional.kl_div(self._logs(new), self._logs(old), reduction="none", log_target=True)
        return self.weight * apart.sum(1).mean()

    def _logs(self, outputs: Sequence[Tensor]) -> Tensor:
        logits = outputs[self.output][:, self.channels].float()
        if logits.shape[1] == 1:
            logits = functional.pad(logits, (0, 0, 0, 0, 0, 1))
        return logits.log_softmax(1)
