"""Groups faces into parcels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from bornage.arrays import Geometries, Ints, Mask
from bornage.legend import Cover
from bornage.vectorization import NOTHING, SheetGraph

HOOKED = 0.4
"""The probability from which a hook across an edge is followed."""
YARD_SHARE = 0.15
"""A house with no number stands in the yard that holds most of its outline, if that is this much of it."""
ENCLOSED_SHARE = 0.75
"""A courtyard with no number belongs to the house that holds this much of its outline."""
FAINT_HOOK_SHARE = 1.5
"""A hook too faint to follow counts as this much outline, times its probability."""
CLOSE_CALL = 0.7
"""A second yard with this share of the first one's claim makes the choice a guess."""
_STANDS_IN = {(Cover.BUILDING, Cover.UNBUILT), (Cover.WALL, Cover.UNBUILT), (Cover.WALL, Cover.BUILDING)}


@dataclass(frozen=True)
class Parcels:
    of_face: Ints
    """The parcel of each face, or `NOTHING` for public roads and waters."""
    shapes: Geometries
    numbers: tuple[str | None, ...]
    second_numbers: tuple[str | None, ...]
    guessed: tuple[int, ...]
    """Houses that could as well belong to another yard, and enclaves whose number may have been missed."""


def group_faces(graph: SheetGraph, first: Sequence[str | None], second: Sequence[str | None]) -> Parcels:
    """Joins touching faces, given their first and second numbers. Different ones never join."""
    written = list(zip(first, second, strict=True))
    numbered = np.array([any(pair) for pair in written], bool)
    private = ~np.isin(graph.covers, (Cover.ROAD, Cover.WATER)) | numbered
    groups = DisjointSet(np.flatnonzero(private).tolist())
    named = [[{text} - {None} for text in pair] for pair in written]

    def join(one: int, other: int) -> None:
        if private[one] and private[other]:
            both = [a | b for a, b in zip(named[groups[one]], named[groups[other]], strict=True)]
            if all(len(texts) < 2 for texts in both):
                groups.merge(one, other)
                named[groups[one]] = both

    def join_namesakes() -> None:
        for one, other in graph.sides[np.append(private, False)[graph.sides].all(axis=1)].tolist():
            if any(a & b for a, b in zip(named[groups[one]], named[groups[other]], strict=True)):
                join(one, other)

    join_namesakes()
    for one, other in _hooks(graph):
        join(one, other)
    guessed = []
    for face, ((strength, yard), *others) in sorted(
        _claims(graph, private, numbered).items(), key=lambda item: item[1], reverse=True
    ):
        if not any(named[groups[face]]):
            join(face, yard)
            close_call = (
                graph.covers[face] == Cover.BUILDING and others and others[0][0] > CLOSE_CALL * strength
            )
            if close_call or graph.covers[face] == graph.covers[yard]:
                guessed.append(face)
    join_namesakes()  # those that a wall or a house with no number stood between

    members = sorted(sorted(group) for group in groups.subsets())
    of_face = np.full(len(graph.faces), NOTHING)
    shapes = np.empty(len(members), object)
    for parcel, faces in enumerate(members):
        of_face[faces] = parcel
        shapes[parcel] = shapely.union_all(graph.faces[faces]) if len(faces) > 1 else graph.faces[faces[0]]
    numbers, second_numbers = (
        tuple(next(iter(named[groups[faces[0]]][series]), None) for faces in members) for series in (0, 1)
    )
    return Parcels(of_face, shapely.orient_polygons(shapes), numbers, second_numbers, tuple(guessed))


def _hooks(graph: SheetGraph) -> list[tuple[int, int]]:
    """The pairs of faces that a hook ties together, the clearest first."""
    hooked = np.flatnonzero((graph.sides != NOTHING).all(axis=1) & (graph.hooks >= HOOKED))
    return [(one, other) for one, other in graph.sides[hooked[np.argsort(-graph.hooks[hooked])]].tolist()]


def _claims(graph: SheetGraph, private: Mask, numbered: Mask) -> dict[int, list[tuple[float, int]]]:
    """For each face with no number, the neighbours that it may belong to and how strongly, the best first."""
    shares: dict[tuple[int, int], float] = defaultdict(float)
    hooks: dict[tuple[int, int], float] = defaultdict(float)
    perimeters, inner = shapely.length(graph.faces), np.append(private, False)[graph.sides].all(axis=1)
    for sides, length, hook in zip(
        graph.sides[inner].tolist(), shapely.length(graph.edges[inner]), graph.hooks[inner], strict=True
    ):
        for face, beside in (sides, sides[::-1]):
            shares[face, beside] += length / perimeters[face]
            hooks[face, beside] = max(hooks[face, beside], hook)
    claims = defaultdict(list)
    for (face, beside), share in shares.items():
        least = YARD_SHARE if tuple(graph.covers[[face, beside]]) in _STANDS_IN else ENCLOSED_SHARE
        strength = share + FAINT_HOOK_SHARE * hooks[face, beside]
        if not numbered[face] and strength >= least and graph.covers[beside] != Cover.WALL:
            claims[face].append((strength * (1 if numbered[beside] else 0.5), beside))
    return {face: sorted(each, reverse=True) for face, each in claims.items()}
