"""Writes a job's result where it was asked for, and says what it holds."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from bornage.layers import Layers
from bornage.output import (
    check_destination,
    check_report_destination,
    check_updatable,
    gathered,
    update_parts,
    write_parts,
    write_report,
)
from bornage.output.summary import ALARMS, COUNTS, fit_of
from bornage.output.update import Changes
from bornage.pipeline import Job
from bornage.spool import Archive
from bornage.tracer import Progress


@dataclass(frozen=True)
class Destination:
    output: Path
    report: Path | None = None
    overwrite: bool = False
    update: bool = False

    def check(self) -> None:
        """Raises now what writing would raise after the long work."""
        if self.update:
            check_updatable(self.output)
        else:
            check_destination(self.output, overwrite=self.overwrite)
        if self.report:
            check_report_destination(self.report, overwrite=self.overwrite)


@dataclass(frozen=True)
class Summary:
    written: list[Path]
    lines: list[str]
    warnings: list[str]


def deliver(
    job: Job, to: Destination, archive: Archive, progress: Progress, drafts: Path | None = None
) -> Summary:
    tally, changes, written = _Tally(), None, [to.output]
    parts = list(map(tally.add, job.parts)) if to.report else map(tally.add, job.parts)
    progress(to.output.name, "matching and writing", 0)
    if to.update:
        changes = update_parts(parts, to.output, archive.write, drafts=drafts, motions=job.replaced)
    else:
        written = write_parts(parts, to.output, overwrite=to.overwrite, drafts=drafts, annex=archive.write)
    if to.report:
        progress(to.report.name, "writing", 0)
        write_report(gathered(parts), job.sheets, to.report, overwrite=to.overwrite, failures=job.failures)
    return Summary(
        [*written, *filter(None, [to.report])],
        [*_lines(job, tally), *(_update_lines(job, changes) if changes else ())],
        [*tally.alarms, *_without_areas(job)],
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
        if sheet.scale and not sheet.dpi and sheet.georeference.method == "none":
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
