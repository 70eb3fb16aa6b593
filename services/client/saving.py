"""Puts a downloaded result in place, all or nothing."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from bornage.errors import OutputError
from bornage.output import geopackage
from bornage.output.atomic import staged
from bornage.output.formats import FORMATS
from bornage_services.errors import ServiceError
from bornage_services.orders import REPORT, RESULT
from bornage_services.streams import received
from bornage_services.v1.files_pb2 import Result


@dataclass(frozen=True)
class Snapshot:
    """Tells whether a GeoPackage was touched while the cluster updated a copy of it."""

    path: Path
    digest: str

    @classmethod
    def of(cls, path: Path) -> "Snapshot":
        if any(each.exists() for each in geopackage.companions(path)):
            raise OutputError(
                f"cannot update {path} on a cluster while a program has it open: close it first"
            )
        with path.open("rb") as file:
            return cls(path, hashlib.file_digest(file, "sha256").hexdigest())

    def check(self) -> None:
        if Snapshot.of(self.path) != self:
            raise OutputError(f"{self.path} has changed meanwhile, and stays as it is: submit again")


def save(
    result: Result,
    chunks: Iterator[bytes],
    output: Path,
    report: Path | None,
    overwrite: bool,
    updated: Snapshot | None,
) -> list[Path]:
    """Gives the files to open."""
    targets = {file.name: _target(file.name, output) for file in result.files if file.name != REPORT}
    suffix = output.suffix.lower()
    if not (main := [path for path in targets.values() if path.suffix.lower() == suffix]):
        kinds = " and ".join(sorted({path.suffix for path in targets.values()}))
        raise OutputError(f"cannot write {output}: the job made files that end in {kinds}")
    if report and len(targets) == len(result.files):
        raise OutputError(f"cannot write {report}: the job made no report")
    stale = [each for path in main if suffix in FORMATS for each in FORMATS[suffix].companions(path)]
    with ExitStack() as stack:
        files = list(dict.fromkeys([*targets.values(), *stale]))
        folder = stack.enter_context(staged(output, files, overwrite=overwrite or bool(updated))).parent
        drafts = {name: folder / path.name for name, path in targets.items()}
        drafts[REPORT] = (
            stack.enter_context(staged(report, [report], overwrite=overwrite)) if report else folder / ".page"
        )
        list(received(result.files, (drafts[file.name] for file in result.files), chunks))
        if updated:
            updated.check()
    return [*main, *filter(None, [report])]


def _target(name: str, output: Path) -> Path:
    if not (match := re.fullmatch(rf"{RESULT}(_\w+)?(\.\w+)", name)):
        raise ServiceError(f"the server names a file {name[:80]!r}, which is no part of a result")
    is_main = match[2] == output.suffix.lower() and not match[1]
    return output if is_main else output.with_name(f"{output.stem}{match[1] or ''}{match[2]}")
