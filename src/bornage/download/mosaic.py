"""Describes a sheet as a lattice of a server's tiles, and gives it a file name."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import shapely

from bornage.errors import DownloadError
from bornage.ingestion.scan import MAX_MEGAPIXELS, MAX_SIDE_PX
from bornage.tiling import Box

LONGEST_NAME = 60
SMALLEST_TILE_PX, LARGEST_TILE_PX = 16, 8192
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


class SheetUnavailableError(DownloadError):
    """One sheet cannot be had whole, though the server works. The others are still tried."""


@dataclass(frozen=True)
class SheetInfo:
    """Holds what an index or a manifest says of a sheet."""

    name: str
    title: str = ""
    surveyed: int | None = None
    published: int | None = None


@dataclass(frozen=True)
class Mosaic:
    """A mosaic is a sheet as a lattice of a server's tiles."""

    info: SheetInfo
    width_px: int
    height_px: int
    tile_px: tuple[int, int]
    address: Callable[[Box], str]
    """Of the tile that fills a box."""
    georeference: Mapping[str, Any]
    """The georeference, in rasterio's words."""
    neatline: shapely.Geometry | None
    """In pixels."""
    offered: Box | None = None
    """The pixels for which the server says that it has tiles, if it does."""

    def __post_init__(self) -> None:
        sides = (self.width_px, self.height_px)
        if max(sides) > MAX_SIDE_PX or sides[0] * sides[1] > MAX_MEGAPIXELS * 10**6:
            raise DownloadError(
                f"{self.info.name} would have {sides[0]:,} × {sides[1]:,} pixels; the limit is "
                f"{MAX_MEGAPIXELS:,} megapixels and {MAX_SIDE_PX:,} pixels a side"
            )

    @property
    def most_tiles(self) -> int:
        """The number of tiles if the neatline spares none."""
        return -(-self.width_px // self.tile_px[0]) * -(-self.height_px // self.tile_px[1])

    def tiles(self) -> Iterator[Box]:
        """Yield, row by row, the tiles of which any pixel lies within the neatline."""
        for box in Box(0, 0, self.width_px, self.height_px).blocks(*self.tile_px):
            centres = shapely.box(box.left + 0.49, box.top + 0.49, box.right - 0.49, box.bottom - 0.49)
            if self.neatline is None or self.neatline.intersects(centres):
                yield box


def file_names(titles: Sequence[str]) -> list[str]:
    """Return distinct stems of file names that stay inside a folder on any system."""
    names, taken = [], set[str]()
    for title in titles:
        plain = re.sub(r"[^\w.-]+", "_", unicodedata.normalize("NFC", title))[-LONGEST_NAME:].strip("._-")
        name = stem = f"_{plain}" if _DEVICE.fullmatch(plain) else plain or "sheet"
        copies = 1
        while name.casefold() in taken:
            name = f"{stem}_{(copies := copies + 1)}"
        taken.add(name.casefold())
        names.append(name)
    return names
