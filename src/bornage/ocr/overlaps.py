"""Tells which frames lie on the same piece of writing."""

from collections.abc import Sequence

import numpy as np
import shapely

from bornage.arrays import Floats, Ints, Mask
from bornage.ocr.crops import Frame

REPEAT_HEIGHTS = 0.55
"""A centre this near to a frame's axis lies on its writing: the next line of writing is a height away."""
SLACK_HEIGHTS = 0.5
"""A frame that is longer than another by more than this may hold a further digit."""


def distinct(frames: Sequence[Frame]) -> Mask:
    """Return which frames survive non-maximum suppression, with the earlier ones preferred."""
    table = _table(frames)
    pairs = np.sort(_holding(table, table), axis=0)
    kept = np.ones(len(frames), bool)
    for earlier, later in sorted(pairs[:, pairs[0] != pairs[1]].T.tolist()):
        kept[later] &= not kept[earlier]
    return kept


def covered(frames: Sequence[Frame], others: Sequence[Frame]) -> Mask:
    """Return which frames lie on one of the others, and take in no more than it does."""
    own, outer = _table(frames), _table(others)
    holder, held = _holding(outer, own)
    shorter = own[held, 4] < outer[holder, 4] + SLACK_HEIGHTS * outer[holder, 3]
    return np.isin(np.arange(len(frames)), held[shorter])


def _table(frames: Sequence[Frame]) -> Floats:
    return np.reshape(np.array(frames, float), (-1, len(Frame._fields)))


def _holding(outer: Floats, inner: Floats) -> Ints:
    """Return two rows of indices: a frame of `outer`, and one of `inner` whose centre it holds."""
    angles, reach_px = outer[:, 2], REPEAT_HEIGHTS * outer[:, 3]
    onwards = (
        np.column_stack([np.cos(angles), np.sin(angles)]) * np.maximum(outer[:, 4] / 2, reach_px)[:, None]
    )
    down = np.column_stack([-np.sin(angles), np.cos(angles)]) * reach_px[:, None]
    corners = np.stack([onwards + down, onwards - down, -onwards - down, down - onwards], axis=1)
    cores = shapely.polygons(outer[:, None, :2] + corners)
    pairs: Ints = shapely.STRtree(shapely.points(inner[:, :2])).query(cores, predicate="contains")
    return pairs
