"""The whole way from scans to layers, in one process."""

import tempfile
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from bornage.arguments import File, Files, Progress, no_progress, paths
from bornage.errors import SkippedScanWarning, UnlistedScanWarning
from bornage.ingestion import Sheet
from bornage.layers import Layers
from bornage.output.atomic import exclusive
from bornage.pipeline.checkpoints import Checkpoints
from bornage.pipeline.delivery import Destination, Summary, deliver
from bornage.pipeline.job import Job, place_sheets, trace_scans
from bornage.pipeline.preflight import check_scans
from bornage.pipeline.sheet_replacement import identify_sheets
from bornage.settings import Settings
from bornage.storage.sheets import SheetStore
from bornage.tiling import Grid

T = TypeVar("T")


def run_pipeline(
    scans: Sequence[Path],
    settings: Settings,
    finish: Callable[[Job], T],
    checkpoints: Checkpoints,
    progress: Progress,
    warn: Callable[[str], None],
    earlier: SheetStore | None = None,
    grid: Grid | None = None,
) -> T:
    """Take scans through every stage. `earlier` holds the sheets of a result that is updated."""
    checked = check_scans(scans, settings, earlier, warn)  # all that can be refused before the long work
    job = trace_scans(checked, checkpoints, progress, grid or Grid())  # ingestion, networks, vectorization
    job = identify_sheets(job)  # which scans replace sheets of the earlier result
    job = place_sheets(job)  # georeferencing
    result = finish(job)  # matching, edits, layers
    checkpoints.clear()
    return result


@dataclass(frozen=True)
class Vectorized:
    """Holds the layers of a run that writes no file."""

    layers: Layers
    sheets: tuple[Sheet, ...]
    failures: dict[str, str]
    """The cause for each scan that was left out."""


def vectorize(scans: Files, *, resume: str | Path | None = None, **settings: Any) -> Layers:
    """Return the layers of scans or folders as GeoDataFrames. The keywords are those of `Settings`.

    A scan that fails among others gives a `SkippedScanWarning`. If all fail, a `BornageError` is raised.
    With a folder for `resume`, a call that was interrupted goes on from the sheets that it had traced.
    """
    result = run(scans, Settings(**settings), resume=resume)
    for cause in result.failures.values():
        warnings.warn(cause, SkippedScanWarning, stacklevel=2)
    return result.layers


def run(
    scans: Files,
    settings: Settings,
    progress: Progress = no_progress,
    grid: Grid | None = None,
    *,
    resume: str | Path | None = None,
) -> Vectorized:
    """Return the layers of some scans, with their sheets and their failures."""

    def finish(job: Job) -> Vectorized:
        return Vectorized(job.layers(), job.sheets, job.failures)

    given = paths(scans)
    with tempfile.TemporaryDirectory(prefix="bornage-") as scratch:
        checkpoints = Checkpoints(Path(resume or scratch), str([scan.resolve() for scan in given]))
        return run_pipeline(given, settings, finish, checkpoints, progress, _warn_of_gap, grid=grid)


def vectorize_to(
    scans: Files,
    output: File,
    *,
    report: File | None = None,
    overwrite: bool = False,
    update: bool = False,
    progress: Progress = no_progress,
    **settings: Any,
) -> Summary:
    """Do what `bornage vectorize` does. The other keywords are those of `Settings`.

    Unlike `vectorize`, it writes a result that can be updated and rebuilt, and never holds a new GeoPackage
    whole in memory. An interrupted call goes on from the sheets that it had traced.
    """
    to = Destination(Path(output), Path(report) if report else None, overwrite, update)
    summary = run_to(paths(scans), Settings(**settings), to, progress, _warn_of_gap)
    for cause in summary.failures.values():
        warnings.warn(cause, SkippedScanWarning, stacklevel=2)
    return summary


def run_to(
    scans: Sequence[Path],
    settings: Settings,
    to: Destination,
    progress: Progress,
    warn: Callable[[str], None],
) -> Summary:
    """Write the result of some scans, and return its summary."""
    checkpoints = checkpoints_for(to.output)

    def finish(job: Job) -> Summary:
        return deliver(job, to, progress, checkpoints.folder)

    with exclusive(to.output):
        to.check()
        with to.earlier() as earlier:
            return run_pipeline(scans, settings, finish, checkpoints, progress, warn, earlier)


def checkpoints_for(output: Path) -> Checkpoints:
    """Return the checkpoints of the runs that write a file. They lie beside it."""
    return Checkpoints(output.parent, output.name)


def _warn_of_gap(message: str) -> None:
    warnings.warn(message, UnlistedScanWarning, stacklevel=7)
