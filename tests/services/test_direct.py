"""The six services, called one after another with no job."""

import json
from urllib.request import urlopen

import grpc
import pytest
import shapely
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from bornage_services import NAMES
from bornage_services.v1.detection_pb2 import DetectSymbolsRequest
from bornage_services.v1.detection_pb2_grpc import DetectionServiceStub
from bornage_services.v1.ingestion_pb2 import IngestSheetRequest
from bornage_services.v1.ingestion_pb2_grpc import IngestionServiceStub
from bornage_services.v1.matching_pb2 import MatchSheetsRequest
from bornage_services.v1.matching_pb2_grpc import MatchingServiceStub
from bornage_services.v1.ocr_pb2 import ReadLabelsRequest
from bornage_services.v1.ocr_pb2_grpc import OcrServiceStub
from bornage_services.v1.segmentation_pb2 import SegmentTileRequest
from bornage_services.v1.segmentation_pb2_grpc import SegmentationServiceStub
from bornage_services.v1.vectorization_pb2 import VectorizeSheetRequest
from bornage_services.v1.vectorization_pb2_grpc import VectorizationServiceStub
from cluster.observer import differences, layers_of


@pytest.fixture
def channels(cluster):
    options = [("grpc.max_receive_message_length", -1)]
    opened = {name: grpc.insecure_channel(cluster.address(name), options) for name in NAMES}
    yield opened
    for channel in opened.values():
        channel.close()


def upload(kind, files):
    uploads = [{"name": name, "size_bytes": len(content)} for name, content in files.items()]
    yield kind(delivery={"order": {"scans": list(files)}, "uploads": uploads})
    yield kind(data=b"".join(files.values()))


def findings(channels, sheet, tiles):
    yield VectorizeSheetRequest(sheet=sheet)
    for tile in tiles:
        given = {"sheet": sheet, "tile": tile}
        maps = SegmentationServiceStub(channels["segmentation"]).SegmentTile(SegmentTileRequest(**given)).maps
        labels = OcrServiceStub(channels["ocr"]).ReadLabels(ReadLabelsRequest(**given)).labels
        symbols = (
            DetectionServiceStub(channels["detection"]).DetectSymbols(DetectSymbolsRequest(**given)).symbols
        )
        yield from (VectorizeSheetRequest(maps=maps), VectorizeSheetRequest(labels=labels))
        yield VectorizeSheetRequest(symbols=symbols)


def test_the_chain_of_calls_equals_the_command(channels, batch, bornage, store, tmp_path):
    tracings, before = {}, store.names("uploads/")
    for scan in batch:
        stream = upload(IngestSheetRequest, {scan.name: scan.read_bytes()})
        first, *tiles = IngestionServiceStub(channels["ingestion"]).IngestSheet(stream)
        assert len(tiles) > 1
        stream = findings(channels, first.sheet, [each.tile for each in tiles])
        graph = VectorizationServiceStub(channels["vectorization"]).VectorizeSheet(stream)
        assert shapely.coverage_is_valid(shapely.from_wkb([face.shape_wkb for face in graph.faces]))
        tracings[scan.stem] = graph.tracing
    head, *chunks = MatchingServiceStub(channels["matching"]).MatchSheets(
        upload(MatchSheetsRequest, tracings)
    )
    assert [file.name for file in head.result.files] == ["result.gpkg"]
    (tmp_path / "served.gpkg").write_bytes(b"".join(each.data for each in chunks))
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
def test_a_malformed_tile_is_refused(channels, tile):
    with pytest.raises(grpc.RpcError) as caught:
        request = SegmentTileRequest(sheet={"paper_rgb": [230] * 3}, tile=tile)
        SegmentationServiceStub(channels["segmentation"]).SegmentTile(request)
    assert caught.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert "malformed tile" in caught.value.details()


def test_what_is_no_tracing_is_refused(channels):
    with pytest.raises(grpc.RpcError, match="mine is no tracing"):
        list(
            MatchingServiceStub(channels["matching"]).MatchSheets(upload(MatchSheetsRequest, {"mine": b"?"}))
        )


@pytest.mark.parametrize("name", NAMES)
def test_health_reflection_metrics_and_logs(cluster, channels, name):
    full = f"bornage.v1.{name.capitalize()}Service"
    answer = health_pb2_grpc.HealthStub(channels[name]).Check(health_pb2.HealthCheckRequest(service=full))
    assert answer.status == health_pb2.HealthCheckResponse.SERVING
    described = ProtoReflectionDescriptorDatabase(channels[name])
    assert full in described.get_services()
    assert described.FindFileContainingSymbol(full).service[0].method
    with urlopen(f"http://127.0.0.1:{cluster.ports(name)[1]}/metrics") as page:
        assert f'bornage_dead_letters_total{{stage="{name}"}}' in page.read().decode()
    assert {json.loads(line)["service"] for line in cluster.log(name).split("\n")[:-1]} == {name}
