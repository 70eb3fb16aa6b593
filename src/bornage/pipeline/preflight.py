"""What is known of a job before any scan is decoded, and what already speaks against it."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import TypeAlias

import shapely

from bornage.batch import sheet_names
from bornage.errors import BornageError, SettingsError, TableError
from bornage.georeferencing.crs import check_crs, parse_crs
from bornage.georeferencing.georeference import Georeference
from bornage.georeferencing.sources import place
from bornage.georeferencing.tags import Tags
from bornage.ingestion import Sheet, find_scans, open_scan, scan_digest
from bornage.ingestion.paper import WHITE
from bornage.inputs.register import Register
from bornage.inputs.sheet_table import SheetEntry, SheetTable, read_sheet_table
from bornage.inputs.survey import Survey
from bornage.matching import References
from bornage.matching.valid_areas import given_area
from bornage.settings import AFTER_TRACING, Settings
from bornage.storage import encode
from bornage.storage.sheets import SheetStore, path_digest
from bornage.tiling import Grid

HeaderReader: TypeAlias = Callable[[Path, int | None], Sheet]
"""Gives the `header` of a scan that has the scale given, wherever the scan lies."""


@dataclass(frozen=True)
class PlannedScan:
    """A planned scan has a name, and what the user says of it."""

    path: Path
    name: str
    entry: SheetEntry
    scale: int | None
    """The scale to trace it with: its own, or else that of the sheet which it probably replaces."""

    def described(self, sheet: Sheet) -> Sheet:
        """Return a traced sheet with this name, path and entry."""
        return replace(sheet, name=self.name, source=self.path, **vars(self.entry))


@dataclass(frozen=True)
class CheckedJob:
    """A checked job holds the scans of a run and the user's files, before any scan is decoded."""

    settings: Settings
    references: References
    earlier: SheetStore | None
    scans: Sequence[PlannedScan]

    @property
    def survey(self) -> Survey | None:
        """The survey that is given, or else the one that the earlier result holds."""
        return self.references.survey or (self.earlier.references.survey if self.earlier else None)


def check_scans(
    scans: Sequence[Path], settings: Settings, earlier: SheetStore | None, warn: Callable[[str], None]
) -> CheckedJob:
    """Find the scans among some files and folders, and check the job."""
    paths = find_scans(scans, recursive=settings.recursive)
    read_header = cache(lambda path, scale: header(path, scale, settings)[0])
    return check_job(paths, sheet_names(paths), settings, earlier, warn, read_header)


def check_job(
    paths: Sequence[Path],
    names: Sequence[str],
    settings: Settings,
    earlier: SheetStore | None,
    warn: Callable[[str], None],
    read_header: HeaderReader,
) -> CheckedJob:
    """Read the user's files, warn of the scans that they leave out, and raise if one cannot serve."""
    if not paths:
        raise SettingsError("no scan was given")
    if settings.gcps and len(paths) > 1:
        raise SettingsError("control points belong to one scan: for several, put SCAN.points beside each")
    if earlier and earlier.markers != settings.markers:
        raise SettingsError(f"the result was made with --markers {earlier.markers}: an update must be too")
    table = read_sheet_table(Path(settings.sheets)) if settings.sheets else SheetTable()
    entries = table.describe(paths, settings.scale)
    for gap in table.gaps(paths):
        warn(gap)
    records = earlier.stored.values() if earlier else ()
    known = {key: each.sheet for each in records for key in (each.sheet.source.stem, each.scan)}
    likely = [
        SheetEntry(entry.scale or old.scale, entry.commune or old.commune)
        if (old := known.get(path_digest(path)) or known.get(path.stem))
        else entry
        for path, entry in zip(paths, entries, strict=True)
    ]
    references, stored = References.read(settings), [each.sheet for each in records]
    for gap in _coverage_warnings(references, paths, likely, stored, settings, read_header):
        warn(gap)
    scans = map(PlannedScan, paths, names, entries, (entry.scale for entry in likely))
    return CheckedJob(settings, references, earlier, list(scans))


def tracing_key(inputs: object, scale: int | None, settings: Settings, models: str) -> str:
    """Return a text that changes with whatever could change a scan's graph.

    `inputs` stands for the scan and its side files, in any values that can be stored.
    """
    options = {name: str(value) for name, value in asdict(settings).items() if name not in AFTER_TRACING}
    return hashlib.sha256(encode((inputs, scale, options, models, version("bornage")))).hexdigest()


def scan_key(
    path: Path, scale: int | None, settings: Settings, survey: Survey | None, grid: Grid, models: str
) -> str:
    """Return the `tracing_key` of a file, wherever it lies. Side files count by what is read from them."""
    sheet, tags = header(path, scale, settings)
    inputs = scan_digest(path), sheet.georeference, vars(tags), survey and survey.on(sheet), vars(grid)
    return tracing_key(inputs, scale, settings, models)


def _coverage_warnings(
    references: References,
    paths: Sequence[Path],
    entries: Sequence[SheetEntry],
    kept: Sequence[Sheet],
    settings: Settings,
    read_header: HeaderReader,
) -> Iterator[str]:
    """Yield messages on the scans that the user's files leave out. It raises if one cannot serve the job."""

    def readable() -> Iterator[Sheet]:
        for path, entry in zip(paths, entries, strict=True):
            with suppress(Exception):  # tracing meets the same fault, and names it
                yield read_header(path, entry.scale)

    if settings.crs and not settings.is_in_pixels and not (references.reference or references.survey):
        _check_any_placed(readable(), kept, settings.crs)
    areas, land_cover = references.areas, references.land_cover
    yield from areas.gaps(paths)
    will_search = references.reference or references.survey or len(paths) + len(kept) > 1
    for sheet in readable() if areas.shapes else ():
        if areas.names(sheet.source) and (sheet.georeference.is_placed or not will_search):
            given_area(sheet, areas)
    yield from _register_gaps(references.register, entries, kept, settings)
    if references.survey:
        yield from _survey_gaps(references.survey, readable(), kept, settings)
    if land_cover and not any(
        not each.georeference.is_placed or land_cover.reaches(each) for each in readable()
    ):
        yield f"{land_cover.name} has no building or still water on any scan"


def _check_any_placed(sheets: Iterable[Sheet], kept: Sequence[Sheet], crs: str) -> None:
    """Raise if a CRS is given, but no scan has coordinates for it or a placed sheet to be found on."""
    last = None
    for last in chain(kept, sheets):
        if last.georeference.is_placed:
            return
    if last:
        size_px = (last.scan_width_px, last.scan_height_px)
        check_crs(Georeference(parse_crs(crs, "--crs")), last.source, size_px)


def _survey_gaps(
    survey: Survey, sheets: Iterable[Sheet], kept: Sequence[Sheet], settings: Settings
) -> Iterator[str]:
    """Yield a message if the survey serves only the sheets that are `kept`. It raises if it serves none."""
    causes: list[BornageError] = []
    missed = False
    for sheet in sheets:
        try:
            if len(survey.on(sheet)):
                return
            if survey.will_place(sheet):
                if settings.is_in_pixels:
                    raise SettingsError(
                        f"{sheet.source} has no georeference, and the survey misses its pixels"
                    )
                if not (survey.crs or settings.crs or sheet.dpi or kept):
                    raise SettingsError(
                        f"{settings.survey} names no CRS: give --crs to place {sheet.source} on it"
                    )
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
    """Yield a message on the communes that the register lacks. It raises if it lacks all."""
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
    """Return the sheet as its header and side files tell it, with the scan's pixels as working pixels."""
    with open_scan(path) as scan:
        georeference = place(
            scan,
            crs=settings.crs,
            gcps=Path(settings.gcps) if settings.gcps else None,
            transform=settings.transform,
            will_search=True,
        )
    size = (scan.width_px, scan.height_px)
    dpi = settings.dpi or (scan.tags.dpi[0] if scan.tags.dpi else None)
    sheet = Sheet(
        path.stem, path, *size, *size, 1, dpi, 0, WHITE, georeference, shapely.box(0, 0, *size), scale
    )
    return sheet, scan.tags
