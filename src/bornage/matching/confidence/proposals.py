"""Defines a proposed fix of a parcel, with its edits and its features for the model that ranks fixes."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

import numpy as np
import shapely

from bornage.arrays import Floats, Geometries
from bornage.inputs.numerals import numeral_of
from bornage.layers import Edit
from bornage.matching.confidence.features import ParcelTable
from bornage.matching.numbers.context import Choice

Kind = Literal["number", "drop", "part", "divide", "extend", "join", "give", "take", "road", "remove"]
MEASURES = (
    *("strength", "weight", "prior", "free", "part", "contact", "same_cover", "beside_number"),
    *("fit", "gap", "alike"),
)
"""The features of a proposal. Those that say nothing of its kind are 0."""
MOST_OF_A_KIND = 3


@dataclass(frozen=True)
class Outcome:
    """An outcome is a parcel as a fix would leave it: the union of some polygons, with a number."""

    parts: Sequence[shapely.Geometry]
    number: str | None


@dataclass(frozen=True)
class Proposal:
    """A proposal is a fix before it is known to be likely. Its edits are made only if it is."""

    parcel: int
    kind: Kind
    text: str
    """What accepting it does, such as "Read it as 742"."""
    alternative: str
    """What else the parcel could be, such as "it may be 742"."""
    edits: Callable[[], Sequence[Edit]]
    outcomes: Sequence[Outcome]
    measures: dict[str, float] = field(default_factory=dict)
    place: shapely.Point | None = None
    other: str | None = None
    """The number of another parcel that it concerns."""


def proposal_features(table: ParcelTable, proposals: Sequence[Proposal]) -> dict[str, Floats]:
    """Return the columns by which the model judges fixes: their own, and those of their parcels."""
    parcels = [each.parcel for each in proposals]
    return {
        **{
            f"is_{kind}": np.array([each.kind == kind for each in proposals], float)
            for kind in get_args(Kind)
        },
        **{
            f"fix_{name}": np.array([each.measures.get(name, 0) for each in proposals], float)
            for name in MEASURES
        },
        "numbered": np.array([bool(table.naming[parcel]) for parcel in parcels], float),
        **{name: column[parcels] for name, column in table.features.items()},
    }


class ParcelView:
    """Holds one parcel of a table, and makes edits for it. `renamed` tells the present number at a place."""

    def __init__(
        self, table: ParcelTable, parcel: int, renamed: Callable[[shapely.Point], str | None] | None
    ) -> None:
        self.table, self.parcel, self.renamed = table, parcel, renamed
        self.evidence, self.shape = table.sheets[table.sheet[parcel]], table.shapes[parcel]
        self.faces: Geometries = table.part.graph.faces[table.parcels.members[parcel]]
        """The largest first."""
        self.area, self.naming, self.rivals = (
            table.areas.item(parcel),
            table.naming[parcel],
            table.rivals[parcel],
        )
        self.number = self.naming[0].reading.text if self.naming else None

    def proposal(self, kind: Kind, *arguments: Any, **more: Any) -> Proposal:
        """Return a proposal for this parcel."""
        return Proposal(self.parcel, kind, *arguments, **more)

    def edit(
        self,
        action: Literal["add", "delete", "set"],
        layer: str,
        shape: shapely.Geometry,
        values: dict[str, Any] | None = None,
    ) -> Edit:
        """Return an edit on the parcel's sheet, with its shape rounded to a hundredth of a pixel."""
        sheet, decimals = self.evidence.sheet, 2 - math.floor(math.log10(self.evidence.pixel))
        scan = {} if sheet.georeference.is_placed else {"sheet": sheet.name}
        return Edit(
            action, layer, shapely.transform(shape, lambda xy: xy.round(decimals)), (values or {}) | scan
        )

    def unused(self, choice: Choice) -> Edit:
        """Return the edit that takes a label for no number."""
        return self.edit("set", "labels", choice.label.place, {"role": "other"})

    def typed(self, action: Literal["add", "set"], place: shapely.Point, text: str) -> Edit:
        """Return the edit that adds a parcel number, or makes one of the label at a place."""
        return self.edit(action, "labels", place, {"text": text, "role": "parcel"})

    def added(self, face: shapely.Geometry, text: str) -> list[Edit]:
        """Return the edits that write a number into a face."""
        return [self.typed("add", face.point_on_surface(), text)]

    def fit(self, area: float, text: str | None) -> float:
        """Return how well an area would agree with the register: above 0 if it does, 0 if unknown."""
        if not (text and (scale := self.evidence.scale)):
            return 0
        place, listed = self.table.places[self.parcel], scale.areas.of([numeral_of(text)])[0]
        error = float(scale.errors(np.array(area), place, listed))
        return max(2.5 - abs(error), -4) if math.isfinite(error) else 0

    def gap(self, text: str) -> float:
        """Return the probability that a number which the sheet skips lies in this parcel."""
        return self.table.gaps[self.parcel].get(numeral_of(text).value, 0)
