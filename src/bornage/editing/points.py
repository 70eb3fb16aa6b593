"""The border points that follow from edited boundaries."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.editing.atlas import Atlas
from bornage.editing.cadastre import Cadastre, own_values
from bornage.editing.features import MARK_FIELD, REBUILT, Feature, shapes_of
from bornage.editing.matched import Matched, as_features
from bornage.editing.renewing import differing
from bornage.layers import SCHEMAS, Layers
from bornage.matching.border_points import PointMatcher
from bornage.matching.border_points.marks import CORNER_PX
from bornage.matching.numbers.numbering import number_faces

REACH_PX = 40
"""An edit changes no point that lies farther from it."""
_VERDICT = ("category", "method", "survey_id")


def match_points(atlas: Atlas, sheets: Mapping[str, Matched | None]) -> list[Layers]:
    """Those of some sheets, each from its symbols and the result's lines, or else its own."""
    matcher = PointMatcher(atlas.settings, atlas.references.survey, atlas.references.land_cover)
    for name, matched in sheets.items():
        prepared = atlas.prepared(name)
        graph = prepared.graph
        if matched:
            lines, owners = matched.graph, matched.parcel_of_face
            on = shapely.intersects(prepared.sheet.footprint, lines.edges)
            graph = replace(
                graph, covers=lines.covers, edges=lines.edges[on], sides=lines.sides[on], inks=lines.inks[on]
            )
        else:
            owners = number_faces(graph, prepared.writing, graph.public).parcels.of_face
        matcher.add(prepared.sheet, graph, owners, prepared.valid)
    return list(matcher.parts())


def renew_points(cadastre: Cadastre, before: Matched, after: Matched) -> tuple[list[Feature], list[Feature]]:
    """Gives the review items about the points near the edits, before and after."""
    old, new = (each.layers["boundaries"] for each in (before, after))
    changed = shapes_of([*differing(old, new, ["kind"]), *differing(new, old, ["kind"])])
    survey = cadastre.atlas.references.survey
    sheets = [each.name for each in cadastre.under(changed) if not survey or len(survey.on(each))]
    if not sheets:
        return [], []
    first, second = (
        {
            name: near(own, changed, REACH_PX * cadastre.pixel)
            for name, own in as_features(match_points(cadastre.atlas, dict.fromkeys(sheets, each))).items()
        }
        for each in (before, after)
    )
    gone = differing(first["border_points"], second["border_points"], _VERDICT)
    come = {
        point.shape: point for point in differing(second["border_points"], first["border_points"], _VERDICT)
    }
    layer, reach = cadastre["border_points"], CORNER_PX * cadastre.pixel
    fields = [name for name in SCHEMAS["border_points"].fields if name != MARK_FIELD]
    nearby = near(layer.usable, changed, 2 * REACH_PX * cadastre.pixel)
    for point in gone:
        heir = come.pop(point.shape, None)
        same = (
            each
            for each in near(nearby, shapes_of([point]), reach)
            if all(each[name] == point[name] for name in _VERDICT)
        )
        if (
            own := min(same, key=lambda each: each.shape.distance(point.shape), default=None)
        ) and not own.marks:
            if heir:
                own.derive(**{name: heir[name] for name in fields})
            elif not own_values("border_points", own):
                layer.remove([own])
    present = [*layer.usable, *layer.deleted, *(each.was for each in layer.usable if each.fresh and each.was)]
    taken = set(near(list(come.values()), shapes_of(present), reach))
    for point in come.values():
        if point not in taken and not point["survey_id"]:
            layer.features.append(
                Feature(point.shape, {name: point[name] for name in fields} | {MARK_FIELD: REBUILT})
            )
    return first["review"], second["review"]


def near(features: Sequence[Feature], shapes: Geometries, reach: float) -> list[Feature]:
    found = shapely.STRtree(shapes_of(features)).query(shapes, "dwithin", reach)[1]
    return [features[index] for index in np.unique(found)]
