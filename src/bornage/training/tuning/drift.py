"""How far a network's answers have moved from those that it gave before."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor
from torch.nn import functional


class Drift(NamedTuple):
    """A question that is answered in logits: a choice among channels, or yes or no in a single one."""

    output: int
    channels: slice
    weight: float

    def cost(self, new: Sequence[Tensor], old: Sequence[Tensor]) -> Tensor:
        """By Kullback and Leibler's divergence."""
        apart = functional.kl_div(self._logs(new), self._logs(old), reduction="none", log_target=True)
        return self.weight * apart.sum(1).mean()

    def _logs(self, outputs: Sequence[Tensor]) -> Tensor:
        logits = outputs[self.output][:, self.channels].float()
        if logits.shape[1] == 1:
            logits = functional.pad(logits, (0, 0, 0, 0, 0, 1))
        return logits.log_softmax(1)
