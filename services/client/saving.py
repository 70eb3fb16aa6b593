"""Puts a downloaded result in place, all or nothing, and never over edits that it lacks."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from bornage.errors import BornageError, OutputError
from bornage.output import geopackage
from bornage.output.atomic import staged
from bornage.output.formats import FORMATS
from bornage_services.errors import ServiceError
from bornage_services.orders import EXPORT_FOLDERS, REPORT, RESULT
from bornage_services.streams import received, sha256_of
from bornage_services.v1.files_pb2 import Result


def check_closed(path: Path) -> None:
    """Raise if a program has a GeoPackage open, as its latest edits may then lie outside the file."""
    if any(each.exists() for each in geopackage.companions(path)):
        raise OutputError(f"cannot replace {path} from a cluster while a program has it open: close it first")


def save(
    result: Result, chunks: Iterator[bytes], output: Path, extras: Mapping[str, Path], overwrite: bool
) -> list[Path]:
    """Write a downloaded result, and return the files to open.

    `extras` says where the report and the folders of an export go. Those that it lacks are not kept.
    """
    parts = {file.name: file.name.partition("/") for file in result.files}
    targets = {
        name: _target(name, output)
        for name, (first, *_) in parts.items()
        if first not in (REPORT, *EXPORT_FOLDERS)
    }
    suffix = output.suffix.lower()
    if not (main := [path for path in targets.values() if path.suffix.lower() == suffix]):
        kinds = " and ".join(sorted({path.suffix for path in targets.values()}))
        raise OutputError(f"cannot write {output}: the job made files that end in {kinds}")
    if REPORT in extras and REPORT not in parts:
        raise OutputError(f"cannot write {extras[REPORT]}: the job made no report")
    others = {
        name: _inside(extras[first], rest) for name, (first, _, rest) in parts.items() if first in extras
    }
    scans = {Path(name).resolve() for name in result.scans}
    if taken := [path for path in others.values() if path.resolve() in scans]:
        raise OutputError(f"cannot write {taken[0]}: it is a scan of the result; choose another folder")
    stale = [each for path in main if suffix in FORMATS for each in FORMATS[suffix].companions(path)]
    with ExitStack() as stack:
        files = list(dict.fromkeys([*targets.values(), *stale]))
        draft = stack.enter_context(staged(output, files, overwrite=overwrite))
        drafts = {name: draft.with_name(path.name) for name, path in targets.items()}
        for name, path in others.items():
            if name != REPORT:
                path.parent.mkdir(parents=True, exist_ok=True)
            drafts[name] = stack.enter_context(staged(path, [path], overwrite=overwrite))
        list(
            received(result.files, (drafts.get(name, draft.with_name(".unwanted")) for name in parts), chunks)
        )
        if result.base_name and suffix == ".gpkg" and output.exists():
            _check_unchanged(output, result, draft)
    return [*main, *others.values()]


def _check_unchanged(output: Path, result: Result, draft: Path) -> None:
    """The new result holds the edits of the file that was sent, and none that were made since."""
    if not result.base_sha256:
        if output.resolve() == Path(result.base_name).resolve() or _has_edits(output):
            raise OutputError(
                f"cannot write {output}: an export cannot be rebuilt, so it must not replace a result"
            )
        return
    check_closed(output)
    if sha256_of(output) in (result.base_sha256, sha256_of(draft)):
        return
    if output.name == posixpath.basename(result.base_name) or _has_edits(output):
        raise OutputError(
            f"{output} has changed meanwhile, or is not the file that the job was given, and stays as it is: "
            "submit again, or download under another name"
        )


def _has_edits(path: Path) -> bool:
    from bornage.editing.result import Result as ResultFile

    try:
        return (file := ResultFile(path)).is_edited or bool(file.operations)
    except BornageError:  # it is no result
        return False


def _inside(folder: Path, name: str) -> Path:
    if Path(name).anchor or ".." in Path(name).parts:
        raise ServiceError(f"the server names a file {name[:80]!r}, which is no part of a result")
    return folder / name


def _target(name: str, output: Path) -> Path:
    if not (match := re.fullmatch(rf"{RESULT}(_\w+)?(\.\w+)", name)):
        raise ServiceError(f"the server names a file {name[:80]!r}, which is no part of a result")
    is_main = match[2] == output.suffix.lower() and not match[1]
    return output if is_main else output.with_name(f"{output.stem}{match[1] or ''}{match[2]}")
