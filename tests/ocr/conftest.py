import numpy as np
import pytest

from bornage.generator.handwriting import Handwriting
from bornage.generator.lettering import write
from bornage.generator.sampling import Rng, direction
from bornage.ingestion import Tile
from bornage.ocr import load_engine
from bornage.tiling import Box

HALO_PX = 96


class Page:
    """Bare paper to write on in a neat hand."""

    paper_rgb = (240, 230, 205)
    hand = Handwriting(None, 0.25, 1.1, 2.0, 0.07, 0.14, None, 0.0, 0.3, habit=11)

    def __init__(self, side_px=384):
        self.side_px = side_px
        self.rgb = np.full((side_px, side_px, 3), self.paper_rgb, np.uint8)

    def write(self, text, x=190, y=200, angle_deg=0, height_px=18, colour=(30, 25, 20)):
        along = direction(-np.radians(angle_deg))
        return write(self.rgb, Rng(5), self.hand, text, np.array([x, y], float), along, height_px, colour)

    def tile(self, box=None):
        box = box or Box(0, 0, self.side_px, self.side_px)
        around = Box(0, 0, self.side_px, self.side_px).grown(HALO_PX)
        padded = np.pad(self.rgb, ((HALO_PX,) * 2, (HALO_PX,) * 2, (0, 0)), "edge")
        return Tile(box, HALO_PX, padded[box.grown(HALO_PX).within(around)].copy())

    def found(self, engine, box=None):
        return [label for label in engine.read(self.tile(box), self.paper_rgb) if label.score >= 0.5]


@pytest.fixture
def page():
    return Page()


@pytest.fixture(scope="session")
def engine():
    return load_engine()
