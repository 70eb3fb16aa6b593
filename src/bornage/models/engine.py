"""Runs a model's network in this process."""

import os
from pathlib import Path
from typing import Protocol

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
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read on import
        import onnxruntime

        folder = find_model(task, models)
        self.card, self._outputs = read_card(folder), outputs
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_mem_pattern = False  # it keeps a block of memory for every size of tile
        try:
            self._session = onnxruntime.InferenceSession(
                folder / NETWORK_FILE, options, ["CPUExecutionProvider"]
            )
        except Exception as error:  # its errors share no base class
            raise ModelError(f"{folder / NETWORK_FILE} is missing, or no readable ONNX network") from error
        ends = {end.name for end in (*self._session.get_inputs(), *self._session.get_outputs())}
        if missing := {INPUT, *outputs} - ends:
            raise ModelError(
                f"{folder} is no model for {task}: its network lacks {', '.join(sorted(missing))}"
            )

    def __call__(self, rgb: Bytes) -> dict[str, Floats]:
        return dict(zip(self._outputs, self._session.run(self._outputs, {INPUT: rgb}), strict=True))
