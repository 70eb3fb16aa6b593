"""Finds, for each pixel of a tile, how likely it lies on a boundary and what it shows."""

from bornage.segmentation.layout import Layout
from bornage.segmentation.maps import SheetMaps
from bornage.segmentation.segment import COVER_STRIDE, OUTPUTS, TASK, TileMaps, segment

__all__ = ["COVER_STRIDE", "OUTPUTS", "TASK", "Layout", "SheetMaps", "TileMaps", "segment"]
