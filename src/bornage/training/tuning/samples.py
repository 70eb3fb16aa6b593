"""A scan as `vectorize` shows it to the networks, with its truth."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import shapely

from bornage.arrays import Bytes, Floats
from bornage.evaluation import PointTruth
from bornage.evaluation.features import SheetFeatures
from bornage.evaluation.pixel_grid import PixelGrid
from bornage.evaluation.pixels import NONE, rasterized, windows
from bornage.evaluation.sources import Truth
from bornage.ingestion import Sheet, SheetReader, Tile
from bornage.models.balance import PAPER_LEVEL, balance
from bornage.tiling import ALIGNMENT_PX, Box, Grid
from bornage.training.border_points.canton import scale_of, truth_on_sheet
from bornage.training.dataset import disk_array

MARGIN_PX = 512
"""A sample has this margin around its truth, so that no scene and no tile reaches out of it."""
PAPER = (PAPER_LEVEL, PAPER_LEVEL, PAPER_LEVEL)
"""The colour of a sample's paper, since it is balanced already."""


@dataclass(frozen=True)
class Sample:
    """A balanced scan with its truth, all in the pixels of `rgb`."""

    sheet: Sheet
    rgb: Bytes
    outline: shapely.Geometry
    """The part that shows the scan."""
    truth: SheetFeatures
    """The points of STDL's outlined symbols have a `diameter_px`."""
    held: list[Box] = field(default_factory=list)
    """The cells that are held back."""

    @property
    def box(self) -> Box:
        """The box of the whole picture."""
        return Box(0, 0, *self.rgb.shape[1::-1])

    @property
    def held_area(self) -> shapely.Geometry:
        """The union of the squares that are held back."""
        return shapely.union_all([shapely.Polygon(), *(shapely.box(*box) for box in self.held)])

    def tile(self, box: Box) -> Tile:
        """Return a box of the picture as a tile with the usual halo."""
        halo_px = Grid().halo_px
        return Tile(box, halo_px, np.array(self.rgb[box.grown(halo_px).within(self.box)]))

    def tiles(self, area: shapely.Geometry) -> Iterator[Tile]:
        """Yield the tiles that cover an area."""
        for box in windows(shapely.box(*Box.around(area.bounds)), Grid().size_px):
            if area.intersects(shapely.box(*box)):
                yield self.tile(box)

    def taught(self, area: shapely.Geometry) -> Bytes:
        """Return a mask that is 1 in an area, except where it is held back."""
        known, area = disk_array(self.rgb.shape[:2]), (area & self.outline) - self.held_area
        for box in windows(area):
            known[box.within(self.box)] = rasterized(np.array([area]), box) != NONE
        return known

    def digest(self) -> str:
        """Return a short hash of the picture and its truth."""
        truth, digest = self.truth, hashlib.sha256(self.rgb[::16, ::16].tobytes())
        digest.update(b"".join(shapely.to_wkb([truth.area, *truth.lines])) + truth.covers.tobytes())
        digest.update((truth.numbers.to_csv() + truth.points.to_csv()).encode())
        return digest.hexdigest()[:12]


def sample_of(reader: SheetReader, truth: Truth) -> Sample | None:
    """Return the part of a scan that has truth as a sample, or None if no truth lies on it."""
    sheet = reader.sheet
    if stdl := truth.points:
        own = truth_on_sheet(sheet, stdl)
        drawing = _as_drawing(own, boxed=len(stdl.boxes) > 0, outline=sheet.outline)
        sheet = replace(sheet, scale=scale_of(own, sheet.scale))
    else:
        drawing = truth.on(PixelGrid.of_sheet(sheet)).moved(lambda xy: xy / sheet.to_scan(np.ones(2)))
    if not drawing:
        return None
    places = [drawing.area, *drawing.numbers.geometry, *drawing.points.geometry]
    page = shapely.box(0, 0, sheet.width_px, sheet.height_px)
    box = Box.around(
        (shapely.GeometryCollection(places).envelope.buffer(2 * ALIGNMENT_PX) & page).bounds
    ).grown(MARGIN_PX)
    rgb = disk_array((box.height, box.width, 3))
    for window in windows(shapely.box(*box)):
        rgb[window.within(box)] = balance(reader.tile(window, 0).rgb, sheet.paper_rgb)

    def move(xy: Floats) -> Floats:
        return np.subtract(xy, box[:2])

    return Sample(sheet, rgb, shapely.transform(sheet.outline, move), drawing.moved(move))


def _as_drawing(truth: PointTruth, *, boxed: bool, outline: shapely.Geometry) -> SheetFeatures:
    """Outlines where there are any, else the survey's points. With no boxes, their hull is outlined."""
    symbols = truth.symbols
    area = truth.outlined_boxes.union_all() if boxed else symbols.union_all().convex_hull.buffer(1)
    outlined = symbols.assign(diameter_px=2 * np.sqrt(symbols.area / np.pi), surveyed=False)
    rest = truth.points[~truth.points.intersects(area)].assign(diameter_px=np.nan, surveyed=True)
    points = pd.concat([outlined.set_geometry(symbols.centroid), rest], ignore_index=True)
    return replace(
        SheetFeatures(area & outline), points=points[["category", "surveyed", "diameter_px", "geometry"]]
    )
