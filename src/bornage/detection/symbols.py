"""The symbols that every detector returns, their cadastral categories, and their merging across tiles."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np
from scipy.spatial import KDTree

from bornage.arrays import Columns, Floats, Ints, Mask
from bornage.errors import SettingsError
from bornage.ingestion import Sheet, Tile
from bornage.legend import Ink, SymbolKind
from bornage.tiling import Box

TASK = "symbols"
SURE = 0.5
"""A symbol with a lower score is kept only if a survey point lies on it."""
CLEAR = 0.85
"""Stains and letters hardly ever score so high."""


@dataclass(frozen=True)
class Symbols(Columns):
    """A table of border-point symbols, with one symbol in each row of its arrays."""

    xy: Floats = field(default_factory=lambda: np.empty((0, 2)))
    """The centres, in working pixels, or on the map once they are `placed`."""
    signs: Ints = field(default_factory=lambda: np.empty(0, int))
    inks: Ints = field(default_factory=lambda: np.empty(0, int))
    diameters_px: Floats = field(default_factory=lambda: np.empty(0))
    """The diameters to the outer edge of the ink, always in working pixels."""
    scores: Floats = field(default_factory=lambda: np.empty(0))
    maybe_struck: Mask = field(default_factory=lambda: np.empty(0, bool))
    """Whether a symbol that is probably valid could still be struck out."""
    unsure_ink: Mask = field(default_factory=lambda: np.empty(0, bool))

    def __post_init__(self) -> None:
        for flag in ("maybe_struck", "unsure_ink"):
            if not len(getattr(self, flag)):
                object.__setattr__(self, flag, np.zeros(len(self), bool))

    def placed(self, to_map: Callable[[Floats], Floats]) -> "Symbols":
        """Return the symbols with their centres transformed by `to_map`."""
        return replace(self, xy=to_map(self.xy))


class Detector(Protocol):
    """The interface of every method that detects symbols."""

    version: str
    searches: bool
    """Whether it finds symbols by itself. If not, it gives a verdict on each survey point."""

    def detect(self, tile: Tile, sheet: Sheet, survey_px: Floats) -> Symbols:
        """Return the symbols whose centres lie in a tile's core. It may be called from several threads.

        `survey_px` are the sheet's survey points, for a method that classifies them and does not search.
        """


SLACK_PX = 3
"""Two windows put the centre of one symbol less than this apart, so each keeps that much beyond its core."""
SAME_SHARE = 0.4
"""Centres that are closer than this share of a diameter, or than the slack, belong to one symbol."""


def near_tile(symbols: Symbols, core: Box) -> Mask:
    """Return which symbols lie in a tile's core, or within `SLACK_PX` of it."""
    left, top, right, bottom = core.grown(SLACK_PX)
    return np.asarray(((symbols.xy >= (left, top)) & (symbols.xy < (right, bottom))).all(axis=1))


def merge_tiles(parts: Iterable[Symbols], *, searched: bool = True) -> Symbols:
    """Join the symbols of a sheet's tiles. Duplicates are removed if the detector `searched` for them."""
    return _deduplicate(Symbols.joined(parts)) if searched else Symbols.joined(parts)


def _deduplicate(symbols: Symbols) -> Symbols:
    """Keep the best-scoring one of each group of detections that show the same symbol."""
    symbols = symbols[np.lexsort((*symbols.xy.T, -symbols.scores))]
    reaches_px, kept = (SAME_SHARE * symbols.diameters_px).clip(SLACK_PX), np.ones(len(symbols), bool)
    for better, worse in sorted(KDTree(symbols.xy).query_pairs(reaches_px.max(initial=0))):
        apart_px = np.linalg.norm(symbols.xy[better] - symbols.xy[worse])
        if kept[better] and apart_px < max(reaches_px[better], reaches_px[worse]):
            kept[worse] = False
    return symbols[kept]


OUTDATED = "0s"
KIND_OF_CODE = {
    "0": SymbolKind.OUTDATED,
    "1": SymbolKind.MARKER,
    "2": SymbolKind.PLUG,
    "3": SymbolKind.CROSS,
    "5": SymbolKind.DOT,
}
INK_OF_CODE = {"n": Ink.BLACK, "b": Ink.BLUE, "r": Ink.RED, "s": Ink.RED}


def symbols_from_categories(
    xy: Floats, categories: Iterable[str], diameters_px: Floats, scores: Floats
) -> Symbols:
    """Build symbols from Swiss category codes, such as "1b" for a blue marker."""
    signs, inks = (
        np.array([(KIND_OF_CODE[code], INK_OF_CODE[ink]) for code, ink in map(tuple, categories)], int)
        .reshape(-1, 2)
        .T
    )
    return Symbols(xy, signs, inks, diameters_px, scores)


def required_pixel_mm(sheet: Sheet) -> float:
    """Return the side of a working pixel on paper, or raise if the sheet's scale is unknown."""
    if sheet.pixel_mm is None:
        raise SettingsError(
            f"{sheet.source}: this method needs the size of symbols on paper: give --scale, "
            "or --dpi for a scan with no georeference"
        )
    return sheet.pixel_mm
