"""Finds where boundaries turn or meet. All is in working pixels."""

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries

JUNCTION_SCORE = 0.8
CORNER_SCORE = 0.7
BEND_SCORE = 0.3
"""A slight bend, or one in a curve, is a border point only where the survey has one."""
SIMPLIFY_PX = 1.5
"""A vertex that lies no farther off the straight line comes from the pen, not from the ground."""
FITTED_SIMPLIFY_PX = 0.5
"""Edges are fitted from corner to corner, so with a survey point beside it a lesser step counts."""
STRAIGHT_DEG = 2
BEND_DEG = 8
CORNER_DEG = 20
SHARP_DEG = 60
"""No curve is traced with a turn as sharp."""
SHORTEST_SIDE_PX = 5
RULED_SIDE_PX = 60
"""Between straight sides this long, a slight bend is a corner too."""
CURVE_PX = 12 * SIMPLIFY_PX
"""A chord's length times the turn at its ends is 8 times its distance from its curve, and seldom 12."""


def find_possible_corners(edges: Geometries, loose: Geometries) -> Floats:
    """Return every place where lines turn or meet, and the ends of loose lines.

    Loose ends count because tracing often loses a line at its corner.
    """
    ends = [shapely.get_coordinates(shapely.get_point(loose, end)) for end in (0, -1)]
    return np.vstack([find_corners(edges, FITTED_SIMPLIFY_PX)[0], find_corners(loose)[0], *ends])


def find_corners(edges: Geometries, waver_px: float = SIMPLIFY_PX) -> tuple[Floats, Floats]:
    """Return the places and scores of junctions, corners and bends. A mere end of a line is none."""
    chains = shapely.get_parts(shapely.line_merge(shapely.multilinestrings(edges))) if len(edges) else edges
    if not len(chains):
        return np.empty((0, 2)), np.empty(0)
    xy, chain = shapely.get_coordinates(
        shapely.simplify(chains, waver_px, preserve_topology=False), return_index=True
    )
    places = xy[:, 0] + 1j * xy[:, 1]
    firsts = np.flatnonzero(np.diff(chain, prepend=-1))
    lasts = np.append(firsts[1:], len(chain)) - 1
    ends, end, arms = np.unique(places[np.append(firsts, lasts)], return_inverse=True, return_counts=True)

    index = np.arange(len(places))
    before, after = index - 1, index + 1
    before[firsts], after[lasts] = firsts, lasts
    loops = (arms[end[: len(firsts)]] == 2) & (lasts - firsts > 2)
    before[firsts[loops]], after[lasts[loops] - 1] = lasts[loops] - 1, firsts[loops]
    coming, going = places - places[before], places[after] - places
    inner = (before != index) & (after != index)
    turns = np.where(inner, np.abs(np.angle(going * coming.conj())), np.pi)

    mild = (turns < np.radians(SHARP_DEG)) & (turns > np.radians(STRAIGHT_DEG))
    chord = mild & mild[after] & (np.abs(going) * (turns + turns[after]) / 2 < CURVE_PX)
    sides_px = np.minimum(np.abs(coming), np.abs(going))
    clear = sides_px >= np.where(turns >= np.radians(CORNER_DEG), SHORTEST_SIDE_PX, RULED_SIDE_PX)
    clear &= ~chord & ~chord[before]
    bent = inner & (turns >= np.radians(BEND_DEG))
    found = np.append(ends[arms > 2], places[bent])
    scores = np.append(
        np.full((arms > 2).sum(), JUNCTION_SCORE), np.where(clear[bent], CORNER_SCORE, BEND_SCORE)
    )
    return np.column_stack([found.real, found.imag]), scores
