"""Accuracy on one sheet from each of ten archives, with default settings, and the means against targets."""

from pathlib import Path

import pandas as pd

import bornage
from benchmarks.real import misses, scan_of, score

GUIDING = ("lausanne", "ilmer", "zahradka", "cluj", "kristinestad", "dangsan", "new-iberia")
HELD_OUT = ("gresford", "amsterdam-b", "szczawnica")
"""These guide no training or tuning, so they show what carries over to an unseen archive."""
TARGETS = {
    "faces_whole": 0.96,
    "classes_right": 0.92,
    "margin_clear": 0.95,
    "numbers_read": 0.88,
    "parcels_numbered": 0.84,
}


def main(shared: Path, scratch: Path) -> None:
    sheets = {name: shared / "plans" / name for name in (*GUIDING, *HELD_OUT)}
    figures = {
        name: score(sheet, bornage.vectorize(scan_of(sheet)), scratch) for name, sheet in sheets.items()
    }
    table = pd.DataFrame(figures).T[list(TARGETS)]
    groups = {"the seven": GUIDING, "the three held out": HELD_OUT, "all ten": tuple(sheets)}
    means = pd.DataFrame({name: table.loc[list(own)].mean() for name, own in groups.items()}).T
    print(pd.concat([table, means]).to_string(float_format="%.3f", na_rep=""))
    for miss in misses(means.loc["all ten"], tuple(f"{name} >= {bound}" for name, bound in TARGETS.items())):
        print("MISSED", miss)
