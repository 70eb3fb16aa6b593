"""Decode a scan once, learn what the other stages need of it, and serve its tiles."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from bornage.arrays import Mask
from bornage.errors import check_between
from bornage.georeferencing.sources import place
from bornage.ingestion.blank import DrawingSearch, drawn_boxes
from bornage.ingestion.decoding import decoded, described, pixel_aspect
from bornage.ingestion.paper import paper_of
from bornage.ingestion.polarity import is_negative
from bornage.ingestion.samples import sample_drawing
from bornage.ingestion.scan import open_scan
from bornage.ingestion.sheet import Sheet, Tile
from bornage.ingestion.store import PixelStore
from bornage.ingestion.zoom import ChooseZooms, Preview, Zooms, measure_strokes, zoom_for_pen
from bornage.tiling import ALIGNMENT_PX, Box, Grid

ZOOM_LIMITS = (1 / 16, 4.0)
"""Wider than any scan needs; beyond them the option is a slip that would fill the disk or the memory."""
DPI_LIMITS = (1, 100_000)


class SheetReader:
    """A decoded sheet. Get one from `open_sheet`; threads may share it."""

    def __init__(self, sheet: Sheet, pixels: PixelStore, drawing: Mask) -> None:
        self.sheet = sheet
        self._pixels = pixels
        self.drawing = drawing
        """For each cell of 32 working pixels, whether it is on or beside drawing. No grid changes it."""

    def boxes(self, grid: Grid) -> list[Box]:
        """The cores of the tiles that hold drawing, cut down to it. They do not overlap."""
        return drawn_boxes(self.drawing, grid)

    def tile(self, box: Box, halo_px: int) -> Tile:
        left, top, right, bottom = (side // ALIGNMENT_PX for side in box)
        blank = ~self.drawing[top:bottom, left:right]
        return Tile(box, halo_px, self._pixels.read(box.grown(halo_px)), blank)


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
            picture = stack.enter_context(decoded(scan, chore=search.advance if zoom in (None, 1) else None))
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
