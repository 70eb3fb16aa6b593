import numpy as np
import onnx
import onnxruntime
import pytest

from bornage.generator import generate_plan
from bornage.models.balance import PAPER_LEVEL
from bornage.models.card import NETWORK_FILE, SHIPPED, read_card
from bornage.models.classifier import CLASSIFIER
from bornage.models.dequantization import float_network
from bornage.models.engine import INPUT
from bornage.models.runtime import start_session
from bornage.ocr import crops, reader

NETWORKS = [
    path for path in sorted(SHIPPED.glob(f"*/{NETWORK_FILE}")) if read_card(path.parent).method != CLASSIFIER
]


@pytest.fixture(scope="module")
def picture():
    rgb = generate_plan(7, 448, 448).rgb
    return np.clip(rgb * (PAPER_LEVEL / np.median(rgb, (0, 1))), 0, 255).astype(np.uint8)


@pytest.mark.parametrize("path", NETWORKS, ids=[path.parent.name for path in NETWORKS])
def test_the_float_network_answers_as_the_8_bit_one(path, picture):
    content = float_network(path)
    assert "QuantizeLinear" not in {node.op_type for node in onnx.load_from_string(content).graph.node}
    batch = picture[None]
    if path.parent.name == reader.TASK:
        corners = range(0, 200, 25)
        batch = np.stack([picture[at:, at:][: crops.CROP_ROWS, : crops.CROP_COLUMNS] for at in corners])
    floats = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    answers = (session.run(None, {INPUT: batch}) for session in (start_session(path, "cpu"), floats))
    for rounded, exact in zip(*answers, strict=True):
        # Rounding to 256 levels in each layer leaves a few levels of the output's range.
        assert np.abs(exact - rounded).mean() <= 0.02 * np.ptp(rounded) + 1e-3
        assert exact.shape == rounded.shape


@pytest.mark.parametrize(
    "body",
    [
        "y = Relu(x)",
        "q = QuantizeLinear(x, scale, zero) y = Cast<to = 1>(q)",
    ],
    ids=["floats", "computes on the integers"],
)
def test_any_other_network_stays_as_it_is(tmp_path, body):
    head = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y)'
    model = onnx.parser.parse_model(f"{head} <float scale = {{0.5}}, uint8 zero = {{0}}> {{ {body} }}")
    onnx.save(model, path := tmp_path / NETWORK_FILE)
    assert float_network(path) == path.read_bytes()
