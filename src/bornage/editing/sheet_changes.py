"""Follows the sheets that a transaction adds, moves or removes, and takes their edits along."""

from dataclasses import dataclass, field, replace

import numpy as np
import shapely
from pyproj import CRS

from bornage.editing.window import middle_of
from bornage.ingestion import Sheet
from bornage.inputs.vectors import transformed
from bornage.storage.features import (
    NUMBER_CHECKS,
    ON_MAP,
    UNUSABLE,
    Feature,
)
from bornage.storage.operations import Operation, OperationLog, Transform
from bornage.storage.sheets import SheetStore, scope_of
from bornage.storage.sources import Sources


@dataclass
class SheetChanges:
    """Holds how a result was before its sheets were changed, and which of them were."""

    sheets: dict[str, Sheet]
    sources: Sources
    names: set[str] = field(default_factory=set)
    transforms: dict[str, Transform] = field(default_factory=dict)
    """For a sheet with a new scan, the transform from its old working pixels to the new ones."""

    def moved(self, store: SheetStore, feature: Feature) -> Feature:
        """Return a written feature where its sheet now puts it. A survey point stays."""
        name = feature["sheet"]
        if not (name in self.names and name in self.sheets and (sheet := store.named(name))):
            return feature
        if feature.shape is None or feature["survey_id"] or feature.scope in (NUMBER_CHECKS, UNUSABLE):
            return feature
        old, transform = self.sheets[name], self.transforms.get(name, np.asarray)
        shape = shapely.transform(feature.shape, lambda xy: sheet.to_map(transform(old.from_map(xy))))
        return Feature(shape, feature.values, scope_of(sheet))

    def move_edits(
        self, store: SheetStore, log: OperationLog, name: str, notices: list[str]
    ) -> list[Operation]:
        """Put a sheet's edits where it now lies, and return them as they were and as they are.

        Those of a removed sheet go to another that shows their place, or are dropped with a notice.
        """
        old, sheet, transform = self.sheets[name], store.named(name), self.transforms.get(name)
        operations, moved, anchors = log.of_sheet(name), [], []
        for each, pixels in zip(operations, log.in_pixels(operations), strict=True):
            shapes, owner = np.array([each.geometry, each.target], object), sheet
            if sheet and (transform or sheet.georeference != old.georeference):
                pixels = shapely.transform(pixels, transform) if transform else pixels
                shapes = shapely.transform(pixels, sheet.to_map)
            elif not sheet:
                under = store.near(ON_MAP, np.array([middle_of(each.shape)]))
                if not (under and each.scope == ON_MAP and each.layer != "sheets"):
                    continue
                owner = under[0]
                pixels = shapely.transform(shapes, owner.from_map)
            assert owner
            scope = each.scope if each.scope in (NUMBER_CHECKS, UNUSABLE) else scope_of(owner)
            moved.append(replace(each, geometry=shapes[0], target=shapes[1], sheet=owner.name, scope=scope))
            anchors.append(pixels)
        log.rewrite(moved, anchors)
        if lost := len(operations) - len(moved):
            kept = {each.id for each in moved}
            log.remove(each for each in operations if each.id not in kept)
            notices.append(f"Edits that went with the sheet {name}: {lost}")
        return [*operations, *moved]


def reproject_edits(log: OperationLog, source: CRS | None, target: CRS | None) -> None:
    """Take the edits that are anchored in no sheet, such as those of survey points, into another CRS."""
    fixed = log.of_sheet(None)
    shapes = (transformed(np.array([each.geometry, each.shape]), source, target, "an edit") for each in fixed)
    moved = [
        replace(each, geometry=old, target=each.target and new)
        for each, (old, new) in zip(fixed, shapes, strict=True)
    ]
    log.rewrite(moved, [(None, None)] * len(fixed))
