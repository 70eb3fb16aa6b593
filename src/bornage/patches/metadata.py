"""What is known of a sheet beside its pixels: its years, and for MapReader's plain pictures, its place."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from pyproj import CRS

from bornage.errors import TableError
from bornage.ingestion import Georeference
from bornage.ingestion.georeference import Polynomial
from bornage.ingestion.rasters import gdal_session, open_dataset
from bornage.patches.columns import crs_in
from bornage.patches.ids import sheet_key
from bornage.tables import cell_at, find_column, find_heading, from_text, headed, read_rows
from bornage.years import PUBLISHED, SURVEYED, year_in

NAME_HEADINGS = ("name", "parentid", "imageid", "file(name)?", "sheet")
VALUE_HEADINGS = (
    ("surveydate|surveyed|revised",),
    ("publisheddate|published", "date|year"),
    ("coordinates",),
    ("crs",),
)
_NUMBER = re.compile(r"-?\d+\.?\d*(?:e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Metadata:
    surveyed: int | None = None
    published: int | None = None
    bounds: tuple[float, ...] = ()
    """West, south, east and north."""
    crs: CRS | None = None

    def georeference(self, width_px: int, height_px: int) -> Georeference:
        west, south, east, north = self.bounds
        matrix = np.array([[(east - west) / width_px, 0, west], [0, (south - north) / height_px, north]])
        return Georeference(self.crs, "metadata", Polynomial.from_affine(matrix))


def metadata_of(sheet: Path, table: Path | None) -> Metadata:
    """The sheet's row in the table, completed by the years that `bornage download` leaves in the file."""
    rows = read_metadata(table) if table else {}
    row = rows.get(sheet_key(sheet.name)) or rows.get(sheet_key(sheet.stem)) or Metadata()
    with gdal_session(sheet), open_dataset(sheet) as dataset:
        surveyed, published = (year_in(dataset.tags().get(name, "")) for name in (SURVEYED, PUBLISHED))
    return replace(row, surveyed=row.surveyed or surveyed, published=row.published or published)


def read_metadata(path: Path) -> dict[str, Metadata]:
    """A table like MapReader's `metadata.csv`, by `sheet_key`."""
    return _read(path, path.stat().st_mtime_ns if path.exists() else 0)


@lru_cache(maxsize=1)
def _read(path: Path, changed_ns: int) -> dict[str, Metadata]:
    rows = read_rows(path)
    values = "|".join(heading for headings in VALUE_HEADINGS for heading in headings)
    if not (found := find_heading(rows, NAME_HEADINGS, lambda cells: bool(headed(cells, values)))):
        raise TableError(
            f"{path} needs a column 'name', and one of 'survey_date', 'published_date' and 'coordinates'"
        )
    header, *body = rows[found[0] :]
    if not body:
        raise TableError(f"{path} lists no sheets")
    columns = [find_column(path, header, headings) for headings in VALUE_HEADINGS]
    return {
        sheet_key(from_text(cell_at(cells, found[1]))): _entry(
            f"{path}, row {number}", *(cell_at(cells, column) for column in columns)
        )
        for number, cells in body
        if cells != header[1]
    }


def _entry(where: str, surveyed: str, published: str, coordinates: str, crs: str) -> Metadata:
    bounds = tuple(map(float, _NUMBER.findall(coordinates)))
    if coordinates and not (len(bounds) == 4 and bounds[0] < bounds[2] and bounds[1] < bounds[3]):
        raise TableError(f"{where}: {coordinates[:60]!r} is not (west, south, east, north)")
    system = crs_in(crs or "EPSG:4326") if bounds else None
    if system and system.is_geographic and max(map(abs, bounds[1::2])) > 90:
        raise TableError(f"{where}: the coordinates are not degrees; name their CRS in a column 'crs'")
    return Metadata(year_in(surveyed, where), year_in(published, where), bounds, system)
