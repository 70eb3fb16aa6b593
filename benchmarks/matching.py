"""How long it takes to match 250 and 50,000 survey points, on synthetic graphs and with no network."""

import time
from pathlib import Path

import geopandas
import numpy as np
import shapely
from pyproj import CRS

from bornage.arrays import Floats, Ints
from bornage.detection import Symbols
from bornage.georeferencing.georeference import Georeference
from bornage.georeferencing.transforms import Polynomial
from bornage.ingestion import Sheet
from bornage.inputs.survey_files import read_survey
from bornage.legend import Cover, SymbolKind
from bornage.matching.border_points import PointMatcher
from bornage.settings import Settings
from bornage.vectorization import NOTHING, SheetGraph

SIDES = (16, 224)
"""Points along each side of a square of parcels, which makes 256 and 50,176."""
SPACING_M = 12
PIXEL_M = 0.1
ORIGIN = np.array([2_570_000.0, 1_150_000.0])
TARGET_S = 10


def main(shared: Path, scratch: Path) -> None:
    for side in SIDES:
        measure(side, scratch)


def measure(side: int, scratch: Path) -> None:
    rng = np.random.default_rng(0)
    steps = np.stack(np.meshgrid(np.arange(side), np.arange(side), indexing="ij"), axis=2)
    nodes = ORIGIN + (steps + rng.uniform(-0.3, 0.3, steps.shape)) * SPACING_M
    signs = rng.choice([SymbolKind.RING, SymbolKind.CROSS, SymbolKind.DOT], (side, side), p=[0.6, 0.2, 0.2])
    xy = nodes.reshape(-1, 2)
    shifted = xy + 3.5 * np.sin((xy[:, ::-1] - ORIGIN[::-1]) / 100) + rng.normal(0, 0.2, xy.shape)
    survey = scratch / f"survey-{side}.gpkg"
    truth = np.array(["1n", "3n", "5n"])[signs.ravel()]
    geopandas.GeoDataFrame({"truth": truth}, geometry=shapely.points(shifted), crs=2056).to_file(survey)
    for step in dict.fromkeys((side, SIDES[0])):
        # Each sheet repeats a row and a column of its neighbours' points.
        windows = [np.s_[i : i + step + 1, j : j + step + 1] for i, j in steps[::step, ::step].reshape(-1, 2)]
        sheets = [_sheet(f"{n:03}", nodes[window], signs[window]) for n, window in enumerate(windows)]
        started, started_cpu = time.perf_counter(), time.process_time()
        matcher = PointMatcher(Settings(), read_survey(survey), None)
        for sheet, graph in sheets:
            matcher.add(sheet, graph, np.arange(len(graph.faces)), sheet.footprint)
        points = next(matcher.parts())["border_points"].dropna(subset="survey_id")
        print(
            f"{len(points)} points on {len(sheets)} sheets (target {TARGET_S} s): "
            f"{time.perf_counter() - started:.2f} s, {time.process_time() - started_cpu:.2f} s of CPU, "
            f"{(points['category'] == points['truth']).mean():.4f} of them right"
        )


def _sheet(name: str, nodes: Floats, signs: Ints) -> tuple[Sheet, SheetGraph]:
    """A mesh of parcels at 1:1000. Where a dot would be, the corner is bare."""
    xy, signs = nodes.reshape(-1, 2), signs.ravel()
    (left, bottom), (right, top) = xy.min(axis=0) - 2, xy.max(axis=0) + 2
    size = round((right - left) / PIXEL_M), round((top - bottom) / PIXEL_M)
    placing = Georeference(
        CRS.from_epsg(2056), "affine", Polynomial(((left, top), (PIXEL_M, 0), (0, -PIXEL_M)))
    )
    page = shapely.box(0, 0, *size)
    sheet = Sheet(name, Path(name), *size, *size, 1, None, 2, (255, 255, 255), placing, page, scale=1000)

    def shapes(*corners: Floats) -> Floats:
        return np.stack(corners, axis=2).reshape(-1, len(corners), 2)

    faces = shapely.polygons(shapes(nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]))
    edges = shapely.linestrings(
        np.vstack([shapes(nodes[:-1], nodes[1:]), shapes(nodes[:, :-1], nodes[:, 1:])])
    )
    face = np.pad(np.arange(len(faces)).reshape(len(nodes) - 1, -1), 1, constant_values=NOTHING)
    pairs = ((face[1:-1, :-1], face[1:-1, 1:]), (face[:-1, 1:-1], face[1:, 1:-1]))
    sides = np.vstack([np.stack(pair, axis=2).reshape(-1, 2) for pair in pairs])
    symbols = Symbols(xy, signs, 0 * signs, np.full(len(xy), 18.0), np.full(len(xy), 0.9))[
        signs != SymbolKind.DOT
    ]
    covers, inks = np.full(len(faces), Cover.UNBUILT), np.zeros(len(edges), int)
    return sheet, SheetGraph(
        faces, covers, 1.0 * covers, edges, sides, inks, inks + 1.0, inks * 0.0, (), (), symbols
    )
