"""Decides which of the traced strokes are boundaries, and mends those."""

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.segmentation import SheetMaps
from bornage.vectorization.gap_closing import close_gaps, follow_ghosts
from bornage.vectorization.line_fitting import straight_runs
from bornage.vectorization.polylines import concatenated
from bornage.vectorization.strokes import Node, StrokeGraph, strength_of

SPUR_PX = 5
"""Thinning leaves spurs of up to this length on any line."""
WEAKEST_BOUNDARY = 0.45
"""The least mean probability of a boundary from junction to junction, its gaps included."""
WEAKEST_RULED = 0.25
"""The same for a long straight line from one boundary to another, which chance seldom makes."""
RULED_PX = 20
"""A side this long was ruled. A shorter tail beyond it may have strayed into a letter or a blot."""
SECOND_BOLDNESS = 1.3


def select_boundaries(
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
    # A stroke that is loose at both ends has its second tail measured once the first is off.
    for nodes in _first_and_second_ends(strokes):
        nodes = [node for node in nodes if strokes.is_loose(node)]
        heads = [strokes.leaving(node, strokes.at[node][0]) for node in nodes]
        places, starts, ends = concatenated([head[: 4 * RULED_PX] for head in heads])
        firsts, lasts = straight_runs(places, starts, ends)
        ruled = np.append(firsts[lasts - firsts >= RULED_PX], len(places))
        tails = np.minimum(ruled[np.searchsorted(ruled, starts)], ends)
        for node, head, tail in zip(nodes, heads, ((tails - starts) * (tails < ends)).tolist(), strict=True):
            if 0 < tail < RULED_PX * 1.5:
                strokes.remove(strokes.at[node][0])
                strokes.add(head[tail:])


def _first_and_second_ends(strokes: StrokeGraph) -> tuple[list[Node], list[Node]]:
    of_stroke: dict[int, list[Node]] = {}
    for node in strokes.loose_ends():
        of_stroke.setdefault(strokes.at[node][0], []).append(node)
    return [nodes[0] for nodes in of_stroke.values()], [
        node for _, *more in of_stroke.values() for node in more
    ]
