import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from bornage.errors import ModelError
from bornage.models.card import CARD_FILE, NETWORK_FILE, SHIPPED, find_model
from bornage.models.engine import OnnxNetwork

TRITON = Path(__file__).parents[2] / "triton_models"


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED / "lines", tmp_path / "mine")


def test_a_folder_overrides_only_what_it_holds(copy):
    assert find_model("lines", copy) == find_model("lines", copy.parent) == copy
    assert find_model("reader", copy) == SHIPPED / "reader"


def test_a_folder_with_no_model_is_refused(tmp_path):
    with pytest.raises(ModelError, match="holds no model"):
        find_model("lines", tmp_path)


def test_a_later_format_is_refused(copy):
    (copy / CARD_FILE).write_text(json.dumps({"format_version": 2}))
    with pytest.raises(ModelError, match="later release"):
        find_model("lines", copy)


@pytest.mark.parametrize(
    ("network", "cause"), [(SHIPPED / "reader" / NETWORK_FILE, "lacks"), (Path(__file__), "no readable ONNX")]
)
def test_a_wrong_network_is_refused(copy, network, cause):
    shutil.copy(network, copy / NETWORK_FILE)
    with pytest.raises(ModelError, match=cause):
        OnnxNetwork("lines", ("line", "cover"), copy)


def test_shipped_weights_stay_small():
    assert sum(path.stat().st_size for path in SHIPPED.glob("*/*")) < 30e6


@pytest.mark.parametrize("task", sorted(path.name for path in SHIPPED.iterdir()))
def test_triton_configurations_describe_the_shipped_networks(task):
    assert (TRITON / task / "1" / NETWORK_FILE).read_bytes() == (SHIPPED / task / NETWORK_FILE).read_bytes()
    declared = re.findall(
        r'name: "(\w+)", data_type: TYPE_(\w+), dims: \[(.*?)\]', (TRITON / task / "config.pbtxt").read_text()
    )
    (name, kind, dims), *outputs = ((name, kind, json.loads(f"[{dims}]")) for name, kind, dims in declared)
    session = onnxruntime.InferenceSession(TRITON / task / "1" / NETWORK_FILE)
    assert kind == "UINT8"
    assert [each.name for each in session.get_outputs()] == [name for name, _, _ in outputs]
    results = session.run(
        None, {name: np.zeros([2, *(128 if side < 0 else side for side in dims)], np.uint8)}
    )
    for result, (_, kind, dims) in zip(results, outputs, strict=True):
        assert (kind, result.dtype) == ("FP32", np.float32)
        assert all(side in (-1, found) for side, found in zip([2, *dims], result.shape, strict=True))
