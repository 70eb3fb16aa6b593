"""Cuts strokes into straight sides, each fitted to the middle of its ink."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bornage.arrays import Floats, Ints, Places
from bornage.vectorization.bulk import in_a_row, spans

TOLERANCE_PX = 1.1
"""How far ink may stray from its side: a ruled line wavers less, a drawn bend more."""
ROUNDING_PX = 3
"""The reach of thinning's distortion at a corner or junction."""


class Side(NamedTuple):
    """The line nx·x + ny·y = offset, through the points `first` to `last` of a stroke."""

    first: int
    last: int
    nx: float
    ny: float
    offset: float

    def distance(self, x: float, y: float) -> float:
        return self.nx * x + self.ny * y - self.offset


def straight_sides(strokes: Sequence[Floats]) -> list[list[Side]]:
    """Those of each stroke, from its start to its end."""
    places, starts, ends = in_a_row(strokes)
    firsts, lasts = straight_runs(places, starts, ends)
    # A run goes into the side before it if one line fits both.
    runs = np.flatnonzero(np.isin(firsts, starts)) + 1
    goes_on = np.append(False, np.append(firsts[1:] == lasts[:-1], False))
    while len(runs := runs[goes_on[runs]]):
        fitting = runs[_fitted(places, firsts[runs - 1], lasts[runs])[2] < TOLERANCE_PX * 0.85]
        firsts[fitting] = firsts[fitting - 1]
        runs += 1
    whole = np.append(firsts[1:] != firsts[:-1], True)
    firsts, lasts = firsts[whole], lasts[whole]
    normals, offsets, _ = _fitted(places, firsts, lasts)
    start = starts[np.searchsorted(ends, firsts)]
    fields = firsts - start, lasts - start, normals.real, normals.imag, offsets
    sides = list(map(Side, *(field.tolist() for field in fields)))
    return [sides[a:b] for a, b in pairwise([*np.searchsorted(firsts, starts).tolist(), len(sides)])]


def straight_runs(places: Places, firsts: Ints, lasts: Ints) -> tuple[Ints, Ints]:
    """The runs into which Douglas and Peucker's method cuts runs of points, in their order."""
    straight = [np.empty((2, 0), int)]
    while len(firsts):
        counts, chords = lasts - firsts + 1, places[lasts] - places[firsts]
        index, starts = spans(firsts, counts)
        offsets = places[index] - np.repeat(places[firsts], counts)
        strays = np.abs((offsets * np.repeat(np.sign(chords).conj(), counts)).imag)
        closed = np.repeat(np.abs(chords) <= 2, counts)
        strays[closed] = np.abs(offsets[closed])
        most = np.maximum.reduceat(strays, starts)
        peaks = np.flatnonzero(strays == np.repeat(most, counts))
        worst = index[peaks[np.searchsorted(peaks, starts)]]
        bent = (most > TOLERANCE_PX) & (firsts < worst) & (worst < lasts)
        straight.append(np.array([firsts[~bent], lasts[~bent]]))
        firsts, lasts = np.append(firsts[bent], worst[bent]), np.append(worst[bent], lasts[bent])
    firsts, lasts = np.sort(np.hstack(straight))
    return firsts, lasts


def _fitted(places: Places, firsts: Ints, lasts: Ints) -> tuple[Places, Floats, Floats]:
    """The normal and offset of the line through the middle of each run, and how far its points stray."""
    trims = np.minimum(ROUNDING_PX, (lasts - firsts) // 4)
    counts = lasts - firsts + 1 - 2 * trims
    index, starts = spans(firsts + trims, counts)
    points = places[index]
    centres = np.add.reduceat(points, starts) / counts
    points -= np.repeat(centres, counts)
    normals = 1j * np.exp(0.5j * np.angle(np.add.reduceat(points * points, starts)))
    strays = np.abs((points * np.repeat(normals.conj(), counts)).real)
    return normals, (centres * normals.conj()).real, np.maximum.reduceat(strays, starts)
