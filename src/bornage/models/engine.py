"""Runs a model's networks: in this process, or wherever a `ModelSource` has them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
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
    """A session runs one ONNX file, as ONNX Runtime's own does."""

    def run(self, outputs: Sequence[str], inputs: Mapping[str, NDArray[Any]], /) -> list[NDArray[Any]]: ...


class Model(Protocol):
    """A card and the ONNX files that go with it. As text, it says where it is."""

    card: Card

    def session(self, file: str, *ends: str) -> Session:
        """Return one of its files, ready to run, that has the inputs and outputs named."""


ModelSource: TypeAlias = Callable[[str], Model]
"""Gives the model for a task."""
Models: TypeAlias = Path | ModelSource | None
"""A folder overrides the shipped models that it holds."""


class OnnxModel:
    """A model in ONNX Runtime. A call uses one core, and calls may overlap."""

    def __init__(self, path: Path, device: Device = "cpu") -> None:
        self.card, self._path, self._device = read_card(path), path, device
        self._sessions: dict[tuple[str, ...], Session] = {}

    def __str__(self) -> str:
        return str(self._path)

    def session(self, file: str, *ends: str) -> Session:
        """Return one of the model's files, ready to run. It is loaded once."""
        if (key := (file, *ends)) not in self._sessions:
            self._sessions[key] = open_session(self._path / file, self.card.task, *ends, device=self._device)
        return self._sessions[key]


@dataclass(frozen=True)
class LocalModels:
    """The library of this machine: the models in a folder, and the shipped ones for the other tasks."""

    folder: Path | None = None
    device: Device = "cpu"
    _opened: dict[str, Model] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        Settings(device=self.device)  # which refuses an unknown one

    def __call__(self, task: str) -> Model:
        """Return the model for a task. All who ask for it share one."""
        if task not in self._opened:
            self._opened[task] = OnnxModel(find_model(task, self.folder), self.device)
        return self._opened[task]


def model_source(models: Models) -> ModelSource:
    """Return the function that gives the model for each task."""
    return models if callable(models) else LocalModels(models)


def open_model(task: str, models: Models = None) -> Model:
    """Return the model for a task."""
    return model_source(models)(task)


class OnnxNetwork:
    """Runs a model's main network, wherever the model is served."""

    def __init__(self, task: str, outputs: tuple[str, ...], models: Models = None) -> None:
        model = open_model(task, models)
        self.card, self._outputs = model.card, outputs
        self._session = model.session(NETWORK_FILE, INPUT, *outputs)

    def __call__(self, rgb: Bytes) -> dict[str, Floats]:
        return dict(zip(self._outputs, self._session.run(self._outputs, {INPUT: rgb}), strict=True))


def open_session(path: Path, task: str, *ends: str, device: Device = "cpu") -> Any:
    """Return an ONNX file, ready to run, and check that it has the inputs and outputs named."""
    session = start_session(path, device)
    check_ends(path.parent, task, ends, [end.name for end in (*session.get_inputs(), *session.get_outputs())])
    return session


def check_ends(model: object, task: str, wanted: Sequence[str], present: Sequence[str]) -> None:
    """Raise a `ModelError` if a network lacks any of the inputs and outputs that are wanted."""
    if missing := set(wanted) - set(present):
        raise ModelError(f"{model} is no model for {task}: its network lacks {', '.join(sorted(missing))}")
