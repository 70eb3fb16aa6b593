"""Brings the review list up to date. An item that a person has closed or annotated stays as it is."""

from collections.abc import Hashable, Iterator

from bornage.editing.cadastre import UNUSED, Cadastre, own_values
from bornage.editing.features import DRAWN, Feature, shapes_of
from bornage.editing.matched import Matched, as_features
from bornage.editing.points import near
from bornage.matching.border_points.review import REASONS
from bornage.matching.mosaic.cells import holders
from bornage.matching.review import review_layers
from bornage.vectorization import NOTHING

UNNUMBERED = "unnumbered_parcel"
OF_A_FACE = (UNNUMBERED, "guessed_parcel")
"""They lie anywhere in their parcel or face, so a new vertex may move them."""
OF_A_MISSING_LINE = ("loose_line", "faint_line")
OF_A_LINE = ("faint_boundary", "closed_gap", "open_seam", "carried_line")
OF_NO_FACE = ("gap", "left_out", "no_plan")
OF_THE_SURVEY = ("survey_misfit", "survey_shifted")
ON_PX = 6
"""An item is about the line or the point that lies this near."""


def is_pending(item: Feature) -> bool:
    return item["status"] == "open" and not own_values("review", item)


def renew_review(cadastre: Cadastre, before: list[Feature], after: list[Feature], now: Matched) -> None:
    """`before` and `after` are the items that matching gives without the edits and with them."""
    layer = cadastre["review"]
    old, new, present = (
        dict(zip(own, _keys(own, now), strict=True)) for own in (before, after, layer.usable)
    )
    arising = {key: item for item, key in new.items()}
    known = {key: item for item, key in old.items()}
    for item, key in present.items():
        if (
            key in known
            and key in arising
            and known[key]["message"] != arising[key]["message"]
            and is_pending(item)
        ):
            item.values |= {name: arising[key][name] for name in ("message", "doubt")}
    layer.remove(
        [item for item, key in present.items() if key in known and key not in arising and is_pending(item)]
    )
    listed = set()
    for item in sorted(present, key=is_pending):
        if present[item] in listed and item["reason"] in OF_A_FACE and is_pending(item):
            layer.remove([item])  # its face or parcel was joined to another's
        listed.add(present[item])
    add_items(cadastre, [item for key, item in arising.items() if key not in known and key not in listed])


def add_items(cadastre: Cadastre, items: list[Feature]) -> None:
    ids = {item["id"] for item in cadastre["review"].features}
    cadastre["review"].features += [item for item in items if item["id"] not in ids]


def list_edits(cadastre: Cadastre) -> set[str]:
    """Lists what there is to tell about the edits, and gives the ids of those items."""
    layer, items = cadastre["review"], as_features(review_layers(cadastre.doubts))["review"]
    ids = {item["id"] for item in items}
    layer.remove(
        [
            each
            for each in layer.features
            if each["reason"] == UNUSED and each["id"] not in ids and is_pending(each)
        ]
    )
    add_items(cadastre, items)
    return ids


def answered(cadastre: Cadastre, before: Matched, after: Matched) -> Iterator[Feature]:
    """The items about the tracing that an edit has settled."""
    items, reach = [item for item in cadastre["review"].usable if is_pending(item)], ON_PX * cadastre.pixel

    def on(reasons: tuple[str, ...], features: list[Feature], reach: float) -> set[Feature]:
        return set(near([item for item in items if item["reason"] in reasons], shapes_of(features), reach))

    drawn, points = [edge for edge in after.edges if edge.fresh & DRAWN], cadastre["border_points"]
    yield from on(OF_A_MISSING_LINE, drawn, reach)
    yield from on(OF_A_LINE, before.edges, reach / 2) - on(OF_A_LINE, after.edges, reach / 2)
    yield from on(OF_A_LINE, [edge for edge in after.edges if edge.fresh], cadastre.pixel)
    yield from on(OF_NO_FACE, after.faces, 0) - on(OF_NO_FACE, before.faces, 0)
    yield from on(
        ("doubtful_class",),
        [*(face for face in after.faces if "class" in face.fresh), *cadastre["faces"].deleted],
        0,
    )
    settled = [*points.deleted, *(each.was or each for each in points.usable if each.fresh)]
    yield from on(tuple(REASONS.keys() - set(OF_THE_SURVEY)), settled, cadastre.pixel)


def _keys(items: list[Feature], now: Matched) -> list[Hashable]:
    keys: list[Hashable] = []
    for item, face in zip(items, holders(shapes_of(items), now.graph.faces).tolist(), strict=True):
        if item["reason"] in OF_A_FACE and face != NOTHING:
            keys.append((item["reason"], now.parcel_of_face[face] if item["reason"] == UNNUMBERED else face))
        else:
            keys.append(item["id"] if item["reason"] == "not_found" else (item["reason"], item.shape))
    return keys
