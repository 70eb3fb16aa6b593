"""Writes derived features into the layers. Those that are there already keep their `fid` and every bit."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.correspondence import MOST, overlaps
from bornage.editing.border_points import POINT_PX
from bornage.layers import SCHEMAS
from bornage.matching.mosaic import segments as seg
from bornage.storage.features import (
    HIDDEN,
    Feature,
    FeatureStore,
    Region,
    is_congruent,
    shape_keys,
    shapes_of,
    valid_shapes,
)
from bornage.storage.tables import LayerTable
from bornage.vectorization import NOTHING

Features = Mapping[str, list[Feature]]
_NAMED_BY = {"review": "id", "sheets": "sheet", "border_points": "survey_id"}
_DECISIVE = ("number", "second_number")


@dataclass
class Difference:
    """A difference holds the features that only one of two versions of a layer has."""

    gone: list[Feature] = field(default_factory=list)
    come: list[Feature] = field(default_factory=list)


def difference(old: Sequence[Feature], new: Sequence[Feature]) -> Difference:
    """Return what differs between two versions of a layer, beyond the rounding of sums."""
    rows = ({each.row for each in old} & {each.row for each in new}) - {0}
    old, new = ([each for each in own if each.row not in rows] for own in (old, new))
    by_shape: dict[Hashable, list[Feature]] = defaultdict(list)
    for key, feature in zip(shape_keys(shapes_of(old)), old, strict=True):
        by_shape[feature.scope, key].append(feature)
    come = []
    for key, feature in zip(shape_keys(shapes_of(new)), new, strict=True):
        twins = by_shape[feature.scope, key]
        if twin := next((each for each in twins if _has_same_values(each, feature)), None):
            twins.remove(twin)
        else:
            come.append(feature)
    return Difference([each for twins in by_shape.values() for each in twins], come)


def _has_same_values(one: Feature, other: Feature) -> bool:
    if one.values == other.values or one.values.keys() != other.values.keys():
        return one.values == other.values
    pairs = ((value, other.values[name]) for name, value in one.values.items())
    return all(
        a == b or (isinstance(a, float) and isinstance(b, float) and math.isclose(a, b)) for a, b in pairs
    )


def beyond(region: Region, differences: Mapping[str, Difference], reach: float) -> Geometries:
    """Return the ground that differences change, as far as the region does not hold it with a margin.

    Once there is none, what was derived in the region fits what stands around it, side for side.
    """
    old, new = _sides(differences["faces"].gone), _sides(differences["faces"].come)
    shapes = []
    for own, others in ((old, new), (new, old)):
        is_lone = np.append(others["ink"], NOTHING)[seg.find(own, others)] != own["ink"]
        shapes += list(seg.as_lines(own[is_lone]))
    for layer in ("parcels", "boundaries"):
        gone, come = differences[layer].gone, differences[layer].come
        for one, other in ((gone, come), (come, gone)):
            far = compress(one, region.lacks(shapes_of(one), reach))
            shapes += [each.shape for each in far if layer == "boundaries" or not _has_twin(each, other)]
    changed = np.array(shapes, object)
    return changed[region.lacks(changed, reach)]


def _sides(faces: list[Feature]) -> seg.Segments:
    """Return the sides of faces, with a code of their face's class in place of an ink."""
    sides = seg.around(shapes_of(faces))
    sides["ink"] = np.array([hash(face["class"]) for face in faces], int)[sides["face"]]
    return sides


def _has_twin(feature: Feature, others: list[Feature]) -> bool:
    """Return whether another version of a feature differs only in what its neighbours do not depend on."""
    alike = (each for each in others if all(each[name] == feature[name] for name in _DECISIVE))
    return any(
        each.shape.intersects(feature.shape) and is_congruent(each.shape, feature.shape) for each in alike
    )


@dataclass
class Changes:
    """Changes count the features that were written."""

    added: int = 0
    changed: int = 0
    removed: int = 0

    def __str__(self) -> str:
        return f"Features added: {self.added}, changed: {self.changed}, removed: {self.removed}"


def publish(
    features: FeatureStore,
    layer: str,
    table: LayerTable | None,
    found: Difference,
    moved: Callable[[Feature], Feature],
    pixel: float,
    changes: Changes,
) -> None:
    """Write a difference to a layer and its copy. `moved` puts an old feature where its sheet is now."""
    predecessors = _predecessors(layer, [moved(each) for each in found.gone], found.come, POINT_PX * pixel)
    features.remove("written", found.gone)
    for feature in found.come:
        feature.fid = found.gone[predecessors[feature]].fid if feature in predecessors else HIDDEN
    if table:
        succeeded = set(predecessors.values())
        table.delete([each for index, each in enumerate(found.gone) if index not in succeeded])
        table.update(list(predecessors))
        table.insert([each for each in found.come if each not in predecessors])
        changes.added += len(found.come) - len(predecessors)
        changes.changed += len(predecessors)
        changes.removed += len(found.gone) - len(predecessors)
    features.write(layer, found.come)


def _predecessors(layer: str, gone: list[Feature], come: list[Feature], reach: float) -> dict[Feature, int]:
    """Return, for the new features that take the place of an old one, its index."""
    predecessors: dict[Feature, int] = {}
    name = _NAMED_BY.get(layer, "")
    named: dict[Hashable, list[int]] = defaultdict(list)
    for index, feature in enumerate(gone):
        named[feature[name]].append(index)
    for feature in come:
        if feature[name] and (same := named[feature[name]]):
            predecessors[feature] = min(
                same, key=lambda index: shapely.distance(gone[index].shape, feature.shape)
            )
            same.remove(predecessors[feature])
    old = [index for index in named[None] if gone[index].shape is not None]
    new = [each for each in come if not each[name]]
    bodies = [
        valid_shapes(own)
        if SCHEMAS[layer].geometry_type.endswith("Polygon")
        else shapely.buffer(shapes_of(own), reach, quad_segs=2)
        for own in ([gone[index] for index in old], new)
    ]
    pairs = overlaps(*bodies, least_share=MOST)
    same_scope = [
        gone[old[one]].scope == new[other].scope for one, other in zip(pairs.first, pairs.second, strict=True)
    ]
    pairs = pairs[np.array(same_scope, bool)].one_to_one()
    return predecessors | {new[other]: old[one] for one, other in zip(pairs.first, pairs.second, strict=True)}
