"""The six services, called one after another with no job, as a client that has only the stubs would."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Event
from typing import Any

import grpc

from bornage_services.streams import CHUNK_BYTES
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
from bornage_services.v1.sheets_pb2 import Sheet, Tile
from bornage_services.v1.vectorization_pb2 import VectorizeSheetRequest, VectorizeSheetResponse
from bornage_services.v1.vectorization_pb2_grpc import VectorizationServiceStub
from cluster.local import SERVICES, Cluster


@dataclass(frozen=True)
class Calls:
    """Calls each stage through its gRPC stub."""

    channels: Mapping[str, grpc.Channel]

    def ingest(self, scan: Path) -> tuple[Sheet, list[Tile]]:
        """Return the sheet and the tiles of a scan."""
        stream = _upload(IngestSheetRequest, {scan.name: scan.read_bytes()})
        first, *others = IngestionServiceStub(self.channels["ingestion"]).IngestSheet(stream)
        return first.sheet, [each.tile for each in others]

    def segment(self, sheet: Sheet, tile: Tile) -> VectorizeSheetRequest:
        """Return a tile's maps, as a part of a request to vectorize."""
        stub = SegmentationServiceStub(self.channels["segmentation"])
        return VectorizeSheetRequest(maps=stub.SegmentTile(SegmentTileRequest(sheet=sheet, tile=tile)).maps)

    def read(self, sheet: Sheet, tile: Tile) -> VectorizeSheetRequest:
        """Return a tile's labels, as a part of a request to vectorize."""
        stub = OcrServiceStub(self.channels["ocr"])
        return VectorizeSheetRequest(labels=stub.ReadLabels(ReadLabelsRequest(sheet=sheet, tile=tile)).labels)

    def detect(self, sheet: Sheet, tile: Tile) -> VectorizeSheetRequest:
        """Return a tile's symbols, as a part of a request to vectorize."""
        stub = DetectionServiceStub(self.channels["detection"])
        answer = stub.DetectSymbols(DetectSymbolsRequest(sheet=sheet, tile=tile))
        return VectorizeSheetRequest(symbols=answer.symbols)

    def vectorize(self, sheet: Sheet, findings: Sequence[VectorizeSheetRequest]) -> VectorizeSheetResponse:
        """Return the graph and the tracing of a sheet."""
        stream = iter([VectorizeSheetRequest(sheet=sheet), *findings])
        graph: VectorizeSheetResponse = VectorizationServiceStub(
            self.channels["vectorization"]
        ).VectorizeSheet(stream)
        return graph

    def match(self, tracings: Mapping[str, bytes]) -> tuple[list[str], bytes]:
        """Join tracings, and return the names of the result's files and their bytes."""
        stream = _upload(MatchSheetsRequest, tracings)
        head, *chunks = MatchingServiceStub(self.channels["matching"]).MatchSheets(stream)
        return [file.name for file in head.result.files], b"".join(each.data for each in chunks)


@contextmanager
def calls_to(cluster: Cluster) -> Iterator[Calls]:
    """Open a channel to each service of a cluster for the block."""
    options = [("grpc.max_receive_message_length", -1)]
    with ExitStack() as stack:
        yield Calls(
            {
                name: stack.enter_context(grpc.insecure_channel(cluster.address(name), options))
                for name in SERVICES
            }
        )


@contextmanager
def stalled_upload(kind: Any = IngestSheetRequest, *, silent: bool = False) -> Iterator[Iterator[Any]]:
    """Give a stream that pauses in the midst of a file until the block ends. A `silent` one sends nothing."""
    ended = Event()

    class Stream:
        messages = iter([] if silent else list(_upload(kind, {"stalled.tif": bytes(2 * CHUNK_BYTES)}))[:-1])

        def __iter__(self) -> "Stream":
            return self

        def __next__(self) -> Any:
            if (message := next(self.messages, None)) is None:
                ended.wait()
                raise StopIteration
            return message

    try:
        yield Stream()
    finally:
        ended.set()


def _upload(kind: Any, files: Mapping[str, bytes]) -> Iterator[Any]:
    uploads = [{"name": name, "size_bytes": len(content)} for name, content in files.items()]
    yield kind(delivery={"order": {"scans": list(files)}, "uploads": uploads})
    for content in files.values():
        for start in range(0, len(content), CHUNK_BYTES):
            yield kind(data=content[start : start + CHUNK_BYTES])
