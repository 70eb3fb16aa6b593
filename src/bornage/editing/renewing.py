"""Carries into the layers what the edits change about the matching. All else stays as it is."""

from collections.abc import Hashable, Iterable
from itertools import compress

import numpy as np
import shapely

from bornage.editing.cadastre import EFFECT, UNUSED, Cadastre
from bornage.editing.features import DRAWN, Feature, is_congruent, outline_keys, shapes_of
from bornage.editing.heirs import MOST, overlaps, succeed, valid_shapes
from bornage.editing.matched import Matched
from bornage.editing.writing import NUMBER_FIELDS, Typed
from bornage.inputs.numerals import numeral_of
from bornage.vectorization import NOTHING


def differing(one: list[Feature], other: list[Feature], fields: Iterable[str]) -> list[Feature]:
    """The features of one list that the other lacks."""

    def keys(features: list[Feature]) -> list[Hashable]:
        outlines = outline_keys(shapes_of(features))
        return [
            (outline, *map(each.values.get, fields)) for outline, each in zip(outlines, features, strict=True)
        ]

    known = set(keys(other))
    return [feature for feature, key in zip(one, keys(one), strict=True) if key not in known]


def renew_faces(before: Matched, after: Matched, unsettled: list[Feature]) -> None:
    """`unsettled` faces may disagree with the other layers although no edit reaches them."""
    fields = list(NUMBER_FIELDS["faces"])
    changed = set(differing(after.layers["faces"], before.layers["faces"], fields)) | set(unsettled)
    for face, new in zip(after.faces, after.layers["faces"], strict=True):
        if new in changed or face in changed or face.fresh & DRAWN:
            face.derive(**_untyped("faces", face, new, [*fields, "sheet", "sheets", "area_m2"]))


def renew_boundaries(cadastre: Cadastre, before: Matched, after: Matched) -> None:
    changed = set(differing(after.layers["boundaries"], before.layers["boundaries"], ["kind"]))
    owners = np.append(after.parcel_of_face, NOTHING)[after.graph.sides].tolist()
    for edge, new, (left, right) in zip(after.edges, after.layers["boundaries"], owners, strict=True):
        if "kind" not in edge.marks or not edge["kind"]:
            if new in changed or (edge.marks and not edge["kind"]):
                edge.derive(kind=new["kind"])
        elif edge["kind"] == "parcel" and left == right != NOTHING:
            cadastre.tell(
                UNUSED, edge, "The faces beside this parcel boundary are still tied by others around it."
            )
        elif edge["kind"] in ("building", "other") and NOTHING != left != right != NOTHING:
            cadastre.tell(
                UNUSED, edge, f"This boundary's kind is {edge['kind']}, but it parts two parcel numbers."
            )
    used = set(after.edges)
    for line in cadastre["boundaries"].usable:
        if line not in used:
            cadastre.tell(UNUSED, line, "This boundary closes no face: it ends nowhere, or lies on another.")


def renew_polygons(
    cadastre: Cadastre, name: str, before: Matched, after: Matched, unsettled: list[Feature]
) -> None:
    """Parcels or buildings. A parcel that a person has shaped stays so."""
    layer, fields = cadastre[name], [*NUMBER_FIELDS[name], "sheet", "sheets"]
    fields += ["commune"] if name == "parcels" else []
    made, earlier = after.layers[name], before.layers[name]
    shaped = [each for each in layer.usable if name == "parcels" and each.marks & DRAWN]
    plain = [each for each in layer.usable if each not in shaped]
    come = differing(made, earlier, fields)
    old, new = _region(
        plain,
        made,
        [
            *come,
            *unsettled,
            *differing(earlier, made, fields),
            *(each for each in plain if each.fresh & DRAWN),
        ],
    )

    shapes, come = valid_shapes(shaped), list(new)
    for one, other, common in zip(*overlaps(shapes, shapes_of(come)), strict=True):
        if come[other] in new and common > MOST * max(shapes[one].area, come[other].shape.area):
            shaped[one].derive(**_untyped(name, shaped[one], come[other], fields))
            new.remove(come[other])
    for feature, source in zip(succeed(cadastre, name, old, shapes_of(new)), new, strict=True):
        scored = ["score"] if name == "buildings" and not feature.fid else []
        feature.derive(**_untyped(name, feature, source, [*fields, *scored, "area_m2"]))

    tree = shapely.STRtree(shapes_of(made))
    for parcel in shaped:
        if not any(is_congruent(made[index].shape, parcel.shape) for index in tree.query(parcel.shape)):
            cadastre.tell(
                UNUSED, parcel, "This parcel's shape does not reach its faces. Edit the boundaries instead."
            )
    for parcel in layer.deleted if name == "parcels" else ():
        if not differing([parcel], made, []):
            cadastre.tell(
                EFFECT, parcel, "A parcel was deleted here, but its faces stay. Delete those, or class them."
            )


def check_typed(cadastre: Cadastre, typed: Typed, after: Matched) -> None:
    field = next(name for name, series in NUMBER_FIELDS["faces"].items() if series == typed.series)
    texts = [
        after.layers["faces"][face][field] for face in overlaps(np.array([typed.shape]), after.graph.faces)[1]
    ]
    found = {text and numeral_of(text) for text in texts}
    if (typed.text and numeral_of(typed.text)) not in found:
        what = f"The number {typed.text} that was typed" if typed.text else "The number that was emptied"
        cadastre.tell(EFFECT, typed.feature, f"{what} here is overruled by a label. Edit that.", typed.shape)


def _untyped(layer: str, feature: Feature, source: Feature, fields: list[str]) -> dict[str, object]:
    """A number follows its label, where it lives on. Any other field that was typed stays."""
    typed = feature.marks - NUMBER_FIELDS[layer].keys()
    return {name: source[name] for name in fields if name not in typed or feature[name] is None}


def _region(
    old: list[Feature], new: list[Feature], seeds: list[Feature]
) -> tuple[list[Feature], list[Feature]]:
    """Those of two sets of polygons that overlap the seeds, or one another from there on."""
    shapes = valid_shapes([*old, *new])
    taken, front = np.zeros(len(shapes), bool), valid_shapes(seeds)
    while len(front):
        rest = np.flatnonzero(~taken)
        found = rest[np.unique(overlaps(front, shapes[rest])[1])]
        taken[found], front = True, shapes[found]
    return list(compress(old, taken)), list(compress(new, taken[len(old) :]))
