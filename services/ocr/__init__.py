"""The OCR service."""

from collections.abc import Mapping
from functools import cache

from bornage.ocr import Engine, load_engine
from bornage.pipeline.zoom_trial import read_labels
from bornage_services.messages import from_labels, to_sheet, to_tile
from bornage_services.runtime.context import Runtime, Service, tile_handler
from bornage_services.v1.events_pb2 import STEP_OCR
from bornage_services.v1.ocr_pb2 import ReadLabelsRequest, ReadLabelsResponse
from bornage_services.v1.ocr_pb2_grpc import add_OcrServiceServicer_to_server as add
from bornage_services.v1.sheets_pb2 import Sheet, Tile, TileLabels

OWN_ENGINE = "bornage"


class Ocr:
    """Reads the labels of tiles."""

    def __init__(self, runtime: Runtime) -> None:
        self._triton, self._foreign = runtime.triton, cache(load_engine)

    def load(self, engine: str, models: Mapping[str, str]) -> Engine:
        """Return an OCR engine. Another engine than ours runs its networks itself."""
        return (
            load_engine(engine, self._triton.model_source(models))
            if engine == OWN_ENGINE
            else self._foreign(engine)
        )

    def read(self, sheet: Sheet, tile: Tile, engine: str, models: Mapping[str, str]) -> TileLabels:
        """Return the labels of a tile."""
        reader = self.load(engine or OWN_ENGINE, models)
        return from_labels(read_labels(reader, to_tile(tile), to_sheet(sheet)), reader.version)

    def ReadLabels(self, request: ReadLabelsRequest, _: object) -> ReadLabelsResponse:
        """Answer a direct call with the labels of its tile."""
        return ReadLabelsResponse(
            labels=self.read(request.sheet, request.tile, request.engine, request.models)
        )


def service(runtime: Runtime) -> Service:
    """Return the OCR service, once Triton serves its usual models."""
    stage = Ocr(runtime)
    handler = tile_handler(
        runtime,
        lambda tiling, tile: stage.read(tiling.sheet, tile, tiling.ocr, tiling.models),
        lambda: stage.load(OWN_ENGINE, {}),
    )
    return Service({"OcrService": (add, stage)}, {STEP_OCR: handler}, {STEP_OCR})
