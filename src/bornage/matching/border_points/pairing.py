"""Finds points that lie near each other, and pairs them one to one."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from bornage.arrays import Floats, Ints, Mask


def pairs_within(one: Floats, other: Floats, reach: float) -> tuple[Ints, Ints, Floats]:
    """Return the indices and distances of all pairs of points that lie within `reach`."""
    pairs = KDTree(one).sparse_distance_matrix(KDTree(other), reach, output_type="ndarray")
    return pairs["i"], pairs["j"], pairs["v"]


def best_pairs(one: Ints, other: Ints, gains: Floats) -> Mask:
    """Choose the one-to-one pairs whose positive gains have the highest sum."""
    chosen: Mask = (np.bincount(one)[one] == 1) & (np.bincount(other)[other] == 1)
    if chosen.all():
        return chosen
    rivals = np.flatnonzero(~chosen)
    rows, columns = (np.unique(side[rivals], return_inverse=True)[1] for side in (one, other))
    height, width = rows.max() + 1, columns.max() + 1
    alone = np.arange(height)  # each row has a column of its own, which gains nothing
    costs = gains.max() + 1 - np.append(gains[rivals], np.zeros(height))
    places = (np.append(rows, alone).astype(np.int32), np.append(columns, width + alone).astype(np.int32))
    partners = min_weight_full_bipartite_matching(csr_array((costs, places)))[1]
    chosen[rivals] = partners[rows] == columns
    return chosen
