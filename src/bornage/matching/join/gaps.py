"""Finds the land between sheets that none of them shows."""

from collections.abc import Iterator, Mapping

import numpy as np
import shapely

from bornage.matching.join.origin import Origin
from bornage.vectorization import Doubt

WIDEST = 30
"""A strip between sheets is a gap up to this many times their accuracy. A hole is one at any size."""
NARROWEST = 1.5
"""Less than the two accuracies up to which cracks are closed, so that none goes unreported."""


def gaps(mapped: Mapping[Origin, shapely.Geometry]) -> Iterator[tuple[Origin, Doubt]]:
    """`mapped` is the rough outline of the faces of each sheet."""
    if len(mapped) < 2:
        return
    origins, outlines = list(mapped), shapely.STRtree(list(mapped.values()))
    accuracy = min(origin.accuracy for origin in origins)
    covered = _closed(shapely.union_all(outlines.geometries), NARROWEST * accuracy)
    shores = shapely.get_exterior_ring(shapely.get_parts(_closed(covered, WIDEST * accuracy)))
    bare = shapely.union_all(shapely.polygons(shores)) - covered
    for gap in shapely.get_parts(bare.buffer(-NARROWEST * accuracy / 2, quad_segs=2)):
        beside = [origins[index] for index in np.sort(outlines.query(gap, "dwithin", NARROWEST * accuracy))]
        if len(beside) > 1 and gap.area > accuracy**2:
            names = sorted(origin.sheet.name for origin in beside)
            message = f"No sheet shows this gap between {', '.join(names[:-1])} and {names[-1]}."
            first = min(beside, key=lambda origin: origin.sheet.name)
            yield first, Doubt(gap.point_on_surface(), "gap", message, 0.8)


def _closed(shape: shapely.Geometry, width: float) -> shapely.Geometry:
    return shape.buffer(width / 2, join_style="mitre").buffer(-width / 2, join_style="mitre")
