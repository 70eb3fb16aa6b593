"""Writes a fitted classifier of scikit-learn as an ONNX graph, so that nothing is pickled."""

from collections.abc import Iterator
from itertools import combinations, cycle
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from bornage.arrays import Floats, Ints
from bornage.detection.hog import INPUT, OUTPUT

ML = "ai.onnx.ml"
_Tree = tuple[Ints, Floats, Ints, Ints, Floats]
"""For each node: its feature and threshold, its children (0 or less at a leaf), and its votes."""


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """Adds a node and gives the name of its output. An input is such a name, or a constant."""
        names = [each if isinstance(each, str) else self._constant(np.asarray(each)) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [name := str(len(self.nodes))], **attributes))
        return name

    def _constant(self, value: Floats | Ints) -> str:
        exact = value.astype(np.float32 if value.dtype.kind == "f" else np.int64)
        return self("Constant", value=numpy_helper.from_array(exact))


def write_graph(model: Pipeline, path: Path) -> None:
    """Write a pipeline of a cut on variance, perhaps a scaling, and a classifier as an ONNX file."""
    add, classifier = _Graph(), model[-1]
    features = add("Gather", INPUT, model["cut"].get_support(indices=True), axis=1)
    if scaling := model.named_steps.get("scale"):
        features = add("Div", add("Sub", features, scaling.mean_), scaling.scale_)
    votes = (_svm if isinstance(classifier, SVC) else _trees)(add, features, classifier)
    add("Gather", classifier.classes_, add("ArgMax", votes, axis=1, keepdims=0))
    _save(add, (INPUT, model.n_features_in_), (OUTPUT, TensorProto.INT64, [None]), path)


def write_boosting(boosting: Any, ends: tuple[str, str], path: Path) -> None:
    """Write an `LGBMClassifier` as a graph of class probabilities. `ends` names its input and output."""
    add = _Graph()
    add("Softmax", _trees(add, ends[0], boosting), axis=1)
    _save(add, (ends[0], boosting.n_features_in_), (ends[1], TensorProto.FLOAT, [None, None]), path)


def _save(add: _Graph, given: tuple[str, int], output: tuple[str, int, list[None]], path: Path) -> None:
    add.nodes[-1].output[0] = output[0]
    features = helper.make_tensor_value_info(given[0], TensorProto.FLOAT, [None, given[1]])
    graph = helper.make_graph(add.nodes, "classifier", [features], [helper.make_tensor_value_info(*output)])
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid(ML, 3)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=8), path)


def _svm(add: _Graph, features: str, svm: SVC) -> str:
    """Add the one-against-one votes of an SVM to the graph."""
    vectors, gamma = svm.support_vectors_, 1 / svm.n_features_in_  # as gamma="auto" sets it
    kernel = add("MatMul", features, vectors.T)
    if svm.kernel == "sigmoid":
        kernel = add("Tanh", add("Mul", kernel, gamma))
    elif svm.kernel == "rbf":
        squares = add("Add", add("ReduceSumSquare", features, axes=[1]), (vectors**2).sum(axis=1))
        kernel = add("Exp", add("Mul", add("Sub", squares, add("Mul", kernel, 2.0)), -gamma))
    count = len(svm.classes_)
    first, second = np.array(list(combinations(range(count), 2))).T
    owners = np.repeat(np.arange(count), svm.n_support_)[:, None]
    weights = svm.dual_coef_[second - 1].T * (owners == first) + svm.dual_coef_[first].T * (owners == second)
    sign = -1 if count == 2 else 1  # scikit-learn turns a lone duel round
    margins = add("Add", add("MatMul", kernel, sign * weights), sign * svm.intercept_)
    won = add("Cast", add("Greater", margins, 0.0), to=TensorProto.FLOAT)
    one_hot = np.eye(count)
    return add("Add", add("MatMul", won, one_hot[first] - one_hot[second]), one_hot[second].sum(axis=0))


def _trees(add: _Graph, features: str, ensemble: Any) -> str:
    trees = list(_forest(ensemble) if isinstance(ensemble, RandomForestClassifier) else _boosted(ensemble))
    feature, threshold, left, right, votes = (np.concatenate(part) for part in zip(*trees, strict=True))
    tree = np.concatenate([np.full(len(each[0]), number) for number, each in enumerate(trees)])
    node = np.concatenate([np.arange(len(each[0])) for each in trees])
    leaf = left <= 0
    voter, target = np.nonzero(leaf[:, None] & (votes != 0))
    # Rounded down, a threshold still parts the same features of 32 bits.
    rounded = threshold.astype(np.float32)
    rounded = np.where(rounded > threshold, np.nextafter(rounded, -np.inf), rounded)
    lists = {
        "nodes_treeids": tree,
        "nodes_nodeids": node,
        "nodes_modes": np.where(leaf, "LEAF", "BRANCH_LEQ"),
        "nodes_featureids": feature.clip(0),
        "nodes_values": rounded,
        "nodes_truenodeids": left.clip(0),
        "nodes_falsenodeids": right.clip(0),
        "target_treeids": tree[voter],
        "target_nodeids": node[voter],
        "target_ids": target,
        "target_weights": votes[voter, target],
    }
    attributes = {name: values.tolist() for name, values in lists.items()}
    return add("TreeEnsembleRegressor", features, domain=ML, n_targets=votes.shape[1], **attributes)


def _forest(forest: RandomForestClassifier) -> Iterator[_Tree]:
    for tree in (each.tree_ for each in forest.estimators_):
        yield tree.feature, tree.threshold, tree.children_left, tree.children_right, tree.value[:, 0]


def _boosted(boosting: Any) -> Iterator[_Tree]:
    """Yield LightGBM's trees. Each round has one for each class, or only for the second of two classes."""
    model = boosting.booster_.dump_model()
    one_hot = np.eye(len(boosting.classes_))[-model["num_tree_per_iteration"] :]
    for tree, target in zip(model["tree_info"], cycle(one_hot)):
        nodes, rows = [tree["tree_structure"]], []
        for node in nodes:  # breadth first: the list grows by each node's children
            if "split_feature" in node:
                rows.append((node["split_feature"], node["threshold"], len(nodes), len(nodes) + 1, 0.0))
                nodes.extend((node["left_child"], node["right_child"]))
            else:
                rows.append((0, 0.0, 0, 0, node["leaf_value"]))
        feature, threshold, left, right, values = map(np.array, zip(*rows, strict=True))
        yield feature, threshold, left, right, np.outer(values, target)
