"""Groups faces into parcels."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from bornage.arrays import Geometries, Ints, Mask
from bornage.legend import Cover
from bornage.vectorization import NOTHING, SheetGraph
from bornage.vectorization.graph import HOOKED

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
    faces: Geometries
    of_face: Ints
    """The parcel of each face, or `NOTHING` for public roads and waters."""
    numbers: tuple[str | None, ...]
    second_numbers: tuple[str | None, ...]
    guessed: tuple[int, ...]
    """Houses that could as well belong to another yard, and enclaves whose number may have been missed."""

    @cached_property
    def members(self) -> list[list[int]]:
        """The faces of each parcel, the largest first."""
        members: list[list[int]] = [[] for _ in self.numbers]
        owned = np.flatnonzero(self.of_face != NOTHING)
        for face in owned[np.argsort(-shapely.area(self.faces[owned]), kind="stable")].tolist():
            members[self.of_face[face]].append(face)
        return members

    @cached_property
    def shapes(self) -> Geometries:
        united = (
            shapely.union_all(self.faces[sorted(own)]) if len(own) > 1 else self.faces[own[0]]
            for own in self.members
        )
        shapes: Geometries = shapely.orient_polygons(np.fromiter(united, object))
        return shapes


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
            own, others = named[groups[one]], named[groups[other]]
            if own[0] & others[0] or own[1] & others[1]:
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
    for parcel, faces in enumerate(members):
        of_face[faces] = parcel
    numbers, second_numbers = (
        tuple(next(iter(named[groups[faces[0]]][series]), None) for faces in members) for series in (0, 1)
    )
    return Parcels(graph.faces, of_face, numbers, second_numbers, tuple(guessed))


def _hooks(graph: SheetGraph) -> list[tuple[int, int]]:
    """The pairs of faces that a hook ties together, the clearest first."""
    hooked = np.flatnonzero((graph.sides != NOTHING).all(axis=1) & (graph.hooks >= HOOKED))
    return [(one, other) for one, other in graph.sides[hooked[np.argsort(-graph.hooks[hooked])]].tolist()]


def _claims(graph: SheetGraph, private: Mask, numbered: Mask) -> dict[int, list[tuple[float, int]]]:
    """For each face with no number, the neighbours that it may belong to and how strongly, the best first."""
    inner = np.append(private, False)[graph.sides].all(axis=1)
    own, other = graph.sides[inner].ravel(), graph.sides[inner, ::-1].ravel()
    _, firsts, pair = np.unique(own * len(private) + other, return_index=True, return_inverse=True)
    faces, besides = own[firsts], other[firsts]
    shares = np.bincount(
        pair, shapely.length(graph.edges[inner]).repeat(2) / shapely.length(graph.faces)[own]
    )
    hooks = np.zeros(len(firsts))
    np.maximum.at(hooks, pair, graph.hooks[inner].repeat(2))
    strengths, covers = shares + FAINT_HOOK_SHARE * hooks, graph.covers[[faces, besides]]
    stands_in = np.any([(covers[0] == house) & (covers[1] == yard) for house, yard in _STANDS_IN], axis=0)
    likely = strengths >= np.where(stands_in, YARD_SHARE, ENCLOSED_SHARE)
    claims = defaultdict(list)
    for index in np.flatnonzero(likely & ~numbered[faces] & (covers[1] != Cover.WALL)).tolist():
        beside = besides.item(index)
        claims[faces.item(index)].append((strengths.item(index) * (1 if numbered[beside] else 0.5), beside))
    return {face: sorted(each, reverse=True) for face, each in claims.items()}
