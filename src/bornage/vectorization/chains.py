"""Strings links together into chains."""

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import depth_first_order

from bornage.arrays import Ints, Mask


def chained(links: Ints, through: Mask) -> tuple[Ints, Mask]:
    """Walks along pairs of nodes, and on at the nodes that just two of them pass `through`.

    Link i has the ends 2i and 2i + 1. It gives the end by which each link is entered, in the order of the
    walk, and whether a chain starts there.
    """
    nodes = links.ravel()
    passing = np.flatnonzero(through[nodes])
    pairs = passing[np.argsort(nodes[passing], kind="stable")].reshape(-1, 2)
    ends = np.arange(len(nodes))
    onward = ends.copy()
    onward[pairs[:, 0]], onward[pairs[:, 1]] = pairs[:, 1], pairs[:, 0]
    # Open chains first, then rings, each from its lowest node.
    lowest = np.minimum(*nodes[pairs.T ^ 1]) >= nodes[pairs[:, 0]]
    heads = np.append(ends[onward == ends], pairs[lowest, 0])
    if not len(heads):
        return heads, np.zeros(0, bool)
    # One walk takes in all chains: it goes down a row of gates, each of which opens on a head.
    gates = len(ends) + np.arange(len(heads))
    ways = np.column_stack([np.append(ends ^ 1, heads), np.concatenate([onward, gates[1:], gates[-1:]])])
    maze = csr_array((np.ones(ways.size), ways.ravel(), np.arange(0, ways.size + 1, 2)), (len(ways),) * 2)
    walk = depth_first_order(maze, gates[0], return_predecessors=False)
    steps = np.flatnonzero(walk < len(ends))[::2]
    return walk[steps], walk[steps - 1] >= len(ends)
