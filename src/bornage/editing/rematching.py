"""The steps from edited layers to consistent ones.

Matching runs twice, on the layers as they were and as they are. Only what differs between the two is
written, so whatever no edit reaches stays exactly as it is.
"""

from collections.abc import Callable

from bornage.arrays import Geometries
from bornage.editing import fields, renewing, reviewing
from bornage.editing.cadastre import UNUSED, Cadastre
from bornage.editing.features import MARK_FIELD, shapes_of
from bornage.editing.matched import Matched, match_features
from bornage.editing.points import renew_points
from bornage.editing.redrawing import redraw
from bornage.editing.seams import disputed
from bornage.editing.writing import Scribe, typed_numbers
from bornage.ingestion import Sheet

INPUTS = ("faces", "boundaries", "labels")


def rematch(cadastre: Cadastre, traced: Callable[[], Geometries]) -> None:
    """`traced` gives the boundaries as they would be with no edits."""
    layers = [cadastre[name] for name in fields.MARKED]
    edited = [
        each
        for layer in layers
        for each in (*layer.deleted, *(own for own in layer.features if own.fresh or own[MARK_FIELD]))
    ]
    edited += [item for item in cadastre["review"].usable if item["reason"] == UNUSED]
    if not edited:
        return
    edited += disputed(cadastre, cadastre["faces"].earlier)
    near = cadastre.under(shapes_of([*edited, *(each.was for each in edited if each.was)]))
    scribe, typed = Scribe(cadastre, near), list(typed_numbers(cadastre))
    fields.complete(cadastre)
    redraw(cadastre, traced)
    for number in typed:
        scribe.write(number)

    before = match_features(cadastre, near, scribe, *(cadastre[name].earlier for name in INPUTS))
    after = match_features(cadastre, near, scribe, *(cadastre[name].usable for name in INPUTS))
    unsettled = disputed(cadastre, after.faces)
    renewing.renew_faces(before, after, unsettled)
    renewing.renew_boundaries(cadastre, before, after)
    for name in ("parcels", "buildings"):
        renewing.renew_polygons(cadastre, name, before, after, unsettled)
    for number in typed:
        renewing.check_typed(cadastre, number, after)
    fields.tell_of_nonsense(cadastre)

    cadastre["review"].remove(list(reviewing.answered(cadastre, before, after)))
    old, new = renew_points(cadastre, before, after)
    reviewing.renew_review(cadastre, before.layers["review"] + old, after.layers["review"] + new, after)


def match_present(cadastre: Cadastre, sheets: list[Sheet]) -> Matched:
    return match_features(
        cadastre, sheets, Scribe(cadastre, sheets), *(cadastre[name].usable for name in INPUTS)
    )
