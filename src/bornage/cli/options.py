"""Declares the options and the summary that the local commands share with those of the cluster."""

import inspect
from collections.abc import Callable, Iterable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from bornage.settings import Device, Markers, OcrEngine, RedNumbers, Settings, TransformKind

SOME_FAILED = 3
"""The exit status when the result is written but lacks a scan."""
OUTPUT = Option("--output", "-o", help="The result: .gpkg, .geojson, .shp or .parquet.")
Report = Annotated[Path | None, Option(help="Also write a page that shows the result over the scan.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace files that exist.")]
Crs = Annotated[str | None, Option(help="The CRS of a georeference that names none, or 'none'.")]
OnDevice = Annotated[Device, Option(help="Where the networks run: cuda is an NVIDIA GPU.")]
Update = Annotated[
    bool, Option("--update", help="Add or replace sheets in an existing result, and keep its edits.")
]
Sheets = Annotated[Path | None, Option(help="A CSV file or workbook of each scan's scale, commune and date.")]
Areas = Annotated[
    Path | None, Option(help="Polygons of the sheets' valid areas, in place of their limit lines.")
]
Register = Annotated[Path | None, Option(help="A CSV file or workbook of the valid parcel numbers.")]
Transform = Annotated[TransformKind, Option(help="The fit for control points that a person set.")]
Reference = Annotated[
    Path | None, Option(help="Today's parcels, buildings or points, to find unplaced sheets on.")
]
Join = Annotated[bool, Option("--join", help="Join unplaced sheets that fit, in the first one's pixels.")]
LandCover = Annotated[Path | None, Option(help="Today's buildings and still waters.")]


def _settings(
    recursive: Annotated[bool, Option("--recursive", help="Take the scans of sub-folders too.")] = False,
    sheets: Sheets = None,
    areas: Areas = None,
    register: Register = None,
    survey: Annotated[
        Path | None, Option(help="Approximate border points, or lines or parcels whose vertices they are.")
    ] = None,
    land_cover: LandCover = None,
    markers: Annotated[Markers, Option(help="What the canton's markers are made of.")] = "stone",
    red_numbers: Annotated[RedNumbers, Option(help="What red numbers name.")] = "auto",
    ocr: Annotated[OcrEngine, Option(help="The engine that reads the numbers.")] = "bornage",
    context: Annotated[bool, Option(help="Let the rest of the sheet settle doubtful readings.")] = True,
    scale: Annotated[
        int | None, Option(help="The plan's scale: 1250 for 1:1250. --sheets comes first.")
    ] = None,
    dpi: Annotated[float | None, Option(help="The scans' resolution, in place of their own tag.")] = None,
    crs: Crs = None,
    gcps: Annotated[Path | None, Option(help="A file of control points, for a single scan.")] = None,
    transform: Transform = "auto",
    reference: Reference = None,
    adjust: Annotated[bool, Option(help="Move sheets within their residuals to close the seams.")] = True,
    join: Join = False,
    zoom: Annotated[
        float | None, Option(help="Resample by this factor, not by the width of the lines.")
    ] = None,
    models: Annotated[Path | None, Option(help="Model folders to use in place of the shipped ones.")] = None,
) -> Settings:
    return Settings(**locals())


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command an option for each field of the `Settings` that it takes first."""
    shared = inspect.signature(_settings).parameters
    _, *own = inspect.signature(command).parameters.values()

    @wraps(command)
    def whole(**given: Any) -> None:
        command(_settings(**{name: given.pop(name) for name in shared}), **given)

    whole.__signature__ = inspect.Signature([*own, *shared.values()])  # type: ignore[attr-defined]
    whole.__annotations__ = {each.name: each.annotation for each in (*own, *shared.values())}
    return whole


def conclude(
    warnings: Iterable[str], lines: Iterable[str], written: Iterable[Path], failures: Iterable[str]
) -> None:
    """Print a run's summary, and leave with `SOME_FAILED` if a scan was left out."""
    for warning in warnings:
        typer.echo(warning, err=True)
    for line in (*lines, *(f"Wrote {typer.format_filename(path)}" for path in written)):
        typer.echo(line)
    if left_out := [f"Left out: {cause}" for cause in failures]:
        typer.echo("\n".join(left_out), err=True)
        raise typer.Exit(SOME_FAILED)
