"""Puts the centres of predicted patches in a metric space, and analyses their neighbourhoods."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from scipy.spatial import KDTree

from bornage.arguments import File
from bornage.arrays import Floats, Ints, Mask
from bornage.errors import GeoreferenceError, SettingsError, TableError
from bornage.inputs.years import PUBLISHED, SURVEYED, year_in
from bornage.patches.options import DENSITY_WITHIN, ISOLATED_WITHIN, Length, Unit, as_list
from bornage.patches.tables import (
    DENSITY,
    LABEL,
    PatchCounts,
    boxes_in,
    check_patches_destination,
    crs_in,
    factorised,
    read_patches,
    write_patches,
)

SHEETS_APART_PX = 1e12
"""Pixels of different sheets are kept out of each other's reach along the third axis."""
_GEOCENTRIC = "+proj=geocent +datum=WGS84"


@dataclass(frozen=True)
class PatchCentres:
    """Holds the centres of all patches in a table, with their labels and their sheets."""

    source: Path
    xyz: Floats
    """The centres in geocentric metres, so that sheets in any CRS are compared alike, or else in pixels."""
    labels: Ints
    label_names: list[str]
    sheets: Ints
    sheet_names: list[str]
    years: list[int | None]
    """The year of each sheet's survey, or else of its publication."""
    reaches: Floats
    """The half diagonal of each sheet's largest patch."""

    def labelled(self, labels: Sequence[str]) -> Mask:
        """Return which patches have one of the labels, whatever its case. An unknown label is an error."""
        known = [name.casefold() for name in self.label_names]
        if unknown := [label for label in labels if label.casefold() not in known]:
            raise SettingsError(
                f"{self.source} has no patch labelled {unknown[0]!r}, only {', '.join(self.label_names[:20])}"
            )
        wanted = np.isin(known, [label.casefold() for label in labels])
        return np.asarray(wanted[self.labels])


def read_centres(path: Path, unit: Unit) -> PatchCentres:
    """Read the centres of predicted patches, in geocentric metres or in pixels."""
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
    return PatchCentres(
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
    """Return the boxes of the patches, and the function that takes a point of some rows into space."""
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
            xyz[codes[rows] == code] = to_geocentric(xy[codes[rows] == code], crs_in(system), str(path))
        return xyz

    return boxes_in(table, "coordinates", path), place


def to_geocentric(xy: Floats, crs: CRS | None, what: str) -> Floats:
    """Transform map points to geocentric metres. A datum's error is negligible beside a patch."""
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


ROUNDING = 1e-6
"""A neighbour at just the given distance counts."""


def kd_tree(xyz: Floats) -> KDTree:
    """Build a k-d tree quickly. Patches lie evenly, so splitting at medians would gain nothing."""
    return KDTree(xyz, leafsize=32, balanced_tree=False, compact_nodes=False)


def isolated(xyz: Floats, reach: float) -> Mask:
    """Return whether each point has no other within reach."""
    distances, _ = kd_tree(xyz).query(xyz, k=[2], distance_upper_bound=reach + ROUNDING, workers=-1)
    return np.asarray(np.isinf(distances[:, 0]))


def shares_around(xyz: Floats, centres: Mask, counted: Mask, reach: float) -> Floats:
    """Return for each of the centres the share of its neighbours within reach that are `counted`."""
    hits, misses = (
        kd_tree(xyz[kind]).query_ball_point(xyz[centres], reach + ROUNDING, return_length=True, workers=-1)
        - kind[centres]
        for kind in (counted, ~counted)
    )
    return np.asarray(hits / np.maximum(hits + misses, 1))


def drop_isolated(
    patches: File,
    output: File,
    labels: Sequence[str],
    *,
    within: str = ISOLATED_WITHIN,
    together: bool = False,
    overwrite: bool = False,
) -> tuple[PatchCounts, dict[str, int]]:
    """Leaves out the patches of these labels that have no other of their label nearby, and counts them.

    With `together`, the labels count as one.
    """
    reach = Length.parse(within, "m")
    check_patches_destination(Path(output), overwrite=overwrite)
    places = read_centres(Path(patches), reach.unit)
    kept, dropped = np.ones(len(places.xyz), bool), {}
    for group in [as_list(labels)] if together else [[label] for label in as_list(labels)]:
        rows = np.flatnonzero(places.labelled(group))
        alone = rows[isolated(places.xyz[rows], reach.value)]
        kept[alone], dropped[" or ".join(group)] = False, len(alone)
    return write_patches(_selected(places.source, kept), Path(output), overwrite=overwrite), dropped


def density(
    patches: File,
    output: File,
    *,
    of: Sequence[str],
    around: Sequence[str],
    within: str = DENSITY_WITHIN,
    at_least: float = 0.0,
    overwrite: bool = False,
) -> PatchCounts:
    """Write the patches labelled as in `around`, with the share of their neighbours that are as in `of`."""
    if not 0 <= at_least <= 1:
        raise SettingsError(f"--at-least is a share from 0 to 1, not {at_least:g}")
    reach = Length.parse(within, "m")
    check_patches_destination(Path(output), overwrite=overwrite)
    places = read_centres(Path(patches), reach.unit)
    centres, counted = (places.labelled(as_list(each)) for each in (around, of))
    shares = np.full(len(centres), -1.0)
    shares[centres] = shares_around(places.xyz, centres, counted, reach.value)
    tables = _selected(places.source, shares >= at_least, shares.round(5))
    return write_patches(tables, Path(output), overwrite=overwrite)


def _selected(path: Path, kept: Mask, shares: Floats | None = None) -> Iterator[pa.Table]:
    start = 0
    for table in read_patches(path):
        rows, start = slice(start, start + len(table)), start + len(table)
        if start > len(kept):
            break
        if shares is not None:
            others = [name for name in table.column_names if name != DENSITY]
            table = table.select(others).append_column(DENSITY, pa.array(shares[rows]))
        yield table.filter(kept[rows])
    if start != len(kept):
        raise TableError(f"{path} was changed while it was being read")
