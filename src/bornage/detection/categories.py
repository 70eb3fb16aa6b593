"""What the methods share that learn a canton's own categories, and go by the size of symbols on paper."""

from collections.abc import Iterable

import numpy as np

from bornage.arrays import Floats
from bornage.detection.symbols import Symbols
from bornage.errors import SettingsError
from bornage.ingestion import Sheet
from bornage.legend import Ink, SymbolKind

OUTDATED = "0s"
SIGNS = {
    "0": SymbolKind.OUTDATED,
    "1": SymbolKind.MARKER,
    "2": SymbolKind.PLUG,
    "3": SymbolKind.CROSS,
    "5": SymbolKind.DOT,
}
INKS = {"n": Ink.BLACK, "b": Ink.BLUE, "r": Ink.RED, "s": Ink.RED}


def categorised(xy: Floats, categories: Iterable[str], diameters_px: Floats, scores: Floats) -> Symbols:
    signs, inks = (
        np.array([(SIGNS[code], INKS[ink]) for code, ink in map(tuple, categories)], int).reshape(-1, 2).T
    )
    return Symbols(xy, signs, inks, diameters_px, scores)


def pixel_mm(sheet: Sheet) -> float:
    if sheet.pixel_mm is None:
        raise SettingsError(
            f"{sheet.source}: this method needs the size of symbols on paper: give --scale, "
            "or --dpi for a scan with no georeference"
        )
    return sheet.pixel_mm
