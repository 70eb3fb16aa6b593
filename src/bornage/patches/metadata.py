"""Reads a sheet's years, and the place of one of MapReader's plain pictures."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath

import numpy as np
from pyproj import CRS

from bornage.errors import TableError
from bornage.georeferencing.georeference import Georeference
from bornage.georeferencing.transforms import Polynomial
from bornage.ingestion import open_scan
from bornage.inputs.sheet_names import name_key
from bornage.inputs.tables import from_text, read_table
from bornage.inputs.years import PUBLISHED, SURVEYED, year_in
from bornage.patches.ids import find_sheet, with_stems
from bornage.patches.tables import crs_in

NAME_HEADINGS = ("name", "parentid", "imageid", "file(name)?", "sheet")
VALUE_HEADINGS = {
    SURVEYED: ("surveydate|surveyed|revised",),
    PUBLISHED: ("publisheddate|published", "date|year"),
    "coordinates": ("coordinates",),
    "crs": ("crs",),
}
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Metadata:
    """Holds a sheet's years of survey and publication, and its bounds on the map, if they are known."""

    surveyed: int | None = None
    published: int | None = None
    bounds: tuple[float, ...] = ()
    """West, south, east and north."""
    crs: CRS | None = None

    def georeference(self, width_px: int, height_px: int) -> Georeference:
        """Return the affine georeference that stretches a picture between the bounds."""
        west, south, east, north = self.bounds
        matrix = np.array([[(east - west) / width_px, 0, west], [0, (south - north) / height_px, north]])
        return Georeference(self.crs, "metadata", Polynomial.from_affine(matrix))


def metadata_of(sheet: Path, table: Path | None) -> Metadata:
    """Return the sheet's row in the table, completed by the years that `bornage download` left in it."""
    row = find_sheet(sheet.name, _rows(table) if table else {}) or Metadata()
    with open_scan(sheet) as scan:
        surveyed, published = (year_in(scan.metadata.get(name, "")) for name in (SURVEYED, PUBLISHED))
    return replace(row, surveyed=row.surveyed or surveyed, published=row.published or published)


def check_metadata(table: Path, sheets: Sequence[Path]) -> None:
    """Raise if the table cannot be read, or is about other sheets."""
    if sheets and not any(find_sheet(sheet.name, _rows(table)) for sheet in sheets):
        raise TableError(f"{table} has a row for none of the sheets, such as {sheets[0].name}")


def _rows(path: Path) -> dict[str, Metadata]:
    """Read a table like MapReader's `metadata.csv`, for `find_sheet`."""
    return _read(path, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=1)
def _read(path: Path, changed_ns: int) -> dict[str, Metadata]:
    table = read_table(path, {"name": NAME_HEADINGS, **VALUE_HEADINGS}, ["name", "|".join(VALUE_HEADINGS)])
    if not table.rows:
        raise TableError(f"{path} lists no sheets")
    entries: dict[str, Metadata] = {}
    totals = table.totals()
    for record in table:
        name = PureWindowsPath(from_text(record["name"])).name
        if not name or (record.number in totals and not PureWindowsPath(name).suffix):
            continue
        entry = _entry(path, where := record.where, *(record[key] for key in VALUE_HEADINGS))
        if entries.setdefault(name_key(name), entry) != entry:
            raise TableError(f"{where} gives {name} other years or coordinates than an earlier row")
    return with_stems(entries)


def _entry(path: Path, where: str, surveyed: str, published: str, coordinates: str, crs: str) -> Metadata:
    bounds = tuple(map(float, _NUMBER.findall(coordinates)))
    if coordinates and not (len(bounds) == 4 and bounds[0] < bounds[2] and bounds[1] < bounds[3]):
        raise TableError(f"{where}: {coordinates[:60]!r} is not (west, south, east, north)")
    system = crs_in(crs or "EPSG:4326", f"{path}, column crs") if bounds else None
    if system and system.is_geographic and max(map(abs, bounds[1::2])) > 90:
        raise TableError(f"{where}: the coordinates are not degrees; name their CRS in a column 'crs'")
    return Metadata(year_in(surveyed, where), year_in(published, where), bounds, system)
