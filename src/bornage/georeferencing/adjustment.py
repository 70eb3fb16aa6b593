"""Adjusts the sheets of a series together, by least squares, so that their seams close.

Each sheet gets a small polynomial correction. Its control points hold it, as firmly as they are exact,
and the tie points on its seams pull it towards its neighbours.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from bornage.arrays import Floats
from bornage.georeferencing.features import Places, as_xy
from bornage.georeferencing.transforms import Polynomial, as_pairs

TIE_PX = 1.0
"""Two tracings of one corner part by about this much."""
LOOSE_LEEWAYS, BEND_LEEWAYS = 10.0, 1.0
"""Where nothing else holds it, a sheet may be off by so many times its leeway, and bent by so many."""
CLOSED_PX, BEND_GAIN = 1.0, 0.7
"""Sheets are bent only if an affine correction leaves wider gaps, and bending cuts those to this share."""
TIGHTENINGS = 12


@dataclass(frozen=True)
class Member:
    """A member is a sheet in an adjustment. All its places and lengths are in the series' plane."""

    corners: Places
    pixel: float
    anchors: Places
    """Where its own control points lie now."""
    leeway: float
    """How far its anchors may move, as a root mean square. With 0 the sheet is fixed."""


@dataclass(frozen=True)
class Seam:
    """A seam holds the tie points of two members, where each of them shows them now."""

    first: int
    second: int
    on_first: Places
    on_second: Places


def adjust(members: Mapping[int, Member], seams: Sequence[Seam]) -> dict[int, Polynomial]:
    """Return the displacement of the plane for each member that moves. None moves beyond its leeway."""
    flat = _within_leeway(members, seams, 1)
    gap_px = _gap_px(members, seams, flat)
    if gap_px < CLOSED_PX:
        return flat
    bent = _within_leeway(members, seams, 2)
    return bent if _gap_px(members, seams, bent) < BEND_GAIN * gap_px else flat


def _gap_px(members: Mapping[int, Member], seams: Sequence[Seam], moves: dict[int, Polynomial]) -> float:
    def moved(member: int, places: Places) -> Floats:
        return as_xy(places) + (moves[member](as_xy(places)) if member in moves else 0)

    gaps = [
        _rms(moved(seam.first, seam.on_first) - moved(seam.second, seam.on_second))
        / members[seam.first].pixel
        for seam in seams
    ]
    return float(np.mean(gaps)) if gaps else 0.0


def _rms(steps: Floats) -> float:
    return math.sqrt(float(np.mean(np.sum(steps**2, axis=1)))) if len(steps) else 0.0


def _within_leeway(members: Mapping[int, Member], seams: Sequence[Seam], order: int) -> dict[int, Polynomial]:
    """Solve again with firmer anchors for each member that moves too far, so that its neighbours give way."""
    tied = {member for seam in seams for member in (seam.first, seam.second)}
    sigmas = {index: members[index].leeway for index in sorted(tied) if members[index].leeway > 0}
    for attempt in range(1, 10 * TIGHTENINGS):
        moves = _solve(members, seams, sigmas, order)
        excess = [k for k, move in moves.items() if _rms(move(as_xy(members[k].anchors))) > members[k].leeway]
        if not excess:
            return moves
        for index in excess:
            sigmas[index] /= 2
            if attempt >= TIGHTENINGS:
                del sigmas[index]
    return {}


def _solve(
    members: Mapping[int, Member], seams: Sequence[Seam], sigmas: dict[int, float], order: int
) -> dict[int, Polynomial]:
    if not sigmas:
        return {}
    frames = {index: Polynomial.around(as_xy(members[index].corners), order) for index in sigmas}
    size = (order + 1) * (order + 2) // 2
    starts = {index: rank * size for rank, index in enumerate(frames)}
    normal = sparse.lil_array((size * len(frames),) * 2)
    moments = np.zeros((size * len(frames), 2))
    for index, frame in frames.items():
        member, own = members[index], slice(starts[index], starts[index] + size)
        anchors = frame.terms(as_xy(member.anchors)) / sigmas[index]
        shares = np.repeat([LOOSE_LEEWAYS, BEND_LEEWAYS], [3, size - 3])
        normal[own, own] = anchors.T @ anchors + np.diag((shares * member.leeway) ** -2.0)
    for seam in seams:
        sides = [(seam.first, seam.on_first, 1), (seam.second, seam.on_second, -1)]
        sigma = TIE_PX * max(members[seam.first].pixel, members[seam.second].pixel)
        rows = {k: sign * frames[k].terms(as_xy(places)) / sigma for k, places, sign in sides if k in frames}
        for one, terms in rows.items():
            own = slice(starts[one], starts[one] + size)
            moments[own] += terms.T @ as_xy(seam.on_second - seam.on_first) / sigma
            for other, others in rows.items():
                theirs = slice(starts[other], starts[other] + size)
                normal[own, theirs] = normal[own, theirs].toarray() + terms.T @ others
    solved = spsolve(normal.tocsc(), moments).reshape(len(frames), size, 2)
    return {
        index: Polynomial(as_pairs(shares), order, frame.centre, frame.scale)
        for (index, frame), shares in zip(frames.items(), solved, strict=True)
    }
