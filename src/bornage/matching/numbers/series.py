"""Sorts the labels of a sheet into its series of numbers, and tells which series names the parcels.

A sheet may number its parcels in black and its buildings in red, or the other way round, or write house
numbers smaller in the same ink. The parcel numbers are the series that names most faces once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Literal

import numpy as np
import shapely
from scipy.spatial import KDTree
from scipy.special import expit, logit

from bornage.arrays import Floats, Ints, Mask
from bornage.inputs.numerals import numeral_of
from bornage.legend import Cover, Ink
from bornage.ocr import FOUND_SCORE
from bornage.settings import RedNumbers
from bornage.vectorization import NOTHING, PlacedLabel, SheetGraph

Series = Literal["parcel", "second", "building"]
SERIES: tuple[Series, ...] = ("parcel", "second", "building")
IN_A_BUILDING = 0.1
"""What a red number counts for in a building, since an estate has many buildings to its one number."""
DARK_FIRST = 1.5
"""Red numbers must name so many times more faces than dark ones, since red is the ink of later additions."""
WRONG_INK = 0.03
"""The share of labels whose ink the reader mistakes, as when red has faded to brown."""
FEWEST_LABELS = 8
"""Fewer labels than this do not show a series of another size."""
SMALLER = 0.87
"""A series that is told by its size alone is at most this high, against the other."""
INTERLEAVED = 0.25
"""Two sets of numbers are one series if this share of one continues the sequence of the other."""
MOST_HOUSES = 4
"""A face with more small numbers in and around it is a street, or has leaked into other parcels."""
NEIGHBOURS = 6
ROW_HEIGHTS, ROW_SLOPE = 6, 0.3
"""The parts of an acreage lie within so many heights of a digit, and at most so steeply off one line."""
CLEAR_SERIES = 0.75
"""The least mean score of a second series. Stray marks of a small size are none."""
VALUE_SPREAD = 0.12
"""The numbers of one series lie about this close together, as a natural logarithm."""
VALUE_BINS = 120
VALUE_KERNEL = (0.05, 0.1, 0.2, 0.3, 0.2, 0.1, 0.05)
ROUNDS = 12


@dataclass(frozen=True)
class _Labels:
    """The labels of a sheet as columns."""

    weights: Floats
    """The probability of being a number in a parcel."""
    faces: Ints
    yards: Ints
    """For a label in a building, the unbuilt face that holds most of the building's outline."""
    built: Mask
    red: Mask
    heights: Floats
    numerals: Ints
    """Equal for equal numbers."""
    values: Ints
    places: Floats
    prefixed: Mask


def split_series(graph: SheetGraph, setting: RedNumbers) -> list[tuple[Series, list[PlacedLabel]]]:
    """Return the series of a sheet with their labels. There may be two series of building numbers."""
    if not graph.labels:
        return []
    graph = replace(graph, labels=tuple(compress(graph.labels, ~_acreages(graph.labels))))
    table = _table(graph)
    red = _ink_series(table)
    dark_faces = _named_once(table, ~red).sum()
    red_faces = _named_once(table, red) @ np.where(table.built, IN_A_BUILDING, 1)
    main = red if setting != "building" and red_faces > DARK_FIRST * dark_faces else ~red
    in_buildings = np.sum(table.weights * ~main * (table.built - 0.5)) >= 0
    other: Series = "building" if setting == "building" or (setting == "auto" and in_buildings) else "second"
    houses = _house_numbers(table, main)
    parts: list[tuple[Series, Mask]] = [("parcel", main & ~houses), (other, ~main), ("building", houses)]
    return [
        (series, [graph.labels[each] for each in np.flatnonzero(own)]) for series, own in parts if own.any()
    ]


def _acreages(labels: Sequence[PlacedLabel]) -> Mask:
    """Return which labels are parts of an area such as "6. 1. 30", in a face that has its own number.

    They are short, and stand in a row with one another, while the face's number stands alone.
    """
    xy = shapely.get_coordinates([label.place for label in labels]) @ (1, 1j)
    faces, heights = (
        np.array([label.face for label in labels]),
        np.array([label.height_px for label in labels]),
    )
    ways = np.exp(-1j * np.radians([label.readings[0].angle_deg for label in labels]))
    short = np.array([len(label.readings[0].text) <= 2 for label in labels])
    tree = KDTree(np.column_stack([xy.real, xy.imag]))
    one, other = tree.query_pairs(ROW_HEIGHTS * np.median(heights), output_type="ndarray").T
    steps = np.array([(xy[other] - xy[one]) / ways[each] for each in (one, other)])
    aligned = (np.abs(steps.imag) < ROW_SLOPE * np.abs(steps.real)).any(axis=0)
    places = 2 * (faces + 1) + [label.ink == Ink.RED for label in labels]  # a face, for each ink apart
    pairs = aligned & (places[one] == places[other]) & short[one] & short[other]
    in_row = np.isin(np.arange(len(labels)), [one[pairs], other[pairs]])
    alone = ~in_row & (np.array([label.score for label in labels]) >= FOUND_SCORE) & (faces != NOTHING)
    own_numbers = np.bincount(places, alone)[places]
    return np.asarray(in_row & (own_numbers > 0) & (own_numbers <= MOST_HOUSES))


def _table(graph: SheetGraph) -> _Labels:
    labels = graph.labels
    faces = np.array([label.face for label in labels])
    numerals = [numeral_of(label.readings[0].text) for label in labels]
    codes = {numeral: code for code, numeral in enumerate(numerals)}
    scores = np.array([label.score for label in labels])
    return _Labels(
        weights=scores * (scores >= FOUND_SCORE) * np.append(~graph.public, False)[faces],
        faces=faces,
        yards=_yards(graph)[faces],
        built=np.append(graph.covers == Cover.BUILDING, False)[faces],
        red=np.array([label.ink == Ink.RED for label in labels]),
        heights=np.log([label.height_px for label in labels]),
        numerals=np.array([codes[numeral] for numeral in numerals]),
        values=np.array([numeral.value for numeral in numerals]),
        places=shapely.get_coordinates([label.place for label in labels]),
        prefixed=np.array([bool(numeral.prefix) for numeral in numerals]),
    )


def _yards(graph: SheetGraph) -> Ints:
    """Return the yard along each building's longest edge, and `NOTHING` for other faces and at the end."""
    covers, yards = np.append(graph.covers, NOTHING), np.full(len(graph.faces) + 1, NOTHING)
    sides = graph.sides[np.argsort(shapely.length(graph.edges), kind="stable")]
    house, yard = sides.ravel(), sides[:, ::-1].ravel()
    stands_in = (covers[house] == Cover.BUILDING) & (covers[yard] == Cover.UNBUILT)
    yards[house[stands_in]] = yard[stands_in]
    return yards


def _named_once(table: _Labels, own: Mask) -> Floats:
    """Return each label's credit for naming a face: less if it shares the face, or if its number recurs."""
    weights = table.weights * own
    in_face = np.bincount(table.faces + 1, weights)[table.faces + 1]
    repeats = np.bincount(table.numerals, weights)[table.numerals]
    return np.asarray(weights / np.maximum(in_face, 1) / np.sqrt(np.maximum(repeats, 1)))


def _shares(table: _Labels, other: Mask) -> Mask:
    """Return which labels lie in a face that the other series names, or in a building of such a face."""
    named = table.faces[other & (table.weights > 0)]
    return ~other & (np.isin(table.faces, named) | np.isin(table.yards, named))


def _continues(table: _Labels, other: Mask) -> Mask:
    """Return which labels read one or two more or less than a neighbour of the other series."""
    known = np.flatnonzero(other & (table.weights > 0))
    nearest = KDTree(table.places[known]).query(table.places, range(1, min(NEIGHBOURS, len(known)) + 1))[1]
    steps = np.abs(table.values[:, None] - table.values[known[nearest]])
    return np.asarray(np.isin(steps, (1, 2)).any(axis=1))


def _ink_series(table: _Labels) -> Mask:
    """Return which labels belong to the red series. Size and value may overrule the ink that was seen."""
    seen = np.where(table.red, 1, -1) * logit(1 - WRONG_INK)
    overruled = (seen + _log_odds(table, table.red.astype(float)) > 0) != table.red
    rivals = np.where(table.red, _shares(table, ~table.red), _shares(table, table.red))
    return np.asarray(table.red ^ (overruled & ~rivals))


def _house_numbers(table: _Labels, main: Mask) -> Mask:
    """Return the labels of a second, smaller series in the parcels' own ink, if the sheet has one.

    A mixture of two series is fitted. It is believed only if most of the smaller series lies in parcels that
    the larger one names, and does not fill the gaps in its sequence.
    """
    nothing, weights = np.zeros(len(main), bool), table.weights * main
    if weights.sum() < 2 * FEWEST_LABELS:
        return nothing
    middle = np.average(table.heights, weights=weights)
    small = expit((middle - table.heights) * 20)
    for _ in range(ROUNDS):
        small = expit(_log_odds(table, small, main))
    houses, parcels = main & (small > 0.5), main & (small <= 0.5)
    if min(weights[houses].sum(), weights[parcels].sum()) < FEWEST_LABELS:
        return nothing
    lower, higher = (np.average(table.heights, weights=weights * own) for own in (houses, parcels))
    hosts = np.where(np.isin(table.faces, table.faces[parcels & (weights > 0)]), table.faces, table.yards) + 1
    crowds = np.bincount(hosts, weights * houses)[hosts]
    shared = _shares(table, parcels) / np.maximum(crowds / MOST_HOUSES, 1)
    secondary = np.average(shared, weights=weights * houses) > 0.5
    apart = np.average(_continues(table, parcels), weights=weights * houses) < INTERLEAVED
    clear = weights[houses & (weights > 0)].mean() >= CLEAR_SERIES
    believed = secondary and apart and clear and np.exp(lower - higher) < SMALLER
    return houses & (_shares(table, parcels) | table.built) if believed else nothing


def _log_odds(table: _Labels, membership: Floats, among: Mask | bool = True) -> Floats:
    """Return the evidence that each label is of one series and not of the other, from the other labels."""
    one, other = (_log_density(table, table.weights * among * each) for each in (membership, 1 - membership))
    return one - other


def _log_density(table: _Labels, weights: Floats) -> Floats:
    """Return the logarithm of how many such labels a series has, by size, value, prefix and cover."""
    others = weights.sum() - weights
    mean = np.average(table.heights, weights=weights + 1e-6)
    variance = (weights @ (table.heights - mean) ** 2 + 2 * 0.2**2) / (weights.sum() + 2)
    size = -2.5 * np.log1p((table.heights - mean) ** 2 / variance / 4) - np.log(variance) / 2  # Student's t
    bins = np.minimum(np.log1p(table.values) / VALUE_SPREAD, VALUE_BINS - 1).astype(int)
    near = np.convolve(np.bincount(bins, weights, VALUE_BINS), VALUE_KERNEL, "same")[bins]
    value = np.log((near - weights * max(VALUE_KERNEL) + 2 / VALUE_BINS) / (others + 2))
    flags = [
        np.log((np.bincount(flag, weights, 2)[flag.astype(int)] - weights + 1) / (others + 2))
        for flag in (table.built, table.prefixed)
    ]
    return np.asarray(np.log(others + 0.5) + size + value + sum(flags))
