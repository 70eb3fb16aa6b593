"""A user's own models on Triton."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from bornage.models.card import NETWORK_FILE, SHIPPED, read_card, version_of
from bornage_services.client.jobs import state_of
from bornage_services.repository import write_repository
from bornage_services.v1.events_pb2 import STEP_INGESTION, STEP_SEGMENTATION, DeadLetter
from cluster import Cluster
from cluster.inspection import differences, events, layers_of
from cluster.processes import ClusterError


def altered(folder, change):
    shutil.copytree(SHIPPED / "lines", folder)
    change((model := onnx.load(folder / NETWORK_FILE)).graph)
    onnx.save(model, folder / NETWORK_FILE)
    replace(read_card(folder), version=version_of(folder / NETWORK_FILE)).write(folder)
    return folder


def after_line(graph, operator, constant):
    next(node for node in graph.node if "line" in node.output).output[:] = ["before"]
    graph.initializer.append(numpy_helper.from_array(constant, "constant"))
    graph.node.append(onnx.helper.make_node(operator, ["before", "constant"], ["line"]))


@pytest.fixture(scope="module")
def own(serve, tmp_path_factory):
    folder = tmp_path_factory.mktemp("own")
    altered(folder / "timid", lambda graph: after_line(graph, "Sub", np.float32([2])))
    altered(folder / "fragile", lambda graph: after_line(graph, "Add", np.zeros((128, 128), np.float32)))
    altered(folder / "misfit", lambda graph: after_line(graph, "Tile", np.int64([1, 1, 2, 1])))
    serve(folder)
    return folder


def test_the_committed_repository_is_that_of_the_shipped_models(tmp_path):
    def content(folder):
        return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.*")}

    tasks = [name.partition("-")[0] for name in write_repository(tmp_path)]
    assert tasks == ["finder", "layout", "lines", "reader", "symbols"]
    assert content(Path(__file__).parents[2] / "triton_models") == content(tmp_path)
    configs = {
        path.parent.name.partition("-")[0]: path.read_text() for path in tmp_path.glob("*/config.pbtxt")
    }
    assert [task for task in tasks if "dynamic_batching" not in configs[task]] == ["layout"]


def test_a_repository_names_its_device_and_triton_refuses_to_compute_elsewhere(bornage, tmp_path):
    bornage("repository", "-o", tmp_path / "models", "--cores", 6)
    assert all("KIND_CPU count: 6" in path.read_text() for path in tmp_path.glob("models/*/config.pbtxt"))
    bornage("repository", "-o", tmp_path / "models", "--device", "cuda")
    for folder in tmp_path.glob("models/*"):
        assert 'cudnn_conv_algo_search" value { string_value: "1"' in (folder / "config.pbtxt").read_text()
        assert b"\x0eQuantizeLinear" not in (folder / "1" / NETWORK_FILE).read_bytes()
    if not Path("/dev/nvidiactl").exists():
        with Cluster(tmp_path, repository=tmp_path / "models") as alone:
            with pytest.raises(ClusterError):
                alone.start("triton")
            assert "KIND_GPU but no GPUs are available" in alone.log("triton")


def test_a_job_takes_the_model_that_it_names(own, client, bornage, batch, tmp_path):
    job = client.wait(client.submit(batch[0], models=own / "timid").job_id)
    served = layers_of(*client.download(job.job_id, tmp_path / "served.gpkg"))
    bornage("vectorize", batch[0], "-o", tmp_path / "local.gpkg", "--models", own / "timid")
    assert read_card(own / "timid").version in served["sheets"]["models"][0]
    assert differences(served, layers_of(tmp_path / "local.gpkg")) == []


@pytest.mark.parametrize(
    ("models", "cause"),
    [
        ({"lines": "0123abcd"}, "does not serve lines-0123abcd"),
        ({"line": "1"}, "does not serve"),
        ({"edges": "0123abcd"}, "uses only the shipped edges"),
        ({"lines": "../x"}, "name no model"),
    ],
)
def test_a_model_that_is_not_served_fails_the_job(client, batch, models, cause):
    assert cause in client.wait(client.submit(batch[0], models=models).job_id).cause


def test_a_model_that_does_not_fit_is_refused_at_start(own, cluster):
    usual = f'{{"lines": "{read_card(own / "misfit").version}"}}'
    with pytest.raises(ClusterError, match=r"no model for lines: its line is float32 \(2, 1, 256, 128\)"):
        cluster.start("segmentation", 9, BORNAGE_MODELS=usual)


def test_work_that_keeps_failing_in_triton_is_given_up(own, cluster, client, batch):
    job = client.wait(client.submit(batch[0], models=own / "fragile").job_id)
    assert state_of(job) == "failed"
    assert " failed 5 times, the last time with: InferenceServerException" in job.cause
    messages = [DeadLetter.FromString(each.value).task for each in events(cluster, "dead-letters")]
    (step, *_) = (task.step for task in messages if task.job_id == job.job_id)
    assert step in (STEP_INGESTION, STEP_SEGMENTATION)  # ingestion tries the network, to choose the zoom
