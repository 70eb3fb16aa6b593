"""The library's checks of an order, for scans that lie in a bucket."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from bornage.batch import sheet_names
from bornage.ingestion import Sheet
from bornage.inputs.sheet_table import SheetEntry
from bornage.matching import References
from bornage.matching.valid_areas import read_areas
from bornage.pipeline.preflight import HeaderReader, header
from bornage.pipeline.run import checked
from bornage.settings import Settings
from bornage.storage import Archive
from bornage_services.jobs.inputs import Desk


@dataclass(frozen=True)
class Checked:
    names: list[str]
    entries: list[SheetEntry]
    references: References
    warnings: list[str]


@contextmanager
def archive_of(desk: Desk, settings: Settings) -> Iterator[Archive]:
    """An update works on a copy of the earlier result, which lies where the new one is to be."""
    if earlier := desk.inputs.order.update:
        desk.fetch(earlier).replace(desk.output)
    with tempfile.TemporaryFile() as scratch:
        yield Archive(scratch, settings, desk.output if earlier else None)


def check_scans(desk: Desk, settings: Settings, archive: Archive) -> Checked:
    """Whether each scan lies under its area is asked when it is ingested, or all would be fetched for it."""
    inputs = desk.inputs
    scans = {inputs.path(name): name for name in inputs.order.scans}

    def peek(path: Path, scale: int | None) -> Sheet:
        with inputs.opened() as own:
            return replace(header(own.fetch(scans[path]), scale, settings)[0], source=path)

    given = list(map(inputs.given, scans.values()))
    found = check(desk, list(scans), given, replace(settings, areas=None), archive, cache(peek))
    gaps = read_areas(Path(settings.areas)).gaps(list(scans)) if settings.areas else ()
    return replace(found, warnings=[*found.warnings, *map(desk.plain, gaps)])


def check(
    desk: Desk,
    paths: Sequence[Path],
    given: Sequence[Path],
    settings: Settings,
    archive: Archive,
    peek: HeaderReader,
) -> Checked:
    """`given` are the paths as their owner wrote them, which name the sheets."""
    warnings: list[str] = []
    names, entries, references = checked(
        paths, sheet_names(given), settings, archive.kept, warnings.append, peek
    )
    return Checked(names, entries, references, list(map(desk.plain, warnings)))
