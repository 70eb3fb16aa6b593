"""Turns the segmented tiles of a sheet into one planar graph."""

from bornage.vectorization.coverage import NOTHING
from bornage.vectorization.graph import ReviewItem, SheetGraph
from bornage.vectorization.labels import PlacedLabel
from bornage.vectorization.sheet import build_graph

__all__ = ["NOTHING", "PlacedLabel", "ReviewItem", "SheetGraph", "build_graph"]
