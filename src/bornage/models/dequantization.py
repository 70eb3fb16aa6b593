"""Turns an 8-bit network into one of floats, for a GPU.

CUDA has no kernels for these 8-bit convolutions, so it would compute in floats and round after every layer.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

QUANTIZE, DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"
LAYOUT_OPERATORS = {"Concat", "DepthToSpace", "Reshape", "Transpose"}
"""They only move values about, so they take floats as they took bytes."""


def float_network(path: Path) -> bytes:
    """Return an ONNX file with its weights as floats and no rounding between its layers.

    A network that is not quantized, or that computes on the integers themselves, is returned as it is.
    """
    model = onnx.load(path)
    graph = model.graph
    constants = {each.name: numpy_helper.to_array(each) for each in graph.initializer}
    unrounded = _unrounded_tensors(graph, constants)
    if not unrounded:
        return bytes(model.SerializeToString())
    nodes = []
    for node in graph.node:
        if node.op_type == DEQUANTIZE and all(name in constants for name in node.input):
            constants[node.output[0]] = _dequantized(node, *(constants[name] for name in node.input))
        elif node.op_type == DEQUANTIZE and node.input[0] in unrounded:
            nodes.append(helper.make_node("Identity", node.input[:1], node.output))
        elif node.op_type == QUANTIZE:
            # The quantizer drops a ReLU where zero is the lowest level, as rounding then does its work.
            zero = constants[node.input[2]]
            rectifies = (zero == np.iinfo(zero.dtype).min).all()
            nodes.append(helper.make_node("Relu" if rectifies else "Identity", node.input[:1], node.output))
        else:
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    weights = [numpy_helper.from_array(value, name) for name, value in constants.items() if name in used]
    graph.CopyFrom(helper.make_graph(nodes, graph.name, graph.input, graph.output, weights))
    return bytes(model.SerializeToString())


def _unrounded_tensors(graph: onnx.GraphProto, constants: dict[str, NDArray[Any]]) -> set[str]:
    """The quantized activations, or none if any of them is needed as integers."""
    found: set[str] = set()
    for node in graph.node:
        if node.op_type == QUANTIZE:
            if len(node.input) < 3 or node.input[2] not in constants:
                return set()
            found.update(node.output)
        elif found.intersection(node.input) and node.op_type not in (DEQUANTIZE, "Shape"):
            if node.op_type not in LAYOUT_OPERATORS:
                return set()
            found.update(node.output)
    return set() if found & {each.name for each in graph.output} else found


def _dequantized(
    node: NodeProto, levels: NDArray[Any], scale: NDArray[Any], zero: NDArray[Any] | int = 0
) -> NDArray[Any]:
    shape = [1] * levels.ndim
    if scale.size > 1:  # one for each channel
        shape[next((each.i for each in node.attribute if each.name == "axis"), 1)] = -1
    return np.asarray((levels.astype(np.int64) - np.reshape(zero, shape)) * scale.reshape(shape), scale.dtype)
