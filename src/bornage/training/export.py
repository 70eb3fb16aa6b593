"""Writes a trained network as a model folder."""

import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import torch
from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static
from safetensors.torch import save_file
from torch import nn

from bornage.arrays import Bytes
from bornage.generator.chance import Dice
from bornage.models.card import CHECKPOINT_FILE, NETWORK_FILE, Card, version_of
from bornage.models.engine import INPUT
from bornage.training.task import Task
from bornage.training.trainer import TRAINING_SEED

CALIBRATION_SCENES = 32
CALIBRATION_BATCHES = 12


class _Batches(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Iterable[Bytes]) -> None:
        self._batches = ({INPUT: batch} for batch in batches)

    def get_next(self) -> dict[str, Bytes] | None:
        return next(self._batches, None)


def export(task: Task, network: nn.Module, folder: Path, *, fonts: tuple[Path, ...], command: str) -> Card:
    """Writes the checkpoint, the network in 8-bit integers, and the card."""
    folder.mkdir(parents=True, exist_ok=True)
    scenes = [task.scene((TRAINING_SEED, index), fonts) for index in range(CALIBRATION_SCENES)]
    batches = [task.batch(Dice(index), scenes)[0] for index in range(CALIBRATION_BATCHES)]
    with tempfile.TemporaryDirectory() as scratch:
        plain, folded = Path(scratch, "plain.onnx"), Path(scratch, "folded.onnx")
        _to_onnx(task, network, batches[0], plain)
        quant_pre_process(plain, folded, skip_symbolic_shape=True)
        quantize_static(
            folded,
            folder / NETWORK_FILE,
            _Batches(batch.numpy() for batch in batches),
            op_types_to_quantize=["Conv", "Add", "Relu", "Resize", "MaxPool"],
            activation_type=QuantType.QUInt8,
            per_channel=True,
            # Weights of 7 bits cannot overflow on processors without VNNI, so all give the same result.
            reduce_range=True,
        )
    weights = {
        name: value.half() if value.ndim > 1 else value for name, value in network.state_dict().items()
    }
    save_file({name: value.contiguous() for name, value in weights.items()}, folder / CHECKPOINT_FILE)
    typefaces = ", ".join(font.stem for font in fonts) or "none"
    card = Card(
        task=task.name,
        version=version_of(folder / NETWORK_FILE),
        classes=task.classes,
        working_resolution=task.working_resolution,
        training_data=f"Plans from bornage's generator only. Typefaces (SIL Open Font Licence): {typefaces}",
        licence="Apache-2.0",
        command=command,
    )
    card.write(folder)
    return card


def _to_onnx(task: Task, network: nn.Module, example: torch.Tensor, path: Path) -> None:
    with warnings.catch_warnings():
        # The tracing exporter is deprecated, but its successor needs a further dependency for the same graph.
        warnings.simplefilter("ignore", DeprecationWarning)
        torch.onnx.export(
            network.eval(),
            (example,),
            path,
            input_names=[INPUT],
            output_names=list(task.outputs),
            dynamic_axes={INPUT: {0: "batch", 1: "rows", 2: "columns"}},
            opset_version=17,
            dynamo=False,
        )
