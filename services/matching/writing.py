"""Joins the traced sheets of an order, and writes the files of its result."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bornage.arguments import no_progress
from bornage.errors import CheckpointError
from bornage.ingestion import Sheet
from bornage.pipeline.delivery import Destination, deliver
from bornage.pipeline.job import Job
from bornage.storage import decode
from bornage.storage.sheets import graph_in_pixels
from bornage.vectorization import SheetGraph
from bornage_services.errors import ServiceError
from bornage_services.jobs.inputs import Desk
from bornage_services.orders import REPORT
from bornage_services.v1.files_pb2 import FailedSheet, Result


def read_tracing(data: bytes, name: str | Path) -> tuple[Sheet, SheetGraph, str]:
    """Return the sheet, its graph in working pixels and the models' versions, of any release's tracing."""
    try:
        match decode(data):
            case {"sheet": Sheet() as sheet, "graph_px": SheetGraph() as graph, "models": str() as versions}:
                return sheet, graph, versions
            case Sheet() as sheet, SheetGraph() as graph, str() as versions:
                return sheet, graph_in_pixels(sheet, graph), versions
        raise CheckpointError("it holds something else")
    except CheckpointError as error:
        raise ServiceError(f"{name} is no tracing: {error}") from error


def write_result(desk: Desk, job: Job, failed: Mapping[str, str]) -> Result:
    """Write a placed job's files into the desk's folder. `failed` has the cause for each untraced scan."""
    inputs = desk.inputs
    scans = {str(inputs.path(name)): name for name in inputs.order.scans}
    left_out = {**failed, **{scans.get(path, path): cause for path, cause in job.failures.items()}}
    to = Destination(
        desk.output, desk.folder / REPORT if inputs.order.report else None, update=bool(inputs.order.update)
    )
    job = replace(job, errors={scan: ServiceError(cause) for scan, cause in left_out.items()})
    summary = deliver(job, to, no_progress, fetch_scan=lambda path: desk.fetch(scans[str(path)]))
    return Result(
        base_name=desk.base.base_name,
        base_sha256=desk.base.base_sha256,
        files=desk.results(),
        summary=summary.lines,
        warnings=map(desk.plain, summary.warnings),
        failed_sheets=failed_sheets(left_out),
    )


def failed_sheets(causes: Mapping[str, str]) -> list[FailedSheet]:
    """Return the causes by scan as messages."""
    return [FailedSheet(scan=scan, cause=cause) for scan, cause in causes.items()]
