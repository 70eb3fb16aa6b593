import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
import tritonclient.grpc as triton
from tritonclient.utils import np_to_triton_dtype

from cluster import Cluster, ClusterError

# `whole` sums over the batch, and so shows which requests the network saw together.
NETWORK = """
<ir_version: 8, opset_import: ["": 17]>
network (int64[n, 2] counts, float[n, 2] weights) => (float[n, 2] product, float[n, 2] whole) {
    numbers = Cast<to = 1>(counts)
    product = Mul(numbers, weights)
    sum = ReduceSum(weights)
    shape = Shape(weights)
    whole = Expand(sum, shape)
}
"""


def add_model(repository, name, dims, more):
    (repository / name / "1").mkdir(parents=True)
    onnx.save(onnx.parser.parse_model(NETWORK), repository / name / "1" / "model.onnx")
    ends = [("input", "counts", "INT64"), ("input", "weights", "FP32")]
    ends += [("output", "product", "FP32"), ("output", "whole", "FP32")]
    lines = [f'{side} {{ name: "{end}" data_type: TYPE_{kind} dims: {dims} }}' for side, end, kind in ends]
    lines += [f'name: "{name}" backend: "onnxruntime" instance_group {{ count: 1 kind: KIND_CPU }}', more]
    (repository / name / "config.pbtxt").write_text("\n".join(lines))


def infer(cluster, model, rows, outputs=("product", "whole")):
    inputs = [
        triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
        for name, array in {"counts": np.full((rows, 2), rows), "weights": np.ones((rows, 2), "f4")}.items()
    ]
    with triton.InferenceServerClient(cluster.address("triton")) as client:
        result = client.infer(model, inputs, outputs=list(map(triton.InferRequestedOutput, outputs)))
    return [result.as_numpy(name).tolist() for name in outputs]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    repository = tmp_path_factory.mktemp("models")
    batching = "max_batch_size: 6 dynamic_batching { max_queue_delay_microseconds: 60000000 }"
    add_model(repository, "batched", [2], batching)
    add_model(repository, "single", [-1, 2], "max_batch_size: 0")
    with Cluster(tmp_path_factory.mktemp("cluster"), repository=repository) as cluster:
        cluster.up("triton")
        yield cluster


def test_a_dynamic_batch_is_one_run_and_each_request_gets_its_rows(cluster):
    with ThreadPoolExecutor(3) as pool:
        one = pool.submit(infer, cluster, "batched", 1)
        two = pool.submit(infer, cluster, "batched", 2, ["product"])
        three = pool.submit(infer, cluster, "batched", 3)
    assert one.result() == [[[1, 1]], [[12, 12]]]
    assert two.result() == [[[2, 2]] * 2]
    assert three.result() == [[[3, 3]] * 3, [[12, 12]] * 3]


def test_a_model_without_batches_takes_its_input_as_it_is(cluster):
    assert infer(cluster, "single", 7) == [[[7, 7]] * 7, [[14, 14]] * 7]


def test_a_killed_triton_leaves_no_shared_memory_and_returns_on_its_port(cluster):
    maps = Path(f"/proc/{cluster.pid('triton')}/maps").read_text()
    regions = [Path(word) for word in maps.split() if word.startswith("/dev/shm/")]
    address = cluster.address("triton")
    cluster.stop("triton", signal=signal.SIGKILL)
    assert regions
    assert not any(region.exists() for region in regions)
    cluster.start("triton")
    assert cluster.address("triton") == address
    assert infer(cluster, "single", 1) == [[[1, 1]], [[2, 2]]]


def test_a_configuration_that_does_not_fit_its_network_is_refused(tmp_path):
    add_model(tmp_path / "models", "loose", [-1], "max_batch_size: 4")
    cluster = Cluster(tmp_path, repository=tmp_path / "models")
    with cluster, pytest.raises(ClusterError, match=r"counts has the shape \[-1, 2\]"):
        cluster.start("triton")
