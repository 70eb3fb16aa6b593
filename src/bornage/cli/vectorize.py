"""`bornage vectorize`."""

import gc
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bornage.settings import Markers, OcrEngine, RedNumbers, Settings

if TYPE_CHECKING:
    from bornage.layers import Layers
    from bornage.output.update import Changes
    from bornage.pipeline import Job
    from bornage.spool import Spool
    from bornage.tracer import Progress

SOME_FAILED = 3
"""The exit status when the result is written but lacks a scan."""
ALARMS = ("no_plan", "unclear_sheet", "wrong_register", "wrong_scale", "survey_misfit")
"""The review items that concern a whole sheet, which are printed too."""


def vectorize(
    scans: Annotated[list[Path], Argument(help="Scans, or folders of scans.", metavar="SCAN...")],
    output: Annotated[Path, Option("--output", "-o", help="The result: .gpkg, .geojson, .shp or .parquet.")],
    report: Annotated[
        Path | None, Option(help="Also write a page that shows the result over the scan.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
    update: Annotated[
        bool, Option("--update", help="Add or replace sheets in an existing result, and keep its edits.")
    ] = False,
    sheets: Annotated[
        Path | None, Option(help="A CSV file or workbook of each scan's scale, commune and date.")
    ] = None,
    areas: Annotated[
        Path | None, Option(help="Polygons of the sheets' valid areas, in place of their limit lines.")
    ] = None,
    register: Annotated[
        Path | None, Option(help="A CSV file or workbook of the valid parcel numbers.")
    ] = None,
    survey: Annotated[
        Path | None, Option(help="Approximate border points, or lines or parcels whose vertices they are.")
    ] = None,
    land_cover: Annotated[Path | None, Option(help="Today's buildings and still waters.")] = None,
    markers: Annotated[Markers, Option(help="What the canton's markers are made of.")] = "stone",
    red_numbers: Annotated[RedNumbers, Option(help="What red numbers name.")] = "auto",
    ocr: Annotated[OcrEngine, Option(help="The engine that reads the numbers.")] = "bornage",
    context: Annotated[bool, Option(help="Let the rest of the sheet settle doubtful readings.")] = True,
    scale: Annotated[
        int | None, Option(help="The plan's scale: 1250 for 1:1250. --sheets comes first.")
    ] = None,
    dpi: Annotated[float | None, Option(help="The scans' resolution, in place of their own tag.")] = None,
    crs: Annotated[str | None, Option(help="The CRS of a georeference that names none, or 'none'.")] = None,
    gcps: Annotated[Path | None, Option(help="A QGIS .points file, for a single scan.")] = None,
    zoom: Annotated[
        float | None, Option(help="Resample by this factor, not by the width of the lines.")
    ] = None,
    models: Annotated[Path | None, Option(help="Model folders to use in place of the shipped ones.")] = None,
) -> None:
    """Trace the parcels and buildings of scanned plans, and read their numbers."""
    settings = Settings(
        scale=scale,
        dpi=dpi,
        crs=crs,
        gcps=gcps,
        zoom=zoom,
        models=models,
        sheets=sheets,
        areas=areas,
        register=register,
        survey=survey,
        land_cover=land_cover,
        markers=markers,
        red_numbers=red_numbers,
        ocr=ocr,
        context=context,
    )

    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads spin, and no matrix here is large

    gc.disable()

    from bornage.output import (
        check_destination,
        check_report_destination,
        check_updatable,
        gathered,
        update_parts,
        write_parts,
        write_report,
    )
    from bornage.pipeline import start
    from bornage.spool import Archive, Spool

    gc.freeze()  # or each collection, and the exit, would walk through all that was just imported
    gc.enable()
    if update:
        check_updatable(output)
    else:
        check_destination(output, overwrite=overwrite)
    if report:
        check_report_destination(report, overwrite=overwrite)
    spool, tally = Spool(output.parent, output.name), _Tally()
    changes, written = None, [output]
    with _progress_bar() as progress, _resumable(spool), tempfile.TemporaryFile(dir=output.parent) as scratch:
        archive = Archive(scratch, settings, output if update else None)
        job = start(
            scans, settings, spool, progress, lambda gap: typer.echo(gap, file=sys.stderr), archive=archive
        )
        parts = list(map(tally.add, job.parts)) if report else map(tally.add, job.parts)
        progress(output.name, "matching and writing", 0)
        if update:
            changes = update_parts(parts, output, archive.write, drafts=spool.folder, motions=job.replaced)
        else:
            written = write_parts(
                parts, output, overwrite=overwrite, drafts=spool.folder, annex=archive.write
            )
        if report:
            progress(report.name, "writing", 0)
            write_report(gathered(parts), job.sheets, report, overwrite=overwrite, failures=job.failures)
    _warn(job, tally)
    _summarise(job, tally, [*written, *filter(None, [report])])
    if changes:
        _summarise_update(job, changes)
    if job.failures:
        raise typer.Exit(SOME_FAILED)


class _Tally:
    """What the summary needs of the parts of a result, taken as they pass."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.alarms: list[str] = []

    def add(self, part: "Layers") -> "Layers":
        self.counts.update({name: len(layer) for name, layer in part.items()})
        if (points := part.get("border_points")) is not None:
            self.counts.update(points["reason"].dropna())
            self.counts["undetermined"] += int(points["reason"].count())
        if (review := part.get("review")) is not None:
            grave = review[review["reason"].isin(ALARMS)]
            self.alarms += [f"{item.sheet}: {item.message}" for item in grave.itertuples()]
        return part


@contextmanager
def _resumable(spool: "Spool") -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        if spool.folder.exists():
            folder = typer.format_filename(spool.folder)
            typer.echo(f"Stopped. The same command goes on from the sheets in {folder}", file=sys.stderr)
        raise
    spool.clear()


def _warn(job: "Job", tally: _Tally) -> None:
    for alarm in tally.alarms:
        typer.echo(alarm, err=True)
    for sheet in job.sheets:
        if sheet.scale and not sheet.dpi and sheet.georeference.method == "none":
            typer.echo(f"{sheet.name}: the file states no resolution, so areas need --dpi", err=True)


def _summarise(job: "Job", tally: _Tally, written: list[Path]) -> None:
    for sheet in job.sheets:
        if (error_px := sheet.georeference.rmse_px) is not None:
            residuals = sheet.georeference.residuals_px
            typer.echo(
                f"{sheet.name}: {len(residuals)} control points ({sheet.georeference.method}), "
                f"residuals of {error_px:.1f} px RMS and {max(residuals):.1f} px at most"
            )
    if job.resumed:
        typer.echo(f"Sheets taken from an interrupted run: {job.resumed}")
    typer.echo(
        "Sheets: {sheets}, faces: {faces}, parcels: {parcels}, buildings: {buildings}, "
        "border points: {border_points}, to review: {review}".format_map(tally.counts)
    )
    if tally.counts["undetermined"]:
        typer.echo("Undetermined points: {undetermined}, on no sheet: {on_no_sheet}".format_map(tally.counts))
    for path in written:
        typer.echo(f"Wrote {typer.format_filename(path)}")
    for cause in job.failures.values():
        typer.echo(f"Left out: {cause}", err=True)


def _summarise_update(job: "Job", changes: "Changes") -> None:
    if job.replaced:
        typer.echo(f"Sheets replaced: {', '.join(job.replaced)}")
    typer.echo(f"Features added: {changes.added}, changed: {changes.changed}, removed: {changes.removed}")
    if changes.clashes:
        typer.echo(f"Your edits were kept, and listed in review where the update met them: {changes.clashes}")


@contextmanager
def _progress_bar() -> Iterator["Progress"]:
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TimeElapsedColumn(),
    )
    with progress.Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("", total=1.01)  # a full bar would stop the clock
        yield lambda name, stage, share: bar.update(task, description=f"{name}: {stage}", completed=share)
