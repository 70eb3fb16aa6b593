"""Joining sheets: real ones cut in pieces, a generated series, and a series of 200."""

import json
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import rasterio
import shapely
from PIL import Image
from scipy.spatial import KDTree

import bornage
from benchmarks.real import scan_of, score
from benchmarks.speed import apart
from bornage.evaluation import match_faces
from bornage.generator.series import Series, generate_series
from bornage.georeferencing.transforms import Polynomial
from bornage.ingestion import Sheet
from bornage.layers import Layers
from bornage.matching import PlacedSheet, References, Tracing, match_sheets
from bornage.pipeline.delivery import Destination, deliver
from bornage.pipeline.job import Job, TracedScan
from bornage.pipeline.tracer import Tracer
from bornage.settings import Settings
from bornage.storage.sheets import graph_in_pixels
from bornage.tiling import Grid
from bornage.vectorization import SheetGraph

PLACING = rasterio.Affine(0.25, 0, 2_500_000, 0, -0.25, 1_120_000)
OVERLAP_PX = 200
SEAM_REASONS = ("sheets_disagree", "open_seam", "carried_line", "number_conflict", "gap")
COUNTS = ("face_count", "median_vertices")
SAME_POINT_M = 1.7
"""8 px of the generated series, within which two sheets must show one point."""


def cut(scan: Path, folder: Path, rows: int, columns: int, overlap_px: int = OVERLAP_PX) -> list[Path]:
    """The scan as georeferenced pieces, each of which shares a strip of that width with the next."""
    folder.mkdir(exist_ok=True)
    rgb, paths = np.asarray(Image.open(scan).convert("RGB")), []
    for row, column in product(range(rows), range(columns)):
        (top, bottom), (left, right) = (
            (max(side * at // count - overlap_px // 2, 0), side * (at + 1) // count + overlap_px // 2)
            for side, at, count in ((rgb.shape[0], row, rows), (rgb.shape[1], column, columns))
        )
        piece = np.moveaxis(rgb[top:bottom, left:right], -1, 0)
        place = {"crs": "EPSG:2056", "transform": PLACING * rasterio.Affine.translation(left, top)}
        paths.append(folder / f"{row}_{column}.tif")
        with rasterio.open(paths[-1], "w", "GTiff", *piece.shape[::-1], dtype="uint8", **place) as file:
            file.write(piece)
    return paths


def in_pixels(layers: Layers) -> Layers:
    """A result of the pieces, where that of the whole scan lies."""
    back = (rasterio.Affine.scale(1, -1) * ~PLACING).to_shapely()
    return {
        name: layer.set_geometry(layer.affine_transform(back)).set_crs(None, allow_override=True)
        for name, layer in layers.items()
    }


def pieces_against_whole(sheet: Path, rows: int, columns: int, scratch: Path) -> None:
    whole = score(sheet, bornage.vectorize(scan_of(sheet)), scratch)
    layers = bornage.vectorize(cut(scan_of(sheet), scratch / sheet.name, rows, columns))
    joined = score(sheet, in_pixels(layers), scratch)
    print(f"{sheet.name}, whole:", json.dumps(whole))
    print(f"{sheet.name}, in {rows * columns} pieces:", json.dumps(joined), flush=True)
    print("  review items about seams:", layers["review"]["reason"].isin(SEAM_REASONS).sum())
    for name, figure in whole.items():
        if abs(joined[name] - figure) > 0.02 * (figure if name in COUNTS else 1):
            print(f"  MISSED {name} within 0.02")


def series_figures(truth: Series, layers: Layers) -> dict[str, float]:
    parcels, points = layers["parcels"], layers["border_points"]
    true, crossing = truth.parcels.geometry.to_numpy(), truth.parcels["crosses_seam"].to_numpy()
    met = np.isin(np.arange(len(true)), match_faces(true, parcels.geometry.to_numpy(), 0.9).true)

    found, holder = truth.parcels.sindex.query(parcels.representative_point(), "within")
    inside = parcels.iloc[found].assign(holder=holder).dropna(subset="number")
    doubled = inside.groupby(["holder", "number"])["sheet"].nunique() > 1
    apart_m, nearest = KDTree(truth.border_points.get_coordinates()).query(points.get_coordinates())
    return {
        "valid_coverage": int(shapely.coverage_is_valid(layers["faces"].geometry.to_numpy())),
        "crossing": int(crossing.sum()),
        "crossing_met": round(float(met[crossing].mean()), 3),
        "others_met": round(float(met[~crossing].mean()), 3),
        "parcels_doubled": int(doubled.sum()),
        "points_doubled": int(
            (points.assign(at=nearest)[apart_m < SAME_POINT_M].groupby("at")["sheet"].nunique() > 1).sum()
        ),
    }


def generated(seed: int, scratch: Path) -> None:
    truth = generate_series(seed, scratch / f"series{seed}")
    figures = series_figures(truth, bornage.vectorize(truth.scans, sheets=truth.table))
    print(f"generated series {seed}:", json.dumps(figures), flush=True)
    if figures["crossing_met"] < 0.95:
        print("  MISSED crossing_met >= 0.95")
    if figures["parcels_doubled"] or figures["points_doubled"]:
        print("  MISSED nothing doubled")


def mirrored(
    traced: list[tuple[Sheet, SheetGraph]], rows: int, columns: int
) -> list[tuple[Sheet, SheetGraph]]:
    """Return pieces of one scan, mirrored again and again so that their lines run on. Each copy is a commune.

    The graphs that are given are on the map, and those that are returned in working pixels.
    """
    low, high = shapely.total_bounds([sheet.footprint for sheet, _ in traced]).reshape(2, 2)
    graphs, copies = [graph_in_pixels(*each) for each in traced], []
    for commune, place in enumerate(map(np.array, product(range(columns), range(rows)))):
        factor, shift = 1 - 2 * (place % 2), place * (high - low) + place % 2 * (low + high)
        for (sheet, _), graph in zip(traced, graphs, strict=True):
            corner, right, down = (
                sheet.georeference.to_map(np.array([(0.0, 0), (1, 0), (0, 1)])) * factor + shift
            )
            mapping = Polynomial.from_affine(np.column_stack([right - corner, down - corner, corner]))
            placing = replace(sheet.georeference, mapping=mapping)
            copies.append(
                (replace(sheet, name=str(len(copies)), commune=str(commune), georeference=placing), graph)
            )
    return copies


def write_series(copies: list[tuple[Sheet, SheetGraph]], file: Path) -> None:
    """Write the result of sheets whose graphs are in working pixels, as the command would."""
    graphs = {sheet.name: graph for sheet, graph in copies}
    scans = [TracedScan(sheet, sheet.name) for sheet, _ in copies]
    job = Job(Settings(), References(), None, scans, graphs.__getitem__, "")
    deliver(job, Destination(file, overwrite=True), lambda *_: None)


def many(
    traced: list[tuple[Sheet, SheetGraph]], rows: int, columns: int, each_s: float, scratch: Path
) -> None:
    """Needs Linux, which tells a process's peak memory."""
    copies, began = mirrored(traced, rows, columns), time.process_time()
    graphs = {sheet.name: graph for sheet, graph in copies}

    def load(sheet: Sheet) -> PlacedSheet:
        return Tracing.of(sheet, graphs[sheet.name], Settings(), References(), "").placed(sheet)

    for _ in match_sheets([sheet for sheet, _ in copies], load, Settings(), References()):
        pass
    matching_s = time.process_time() - began
    write_series(copies, scratch / "many.gpkg")
    writing_s = time.process_time() - began - 2 * matching_s
    peak_mb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    share = matching_s / (each_s * len(copies))
    print(
        f"{len(copies)} sheets: matching {matching_s:.1f} s, {share:.3f} of tracing; "
        f"writing {writing_s:.1f} s; peak {peak_mb:.0f} MB",
        *(["\n  MISSED a tenth of tracing"] if share > 0.1 else []),
        flush=True,
    )


def main(shared: Path, scratch: Path) -> None:
    pieces_against_whole(shared / "plans" / "venice", 2, 2, scratch)
    pieces_against_whole(shared / "plans" / "blajan", 2, 2, scratch)
    for seed in (1, 2, 3):
        generated(seed, scratch)

    tracer, began = Tracer(Settings(), Grid(), lambda *_: None, None), time.process_time()
    traced = [tracer.trace(path, path.stem, None) for path in sorted((scratch / "venice").iterdir())]
    each_s = (time.process_time() - began) / len(traced)
    print(f"tracing a quarter of Venice: {each_s:.2f} s of CPU time")
    for rows, columns in ((3, 4), (5, 10)):
        apart(many, traced, rows, columns, each_s, scratch)
