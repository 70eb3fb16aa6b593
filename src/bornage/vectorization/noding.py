"""Rounds lines to a fine grid, and cuts them where they meet."""

from collections.abc import Sequence

import numpy as np
import shapely

from bornage.arrays import Geometries, Ints, Mask, Places
from bornage.vectorization.bulk import as_lines, as_xy, corners_of, spans

PRECISION_PX = 1 / 128
CLEAR_PX = 4 * PRECISION_PX
"""No rounding brings segments together that keep this far apart."""


def noded(shapes: Sequence[shapely.Geometry]) -> Geometries:
    """Most lines meet others only end to end. Those are spared the overlay, which is slow."""
    lines = shapely.get_parts(np.array(shapes, object))
    corners, firsts, lasts = corners_of(lines := lines[~shapely.is_empty(lines)])
    corners = np.floor(corners.view(float) / PRECISION_PX + 0.5).view(complex) * PRECISION_PX
    tangled = np.isin(np.arange(len(lines)), _tangled(corners, firsts, lasts))
    cut = shapely.get_parts(shapely.union_all(lines[tangled], grid_size=PRECISION_PX))
    return np.append(as_lines(corners, firsts)[~tangled], cut[~shapely.is_empty(cut)])


def _tangled(corners: Places, firsts: Ints, lasts: Ints) -> Ints:
    """The lines that may cross or touch any, but end to end."""
    starts, _ = spans(firsts, lasts - firsts)
    line = np.repeat(np.arange(len(firsts)), lasts - firsts)
    ends = as_xy(corners[starts]), as_xy(corners[starts + 1])
    boxes = shapely.linestrings(
        np.stack([np.minimum(*ends) - CLEAR_PX, np.maximum(*ends) + CLEAR_PX], axis=1)
    )
    pairs = shapely.STRtree(boxes).query(boxes)
    pairs = pairs.compress(pairs[0] < pairs[1], axis=1)
    one, other = starts[pairs]
    # Where two segments share a corner, they are turned to start there.
    one = one + ((corners[one + 1] == corners[other]) | (corners[one + 1] == corners[other + 1]))
    other = other + (corners[other + 1] == corners[one])
    (a, c), (b, d) = corners[[one, other]], corners[2 * starts[pairs] + 1 - [one, other]]
    is_end = np.isin(np.arange(len(corners)), np.append(firsts, lasts))
    linked = (a == c) & ((one == other) | (is_end[one] & is_end[other]))
    turns = (b - a) * (d - c).conj()
    parting = (turns.real < 0) | (np.abs(turns.imag) > CLEAR_PX * np.maximum(np.abs(b - a), np.abs(d - c)))
    clear = (linked & parting) | _on_one_side(a, b, c, d) | _on_one_side(c, d, a, b)
    return np.append(line[pairs[:, ~clear]], line[corners[starts] == corners[starts + 1]])


def _on_one_side(a: Places, b: Places, c: Places, d: Places) -> Mask:
    """Whether `c` and `d` are, and clear of the line through `a` and `b`."""
    back = np.sign(b - a).conj()
    one, other = ((c - a) * back).imag, ((d - a) * back).imag
    return (np.minimum(one, other) > CLEAR_PX) | (np.maximum(one, other) < -CLEAR_PX)
