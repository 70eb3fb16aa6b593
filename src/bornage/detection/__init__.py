"""Finds the symbols of border points in a tile."""

from bornage.detection.detectors import load_detector
from bornage.detection.symbols import SURE, TASK, Detector, Symbols, merge_tiles

__all__ = ["SURE", "TASK", "Detector", "Symbols", "load_detector", "merge_tiles"]
