import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="the extra `train` is not installed")

from safetensors.torch import load_file  # noqa: E402

from bornage.generator.sampling import Rng  # noqa: E402
from bornage.models.card import CHECKPOINT_FILE, find_model  # noqa: E402
from bornage.models.engine import OnnxNetwork  # noqa: E402
from bornage.ocr.crops import Frame  # noqa: E402
from bornage.ocr.reader import read_crops  # noqa: E402
from bornage.training import task as tasks  # noqa: E402
from bornage.training.export import write_weights  # noqa: E402
from bornage.training.plans.finder import FinderSpec  # noqa: E402
from bornage.training.plans.reader import ReaderNet, ReaderSpec, ReaderTask  # noqa: E402
from bornage.training.plans.spec import batch_of  # noqa: E402
from bornage.training.trainer import train  # noqa: E402


@pytest.mark.parametrize("task", [FinderSpec(), ReaderSpec(find_model("reader"))], ids=lambda task: task.name)
def test_the_shipped_model_has_learnt_what_its_task_teaches(task):
    rgb, *truth = batch_of(
        task, Rng(1), [task.scene((7, index), ()) for index in range(6)] * (task.crops // 6)
    )
    network = task.network()
    untrained = task.loss(network(rgb), truth)
    untrained.backward()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())

    network.load_state_dict(load_file(find_model(task.name) / CHECKPOINT_FILE))
    with torch.no_grad():
        trained = task.loss(network.eval()(rgb), truth)
    outputs = OnnxNetwork(task.name, task.outputs)(np.asarray(rgb))
    quantised = task.loss(tuple(map(torch.from_numpy, outputs.values())), truth)
    assert trained < untrained / 3
    assert quantised.item() == pytest.approx(trained.item(), rel=0.15)


def test_a_reader_of_the_first_release_is_trained_on_and_read_with(tmp_path, page, monkeypatch):
    """It is smaller, and knows no prefixes."""
    monkeypatch.setattr(tasks, "CALIBRATION_BATCHES", 1)
    write_weights(ReaderNet(23, large=False), tmp_path / CHECKPOINT_FILE)
    task = ReaderTask(ReaderSpec(tmp_path), (), tmp_path)
    task.first_scenes = 3
    outcome = train(task, tmp_path / "models" / "reader", minutes=1, steps=1)
    assert outcome.card.classes[-1] == "f"
    page.write("2754")
    network = OnnxNetwork("reader", task.outputs, tmp_path / "models")
    (seen,) = read_crops(page.rgb, [Frame(190, 200, 0, 18, 50)], network)
    assert seen.signs.shape == (20, 23)
