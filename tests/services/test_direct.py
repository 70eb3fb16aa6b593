"""The six services, called one after another with no job."""

import json
from urllib.request import urlopen

import grpc
import pytest
import shapely
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from bornage_services import NAMES
from cluster.direct import calls_to
from cluster.inspection import differences, layers_of


@pytest.fixture
def calls(cluster):
    with calls_to(cluster) as opened:
        yield opened


def test_the_chain_of_calls_equals_the_command(calls, batch, bornage, store, tmp_path):
    tracings, before = {}, store.names("uploads/")
    for scan in batch:
        sheet, tiles = calls.ingest(scan)
        assert len(tiles) > 1
        findings = [call(sheet, tile) for tile in tiles for call in (calls.segment, calls.read, calls.detect)]
        graph = calls.vectorize(sheet, findings)
        assert shapely.coverage_is_valid(shapely.from_wkb([face.shape_wkb for face in graph.faces]))
        tracings[scan.stem] = graph.tracing
    names, content = calls.match(tracings)
    assert names == ["result.gpkg"]
    (tmp_path / "served.gpkg").write_bytes(content)
    bornage("vectorize", *batch, "-o", tmp_path / "local.gpkg")
    layers = layers_of(tmp_path / "served.gpkg")
    assert len(layers["faces"]) > 5
    assert differences(layers, layers_of(tmp_path / "local.gpkg")) == []
    assert set(store.names("uploads/")) <= set(before)


@pytest.mark.parametrize(
    "tile",
    [
        {},
        {"box": {"right": 64, "bottom": 64}, "rgb": b"short"},
        {"box": {"right": 50, "bottom": 64}, "rgb": bytes(50 * 64 * 3)},
        {"box": {"right": 2**30, "bottom": 2**30}},
    ],
)
def test_a_malformed_tile_is_refused(calls, tile):
    with pytest.raises(grpc.RpcError) as caught:
        calls.segment({"paper_rgb": [230] * 3}, tile)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "malformed tile" in caught.value.details()


def test_what_is_no_tracing_is_refused(calls):
    with pytest.raises(grpc.RpcError, match="mine is no tracing"):
        calls.match({"mine": b"?"})


@pytest.mark.parametrize("name", NAMES)
def test_health_reflection_metrics_and_logs(cluster, calls, name):
    full = f"bornage.v1.{name.capitalize()}Service"
    answer = health_pb2_grpc.HealthStub(calls.channels[name]).Check(
        health_pb2.HealthCheckRequest(service=full)
    )
    assert answer.status == health_pb2.HealthCheckResponse.SERVING
    described = ProtoReflectionDescriptorDatabase(calls.channels[name])
    assert full in described.get_services()
    assert described.FindFileContainingSymbol(full).service[0].method
    with urlopen(f"http://127.0.0.1:{cluster.ports(name)[1]}/metrics") as page:
        assert f'bornage_dead_letters_total{{stage="{name}"}}' in page.read().decode()
    assert {json.loads(line)["service"] for line in cluster.log(name).split("\n")[:-1]} == {name}
