"""Runs a model's network in this process."""

import os
from pathlib import Path
from typing import Any, Protocol

from bornage.arrays import Bytes, Floats
from bornage.errors import ModelError
from bornage.models.card import NETWORK_FILE, Card, find_model, read_card

INPUT = "rgb"


class Network(Protocol):
    """Takes a batch of balanced pictures, channels last, and gives its outputs by name."""

    card: Card

    def __call__(self, rgb: Bytes) -> dict[str, Floats]: ...


class OnnxNetwork:
    """A network in ONNX Runtime. A call uses one core, and calls may overlap."""

    def __init__(self, task: str, outputs: tuple[str, ...], models: Path | None = None) -> None:
        folder = find_model(task, models)
        self.card, self._outputs = read_card(folder), outputs
        self._session = open_session(folder / NETWORK_FILE, task, INPUT, *outputs)

    def __call__(self, rgb: Bytes) -> dict[str, Floats]:
        return dict(zip(self._outputs, self._session.run(self._outputs, {INPUT: rgb}), strict=True))


def open_session(path: Path, task: str, *ends: str) -> Any:
    """An ONNX file, ready to run, that has the inputs and outputs named."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read on import
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.enable_mem_pattern = False  # it keeps a block of memory for every size of tile
    try:
        session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no base class
        raise ModelError(f"{path} is missing, or no readable ONNX network") from error
    if missing := set(ends) - {end.name for end in (*session.get_inputs(), *session.get_outputs())}:
        raise ModelError(
            f"{path.parent} is no model for {task}: its network lacks {', '.join(sorted(missing))}"
        )
    return session
