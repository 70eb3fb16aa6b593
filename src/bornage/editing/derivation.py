"""Derives the layers of a window from its matched features and its edits."""

from collections.abc import Hashable

import numpy as np

from bornage.editing import border_points, fields, numbering, review
from bornage.editing.topology import edit_topology
from bornage.editing.window import REACH_PX, Window
from bornage.storage.features import Feature

OVERVIEWS = ("sheets", "heatmap", "shifts")
"""The layers on which no other depends."""


def derive(window: Window) -> dict[str, list[Feature]]:
    """Return the layers of a window. With no edits, they are the matched features themselves."""
    matched, layers = window.matched, dict(window.matched)
    if not window.operations:
        return layers
    topology, numberer = edit_topology(window), numbering.Numberer(window)
    layers["faces"] = fields.set_on_polygons(window, "faces", topology.faces, numbers=False)
    layers["boundaries"] = fields.set_on_lines(window, topology.boundaries, topology.drawn_by)
    layers["labels"] = numberer.edited_labels()

    inputs = ("faces", "boundaries", "labels")
    if any(layers[name] != matched[name] for name in inputs) or len(border_points.refuted_symbols(window)):
        before, after = (numberer.number(*(own[name] for name in inputs)) for own in (matched, layers))
        layers["faces"] = numbering.renumbered_faces(before, after)
        layers["boundaries"] = numbering.renumbered_lines(window, layers["boundaries"], before, after)
        for name in ("parcels", "buildings"):
            layers[name] = numbering.regrouped(window, name, before, after)
        layers["border_points"], old, new = border_points.rematched_points(window, before, after)
        old, new = before.layers["review"] + old, after.layers["review"] + new
        layers["review"] = review.renewed_items(window, before, after, old, new)

    layers["parcels"] = numbering.with_shaped_parcels(window, layers["parcels"])
    for name in ("parcels", "buildings"):
        layers[name] = fields.set_on_polygons(window, name, layers[name], numbers=False)
    for name in fields.NUMBER_FIELDS:
        layers[name] = fields.set_on_polygons(window, name, layers[name], numbers=True)
    layers["border_points"] = border_points.edited_points(window, layers["border_points"])
    for name in OVERVIEWS:
        layers[name] = _edited_overview(window, name)
    fields.flag_invalid_values(window, layers)

    items = review.without_settled_points(window, layers["review"], layers["border_points"])
    items += review.as_items(window.notices, window.scope)
    key = review.holder_key(layers["parcels"])
    layers["review"] = review.edited_items(items, window.edits("review"), window.pixel, key)
    return layers


def _edited_overview(window: Window, layer: str) -> list[Feature]:
    reach = REACH_PX * window.pixel

    def identify(feature: Feature) -> list[Hashable]:
        return [feature["sheet"]] if layer == "sheets" else []

    def mismatch(edited: Feature, other: Feature) -> float:
        return np.inf if layer == "sheets" else float(edited.shape.hausdorff_distance(other.shape)) / reach

    return fields.apply_in_order(window.matched[layer], window.edits(layer), identify, mismatch, reach)[0]
