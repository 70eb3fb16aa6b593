"""Writes a job's result where it was asked for, and says what it holds."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from bornage.arguments import Progress
from bornage.editing.engine import Engine, create_result
from bornage.editing.outcome import Outcome
from bornage.editing.result import Result
from bornage.errors import OutputError
from bornage.layers import Layers
from bornage.layers.quality import QUALITY_FIELDS
from bornage.matching.numbers.review import BEYOND
from bornage.matching.steps import JoinedBlock
from bornage.output import check_destination, check_report_destination, geopackage, write_layers
from bornage.output.atomic import check_free, staged
from bornage.output.database import opened
from bornage.output.report.page import drafted_report
from bornage.output.summary import ALARMS, COUNTS, fit_of, quality_lines
from bornage.pipeline.job import Job
from bornage.storage.sheets import SheetStore, StoredSheet, path_digest
from bornage.storage.tables import read_layers


@dataclass(frozen=True)
class Destination:
    """A destination says where a result and its report are to go."""

    output: Path
    report: Path | None = None
    overwrite: bool = False
    update: bool = False

    @property
    def keeps_sheets(self) -> bool:
        """Whether it is a GeoPackage, the one format that holds the sheets for a later update or rebuild."""
        return self.output.suffix.lower() == ".gpkg"

    def check(self) -> None:
        """Raise now what writing would raise after the long work."""
        path = self.output
        if not self.update:
            check_destination(path, overwrite=self.overwrite)
        elif not self.keeps_sheets:
            raise OutputError(f"cannot update {path}: only a .gpkg result can be updated")
        elif not path.is_file():
            raise OutputError(f"cannot update {path}: there is no such file; leave out --update to make it")
        else:
            check_free(path, [path], overwrite=True)
            with opened(path, failure=f"cannot update {path}") as db:
                db.execute(
                    "UPDATE gpkg_contents SET last_change = last_change"
                )  # a trial, as in `check_free`
                db.rollback()
        if self.report:
            check_report_destination(self.report, overwrite=self.overwrite)

    @contextmanager
    def earlier(self) -> Iterator[SheetStore | None]:
        """Open the sheets of the result that is updated, if one is. That keeps no program from editing it."""
        with ExitStack() as stack:
            yield stack.enter_context(Result(self.output).reading()) if self.update else None


@dataclass(frozen=True)
class Summary:
    """A summary holds what a run has to tell."""

    written: list[Path]
    lines: list[str]
    warnings: list[str]
    failures: dict[str, str]
    """The cause for each scan that was left out."""


def deliver(
    job: Job,
    to: Destination,
    progress: Progress,
    drafts: Path | None = None,
    fetch_scan: Callable[[Path], Path] = Path,
) -> Summary:
    """Match a job's sheets and write the files, all or nothing.

    `drafts` is a folder beside the output, and `fetch_scan` gives the local file of a scan for the report.
    """
    path, written = to.output, [to.output]
    progress(path.name, "matching and writing", 0)
    with ExitStack() as report, ExitStack() as result:

        def draft_report(layers: Layers) -> None:
            """Without its report, a result would stand in the way of the same command."""
            if to.report:
                progress(to.report.name, "writing", 0)
                sheets = [replace(each, source=fetch_scan(each.source)) for each in job.sheets]
                page = drafted_report(
                    layers, sheets, to.report, overwrite=to.overwrite, failures=job.failures
                )
                report.enter_context(page)

        if not to.keeps_sheets:
            draft_report(layers := job.layers())
            outcome, written = _outcome_of(layers), write_layers(layers, path, overwrite=to.overwrite)
        else:
            if to.update:
                engine = result.enter_context(Result(path).changing("update"))
            else:
                files = [path, *geopackage.companions(path)]
                draft = result.enter_context(staged(path, files, overwrite=to.overwrite, drafts=drafts))
                create_result(
                    draft, max(job.sheets, key=lambda each: each.georeference.is_placed).georeference.crs
                )
                db = result.enter_context(opened(draft, failure=f"cannot write {path}"))
                db.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; BEGIN")
                engine = Engine(db, is_new=True)
            outcome = store_job(job, engine, path)
            if to.report:
                draft_report(read_layers(engine.db))
    lines = [*_lines(job, outcome), *(_update_lines(job, outcome) if to.update else ())]
    warnings = [*outcome.alarms, *outcome.notices, *_without_areas(job)]
    return Summary([*written, *filter(None, [to.report])], lines, warnings, job.failures)


def store_job(job: Job, engine: Engine, output: Path) -> Outcome:
    """Put a job's sheets in a result, and derive its layers."""
    store, names = engine.sheets, {sheet.name for sheet in job.sheets}
    if job.earlier and job.earlier.stored != store.stored:
        raise OutputError(f"another run has changed {output} meanwhile: run this one again")
    others = [sheet for sheet in store.sheets if sheet.name not in names]
    engine.put_sources(store.sources.renewed(job.references, job.sheets, others))
    references = replace(store.sources.references([*others, *job.sheets]), areas=job.references.areas)
    for scan in job.scans:
        source = scan.sheet.source
        record = StoredSheet(
            scan.sheet, scan.key, path_digest(source), job.settings.markers, _location(source, output)
        )
        is_joined = job.blocks is not None and scan.sheet.georeference.is_placed
        engine.put_sheet(record, None if is_joined else job.tracing(scan, references), scan.motion)

    def with_tracings_stored(block: JoinedBlock) -> JoinedBlock:
        store.put_packed(block.tracings)
        return block

    return engine.finish(None if job.blocks is None else map(with_tracings_stored, job.blocks))


def _location(scan: Path, output: Path) -> str:
    """Return a scan's path from the result's folder, unless that would tell of the folders around both."""
    with suppress(ValueError):  # they are on different drives
        path = Path(os.path.relpath(scan, output.parent))
        if path.parts.count("..") <= 1 and len(output.absolute().parts) > 3:
            return path.as_posix()
    return ""


def _outcome_of(layers: Layers) -> Outcome:
    counts, reasons = (
        Counter({name: len(layer) for name, layer in layers.items()}),
        layers["border_points"]["reason"],
    )
    counts.update(undetermined=int(reasons.count()), on_no_sheet=int(reasons.isin(["on_no_sheet"]).sum()))
    grave = layers["review"][layers["review"]["reason"].isin(ALARMS)]
    quality = quality_lines(
        layers["sheets"][["sheet", *QUALITY_FIELDS]].to_numpy(object, na_value=None).tolist()
    )
    quality += [message for message in layers["review"]["message"] if BEYOND in message]
    return Outcome(
        alarms=[f"{item.sheet}: {item.message}" for item in grave.itertuples()],
        counts=counts,
        quality=quality,
    )


def _without_areas(job: Job) -> Iterator[str]:
    for sheet in job.sheets:
        if sheet.scale and not sheet.dpi and not sheet.georeference.is_placed:
            yield f"{sheet.name}: the file states no resolution, so areas need --dpi"


def _lines(job: Job, outcome: Outcome) -> Iterator[str]:
    counts = outcome.counts
    yield from (fit_of(sheet) for sheet in job.sheets if sheet.georeference.residuals_px)
    if job.resumed:
        yield f"Sheets taken from an interrupted run: {job.resumed}"
    yield from outcome.quality
    yield COUNTS.format_map(counts)
    if counts["undetermined"]:
        yield "Undetermined points: {undetermined}, on no sheet: {on_no_sheet}".format_map(counts)


def _update_lines(job: Job, outcome: Outcome) -> Iterator[str]:
    stored = job.earlier.stored if job.earlier else {}
    if names := [
        each.sheet.name for each in job.scans if each.replaces and stored[each.sheet.name].key != each.key
    ]:
        yield f"Sheets replaced: {', '.join(names)}"
    yield str(outcome.changes)
