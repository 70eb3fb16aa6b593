"""Decodes a plan or a photograph in one pass over its file, and resamples it once."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
import shapely

from bornage.arrays import Bytes, Mask
from bornage.georeferencing.georeference import Georeference
from bornage.ingestion.bands import Rgb
from bornage.ingestion.collar import BLACK_LEVEL, CollarSurvey
from bornage.ingestion.paper import WHITE
from bornage.ingestion.polarity import as_positive
from bornage.ingestion.resampling import resample
from bornage.ingestion.scan import Scan
from bornage.ingestion.sheet import Sheet
from bornage.ingestion.store import BLOCK_PX, PixelStore
from bornage.tiling import Box

SQUARE_TOLERANCE = 0.03
"""Pixels this near to square, as from shrunken paper, are not worth the blur of resampling."""
WINDOWS_AHEAD = 2
IdleCallback: TypeAlias = Callable[[PixelStore, int], bool]
"""Does a little work on the rows above the one given, if any is left, and says whether it did."""


@dataclass(frozen=True)
class Decoded:
    """A scan at its own resolution."""

    pixels: PixelStore
    hidden: PixelStore
    """Marks all that is no picture."""
    outline: shapely.Geometry

    def read(self, box: Box) -> tuple[Bytes, Mask]:
        """Return the colours of a box, and which of them are picture."""
        return self.pixels.read(box), self.hidden.read(box)[..., 0] == 0

    def on_paper(self, box: Box, paper_rgb: Rgb) -> Bytes:
        """Return a window with the paper's colour over all that is no picture."""
        self.pixels.background = paper_rgb
        rgb, shown = self.read(box)
        rgb[~shown] = paper_rgb
        return rgb

    @contextmanager
    def as_sheet(self, sheet: Sheet, paper_rgb: Rgb) -> Iterator[tuple[Sheet, PixelStore]]:
        """Yield the working pixels of a `described` sheet, with that colour over all that is no picture."""
        self.pixels.background = paper_rgb
        for block in filter(self.hidden.holds, self.pixels.blocks()):
            self.pixels.write(block, self.on_paper(block, paper_rgb))
        self.hidden.close()
        size, scan_size = (sheet.width_px, sheet.height_px), (sheet.scan_width_px, sheet.scan_height_px)
        outline = shapely.transform(self.outline, lambda xy: xy * size / scan_size)
        with ExitStack() as stack:
            pixels = self.pixels
            if size != scan_size:
                pixels = stack.enter_context(closing(PixelStore(*size, paper_rgb)))
                resample(self.pixels, pixels)
                self.pixels.close()
            yield replace(sheet, paper_rgb=paper_rgb, outline=outline), pixels


@contextmanager
def decoded(
    scan: Scan, black_level: int = BLACK_LEVEL, on_idle: IdleCallback | None = None, *, negative: bool = False
) -> Iterator[Decoded]:
    """Decode a scan. What is darker than `black_level` may be a collar, and `on_idle` fills the waits."""
    size = (scan.width_px, scan.height_px)
    with closing(PixelStore(*size, WHITE)) as pixels, closing(PixelStore(*size, (0,))) as hidden:
        with closing(PixelStore(*size, (0,))) as invalid, ThreadPoolExecutor(1) as decoder:
            survey = CollarSurvey(scan.box, scan.neutral_nodata_rgb, black_level)
            windows = list(scan.windows(BLOCK_PX))
            ahead = deque(decoder.submit(scan.decode, window) for window in windows[:WINDOWS_AHEAD])
            for later, window in enumerate(windows, WINDOWS_AHEAD):
                while on_idle and not ahead[0].done() and on_idle(pixels, window.top):
                    pass
                picture = ahead.popleft().result()
                ahead.extend(decoder.submit(scan.decode, each) for each in windows[later : later + 1])
                rgb, valid = picture()
                rgb = as_positive(rgb) if negative else rgb
                if not valid.all():
                    # The colour under transparency is arbitrary, and where the paper is clear it shows white.
                    np.maximum(rgb, (~valid).view(np.uint8)[..., None] * np.uint8(255), out=rgb)
                    invalid.write(window, (~valid).view(np.uint8))
                pixels.write(window, rgb)
                survey.add(window, rgb, valid)
            outline = survey.trace(pixels, invalid, hidden)
        yield Decoded(pixels, hidden, outline)


def described(scan: Scan, georeference: Georeference, zoom: float) -> Sheet:
    """Return a sheet as its header tells it. Until it is decoded, the whole of it counts as picture."""
    stretch = math.sqrt(pixel_aspect(scan, georeference))
    width = max(1, round(scan.width_px * zoom * stretch))
    height = max(1, round(scan.height_px * zoom / stretch))
    return Sheet(
        name=scan.path.stem,
        source=scan.path,
        scan_width_px=scan.width_px,
        scan_height_px=scan.height_px,
        width_px=width,
        height_px=height,
        zoom=zoom,
        dpi=math.sqrt(math.prod(scan.tags.dpi)) if scan.tags.dpi else None,
        stroke_px=0.0,
        paper_rgb=WHITE,
        georeference=georeference,
        outline=shapely.box(0, 0, width, height),
        quarter_turns=scan.quarter_turns,
    )


def pixel_aspect(scan: Scan, georeference: Georeference) -> float:
    """Return the ratio of a scan pixel's width to its height, which is 1 if it is nearly square."""
    if not georeference.is_placed and scan.tags.dpi:
        aspect = scan.tags.dpi[1] / scan.tags.dpi[0]
    else:
        aspect = georeference.pixel_aspect(scan.width_px / 2, scan.height_px / 2)
    return aspect if abs(math.log(aspect)) > SQUARE_TOLERANCE else 1.0
