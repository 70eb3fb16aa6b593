"""Finds the coordinate grid, which from close by looks like any other ruled line.

It shows on the whole sheet: lines in two directions at right angles, that run straight across all of it,
in pencil or in another ink than black.
"""

from collections.abc import Iterator
from itertools import compress, groupby
from typing import NamedTuple

import numpy as np
import shapely

from bornage.arrays import Floats, Mask
from bornage.legend import Ink
from bornage.segmentation import SheetMaps
from bornage.vectorization.evidence import edge_evidence
from bornage.vectorization.polylines import as_xy, batches, concatenated, runs_of
from bornage.vectorization.strokes import StrokeGraph

PIECE_PX = 40
"""Shorter strokes do not show their direction well enough."""
BOLD = 0.75
"""A black line of this probability is a boundary, even if it lies on the grid."""
SKEW_DEG = 0.6
ASTRAY_PX = 3.0
"""How far the pieces of one grid line differ in direction, and lie off it."""
SHORTEST_PX = 450
SPAN_SHARE = 0.7
INK_SHARE = 0.25
"""A grid line reaches over the first share of the sheet, and is traced on at least the second."""
STEP_SLACK = 0.01
"""A lesser line counts if it lies one step of the grid from such a one, give or take this share."""


class _Line(NamedTuple):
    shape: shapely.LineString
    offset_px: float
    sure: bool


def remove_graticule(strokes: StrokeGraph, maps: SheetMaps, outline: shapely.Geometry) -> None:
    marks = _marks([stroke for stroke in strokes.strokes.values() if len(stroke) >= PIECE_PX])
    grid = _find_grid(marks[_is_pale_and_straight(marks, maps)], outline)
    if grid.is_empty:
        return
    shapely.prepare(grid)
    near = shapely.dwithin(grid, shapely.points(_marks(list(strokes.strokes.values()))), ASTRAY_PX)
    runs = []
    for key, stroke in compress(strokes.strokes.items(), near.any(axis=1)):
        # Where the grid line is broken, its stroke may run on round a corner, into a boundary.
        on = shapely.dwithin(grid, shapely.points(stroke[:, :2]), ASTRAY_PX)
        for first, last in runs_of(on):
            if last - first >= min(PIECE_PX / 2, len(stroke)):
                runs.append((key, first, last - 1))
    pale = _is_pale_and_straight(_marks([strokes.strokes[key][a : b + 1] for key, a, b in runs]), maps)
    for key, own in groupby(compress(runs, pale), key=lambda run: run[0]):
        stroke = strokes.remove(key)
        stops = [0, *(stop for run in own for stop in run[1:]), len(stroke) - 1]
        for first, last in zip(stops[::2], stops[1::2], strict=True):
            if last > first:
                strokes.add(stroke[first : last + 1])
    strokes.join(list(strokes.at))


def _marks(strokes: list[Floats]) -> Floats:
    """The start, middle and end of each stroke."""
    marks: list[Floats] = [np.empty((0, 3, 2))]
    for places, firsts, lasts in map(concatenated, batches(strokes)):
        marks.append(as_xy(places[np.column_stack([firsts, (firsts + lasts + 1) // 2, lasts])]))
    return np.concatenate(marks)


def _is_pale_and_straight(marks: Floats, maps: SheetMaps) -> Mask:
    half, whole = ((marks[:, 1:] - marks[:, :1]) @ (1, 1j)).T
    chosen: Mask = np.abs((half * whole.conj()).imag) < ASTRAY_PX * np.abs(whole)
    inks, strengths, _ = edge_evidence(shapely.linestrings(marks[chosen]), maps)
    chosen[chosen] = (inks != Ink.BLACK) | (strengths < BOLD)
    return chosen


def _find_grid(marks: Floats, outline: shapely.Geometry) -> shapely.MultiLineString:
    runs = (marks[:, 2] - marks[:, 0]) @ (1, 1j)
    # Four times the angle is the same for all four ways along a grid.
    lengths, turns = np.abs(runs), (runs / np.abs(runs)) ** 4
    counts = np.bincount(np.degrees(np.angle(turns)).round().astype(int) % 360, lengths, 360)
    mode = np.exp(1j * np.radians((np.roll(counts, -1) + counts + np.roll(counts, 1)).argmax()))
    alike = np.abs(np.angle(turns / mode)) < 4 * np.radians(SKEW_DEG)
    angle = np.angle((turns * lengths**2)[alike].sum()) / 4
    families = [list(_grid_lines(marks[alike], angle + turn, outline)) for turn in (0, np.pi / 2)]
    sure = [np.array([line.offset_px for line in lines if line.sure]) for lines in families]
    if not all(map(len, sure)):
        return shapely.MultiLineString()
    steps = np.concatenate([np.diff(offsets) for offsets in sure])
    return shapely.MultiLineString(
        [
            line.shape
            for lines, offsets in zip(families, sure, strict=True)
            for line in lines
            if line.sure or np.isclose(np.abs(offsets - line.offset_px)[:, None], steps, STEP_SLACK).any()
        ]
    )


def _grid_lines(marks: Floats, angle: float, outline: shapely.Geometry) -> Iterator[_Line]:
    """The lines in one direction that the pieces add up to."""
    axes = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    along, aside = np.moveaxis(marks @ axes.T, -1, 0)
    order = np.flatnonzero(np.ptp(along, axis=1) > np.ptp(aside, axis=1))
    order = order[np.argsort(aside[order, 1])]
    for pieces in np.split(order, np.flatnonzero(np.diff(aside[order, 1]) > ASTRAY_PX) + 1):
        span = np.ptp(along[pieces]) if len(pieces) else 0
        if span >= SHORTEST_PX:
            ends = np.array([-1, 1]) * outline.length
            fitted = np.polyval(np.polyfit(along[pieces].ravel(), aside[pieces].ravel(), 1), ends)
            line = shapely.LineString(np.column_stack([ends, fitted]) @ axes)
            chord = (line & outline).length
            sure = span > SPAN_SHARE * chord and np.ptp(along[pieces], axis=1).sum() > INK_SHARE * chord
            yield _Line(line, float(aside[pieces].mean()), sure)
