"""Joining sheets: real ones cut in pieces, a generated series, and a series of 200."""

import json
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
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
from bornage.matching import References, match
from bornage.output import write_parts
from bornage.pipeline.tracer import Tracer
from bornage.settings import Settings
from bornage.storage import Archive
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


@dataclass
class Mirrored(Sequence[SheetGraph]):
    """Pieces of one scan, mirrored again and again so that their lines run on. Each copy is a commune."""

    traced: list[tuple[Sheet, SheetGraph]]
    rows: int
    columns: int
    seconds: float = 0
    """Spent on making graphs."""

    def __len__(self) -> int:
        return len(self.traced) * self.rows * self.columns

    def __getitem__(self, index: int) -> SheetGraph:
        began, (factor, shift) = time.process_time(), self._motion(index)
        graph = self.traced[index % len(self.traced)][1].placed(lambda xy: xy * factor + shift)
        self.seconds += time.process_time() - began
        return graph

    def sheet(self, index: int) -> Sheet:
        (factor, shift), (sheet, _) = self._motion(index), self.traced[index % len(self.traced)]
        corner, right, down = sheet.georeference.to_map(np.array([(0.0, 0), (1, 0), (0, 1)])) * factor + shift
        mapping = Polynomial.from_affine(np.column_stack([right - corner, down - corner, corner]))
        placing = replace(sheet.georeference, mapping=mapping)
        return replace(sheet, name=str(index), commune=str(index // len(self.traced)), georeference=placing)

    def _motion(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        low, high = shapely.total_bounds([sheet.footprint for sheet, _ in self.traced]).reshape(2, 2)
        place = np.array(divmod(index // len(self.traced), self.rows))
        return 1 - 2 * (place % 2), place * (high - low) + place % 2 * (low + high)


def many(
    traced: list[tuple[Sheet, SheetGraph]], rows: int, columns: int, each_s: float, scratch: Path
) -> None:
    """Needs Linux, which tells a process's peak memory."""
    graphs, matching_s = Mirrored(traced, rows, columns), 0.0
    sheets = [graphs.sheet(index) for index in range(len(graphs))]

    def timed(parts):
        nonlocal matching_s
        began = time.process_time()
        for part in parts:
            matching_s += time.process_time() - began
            yield part
            began = time.process_time()

    with tempfile.TemporaryFile() as kept:
        archive, began = Archive(kept, Settings()), time.process_time()
        parts = match(sheets, graphs, Settings(), References(), "", lambda each: archive.put(each, ""))
        write_parts(timed(parts), scratch / "many.gpkg", overwrite=True, annex=archive.write)
    writing_s, matching_s = time.process_time() - began - matching_s, matching_s - graphs.seconds
    peak_mb = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    share = matching_s / (each_s * len(sheets))
    print(
        f"{len(sheets)} sheets: matching {matching_s:.1f} s, {share:.3f} of tracing; "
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
