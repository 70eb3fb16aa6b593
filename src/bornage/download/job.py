"""Downloads a set of sheets into a folder."""

import math
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from bornage.arguments import File, Progress, no_progress
from bornage.download import MOST_TILES, RATE, RETRIES
from bornage.download.assembly import CACHE, Received, assemble, finished_sheet
from bornage.download.client import Client, RetryLaterError
from bornage.download.mosaic import Mosaic, SheetUnavailableError
from bornage.download.planning import Selection, plan
from bornage.download.table import SheetListing
from bornage.errors import DownloadError, SettingsError, check_between
from bornage.georeferencing.crs import parse_crs

FAILURES_IN_A_ROW = 3
"""After these, the fault is the server's or the address's, and the other sheets are not tried."""


@dataclass
class Downloads:
    """Holds the sheets that were chosen, those that lie in the folder, and the failures."""

    planned: list[Mosaic] = field(default_factory=list)
    received: list[Received] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """Why sheets were left out."""


def download(
    source: File,
    output: File,
    *,
    area: File | None = None,
    index: File | None = None,
    sheets: Sequence[str] = (),
    published: str | None = None,
    name: str = "area",
    zoom: int | None = None,
    layer: str | None = None,
    resolution: float | None = None,
    crs: str | None = None,
    tile_size: int | None = None,
    mask: bool = True,
    allow_missing: bool = False,
    rate: float = RATE,
    retries: int = RETRIES,
    max_tiles: int = MOST_TILES,
    dry_run: bool = False,
    overwrite: bool = False,
    progress: Progress = no_progress,
) -> Downloads:
    """Write a GeoTIFF for each sheet, and `sheets.csv`. The same call goes on where one has stopped."""
    for option, value, low, high in (
        ("zoom", zoom, 0, 24),
        ("resolution", resolution, 1e-9, 1e6),
        ("tile-size", tile_size, 16, 4096),
        ("rate", rate, 0.001, 10_000),
        ("retries", retries, 0, 100),
    ):
        check_between(option, value, low, high)
    selection = Selection(
        str(source),
        str(area) if area else None,
        Path(index) if index else None,
        [sheets] if isinstance(sheets, str) else sheets,
        _years(published) if published else None,
        name,
        zoom,
        layer,
        resolution,
        parse_crs(crs, "--crs") if crs else None,
        tile_size,
    )
    with closing(Client(rate, retries)) as client:
        downloads = _planned(plan(selection, client), math.inf if dry_run else max_tiles, mask)
        if not dry_run:
            fetch = partial(assemble, client=client, allow_missing=allow_missing, overwrite=overwrite)
            _fetch_all(downloads, Path(output), fetch, progress, overwrite)
    return downloads


def _years(text: str) -> range:
    if not (match := re.fullmatch(r"(\d{4})(?:[-–](\d{4}))?", str(text).strip())):
        raise SettingsError(f"--published takes a year or a span like 1890-1900, not {text!r}")
    return range(int(match[1]), int(match[2] or match[1]) + 1)


def _planned(steps: Iterable[Mosaic | DownloadError], most_tiles: float, mask: bool) -> Downloads:
    downloads, tiles, in_a_row = Downloads(), 0, 0
    for step in steps:
        if isinstance(step, DownloadError):
            downloads.failures.append(str(step))
            in_a_row += not isinstance(step, SheetUnavailableError)
            if in_a_row == FAILURES_IN_A_ROW and not downloads.planned:
                break
            continue
        downloads.planned.append(step if mask else replace(step, neatline=None))
        if (tiles := tiles + step.most_tiles) > most_tiles:
            raise SettingsError(
                f"this takes more than the limit of {most_tiles:,} tiles: see --dry-run, then choose fewer "
                "sheets or a lower resolution, or raise --max-tiles if the server's terms allow"
            )
    if not downloads.planned:
        raise DownloadError(downloads.failures[0] if downloads.failures else "no sheet fits the choice")
    return downloads


def _fetch_all(
    downloads: Downloads,
    folder: Path,
    fetch: Callable[..., Received],
    progress: Progress,
    overwrite: bool,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    table, in_a_row, count = SheetListing(folder), 0, len(downloads.planned)
    kept = [None if overwrite else finished_sheet(mosaic, folder) for mosaic in downloads.planned]
    try:
        for number, (mosaic, received) in enumerate(zip(downloads.planned, kept, strict=True), 1):
            name = mosaic.info.name
            try:
                if not received:
                    received = fetch(mosaic, folder, progress=partial(progress, name, f"{number} of {count}"))
                    in_a_row = 0
            except DownloadError as error:
                downloads.failures.append(f"{name}: {error}")
                in_a_row = 0 if isinstance(error, SheetUnavailableError) else in_a_row + 1
                if number < count and (in_a_row == FAILURES_IN_A_ROW or isinstance(error, RetryLaterError)):
                    downloads.failures.append(f"{count - number} more, which were not tried")
                    break
            else:
                downloads.received.append(received)
                table.add(mosaic.info, received)
    finally:
        table.write()
        with suppress(OSError):  # it holds the tiles of unfinished sheets
            (folder / CACHE).rmdir()
    if not downloads.received:
        raise DownloadError(downloads.failures[0])
