"""Draws the faces that regions of cells make, straight from corner to corner."""

import numpy as np
import shapely

from bornage.arrays import Geometries, Ints, Mask
from bornage.matching.mosaic import segments as seg
from bornage.matching.mosaic.cells import Cells
from bornage.vectorization import NOTHING
from bornage.vectorization.polylines import as_xy

SAME_CORNER = 0.5
"""Corners of two sheets are one within this share of the reach."""


def outline_regions(
    cells: Cells, regions: Ints, sources: seg.Segments, reach: float, grid: float
) -> Geometries:
    """Return one polygon a region. The steps that a seam leaves in a boundary go, up to `reach`."""
    left, right = cells.sides(regions)
    borders = cells.segments[left != right]
    borders["face"] = left[left != right]
    chains = shapely.get_parts(
        shapely.line_merge(shapely.multilinestrings(seg.as_lines(cells.segments[left > right])))
    )
    steps = seg.along(chains)
    sides = np.column_stack(
        [seg.faces_at(seg.find(way, borders), borders) for way in (steps, seg.turned(steps))]
    )
    on_rim = (sides == NOTHING).any(axis=1)
    fixed = _corners(steps, on_rim, sources, grid)
    fixed &= ~_repeated_corners(steps, fixed, on_rim, sources, reach * SAME_CORNER)
    count, frozen = regions.max() + 1, np.zeros(len(steps), bool)
    while True:
        shapes, faulty = _straightened(steps, sides, fixed | frozen, reach, count)
        if not (more := np.isin(sides, faulty).any(axis=1) & ~frozen).any():
            return shapes
        frozen |= more


def _corners(steps: seg.Segments, on_rim: Mask, sources: seg.Segments, grid: float) -> Mask:
    """Whether each step starts at a junction, at a corner that a sheet shows, or at one of the rim."""
    inked, before = sources[sources["ink"] != NOTHING], np.roll(steps, 1)
    ends = set(zip(inked["face"].tolist(), inked["b"].tolist(), strict=True))
    drawn = [start in ends for start in zip(inked["face"].tolist(), inked["a"].tolist(), strict=True)]
    chord = steps["b"] - before["a"]
    bends = np.abs(((steps["a"] - before["a"]) * chord.conj()).imag) > 2 * grid * np.abs(chord)
    shown = np.where(
        on_rim, bends | np.isin(steps["a"], sources["a"]), np.isin(steps["a"], inked["a"][drawn])
    )
    return np.asarray(shown | (np.diff(steps["face"], prepend=NOTHING) != 0))


def _repeated_corners(
    steps: seg.Segments, fixed: Mask, on_rim: Mask, sources: seg.Segments, reach: float
) -> Mask:
    """The corners that only repeat the next one or a junction, as the other sheet saw it."""
    starts = np.flatnonzero(fixed)
    runs = steps[starts]
    runs["b"] = steps["b"][np.append(starts[1:], len(steps)) - 1]
    unseen = (seg.find(runs, sources) == NOTHING) & (seg.find(seg.turned(runs), sources) == NOTHING)
    short = unseen & (seg.lengths(runs) < reach) & ~on_rim[starts]
    first = np.diff(runs["face"], prepend=NOTHING) != 0
    repeated = np.zeros(len(steps), bool)
    repeated[starts] = ~first & (short | np.roll(short & first, 1))
    return repeated


def _straightened(
    steps: seg.Segments, sides: Ints, fixed: Mask, reach: float, count: int
) -> tuple[Geometries, Ints]:
    """The polygons, and the regions that straightening has spoilt."""
    run, lasts = np.cumsum(fixed) - 1, np.flatnonzero(np.append(fixed[1:], True))
    points = np.insert(steps["a"], lasts + 1, steps["b"][lasts])
    runs = shapely.linestrings(as_xy(points), indices=np.insert(run, lasts + 1, run[lasts]))
    lines = shapely.get_parts(shapely.simplify(shapely.multilinestrings(runs), reach))
    ways = np.concatenate([seg.along(lines, sides[fixed, 0]), seg.turned(seg.along(lines, sides[fixed, 1]))])

    polygons = shapely.orient_polygons(shapely.get_parts(shapely.polygonize(lines)))
    rings = seg.around(polygons)
    claimed = seg.faces_at(seg.find(rings, ways), ways)
    region = claimed[np.searchsorted(rings["face"], np.arange(len(polygons)))]
    shapes = np.full(count + 1, None)
    shapes[region] = polygons
    expected, found = (np.bincount(faces + 1, minlength=count + 1)[1:] for faces in (ways["face"], claimed))
    faulty = np.flatnonzero((expected != found) | (np.bincount(region + 1, minlength=count + 1)[1:] != 1))
    mixed = claimed[claimed != region[rings["face"]]]
    return shapes[:count], np.setdiff1d(np.concatenate([faulty, mixed]), [NOTHING])


def inked_rings(
    shapes: Geometries, groups: Ints, sources: seg.Segments, reach: float, rim_reach: float
) -> seg.Segments:
    """Return the segments of new faces, with the ink of the sources whose `face` is their group."""
    rings = seg.around(shapes)
    index = seg.find(rings, sources)
    new = (index == NOTHING) | (sources["ink"][index] == NOTHING)
    asking = rings[new]
    asking["face"] = groups[asking["face"]]
    inner, short = seg.find(seg.turned(asking), rings) != NOTHING, seg.lengths(asking) <= reach
    beside = seg.drawn_beside(asking, sources, reach, any_way=inner & short)
    # A cut across a corner starts beside a line too, but does not follow it to the end.
    for end in (0.02, 0.98):
        rim = np.flatnonzero(~inner & ~short & (beside != NOTHING))
        tips = seg.centred(asking[rim], asking["a"][rim] * (1 - end) + asking["b"][rim] * end)
        beside[rim[seg.drawn_beside(tips, sources, rim_reach) == NOTHING]] = NOTHING
    index[new] = np.where(beside == NOTHING, index[new], beside)
    seg.take_ink(rings, sources, index)
    return rings
