"""The centres of predicted patches, in a space where straight distances are true."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from bornage.arrays import Floats, Ints, Mask
from bornage.errors import GeoreferenceError, SettingsError, TableError
from bornage.inputs.years import PUBLISHED, SURVEYED, year_in
from bornage.patches.columns import LABEL, boxes_in, crs_in, factorised
from bornage.patches.lengths import Unit
from bornage.patches.reading import read_patches

SHEETS_APART_PX = 1e12
"""Pixels of different sheets are kept out of each other's reach along the third axis."""
_GEOCENTRIC = "+proj=geocent +datum=WGS84"


@dataclass(frozen=True)
class Places:
    source: Path
    xyz: Floats
    """In metres from the earth's centre, so that sheets in any CRS are compared alike. Or in pixels."""
    labels: Ints
    label_names: list[str]
    sheets: Ints
    sheet_names: list[str]
    years: list[int | None]
    """For each sheet, that of its survey, or else of its publication."""
    reaches: Floats
    """For each sheet, from the centre of its largest patch to a corner."""

    def labelled(self, labels: Sequence[str]) -> Mask:
        known = [name.casefold() for name in self.label_names]
        if unknown := [label for label in labels if label.casefold() not in known]:
            raise SettingsError(
                f"{self.source} has no patch labelled {unknown[0]!r}, only {', '.join(self.label_names[:20])}"
            )
        wanted = np.isin(known, [label.casefold() for label in labels])
        return np.asarray(wanted[self.labels])


def read_places(path: Path, unit: Unit) -> Places:
    columns = ("coordinates", "crs") if unit == "m" else ("pixel_bounds",)
    labels: dict[str, int] = {}
    sheets: dict[str, int] = {}
    years: dict[int, int | None] = {}
    reaches: dict[int, float] = {}
    parts = []
    for table in filter(len, read_patches(path, ("parent_id", SURVEYED, PUBLISHED, *columns))):
        own = _numbered(table["parent_id"], sheets)
        boxes, place = _located(table, path, unit)
        centres = place((boxes[:, :2] + boxes[:, 2:]) / 2, slice(None))
        sizes = np.hypot(*(boxes[:, 2:] - boxes[:, :2]).T)
        order = np.lexsort((-sizes, own))
        largest = order[np.flatnonzero(np.diff(own[order], prepend=-1))]
        corners = np.linalg.norm(place(boxes[largest, :2], largest) - centres[largest], axis=1)
        for row, reach in zip(largest.tolist(), corners.tolist(), strict=True):
            dates = (
                year_in(str(table[name][row].as_py() or ""), str(path)) for name in (SURVEYED, PUBLISHED)
            )
            years[own[row]] = next(filter(None, dates), None)
            reaches[own[row]] = max(reach, reaches.get(own[row], 0))
        if unit == "px":
            centres[:, 2] = own * SHEETS_APART_PX
        parts.append((centres, _numbered(table[LABEL], labels), own))
    if not parts:
        raise TableError(f"{path} holds no patches")
    xyz, label_codes, sheet_codes = map(np.concatenate, zip(*parts, strict=True))
    codes = range(len(sheets))
    return Places(
        path,
        xyz,
        label_codes,
        list(labels),
        sheet_codes,
        list(sheets),
        [years[code] for code in codes],
        np.array([reaches[code] for code in codes]),
    )


def _numbered(column: pa.ChunkedArray, numbers: dict[str, int]) -> Ints:
    """Values that are new get the next numbers."""
    codes, values = factorised(column)
    return np.array([numbers.setdefault(value, len(numbers)) for value in values], np.int32)[codes]


def _located(
    table: pa.Table, path: Path, unit: Unit
) -> tuple[Floats, Callable[[Floats, Ints | slice], Floats]]:
    """The boxes of the patches, and the function that takes a point of each of some rows into space."""
    if unit == "px":
        return boxes_in(table, "pixel_bounds", path), lambda xy, _: np.pad(xy, ((0, 0), (0, 1)))
    if table["coordinates"].null_count or table["crs"].null_count:
        raise GeoreferenceError(
            f"{path} has patches with no coordinates or no crs, so metres mean nothing: "
            "give the distance in pixels, like 250px, or place the sheets when you predict"
        )
    codes, systems = factorised(table["crs"])

    def place(xy: Floats, rows: Ints | slice) -> Floats:
        xyz = np.empty((len(xy), 3))
        for code, system in enumerate(systems):
            xyz[codes[rows] == code] = in_space(xy[codes[rows] == code], crs_in(system), str(path))
        return xyz

    return boxes_in(table, "coordinates", path), place


def in_space(xy: Floats, crs: CRS | None, what: str) -> Floats:
    """On the ellipsoid. A few metres of error between two datums are nothing beside a patch."""
    try:
        longitudes, latitudes = _to_degrees(crs).transform(*xy.T)
    except ProjError as error:
        raise GeoreferenceError(f"{what} is in a CRS that cannot be placed on the globe") from error
    xyz = np.column_stack(_from_degrees().transform(longitudes, latitudes, np.zeros(len(xy))))
    if not np.isfinite(xyz).all():
        raise GeoreferenceError(f"{what} has coordinates that cannot be in the CRS that it names")
    return xyz


@lru_cache
def _to_degrees(crs: CRS) -> Transformer:
    return Transformer.from_crs(crs, "OGC:CRS84", always_xy=True, allow_ballpark=False)


@lru_cache
def _from_degrees() -> Transformer:
    return Transformer.from_crs("OGC:CRS84", _GEOCENTRIC, always_xy=True)
