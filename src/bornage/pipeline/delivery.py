"""From scans to files: writes a job's result where it was asked for, and says what it holds."""

import tempfile
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from bornage.arguments import File, Files, Progress, no_progress, paths
from bornage.errors import SkippedScanWarning, UnlistedScanWarning
from bornage.layers import Layers
from bornage.output import gathered, update_parts, write_parts
from bornage.output.destination import Destination
from bornage.output.report.page import drafted_report
from bornage.output.summary import ALARMS, COUNTS, fit_of
from bornage.output.update import Changes
from bornage.pipeline.checkpoints import Checkpoints
from bornage.pipeline.run import Job, start
from bornage.settings import Settings
from bornage.storage import Archive


@dataclass(frozen=True)
class Summary:
    written: list[Path]
    lines: list[str]
    warnings: list[str]
    failures: dict[str, str]
    """The cause for each scan that was left out."""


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
    """What `bornage vectorize` does. The other keywords are those of `Settings`.

    Unlike `vectorize`, it writes a result that can be updated and rebuilt, and never holds a GeoPackage
    whole in memory. An interrupted call goes on from the sheets that it had traced.
    """
    to = Destination(Path(output), Path(report) if report else None, overwrite, update)
    summary = produce(
        paths(scans),
        Settings(**settings),
        to,
        progress,
        lambda gap: warnings.warn(gap, UnlistedScanWarning, 6),
    )
    for cause in summary.failures.values():
        warnings.warn(cause, SkippedScanWarning, stacklevel=2)
    return summary


def checkpoints_for(output: Path) -> Checkpoints:
    return Checkpoints(output.parent, output.name)


def produce(
    scans: list[Path], settings: Settings, to: Destination, progress: Progress, warn: Callable[[str], None]
) -> Summary:
    to.check()
    spool = checkpoints_for(to.output)
    with _scratch_in(to.output.parent) as scratch:
        archive = Archive(scratch, settings, to.output if to.update else None) if to.keeps_sheets else None
        job = start(scans, settings, spool, progress, warn, archive=archive)
        summary = deliver(job, to, archive, progress, spool.folder)
    spool.clear()
    return summary


@contextmanager
def _scratch_in(folder: Path) -> Iterator[IO[bytes]]:
    scratch = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
    try:
        yield scratch
    finally:
        with suppress(OSError):  # on a full disk, closing fails too, and would hide the first error
            scratch.close()


def deliver(
    job: Job, to: Destination, archive: Archive | None, progress: Progress, drafts: Path | None = None
) -> Summary:
    tally, changes, written = _Tally(), None, [to.output]
    parts = list(map(tally.add, job.parts)) if to.report else map(tally.add, job.parts)
    with ExitStack() as stack:
        # A result without its report would stand in the way of the same command.
        if to.report:
            progress(to.report.name, "writing", 0)
            page = (gathered(parts), job.sheets, to.report)
            stack.enter_context(drafted_report(*page, overwrite=to.overwrite, failures=job.failures))
        progress(to.output.name, "matching and writing", 0)
        if archive and to.update:
            changes = update_parts(parts, to.output, archive.write, drafts=drafts, motions=job.replaced)
        else:
            annex = archive.write if archive else None
            written = write_parts(parts, to.output, overwrite=to.overwrite, drafts=drafts, annex=annex)
    return Summary(
        [*written, *filter(None, [to.report])],
        [*_lines(job, tally), *(_update_lines(job, changes) if changes else ())],
        [*tally.alarms, *_without_areas(job)],
        job.failures,
    )


class _Tally:
    """What the summary needs of the parts of a result, taken as they pass."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.alarms: list[str] = []

    def add(self, part: Layers) -> Layers:
        self.counts.update({name: len(layer) for name, layer in part.items()})
        if (points := part.get("border_points")) is not None:
            self.counts.update(points["reason"].dropna())
            self.counts["undetermined"] += int(points["reason"].count())
        if (review := part.get("review")) is not None:
            grave = review[review["reason"].isin(ALARMS)]
            self.alarms += [f"{item.sheet}: {item.message}" for item in grave.itertuples()]
        return part


def _without_areas(job: Job) -> Iterator[str]:
    for sheet in job.sheets:
        if sheet.scale and not sheet.dpi and not sheet.georeference.is_placed:
            yield f"{sheet.name}: the file states no resolution, so areas need --dpi"


def _lines(job: Job, tally: _Tally) -> Iterator[str]:
    yield from (fit_of(sheet) for sheet in job.sheets if sheet.georeference.residuals_px)
    if job.resumed:
        yield f"Sheets taken from an interrupted run: {job.resumed}"
    yield COUNTS.format_map(tally.counts)
    if tally.counts["undetermined"]:
        yield "Undetermined points: {undetermined}, on no sheet: {on_no_sheet}".format_map(tally.counts)


def _update_lines(job: Job, changes: Changes) -> Iterator[str]:
    if job.replaced:
        yield f"Sheets replaced: {', '.join(job.replaced)}"
    yield str(changes)
    if changes.clashes:
        yield f"Your edits were kept, and listed in review where the update met them: {changes.clashes}"
