"""Finds the land between sheets that none of them shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import shapely

from bornage.matching.mosaic.origin import Origin
from bornage.vectorization import ReviewItem

WIDEST = 30
"""A strip between sheets is a gap up to this many times their accuracy. A hole is one at any size."""
NARROWEST = 1.5
"""Less than the two accuracies up to which cracks are closed, so that none goes unreported."""


@dataclass(frozen=True)
class Extent:
    """An extent is the ground that one sheet shows or claims."""

    origin: Origin
    mapped: shapely.Geometry
    """The rough outline of the sheet's faces."""
    claimed: shapely.Geometry
    """What its limit line encloses, or nothing."""


def gaps(extents: Sequence[Extent]) -> Iterator[tuple[Origin, ReviewItem]]:
    """Yield a review item for each hole or strip between sheets."""
    if len(extents) < 2:
        return
    outlines = shapely.STRtree([each.mapped for each in extents])
    accuracy = min(each.origin.accuracy for each in extents)
    covered = _closed(shapely.union_all(outlines.geometries), NARROWEST * accuracy)
    exteriors = shapely.get_exterior_ring(shapely.get_parts(_closed(covered, WIDEST * accuracy)))
    bare = shapely.union_all([*shapely.polygons(exteriors), *(each.claimed for each in extents)]) - covered
    for gap in shapely.get_parts(bare.buffer(-NARROWEST * accuracy / 2, quad_segs=2)):
        near = outlines.query(gap, "dwithin", NARROWEST * accuracy)
        beside = sorted((extents[index].origin for index in near), key=lambda origin: origin.sheet.name)
        if len(beside) > 1 and gap.area > accuracy**2:
            names = [origin.sheet.name for origin in beside]
            message = f"No sheet shows this gap between {', '.join(names[:-1])} and {names[-1]}."
            yield beside[0], ReviewItem(gap.point_on_surface(), "gap", message, 0.8)


def _closed(shape: shapely.Geometry, width: float) -> shapely.Geometry:
    return shape.buffer(width / 2, join_style="mitre").buffer(-width / 2, join_style="mitre")
