"""Defines the sheet and its tiles, which ingestion hands to the other stages."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon

from bornage.arrays import Bytes, Floats, Mask
from bornage.georeferencing.georeference import Georeference, unit_lengths_m
from bornage.ingestion.bands import Rgb
from bornage.models.balance import balance
from bornage.tiling import Box

MM_PER_INCH = 25.4


@dataclass(frozen=True)
class Sheet:
    """All that is known of a scan but its pixels.

    Working pixels are the scan's, resampled to be square on the ground and to suit the networks.
    """

    name: str
    source: Path
    scan_width_px: int
    scan_height_px: int
    width_px: int
    height_px: int
    zoom: float
    """Working pixels to a scan pixel. Where those are oblong, the geometric mean of both directions."""
    dpi: float | None
    stroke_px: float
    """The width of the thin pen strokes at half depth, in scan pixels; 0 if the sheet has none."""
    paper_rgb: tuple[int, int, int]
    georeference: Georeference
    outline: Polygon | MultiPolygon
    """The part that holds picture, in working pixels. It may be empty."""
    scale: int | None = None
    """The denominator of the plan's scale. Like the commune and the date, it is what the user says."""
    commune: str | None = None
    date: str | None = None
    text_zoom: float = 1.0
    """The pixels in which numbers are read, to a working pixel."""
    has_symbols: bool = True
    """Whether the sheet is searched for symbols. It is false if a trial on a large sheet found none."""
    quarter_turns: int = 0
    """How often the scan must be turned counter-clockwise to stand upright, by its Exif orientation."""

    @property
    def footprint(self) -> Polygon:
        """The whole scan on the map."""
        page = shapely.box(0, 0, self.width_px, self.height_px)
        if self.georeference.is_curved:
            page = page.segmentize(page.length / 100)  # its sides are curves
        return shapely.orient_polygons(shapely.transform(page, self.to_map))

    @cached_property
    def pixel_m(self) -> float | None:
        """The side of a working pixel on the ground, if a CRS, or else the scale and the dpi, tell it."""
        crs = self.georeference.crs
        if crs is None:
            return MM_PER_INCH / 1000 / self.dpi / self.zoom * self.scale if self.dpi and self.scale else None
        middle = np.array([self.width_px, self.height_px]) / 2
        ends = self.to_map(middle + np.array([(0, 0), (1, 0)]))
        return math.hypot(*(ends[1] - ends[0]) * unit_lengths_m(crs, ends[0]))

    @property
    def pixel_mm(self) -> float | None:
        """The side of a working pixel on paper. Georeferencing resamples a scan, so its dpi comes second."""
        if self.scale and (pixel_m := self.pixel_m):
            return pixel_m * 1000 / self.scale
        return MM_PER_INCH / self.dpi / self.zoom if self.dpi else None

    def to_scan(self, xy: Floats) -> Floats:
        """Return working pixels as scan pixels."""
        steps = np.array([self.scan_width_px / self.width_px, self.scan_height_px / self.height_px])
        return np.asarray(xy * steps, float)

    def to_map(self, xy: Floats) -> Floats:
        """Return working pixels as map coordinates."""
        return self.georeference.to_map(self.to_scan(xy))

    def from_map(self, xy: Floats) -> Floats:
        """Return map coordinates as working pixels."""
        return self.georeference.to_scan(xy) / self.to_scan(np.ones(2))


@dataclass(frozen=True)
class Tile:
    """A part of a sheet that the networks see at once."""

    box: Box
    """The core, in working pixels."""
    halo_px: int
    rgb: Bytes
    """The pixels of `box.grown(halo_px)`, with paper colour wherever there is no picture."""
    blank: Mask | None = None
    """The 32-px cells of the core that are blank. Another grid might skip them, so they must not count."""

    @cached_property
    def _balanced(self) -> dict[Rgb, Bytes]:
        return {}

    def balanced(self, paper_rgb: Rgb) -> Bytes:
        """Return the picture as it would be on neutral paper. The stages share it, so none may change it."""
        if paper_rgb not in self._balanced:
            self._balanced[paper_rgb] = balance(self.rgb, paper_rgb)
        return self._balanced[paper_rgb]
