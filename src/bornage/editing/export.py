"""Writes a result for delivery: in any format, with all its edits, and with no hidden table."""

import re
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path, PureWindowsPath

from bornage.arguments import File
from bornage.batch import free_name
from bornage.editing.result import Result
from bornage.errors import BornageError, EditWarning, OutputError
from bornage.ingestion import Sheet, open_scan
from bornage.ingestion.pages import file_of_page
from bornage.output import check_destination, check_report_destination, geopackage, write_layers
from bornage.output.atomic import exclusive, staged
from bornage.output.database import copy_database, opened, quoted
from bornage.output.placed_scans import write_placed_scan, write_points
from bornage.output.report.page import drafted_report
from bornage.storage.sheets import SheetStore, StoredSheet
from bornage.storage.tables import drop_hidden, layer_tables, own_layers


@dataclass(frozen=True)
class Exported:
    """Holds what an export has to tell."""

    written: list[Path]
    notices: list[str]


def export(
    result: File,
    output: File,
    *,
    report: File | None = None,
    scans: File | None = None,
    points: File | None = None,
    scan_folder: File | None = None,
    overwrite: bool = False,
) -> list[Path]:
    """Write a result in the format that `output` ends in, and return the files. The result stays as it is.

    Edits that are not rebuilt yet are rebuilt on the way, and one that has no effect gives an `EditWarning`.
    The folders `scans` and `points` get each placed sheet's scan as a GeoTIFF, and its control points.
    """
    given = {"report": report, "scans": scans, "points": points, "scan_folder": scan_folder}
    paths = {name: Path(each) if each else None for name, each in given.items()}
    done = export_file(Path(result), Path(output), overwrite=overwrite, **paths)
    for notice in done.notices:
        warnings.warn(notice, EditWarning, stacklevel=2)
    return done.written


def export_file(
    file: Path,
    output: Path,
    *,
    report: Path | None,
    scan_folder: Path | None,
    overwrite: bool,
    scans: Path | None = None,
    points: Path | None = None,
) -> Exported:
    """Do what `bornage export` does."""
    result, notices, failure = Result(file), [], f"cannot export {file}"
    if output.exists() and output.samefile(file):
        raise OutputError(
            f"cannot write {output}: an export cannot be rebuilt, so it must not replace its result"
        )
    check_destination(output, overwrite=overwrite)
    with ExitStack() as stack:
        stack.enter_context(exclusive(output))
        if report:
            check_report_destination(report, overwrite=overwrite)
        names = _public_names(result.sheets)
        if result.is_edited or names:
            copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bornage-")), file.name)
            copy_database(file, copy, failure=failure)
            notices += (result := Result(copy)).apply().notices
        with result.reading() as sheets:
            with_scans = (
                sheets_with_scans(sheets, file.parent, scan_folder) if report or scans else sheets.sheets
            )
        if names:
            with_scans = [replace(each, name=names.get(each.name, each.name)) for each in with_scans]
            _rename_sheets(result.path, names, failure)
        beside = [*filter(None, [report])]
        for folder, suffix, needed, write in (
            (points, ".points", "control points", write_points),
            (scans, ".tif", "georeference", write_placed_scan),
        ):
            for sheet in with_scans if folder else ():
                if not (sheet.georeference.points if write is write_points else sheet.georeference.is_placed):
                    notices.append(f"{sheet.name} has no {needed}, so it gets no {suffix} file.")
                    continue
                assert folder, "or there are no sheets"
                beside.append(path := _sheet_file(folder, sheet, suffix, with_scans))
                write(sheet, stack.enter_context(staged(path, [path], overwrite=overwrite)))
        if report:
            stack.enter_context(
                drafted_report(result.layers(), with_scans, report, overwrite=overwrite, failures={})
            )
        if output.suffix.lower() != ".gpkg":
            with opened(result.path, failure=failure) as db:
                notices += [
                    f"Your layer {each.layer} is exported only to a .gpkg." for each in own_layers(db)
                ]
            return Exported([*write_layers(result.layers(), output, overwrite=overwrite), *beside], notices)
        with staged(output, [output, *geopackage.companions(output)], overwrite=overwrite) as draft:
            copy_database(result.path, draft, failure=failure)
            with opened(draft, failure=f"cannot write {output}") as db:
                drop_hidden(db)
                db.execute("VACUUM")  # or the free pages would still hold them
    return Exported([output, *beside], notices)


def _public_names(sheets: Sequence[Sheet]) -> dict[str, str]:
    """Return a new name for each sheet that format 2 named by its absolute path."""
    names: dict[str, str] = {}
    for sheet in sheets:
        if (path := PureWindowsPath(sheet.name)).root:
            taken = {*names.values(), *(each.name for each in sheets)}
            names[sheet.name] = free_name([f"{path.parent.name}/{path.name}".lstrip("/")], taken)
    return names


def _rename_sheets(file: Path, names: dict[str, str], failure: str) -> None:
    """Replace the names in every text of the layers, since messages quote them too."""
    with opened(file, failure=failure) as db:
        for table, old in product(layer_tables(db).values(), sorted(names, key=len, reverse=True)):
            for field in (quoted(name) for name, kind in table.fields.items() if kind.startswith("TEXT")):
                change = f"SET {field} = replace({field}, :old, :new) WHERE instr({field}, :old)"
                db.execute(f"UPDATE {table.name} {change}", {"old": old, "new": names[old]})


def _sheet_file(folder: Path, sheet: Sheet, suffix: str, sheets: Sequence[Sheet]) -> Path:
    """Return the path of a file that is named after a sheet, and make its folder. It is never a scan's."""
    path = folder.joinpath(
        *(part for part in re.split(r"[/\\:]", f"{sheet.name}{suffix}") if part.strip("."))
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
    if path.exists() and any(each.source.exists() and path.samefile(each.source) for each in sheets):
        raise OutputError(f"cannot write {path}: it is a scan of the result; choose another folder")
    return path


def sheets_with_scans(sheets: SheetStore, beside: Path, scan_folder: Path | None) -> list[Sheet]:
    """Return a result's sheets, each with the path of its scan. It raises if one is not found.

    A scan is looked for where it lay from the result's folder, and by its name in `scan_folder` or below.
    """
    found = []
    for record in sheets.stored.values():
        if not (scan := find_scan(record, beside, scan_folder)):
            raise OutputError(
                f"cannot find the scan {record.sheet.source.name} of the sheet {record.sheet.name}: "
                "give its folder as --scan-folder"
            )
        found.append(replace(record.sheet, source=scan))
    return found


def find_scan(record: StoredSheet, beside: Path, scan_folder: Path | None) -> Path | None:
    """Return the path of a sheet's scan, if it is found from the result's folder or in `scan_folder`."""
    return next((each for each in _places(record, beside, scan_folder) if _fits(each, record.sheet)), None)


def _places(record: StoredSheet, beside: Path, scan_folder: Path | None) -> Iterator[Path]:
    """Yield the paths that a scan may have. Of several with its name, only that in the right folder is."""
    name, folder = record.sheet.source.name, Path(record.location or record.sheet.name).parent.name
    if scan_folder:
        file = file_of_page(name)
        found = [each.with_name(name) for each in sorted(scan_folder.rglob("*")) if each.name in (name, file)]
        yield from found if len(found) == 1 else (each for each in found if each.parent.name == folder)
    yield beside / (record.location or name)


def _fits(path: Path, sheet: Sheet) -> bool:
    try:
        with open_scan(path) as scan:
            return (scan.width_px, scan.height_px) == (sheet.scan_width_px, sheet.scan_height_px)
    except BornageError:
        return False
