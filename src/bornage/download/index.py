"""Reads which sheets are wanted: an area, or the entries of a sheet index."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import shapely
from geopandas import GeoSeries
from pyproj import CRS

from bornage.download.mosaic import SheetInfo, file_names
from bornage.errors import SettingsError, TableError
from bornage.inputs.tables import matching_columns
from bornage.inputs.vectors import read_features
from bornage.inputs.years import year_in

DEGREES = CRS("EPSG:4326")
NAME_HEADINGS = ("image", "file(name)?", "name|nom", "sheet(name|no|number|id)?|feuille|blatt", "id")
TITLE_HEADINGS = ("wfstitle", "title|titre|titel|label", "sheet|name")
SURVEYED_HEADINGS = ("survend|surveydate|surveyed|revised",)
PUBLISHED_HEADINGS = ("pubend|published(date)?|datepub",)
YEAR_HEADINGS = ("date|datum", "year|annee|jahr")
EDGE_PARTS = 64
"""Outlines are cut this finely before they change CRS, in which their sides may curve."""


@dataclass(frozen=True)
class Outline:
    """An outline is an area on the ground, with its CRS."""

    shape: shapely.Geometry
    crs: CRS

    def within(self, crs: CRS) -> shapely.Geometry:
        """Return the shape in another CRS."""
        fine = self.shape.segmentize(self.shape.length / EDGE_PARTS)
        moved = GeoSeries([fine], crs=self.crs).to_crs(crs).iloc[0]
        if not all(map(math.isfinite, moved.bounds)):
            raise SettingsError(f"the area lies outside the reach of {crs.name}")
        return moved

    def meets(self, other: "Outline") -> bool:
        """Return whether two outlines share more than an edge."""
        return bool(self.shape.intersection(shapely.make_valid(other.within(self.crs))).area)


@dataclass(frozen=True)
class IndexEntry:
    """Holds a sheet of an index, with all its fields as text."""

    info: SheetInfo
    outline: Outline
    fields: Mapping[str, str]


def read_area(area: str, crs: CRS | None) -> Outline:
    """Read four numbers, in degrees unless there is a `crs`, or a file of polygons."""
    try:
        west, south, east, north = map(float, re.split(r"[,\s]+", area.strip()))
    except ValueError:
        if not os.path.exists(area.partition("|")[0]):  # noqa: PTH110 (a Path raises for a long name)
            raise SettingsError(
                f"--area takes WEST,SOUTH,EAST,NORTH or a file, and {area!r} is neither"
            ) from None
        outlines = [entry.outline for entry in read_index(Path(area), crs)]
        return Outline(shapely.union_all([each.shape for each in outlines]), outlines[0].crs)
    if not (-math.inf < west < east < math.inf and -math.inf < south < north < math.inf):
        raise SettingsError(f"--area {area}: give WEST,SOUTH,EAST,NORTH, with the smaller numbers first")
    return _outline(shapely.box(west, south, east, north), crs or DEGREES, f"--area {area}")


def read_index(path: Path, crs: CRS | None = None) -> list[IndexEntry]:
    """Read a vector file with a polygon for each sheet. `crs` serves if it names none."""
    features = read_features(path)
    if not len(features):
        raise TableError(f"{path} holds no polygons")
    if not (crs := features.crs or crs):
        raise TableError(f"{path} names no CRS: give --crs")
    table = pd.DataFrame(features.drop(columns=features.geometry.name)).astype("string").fillna("")
    rows = [dict(zip(table.columns, row, strict=True)) for row in table.to_numpy()]
    names = file_names([_name(row) or f"sheet_{number}" for number, row in enumerate(rows, 1)])
    return [
        IndexEntry(
            SheetInfo(name, _field(row, TITLE_HEADINGS), *_years(row)),
            _outline(shape, crs, f"{path}, {name}"),
            row,
        )
        for name, row, shape in zip(names, rows, features.geometry, strict=True)
    ]


def is_chosen(info: SheetInfo, texts: Sequence[str], published: range | None) -> bool:
    """Return whether a sheet fits the years, and one of the texts by its name or whole words of its title."""
    named = (
        text.casefold() in (info.name.casefold(), info.name.casefold().removeprefix("map_"))
        or re.search(rf"(?<!\w){re.escape(text)}(?!\w)", info.title, re.IGNORECASE)
        for text in texts
    )
    return (not texts or any(named)) and (published is None or info.published in published)


def check_names(infos: Sequence[SheetInfo], texts: Sequence[str]) -> None:
    """Raise if a text chooses no sheet. A misspelt name would otherwise pass unseen beside right ones."""
    for text in texts:
        if not any(is_chosen(info, [text], None) for info in infos):
            raise SettingsError(f"no sheet is named {text!r}, or has those words in its title")


def years_in(text: str) -> tuple[int | None, int | None]:
    """Return the years of the last survey and of publication, from "Revised: 1895, Published: 1896"."""
    surveyed, published = (
        year_in(
            " ".join(re.findall(rf"(?:{words})\W*((?:ca?\b|to\b|and\b|\d|[^\w<])*)", text, re.IGNORECASE))
        )
        for words in ("surveyed|revised", "published")
    )
    return surveyed, published


def _outline(shape: shapely.Geometry | None, crs: CRS, where: str) -> Outline:
    if shape is None or not (valid := shapely.make_valid(shape, method="structure")).area:
        raise TableError(f"{where} is no polygon")
    west, south, east, north = valid.bounds
    if crs.is_geographic and (max(-west, east) > 180 or max(-south, north) > 90):
        raise TableError(f"{where} is not in degrees: name its CRS")
    return Outline(shapely.force_2d(valid), crs)


def _field(row: Mapping[str, str], headings: Sequence[str]) -> str:
    values = list(row.values())
    return next(filter(None, (values[n] for n in matching_columns(list(row), headings))), "")


def _name(row: Mapping[str, str]) -> str:
    """The sheets of the National Library of Scotland are named as MapReader names them."""
    image, name = _field(row, NAME_HEADINGS[:1]), _field(row, NAME_HEADINGS)
    return f"map_{image}" if image.isdecimal() else re.sub(r"(?i)\.(tiff?|jpe?g|png|jp2)$", "", name)


def _years(row: Mapping[str, str]) -> tuple[int | None, int | None]:
    surveyed, published = years_in(" < ".join(row.values()))
    return (
        year_in(_field(row, SURVEYED_HEADINGS)) or surveyed,
        year_in(_field(row, PUBLISHED_HEADINGS)) or published or year_in(_field(row, YEAR_HEADINGS)),
    )
