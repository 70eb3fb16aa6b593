"""Decides which of the traced strokes are boundaries, and mends those."""

from itertools import pairwise

import shapely

from bornage.arrays import Floats
from bornage.segmentation import SheetMaps
from bornage.vectorization.fitting import bends_of
from bornage.vectorization.gaps import close_gaps, follow_ghosts
from bornage.vectorization.strokes import StrokeGraph, strength_of

SPUR_PX = 5
"""Thinning leaves spurs of up to this length on any line."""
WEAKEST_BOUNDARY = 0.45
"""The least mean probability of a boundary from junction to junction, its gaps included."""
WEAKEST_RULED = 0.25
"""The same for a long straight line from one boundary to another, which chance seldom makes."""
RULED_PX = 20
"""A side this long was ruled. A shorter tail beyond it may have strayed into a letter or a blot."""
SECOND_BOLDNESS = 1.3


def mend(
    strokes: StrokeGraph, maps: SheetMaps, outline: shapely.Geometry
) -> tuple[list[Floats], list[Floats]]:
    """Leaves only closed boundaries. Returns the bridges that it built, and the strokes that it took out."""
    strokes.tidy(SPUR_PX)
    bridges = close_gaps(strokes, outline)
    follow_ghosts(strokes, maps)
    taken = strokes.prune() + strokes.drop_faint(WEAKEST_BOUNDARY, WEAKEST_RULED)

    # With the clutter gone, the clear lines that still end nowhere get a second chance.
    left_out = []
    for stroke in taken:
        if len(stroke) >= 2 * SPUR_PX and strength_of(stroke) >= WEAKEST_BOUNDARY:
            strokes.add(stroke)
        else:
            left_out.append(stroke)
    strokes.join(list(strokes.at))
    strokes.tidy(SPUR_PX)
    _cut_tails(strokes)
    bridges += close_gaps(strokes, outline, SECOND_BOLDNESS)
    left_out += strokes.prune() + strokes.drop_faint(WEAKEST_BOUNDARY, WEAKEST_RULED)
    return bridges, left_out + strokes.prune()


def _cut_tails(strokes: StrokeGraph) -> None:
    for node in strokes.loose_ends():
        if not strokes.is_loose(node):  # the cut at its stroke's other end reached it
            continue
        (key,) = strokes.at[node]
        stroke = strokes.leaving(node, key)
        sides = pairwise(bends_of(stroke[: 4 * RULED_PX, :2]))
        tail = next((first for first, last in sides if last - first >= RULED_PX), 0)
        if 0 < tail < RULED_PX * 1.5:
            strokes.remove(key)
            strokes.add(stroke[tail:])
