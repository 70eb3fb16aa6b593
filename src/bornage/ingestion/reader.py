"""Decode a scan once, learn what the other stages need of it, and serve its tiles."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from bornage.arrays import Bytes, Mask
from bornage.errors import ScanError
from bornage.ingestion.bands import Rgb
from bornage.ingestion.blank import find_drawing
from bornage.ingestion.collar import CollarSurvey
from bornage.ingestion.cores import drawn_boxes
from bornage.ingestion.georeference import Georeference
from bornage.ingestion.paper import WHITE, paper_of
from bornage.ingestion.placing import place
from bornage.ingestion.resampling import resample
from bornage.ingestion.samples import sample_drawing
from bornage.ingestion.scan import Scan, open_scan
from bornage.ingestion.sheet import Sheet, Tile
from bornage.ingestion.store import BLOCK_PX, PixelStore
from bornage.ingestion.strokes import choose_zoom, measure_strokes
from bornage.tiling import ALIGNMENT_PX, Box, Grid

ZOOM_LIMITS = (1 / 16, 4.0)
"""Wider than any scan needs; beyond them the option is a slip that would fill the disk or the memory."""
SQUARE_TOLERANCE = 0.03
"""Pixels this near to square, as from shrunken paper, are not worth the blur of resampling."""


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


@dataclass(frozen=True)
class _Decoded:
    """A scan at its own resolution, with paper colour over all that is no picture."""

    pixels: PixelStore
    outline: shapely.Geometry
    paper_rgb: Rgb
    stroke_px: float


@contextmanager
def open_sheet(
    path: Path,
    *,
    crs: str | None = None,
    gcps: Path | None = None,
    dpi: float | None = None,
    zoom: float | None = None,
) -> Iterator[SheetReader]:
    """Read a scan and its georeference. Any fault of either is raised here, before the first tile.

    `crs` names the CRS of a georeference that has none; "none" gives pixel coordinates whatever the
    scan says. `gcps` is a QGIS `.points` file. `dpi` and `zoom` replace what is read and measured.
    """
    if dpi is not None and not 0 < dpi < math.inf:
        raise ScanError(f"--dpi must be a positive number, not {dpi:g}")
    if zoom is not None and not ZOOM_LIMITS[0] <= zoom <= ZOOM_LIMITS[1]:
        raise ScanError(f"the zoom must lie between {ZOOM_LIMITS[0]:g} and {ZOOM_LIMITS[1]:g}, not {zoom:g}")
    with ExitStack() as stack:
        with open_scan(path) as scan:
            georeference = place(scan, crs=crs, gcps=gcps)
            aspect = _pixel_aspect(scan, georeference)
            pixels = stack.enter_context(closing(PixelStore(scan.width_px, scan.height_px, WHITE)))
            decoded = _decode(scan, pixels, aspect)
        zoom = zoom or choose_zoom(decoded.stroke_px)
        width = max(1, round(scan.width_px * zoom * math.sqrt(aspect)))
        height = max(1, round(scan.height_px * zoom / math.sqrt(aspect)))
        if (width, height) != (scan.width_px, scan.height_px):
            pixels = stack.enter_context(closing(PixelStore(width, height, decoded.paper_rgb)))
            resample(decoded.pixels, pixels)
            decoded.pixels.close()
        scan_size = (scan.width_px, scan.height_px)
        sheet = Sheet(
            name=path.stem,
            source=path,
            scan_width_px=scan.width_px,
            scan_height_px=scan.height_px,
            width_px=width,
            height_px=height,
            zoom=zoom,
            dpi=dpi or (math.sqrt(math.prod(scan.tags.dpi)) if scan.tags.dpi else None),
            stroke_px=decoded.stroke_px,
            paper_rgb=decoded.paper_rgb,
            georeference=georeference,
            outline=shapely.transform(decoded.outline, lambda xy: xy * (width, height) / scan_size),
        )
        yield SheetReader(sheet, pixels, find_drawing(pixels, sheet.paper_rgb))


def _pixel_aspect(scan: Scan, georeference: Georeference) -> float:
    if georeference.method == "none" and scan.tags.dpi:
        aspect = scan.tags.dpi[1] / scan.tags.dpi[0]
    else:
        aspect = georeference.pixel_aspect(scan.width_px / 2, scan.height_px / 2)
    return aspect if abs(math.log(aspect)) > SQUARE_TOLERANCE else 1.0


def _decode(scan: Scan, pixels: PixelStore, pixel_aspect: float) -> _Decoded:
    size = (scan.width_px, scan.height_px)
    with closing(PixelStore(*size, (0,))) as invalid, closing(PixelStore(*size, (0,))) as hidden:
        survey = CollarSurvey(scan.box, scan.neutral_nodata_rgb)
        for window in scan.windows(BLOCK_PX):
            rgb, valid = scan.read(window)
            if not valid.all():
                # The colour under transparency is arbitrary, and where the paper is clear it shows white.
                np.maximum(rgb, (~valid).view(np.uint8)[..., None] * np.uint8(255), out=rgb)
                invalid.write(window, (~valid).view(np.uint8))
            pixels.write(window, rgb)
            survey.add(window, rgb, valid)
        outline = survey.trace(pixels, invalid, hidden)

        def read(box: Box) -> tuple[Bytes, Mask]:
            return pixels.read(box), hidden.read(box)[..., 0] == 0

        patches = sample_drawing(read, *size)
        pixels.background = paper_rgb = paper_of(patches)
        for block in filter(hidden.holds, pixels.blocks()):
            rgb, shown = read(block)
            rgb[~shown] = paper_rgb
            pixels.write(block, rgb)
    return _Decoded(pixels, outline, paper_rgb, measure_strokes(patches, pixel_aspect))
