"""The library's checks of an order, for scans that lie in a bucket."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from bornage.batch import sheet_names
from bornage.ingestion import Sheet
from bornage.matching import References
from bornage.matching.valid_areas import read_areas
from bornage.pipeline.delivery import Destination
from bornage.pipeline.preflight import HeaderReader, PlannedScan, check_job, header
from bornage.settings import Settings
from bornage.storage.sheets import SheetStore
from bornage_services.jobs.inputs import Workspace


@dataclass(frozen=True)
class Checked:
    """Holds an order's scans with their names, the user's files, and the warnings about them."""

    scans: Sequence[PlannedScan]
    references: References
    warnings: list[str]


@contextmanager
def earlier_sheets(workspace: Workspace) -> Iterator[SheetStore | None]:
    """Open the sheets of the result that an order updates. A copy of it lies where the new one is to be."""
    if earlier := workspace.inputs.order.update:
        workspace.fetch_base(earlier).replace(workspace.output)
    with Destination(workspace.output, update=bool(earlier)).earlier() as sheets:
        yield sheets


def check_scans(workspace: Workspace, settings: Settings, earlier: SheetStore | None) -> Checked:
    """Check an order. Whether a scan lies under its area is left to ingestion, so as not to fetch all."""
    inputs = workspace.inputs
    scans = {inputs.path(name): name for name in inputs.order.scans}

    def read_header(path: Path, scale: int | None) -> Sheet:
        with inputs.workspace() as own:
            return replace(header(own.fetch(scans[path]), scale, settings)[0], source=path)

    found = check(workspace, list(scans), replace(settings, areas=None), earlier, cache(read_header))
    gaps = read_areas(Path(settings.areas)).gaps(list(scans)) if settings.areas else ()
    return replace(
        found, warnings=[*inputs.warnings, *found.warnings, *map(workspace.with_given_names, gaps)]
    )


def check(
    workspace: Workspace,
    paths: Sequence[Path],
    settings: Settings,
    earlier: SheetStore | None,
    read_header: HeaderReader,
) -> Checked:
    """Check some scans, given their paths as their owner has them."""
    warnings: list[str] = []
    job = check_job(paths, sheet_names(paths), settings, earlier, warnings.append, read_header)
    return Checked(job.scans, job.references, list(map(workspace.with_given_names, warnings)))
