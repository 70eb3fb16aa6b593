"""Writes a network's files, and reads its weights back."""

import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import torch
from onnxruntime.quantization import CalibrationDataReader, QuantType, quant_pre_process, quantize_static
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from bornage.arrays import Bytes
from bornage.errors import ModelError
from bornage.models.engine import INPUT
from bornage.training.streamlining import streamline

ANY_SIZE = {INPUT: {0: "batch", 1: "rows", 2: "columns"}}


class _Batches(CalibrationDataReader):  # type: ignore[misc]
    def __init__(self, batches: Iterable[Tensor]) -> None:
        self._batches = ({INPUT: batch.numpy()} for batch in batches)

    def get_next(self) -> dict[str, Bytes] | None:
        return next(self._batches, None)


def write_onnx(
    network: nn.Module,
    example: Tensor,
    outputs: Sequence[str],
    path: Path,
    free_axes: Mapping[str, Mapping[int, str]] = ANY_SIZE,
) -> None:
    # Tracing warns of every size that it fixes, and of being deprecated: its successor needs a further
    # dependency for the same graph, and cannot follow detectron2.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            (example,),
            path,
            input_names=[INPUT],
            output_names=list(outputs),
            dynamic_axes=free_axes,
            opset_version=17,
            dynamo=False,
        )


def write_quantised(
    network: nn.Module, examples: Sequence[Tensor], outputs: Sequence[str], path: Path
) -> None:
    """In 8-bit integers, whose range the examples set."""
    with tempfile.TemporaryDirectory() as scratch:
        plain, folded, quantised = (
            Path(scratch, f"{step}.onnx") for step in ("plain", "folded", "quantised")
        )
        write_onnx(network, examples[0][:2], outputs, plain)
        quant_pre_process(plain, folded, skip_symbolic_shape=True)
        quantize_static(
            folded,
            quantised,
            _Batches(examples),
            op_types_to_quantize=["Conv", "Add", "Relu", "Resize", "MaxPool"],
            activation_type=QuantType.QUInt8,
            per_channel=True,
            # Weights of 7 bits cannot overflow on processors without VNNI, so all give the same result.
            reduce_range=True,
        )
        streamline(quantised, path)


def write_weights(network: nn.Module, path: Path) -> None:
    weights = network.state_dict().items()
    halved = {
        name: each.half() if each.ndim > 1 and each.is_floating_point() else each for name, each in weights
    }
    path.write_bytes(save({name: each.contiguous() for name, each in halved.items()}))


def read_weights(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise ModelError(f"{path} is no readable safetensors file: {error}") from error


def load_weights(network: nn.Module, path: Path) -> nn.Module:
    try:
        network.load_state_dict(read_weights(path))
    except RuntimeError as error:
        raise ModelError(f"{path} holds the weights of another network") from error
    return network
