"""Gives the scans of one result distinct names and one coordinate system."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import chain, count
from pathlib import Path

from pyproj import CRS

from bornage.errors import GeoreferenceError
from bornage.georeferencing.georeference import Georeference
from bornage.ingestion import Sheet
from bornage.inputs.vectors import transformed_xy

MOST_FOLDERS = 2
"""A name holds no more of a scan's folders, since a result is passed on to others."""


def sheet_names(paths: Sequence[Path]) -> list[str]:
    """Return the stem of each scan, or as few of its folders as tell it from the others, and never all."""
    stems = Counter(path.stem for path in paths)
    whole = [path.absolute().parts[1:] for path in paths]
    tails = Counter(parts[start:] for parts in whole for start in range(len(parts)))
    names: list[str] = []
    for path, parts in zip(paths, whole, strict=True):
        unique = (parts[-size:] for size in range(1, MOST_FOLDERS + 2) if tails[parts[-size:]] == 1)
        names.append(path.stem if stems[path.stem] == 1 else "/".join(next(unique, parts[-1:])))
    taken: set[str] = set()
    for index, name in enumerate(names):
        names[index] = free_name([name], taken)
        taken.add(names[index])
    return names


def free_name(choices: Sequence[str], taken: Container[str]) -> str:
    """Return the first choice that is not taken, or else the last one with a number after it."""
    numbered = (f"{choices[-1]} ({number})" for number in count(2))
    return next(name for name in chain(choices, numbered) if name not in taken)


def to_common_crs(
    sheets: Sequence[Sheet], like: Sheet | None = None, *, keep_unplaced: bool = False
) -> list[Sheet | GeoreferenceError]:
    """Return each sheet in the commonest CRS or that of `like`, or else the reason to leave it out.

    Sheets that have a CRS count together against those that have none, since they can be transformed. With
    `keep_unplaced`, a sheet with no georeference stays as it is, and has no say.
    """
    kinds, systems = Counter(map(_kind, sheets)), Counter(map(_system, sheets))

    def waits(sheet: Sheet) -> bool:
        return keep_unplaced and not sheet.georeference.is_placed

    def claim(sheet: Sheet) -> tuple[int, bool, int, bool]:
        crs = sheet.georeference.crs
        return kinds[_kind(sheet)], bool(crs), systems[_system(sheet)], bool(crs and crs.is_projected)

    usual = like or max(sheets, key=lambda sheet: (not waits(sheet), claim(sheet)))
    verdicts: list[Sheet | GeoreferenceError] = []
    for sheet in sheets:
        try:
            verdicts.append(
                sheet if waits(sheet) else replace(sheet, georeference=_in_system_of(usual, sheet))
            )
        except GeoreferenceError as error:
            verdicts.append(error)
    return verdicts


def _in_system_of(usual: Sheet, sheet: Sheet) -> Georeference:
    own, crs = sheet.georeference, usual.georeference.crs
    if _system(sheet) == _system(usual):
        return replace(own, crs=crs)
    if not (own.crs and crs):
        raise GeoreferenceError(
            f"{sheet.source} {_told(sheet)}, but {usual.source} {_told(usual)}: run them apart"
        )

    reproject = partial(transformed_xy, source=own.crs, target=crs, what=str(sheet.source))
    if moved := own.in_crs(crs, (sheet.scan_width_px, sheet.scan_height_px), reproject):
        return moved
    raise GeoreferenceError(f"{sheet.source} {_told(sheet)}, and lies outside the reach of {crs.name}")


def _kind(sheet: Sheet) -> str:
    return "has a CRS" if sheet.georeference.crs else _told(sheet)


def _system(sheet: Sheet) -> object:
    return crs_identity(sheet.georeference.crs) if sheet.georeference.crs else _told(sheet)


@lru_cache
def crs_identity(crs: CRS) -> object:
    """Return what is equal for all spellings of one CRS, such as a GeoTIFF's code and a .prj file's text."""
    return crs.to_epsg() or crs.to_wkt()


def _told(sheet: Sheet) -> str:
    if crs := sheet.georeference.crs:
        return f"is in {crs.name}"
    return "names no CRS (give --crs)" if sheet.georeference.is_placed else "has no georeference"
