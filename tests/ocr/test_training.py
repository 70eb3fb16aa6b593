import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="the extra `train` is not installed")

from safetensors.torch import load_file  # noqa: E402

from bornage.generator.sampling import Rng  # noqa: E402
from bornage.models.card import CHECKPOINT_FILE, find_model  # noqa: E402
from bornage.models.engine import OnnxNetwork  # noqa: E402
from bornage.training.plans.finder import FinderSpec  # noqa: E402
from bornage.training.plans.reader import ReaderSpec  # noqa: E402
from bornage.training.plans.spec import batch_of  # noqa: E402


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
