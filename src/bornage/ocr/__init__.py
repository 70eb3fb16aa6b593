"""Finds and reads the numbers of a tile."""

from bornage.ocr.engines import ENGINES, load_engine
from bornage.ocr.labels import FOUND_SCORE, Engine, Label, Reading
from bornage.ocr.native import NativeEngine

__all__ = ["ENGINES", "FOUND_SCORE", "Engine", "Label", "NativeEngine", "Reading", "load_engine"]
