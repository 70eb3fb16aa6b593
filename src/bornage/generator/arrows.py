"""Draws the dotted arrows that tie a house, yard or pond to the face that bears its parcel's number."""

from dataclasses import dataclass

import numpy as np
import shapely

from bornage.arrays import Floats
from bornage.generator.boundaries import dashed
from bornage.generator.canvas import Canvas
from bornage.generator.paths import curve, length_of, walk
from bornage.generator.sampling import Rng, across
from bornage.generator.styles import Style
from bornage.generator.topology import OUTSIDE, Edge, Topology


@dataclass(frozen=True)
class Arrow:
    """An ownership arrow, which says that the faces under its two ends belong to one parcel."""

    path: Floats
    """It runs from the tail to the head."""
    faces: tuple[int, int]
    """The indices of the faces under the tail and under the head."""
    two_headed: bool
    crossing: Floats
    """The point at which it crosses the boundary between the faces."""


def draw_arrows(rng: Rng, canvas: Canvas, style: Style, topology: Topology, share: float) -> list[Arrow]:
    """Tie a `share` of the faces that have no number to a neighbour in their parcel, and return the arrows.

    The ties of a parcel spread from its numbered face, so they form a tree.
    """
    if not share:
        return []
    inner = [
        edge
        for edge in topology.edges
        if edge.faces[1] != OUTSIDE
        and topology.parcels[edge.faces[0]] == topology.parcels[edge.faces[1]] != OUTSIDE
    ]
    inner.sort(key=lambda edge: -length_of(edge.path))
    reached, arrows, two_headed = topology.numbered.copy(), [], rng.pick((0, 0.5, 0.9))
    pen = style.pen.times(rng.between(0.7, 1.2), rng.between(0.5, 1.2) * style.faintness**0.5)
    dot_px, gap_px = rng.size(0.3, 2.5), pen.width_px + rng.between(1.2, 3.2)
    for edge in inner * 3:
        one, other = edge.faces
        if reached[one] == reached[other]:
            continue
        reached[[one, other]] = True
        if rng.odds(share) and (arrow := _arrow(rng, style, topology, edge, rng.odds(two_headed))):
            arrows.append(arrow)
            dashed(canvas.marks, arrow.path, pen, dot_px, gap_px)
            for path in (arrow.path, arrow.path[::-1])[: 1 + arrow.two_headed]:
                back = (path[-3] - path[-1]) / np.hypot(*(path[-3] - path[-1]))
                back *= style.digit_px * rng.between(0.18, 0.35)
                side = across(back) * rng.between(0.5, 1)
                head = path[-1] + np.array([back + side, (0, 0), back - side])
                canvas.marks.draw([head, path[-1] + np.outer((0, 1.2), back)], pen.times(1, 1.4))
    return arrows


def _arrow(rng: Rng, style: Style, topology: Topology, edge: Edge, two_headed: bool) -> Arrow | None:
    """Return a curve across an edge that ends inside both faces, if a few tries find one."""
    for shrink in (1, 0.7, 0.45):
        (spot,), (along,) = walk(edge.path, np.array([length_of(edge.path) * rng.between(0.2, 0.8)]))
        way = across(along) + along * rng.about(0.4)
        reaches = [style.digit_px * rng.size(0.7, 3) * shrink * side for side in (1, -1)]
        ends = [spot + (way + along * rng.about(0.35)) * reach for reach in reaches]
        path = curve(
            np.array([ends[0], spot + way * reaches[0] / 2, spot, spot + way * reaches[1] / 2, ends[1]]), 3
        )
        if shapely.contains_xy(topology.faces[list(edge.faces)], np.array(ends)).all():
            one, other = edge.faces
            if rng.odds(0.5):
                return Arrow(path, (one, other), two_headed, spot)
            return Arrow(path[::-1], (other, one), two_headed, spot)
    return None
