"""Runs a model's networks: in this process, or wherever a `ModelSource` has them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, TypeAlias

from numpy.typing import NDArray

from bornage.arrays import Bytes, Floats
from bornage.errors import ModelError
from bornage.models.card import NETWORK_FILE, Card, find_model, read_card
from bornage.models.runtime import start_session
from bornage.settings import Device, Settings

INPUT = "rgb"


class Network(Protocol):
    """Takes a batch of balanced pictures, channels last, and gives its outputs by name."""

    card: Card

    def __call__(self, rgb: Bytes) -> dict[str, Floats]: ...


class Session(Protocol):
    def run(self, outputs: Sequence[str], inputs: Mapping[str, NDArray[Any]], /) -> list[NDArray[Any]]: ...


class Model(Protocol):
    """A card and the ONNX files that go with it. As text, it says where it is."""

    card: Card

    def session(self, file: str, *ends: str) -> Session:
        """One of its files, ready to run, that has the inputs and outputs named."""


ModelSource: TypeAlias = Callable[[str], Model]
"""Gives the model for a task."""
Models: TypeAlias = Path | ModelSource | None
"""A folder overrides the shipped models that it holds."""


class OnnxModel:
    """A model in ONNX Runtime. A call uses one core, and calls may overlap."""

    def __init__(self, path: Path, device: Device = "cpu") -> None:
        self.card, self._path, self._device = read_card(path), path, device

    def __str__(self) -> str:
        return str(self._path)

    def session(self, file: str, *ends: str) -> Session:
        session: Session = open_session(self._path / file, self.card.task, *ends, device=self._device)
        return session


@dataclass(frozen=True)
class LocalModels:
    """The library of this machine: the models in a folder, and the shipped ones for the other tasks."""

    folder: Path | None = None
    device: Device = "cpu"

    def __post_init__(self) -> None:
        Settings(device=self.device)  # which refuses an unknown one

    def __call__(self, task: str) -> Model:
        return OnnxModel(find_model(task, self.folder), self.device)


def model_source(models: Models) -> ModelSource:
    return models if callable(models) else LocalModels(models)


def open_model(task: str, models: Models = None) -> Model:
    return model_source(models)(task)


class OnnxNetwork:
    def __init__(self, task: str, outputs: tuple[str, ...], models: Models = None) -> None:
        model = open_model(task, models)
        self.card, self._outputs = model.card, outputs
        self._session = model.session(NETWORK_FILE, INPUT, *outputs)

    def __call__(self, rgb: Bytes) -> dict[str, Floats]:
        return dict(zip(self._outputs, self._session.run(self._outputs, {INPUT: rgb}), strict=True))


def open_session(path: Path, task: str, *ends: str, device: Device = "cpu") -> Any:
    """An ONNX file, ready to run, that has the inputs and outputs named."""
    session = start_session(path, device)
    check_ends(path.parent, task, ends, [end.name for end in (*session.get_inputs(), *session.get_outputs())])
    return session


def check_ends(model: object, task: str, wanted: Sequence[str], present: Sequence[str]) -> None:
    if missing := set(wanted) - set(present):
        raise ModelError(f"{model} is no model for {task}: its network lacks {', '.join(sorted(missing))}")
