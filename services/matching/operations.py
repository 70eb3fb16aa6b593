"""Rebuilds or exports the result that an order names."""

from pathlib import Path, PurePosixPath, PureWindowsPath

from bornage.editing.export import export_file
from bornage.editing.rebuild import rebuild_file
from bornage.editing.result import Result as ResultFile
from bornage_services.errors import ServiceError
from bornage_services.jobs.inputs import Desk
from bornage_services.orders import EXPORT_FOLDERS, REPORT
from bornage_services.v1.files_pb2 import Result


def run_operation(desk: Desk) -> Result:
    """Do an order's rebuild or export, and write its files into the workspace."""
    return _rebuild(desk) if desk.inputs.order.HasField("rebuild") else _export(desk)


def _rebuild(desk: Desk) -> Result:
    order = desk.inputs.order.rebuild
    done = rebuild_file(
        desk.fetch_base(order.edited),
        desk.output,
        desk.settings(),
        original=desk.fetch(order.original) if order.original else None,
        removed=order.remove_sheet,
        readjust=order.readjust,
    )
    result = Result(files=desk.results(), summary=done.lines, warnings=map(desk.plain, done.notices))
    result.MergeFrom(desk.base)
    return result


def _export(desk: Desk) -> Result:
    order, originals = desk.inputs.order, desk.folder / "originals"
    file = desk.fetch(order.export.result)
    if order.report or order.export.scans or order.export.points:
        _check_paths(file, order.export.result)
    for index, name in enumerate(order.scans):  # scans of one name are told apart by their folders
        (folder := originals / str(index) / desk.inputs.path(name).parent.name).mkdir(parents=True)
        desk.fetch_scan(name, folder)
    folders = {name: desk.folder / name for name in EXPORT_FOLDERS if getattr(order.export, name)}
    done = export_file(
        file,
        desk.output,
        report=desk.folder / REPORT if order.report else None,
        scans=folders.get("scans"),
        points=folders.get("points"),
        scan_folder=originals,
        overwrite=False,
    )
    return Result(
        files=desk.results(),
        warnings=map(desk.plain, done.notices),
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
