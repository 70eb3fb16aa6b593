"""Turns what a person has done to the layers into operations.

Faces, parcels and buildings follow from lines and labels, so an edit of one is recorded as edits of those.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np
import shapely

from bornage.arrays import Geometries
from bornage.correspondence import mostly_covered
from bornage.editing.changes import Change
from bornage.editing.fields import CHOSEN, NUMBER_FIELDS, own_values
from bornage.editing.linework import SNAP_PX, either_way, merged
from bornage.editing.numbering import LABEL_PX, ROLES, SECOND
from bornage.editing.topology import DECISIVE
from bornage.editing.window import near
from bornage.inputs.numerals import numeral_of
from bornage.layers import SCHEMAS
from bornage.matching.mosaic import segments as seg
from bornage.storage.features import (
    DRAWN,
    MARK_FIELD,
    ON_MAP,
    Feature,
    FeatureStore,
    Region,
    Values,
    shapes_of,
    valid_shapes,
)
from bornage.storage.operations import Action, Operation
from bornage.storage.sheets import SheetStore
from bornage.vectorization.polylines import as_xy

ON_LINE_PX = 0.01
"""A GIS puts a vertex that it snaps to a line no farther from it."""


class Recorder:
    """Makes the operations for the changes within one scope, while the hidden copy is still as it was."""

    def __init__(self, sheets: SheetStore, features: FeatureStore, scope: str) -> None:
        self._sheets, self._features, self._scope = sheets, features, scope

    def operation(
        self, action: Action, layer: str, feature: Feature, values: Values | None = None
    ) -> Operation:
        """Return an operation on a feature, anchored in the feature's sheet."""
        sheet = self._sheets.named(feature["sheet"])
        if self._scope == ON_MAP and not (sheet and sheet.georeference.is_placed):
            sheet = self._sheets.nearest(feature.shape)
        name = (self._sheets.named(self._scope) or sheet or self._sheets.first).name
        is_set_polygon = action in ("set", "reset") and layer in NUMBER_FIELDS
        others = {} if is_set_polygon else feature.values
        if action == "add" and layer != "border_points":
            others = {"sheet": name} | others
        anchor = None if self._is_surveyed(layer, feature) else name
        return Operation(action, layer, feature.shape, values or {}, others, None, anchor, self._scope)

    def record(self, changes: Sequence[Change]) -> list[Operation]:
        """Return the operations that have the effect of some changes."""
        operations: list[Operation] = []
        moved = set()
        for change in changes:
            operations += self._direct(change, is_first=change.before not in moved)
            moved.add(change.before)
        operations += self._of_outlines([each for each in changes if each.layer in ("faces", "buildings")])
        retyped = {change.before.fid for change in changes if change.layer == "labels" and change.before}
        for change in changes:
            operations += self._of_numbers(change, retyped) if change.layer in NUMBER_FIELDS else ()
            operations += self._of_label(change) if change.layer == "labels" else ()
        return operations

    def _written(self, layer: str, shapes: Geometries, reach_px: float = 0) -> list[Feature]:
        reach = reach_px * self._pixel(shapes)
        return near(
            self._features.in_region("written", Region.around(self._scope, shapes, reach), layer)[layer],
            shapes,
            reach,
        )

    def _pixel(self, shapes: Geometries) -> float:
        return self._sheets.pixel(self._scope, shapes)

    def _is_surveyed(self, layer: str, feature: Feature) -> bool:
        if layer == "review" and self._sheets.sources.surveys:
            return any(each["survey_id"] for each in self._written("border_points", shapes_of([feature])))
        return layer == "border_points" and bool(feature["survey_id"])

    def _direct(self, change: Change, *, is_first: bool) -> Iterator[Operation]:
        layer, before, after = change
        if not after:
            assert before
            yield from () if layer == "faces" else [self.operation("delete", layer, before)]
            return
        if not before or not (is_first or layer in ("faces", "buildings", "boundaries")):
            for shape in shapely.get_parts(after.shape) if layer == "boundaries" else [after.shape]:
                new = Feature(shape, _tidied(layer, after, list(after.values)))
                is_pasted = after["score"] is not None
                typed = {
                    name: new[name] for name in DECISIVE & new.values.keys() if new[name] and not is_pasted
                }
                yield self.operation(
                    "add", layer, new.having({MARK_FIELD: None}), typed | own_values(layer, new.values)
                )
            return
        values = _tidied(layer, after, change.fields)
        if change.is_reshaped:
            values |= own_values(layer, after.values) if layer in NUMBER_FIELDS else {}
            for shape in shapely.get_parts(after.shape) if layer == "boundaries" else [after.shape]:
                yield replace(self.operation("move", layer, before, values), target=shape)
        elif values:
            yield self.operation("set", layer, before, values)
        if handed_back := (before.marks - after.marks - DRAWN - values.keys()) & SCHEMAS[layer].fields.keys():
            yield self.operation("reset", layer, after, dict.fromkeys(sorted(handed_back)))

    def _of_outlines(self, changes: Sequence[Change]) -> Iterator[Operation]:
        """Yield the edits of lines for polygons that were drawn, reshaped, merged or deleted."""
        shaped = [each for each in changes if each.after and (not each.before or each.is_reshaped)]
        drawn = valid_shapes(each.after for each in shaped)
        lost = [each.before for each in changes if each.layer == "faces" and each.before and not each.after]
        deleted = [
            face for face, gone in zip(lost, mostly_covered(shapes_of(lost), drawn), strict=True) if not gone
        ]
        for layer, before, after in changes:
            if (
                layer == "buildings"
                and before
                and not after
                and not mostly_covered(shapes_of([before]), drawn)[0]
            ):
                is_classed = any(
                    each.layer == "faces" and each.before and each.before.shape.equals(before.shape)
                    for each in changes
                )
                yield from (
                    () if is_classed else [self.operation("set", "faces", before, {"class": "unbuilt"})]
                )
        for layer, before, after in shaped:
            if layer == "buildings" and after:
                house = Feature(after.shape, {"sheet": after["sheet"], "class": "building"})
                yield (
                    replace(
                        self.operation("move", "faces", house.having({}, before.shape)), target=after.shape
                    )
                    if before
                    else self.operation("add", "faces", house, {"class": "building"})
                )
        yield from (self.operation("delete", "faces", face) for face in deleted)
        vacated = np.append(shapes_of(each.before for each in shaped if each.before), shapes_of(lost))
        if len(drawn) or len(vacated):
            yield from self._lines_for(drawn, vacated, shapes_of(deleted), [each.after for each in shaped])

    def _lines_for(
        self, drawn: Geometries, vacated: Geometries, deleted: Geometries, owners: Sequence[Feature | None]
    ) -> Iterator[Operation]:
        """Yield the deletion of the lines that no face has any more, and the addition of the new outlines."""
        both = np.append(drawn, vacated)
        pixel, lines = self._pixel(both), self._written("boundaries", both, SNAP_PX)
        faces = shapes_of(self._written("faces", both, SNAP_PX))
        faces, hair = faces[~mostly_covered(faces, vacated)], ON_LINE_PX * pixel
        outlines = shapely.boundary(np.append(faces, drawn))
        kept = shapely.union_all(outlines).buffer(2 * hair)
        zones = [face.boundary.buffer(hair) - kept for face in deleted]
        given_up = shapely.union_all(vacated) - shapely.union_all([*drawn, *deleted]).buffer(hair)
        for part in shapely.get_parts(given_up):  # it goes to the neighbour that it touches most
            rim = shapely.union_all(shapely.boundary(vacated)) & part.buffer(2 * hair)
            contacts = [rim - kept, *(rim & each.buffer(hair) for each in shapely.boundary(faces))]
            zones.append(max(contacts, key=shapely.length).buffer(hair))
        cleared = shapely.union_all(zones)
        inner, deep = (shapely.union_all(shapely.buffer(drawn, -each)) for each in (hair, SNAP_PX * pixel))
        for line in lines:
            for piece in shapely.get_parts(shapely.line_merge(line.shape & inner)):
                if piece.intersects(deep):  # any other only runs in the ink of the new outline
                    yield self.operation("delete", "boundaries", line.having({}, piece))
            for piece in shapely.get_parts(shapely.line_merge(line.shape & cleared)):
                if piece.length > 10 * hair:
                    yield self.operation("delete", "boundaries", line.having({}, piece))

        parts, owner = shapely.get_parts(drawn, return_index=True)
        sides = seg.around(parts)
        sides = sides[either_way(sides, sides) == np.arange(len(sides))]
        probes = shapely.points(as_xy(np.stack([sides["a"], seg.middles(sides), sides["b"]])))
        known = shapely.GeometryCollection(list(shapes_of(lines)))
        sides = sides[~shapely.dwithin(known, probes, hair).all(axis=0)]
        for part in np.unique(sides["face"]).tolist():
            feature = owners[owner[part]]
            for shape in shapely.get_parts(merged(sides[sides["face"] == part])):
                yield self.operation(
                    "add",
                    "boundaries",
                    Feature(shape, {"sheet": feature["sheet"]} if feature and feature["sheet"] else {}),
                )

    def _of_numbers(self, change: Change, retyped: set[int]) -> Iterator[Operation]:
        """Yield the edits of labels for the numbers that were typed into a polygon."""
        layer, before, after = change
        if not after or (shape := valid_shapes([after])[0]).is_empty:
            return
        typed = change.fields if before else [] if after["score"] is not None else list(after.values)
        for name in sorted(NUMBER_FIELDS[layer].keys() & typed):
            series, text, old = NUMBER_FIELDS[layer][name], after[name], before and before[name]
            role, text = "building" if series == "building" else "parcel", text and str(text)
            labels = [
                each
                for each in self._written("labels", np.array([shape]), LABEL_PX)
                if ROLES.get(each["role"]) == role
            ]
            labels = [each for each in labels if each.shape.intersects(shape) or self._overflows(each)]
            former = [each for each in labels if _same(each["text"], old) and each.fid not in retyped]
            for label in former or [each for each in labels if _same(each["text"], text)][:1]:
                yield self.operation("set", "labels", label, {"text": text} if text else {"role": "other"})
            if text and not former and not any(_same(each["text"], text) for each in labels):
                values = {"text": text, "role": role} | ({MARK_FIELD: SECOND} if series == "second" else {})
                sheet = {"sheet": after["sheet"]} if after["sheet"] else {}
                yield self.operation("add", "labels", Feature(shape.point_on_surface(), values | sheet))

    def _overflows(self, label: Feature) -> bool:
        """Return whether a label lies outside the face that it names."""
        faces = self._written("faces", shapes_of([label]))
        return not any(_same(label["text"], face[name]) for face in faces for name in NUMBER_FIELDS["faces"])

    def _of_label(self, change: Change) -> Iterator[Operation]:
        """A hole in the map becomes a face when a label is put in it."""
        _, before, after = change
        if after and (not before or change.is_reshaped) and not self._written("faces", shapes_of([after])):
            spot = after.shape.buffer(ON_LINE_PX * self._pixel(shapes_of([after])), quad_segs=1)
            yield self.operation(
                "add", "faces", Feature(spot, {"sheet": after["sheet"]} if after["sheet"] else {})
            )


def record_changes(sheets: SheetStore, features: FeatureStore, changes: Sequence[Change]) -> list[Operation]:
    """Return the operations for changes in any scopes."""

    def scope(change: Change) -> str:
        feature = change.before or change.after
        assert feature
        return feature.scope

    groups = groupby(sorted(changes, key=scope), scope)
    return [each for name, own in groups for each in Recorder(sheets, features, name).record(list(own))]


def _tidied(layer: str, feature: Feature, names: Sequence[str]) -> Values:
    """Return some fields as bornage writes them. A person's own stay as they were typed."""
    declared = SCHEMAS[layer].fields
    values = {name: feature[name] if name in declared else feature.values.get(name) for name in names}
    chosen = CHOSEN.get(layer, "")
    if chosen in values and str(values[chosen]).lower() in declared[chosen].choices:
        values[chosen] = str(values[chosen]).lower()
    return values


def _same(text: object, other: object) -> bool:
    return text is not None and other is not None and numeral_of(str(text)) == numeral_of(str(other))
