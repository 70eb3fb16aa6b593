"""What lets several scans share one result: distinct names, and one coordinate system."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np
import shapely
from pyproj import CRS

from bornage.arrays import Floats
from bornage.errors import GeoreferenceError
from bornage.georeferencing.georeference import Georeference
from bornage.ingestion import Sheet
from bornage.inputs.vectors import transformed
from bornage.vectorization import PlacedLabel, SheetGraph
from bornage.vectorization.labels import labels_on_map


def sheet_names(paths: Sequence[Path]) -> list[str]:
    """The stem of each scan, or as much more of its path as tells it from the others."""
    stems, names = Counter(path.stem for path in paths), Counter(path.name for path in paths)
    return [
        path.stem if stems[path.stem] == 1 else path.name if names[path.name] == 1 else str(path)
        for path in paths
    ]


def to_common_crs(sheets: Sequence[Sheet], like: Sheet | None = None) -> list[Sheet | GeoreferenceError]:
    """Each sheet in the commonest coordinate system or that of `like`, or else the reason to leave it out.

    Sheets that have a CRS count together against those that have none, since they can be transformed.
    """
    kinds, systems = Counter(map(_kind, sheets)), Counter(map(_system, sheets))

    def claim(sheet: Sheet) -> tuple[int, bool, int, bool]:
        crs = sheet.georeference.crs
        return kinds[_kind(sheet)], bool(crs), systems[_system(sheet)], bool(crs and crs.is_projected)

    usual = like or max(sheets, key=claim)
    verdicts: list[Sheet | GeoreferenceError] = []
    for sheet in sheets:
        try:
            verdicts.append(replace(sheet, georeference=_in_system_of(usual, sheet)))
        except GeoreferenceError as error:
            verdicts.append(error)
    return verdicts


def reprojected_graph(graph: SheetGraph, old: Sheet, new: Sheet) -> SheetGraph:
    """The graph of a sheet that `to_common_crs` may have given another georeference."""
    if old.georeference.mapping == new.georeference.mapping:
        return graph

    placed = replace(graph, labels=()).placed(partial(reprojected_xy, old=old, new=new))
    return replace(placed, labels=reprojected_labels(graph.labels, old, new))


def reprojected_xy(xy: Floats, old: Sheet, new: Sheet) -> Floats:
    return new.to_map(old.from_map(xy))


def reprojected_labels(labels: Sequence[PlacedLabel], old: Sheet, new: Sheet) -> tuple[PlacedLabel, ...]:
    # Labels are turned as if they lay on a scan, with small steps and rows downwards.
    step = np.abs(old.georeference.mapping.linear).max() * np.array([1, -1])
    labels = [replace(label, place=shapely.transform(label.place, lambda xy: xy / step)) for label in labels]
    return labels_on_map(labels, lambda xy: reprojected_xy(xy * step, old, new))


def _in_system_of(usual: Sheet, sheet: Sheet) -> Georeference:
    own, crs = sheet.georeference, usual.georeference.crs
    if _system(sheet) == _system(usual):
        return replace(own, crs=crs)
    if not (own.crs and crs):
        raise GeoreferenceError(
            f"{sheet.source} {_told(sheet)}, but {usual.source} {_told(usual)}: run them apart"
        )

    def reproject(xy: Floats) -> Floats:
        points = transformed(shapely.points(xy), own.crs, crs, str(sheet.source))
        return np.asarray(shapely.get_coordinates(points))

    if moved := own.in_crs(crs, (sheet.scan_width_px, sheet.scan_height_px), reproject):
        return moved
    raise GeoreferenceError(f"{sheet.source} {_told(sheet)}, and lies outside the reach of {crs.name}")


def _kind(sheet: Sheet) -> str:
    return "has a CRS" if sheet.georeference.crs else _told(sheet)


def _system(sheet: Sheet) -> object:
    return _identity(sheet.georeference.crs) if sheet.georeference.crs else _told(sheet)


@lru_cache
def _identity(crs: CRS) -> object:
    """Equal for all spellings of one CRS, such as a GeoTIFF's code and a .prj file's text."""
    return crs.to_epsg() or crs.to_wkt()


def _told(sheet: Sheet) -> str:
    if crs := sheet.georeference.crs:
        return f"is in {crs.name}"
    return "names no CRS (give --crs)" if sheet.georeference.is_placed else "has no georeference"
