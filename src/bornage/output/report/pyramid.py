"""Cuts a scan into JPEG tiles at ever coarser levels, reading it once from top to bottom."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from PIL import Image

from bornage.arrays import Bytes
from bornage.ingestion import Scan
from bornage.tiling import Box

TILE_PX = 512
"""A screen shows a few dozen of these, each of which decodes within a frame."""

MIN_STRIP_PX = 128
"""So many rows are read at a time: 8 MB of a sheet 20,000 px wide, which hides the cost of a call."""

JPEG_QUALITY = 65
"""Hairlines and small figures stay legible, and the grain of the paper takes little room."""

NO_DATA_GREY = 224
"""This is the page's own background, so that a collar or a nodata area looks like no scan at all."""


class Tile(NamedTuple):
    """A tile is one square of a level of the pyramid, as a JPEG file."""

    level: int
    column: int
    row: int
    jpeg: bytes


@dataclass(frozen=True)
class Pyramid:
    """A pyramid's level 0 is the scan made `shrink` times smaller. Each further level halves it."""

    width_px: int
    height_px: int
    shrink: int

    @classmethod
    def within(cls, width_px: int, height_px: int, budget_px: float) -> "Pyramid":
        """Return the finest pyramid whose level 0 has at most `budget_px` pixels."""
        return cls(width_px, height_px, math.ceil(math.sqrt(width_px * height_px / budget_px)))

    @property
    def levels(self) -> int:
        """The number of levels, of which the last is a single tile."""
        tiles_across = math.ceil(max(self.width_px, self.height_px) / (self.shrink * TILE_PX))
        return (tiles_across - 1).bit_length() + 1

    def tiles(self, scan: Scan) -> Iterator[Tile]:
        """Yield every tile as soon as its rows are read. At most one row of tiles a level is held."""
        finest = _Level(0, self.levels)
        # A strip that split the file's own blocks would have them decoded twice.
        rows = next(scan.windows(self.shrink * math.ceil(MIN_STRIP_PX / self.shrink))).height
        for top in range(0, self.height_px, rows):
            bottom = min(top + rows, self.height_px)
            rgb, valid = scan.read(Box(0, top, self.width_px, bottom))
            if not valid.all():
                rgb = np.where(valid[..., np.newaxis], rgb, np.uint8(NO_DATA_GREY))
            yield from finest.add(_shrunk(rgb, self.shrink), last=bottom == self.height_px)


class _Level:
    """Gathers strips into rows of tiles, and hands each row on, halved, to the next coarser level."""

    def __init__(self, index: int, levels: int) -> None:
        self._index = index
        self._coarser = _Level(index + 1, levels) if index + 1 < levels else None
        self._strips: list[Bytes] = []
        self._row = 0

    def add(self, strip: Bytes, *, last: bool) -> Iterator[Tile]:
        """Take the next strip, and yield the tiles that it completes, on this level and the coarser ones."""
        self._strips.append(strip)
        while (held := sum(map(len, self._strips))) >= TILE_PX or (last and held):
            band, rest = np.split(np.concatenate(self._strips), [TILE_PX])
            self._strips = [rest.copy()]
            for column, left in enumerate(range(0, band.shape[1], TILE_PX)):
                yield Tile(self._index, column, self._row, _jpeg(band[:, left : left + TILE_PX]))
            self._row += 1
            if self._coarser:
                yield from self._coarser.add(_shrunk(band, 2), last=last and not len(rest))


def _shrunk(rgb: Bytes, factor: int) -> Bytes:
    return rgb if factor == 1 else np.asarray(Image.fromarray(rgb).reduce(factor))


def _jpeg(rgb: Bytes) -> bytes:
    stream = io.BytesIO()
    Image.fromarray(rgb).save(stream, "JPEG", quality=JPEG_QUALITY, optimize=True)
    return stream.getvalue()
