import numpy as np
import onnx
import pytest
import torch

from bornage.models.engine import INPUT, open_session
from bornage.training import export
from bornage.training.networks import LineNet
from bornage.training.plans.finder import FinderNet
from bornage.training.plans.reader import ReaderNet


@pytest.mark.parametrize(
    ("kind", "outputs", "size_px"),
    [(LineNet, "ab", (96, 64)), (FinderNet, "ab", (32, 48)), (ReaderNet, "abc", (32, 80))],
)
def test_a_streamlined_network_answers_bit_for_bit_the_same(tmp_path, monkeypatch, kind, outputs, size_px):
    streamline = export.streamline

    def keeping_the_plain(source, path):
        (tmp_path / "plain.onnx").write_bytes(source.read_bytes())
        streamline(source, path)

    monkeypatch.setattr(export, "streamline", keeping_the_plain)
    torch.manual_seed(0)
    examples = torch.randint(0, 256, (2, 32, 80 if kind is ReaderNet else 64, 3), dtype=torch.uint8)
    export.write_quantised(kind(), [examples], outputs, tmp_path / "fast.onnx")

    pictures = np.random.default_rng(0).integers(0, 256, (3, *size_px, 3), np.uint8)
    plain, fast = (
        open_session(tmp_path / name, "").run(None, {INPUT: pictures}) for name in ("plain.onnx", "fast.onnx")
    )
    for expected, answer in zip(plain, fast, strict=True):
        assert np.ptp(expected) > 0
        np.testing.assert_array_equal(answer, expected)
    model = onnx.load(tmp_path / "fast.onnx")
    onnx.checker.check_model(model, full_check=True)
    assert not {"Resize", "Cast", "Div"} & {node.op_type for node in model.graph.node}
