"""Placing sheets: on today's cadastre, on a canton, on changed generated ground, and on each other."""

import json
import resource
import time
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import rasterio
import shapely
from geopandas import GeoDataFrame
from PIL import Image
from pyproj import CRS

import bornage
from benchmarks.real import scan_of, score
from benchmarks.series import COUNTS, PLACING, in_pixels
from benchmarks.speed import apart
from bornage.generator import generate_plan
from bornage.georeferencing.features import as_places, as_xy
from bornage.ingestion import Sheet
from bornage.inputs.reference import Reference, read_reference
from bornage.matching.placement import place_sheets
from bornage.matching.placement.references import place_on_reference
from bornage.matching.placement.series import Series
from bornage.pipeline.tracer import Tracer
from bornage.settings import Settings
from bornage.tiling import Grid
from bornage.vectorization import SheetGraph

Traced = tuple[Sheet, SheetGraph]
CANTON_COPIES = 52
"""So many copies of the two communes have 200,000 parcels."""
GENERATED, GENERATED_PX, COMMUNE_SHEETS = 200, 1536, 20
LOST, WRONG_PX = 0.7, 20
"""The reference has lost this share of the boundaries. A sheet that is farther off lies at a wrong place."""


@cache
def tracer(settings: Settings) -> Tracer:
    return Tracer(settings, Grid(), lambda *_: None, None)


def trace(scan: Path, **settings: Any) -> Traced:
    sheet, graph = tracer(Settings(**settings)).trace(scan, scan.stem, None)
    return sheet, graph.placed(sheet.from_map)


def placed(traced: list[Traced], reference: Reference) -> list[Sheet]:
    """Return sheets as the reference alone places them, without the help of their neighbours."""
    series = Series(*zip(*traced, strict=True))
    place_on_reference(series, reference, reference.crs, "reference")
    return series.sheets


def timed(each: Traced, reference: Reference | Path) -> tuple[Sheet, float]:
    """Return a placed sheet, and the processor's seconds for it and for reading the reference."""
    start = time.process_time()
    reference = read_reference(reference) if isinstance(reference, Path) else reference
    (sheet,) = place_sheets(*zip(each), Settings(), reference=reference)
    return sheet, time.process_time() - start


def miss_m(sheet: Sheet, checks: pd.DataFrame) -> float:
    if not sheet.georeference.is_placed:
        return np.inf
    own = checks[checks["sheet"] == sheet.name]
    misses = sheet.georeference.to_map(own[["x", "y"]].to_numpy()) - own[["east", "north"]].to_numpy()
    return float(np.median(np.hypot(*misses.T)))


def on_today(folder: Path, traced: list[Traced]) -> None:
    checks, today = pd.read_csv(folder / "checks.csv"), read_reference(folder / "today.gpkg")
    for each in traced:
        sheet, seconds = timed(each, folder / "today.gpkg")
        ground = shapely.transform(shapely.union_all(each[1].faces), sheet.to_map)
        is_left = ~shapely.intersects(ground, shapely.point_on_surface(today.shapes))
        astray, vain = timed(each, replace(today, shapes=today.shapes[is_left], fields=pd.DataFrame()))
        print(
            f"{sheet.name}: median miss {miss_m(sheet, checks):.1f} m ({sheet.georeference.fit})",
            f"in {seconds:.1f} s;",
            f"without its ground {'PLACED' if astray.georeference.is_placed else 'unplaced'} in {vain:.1f} s",
            flush=True,
        )
        if miss_m(sheet, checks) > 4 or astray.georeference.is_placed or max(seconds, vain) > 5:
            print("  MISSED 4 m, 5 s, and no place without its ground")


def write_canton(folder: Path, file: Path) -> None:
    """Write today's parcels among mirrored and bent copies of them, which no sheet fits."""
    today, rng = read_reference(folder / "today.gpkg"), np.random.default_rng(0)
    centre, parts = shapely.get_coordinates(today.shapes).mean(axis=0), [today.shapes]
    for copy in range(1, CANTON_COPIES):
        xy = shapely.get_coordinates(today.shapes) - centre
        bent = as_places(xy + 90 * np.sin(xy[:, ::-1] / 400 + rng.uniform(0, 7, 2))).conj()
        xy = as_xy(bent * np.exp(7j * rng.random())) + centre + np.array([copy % 8, copy // 8]) * 8000
        parts.append(shapely.set_coordinates(today.shapes.copy(), xy))
    GeoDataFrame(geometry=np.concatenate(parts), crs=today.crs).to_file(file)
    points = np.unique(shapely.get_coordinates(np.concatenate(parts[:9])), axis=0)
    GeoDataFrame(geometry=shapely.points(points), crs=today.crs).to_file(file.with_stem("points"))


def on_canton(folder: Path, file: Path, scan: Path) -> None:
    sheet, seconds = timed(trace(scan), file)
    miss, peak_gb = miss_m(sheet, pd.read_csv(folder / "checks.csv")), resource.getrusage(0).ru_maxrss / 2**20
    print(f"{scan.parent.name} on {file.stem}: miss {miss:.1f} m in {seconds:.1f} s and {peak_gb:.2f} GB")
    if seconds > 30 or peak_gb > 2:
        print("  MISSED 30 s and 2 GB", flush=True)


def changed_boundaries(faces: np.ndarray, others: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a few of the edges between faces, surveyed anew, among as many from other ground."""
    page = shapely.box(1, 1, GENERATED_PX - 1, GENERATED_PX - 1)
    own, new = (
        shapely.get_parts(shapely.line_merge(shapely.union_all(shapely.boundary(each)) & page))
        for each in (faces, others)
    )
    own = own[rng.random(len(own)) > LOST]
    places, copies = np.unique(shapely.get_coordinates(own), axis=0, return_inverse=True)
    own = shapely.set_coordinates(own, (places + rng.normal(0, 0.7, places.shape))[copies])
    return np.concatenate([own, shapely.transform(rng.permutation(new)[: len(own)], np.fliplr)])


def on_generated(scratch: Path, count: int = GENERATED) -> None:
    """Trace generated sheets, and search for each on a commune that is made of twenty of them."""
    outcomes: Counter[str] = Counter()
    for first in range(0, count, COMMUNE_SHEETS):
        rng, traced, faces = np.random.default_rng(first), [], []
        for seed in range(first, first + COMMUNE_SHEETS):
            plan = generate_plan(seed, GENERATED_PX, GENERATED_PX)
            Image.fromarray(plan.rgb).save(scan := scratch / "generated.tif")
            traced.append(trace(scan, zoom=1))
            faces.append(plan.faces)
        factors = rng.uniform(0.1, 0.3, len(faces)) * np.exp(7j * rng.random(len(faces)))
        shifts = (
            2_560_000 + 1_180_000j + 1400 * (np.arange(len(faces)) % 5 + 1j * (np.arange(len(faces)) // 5))
        )
        lines = []
        for index, own in enumerate(faces):
            today = changed_boundaries(own, faces[index - 1], rng)
            xy = as_xy(as_places(shapely.get_coordinates(today)).conj() * factors[index] + shifts[index])
            lines.append(shapely.set_coordinates(today, xy))
        reference = Reference("generated", np.concatenate(lines), CRS(2056), pd.DataFrame())
        checks = np.array([(1, 1), (1, 3), (3, 1), (3, 3)]) * GENERATED_PX / 4
        for sheet, factor, shift in zip(placed(traced, reference), factors, shifts, strict=True):
            misses = (as_places(sheet.georeference.to_map(checks)) - shift) / factor - as_places(
                checks
            ).conj()
            is_right = np.abs(misses).max() < WRONG_PX
            outcomes[
                "unplaced" if not sheet.georeference.is_placed else "right" if is_right else "wrong"
            ] += 1
        print(f"{first + COMMUNE_SHEETS} generated sheets:", json.dumps(outcomes), flush=True)
    if outcomes["right"] < 0.95 * count or outcomes["wrong"]:
        print("  MISSED 95% placed and none wrongly")


def turned_pieces(scan: Path, folder: Path, overlap: float) -> list[Path]:
    """Write a scan's quarters, which overlap by a share of their side. The first alone is placed."""
    rgb, paths = np.asarray(Image.open(scan).convert("RGB")), []
    (height, width), more = rgb.shape[:2], overlap / 4
    for index, degrees in enumerate((0, 33, 115, 250)):
        columns, rows = (
            slice(round(side * (0.5 - more)), side) if is_far else slice(0, round(side * (0.5 + more)))
            for side, is_far in ((width, index % 2), (height, index // 2))
        )
        piece = Image.fromarray(rgb[rows, columns]).rotate(degrees, Image.Resampling.BICUBIC, expand=True)
        piece.save(path := folder / f"piece{index}.tif")
        paths.append(path)
    with rasterio.open(paths[0], "r+") as file:
        file.crs, file.transform = "EPSG:2056", PLACING
    return paths


def on_each_other(sheet: Path, scratch: Path) -> None:
    whole = score(sheet, bornage.vectorize(scan_of(sheet)), scratch)
    print(f"{sheet.name}, whole:", json.dumps(whole))
    for overlap in (0.05, 0.2):
        layers = bornage.vectorize(turned_pieces(scan_of(sheet), scratch, overlap))
        joined = score(sheet, in_pixels(layers), scratch)
        print(f"{sheet.name}, in turned pieces that overlap by {overlap}:", json.dumps(joined), flush=True)
        for name in whole.keys() - set(COUNTS):
            if whole[name] - joined[name] > 0.02:
                print(f"  MISSED {name} within 0.02")


def main(shared: Path, scratch: Path) -> None:
    folder = shared / "placing"
    on_today(folder, [trace(scan) for scan in sorted((folder / "sheets").glob("*.png"))])
    write_canton(folder, canton := scratch / "canton.gpkg")
    for file in (canton, canton.with_stem("points")):
        for scan in (
            folder / "sheets" / "cyr-C1.png",
            scan_of(shared / "plans" / "venice"),
        ):  # one is not in it
            apart(on_canton, folder, file, scan)
    on_each_other(shared / "plans" / "venice", scratch)
    on_generated(scratch)
