"""The detection service: symbols by tile, and a user's own patches and objects by sheet."""

from collections.abc import Mapping

from bornage.detection import Detector, load_detector
from bornage.models.engine import OnnxNetwork
from bornage_services.jobs.store import AttemptCache, JobStore
from bornage_services.messages import from_symbols, to_sheet, to_survey, to_tile
from bornage_services.runtime.context import Runtime, Service, tile_handler
from bornage_services.searches import search_of
from bornage_services.v1.detection_pb2 import DetectSymbolsRequest, DetectSymbolsResponse
from bornage_services.v1.detection_pb2_grpc import add_DetectionServiceServicer_to_server as add
from bornage_services.v1.events_pb2 import STEP_DETECTION, STEP_SEARCH, Task
from bornage_services.v1.sheets_pb2 import Sheet, Tile, TileSymbols


class Detection:
    """Finds symbols on tiles, and patches or objects on sheets."""

    def __init__(self, runtime: Runtime) -> None:
        self._triton = runtime.triton
        self._attempts, self._jobs = AttemptCache(runtime), JobStore(runtime.store, runtime.bus)

    def load(self, models: Mapping[str, str]) -> Detector:
        """Return the detector of some model versions.

        Planning has refused a job that lacks the survey which its detector needs.
        """
        return load_detector(self._triton.model_source(models), surveyed=True)

    def detect(self, sheet: Sheet, tile: Tile, models: Mapping[str, str]) -> TileSymbols:
        """Return the symbols of a tile."""
        detector = self.load(models)
        found = detector.detect(to_tile(tile), to_sheet(sheet), to_survey(sheet))
        return from_symbols(found, detector.version, searched=detector.searches)

    def search(self, task: Task) -> None:
        """Search one sheet of a job for patches or objects, and store the findings."""
        inputs, plan = self._attempts.inputs(task.job_id), self._attempts.plan(task)
        search, key = search_of(inputs.order), plan.sheets[task.sheet].key
        if self._jobs.reuse_tracing(task, key, self._attempts.record(task.job_id).predecessor):
            return
        network = OnnxNetwork(search.task, search.outputs, self._triton.model_source(plan.models))
        with inputs.workspace() as workspace:
            self._jobs.save_tracing(
                task, key, search.process(workspace, inputs.order.scans[task.sheet], network)
            )

    def DetectSymbols(self, request: DetectSymbolsRequest, _: object) -> DetectSymbolsResponse:
        """Answer a direct call with the symbols of its tile."""
        return DetectSymbolsResponse(symbols=self.detect(request.sheet, request.tile, request.models))


def service(runtime: Runtime) -> Service:
    """Return the detection service, once Triton serves its usual model."""
    stage = Detection(runtime)
    handler = tile_handler(
        runtime, lambda tiling, tile: stage.detect(tiling.sheet, tile, tiling.models), lambda: stage.load({})
    )
    handlers = {STEP_DETECTION: handler, STEP_SEARCH: stage.search}
    return Service({"DetectionService": (add, stage)}, handlers, handlers)
