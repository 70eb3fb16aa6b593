import itertools
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import shapely

from bornage.detection import Symbols
from bornage.generator.canvas import FINE, coarsened, fill, trace
from bornage.legend import Cover, Ink
from bornage.ocr import Label, Reading
from bornage.segmentation import Layout, SheetMaps, TileMaps
from bornage.segmentation.segment import part_colours
from bornage.tiling import Box
from bornage.vectorization import build_graph


@dataclass
class Drawing:
    """What a perfect network would say of some lines, so that a test sees vectorization alone."""

    folder: Path
    width: int
    height: int

    def __post_init__(self):
        self.fine = np.zeros((self.height * FINE, self.width * FINE), np.uint8)
        self.cover = np.full((self.height, self.width), Cover.UNBUILT, np.uint8)
        self.labels, self.symbols, self.points, self.mapped = [], [], [], None
        self.far = self.cover
        self.rgb = np.full((self.height, self.width, 3), 230, np.uint8)

    def line(self, *points, strength=1.0):
        layer = np.zeros_like(self.fine)
        trace(layer, [np.array(points, float)], int(255 * strength), 6, FINE)
        self.fine = np.maximum(self.fine, layer)
        self.points += points
        return self

    def paint(self, shape, cover):
        fill(self.cover, shape, int(cover))
        return self

    def ring(self, shape, cover=None):
        if cover is not None:
            self.paint(shape, cover)
        return self.line(*shape.exterior.coords)

    def number(self, text, x, y):
        self.labels.append(Label(x, y, 0, 12, 30, Ink.BLACK, (Reading(text, 0.99),), 0.99))
        return self

    def layout(self):
        """Unless `mapped` is set, the map is the hull of the lines, or the whole page if they leave it."""
        page, hull = shapely.box(0, 0, self.width, self.height), shapely.MultiPoint(self.points).convex_hull
        mapped = np.zeros_like(self.cover)
        fill(mapped, self.mapped or (hull.buffer(0.1) if page.contains_properly(hull) else page), 1)
        cover = np.eye(len(Cover), dtype=np.uint8)[(self.far * mapped)[4::8, 4::8]] * 255
        return Layout(cover, (self.width, self.height))

    def graph(self, layout=True):
        maps, small = SheetMaps(self.folder, self.layout() if layout else None), self.cover[2::4, 2::4]
        cover = np.eye(len(Cover), dtype=np.uint8)[small] * 255
        box = Box(0, 0, self.width, self.height)
        nothing, paper = np.zeros_like(small), np.full((*small.shape, 3), 230, np.uint8)
        maps.add(TileMaps(box, coarsened(self.fine), cover, nothing, nothing, paper, *part_colours(self.rgb)))
        return build_graph(maps, self.labels, lambda: Symbols.joined(self.symbols), shapely.box(*box))


@pytest.fixture(scope="session")
def drawing(tmp_path_factory):
    root, numbers = tmp_path_factory.mktemp("maps"), itertools.count()

    def new(width=320, height=320):
        folder = root / str(next(numbers))
        folder.mkdir()
        return Drawing(folder, width, height)

    return new
