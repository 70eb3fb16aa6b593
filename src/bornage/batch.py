"""What lets several scans share one result: distinct names, and one coordinate system."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from bornage.errors import GeoreferenceError
from bornage.ingestion import Sheet


def sheet_names(paths: Sequence[Path]) -> list[str]:
    """The stem of each scan, or as much more of its path as tells it from the others."""
    stems, names = Counter(path.stem for path in paths), Counter(path.name for path in paths)
    return [
        path.stem if stems[path.stem] == 1 else path.name if names[path.name] == 1 else str(path)
        for path in paths
    ]


def in_one_system(sheets: Sequence[Sheet]) -> list[Sheet | GeoreferenceError]:
    """Each sheet if it is in the commonest coordinate system, and else the reason to leave it out."""
    systems = [_system(sheet) for sheet in sheets]
    ((commonest, _),) = Counter(systems).most_common(1)
    usual = sheets[systems.index(commonest)]
    return [
        replace(sheet, georeference=replace(sheet.georeference, crs=usual.georeference.crs))
        if system == commonest
        else GeoreferenceError(
            f"{sheet.source} {_told(sheet)}, but {usual.source} {_told(usual)}: run them apart"
        )
        for sheet, system in zip(sheets, systems, strict=True)
    ]


def _system(sheet: Sheet) -> object:
    """Equal for all spellings of one CRS, such as a GeoTIFF's code and a .prj file's text."""
    crs = sheet.georeference.crs
    return (crs.to_epsg() or crs.to_wkt()) if crs else _told(sheet)


def _told(sheet: Sheet) -> str:
    if crs := sheet.georeference.crs:
        return f"is in {crs.name}"
    return "has no georeference" if sheet.georeference.method == "none" else "names no CRS (give --crs)"
