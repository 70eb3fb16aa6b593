"""The layers that are rebuilt together, and what there is to tell about their edits."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import shapely

from bornage.arrays import Geometries
from bornage.editing.atlas import Atlas
from bornage.editing.edits import Layer
from bornage.editing.features import Feature
from bornage.ingestion import Sheet
from bornage.layers import SCHEMAS
from bornage.vectorization import ReviewItem

UNUSED, EFFECT = "edit_unused", "edit_effect"
"""The reasons in review. The first is found anew by each rebuild, and the second is told once."""
DOUBT = 0.95


@dataclass
class Cadastre:
    """All sheets that have a georeference, or one that has none."""

    atlas: Atlas
    sheets: list[Sheet]
    layers: dict[str, Layer]
    doubts: list[tuple[Sheet, ReviewItem]] = field(default_factory=list)

    def __getitem__(self, name: str) -> Layer:
        return self.layers[name]

    @property
    def pixel(self) -> float:
        return self.atlas.pixel(self.sheets)

    def under(self, shapes: Geometries) -> list[Sheet]:
        return self.atlas.under(shapes) if self.atlas.placed else self.sheets

    def tell(
        self, reason: str, feature: Feature, message: str, shape: shapely.Geometry | None = None
    ) -> None:
        sheet = self.atlas.sheet_of(feature)
        shape = next(each for each in (shape, feature.shape, sheet.footprint) if each is not None)
        if shapely.get_dimensions(shape) == 1:
            place = shapely.line_interpolate_point(shape, 0.5, normalized=True)
        else:
            place = shapely.point_on_surface(shape)
        self.doubts.append((sheet, ReviewItem(place, reason, message, DOUBT, message)))

    def tell_of_values(self, layer: str, feature: Feature, names: Iterable[str]) -> None:
        """What a person typed is never dropped in silence."""
        if told := ", ".join(f"{name} = {feature[name]!r}" for name in names):
            self.tell(EFFECT, feature, f"A feature of {layer} is gone or was merged. It had {told}.")


def own_values(layer: str, feature: Feature) -> dict[str, Any]:
    """What a person typed, or filled into a field of their own. Numbers live on in the labels."""
    declared, marks = SCHEMAS[layer].fields, feature.marks
    own = (
        name for name in feature.values if name not in declared or (name in marks and "number" not in name)
    )
    return {name: feature[name] for name in own if feature[name] is not None}
