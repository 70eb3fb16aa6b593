"""The matching service."""

import secrets
from collections.abc import Iterator
from dataclasses import replace

from bornage.ingestion import Sheet
from bornage.inputs.vectors import confine
from bornage.pipeline.job import Job, TracedScan, place_sheets
from bornage.pipeline.sheet_replacement import identify_sheets
from bornage.vectorization import SheetGraph
from bornage_services.errors import ServiceError
from bornage_services.jobs.inputs import Workspace
from bornage_services.jobs.intake import direct_inputs
from bornage_services.jobs.preflight import check, earlier_sheets
from bornage_services.matching.results import read_tracing, run_operation, write_result
from bornage_services.matching.tasks import MatchingTasks
from bornage_services.runtime import keys
from bornage_services.runtime.context import Runtime, Service
from bornage_services.streams import chunks_of
from bornage_services.v1.events_pb2 import STEP_GEOREFERENCING, STEP_JOINING, STEP_MATCHING
from bornage_services.v1.files_pb2 import Result
from bornage_services.v1.matching_pb2 import MatchSheetsRequest, MatchSheetsResponse
from bornage_services.v1.matching_pb2_grpc import add_MatchingServiceServicer_to_server as add


def service(runtime: Runtime) -> Service:
    """Return the service's calls and tasks."""
    confine()
    tasks = MatchingTasks(runtime)
    handlers = {STEP_GEOREFERENCING: tasks.place, STEP_JOINING: tasks.join, STEP_MATCHING: tasks.finish}
    return Service({"MatchingService": (add, MatchingServicer(runtime))}, handlers)


class MatchingServicer:
    """Answers the direct call that joins tracings, or rebuilds or exports a result."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def MatchSheets(self, stream: Iterator[MatchSheetsRequest], _: object) -> Iterator[MatchSheetsResponse]:
        """Join the tracings that a client sends, and stream the result's files back."""
        with (
            direct_inputs(stream, self._runtime.fail_fast_store, self._runtime.settings) as inputs,
            inputs.workspace() as workspace,
        ):
            result = run_operation(workspace) if inputs.order.HasField("operation") else _match(workspace)
            yield MatchSheetsResponse(result=result)
            for chunk in chunks_of(workspace.folder / file.name for file in result.files):
                yield MatchSheetsResponse(data=chunk)


def _match(workspace: Workspace) -> Result:
    inputs = workspace.inputs
    if inputs.order.report or inputs.order.HasField("search"):
        raise ServiceError("a report or a search needs the scans: submit a job")
    files = {keys.digest(secrets.token_hex(), name): workspace.fetch(name) for name in inputs.order.scans}

    def read(key: str) -> tuple[Sheet, SheetGraph, str]:
        return read_tracing(files[key].read_bytes(), files[key])

    sheets, versions = zip(*(read(key)[::2] for key in files), strict=True)
    by_path, settings = {sheet.source: sheet for sheet in sheets}, workspace.settings()
    if len(by_path) < len(sheets):
        raise ServiceError("two tracings are of scans with one name: give them their folders")
    with earlier_sheets(workspace) as earlier:
        found = check(workspace, [*by_path], settings, earlier, lambda path, _: by_path[path])
        scans = [
            TracedScan(replace(scan.described(sheet), scale=scan.entry.scale or sheet.scale), key)
            for key, sheet, scan in zip(files, sheets, found.scans, strict=True)
        ]
        models = max(versions, key=len)
        job = Job(settings, found.references, earlier, scans, lambda key: read(key)[1], models)
        result = write_result(workspace, place_sheets(identify_sheets(job)), {})
    result.warnings[:0] = found.warnings
    return result
