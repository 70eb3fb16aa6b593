import json
import shutil
from pathlib import Path

import pytest

from bornage.errors import ModelError
from bornage.models.card import CARD_FILE, NETWORK_FILE, SHIPPED, find_model
from bornage.models.engine import OnnxNetwork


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
