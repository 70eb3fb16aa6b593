"""Draws georeferenced sheets for a canton's truth, whose own scans are not to be had."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import rasterio
import shapely
from geopandas import GeoDataFrame
from scipy.spatial import KDTree

from benchmarks.parcelling import lay_out_through
from bornage.arrays import Bytes, Floats, Mask
from bornage.detection import Symbols
from bornage.evaluation import PointTruth
from bornage.evaluation.points import REACH_MM, pair_nearest
from bornage.generator.boundaries import draw_boundaries
from bornage.generator.canvas import Canvas
from bornage.generator.captions import write_captions
from bornage.generator.sampling import Rng
from bornage.generator.scan_artifacts import age
from bornage.generator.styles import choose_style
from bornage.generator.symbols import choose_symbol_style, draw_decoys, draw_symbols
from bornage.generator.topology import build_topology
from bornage.generator.washes import paint_faces
from bornage.legend import Ink, SymbolKind

SEED = 1906
"""The first of two seeds. Training scenes have another."""
MARGIN_MM = 8
PALETTE_COLOURS = 256
SIGNS = {
    "0": SymbolKind.OUTDATED,
    "1": SymbolKind.RING,
    "2": SymbolKind.RING,
    "3": SymbolKind.CROSS,
    "5": SymbolKind.DOT,
}
INKS = {"n": Ink.BLACK, "b": Ink.BLUE, "r": Ink.RED}


@dataclass(frozen=True)
class Drawn:
    scan: Path
    scale: int
    megapixels: float
    truth: PointTruth
    """Its one box is the whole sheet, and every symbol that was drawn is outlined."""

    @property
    def plan(self) -> str:
        return self.truth.boxes["plan"].iloc[0]


def draw_sheets(
    truth: PointTruth, folder: Path, boxes: list[str] | None = None, seed: int = SEED
) -> list[Drawn]:
    """A sheet for each box that holds points, or for those named. A scan that `folder` holds is kept."""
    sizes = truth.symbols.assign(mm=diameters_m(truth.symbols) * 1000 / truth.symbols["scale"])
    return [
        _sheet(Rng((seed, number)), truth.only("box", [box]), sizes, folder)
        for number, box in enumerate(truth.boxes["box"])
        if box in (boxes or [box]) and (truth.points["box"] == box).any()
    ]


def write_truth(sheets: list[Drawn], path: Path) -> Path:
    """The truth of some sheets as one GeoPackage, with STDL's fields."""
    names = {"plan": "Num_plan", "scale": "Echelle", "box": "Num_box"}
    for index, layer in enumerate(("points", "symbols", "boxes")):
        table = pd.concat([sheet.truth.tables[index] for sheet in sheets]).rename(columns=names)
        classed = table.pop("category").replace("undetermined", None)
        table.assign(Code_type_=classed.str[0], Couleur=classed.str[1]).to_file(
            path, layer=layer, index=False
        )
    return path


def diameters_m(symbols: GeoDataFrame) -> Floats:
    return 2 * np.sqrt(symbols.area.to_numpy() / np.pi)


def _sheet(rng: Rng, truth: PointTruth, sizes: GeoDataFrame, folder: Path) -> Drawn:
    box = truth.boxes.iloc[0]
    mm_m, mm_px = box["scale"] / 1000, rng.size(200, 300) / 25.4
    pixel_m = mm_m / mm_px
    symbols, corners = _completed(rng, truth, sizes, mm_m)
    page = shapely.envelope(
        shapely.union_all([*truth.points.geometry, *symbols.geometry]).buffer(MARGIN_MM * mm_m)
    )
    left, bottom, right, top = page.bounds
    width, height = round((right - left) / pixel_m), round((top - bottom) / pixel_m)
    scan = folder / f"{box['plan']}_{box['box']}.tif"
    if not scan.exists():

        def in_px(xy: Floats) -> Floats:
            return (xy - (left, top)) * (1, -1) / pixel_m

        marks = Symbols(
            in_px(shapely.get_coordinates(symbols.centroid)),
            np.array([SIGNS[name[0]] for name in symbols["category"]], int),
            np.array([INKS.get(name[1], rng.pick(list(Ink))) for name in symbols["category"]], int),
            diameters_m(symbols) / pixel_m,
            np.ones(len(symbols)),
        )
        valid = marks[marks.signs != SymbolKind.OUTDATED]
        nodes = np.vstack([valid.xy, in_px(corners)])
        bare = np.append(valid.signs == SymbolKind.DOT, np.ones(len(corners), bool))
        points = in_px(shapely.get_coordinates(truth.points.geometry))
        rgb = _drawn(rng, (width, height), marks, nodes, bare, points, mm_px)
        placing = rasterio.Affine(pixel_m, 0, left, 0, -pixel_m, top)
        with rasterio.open(scan, "w", "GTiff", width, height, 3, truth.boxes.crs, placing, "uint8") as file:
            file.write(rgb.transpose(2, 0, 1))
    whole = truth.boxes.set_geometry([page], crs=truth.boxes.crs)
    return Drawn(scan, int(box["scale"]), width * height / 1e6, PointTruth(truth.points, symbols, whole))


def _completed(rng: Rng, truth: PointTruth, sizes: GeoDataFrame, mm_m: float) -> tuple[GeoDataFrame, Floats]:
    """All symbols, and the corners that have none.

    A marked point that was not outlined takes the size of a real symbol of its class and scale. Like a bare
    corner, it lies as far off its survey point as the nearest outlined symbol does.
    """
    points = truth.points[truth.points["category"] != "undetermined"].reset_index(drop=True)
    xy, centres = shapely.get_coordinates(points.geometry), truth.symbols.centroid
    offsets = np.full_like(xy, np.nan)
    for name, alike in points.groupby("category"):
        own = centres[truth.symbols["category"] == name].to_numpy()
        rows, partners = pair_nearest(alike.geometry.to_numpy(), own, REACH_MM * mm_m)
        offsets[alike.index[rows]] = shapely.get_coordinates(own[partners]) - xy[alike.index[rows]]
    lone = np.isnan(offsets[:, 0])
    spots = xy[lone] + rng.normal(0, 0.1 * mm_m, (lone.sum(), 2))
    if lone.all():
        spots += rng.heading() * 0.35 * mm_m  # the median offset in Fribourg
    else:
        spots += offsets[~lone][KDTree(xy[~lone]).query(spots)[1]]
    bare: Mask = (points["category"][lone] == "5n").to_numpy(bool)
    added = points[lone][~bare]
    radii = [_real_size_mm(rng, sizes, name, mm_m * 1000) * mm_m / 2 for name in added["category"]]
    added = added.set_geometry(shapely.buffer(shapely.points(spots[~bare]), np.array(radii)), crs=added.crs)
    return pd.concat([truth.symbols, added], ignore_index=True), spots[bare]


def _real_size_mm(rng: Rng, sizes: GeoDataFrame, category: str, scale: float) -> float:
    alike = sizes[sizes["category"] == category]
    apart = (alike["scale"] - scale).abs()
    return rng.pick(alike["mm"][apart == apart.min()].tolist())


def _drawn(
    rng: Rng, size: tuple[int, int], marks: Symbols, nodes: Floats, bare: Mask, points: Floats, mm_px: float
) -> Bytes:
    style, canvas = choose_style(rng, 6 * mm_px), Canvas(*size)
    layout = lay_out_through(rng, shapely.box(0, 0, *size), nodes, bare, points, mm_px)
    ground = build_topology(layout)
    paint_faces(rng, canvas, style, ground)
    draw_boundaries(rng, canvas, style, ground)
    draw_symbols(rng, canvas, style, marks, choose_symbol_style(rng))
    draw_decoys(rng, canvas, style, ground)
    write_captions(rng, canvas, style, layout, ground, ())
    while True:
        rgb, _ = age(rng, canvas, rng.between(0.4, 0.9))
        # The classes are colours, which a grey scan or a poorer palette than the real sheets' would wipe out.
        if len(np.unique(rgb[::3, ::3] @ (1 << 16, 1 << 8, 1))) > PALETTE_COLOURS:
            return rgb
