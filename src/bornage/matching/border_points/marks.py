"""Finds a sheet's marks, its candidates for border points, which are symbols and bare corners."""

from dataclasses import replace
from typing import TypeAlias

import numpy as np
import shapely
from numpy.typing import NDArray

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.detection import SURE, Symbols
from bornage.detection.symbols import OUTDATED
from bornage.ingestion import Sheet
from bornage.inputs.survey import within
from bornage.legend import Cover, SymbolKind
from bornage.matching.border_points.corners import BEND_SCORE, find_corners, find_possible_corners
from bornage.matching.border_points.pairing import pairs_within
from bornage.matching.border_points.symbol_sizes import (
    Tolerances,
    are_dots,
    paper_pixel_mm,
    plug_thresholds_px,
)
from bornage.vectorization import NOTHING, SheetGraph

NON_MATERIALISED = "5n"
MARK = np.dtype(
    [
        ("xy", float, 2),  # on the map
        ("px", float, 2),
        ("radius_px", float),
        ("size_mm", float),
        ("category", "U2"),
        ("score", float),
        ("drawn", bool),  # a symbol, and no mere corner
        ("sure", bool),  # needs no survey point to bear it out
        ("on_line", bool),
        ("borderline", bool),  # a ring that could as well be the other of marker and plug
        ("maybe_struck", bool),
        ("unsure_ink", bool),
        ("sheet", int),
        ("matched", bool),
    ]
)
Marks: TypeAlias = NDArray[np.void]

CORNER_PX = 4.0
"""The radius of a corner: how far tracing may misplace it."""
ON_LINE_PX = 3.0
SAME_SYMBOL = 0.11
"""Equal discs whose centres are this share of a diameter apart have the paper's IoU of 75%."""
OVER_CORNER = 0.3
"""A fainter ring or cross on a corner is more often the corner itself, and so is any faint dot."""
SPECK = 0.1
"""A fainter dot that lies on no line is none, even beside a survey point."""
CROSS_FILL = 2 / np.pi
"""The outline of a cross runs from tip to tip, and holds this share of its circle."""
BORDERLINE = 0.04
"""Half a pixel of the usual ring."""
_NATURES = {SymbolKind.RING: "1", SymbolKind.MARKER: "1", SymbolKind.PLUG: "2", SymbolKind.CROSS: "3"}
_CATEGORIES = np.array(
    [
        [
            _NATURES[sign] + ink
            if sign in _NATURES
            else NON_MATERIALISED
            if sign == SymbolKind.DOT
            else OUTDATED
            for ink in "nrb"
        ]
        for sign in SymbolKind
    ]
)


def find_marks(sheet: Sheet, graph: SheetGraph, parcel_of_face: Ints, *, with_faint: bool) -> Marks:
    """Return a sheet's marks, sorted by place and each point once. `with_faint` keeps the unsure ones."""
    edges, loose = (shapely.transform(each, sheet.from_map) for each in (graph.edges, graph.loose))
    owners = np.append(parcel_of_face, NOTHING)[graph.sides]
    drawn = graph.inks != NOTHING
    parting = drawn & (owners[:, 0] != owners[:, 1])
    lines, is_boundary = np.append(edges, loose), np.pad(parting, (0, len(loose)))
    corners = _corners(sheet, *find_corners(edges[parting]))
    marks = np.concatenate([_symbols(sheet, graph.symbols, lines, is_boundary), corners])
    if with_faint:
        # A survey point on a line in the open shows that it parts two parcels after all.
        built = np.isin(np.append(graph.covers, Cover.MARGIN)[graph.sides], (Cover.BUILDING, Cover.WALL))
        px = find_possible_corners(edges[parting | drawn & ~built.any(axis=1)], loose)
        marks = np.concatenate([marks, _corners(sheet, px, np.full(len(px), BEND_SCORE))])
    else:
        marks = marks[marks["sure"]]
    marks = marks[np.lexsort((marks["category"], marks["score"], *marks["px"].T))]
    # A line may kink at a ring's rim. Only a survey point can show that to be a corner.
    return marks[~_duplicates(marks, 0 if with_faint else CORNER_PX)]


def _symbols(sheet: Sheet, symbols: Symbols, edges: Geometries, parting: Mask) -> Marks:
    pixel_mm = paper_pixel_mm(sheet, symbols)
    dots = are_dots(symbols, pixel_mm)
    symbols = replace(symbols, signs=np.where(dots, SymbolKind.DOT, symbols.signs))
    marks = np.zeros(len(symbols), MARK)
    marks["xy"], marks["px"] = symbols.xy, sheet.from_map(symbols.xy)
    marks["radius_px"] = symbols.diameters_px / 2
    marks["size_mm"] = symbols.diameters_px * (pixel_mm or np.nan)
    marks["score"], marks["drawn"] = symbols.scores, True
    cuts_px = plug_thresholds_px(symbols, sheet.scale, pixel_mm)[symbols.inks] * (
        symbols.signs == SymbolKind.RING
    )
    signs = np.where(symbols.diameters_px < cuts_px, SymbolKind.PLUG, symbols.signs)
    marks["category"] = _CATEGORIES[signs, symbols.inks]
    marks["borderline"] = np.abs(symbols.diameters_px - cuts_px) < BORDERLINE * cuts_px
    valid = ~dots & (signs != SymbolKind.OUTDATED)
    marks["maybe_struck"], marks["unsure_ink"] = symbols.maybe_struck & valid, symbols.unsure_ink & valid

    reaches_px = np.maximum(marks["radius_px"], ON_LINE_PX)
    mark, edge = shapely.STRtree(edges).query(shapely.points(marks["px"]), "dwithin", reaches_px)
    marks["on_line"][mark] = True
    on_boundary = np.isin(np.arange(len(marks)), mark[parting[edge]])
    marks["sure"] = (symbols.scores >= SURE) & (on_boundary | ~dots)  # any other dot may be a speck
    credible = ~dots | marks["on_line"] | (symbols.scores >= SPECK)
    if not (sheet.scale and pixel_mm):
        return np.compress(credible, marks)
    tolerances, areas_m2 = Tolerances.at(sheet.scale), np.pi * (marks["size_mm"] * sheet.scale / 2000) ** 2
    areas_m2[signs == SymbolKind.CROSS] *= CROSS_FILL
    # The least area would cost half of all dots at 1:500, so they are spared it.
    large_enough: Mask = (areas_m2 >= tolerances.smallest_m2) | dots
    return np.compress(credible & large_enough & (areas_m2 <= tolerances.largest_m2), marks)


def _corners(sheet: Sheet, px: Floats, scores: Floats) -> Marks:
    marks = np.zeros(len(px), MARK)
    marks["xy"], marks["px"], marks["score"], marks["sure"] = sheet.to_map(px), px, scores, scores >= SURE
    marks["radius_px"] = CORNER_PX
    marks["size_mm"] = np.nan
    marks["category"] = NON_MATERIALISED
    marks["on_line"] = True
    return marks[within(sheet.outline, px, -ON_LINE_PX)]  # the scan's edge only cuts lines


def _duplicates(marks: Marks, rim_px: float) -> Mask:
    """Return which marks repeat a better one: a symbol found twice, or the corner under a symbol."""
    # A faint symbol may be none, so it hides only what lies at its centre.
    radii_px = np.maximum(marks["radius_px"] * marks["sure"], CORNER_PX)
    one, other, apart_px = pairs_within(marks["px"], marks["px"], radii_px.max(initial=0) + rim_px)
    telling = marks["drawn"] & (
        marks["sure"] | (marks["category"] != NON_MATERIALISED) & (marks["score"] >= OVER_CORNER)
    )
    ranks = np.lexsort((marks["score"], marks["sure"], telling)).argsort()
    peers = marks["drawn"][other] & (marks["sure"][other] == marks["sure"][one])
    rims_px = rim_px * (marks["category"][one] != NON_MATERIALISED)
    covered = apart_px <= np.where(peers, 2 * SAME_SYMBOL * radii_px[one], radii_px[one] + rims_px)
    return np.isin(np.arange(len(marks)), other[covered & (ranks[one] > ranks[other])])
