"""Cuts a scan into tiles, for a job or for a caller."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from bornage.errors import BornageError
from bornage.inputs.survey import Survey
from bornage.matching import References
from bornage.matching.valid_areas import given_area
from bornage.pipeline.tracer import PreviewNetworks, ingest
from bornage.tiling import Grid
from bornage_services.errors import ServiceError
from bornage_services.jobs.inputs import Inputs
from bornage_services.jobs.intake import direct_inputs
from bornage_services.jobs.preflight import check_scans, earlier_sheets
from bornage_services.jobs.store import AttemptCache, JobStore
from bornage_services.messages import from_sheet, from_tile, to_sheet
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime
from bornage_services.v1.events_pb2 import STEP_INGESTION, STEP_PLANNING, Task
from bornage_services.v1.ingestion_pb2 import IngestSheetRequest, IngestSheetResponse
from bornage_services.v1.records_pb2 import Tiling
from bornage_services.v1.sheets_pb2 import Sheet, Tile


class Ingestion:
    """Decodes scans into tiles."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store, self._attempts = runtime, runtime.store, AttemptCache(runtime)
        self._jobs = JobStore(runtime.store, runtime.bus)
        self._references = lru_cache(runtime.settings.sheets_in_flight)(self._read_references)

    def handle(self, task: Task) -> None:
        """Store the tiles of a job's sheet, unless its tracing can be reused."""
        inputs, plan = self._attempts.inputs(task.job_id), self._attempts.plan(task)
        planned = plan.sheets[task.sheet]
        if self._jobs.reuse_tracing(task, planned.key, self._attempts.record(task.job_id).predecessor):
            return
        references = self._references(task.job_id, task.attempt)
        networks = PreviewNetworks(self._runtime.triton.model_source(plan.models))
        cut = _tiles_of(inputs, task.sheet, planned.name, planned.scale or None, references.survey, networks)
        with cut as (sheet, tiles):
            try:
                placed = to_sheet(sheet)  # one that has no georeference may yet be found on others
                if references.areas.names(placed.source) and placed.georeference.is_placed:
                    given_area(placed, references.areas)
            except BornageError as error:  # as in a local run, a wrong file of areas fails the whole job
                self._jobs.fail(keys.at(task, STEP_PLANNING), str(error))
                return
            tiling = Tiling(sheet=sheet, models=plan.models, ocr=inputs.order.options.ocr, key=planned.key)
            for tile in tiles:
                self._store.put(keys.pixels(keys.at(task, STEP_INGESTION, tile=tiling.tile_count)), tile)
                tiling.tile_count += 1
        self._store.create(keys.output(task), tiling)

    def IngestSheet(self, stream: Iterator[IngestSheetRequest], _: object) -> Iterator[IngestSheetResponse]:
        """Answer a direct call with the sheet and the tiles of its scan."""
        with direct_inputs(stream, self._runtime.fail_fast_store, self._runtime.settings) as inputs:
            if len(inputs.order.scans) != 1:
                raise ServiceError("this call takes one scan")
            with inputs.workspace() as workspace, earlier_sheets(workspace) as earlier:
                found = check_scans(workspace, workspace.settings(), earlier)
            networks = PreviewNetworks(self._runtime.triton.model_source(inputs.order.options.models))
            with _tiles_of(
                inputs, 0, found.scans[0].name, found.scans[0].scale, found.references.survey, networks
            ) as (
                sheet,
                tiles,
            ):
                yield IngestSheetResponse(sheet=sheet)
                yield from (IngestSheetResponse(tile=tile) for tile in tiles)

    def _read_references(self, job_id: str, _attempt: int) -> References:
        """The survey and the areas, under the names that their owner knows."""
        with self._attempts.inputs(job_id).workspace() as workspace:
            read = References.read(workspace.settings("survey", "areas"))
        survey = read.survey and replace(read.survey, name=workspace.with_given_names(read.survey.name))
        return References(
            survey=survey,
            areas=replace(read.areas, path=Path(workspace.with_given_names(str(read.areas.path)))),
        )


@contextmanager
def _tiles_of(
    inputs: Inputs, index: int, name: str, scale: int | None, survey: Survey | None, networks: PreviewNetworks
) -> Iterator[tuple[Sheet, Iterator[Tile]]]:
    scan_name, grid = inputs.order.scans[index], Grid()
    with inputs.workspace() as workspace:
        path, settings = workspace.fetch_scan(scan_name), workspace.settings("gcps")
        with ingest(path, name, scale, settings, survey, grid, networks) as scan:
            sheet = from_sheet(
                replace(scan.sheet, source=inputs.path(scan_name)), scan.survey_px, scan.layout
            )
            yield sheet, (from_tile(scan.reader.tile(box, grid.halo_px)) for box in scan.boxes)
