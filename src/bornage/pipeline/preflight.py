"""What is known of a job before any scan is decoded, and what already speaks against it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import TypeAlias

import shapely

from bornage.errors import BornageError, SettingsError, TableError
from bornage.georeferencing.sources import place
from bornage.georeferencing.tags import Tags
from bornage.ingestion import Sheet, open_scan, scan_digest
from bornage.ingestion.paper import WHITE
from bornage.inputs.register import Register
from bornage.inputs.sheet_table import SheetEntry
from bornage.inputs.survey import Survey
from bornage.matching import References
from bornage.matching.valid_areas import given_area
from bornage.settings import AFTER_TRACING, Settings
from bornage.storage import encode
from bornage.tiling import Grid

HeaderReader: TypeAlias = Callable[[Path, int | None], Sheet]
"""Gives the `header` of a scan that has the scale given, wherever the scan lies."""


def tracing_key(
    path: Path, scale: int | None, settings: Settings, survey: Survey | None, grid: Grid, models: str
) -> str:
    """Changes with whatever could change a scan's graph. Side files count by what is read from them."""
    sheet, tags = header(path, scale, settings)
    digest = hashlib.sha256(scan_digest(path).encode())
    options = {name: str(value) for name, value in asdict(settings).items() if name not in AFTER_TRACING}
    survey_px = survey.on(sheet) if survey else None
    place_and_scale = (path.resolve(), sheet.georeference, scale)
    digest.update(
        encode((place_and_scale, vars(tags), survey_px, options, vars(grid), models, version("bornage")))
    )
    return digest.hexdigest()


def coverage_warnings(
    references: References,
    paths: Sequence[Path],
    entries: Sequence[SheetEntry],
    kept: Sequence[Sheet],
    settings: Settings,
    peek: HeaderReader,
) -> Iterator[str]:
    """Messages on the scans that the user's files leave out. It raises if a file cannot serve the job."""

    def readable() -> Iterator[Sheet]:
        for path, entry in zip(paths, entries, strict=True):
            with suppress(Exception):  # tracing meets the same fault, and names it
                yield peek(path, entry.scale)

    areas, land_cover = references.areas, references.land_cover
    yield from areas.gaps(paths)
    for sheet in readable() if areas.shapes else ():
        if areas.names(sheet.source):
            given_area(sheet, areas)
    yield from _register_gaps(references.register, entries, kept, settings)
    if references.survey:
        yield from _survey_gaps(references.survey, readable(), kept, settings)
    if land_cover and not any(map(land_cover.reaches, readable())):
        yield f"{land_cover.name} has no building or still water on any scan"


def _survey_gaps(
    survey: Survey, sheets: Iterable[Sheet], kept: Sequence[Sheet], settings: Settings
) -> Iterator[str]:
    """A message if the survey serves only sheets that are `kept` from before. It raises if it serves none."""
    causes: list[BornageError] = []
    missed = False
    for sheet in sheets:
        try:
            if len(survey.on(sheet)):
                return
            missed = True
        except BornageError as error:
            causes.append(error)
    if missed and any(len(survey.on(sheet)) for sheet in kept):
        yield f"no point of {settings.survey} lies on the scans of this update"
    elif causes:
        raise causes[-1]
    elif missed:
        raise SettingsError(f"no point of {settings.survey} lies on any scan: check its CRS and theirs")


def _register_gaps(
    register: Register, entries: Sequence[SheetEntry], kept: Sequence[Sheet], settings: Settings
) -> Iterator[str]:
    """A message on the communes that the register lacks. It raises if it lacks all, the `kept` too."""
    communes = dict.fromkeys(entry.commune for entry in entries)
    lacking = [commune or "scans with no commune" for commune in communes if not register.of(commune)]
    if register and len(lacking) == len(communes) and not any(register.of(each.commune) for each in kept):
        raise TableError(
            f"{settings.register} is by commune ({register.communes[0]} is its first), "
            "but no scan is said to be in one that it lists: name their communes in --sheets"
        )
    if register and lacking:
        yield f"{settings.register} has no numbers for: {', '.join(lacking)}"


def header(path: Path, scale: int | None, settings: Settings) -> tuple[Sheet, Tags]:
    """The sheet as far as its header and side files tell it, with the scan's pixels as working pixels."""
    with open_scan(path) as scan:
        georeference = place(scan, crs=settings.crs, gcps=Path(settings.gcps) if settings.gcps else None)
    size = (scan.width_px, scan.height_px)
    dpi = settings.dpi or (scan.tags.dpi[0] if scan.tags.dpi else None)
    sheet = Sheet(
        path.stem, path, *size, *size, 1, dpi, 0, WHITE, georeference, shapely.box(0, 0, *size), scale
    )
    return sheet, scan.tags
