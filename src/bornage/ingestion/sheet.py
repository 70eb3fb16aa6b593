"""What ingestion hands to the other stages."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from shapely import MultiPolygon, Polygon

from bornage.arrays import Bytes, Floats, Mask
from bornage.ingestion.georeference import Georeference
from bornage.tiling import Box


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

    @property
    def footprint(self) -> Polygon:
        """The whole scan on the map."""
        page = shapely.box(0, 0, self.width_px, self.height_px)
        if self.georeference.method.startswith("polynomial"):
            page = page.segmentize(page.length / 100)  # its sides are curves
        return shapely.orient_polygons(shapely.transform(page, self.to_map))

    def to_scan(self, xy: Floats) -> Floats:
        """From working pixels to scan pixels."""
        steps = np.array([self.scan_width_px / self.width_px, self.scan_height_px / self.height_px])
        return np.asarray(xy * steps, float)

    def to_map(self, xy: Floats) -> Floats:
        """From working pixels to map coordinates."""
        return self.georeference.to_map(self.to_scan(xy))


@dataclass(frozen=True)
class Tile:
    box: Box
    """The core, in working pixels."""
    halo_px: int
    rgb: Bytes
    """The pixels of `box.grown(halo_px)`, with paper colour wherever there is no picture."""
    blank: Mask | None = None
    """The 32-px cells of the core that are blank. Another grid might skip them, so they must not count."""
