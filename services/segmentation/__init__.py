"""The segmentation service."""

from collections.abc import Mapping

from bornage.models.engine import OnnxNetwork
from bornage.segmentation import OUTPUTS, TASK, segment
from bornage_services.messages import from_maps, to_sheet, to_tile
from bornage_services.runtime.context import Runtime, Service, tile_handler
from bornage_services.v1.events_pb2 import STEP_SEGMENTATION
from bornage_services.v1.segmentation_pb2 import SegmentTileRequest, SegmentTileResponse
from bornage_services.v1.segmentation_pb2_grpc import add_SegmentationServiceServicer_to_server as add
from bornage_services.v1.sheets_pb2 import Sheet, Tile, TileMaps


class Segmentation:
    """Segments tiles."""

    def __init__(self, runtime: Runtime) -> None:
        self._triton = runtime.triton

    def load(self, models: Mapping[str, str]) -> OnnxNetwork:
        """Return the line network of some model versions."""
        return OnnxNetwork(TASK, OUTPUTS, self._triton.model_source(models))

    def segment(self, sheet: Sheet, tile: Tile, models: Mapping[str, str]) -> TileMaps:
        """Return the maps of a tile."""
        network = self.load(models)
        return from_maps(segment(to_tile(tile), to_sheet(sheet).paper_rgb, network), network.card.version)

    def SegmentTile(self, request: SegmentTileRequest, _: object) -> SegmentTileResponse:
        """Answer a direct call with the maps of its tile."""
        return SegmentTileResponse(maps=self.segment(request.sheet, request.tile, request.models))


def service(runtime: Runtime) -> Service:
    """Return the segmentation service, once Triton serves its usual model."""
    stage = Segmentation(runtime)
    handler = tile_handler(
        runtime, lambda tiling, tile: stage.segment(tiling.sheet, tile, tiling.models), lambda: stage.load({})
    )
    return Service({"SegmentationService": (add, stage)}, {STEP_SEGMENTATION: handler}, {STEP_SEGMENTATION})
