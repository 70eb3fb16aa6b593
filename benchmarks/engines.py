"""The two OCR engines side by side, and ours with and without the sheet-wide step."""

import time
from importlib.util import find_spec
from pathlib import Path

import bornage
from benchmarks import digits
from benchmarks.real import scan_of, score
from bornage.models.engine import OnnxNetwork
from bornage.ocr import reader

SHEETS = ("venice", "blajan", "geneva-urban", "geneva-town")
FIGURES = ("numbers_read", "numbers_right", "parcels_numbered")


def main(shared: Path, scratch: Path) -> None:
    print(
        "single digits:",
        digits.measure(shared / "digits" / "dida-2000.zip", OnnxNetwork(reader.TASK, reader.OUTPUTS)),
    )
    ways = {
        "bornage": {},
        "bornage --no-context": {"context": False},
    }
    if weights := find_spec("easyocr_en_models"):
        ways["easyocr"] = {"ocr": "easyocr", "models": Path(weights.origin).parent / "models"}
    else:
        ways["easyocr"] = {"ocr": "easyocr"}
    print("engine", "sheet", *FIGURES, "seconds", sep=" | ")
    for way, settings in ways.items():
        for name in SHEETS:
            sheet, began = shared / "plans" / name, time.perf_counter()
            try:
                layers = bornage.vectorize(scan_of(sheet), **settings)
            except bornage.BornageError as error:
                print(f"{way} could not run: {error}")
                break
            seconds, figures = time.perf_counter() - began, score(sheet, layers, scratch)
            print(
                way, name, *(figures[figure] for figure in FIGURES), f"{seconds:.1f}", sep=" | ", flush=True
            )
