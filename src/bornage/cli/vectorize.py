"""`bornage vectorize`."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from bornage.settings import Markers, OcrEngine, RedNumbers, Settings

if TYPE_CHECKING:
    from bornage.pipeline import Result
    from bornage.tracer import Progress

SOME_FAILED = 3
"""The exit status when the result is written but lacks a scan."""


def vectorize(
    scans: Annotated[list[Path], Argument(help="Scans, or folders of scans.", metavar="SCAN...")],
    output: Annotated[Path, Option("--output", "-o", help="The result: .gpkg, .geojson, .shp or .parquet.")],
    report: Annotated[
        Path | None, Option(help="Also write a page that shows the result over the scan.")
    ] = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace files that exist.")] = False,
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
    scale: Annotated[int | None, Option(help="The plan's scale: 1250 for 1:1250.")] = None,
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

    from bornage.output import check_destination, check_report_destination, write_layers, write_report
    from bornage.pipeline import run

    gc.freeze()  # or each collection, and the exit, would walk through all that was just imported
    gc.enable()
    check_destination(output, overwrite=overwrite)
    if report:
        check_report_destination(report, overwrite=overwrite)
    with _progress_bar() as progress:
        result = run(scans, settings, progress)
        progress(output.name, "writing", 0)
        written = write_layers(result.layers, output, overwrite=overwrite)
        if report:
            progress(report.name, "writing", 0)
            write_report(result.layers, result.sheets, report, overwrite=overwrite, failures=result.failures)
    _warn(result, settings)
    _summarise(result, [*written, *filter(None, [report])])
    if result.failures:
        raise typer.Exit(SOME_FAILED)


def _warn(result: "Result", settings: Settings) -> None:
    for item in result.layers["review"].itertuples():
        if item.reason in ("no_plan", "unclear_sheet", "wrong_register"):
            typer.echo(f"{item.sheet}: {item.message}", err=True)
    for sheet in result.sheets:
        if settings.scale and not sheet.dpi and sheet.georeference.method == "none":
            typer.echo(f"{sheet.name}: the file states no resolution, so areas need --dpi", err=True)


def _summarise(result: "Result", written: list[Path]) -> None:
    for sheet in result.sheets:
        if (error_px := sheet.georeference.rmse_px) is not None:
            residuals = sheet.georeference.residuals_px
            typer.echo(
                f"{sheet.name}: {len(residuals)} control points ({sheet.georeference.method}), "
                f"residuals of {error_px:.1f} px RMS and {max(residuals):.1f} px at most"
            )
    counts = {name: len(layer) for name, layer in result.layers.items()}
    typer.echo(
        "Sheets: {sheets}, faces: {faces}, parcels: {parcels}, buildings: {buildings}, "
        "border points: {border_points}, to review: {review}".format_map(counts)
    )
    for path in written:
        typer.echo(f"Wrote {typer.format_filename(path)}")
    for cause in result.failures.values():
        typer.echo(f"Left out: {cause}", err=True)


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
