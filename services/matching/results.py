"""Writes the files of an order's result: of traced sheets, of a rebuild or of an export."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath, PureWindowsPath

from bornage.arguments import no_progress
from bornage.editing.export import export_file
from bornage.editing.rebuild import rebuild_file
from bornage.editing.result import Result as ResultFile
from bornage.errors import CheckpointError
from bornage.ingestion import Sheet
from bornage.pipeline.delivery import Destination, deliver
from bornage.pipeline.job import Job
from bornage.storage import decode
from bornage.storage.sheets import graph_in_pixels
from bornage.vectorization import SheetGraph
from bornage_services.errors import ServiceError
from bornage_services.jobs.inputs import Workspace
from bornage_services.orders import EXPORT_FOLDERS, REPORT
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


def write_result(workspace: Workspace, job: Job, failed: Mapping[str, str]) -> Result:
    """Write a placed job's files into the workspace. `failed` has the cause for each untraced scan."""
    inputs = workspace.inputs
    scans = {str(inputs.path(name)): name for name in inputs.order.scans}
    left_out = {**failed, **{scans.get(path, path): cause for path, cause in job.failures.items()}}
    to = Destination(
        workspace.output,
        workspace.folder / REPORT if inputs.order.report else None,
        update=bool(inputs.order.update),
    )
    job = replace(job, errors={scan: ServiceError(cause) for scan, cause in left_out.items()})
    summary = deliver(job, to, no_progress, fetch_scan=lambda path: workspace.fetch(scans[str(path)]))
    return Result(
        base_name=workspace.base.base_name,
        base_sha256=workspace.base.base_sha256,
        files=workspace.results(),
        summary=summary.lines,
        warnings=map(workspace.with_given_names, summary.warnings),
        failed_sheets=failed_sheets(left_out),
    )


def failed_sheets(causes: Mapping[str, str]) -> list[FailedSheet]:
    """Return the causes by scan as messages."""
    return [FailedSheet(scan=scan, cause=cause) for scan, cause in causes.items()]


def run_operation(workspace: Workspace) -> Result:
    """Do an order's rebuild or export, and write its files into the workspace."""
    return _rebuild(workspace) if workspace.inputs.order.HasField("rebuild") else _export(workspace)


def _rebuild(workspace: Workspace) -> Result:
    order = workspace.inputs.order.rebuild
    done = rebuild_file(
        workspace.fetch_base(order.edited),
        workspace.output,
        workspace.settings(),
        original=workspace.fetch(order.original) if order.original else None,
        removed=order.remove_sheet,
        readjust=order.readjust,
    )
    result = Result(
        files=workspace.results(), summary=done.lines, warnings=map(workspace.with_given_names, done.notices)
    )
    result.MergeFrom(workspace.base)
    return result


def _export(workspace: Workspace) -> Result:
    order, originals = workspace.inputs.order, workspace.folder / "originals"
    file = workspace.fetch(order.export.result)
    if order.report or order.export.scans or order.export.points:
        _check_paths(file, order.export.result)
    for index, name in enumerate(order.scans):  # scans of one name are told apart by their folders
        (folder := originals / str(index) / workspace.inputs.path(name).parent.name).mkdir(parents=True)
        workspace.fetch_scan(name, folder)
    folders = {name: workspace.folder / name for name in EXPORT_FOLDERS if getattr(order.export, name)}
    done = export_file(
        file,
        workspace.output,
        report=workspace.folder / REPORT if order.report else None,
        scans=folders.get("scans"),
        points=folders.get("points"),
        scan_folder=originals,
        overwrite=False,
    )
    return Result(
        files=workspace.results(),
        warnings=map(workspace.with_given_names, done.notices),
        base_name=order.export.result,
        scans=order.scans,
    )


def _check_paths(file: Path, name: str) -> None:
    """A result says where its scans lay, which must not lead out of the workspace."""
    with ResultFile(file).reading() as sheets:
        for record in sheets.stored.values():
            path = PurePosixPath(record.location or record.sheet.source.name)
            if PureWindowsPath(path).anchor or path.parts.count("..") > 1:
                raise ServiceError(f"{name} gives {record.sheet.name} a path that bornage never writes")
