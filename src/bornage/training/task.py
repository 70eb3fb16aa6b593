"""What the trainer needs to know about a network's job."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from bornage.generator.sampling import Rng
from bornage.models.card import Card
from bornage.models.engine import Network
from bornage.training import export
from bornage.training.optimiser import PEAK_RATE, Optimiser, muon
from bornage.training.outcome import Scores

CALIBRATION_BATCHES = 12


class Task(ABC):
    """A network, its batches and its loss. All else has a default."""

    card: Card
    """The trainer fills in its version and command."""
    outputs: tuple[str, ...]
    """The names of the exported network's outputs."""
    identity: Mapping[str, object] = {}
    """What the run learns from, in JSON's types. A run is resumed only with the same."""
    baseline: Path | None = None
    """The model folder that the new model must beat."""
    least_gain = 0.005
    """A smaller difference between two scores is chance."""
    rate = PEAK_RATE
    """The peak of the default optimiser."""
    warm_up_steps = 100
    longest_gradient = 2.0
    frozen_share = 0.0
    """The last share of a run in which batch statistics are fixed: those of a few crops blur pale washes."""
    kept_share = 1.0
    """Of the way from the first weights to the learnt ones: the last of it gains least, and forgets most."""
    bfloat16 = True
    """Whether the network may run in bfloat16, on processors that have it."""
    quantised = True
    """Whether the exported network works in 8-bit integers."""
    gpu_batch = 0
    """If not 0, a step on a GPU takes so many examples from a buffer that worker processes fill. All parts
    of a batch must then be tensors of fixed shapes, with the examples along their first axis."""
    replays = 2.0
    """The trainer waits for the workers rather than use an example more often than this, on average."""

    @abstractmethod
    def network(self) -> nn.Module:
        """With the weights that a new run starts from."""

    @abstractmethod
    def batch(self, rng: Rng) -> Sequence[Any]:
        """The network's input, followed by the truth. The tensors among them are moved to the device."""

    @abstractmethod
    def loss(self, outputs: Any, truth: Sequence[Any]) -> Tensor: ...

    def augmented(self, batch: Sequence[Any], network: nn.Module) -> Sequence[Any]:
        """Return a batch that is on its device as it is to be learnt in this step."""
        return batch

    def forward(self, network: nn.Module, inputs: Any) -> Any:
        return network(inputs)

    def optimiser(self, network: nn.Module) -> Optimiser:
        return muon(network, self.rate)

    def validate(self, model: Network) -> Scores:
        """Figures on held-back samples, if there are any. The first ranks the models, and more is better."""
        return {}

    def deployed(self, network: nn.Module) -> nn.Module:
        """The network as it is used: from a batch of bytes, channels last, to a tuple of the `outputs`."""
        return network

    def examples(self) -> Iterator[Tensor]:
        """Inputs of the deployed network. The first is traced, and all set the range of its integers."""
        return (self.batch(Rng(index))[0] for index in range(CALIBRATION_BATCHES))

    def export(self, network: nn.Module, path: Path) -> None:
        """Writes the ONNX file."""
        examples, deployed = self.examples(), self.deployed(network)
        if self.quantised:
            export.write_quantised(deployed, list(examples), self.outputs, path)
        else:
            export.write_onnx(deployed, next(examples), self.outputs, path)
