"""The vectorization service."""

import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from bornage.ingestion import Sheet
from bornage.legend import Cover
from bornage.pipeline.tracer import graph_of, versions
from bornage.segmentation import SheetMaps
from bornage.storage import encode
from bornage.vectorization import SheetGraph
from bornage_services.errors import ServiceError
from bornage_services.jobs.inputs import check_pixels
from bornage_services.jobs.store import JobStore
from bornage_services.messages import to_labels, to_layout, to_maps, to_sheet, to_symbols
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime, Service
from bornage_services.streams import first_of
from bornage_services.v1.events_pb2 import (
    STEP_DETECTION,
    STEP_INGESTION,
    STEP_OCR,
    STEP_SEGMENTATION,
    STEP_VECTORIZATION,
    Step,
    Task,
)
from bornage_services.v1.records_pb2 import Tiling
from bornage_services.v1.sheets_pb2 import Sheet as SheetMessage
from bornage_services.v1.sheets_pb2 import TileLabels, TileMaps, TileSymbols
from bornage_services.v1.vectorization_pb2 import Edge, Face, VectorizeSheetRequest, VectorizeSheetResponse
from bornage_services.v1.vectorization_pb2_grpc import add_VectorizationServiceServicer_to_server as add

Finding = TileMaps | TileLabels | TileSymbols
_FINDINGS: dict[Step.ValueType, type[Finding]] = {
    STEP_SEGMENTATION: TileMaps,
    STEP_OCR: TileLabels,
    STEP_DETECTION: TileSymbols,
}


def traced(message: SheetMessage, findings: Iterable[Finding]) -> tuple[Sheet, SheetGraph, str]:
    """Return the sheet, its graph in working pixels, and the versions of the models."""
    sheet, layout = to_sheet(message), to_layout(message)
    labels, symbols, searched, used = [], [], True, dict.fromkeys(_FINDINGS.values(), "unused")
    with tempfile.TemporaryDirectory() as scratch:
        maps = SheetMaps(Path(scratch), layout)
        for finding in findings:
            used[type(finding)] = finding.model_version
            if isinstance(finding, TileMaps):
                maps.add(to_maps(finding))
            elif isinstance(finding, TileLabels):
                labels.append(to_labels(finding))
            else:
                symbols.append(to_symbols(finding))
                searched = not finding.surveyed
        lines, ocr, detector = used.values()
        models = versions(lines, ocr, detector, layout.version if layout else "unused")
        return sheet, graph_of(sheet, maps, labels, symbols, searched=searched), models


def _encoded(sheet: Sheet, graph: SheetGraph, models: str) -> bytes:
    return encode({"sheet": sheet, "graph_px": graph, "models": models})


class Vectorization:
    """Makes the graph of a sheet, for a job or for a direct call."""

    def __init__(self, runtime: Runtime) -> None:
        self._settings, self._store, self._jobs = (
            runtime.settings,
            runtime.store,
            JobStore(runtime.store, runtime.bus),
        )

    def handle(self, task: Task) -> None:
        """Put the tracing of a job's sheet in the bucket."""
        tiling = self._store.read(keys.output(keys.at(task, STEP_INGESTION)), Tiling)
        findings: Iterator[Finding] = (
            self._store.read(keys.output(keys.at(task, step, tile=tile)), kind)
            for step, kind in _FINDINGS.items()
            for tile in range(tiling.tile_count)
        )
        self._jobs.save_tracing(task, tiling.key, _encoded(*traced(tiling.sheet, findings)))

    def VectorizeSheet(self, stream: Iterator[VectorizeSheetRequest], _: object) -> VectorizeSheetResponse:
        """Return the faces and edges of a sheet on the map, and its tracing."""
        sheet = to_sheet(message := first_of(stream, "sheet").sheet)
        check_pixels(sheet.name, sheet.width_px, sheet.height_px, self._settings)
        tracing = traced(message, self._findings(stream))
        graph = tracing[1].placed(sheet.to_map)
        faces = zip(graph.faces, graph.covers, graph.face_scores, strict=True)
        edges = zip(graph.edges, graph.sides.tolist(), graph.edge_scores, strict=True)
        return VectorizeSheetResponse(
            faces=[
                Face(shape_wkb=shape.wkb, cover=Cover(cover).name.lower(), score=score)
                for shape, cover, score in faces
            ],
            edges=[Edge(shape_wkb=shape.wkb, sides=sides, score=score) for shape, sides, score in edges],
            tracing=_encoded(*tracing),
        )

    def _findings(self, stream: Iterator[VectorizeSheetRequest]) -> Iterator[Finding]:
        left = self._settings.max_file_mb * 1e6
        for request in stream:
            if (part := request.WhichOneof("part")) in (None, "sheet"):
                raise ServiceError("after the sheet come only maps, labels and symbols")
            if (left := left - request.ByteSize()) < 0:
                raise ServiceError(f"the limit for one sheet is {self._settings.max_file_mb:,g} MB")
            yield getattr(request, str(part))


def service(runtime: Runtime) -> Service:
    """Return the service's calls and tasks."""
    stage = Vectorization(runtime)
    return Service({"VectorizationService": (add, stage)}, {STEP_VECTORIZATION: stage.handle})
