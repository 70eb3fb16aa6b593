"""Measures how far the points of an outside set, such as stations, lie from the patches of a label."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from geopandas import GeoDataFrame

from bornage.arguments import File
from bornage.arrays import Floats, Ints, Mask
from bornage.errors import SettingsError, TableError
from bornage.inputs.tables import as_text, from_text, is_table
from bornage.inputs.vectors import read_features
from bornage.inputs.years import year_in
from bornage.layers import Schema, with_free_names
from bornage.output import check_destination, palette, write_custom
from bornage.output.atomic import check_free, staged
from bornage.output.styles import Style, dot
from bornage.patches.neighbours import PatchCentres, kd_tree, read_centres, to_geocentric
from bornage.patches.options import as_list
from bornage.patches.tables import crs_in


def read_points(path: Path, crs: str | None, reserved: Sequence[str]) -> GeoDataFrame:
    """Read points from a vector file or a table. `crs` is used if the file names none.

    Its columns are renamed where they would take a name that is `reserved`.
    """
    features = read_features(path, allow_missing=True)
    if not set(features.geom_type.dropna()) <= {"Point", "MultiPoint"}:
        raise TableError(f"{path} must hold points only")
    shapes, own = shapely.centroid(features.geometry.to_numpy()), features.crs
    fields = features.drop(columns=features.geometry.name)
    if is_table(path):
        fields = fields.map(from_text, na_action="ignore").astype("string")
    if not (own := own or crs_in(crs or "", "--crs")):
        raise TableError(f"{path} names no CRS: give --crs")
    return GeoDataFrame(with_free_names(fields, reserved, prefix="point_"), geometry=shapes, crs=own)


def years_of(points: GeoDataFrame, heading: str | None, path: Path) -> Floats:
    """Return the year in a column of dates for each point, or NaN where it has none."""
    if heading is None:
        return np.full(len(points), np.nan)
    if not (names := [name for name in points.columns if name.casefold() == heading.casefold()]):
        raise TableError(f"{path} has no column {heading!r}, only {', '.join(points.columns[:-1][:20])}")
    where = f"{path}, column {heading}"
    return np.array([year_in(str(cell), where) for cell in points[names[0]]], float)


LAYER = "points"
FIELDS = ("link", "parent_id", "sheet_year", "distance_m")
COUNTED, OTHER_DATE, OFF_SHEETS = "counted", "other_date", "off_sheets"
CANDIDATES = 16
"""The patches nearest to a point, among which are those of every edition that covers it."""
_STYLE = Style(dot(2), coloured_by="link", colours={COUNTED: palette.SHIFT_COLOUR}, named_by="distance_m")


def distances(
    patches: File,
    points: File,
    labels: Sequence[str],
    output: File | None = None,
    *,
    opened: str | None = None,
    closed: str | None = None,
    year: int | None = None,
    crs: str | None = None,
    overwrite: bool = False,
) -> GeoDataFrame:
    """Return the points, each with its distance to the nearest centre of a patch with one of the labels.

    `opened` and `closed` name the points' columns of dates. A point is counted if it lies on a sheet whose
    year falls between them, and is measured only to such sheets. `year` is for the sheets that have none.
    """
    if output is not None:
        _check(Path(output), overwrite)
    table = read_points(Path(points), crs, FIELDS)
    first, last = (years_of(table, heading, Path(points)) for heading in (opened, closed))
    places = read_centres(Path(patches), "m")
    targets = places.labelled(as_list(labels))
    years = np.array([own or year for own in places.years], float)
    if (opened or closed) and np.isnan(years).any():
        raise SettingsError(
            f"{patches} has no date for {places.sheet_names[np.isnan(years).argmax()]}: "
            "give --year, or --metadata when you predict"
        )
    xy, rows = shapely.get_coordinates(table.geometry.to_numpy(), return_index=True)
    xyz = to_geocentric(xy, table.crs, str(points))
    candidates = _sheets_under(xyz, places)
    fitting = (candidates >= 0) & _between(years[candidates], first[rows, None], last[rows, None])
    sheets = np.full(len(table), -1)
    sheets[rows] = candidates[np.arange(len(rows)), (fitting * 1 + (candidates >= 0)).argmax(axis=1)]
    link, metres = np.where(sheets < 0, OFF_SHEETS, OTHER_DATE), np.full(len(table), np.nan)
    link[counted := rows[fitting.any(axis=1)]] = COUNTED
    dates = years[places.sheets[targets]] if opened or closed else np.zeros(targets.sum())
    metres[counted] = _nearest(
        xyz[fitting.any(axis=1)], first[counted], last[counted], places.xyz[targets], dates
    ).round(1)
    linked = table.assign(
        link=link,
        parent_id=np.array([*places.sheet_names, None])[sheets],
        sheet_year=pd.array(np.append(years, np.nan)[sheets], "Int64"),
        distance_m=metres,
    )
    if output is not None:
        _write(linked, Path(output), overwrite)
    return linked


def _between(years: Floats, first: Floats, last: Floats) -> Mask:
    """Return which years lie between two others. NaN sets no bound."""
    return ~(years < first) & ~(years > last)


def _nearest(xyz: Floats, first: Floats, last: Floats, targets: Floats, years: Floats) -> Floats:
    """Return the distance from each point to the nearest target of its time, or NaN if there is none."""
    metres = np.full(len(xyz), np.nan)
    for year in np.unique(years):
        there = _between(year, first, last)
        gaps, _ = kd_tree(targets[years == year]).query(xyz[there], workers=-1)
        metres[there] = np.fmin(metres[there], gaps)
    return metres


def _sheets_under(xyz: Floats, places: PatchCentres) -> Ints:
    """Return for each point the sheets of its nearest patches, or -1 where one does not reach it."""
    bound = places.reaches.max() * 1.01
    gaps, nearest = kd_tree(places.xyz).query(xyz, k=CANDIDATES, distance_upper_bound=bound, workers=-1)
    sheets = np.append(places.sheets, 0)[nearest]
    return np.where(gaps <= places.reaches[sheets] * 1.01, sheets, -1)


def _check(output: Path, overwrite: bool) -> None:
    if output.suffix.lower() == ".csv":
        check_free(output, [output], overwrite=overwrite)
    else:
        check_destination(output, overwrite=overwrite, layers=[LAYER])


def _write(points: GeoDataFrame, output: Path, overwrite: bool) -> None:
    if output.suffix.lower() != ".csv":
        schemas = {LAYER: Schema("Point", {})}
        write_custom({LAYER: points}, output, schemas=schemas, styles={LAYER: _STYLE}, overwrite=overwrite)
        return
    rows = points.to_wkt(rounding_precision=-1).rename(columns=as_text).astype(object)
    with staged(output, [output], overwrite=overwrite) as draft:
        rows.map(lambda cell: as_text(cell) if isinstance(cell, str) else cell).to_csv(draft, index=False)
