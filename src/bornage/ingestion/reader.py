"""Decodes a scan once, measures what the other stages need to know of it, and serves its tiles."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import shapely

from bornage.arrays import Bytes, Mask
from bornage.errors import check_between
from bornage.georeferencing.sources import place
from bornage.ingestion.blank import DrawingSearch, drawn_boxes
from bornage.ingestion.decoding import decoded, described, pixel_aspect
from bornage.ingestion.morphology import downsampled, in_cells
from bornage.ingestion.paper import paper_of
from bornage.ingestion.polarity import is_negative
from bornage.ingestion.pool import tile_pool
from bornage.ingestion.samples import sample_drawing
from bornage.ingestion.scan import open_scan
from bornage.ingestion.sheet import Sheet, Tile
from bornage.ingestion.store import BLOCK_PX, PixelStore
from bornage.ingestion.zoom import ChooseZooms, Preview, Zooms, measure_strokes, zoom_for_pen
from bornage.tiling import ALIGNMENT_PX, Box, Grid

ZOOM_LIMITS = (1 / 16, 4.0)
"""Wider than any scan needs; beyond them the option is a slip that would fill the disk or the memory."""
DPI_LIMITS = (1, 100_000)


class SheetReader:
    """A reader serves the pixels of a decoded sheet. `open_sheet` gives one, and threads may share it."""

    def __init__(self, sheet: Sheet, pixels: PixelStore, drawing: Mask) -> None:
        self.sheet = sheet
        self._pixels = pixels
        self.drawing = drawing
        """For each cell of 32 working pixels, whether it is on or beside drawing. No grid changes it."""

    def overview(self, box: Box, width_px: int, height_px: int) -> Bytes:
        """Return a part of the sheet at a small size, in black where it holds no picture."""
        size = width_px, height_px
        scale = np.divide(size, (box.width, box.height))
        # Blocks are halved one by one while detail is to spare, so memory does not follow the sheet.
        factor = 2 ** int(np.log2(np.clip(1 / scale.max() / 1.5, 1, BLOCK_PX)))
        cells = in_cells(box, factor)
        small = np.empty((cells.height, cells.width, 3), np.uint8)

        def shrink(block: Box) -> None:
            own = in_cells(block.overlap(box) or block, factor)
            rgb = self._pixels.read(Box(*(side * factor for side in own)))
            small[own.within(cells)] = downsampled(rgb, factor)

        with tile_pool() as pool:
            list(pool.map(shrink, self._pixels.blocks(box, 4 * BLOCK_PX)))
        overview: Bytes = cv2.resize(small, size, interpolation=cv2.INTER_AREA)
        rings = shapely.get_rings(shapely.get_parts(shapely.box(*box).difference(self.sheet.outline)))
        corners = [(shapely.get_coordinates(ring) - box[:2]) * scale for ring in rings]
        if collar := [each.astype(np.int32) for each in corners if len(each)]:
            cv2.fillPoly(overview, collar, (0, 0, 0))
        return overview

    def boxes(self, grid: Grid) -> list[Box]:
        """Return the cores of the tiles that hold drawing, cut down to it. They do not overlap."""
        return drawn_boxes(self.drawing, grid)

    def is_drawn(self, box: Box) -> bool:
        """Return whether drawing covers at least a quarter of a box."""
        return bool(self._drawing_in(box).mean() >= 0.25)

    def tile(self, box: Box, halo_px: int) -> Tile:
        """Return the tile that has this core and halo."""
        return Tile(box, halo_px, self._pixels.read(box.grown(halo_px)), ~self._drawing_in(box))

    def _drawing_in(self, box: Box) -> Mask:
        left, top, right, bottom = (side // ALIGNMENT_PX for side in box)
        return self.drawing[top:bottom, left:right]


@contextmanager
def open_sheet(
    path: Path,
    *,
    crs: str | None = None,
    gcps: Path | None = None,
    transform: str = "auto",
    will_search: bool = False,
    dpi: float | None = None,
    zoom: float | None = None,
    choose_zooms: ChooseZooms | None = None,
) -> Iterator[SheetReader]:
    """Read a scan and its georeference. Any fault of either is raised here, before the first tile.

    `crs` names the CRS of a georeference that has none; "none" gives pixel coordinates whatever the
    scan says. The next three are those of `place`. `dpi` and `zoom` replace what is read and measured.
    Without `zoom` or `choose_zooms`, the pen's width decides the working resolution.
    """
    check_between("dpi", dpi, *DPI_LIMITS)
    check_between("zoom", zoom, *ZOOM_LIMITS)
    search = DrawingSearch()
    with ExitStack() as stack:
        with open_scan(path) as scan:
            georeference = place(scan, crs=crs, gcps=gcps, transform=transform, will_search=will_search)
            picture = stack.enter_context(
                decoded(scan, on_idle=search.advance if zoom in (None, 1) else None)
            )
            if is_negative(picture.pixels):
                stack.close()
                picture, search = stack.enter_context(decoded(scan, negative=True)), DrawingSearch()
        patches = sample_drawing(picture.read, scan.width_px, scan.height_px)
        stroke_px = measure_strokes(patches, pixel_aspect(scan, georeference))
        paper_rgb, zooms = paper_of(patches), Zooms(zoom or zoom_for_pen(stroke_px))
        if choose_zooms and not zoom:
            read = partial(picture.on_paper, paper_rgb=paper_rgb)
            zooms = choose_zooms(Preview(read, [patch.box for patch in patches], paper_rgb, zooms.working))
        sheet = described(scan, georeference, zooms.working)
        sheet = replace(sheet, dpi=dpi or sheet.dpi, stroke_px=stroke_px, text_zoom=zooms.text)
        sheet, pixels = stack.enter_context(picture.as_sheet(sheet, paper_rgb))
        del patches
        yield SheetReader(sheet, pixels, search.finish(pixels, picture.hidden, sheet.paper_rgb))
