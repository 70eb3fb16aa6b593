"""Generates a series of georeferenced sheets, with the truth of the territory that they share."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import shapely
from geopandas import GeoDataFrame

from bornage.arrays import Bytes, Floats, Geometries
from bornage.generator.drafting import DPI, ENDINGS, Page, draw_sheet
from bornage.generator.sampling import Rng, across
from bornage.generator.territory import COMMUNES, Territory, lay_out_territory
from bornage.generator.topology import OUTSIDE
from bornage.legend import Cover

CRS = "EPSG:2056"
NORTH_WEST = (2_490_000, 1_115_000)
INCH_M = 0.0254


@dataclass(frozen=True)
class Series:
    """A series is a set of scan files, with its truth in map coordinates."""

    scans: tuple[Path, ...]
    table: Path
    """What `--sheets` takes."""
    parcels: GeoDataFrame
    """With `number`, `commune` and `crosses_seam`."""
    faces: GeoDataFrame
    """With `class`, `parcel_number` and `commune`."""
    areas: GeoDataFrame
    """With `sheet`, `scale`, `commune`, and the largest `error_px` of the sheet's georeference."""
    border_points: GeoDataFrame
    """Every corner of a parcel, with the `category` of its symbol if it has one."""


def generate_series(
    seed: int,
    folder: Path,
    *,
    rows: int = 3,
    columns: int = 3,
    scales: tuple[int, int] = (1000, 1250),
    error_px: float = 3.0,
) -> Series:
    """Write GeoTIFFs and `sheets.csv` into a folder. The same arguments give the same series.

    The western column is a commune of its own. Every other sheet is at the first of the `scales`.
    """
    territory = lay_out_territory(Rng(seed), rows, columns)
    pixel_m = INCH_M / DPI * max(scales)

    def to_map(xy: Floats) -> Floats:
        return np.asarray(xy * (pixel_m, -pixel_m) + NORTH_WEST)

    folder.mkdir(parents=True, exist_ok=True)
    sheets = []
    for index, (area, commune) in enumerate(zip(territory.areas, territory.area_communes, strict=True)):
        rng, scale = Rng((seed, index + 1)), scales[1 - index % 2]
        page = Page.around(area, max(scales) / scale, rng.about(0.03))
        rgb = draw_sheet(rng, territory, area, page, ENDINGS[(index + index // columns) % len(ENDINGS)])
        corners = np.array([(0, 0), (1, 0), (0, 1), (1, 1)], float) * (page.width_px, page.height_px)
        worst_px = error_px * rng.between(0.4, 1)
        believed = to_map(page.to_territory(corners + _errors(rng, corners, worst_px)))
        name = f"{COMMUNES[commune]}_{index + 1:02}"
        _write_scan(folder / f"{name}.tif", rgb, believed)
        sheets.append((name, scale, COMMUNES[commune], str(1845 + index), worst_px))
    table = pd.DataFrame(sheets, columns=["sheet", "scale", "commune", "date", "error_px"])
    files = table.assign(file=table["sheet"] + ".tif")[["file", "scale", "commune", "date"]]
    files.to_csv(folder / "sheets.csv", index=False)

    def layer(shapes: Geometries, fields: object) -> GeoDataFrame:
        return GeoDataFrame(fields, geometry=shapely.transform(shapes, to_map), crs=CRS)

    parcels, faces = _fields(territory)
    return Series(
        tuple(folder / name for name in files["file"]),
        folder / "sheets.csv",
        layer(territory.parcels, parcels),
        layer(territory.topology.faces, faces),
        layer(territory.areas, table),
        layer(
            shapely.points(territory.points), {"category": [each or None for each in territory.categories]}
        ),
    )


def _errors(rng: Rng, corners: Floats, worst_px: float) -> Floats:
    """Return the errors of a georeference at the corners: a shift and a slight turn."""
    errors = rng.heading() + across(corners - corners.mean(axis=0)) / corners.max() * rng.about(0.5)
    return np.asarray(errors * worst_px / np.hypot(*errors.T).max())


def _write_scan(path: Path, rgb: Bytes, corners: Floats) -> None:
    height, width, count = rgb.shape
    steps = np.column_stack(
        [(corners[1] - corners[0]) / width, (corners[2] - corners[0]) / height, corners[0]]
    )
    place = {"crs": CRS, "transform": rasterio.Affine(*steps.ravel())}
    with rasterio.open(path, "w", "GTiff", width, height, count, dtype="uint8", **place) as scan:
        scan.write(np.moveaxis(rgb, -1, 0))


def _fields(territory: Territory) -> tuple[dict[str, object], dict[str, object]]:
    """Return the attributes of the parcels and those of the faces."""
    numbers, communes = territory.numbers.astype(str), np.array(COMMUNES)[territory.communes]
    owners = territory.topology.parcels
    return {"number": numbers, "commune": communes, "crosses_seam": territory.crossing}, {
        "class": [Cover(cover).name.lower() for cover in territory.topology.covers],
        "parcel_number": [None if owner == OUTSIDE else numbers[owner] for owner in owners],
        "commune": [None if owner == OUTSIDE else communes[owner] for owner in owners],
    }
