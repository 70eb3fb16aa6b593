"""Joins the traced sheets of an order, and writes the files of its result."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from bornage.arguments import no_progress
from bornage.errors import CheckpointError
from bornage.ingestion import Sheet
from bornage.matching import References
from bornage.output.destination import Destination
from bornage.pipeline.delivery import deliver
from bornage.pipeline.run import Fetch, join
from bornage.settings import Settings
from bornage.storage import Archive, decode
from bornage.vectorization import SheetGraph
from bornage_services.errors import ServiceError
from bornage_services.jobs.inputs import Desk
from bornage_services.orders import REPORT
from bornage_services.v1.files_pb2 import FailedSheet, Result


def read_tracing(data: bytes, name: str | Path) -> tuple[Sheet, SheetGraph, str]:
    try:
        match decode(data):
            case Sheet() as sheet, SheetGraph() as graph, str() as versions:
                return sheet, graph, versions
        raise CheckpointError("it holds something else")
    except CheckpointError as error:
        raise ServiceError(f"{name} is no tracing: {error}") from error


def write_result(
    desk: Desk,
    settings: Settings,
    references: References,
    archive: Archive,
    traced: Mapping[str, Sheet],
    fetch: Fetch,
    versions: str,
    failed: Mapping[str, str],
) -> Result:
    """Its files lie in the desk's folder. `failed` gives the cause for each scan that was not traced."""
    inputs = desk.inputs
    scans = {str(inputs.path(name)): name for name in inputs.order.scans}
    job = join(traced, {}, fetch, settings, references, versions, archive)
    left_out = {**failed, **{scans.get(path, path): cause for path, cause in job.failures.items()}}
    if inputs.order.report:
        with_scans = (replace(sheet, source=desk.fetch(scans[str(sheet.source)])) for sheet in job.sheets)
        job = replace(job, sheets=tuple(with_scans), failures=left_out)
    to = Destination(
        desk.output, desk.folder / REPORT if inputs.order.report else None, update=bool(inputs.order.update)
    )
    summary = deliver(job, to, archive, no_progress)
    return Result(
        files=desk.results(),
        summary=summary.lines,
        warnings=map(desk.plain, summary.warnings),
        failed_sheets=failed_sheets(left_out),
    )


def failed_sheets(causes: Mapping[str, str]) -> list[FailedSheet]:
    return [FailedSheet(scan=scan, cause=cause) for scan, cause in causes.items()]
