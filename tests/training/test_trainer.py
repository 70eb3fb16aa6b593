import numpy as np
import pytest

pytest.importorskip("torch", reason="the extra `train` is not installed")

from safetensors.torch import load_file

from bornage.models.card import SHIPPED, STATE_FILE, read_card
from bornage.models.engine import OnnxNetwork
from bornage.training.generated import GeneratedTask
from bornage.training.lessons import SUBJECTS
from bornage.training.trainer import train


def test_a_run_resumes_and_leaves_a_model_that_works(bornage, tmp_path):
    train(GeneratedTask(SUBJECTS["lines"], (), SHIPPED / "lines"), tmp_path, minutes=0.001)
    before = load_file(tmp_path / STATE_FILE)
    minutes = round(float(before["seconds"]) / 60 + 0.02, 2)
    bornage("train", "lines", "-o", tmp_path, "--minutes", minutes)
    assert 0 < before["step"] < load_file(tmp_path / STATE_FILE)["step"]
    assert f"--minutes {minutes:g}" in read_card(tmp_path).command

    page = np.full((1, 128, 128, 3), 230, np.uint8)
    page[0, 63:65] = 60
    line = OnnxNetwork("lines", ("line",), tmp_path)(page)["line"][0, 0]
    assert line[:, 64].argmax() in (63, 64)


def test_a_finished_model_is_not_trained_over(bornage, tmp_path):
    read_card(SHIPPED / "lines").write(tmp_path)
    assert "holds a finished model" in bornage("train", "lines", "-o", tmp_path, status=1).stderr
