"""Gives the sizes of symbols at each scale, and tells dots, plugs and markers apart by them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from bornage.arrays import Floats, Mask
from bornage.detection import SURE, Symbols
from bornage.ingestion import Sheet
from bornage.legend import Ink, SymbolKind
from bornage.vectorization import ReviewItem

SCALES = (500, 1000, 2000, 4000)
# Table A1 of Salamin et al. (2024), whose range around undetermined points is its largest point size.
SMALLEST_M2 = (0.1, 0.2, 1.3, 5.0)
LARGEST_M2 = (4.5, 17.0, 53.0, 190.0)
BUFFER_M = (0.3, 0.563, 0.85, 2.163)
RANGE_M = (2.4, 4.5, 6.8, 17.3)
PLUG_MM = (1.81, 1.54, 1.47, 1.33)
"""The diameters on paper that best part Fribourg's blue plugs from its markers."""


@dataclass(frozen=True)
class Tolerances:
    """Holds the sizes and distances that depend on a plan's scale."""

    smallest_m2: float
    largest_m2: float
    buffer_m: float
    """How far outside a symbol its survey point may lie."""
    range_m: float
    """A symbol with no survey point is kept this near to an undetermined one."""
    plug_mm: float

    @classmethod
    def at(cls, scale: float) -> "Tolerances":
        """Return the tolerances at a scale.

        Sizes on paper are interpolated, and held beyond the table's ends.

        >>> Tolerances.at(1000).buffer_m, Tolerances.at(8000).range_m
        (0.563, 34.6)
        """

        def read(row: tuple[float, ...], power: int) -> float:
            here = np.multiply(row, np.divide(scale, SCALES) ** power)
            return float(np.interp(np.log(scale), np.log(SCALES), here))

        return cls(
            read(SMALLEST_M2, 2), read(LARGEST_M2, 2), read(BUFFER_M, 1), read(RANGE_M, 1), read(PLUG_MM, 0)
        )


CREDIBLE_MM = (0.9, 3.6)
"""If the usual ring of a sheet is smaller or larger, its scale or its dpi is wrong."""
FEWEST_AGAINST_SCALE = 5
"""Fewer rings may all be letters. They speak against a file's dpi, but not against the user's word."""
UNKNOWN_SCALE_PRIORITY = 0.55
SMALLEST_MM = {SymbolKind.RING: 1.0, SymbolKind.CROSS: 1.3}
"""In Fribourg, 95% of dots are under 0.94 mm, and 95% of plugs and crosses over 1.17 and 1.77 mm."""
USUAL_PLUG_MM = 1.45
SMALLEST_RING_PX = 6
"""The detector has learnt no smaller ring."""
UNSAMPLED_CHANCE = 0.1
"""Most sheets whose samples show no symbol draw none, so their item comes late in the review."""
USUAL_SCALE = 2000
"""Where only the dpi is known, the threshold of this middling scale is used."""
OLD_INK_SHARE = 0.8
"""Plugs came with blue ink. Black and red markers are often as small as a plug, so their cut is lower."""
HALF_GAP = 0.16
"""The usual plug and the usual marker lie this far from the threshold, in logarithms."""
TABLE_WEIGHT = 4
"""The usual sizes count as much as this many of a sheet's own rings."""
FARTHEST_MOVE = 0.14
FEWEST_OF_A_SIZE = 3
CLEAR_RATIO = 1.25
CLEAR_DEVIATIONS = 4.5
"""Two sizes are clear if they differ by this ratio and by this many times their own spread."""
OLD_INK_RATIO = 1.45
"""Black or red markers by two hands may well differ by less."""


def sure_rings(symbols: Symbols) -> Symbols:
    """Return the rings whose score is at least `SURE`."""
    return symbols[(symbols.signs == SymbolKind.RING) & (symbols.scores >= SURE)]


def paper_pixel_mm(sheet: Sheet, symbols: Symbols) -> float | None:
    """Return a working pixel's side on paper, or None if the rings contradict the scale or the dpi."""
    pixel_mm, rings_px = sheet.pixel_mm, sure_rings(symbols).diameters_px
    if pixel_mm is None or len(rings_px) < (FEWEST_AGAINST_SCALE if sheet.scale else 1):
        return pixel_mm
    return pixel_mm if CREDIBLE_MM[0] <= np.median(rings_px) * pixel_mm <= CREDIBLE_MM[1] else None


def scale_review_items(sheet: Sheet, symbols: Symbols) -> Iterator[ReviewItem]:
    """Yield a review item if an unknown or wrong scale leaves markers and plugs unsure."""
    rings = sure_rings(symbols)
    if not len(rings):
        return
    place = shapely.Point(min(rings.xy.tolist()))
    if not (sheet.scale and sheet.pixel_mm):
        given = {"--scale": sheet.scale, "--dpi": sheet.georeference.crs or sheet.dpi}
        option = " and ".join(name for name, value in given.items() if not value)
        message = f"Markers and plugs differ only in size, and this sheet's are unsure: give {option}."
        yield ReviewItem(place, "unknown_scale", message, UNKNOWN_SCALE_PRIORITY)
    elif paper_pixel_mm(sheet, symbols) is None:
        message = (
            f"The usual ring would be {np.median(rings.diameters_px) * sheet.pixel_mm:.1f} mm wide on paper: "
            f"check the {f'scale of 1:{sheet.scale}' if sheet.georeference.crs else 'dpi'}."
        )
        yield ReviewItem(place, "wrong_scale", message, 1)


def unseen_symbols(sheet: Sheet, symbols: Symbols, *, surveyed: bool) -> Iterator[ReviewItem]:
    """Yield a review item if the sheet may draw symbols that were not found, so that its points are `5n`."""
    plug_px = (
        USUAL_PLUG_MM / pixel_mm if sheet.scale and (pixel_mm := paper_pixel_mm(sheet, symbols)) else np.inf
    )
    has_symbols, chance = ((symbols.signs != SymbolKind.DOT) & (symbols.scores >= SURE)).any(), 0.6
    if not sheet.has_symbols:
        chance = chance if surveyed else UNSAMPLED_CHANCE
        message = (
            "Samples of this large sheet showed no symbol, so the rest was not searched. "
            "If it draws some, add them as border points, or vectorize it with --survey."
        )
    elif plug_px < SMALLEST_RING_PX and (surveyed or has_symbols):
        advice = "Give a larger --zoom" if plug_px / sheet.zoom >= SMALLEST_RING_PX else "Scan more finely"
        message = f"A plug would be {plug_px:.0f} px wide, so symbols may have passed for 5n. {advice}."
    elif surveyed and not has_symbols:
        message = "No symbol was found on this sheet, so its points are 5n at most. Check that it draws none."
    else:
        return
    yield ReviewItem(sheet.footprint.centroid, "unseen_symbols", message, chance)


def are_dots(symbols: Symbols, pixel_mm: float | None) -> Mask:
    """Return which symbols are dots, including rings and crosses too small on paper to be such."""
    dots: Mask = symbols.signs == SymbolKind.DOT
    if pixel_mm is None:
        return dots
    rings_mm = sure_rings(symbols).diameters_px * pixel_mm
    hand = (
        min(np.quantile(rings_mm, 0.75) / USUAL_PLUG_MM, 1) if len(rings_mm) else 1
    )  # some draw everything small
    for sign, smallest_mm in SMALLEST_MM.items():
        dots |= (symbols.signs == sign) & (symbols.diameters_px * pixel_mm < smallest_mm * hand)
    return dots


def plug_thresholds_px(symbols: Symbols, scale: int | None, pixel_mm: float | None) -> Floats:
    """Return for each ink the diameter under which a ring is a plug, or 0 if all are markers."""
    rings, cuts = sure_rings(symbols), np.zeros(len(Ink))
    for ink in Ink:
        sizes = np.sort(np.log(rings.diameters_px[rings.inks == ink]))
        if pixel_mm is None:
            cuts[ink] = _between_two_sizes(sizes, CLEAR_RATIO if ink == Ink.BLUE else OLD_INK_RATIO)
            continue
        usual_px = Tolerances.at(scale or USUAL_SCALE).plug_mm / pixel_mm
        if ink == Ink.BLUE:
            cuts[ink] = usual_px * np.exp(_fitted_threshold(sizes - np.log(usual_px)))
        else:
            own_px = _between_two_sizes(sizes, OLD_INK_RATIO)
            is_near = OLD_INK_SHARE * usual_px < own_px < usual_px * np.exp(FARTHEST_MOVE)
            cuts[ink] = own_px if is_near else OLD_INK_SHARE * usual_px
    return cuts


def _fitted_threshold(sizes: Floats) -> float:
    """Move the threshold to halfway between the two sizes that this draughtsman used."""
    cut = 0.0
    for _ in range(5):
        means = [
            (group.sum() + TABLE_WEIGHT * usual) / (len(group) + TABLE_WEIGHT)
            for group, usual in ((sizes[sizes < cut], -HALF_GAP), (sizes[sizes >= cut], HALF_GAP))
        ]
        cut = min(max(float(sum(means)) / 2, -FARTHEST_MOVE), FARTHEST_MOVE)
    return cut


def _between_two_sizes(sizes: Floats, ratio: float) -> float:
    """Return the diameter between two clear groups of sorted log-diameters, or 0 if there are none."""
    count = len(sizes)
    small = np.arange(FEWEST_OF_A_SIZE, count - FEWEST_OF_A_SIZE + 1)
    if not len(small):
        return 0.0
    sums = np.cumsum(sizes)[small - 1]
    lows, highs = sums / small, (sizes.sum() - sums) / (count - small)
    between = small * (count - small) * ((highs - lows) / count) ** 2
    best = between.argmax()
    spread = np.sqrt(max(sizes.var() - between[best], 0))
    clear = highs[best] - lows[best] >= max(np.log(ratio), CLEAR_DEVIATIONS * spread)
    return float(np.exp((lows[best] + highs[best]) / 2)) if clear else 0.0
