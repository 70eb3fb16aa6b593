"""Finds the symbols of border points in a tile."""

from bornage.detection.detectors import load_detector
from bornage.detection.seams import gathered
from bornage.detection.symbols import SURE, TASK, Detector, Symbols

__all__ = ["SURE", "TASK", "Detector", "Symbols", "gathered", "load_detector"]
