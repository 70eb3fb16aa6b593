"""Decides what an update does to one layer. Where it meets an edit, the edit stays."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import shapely

from bornage.layers import SCHEMAS
from bornage.output.update.likeness import NAMED_BY, Likeness, shapes_of
from bornage.output.update.table import Row

Clash = Literal["edit_kept", "edit_carried"]
ALIKE = 0.8
"""An edit that goes to a shape with less intersection over union may no longer hold."""
GRAZED = 1e-7
"""Less of a shape's area, or of the reach, is a rounding error along a shared side."""


@dataclass
class Plan:
    inserted: list[Row] = field(default_factory=list)
    changed: list[Row] = field(default_factory=list)
    """With only the values that change, and no shape unless it does."""
    deleted: list[Row] = field(default_factory=list)
    clashes: list[tuple[Row, Clash]] = field(default_factory=list)


def merge(
    likeness: Likeness, gone: list[Row], come: list[Row], written: list[Row], present: list[Row]
) -> Plan:
    """The update takes some features away and brings others. Near those, some were written and some are."""
    plan, heirs, standing = Plan(), likeness.successors(gone, come), _standing(likeness, gone, present)
    edits = {old: _edits(old, row) for old, row in standing.items()}
    orphans = [row for old, row in standing.items() if edits[old] and old not in heirs]
    known = set(map(likeness.key, written))
    drawn = [row for row in present if row.shape and likeness.key(row) not in known]
    undone = {heirs[old][0]: old for old in gone if old in heirs and old not in standing}
    same = {new for old, (new, _) in heirs.items() if likeness.key(old) == likeness.key(new)}
    followers = () if _is_areal(likeness) else {heirs[old][0] for old in standing if old in heirs}
    newcomers = [new for new in come if new not in same and new not in followers]
    yielded, in_the_way = _give_way(likeness, newcomers, [*orphans, *drawn], undone)
    if likeness.layer not in NAMED_BY:
        plan.clashes += [(row, "edit_kept") for row in dict.fromkeys([*orphans, *in_the_way])]

    trimmed = [row for parts in yielded.values() for row in parts]
    unused = {new: yielded.get(new, [new]) for new in come if not (new in same and new in undone)}
    for old, row in standing.items():
        new, fit = heirs.get(old, (old, 0))
        if unused.get(new):
            plan.changed += filter(None, [_change(row, unused[new].pop(0), edits[old])])
            if edits[old] and fit < ALIKE:
                plan.clashes.append((row, "edit_carried"))
        elif not edits[old]:
            plan.deleted.append(row)
    plan.inserted = [row for parts in unused.values() for row in parts]
    plan.changed += _fitted(likeness, orphans, trimmed)
    return plan


def _fitted(likeness: Likeness, kept: list[Row], trimmed: list[Row]) -> Iterator[Row]:
    """Polygons that the user has not reshaped get the corners of those that were trimmed around them."""
    corners = shapely.points(np.unique(shapely.get_coordinates(shapes_of(trimmed)), axis=0))
    for row in kept if trimmed else ():
        near = corners[shapely.dwithin(shapely.boundary(row.shape), corners, GRAZED * likeness.reach)]
        shape = (
            shapely.snap(row.shape, shapely.multipoints(near), GRAZED * likeness.reach) if len(near) else None
        )
        if shape and shape != row.shape and shape.is_valid:
            yield Row(shape, {}, row.fid)


def _standing(likeness: Likeness, gone: Sequence[Row], present: Sequence[Row]) -> dict[Row, Row]:
    """The features that the user has neither deleted nor reshaped, each as it was written and as it is."""
    by_key: dict[Hashable, list[Row]] = defaultdict(list)
    for row in present:
        by_key[likeness.key(row)].append(row)
    standing = {}
    for old in gone:
        if copies := by_key[likeness.key(old)]:
            edits = [len(_edits(old, row)) for row in copies]
            standing[old] = copies.pop(edits.index(min(edits)))
    return standing


def _edits(old: Row, row: Row) -> set[str]:
    """The fields that the user has changed or filled in. The shape counts as the one with no name."""
    fields = {name for name, value in row.values.items() if value != old.values.get(name)}
    return fields if _same_shape(old, row) else {*fields, ""}


def _same_shape(one: Row, other: Row) -> bool:
    first, second = (shapely.get_parts(shapely.normalize(row.shape)).tolist() for row in (one, other))
    return bool(first == second)


def _change(row: Row, new: Row, edits: set[str]) -> Row | None:
    values = {
        name: value
        for name, value in new.values.items()
        if name not in edits and row.values.get(name, value) != value
    }
    shape = None if "" in edits or _same_shape(row, new) else new.shape
    return Row(shape, values, row.fid) if shape or values else None


def _give_way(
    likeness: Likeness, come: list[Row], users: list[Row], undone: dict[Row, Row]
) -> tuple[dict[Row, list[Row]], list[Row]]:
    """What is left of the features that meet the user's, or would bring back one that the user removed.

    Also the features that were in their way.
    """
    obstacles: dict[Row, list[Row]] = defaultdict(list)
    if areal := _is_areal(likeness):
        for new, user in likeness.meeting(come, users):
            if (new.shape & _valid(user)).area > GRAZED * shapely.area(new.shape):
                obstacles[new].append(user)
    else:
        obstacles.update({new: [user] for user, (new, _) in likeness.successors(users, come).items()})
    for new in come:
        if new in undone:
            obstacles[new].append(likeness.moved(undone[new]))
    left = {
        new: _trimmed(likeness, new, own) if areal and not _is_redrawn(likeness, undone.get(new), new) else []
        for new, own in obstacles.items()
    }
    return left, [own[0] for own in obstacles.values()]


def _is_areal(likeness: Likeness) -> bool:
    return likeness.layer not in NAMED_BY and SCHEMAS[likeness.layer].geometry_type.endswith("Polygon")


def _is_redrawn(likeness: Likeness, old: Row | None, new: Row) -> bool:
    """A replacement shows the polygon again and no more ground: what lay outside it would be a sliver."""
    if not old or old.values.get("sheet") not in likeness.motions:
        return False
    return bool(shapely.area(old.shape) > ALIKE * shapely.area(new.shape))


def _valid(row: Row) -> shapely.Geometry:
    return shapely.make_valid(row.shape, method="structure")


def _trimmed(likeness: Likeness, row: Row, obstacles: list[Row]) -> list[Row]:
    """The parts that lie outside the obstacles and are no slivers, the largest first."""
    rest = shapely.get_parts(row.shape - shapely.union_all([_valid(each) for each in obstacles]))
    thick = ~shapely.is_empty(shapely.buffer(rest, -likeness.reach / 2))
    parts = sorted(rest[thick | (2 * shapely.area(rest) > shapely.area(row.shape))], key=shapely.area)[::-1]
    if parts and SCHEMAS[likeness.layer].geometry_type == "MultiPolygon":
        parts = [shapely.MultiPolygon(parts)]
    area_m2 = row.values.get("area_m2")
    areas = [area_m2 and area_m2 * part.area / shapely.area(row.shape) for part in parts]
    return [
        replace(row, shape=part, values=row.values | {"area_m2": area})
        for part, area in zip(parts, areas, strict=True)
    ]
