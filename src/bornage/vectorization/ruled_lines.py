"""Finds the straight lines that run across much of a sheet, by a Hough transform of its edges.

From close by, a fold or a line of the graticule looks like any boundary. It shows on the whole sheet: it runs
on for most of the way, crosses other lines where a boundary would stop, and parts no washes and no numbers.
"""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.sparse import csr_array

from bornage.arrays import Floats, Geometries, Mask, Places
from bornage.vectorization.polylines import spans, vertices_of

ASTRAY_PX = 8.0
"""A fold wavers this far to each side."""
ANGLES = 720
"""The Hough transform tells so many directions apart."""
MOST_LINES = 48
SHORTEST_PX = 250
"""Only the longest lines count, and only those that are traced for this length."""
FEATURES = "share", "span", "skew", "off_centre", "px", "crossed", "crossed_aslant"


class RuledLines(NamedTuple):
    """Long straight lines, and the edges that make them up."""

    lengths_px: csr_array
    """For each line, how much of each edge lies on it."""
    features: dict[str, Floats]
    """How each line lies on the sheet."""


def find_ruled_lines(edges: Geometries, among: Mask, outline: shapely.Geometry) -> RuledLines:
    """Returns the lines that the straight pieces of some edges add up to."""
    open_edges = np.flatnonzero(among & (shapely.length(edges) > ASTRAY_PX) & ~shapely.is_closed(edges))
    plain = shapely.simplify(edges[open_edges], ASTRAY_PX / 2, preserve_topology=False)
    vertices, firsts, lasts = vertices_of(shapely.segmentize(plain, 8 * ASTRAY_PX))
    starts, edge = spans(firsts, lasts - firsts)[0], np.repeat(open_edges, lasts - firsts)
    corner, opposite = np.reshape(outline.bounds, (2, 2)) @ (1, 1j)
    size, runs = opposite - corner, vertices[starts + 1] - vertices[starts]
    middles, lengths = vertices[starts] + runs / 2 - (corner + opposite) / 2, np.abs(runs)

    # Each piece votes for the lines through its middle that are within 2° of its own direction.
    ways, reach = np.exp(1j * np.pi * np.arange(ANGLES) / ANGLES), int(abs(size) / 2 / ASTRAY_PX) + 3
    rows = (np.rint(np.angle(runs) / np.pi * ANGLES).astype(int)[:, None] + np.arange(-8, 9)) % ANGLES
    cells = rows * 2 * reach + ((middles[:, None] * ways.conj()[rows]).imag / ASTRAY_PX + reach).astype(int)
    sums = np.bincount(cells.ravel(), lengths.repeat(cells.shape[1]), ANGLES * 2 * reach)
    votes = 2 * sums[cells] + sums[cells - 1] + sums[cells + 1]
    way, votes = ways[rows[np.arange(len(rows)), votes.argmax(axis=1)]], votes.max(axis=1)
    across_px = 1 / np.maximum(np.abs(way.real) / size.real, np.abs(way.imag) / size.imag)

    pieces = middles + np.outer((-0.5, 0.5), runs)
    line, found = np.full(len(edge), MOST_LINES), np.zeros((MOST_LINES, len(FEATURES)))
    left = np.flatnonzero(votes > SHORTEST_PX)
    for number in range(MOST_LINES):
        if not len(left):
            break
        seed = left[votes[left].argmax()]
        turned, tilts = ((each[left]) * way[seed].conj() for each in (middles, runs))
        offset = (middles[seed] * way[seed].conj()).imag
        near = (np.abs(turned.imag - offset) < 2 * ASTRAY_PX) & (np.abs(tilts.imag) < 0.1 * np.abs(tilts) + 1)
        # The seed may lie at one side of the line, so the pieces are chosen about their common middle.
        on = near & (np.abs(turned.imag - np.median(turned.imag[near])) <= ASTRAY_PX)
        own, left = left[on], left[~on & (left != seed)]
        if lengths[own].sum() > SHORTEST_PX:
            share = lengths[own].sum() / across_px[seed]
            span_px = np.ptp(turned.real[on]) + lengths[own].mean()
            skew, middle = abs(np.angle(way[seed] ** 4)) / 4, turned[on].mean()
            off_centre = abs(offset) * across_px[seed] / (size.real * size.imag)
            ends = pieces * way[seed].conj() - middle
            line[own] = number
            found[number] = (
                *(share, span_px / across_px[seed], skew, off_centre, lengths[own].sum()),
                *_crossings(ends, span_px),
            )
    members = csr_array((lengths, (line, edge)), (MOST_LINES + 1, len(edges)))[:MOST_LINES]
    return RuledLines(members, dict(zip(FEATURES, found.T, strict=True)))


def _crossings(pieces: Places, span_px: float) -> tuple[float, float]:
    """Returns the shares of the lines beside the x axis that go on across it, and that do so at a slant."""
    sides = []
    for side in (2 * ASTRAY_PX, -2 * ASTRAY_PX):
        start, end = pieces[:, (pieces[0].imag < side) != (pieces[1].imag < side)]
        slope = (end - start).real / (end - start).imag
        foot = start.real - start.imag * slope
        sides.append(np.array([foot, np.arctan(slope)])[:, np.abs(foot) < 0.6 * span_px])
    (feet, angles), (other_feet, other_angles) = sides
    through = (np.abs(feet[:, None] - other_feet) < ASTRAY_PX) & (
        np.abs(angles[:, None] - other_angles) < 0.25
    )
    through, count = through.any(axis=1), (len(feet) + len(other_feet)) / 2 + 2
    return through.sum() / count, (through & (np.abs(angles) > 0.15)).sum() / count
