"""Lets new polygons take the place of old ones, with what a person had typed into those."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries, Ints, Mask
from bornage.editing.cadastre import Cadastre, own_values
from bornage.editing.features import DRAWN, MARK_FIELD, REBUILT, Feature, is_congruent, shapes_of

GRAZED = 1e-6
"""Less of a polygon's area is a rounding error along a shared side."""
MOST = 0.5


def valid_shapes(features: Sequence[Feature]) -> Geometries:
    shapes = shapes_of(features)
    odd = ~shapely.is_valid(shapes)
    shapes[odd] = shapely.make_valid(shapes[odd], method="structure", keep_collapsed=False)
    return shapes


def overlaps(first: Geometries, second: Geometries) -> tuple[Ints, Ints, Floats]:
    """The pairs that share ground, and its area."""
    one, other = shapely.STRtree(second).query(first, "intersects")
    common = shapely.area(shapely.intersection(first[one], second[other]))
    real = common > GRAZED * np.minimum(shapely.area(first)[one], shapely.area(second)[other])
    return one[real], other[real], common[real]


def covered(shapes: Geometries, by: Geometries) -> Mask:
    """Which shapes lie mostly in the others."""
    shape, _, common = overlaps(shapes, by)
    return np.asarray(np.bincount(shape, common, len(shapes)) > MOST * shapely.area(shapes))


def succeed(cadastre: Cadastre, name: str, old: list[Feature], shapes: Geometries) -> list[Feature]:
    """A feature for each shape: the old one that fits it best, a part of an old one, or a blank one."""
    before = valid_shapes(old)
    one, other, common = overlaps(before, shapes)
    old_areas, new_areas = shapely.area(before)[one], shapely.area(shapes)[other]
    fits = common / (old_areas + new_areas - common)
    heirs: dict[int, Feature] = {}
    donors: dict[int, Feature] = {}
    inside = defaultdict(list)
    taken = set()
    for pair in np.argsort(-fits, kind="stable").tolist():
        feature, index = old[one[pair]], int(other[pair])
        holds, is_held = common[pair] > MOST * np.array([new_areas[pair], old_areas[pair]])
        if index not in heirs and feature not in taken and (holds or is_held):
            heirs[index] = feature
            taken.add(feature)
        elif is_held:
            inside[index].append(feature)
        if holds or common[pair] > MOST * common[other == index].sum() > MOST**2 * new_areas[pair]:
            donors.setdefault(index, feature)

    new = [heirs.get(index) or _born(shape, donors.get(index)) for index, shape in enumerate(shapes)]
    merged = set()
    for index, (feature, shape) in enumerate(zip(new, shapes, strict=True)):
        if "area_m2" in feature.marks and not is_congruent(shape, feature.shape):
            cadastre.tell_of_values(name, feature, ["area_m2"])
        feature.derive(shape, **({} if is_congruent(shape, feature.shape) else {"area_m2": None}))
        for part in (each for each in inside[index] if each not in taken):
            _merge(cadastre, name, part, feature)
            merged.add(part)
    for feature in old:
        if feature not in taken and feature not in merged:
            cadastre.tell_of_values(name, feature, own_values(name, feature))
    cadastre[name].remove(set(old) - taken)
    cadastre[name].features += [feature for index, feature in enumerate(new) if index not in heirs]
    return new


def _born(shape: shapely.Geometry, donor: Feature | None) -> Feature:
    if not donor:
        return Feature(shape, {MARK_FIELD: REBUILT})
    feature = Feature(shape, donor.values | {MARK_FIELD: REBUILT, "area_m2": None})
    feature.mark(*(each for each in donor.marks - DRAWN if "number" not in each and each != "area_m2"))
    return feature


def _merge(cadastre: Cadastre, name: str, part: Feature, whole: Feature) -> None:
    typed, lost = own_values(name, whole), []
    for field, value in own_values(name, part).items():
        if typed.get(field, value) != value or field == "area_m2":
            lost.append(field)
        else:
            whole.values[field] = value
            whole.mark(*part.marks & {field})
    cadastre.tell_of_values(name, part, lost)
