"""What the join needs to know of a sheet. Lengths are in the map's units."""

from dataclasses import dataclass

import shapely

from bornage.ingestion import Sheet
from bornage.inputs.tables import commune_key
from bornage.matching.precision import SheetPrecision, accuracy, pixel_side


@dataclass(frozen=True, eq=False)
class Origin:
    """An origin is the sheet that a piece comes from, with its edge and its accuracy on the map."""

    sheet: Sheet
    edge: shapely.Geometry
    """Of the picture."""
    pixel: float
    """The side of a working pixel."""
    accuracy: float
    """How far a line may lie from its true place."""
    precision: SheetPrecision
    commune: str
    """Equal for all ways of typing it, and empty if it is not known."""

    @classmethod
    def of(cls, sheet: Sheet) -> "Origin":
        """Return the origin of a sheet's pieces."""
        pixel = pixel_side(sheet)
        picture = shapely.transform(sheet.outline.segmentize(sheet.width_px / 8), sheet.to_map)
        return cls(
            sheet,
            picture.boundary,
            pixel,
            accuracy(sheet),
            SheetPrecision.of(sheet),
            commune_key(sheet.commune or ""),
        )

    def finer_than(self, other: "Origin") -> bool:
        """Return whether its scale is clearly finer than another's."""
        return self.precision.beats(other.precision)
