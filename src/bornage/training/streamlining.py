"""Rewrites a quantised network so that ONNX Runtime's fast kernels run all of it. Its answers stay the same.

The direct 8-bit convolution takes channels in fours and gives them in sixteens, and the general one is three
times as slow. Bytes need no detour through floats to be scaled, and doubling a picture needs only copies.
"""

from itertools import count, product
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper, numpy_helper

from bornage.arrays import Ints
from bornage.models.balance import PAPER_LEVEL
from bornage.models.engine import INPUT
from bornage.training.networks import DARKNESS_STEP

GROUP_PX = 4
"""So many pixels have 12 channels. The width of a picture must be a multiple of it."""
CHANNELS_FIRST, CHANNELS_LAST = (0, 3, 1, 2), (0, 2, 3, 1)
"""The runtime keeps channels last, so it drops every transposition that is written here."""


def streamline(source: Path, path: Path) -> None:
    model = onnx.load(source)
    graph = _Graph(model.graph)
    rewrites = {"Conv": _take_bytes, "Resize": _double_by_copies, "DepthToSpace": _shuffle_by_four}
    for node in model.graph.node:
        if rewrite := rewrites.get(node.op_type):
            rewrite(graph, node)
    graph.write()
    onnx.save(model, path)


class _Graph:
    """Nodes by what they make. A node that is added takes the place of the one that made its output."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._graph, self._serials = graph, count()
        self.makers = {name: node for node in graph.node for name in node.output}
        self.constants: dict[str, NDArray[Any]] = {
            each.name: numpy_helper.to_array(each) for each in graph.initializer
        }

    def users(self, node: NodeProto) -> list[NodeProto]:
        return [other for other in self.makers.values() if node.output[0] in other.input]

    def back(self, node: NodeProto, *kinds: str) -> NodeProto | None:
        """The node that is reached by way of first inputs, if they are made by nodes of these kinds."""
        for kind in kinds:
            if (maker := self.makers.get(node.input[0])) is None or maker.op_type != kind:
                return None
            node = maker
        return node

    def constant(self, value: Any) -> str:
        name = f"streamlined_{next(self._serials)}"
        self.constants[name] = np.asarray(value)
        return name

    def add(self, kind: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        output = output or f"streamlined_{next(self._serials)}"
        self.makers[output] = helper.make_node(kind, inputs, [output], **attributes)
        return output

    def change(self, node: NodeProto, index: int, value: NDArray[Any]) -> None:
        node.input[index] = self.constant(value)

    def write(self) -> None:
        """Keeps what the outputs need, each after its inputs."""
        nodes: dict[str, NodeProto] = {}
        constants = {}

        def need(name: str) -> None:
            if name in self.constants:
                constants[name] = numpy_helper.from_array(self.constants[name], name)
            elif (node := self.makers.get(name)) and node.output[0] not in nodes:
                for each in node.input:
                    need(each)
                nodes[node.output[0]] = node

        for output in self._graph.output:
            need(output.name)
        graph = self._graph
        graph.CopyFrom(
            helper.make_graph(
                list(nodes.values()), graph.name, graph.input, graph.output, list(constants.values())
            )
        )


def _take_bytes(graph: _Graph, node: NodeProto) -> None:
    """Feeds the picture itself to a convolution of its `darkness`, with a group of pixels as one."""
    darkening = graph.back(node, "DequantizeLinear", "QuantizeLinear", "Div", "Sub")
    if not darkening or graph.constants.get(darkening.input[0]) != PAPER_LEVEL:
        return
    (quantised,), (weights, bias) = graph.users(node), (graph.makers[name] for name in node.input[1:])
    old_step, kernels = (
        graph.constants[graph.makers[node.input[0]].input[1]],
        graph.constants[weights.input[0]],
    )
    stride, pad = _attribute(node, "strides")[0], _attribute(node, "pads")[0]
    outputs, _, side, _ = kernels.shape
    shifts = range(0, GROUP_PX, stride)
    wide = np.concatenate([_placed(-kernels, (0, shift), (side, 2 * GROUP_PX)) for shift in shifts])
    wide = wide.reshape(-1, 3, side, 2, GROUP_PX).transpose(0, 4, 1, 2, 3).reshape(len(wide), -1, side, 2)
    graph.change(
        bias, 0, np.rint(graph.constants[bias.input[0]] * (old_step / DARKNESS_STEP)).astype(np.int32)
    )
    graph.change(bias, 1, graph.constants[weights.input[1]] * np.float32(DARKNESS_STEP))
    _set_kernels(graph, node, wide, np.tile(np.arange(outputs), len(shifts)))

    paper, margins = graph.constant(np.uint8(PAPER_LEVEL)), [0, 0, 3 * pad, 0, 0, 3 * (GROUP_PX - pad)]
    rows = graph.add(
        "Pad", graph.add("Reshape", INPUT, graph.constant([0, 0, -1])), graph.constant(margins), paper
    )
    groups = graph.add("Reshape", rows, graph.constant([0, 0, -1, 3 * GROUP_PX]))
    groups = graph.add("Transpose", groups, perm=CHANNELS_FIRST)
    groups = graph.add("DequantizeLinear", groups, graph.constant(np.float32(DARKNESS_STEP)), paper)
    found = graph.add("Conv", groups, *node.input[1:], strides=(stride, 1), pads=(pad, 0, pad, 0))
    found = graph.add(
        "Transpose", graph.add("QuantizeLinear", found, *quantised.input[1:]), perm=CHANNELS_LAST
    )
    found = graph.add("Reshape", found, graph.constant([0, 0, -1, outputs]))
    graph.add("Transpose", found, output=quantised.output[0], perm=CHANNELS_FIRST)


def _double_by_copies(graph: _Graph, node: NodeProto) -> None:
    """Each pixel is laid beside itself, and then each row."""
    source, (quantised, *_) = graph.back(node, "DequantizeLinear"), graph.users(node)
    doubles = np.array_equal(graph.constants.get(node.input[2], ()), (1, 1, 2, 2))
    if not (source and doubles and _attribute(node, "mode") == b"nearest"):
        return
    pixels = graph.add("Transpose", source.input[0], perm=CHANNELS_LAST)
    shape = graph.add("Mul", graph.add("Shape", pixels), graph.constant([1, 2, 2, 1]))
    for axis in (3, 2):
        pixels = graph.add("Concat", pixels, pixels, axis=axis)
    graph.add(
        "Transpose", graph.add("Reshape", pixels, shape), output=quantised.output[0], perm=CHANNELS_FIRST
    )


def _shuffle_by_four(graph: _Graph, node: NodeProto) -> None:
    """Lets a convolution that gives 2 × 2 pixels at each step give 4 × 4 at every other."""
    convolution = graph.back(node, "DequantizeLinear", "QuantizeLinear", "Conv")
    if not convolution:
        return
    kernels = graph.constants[graph.makers[convolution.input[1]].input[0]]
    if kernels.shape[::2] != (4, 3):
        return
    pixels = list(product(range(4), repeat=2))
    channels = np.array([row % 2 * 2 + column % 2 for row, column in pixels])
    wide = [
        _placed(kernels[[each]], (row // 2, column // 2), (4, 4))
        for each, (row, column) in zip(channels, pixels, strict=True)
    ]
    _set_kernels(graph, convolution, np.concatenate(wide), channels)
    graph.add("Conv", *convolution.input, output=convolution.output[0], strides=(2, 2), pads=(1, 1, 1, 1))
    graph.add("DepthToSpace", *node.input, output=node.output[0], blocksize=4, mode="CRD")


def _placed(kernels: NDArray[Any], corner: tuple[int, int], size: tuple[int, int]) -> NDArray[Any]:
    """In larger kernels that are 0 elsewhere."""
    larger = np.zeros((*kernels.shape[:2], *size), kernels.dtype)
    larger[:, :, corner[0] :, corner[1] :][:, :, : kernels.shape[2], : kernels.shape[3]] = kernels
    return larger


def _set_kernels(graph: _Graph, node: NodeProto, kernels: NDArray[Any], channels: Ints) -> None:
    """Each new channel has the scale and bias of one of the old `channels`."""
    weights, bias = (graph.makers[name] for name in node.input[1:])
    for term in (weights, bias):
        for index, name in enumerate(term.input):
            graph.change(term, index, graph.constants[name][channels])
    graph.change(weights, 0, kernels)


def _attribute(node: NodeProto, name: str) -> Any:
    return helper.get_node_attr_value(node, name)
